"""An output folder is one run, whole, and writing it never costs an input or an edit."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import nextbar
from nextbar import UserError
from nextbar.backtests.output import folder as folders
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(3, 60)
FORMAT_1 = Path(__file__).parents[2] / "released" / "format_1"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(out, **settings):
    model = {} if "forecasts" in settings else {"signal": "ar", "train": 30}
    return nextbar.backtest(**{"data": BARS, **model, **settings}, out=out)


def study(out, **settings):
    model = {} if "forecasts" in settings else {"signal": "ar", "train": 30}
    return nextbar.study(**{"data": BARS, "rule": "A,B", **model, **settings}, out=out)


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def refused(message, call, *arguments, **settings):
    before = contents()
    with pytest.raises(UserError, match=message):
        call(*arguments, **settings)
    assert contents() == before


def test_inputs_are_never_replaced():
    run("run")
    study("study")
    Path("link").symlink_to("run")
    for call in (run, study):
        refused("reads .*forecasts.csv", call, "run", forecasts="run/forecasts.csv")
    refused("reads .*forecasts.csv", run, "link", forecasts="study/../run/forecasts.csv")
    refused("reads .*forecasts.csv", study, "study", forecasts="run/forecasts.csv,study/best/forecasts.csv")
    refused("reads .*equity.csv", run, "run", features="run/equity.csv")
    refused("reads .*forecasts.csv", run(None, forecasts="run/forecasts.csv").save, "run")


def test_the_folder_of_prices_gets_no_results():
    Path("prices").mkdir()
    BARS.frame().to_csv("prices/all.csv")
    for call in (run, study):
        refused("reads prices", call, "prices", data="prices")
    Path("sample").mkdir()
    run("sample", data="sample", start="2022-12")


def test_one_kind_of_result_never_replaces_another():
    run("run")
    assert study("study").best_run.folder == Path("study/best")
    refused("another kind", study, "run")
    refused("another kind", run, "study")
    refused("belongs to the study", run, "study/best")


@pytest.mark.parametrize(
    "name",
    ["trades.csv", "config.toml", "summary.json", "report.html", "best/trades.csv", "best/summary.json"],
)
def test_an_edit_is_never_replaced(name):
    call = study if "/" in name else run
    call("out")
    file = Path("out", name)
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    file.write_bytes(file.read_bytes().replace(b"1", b"2", 1))
    os.utime(file, ns=times)
    refused("has changed", call, "out")
    file.unlink()
    call("out")


def test_a_study_replaces_its_whole_folder_but_the_users_files():
    study("out")
    Path("out/best/notes.txt").write_text("mine")
    study("out", signal="reversal")
    study("new", signal="reversal")
    Path("out/best/notes.txt").unlink()
    assert {path.relative_to("out"): text for path, text in contents("out").items()} == {
        path.relative_to("new"): text for path, text in contents("new").items()
    }


@pytest.mark.parametrize("name", ["results.csv", "summary.json", "best/trades.csv", "best/SHA256SUMS"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_file_that_cannot_be_moved_leaves_the_earlier_run_whole(monkeypatch, name, side):
    study("out")
    replace = os.replace

    def locked(*paths):
        if Path(paths[side]) == Path("out", name):
            raise PermissionError(errno.EACCES, "It is open in another program")
        replace(*paths)

    monkeypatch.setattr(os, "replace", locked)
    refused("another program", study, "out", signal="reversal")


@pytest.mark.parametrize("name", ["trades.csv", "selection.csv"])
def test_a_disk_that_fills_during_a_studys_save(monkeypatch, name):
    study("out")
    write = folders.write_table

    def fill(table, path):
        write(table, path)
        if path.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(folders, "write_table", fill)
    for out in ("out", "new"):
        refused("No space", study, out, signal="reversal")


@pytest.mark.parametrize(("name", "call"), [("run", run), ("study", study)])
def test_a_folder_without_checksums_is_kept_beside_the_new_one(name, call):
    shutil.copytree(FORMAT_1 / name, "out", copy_function=shutil.copy)
    for file in contents():
        os.utime(file, (1e9, 1e9))
    os.utime("out/equity.csv", (2e9, 2e9))
    refused("equity.csv has changed", call, "out")
    os.utime("out/equity.csv", (1e9, 1e9))
    call("out")
    call("out")
    (kept,) = Path().glob("out-earlier-*")
    assert sorted(map(str, contents(kept).values())) == sorted(map(str, contents(FORMAT_1 / name).values()))
