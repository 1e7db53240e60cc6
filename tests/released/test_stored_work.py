"""What users stored with a release still opens, and repeats with the same numbers.

Commit 7fb79a1 wrote format_1/. Plotly's script was cut from its pages, and `study_on_closes` keeps only the
files that hold none of the sample's prices.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nextbar
from nextbar.cli import main

STORED = Path(__file__).with_name("format_1")
ACCOUNT = ["final_equity", "total_return", "cagr", "sharpe", "max_drawdown", "turnover", "costs_paid"]


def assert_same_table(folder, stored, name, columns=None):
    old, new = pd.read_csv(stored / name), pd.read_csv(folder / name)
    columns = columns or list(old)
    pd.testing.assert_frame_equal(new[columns], old[columns], rtol=1e-7, atol=1e-9)


def test_a_run_repeats(tmp_path):
    result = nextbar.backtest(config=STORED / "run", out=tmp_path)
    for name in ("equity.csv", "forecasts.csv", "positions.csv", "trades.csv", "fits.csv"):
        assert_same_table(tmp_path, STORED / "run", name)
    stored = json.loads((STORED / "run" / "summary.json").read_bytes())
    assert [result.summary[name] for name in ACCOUNT] == pytest.approx([stored[name] for name in ACCOUNT])
    assert result.summary["title"] == stored["title"]


@pytest.mark.parametrize("name", ["study", "study_on_closes"])
def test_a_study_repeats(tmp_path, name):
    assert main(["study", str(STORED / name / "config.toml"), "--out", str(tmp_path)]) == 0
    assert_same_table(tmp_path, STORED / name, "results.csv", ["signal", "rule", "k", "fill", *ACCOUNT])


def test_a_studys_commands_repeat_its_variants(tmp_path, capsys):
    for row in pd.read_csv(STORED / "study" / "results.csv").iloc[::4].itertuples():
        assert main([*row.command.split()[1:], "--json", "--out", str(tmp_path)]) == 0
        assert json.loads(capsys.readouterr().out)["final_equity"] == pytest.approx(row.final_equity)


def test_a_config_file_gives_the_same_result():
    assert nextbar.backtest(config=STORED / "config.toml").equity.iloc[-1] == pytest.approx(1_138_668.3268)


def test_a_runs_forecasts_trade_to_the_same_equity():
    replayed = nextbar.backtest(config=STORED / "run", forecasts=STORED / "run" / "forecasts.csv")
    stored = pd.read_csv(STORED / "run" / "equity.csv")["equity"]
    assert replayed.equity.tolist() == pytest.approx(stored.tolist())


def test_today_keeps_a_runs_schedule():
    wanted = pd.read_csv(STORED / "run" / "positions.csv").query("date == date.max() and target_weight > 0")
    table = nextbar.today(config=STORED / "run").table
    assert table.index[table["target_weight"] > 0].tolist() == wanted["symbol"].tolist()


@pytest.mark.parametrize(("name", "call"), [("run", nextbar.backtest), ("study", nextbar.study)])
def test_a_stored_folder_can_be_written_again(tmp_path, name, call):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    call(config=folder, out=folder)
    assert (folder / "report.html").stat().st_size > (STORED / name / "report.html").stat().st_size
