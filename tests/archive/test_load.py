import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nextbar
from nextbar import UserError
from nextbar.feeds.sources.simulated import simulate

FORMAT_1 = Path(__file__).parents[1] / "released" / "format_1"
PRICES = simulate(4, 150).frame().set_axis(["=1+1", "NA", "007", "'X"], axis=1)


def same(saved, live):
    pd.testing.assert_frame_equal(
        saved, live, check_dtype=False, check_categorical=False, check_freq=False, check_index_type=False
    )


@pytest.mark.parametrize("hourly", [False, True])
def test_a_run_opens_as_it_was_saved(tmp_path, hourly):
    prices = (
        PRICES.set_axis(pd.date_range("2024-01-01", periods=150, freq="h", tz="UTC")) if hourly else PRICES
    )
    run = nextbar.backtest("ar", prices, train=40, rule="A", out=tmp_path)
    saved = nextbar.load(tmp_path)
    for name in ("account", "forecasts", "positions", "trades", "fits", "track"):
        same(getattr(saved, name), getattr(run, name))
    same(saved.metrics, run.metrics.loc[saved.metrics.index])
    assert saved.config == run.config and saved.summary["verdict"] == run.summary["verdict"]
    assert run.summary["headline"] in repr(saved) and len(saved.plot().data) == 2


def test_a_study_opens_as_it_was_saved(tmp_path):
    study = nextbar.study("reversal", PRICES, train=40, rule="A,B", k="1,2,9", out=tmp_path, jobs=1)
    saved = nextbar.load(tmp_path)
    for name in ("results", "settings", "equity", "selection", "tracks"):
        same(getattr(saved, name), getattr(study, name))
    assert saved.best == study.best and saved.best_run.equity.equals(study.best_run.equity)


def test_format_1_opens():
    run, study = (nextbar.load(FORMAT_1 / name) for name in ("run", "study"))
    assert run.equity.iloc[-1] == run.summary["final_equity"] == run.metrics.loc["final_equity", "strategy"]
    assert len(run.trades) == run.summary["trades"] and "Performance after costs" in repr(run)
    assert len(study.results) == 9 and study.results["sharpe"].idxmax() == study.best
    assert study.best_run.summary["sharpe"] == study.summary["best"]["sharpe"]


@pytest.mark.parametrize("name", ["run", "study/best"])
def test_the_track_of_format_1_is_close_to_that_of_a_rerun(name):
    saved, rerun = nextbar.load(FORMAT_1 / name).track, nextbar.backtest(config=FORMAT_1 / name).track
    pd.testing.assert_frame_equal(saved, rerun, atol=1e-3, check_freq=False, check_index_type=False)


def test_what_cannot_be_opened_is_named(tmp_path):
    for folder, cause in ((tmp_path / "absent", "is not a folder"), (tmp_path, "has no summary.json")):
        with pytest.raises(UserError, match=cause):
            nextbar.load(folder)
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    (folder / "equity.csv").write_text("date;equity\n01.02.2021;1,5\n")
    with pytest.raises(UserError, match=r"equity\.csv is no longer"):
        nextbar.compare(folder)
    (folder / "summary.json").write_text(json.dumps(nextbar.load(folder).summary | {"format": 99}))
    with pytest.raises(UserError, match="later version"):
        nextbar.load(folder)
