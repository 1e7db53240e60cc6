import json
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import nextbar
from nextbar.backtests.output import folder as folders
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate

SHORT = ["--signal", "ar", "--start", "2022-06-01"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_main_job_runs_without_the_slow_libraries():
    script = Path(nextbar.__file__).with_name("run_backtest.py")
    command = [sys.executable, "-X", "importtime", script, "--signal", "haken-pca", "--rule", "B", "--k", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"torch", "arch", "statsmodels", "sklearn", "scipy.stats", "yfinance"}
    (folder,) = Path("results").iterdir()
    equity = pd.read_csv(folder / "equity.csv")
    assert equity.iloc[0, :2].tolist() == ["2006-01-03", 1_000_000]
    assert json.loads((folder / "summary.json").read_text())["final_equity"] == pytest.approx(
        equity["equity"].iloc[-1]
    )


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nextbar", "--help"], capture_output=True, text=True
    )
    assert "--commission-bps" in done.stdout
    assert "numpy" not in done.stderr


def test_the_config_the_command_and_the_forecasts_each_repeat_a_run(capsys):
    trading = ["--rule", "top-bottom", "--k", "2", "--rebalance", "weekly", "--slippage-bps", "7"]
    first = summary(capsys, *SHORT, *trading, "--set", "lags=3", "--out", "a")
    assert first == json.loads(Path("a/summary.json").read_text())
    assert summary(capsys, "--config", "a/config.toml") == first
    assert summary(capsys, *shlex.split(first["command"])[1:]) == first
    assert (
        summary(capsys, "--forecasts", "a/forecasts.csv", *trading)["final_equity"] == first["final_equity"]
    )
    assert summary(capsys, "--config", "a", "--signal", "reversal")["final_equity"] != first["final_equity"]
    config = tomllib.loads(Path("a/config.toml").read_text())
    assert (config["start"], config["fill"], config["set"]) == ("2022-06-01", "next-close", {"lags": 3})


def test_a_config_notices_other_data_and_missing_objects(capsys):
    prices = simulate(2, 80).frame()
    prices.to_csv("prices.csv")
    summary(capsys, "--signal", "ar", "--train", "20", "--data", "prices.csv", "--out", "a")
    (prices + 1).to_csv("prices.csv")
    assert "not the same" in summary(capsys, "--config", "a")["notes"][-1]
    nextbar.backtest("ar", prices, train=20, out="b")
    assert main(["--config", "b"]) == 2
    assert "Give --data again" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--signal haken-pac", "Did you mean 'haken-pca'"),
        ("--signal ar --set lag=2", "Did you mean 'lags'"),
        ("--signal ar --set lags", "NAME=VALUE"),
        ("--signal ar --symbols APPL", "Did you mean 'AAPL'"),
        ("--signal ar --rule botom", "Did you mean 'bottom'"),
        ("--signal ar --symbols Total", "'Total'. Choose from: AAPL, AMD"),
        ("--signal ar --comission-bps 1", "Did you mean '--commission-bps'"),
        ("--signal ar --train 9000", "Too little history"),
        ("--signal ar --start 2005-06-01", "Start on 2006-01-03 or later"),
        ("--signal ar --start 2030-01-01", "after the last bar"),
        ("--signal ar --end 1999-01-01", "before the first bar"),
        ("--signal ar --start 01/02/2020", "must be a date"),
        ("--signal ar --rule A --k 21", "at most 20"),
        ("--signal ar --rule top-bottom --k 11", "needs 22 symbols"),
        ("--signal ar --k 0", "at least 1"),
        ("--signal ar --cash nan", "finite number"),
        ("--signal ar --risk-free 2", "at most 0.99"),
        ("--signal ar --fill next-open", "needs opens"),
        ("--signal ar --max-volume-share 0.1", "no 'volume' column"),
        ("--signal missing.py", "no file missing.py"),
        ("--config missing.toml", "Cannot read"),
        ("--rule A", "either --signal"),
        ("stdy", "Did you mean 'study'"),
    ],
)
def test_a_mistake_gets_one_clear_message(capsys, words, message):
    assert main(words.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n"), list(Path().iterdir())) == ("", 1, [])


def test_only_our_own_files_are_replaced(capsys):
    summary(capsys, *SHORT, "--out", "a")
    Path("a/notes.txt").write_text("mine")
    summary(capsys, "--signal", "reversal", "--start", "2022", "--out", "a")
    assert Path("a/notes.txt").read_text() == "mine"
    assert not Path("a/fits.csv").exists()
    Path("b").mkdir()
    Path("b/trades.csv").write_text("mine")
    assert main([*SHORT, "--out", "b"]) == 2
    assert [file.read_text() for file in Path("b").iterdir()] == ["mine"]


def test_a_full_disk_leaves_the_earlier_run_whole(capsys, monkeypatch):
    summary(capsys, *SHORT, "--out", "a")
    before = {file: file.read_bytes() for file in Path("a").iterdir()}

    def fail(summary):
        raise OSError("No space left on device")

    monkeypatch.setattr(folders, "json_text", fail)
    assert main([*SHORT, "--rule", "A", "--out", "a"]) == main([*SHORT, "--out", "b"]) == 2
    assert {file: file.read_bytes() for file in Path().rglob("*") if file != Path("a")} == before


@pytest.mark.parametrize("most_rows", [1_000_000, 10])
def test_symbols_stay_text_and_our_forecasts_read_back(monkeypatch, most_rows):
    monkeypatch.setattr(folders, "MOST_CSV_ROWS", most_rows)
    prices = simulate(6, 60).frame().set_axis(["=1+1", "<script>", "a,b", "NA", "'q", "007"], axis=1)
    first = nextbar.backtest("ar", prices, train=20, out="a")
    (file,) = Path("a").glob("forecasts.*")
    assert file.suffix == (".parquet" if most_rows == 10 else ".csv")
    if file.suffix == ".csv":
        assert "'=1+1" in set(pd.read_csv(file)["symbol"])
    pd.testing.assert_frame_equal(
        nextbar.backtest(data=prices, forecasts=file).forecasts, first.forecasts, check_exact=True
    )


def test_a_plugins_printing_and_crash_stay_off_standard_output(capsys):
    Path("loud.py").write_text(
        "from nextbar import Signal\nclass Loud(Signal):\n    crash: bool = False\n"
        "    def predict(self, past):\n"
        "        print('hello')\n        return past.returns[-1] + 1 / (not self.crash)"
    )
    assert summary(capsys, "--signal", "loud.py", "--start", "2022")["bars"] == 249
    assert main(["--signal", "loud.py", "--set", "crash=true"]) == 1
    assert 'loud.py", line 6' in capsys.readouterr().err


def test_a_named_set_is_not_taken_for_a_folder_of_that_name(capsys):
    Path("sample").mkdir()
    assert "--data sample " in summary(capsys, *SHORT)["command"]


@pytest.mark.parametrize("words", [["--k", "3"], ["--set", "k=3"], ["--set", "rule.k=3"]])
def test_each_spelling_of_k_overrides_a_config_file(tmp_path, capsys, words):
    (tmp_path / "mine.toml").write_text(
        'signal = "ar"\ndata = "simulated"\nstart = "2021-07"\nrule = "A"\nk = 2'
    )
    assert (
        main(["--config", str(tmp_path / "mine.toml"), *words, "--json", "--out", str(tmp_path / "run")]) == 0
    )
    assert json.loads(capsys.readouterr().out)["title"] == "ar, rule A, k 3"
