"""Edits to real files, in a copy of the package that other processes import."""

import os
import shutil
import subprocess
import sys

import pytest

from nextbar.core.folders import PACKAGE, cache_folder
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.walk import fingerprint

MODEL = """
from nextbar import Signal
from nextbar.signals.scaling import FACTOR

class Mine(Signal):
    cacheable = True

    def predict(self, past):
        return FACTOR * past.returns[-1]
"""
RUN = "import nextbar; print(nextbar.backtest({}, 'simulated', start='2021-08').forecasts.forecast.sum())"


@pytest.fixture
def clone(tmp_path):
    ignored = shutil.ignore_patterns(".*", "tests", "docs", "results", "build", "*.pyc")
    return shutil.copytree(PACKAGE, tmp_path / "nextbar", ignore=ignored)


def printed(clone, code):
    environment = os.environ | {"PYTHONPATH": str(clone.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", code], cwd=clone.parent, env=environment, text=True)


def own_code(clone):
    return printed(clone, f"from {fingerprint.__name__} import own_code; print(own_code())").strip()


def test_a_built_in_is_cached_until_a_file_in_a_sub_folder_is_edited(clone):
    helper = clone / "signals" / "deep" / "er" / "scaling.py"
    helper.parent.mkdir(parents=True)
    helper.write_text("FACTOR = 1\n")
    model = next(file for file in clone.glob("signals/*.py") if "class Ridge" in file.read_text())
    edited = model.read_text().replace("return Forecast(", "return Forecast(FACTOR + ")
    model.write_text(edited + "from .deep.er.scaling import FACTOR\n")
    first = float(printed(clone, RUN.format("'ridge'")))
    assert len(list(cache_folder("refits").iterdir())) == 1
    helper.write_text("FACTOR = 1000\n")
    assert float(printed(clone, RUN.format("'ridge'"))) == pytest.approx(1000 * first, rel=0.01)


def test_line_ends_and_dropped_files_make_no_other_version(clone):
    for file in clone.rglob("*.py"):
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    (clone / "signals" / "mine.py").write_text(MODEL)
    assert own_code(clone) == fingerprint.own_code()


def test_a_dropped_file_is_the_users_code_even_when_imported_from_the_package(clone):
    (clone / "signals" / "mine.py").write_text(MODEL)
    sums = []
    for factor in (1, 10):
        (clone / "signals" / "scaling.py").write_text(f"FACTOR = {factor}\n")
        sums.append(float(printed(clone, "from nextbar.signals.mine import Mine; " + RUN.format("Mine"))))
    assert sums[1] == pytest.approx(10 * sums[0])
    assert list(cache_folder("refits").iterdir())


def test_a_second_clone_as_the_working_folder_adds_no_signals(clone, monkeypatch):
    monkeypatch.chdir(clone)
    assert {source.where for places in SIGNALS.sources().values() for source in places} == {"built in"}
