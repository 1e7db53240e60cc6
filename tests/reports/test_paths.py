import json

import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate
from nextbar.reports.paths import without_paths

PLUGIN = """
from nextbar import Signal

class Mine(Signal):
    train = 2

    def predict(self, past):
        return past.returns[-1]
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "Jo Q" / "secret plans").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home.parent))
    return home


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Read {}/a b.csv twice, long/short.", "Read a b.csv twice, long/short."),
        (
            "--data '{0}/p.csv' --set members=[{0}/m.py:A,{0}/n.py:B]",
            "--data 'p.csv' --set members=[m.py:A,n.py:B]",
        ),
        ('File "{}/gone/m.py", line 3', 'File "m.py", line 3'),
        ("--data '/Users/jo q/my data/p.csv' --k 1", "--data 'p.csv' --k 1"),
        (r"Read C:\Users\jo\p.csv", "Read p.csv"),
        ("--data {0.parent} --k 1", "--data ~ --k 1"),
    ],
)
def test_a_path_keeps_only_its_name(text, expected, home):
    assert without_paths(text.format(home)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "/ES",
        "close /open/volume",
        "(a)/tmp/b",
        "n/a",
        "a /(b)",
        "a / b",
        "</b>",
        "https://example.com/a/b",
        "~/a/b",
        "./a/b",
    ],
)
def test_other_text_stays(text, monkeypatch):
    monkeypatch.setenv("HOME", "/")
    assert without_paths(text) == text


def test_a_path_below_the_working_folder_still_works_from_there(home, monkeypatch):
    monkeypatch.chdir(home.parent)
    assert without_paths(f"{home}/p.csv") == "secret plans/p.csv"
    monkeypatch.chdir(home.parent.parent)
    assert without_paths(f"{home}/p.csv") == "p.csv"


def test_pages_hide_the_paths_that_the_other_files_keep(home, tmp_path):
    (home / "mine.py").write_text(PLUGIN)
    (home / "other").mkdir()
    data, twin, signal = home / "prices.csv", home / "other/prices.csv", f"{home}/mine.py:Mine"
    for file in (data, twin):
        simulate(6, 150).frame().to_csv(file)
    run = nextbar.backtest(signal, data, out=tmp_path / "run")
    other = nextbar.backtest(signal, twin, k=2)
    nextbar.study([signal, "ar"], data, train=30, k=[1, 2], jobs=1, out=tmp_path / "study")
    nextbar.compare(run, other, out=tmp_path / "comparison")
    nextbar.screen(["close / Ref(close, 2)"], data, out=tmp_path / "screen")
    pages = [file.read_text("utf-8") for file in tmp_path.rglob("report.html")]
    assert len(pages) == 5
    for html in (*pages, run._repr_html_()):
        assert "prices.csv" in html and "secret plans" not in html and "Jo Q" not in html
    assert "file 2 of that name" in (tmp_path / "comparison/report.html").read_text("utf-8")
    assert run.config["data"] == str(data)
    assert str(data) in json.loads((tmp_path / "run/summary.json").read_text())["command"]
