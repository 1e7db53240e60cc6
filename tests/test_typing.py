"""What a type checker makes of a user's script."""

import re
import subprocess
import sys

import pytest

import nextbar
from nextbar.core.folders import PACKAGE

SCRIPT = """
from datetime import date
from pathlib import Path
from typing import assert_type

import numpy as np
import polars as pl
from numpy.typing import NDArray

import nextbar
from nextbar.signals.baselines import Reversal
from nextbar.signals.haken import HakenPCA
from nextbar.signals.lstm import LSTM


class Mine(nextbar.Signal):
    days: int = 5

    train = 100
    refit = "weekly"

    def predict(self, past: nextbar.Bars) -> NDArray[np.float64]:
        assert_type(past.close, NDArray[np.float64])
        assert_type(past.universe, NDArray[np.bool])
        assert_type(self.lagged(past, 2), nextbar.Lagged)
        past.clsoe  # attr-defined
        return past.returns[-self.days :].sum(axis=0)


class Flat(nextbar.Rule):
    gross: float = 1.0


result = nextbar.backtest(Mine(days=3), pl.DataFrame(), rule=Flat(gross=2), start=date.today(), out=Path())
assert_type(result, nextbar.Result)
assert_type(nextbar.today("ar", holdings={"AAPL": 1}, k=2), nextbar.Decision)
assert_type(nextbar.check_signal(Mine, train=50), nextbar.CheckReport)
assert_type(nextbar.feeds_for(HakenPCA(lags=5), symbols=["KO"]), dict[str, nextbar.ForecastFeed])
assert_type(nextbar.replicate("chen", jobs=1), nextbar.Replication)
study = nextbar.study([LSTM(epochs=2), "ar"], rule=["A", Flat], k=range(1, 4), train="126,252", fill="close")
assert_type(study.forecasts(0), nextbar.ForecastTable)

nextbar.bactest  # attr-defined
nextbar.backtest(3.14)  # arg-type
nextbar.backtest("ar", 3.14)  # arg-type
nextbar.backtest("ar", rulle="A")  # call-arg
nextbar.backtest("ar", k=[1, 2])  # arg-type
nextbar.backtest("ar", fill="opne")  # arg-type
nextbar.backtest("ar", refit="junk")  # arg-type
nextbar.study("ar", comission_bps=[0, 5])  # call-arg
nextbar.study("ar", jobs=[1, 2])  # arg-type
nextbar.today("ar", cash="much")  # arg-type
nextbar.check_signal("ar", trian=1)  # call-arg
nextbar.feeds_for("ar", strat="2020")  # call-arg
nextbar.replicate("chen", k=1)  # call-arg
Mine(dayz="x")  # call-arg
Mine(days="x")  # arg-type
Mine(train=5)  # call-arg
Flat(gros=1)  # call-arg
Reversal(days=1.5)  # arg-type
result.equtiy  # attr-defined
"""


def test_mypy_finds_each_mistake_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "nextbar").symlink_to(PACKAGE)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--ignore-missing-imports",
        "script.py",
    ]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    found = re.findall(r"(?m)^script.py:(\d+): error: .*\[([\w-]+)\]$", output)
    lines = enumerate(SCRIPT.splitlines(), 1)
    assert found == [(str(number), line.split("# ")[1]) for number, line in lines if "# " in line], output


def test_importing_the_package_loads_no_library():
    code = "import nextbar, sys; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert [name for name in nextbar.__all__ if not callable(getattr(nextbar, name))] == []
