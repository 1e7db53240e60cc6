import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate


@pytest.fixture(autouse=True)
def prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars = simulate(12, 500, autocorrelation=-0.1)
    table = pd.DataFrame({name: bars.frame(name).stack() for name in bars.fields})
    table.rename_axis(["date", "symbol"]).to_parquet("prices.parquet")


def screened(capsys, *words):
    assert main(["screen", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_formulas_come_typed_listed_in_files_and_in_sets(tmp_path, capsys):
    (tmp_path / "a,b.txt").write_text("mine = Max($high, 5) / $close  # a comment")
    words = ["-high", "--data", "prices.parquet", "-Sum(returns,2),Corr(open,low,9)", "a,b.txt", "basic"]
    summary = screened(capsys, *words, "--out", "out")
    table = pd.read_csv("out/results.csv")
    assert len(table) == summary["formulas"] == 16
    assert {"'-high", "'-Sum(returns,2)", "Corr(open,low,9)", "mine", "momentum"} < set(table["name"])
    assert table["ic"].tolist() == pytest.approx([row["ic"] for row in summary["results"]])
    assert "return_1" in summary["survivors"]
    assert pd.read_csv("out/ic.csv").shape == (500, 17)


@pytest.mark.parametrize(
    "formulas", [["basic"], ["-returns", "calm = -Std(returns, 9)", "close>=open"], ["alpha158", "1"]]
)
def test_the_config_file_and_the_command_repeat_a_screen(formulas, tmp_path, capsys, monkeypatch):
    first = screened(
        capsys, *formulas, "--data", "prices.parquet", "--horizon", "2", "--end", "2010-06", "--out", "a"
    )
    moved = {"data": str(tmp_path / "prices.parquet")}
    assert screened(capsys, "--config", "a", "--out", "a") == first | moved
    monkeypatch.chdir(tmp_path / "a")
    assert screened(capsys, *shlex.split(first["command"])[2:], "--out", "../b") == first | moved


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "There is no formula"),
        (["alpha101"], "Unknown set of formulas"),
        (["ideas.txt"], "Cannot read the formulas"),
        (["Ref(close, -1)"], "would read the future"),
        (["Mean(, 20)"], "single quotes"),
        (["basic", "--rule", "A"], "Unknown option '--rule'"),
        (["basic", "--out", "prices.parquet"], "Cannot write"),
    ],
)
def test_mistakes(words, message, tmp_path, capsys):
    assert main(["screen", *words, "--data", "prices.parquet"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("more", [["basic", "Sum(returns, 21)", "-close"], []])
def test_the_page_draws_and_shows_names_as_text(more, tmp_path, open_page):
    (tmp_path / "config.toml").write_text('formulas = { "<img src=x>" = "returns", date = "1" }')
    assert main(["screen", *more, "--config", ".", "--data", "prices.parquet", "--out", "out"]) == 0
    page = open_page((tmp_path / "out" / "report.html").read_text("utf-8"), width=390)
    assert ("-close" if more else "<img src=x>") in page.inner_text(".verdict")


@pytest.mark.parametrize(
    ("words", "unloaded"),
    [("screen --help", "pandas"), ("--signal haken-pca --rule B --k 1 --start 2022-12", "formulas|screens")],
)
def test_nothing_loads_before_it_is_needed(words, unloaded):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    script = f"{report}; from nextbar.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", script, *words.split()], capture_output=True, text=True, check=True
    )
    assert "nextbar.cli" in done.stderr
    assert not {part for name in done.stderr.split() for part in name.split(".")} & set(unloaded.split("|"))
