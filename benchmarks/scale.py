"""Wall time and peak memory of every signal, rule and subcommand, on small and large data.

Each job is a process, started once from the command line, which writes all its files, and once from Python,
which computes the summary. Memory is the peak of all its processes together.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from measure import NEXTBAR, print_header, print_row, run_process

from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS


class Size(NamedTuple):
    """`refit` bounds the fitting in the table of signals; networks then train for two epochs."""

    title: str
    flags: str
    refit: str = ""


SEVEN = "--symbols AAPL,BAC,GE,IBM,KO,PG,XOM"
SIZES = INDEX, SMALL, MEDIUM, LARGE, WIDE, LONG = (
    Size("One index", "--data sp500"),
    Size("7 stocks", f"--data stocks {SEVEN} --start 2021 --end 2022"),
    Size("30 stocks", "--data stocks --start 2004 --end 2023"),
    Size("500 stocks", "--data us500.parquet", "252"),
    Size("5,000 symbols", "--data wide.parquet", "never"),
    Size("1,000,000 bars", "--data minutes.parquet", "100000"),
)
MAIN = "--signal haken-pca --rule B --k 1"
JOBS = [
    *((MAIN, size) for size in SIZES),
    *((f"--signal reversal --rule {rule}", LARGE) for rule in ("long-flat", "long-short")),
    *((f"--signal reversal --rule {rule} --k 50", LARGE) for rule in ("A", "B", "top-bottom", "bottom-top")),
    ("--signal ar --rule long-short --sizing inverse-vol --target-vol 0.1", LARGE),
    ("--signal reversal --rule long-short", WIDE),
    ("--signal ar --rule long-short", LONG),
    (f"{MAIN} --window expanding", MEDIUM),
    (f"{MAIN} --window expanding", LARGE),
    (f"{MAIN} --verify", MEDIUM),
    ("--signal ar --rule long-short --verify", MEDIUM),
    ("--signal reversal --rule A --k 5 --verify", LARGE),
    *(("study --signal ar,haken-pca --rule long-flat,long-short", size) for size in (INDEX, SMALL)),
    ("study --signal ar,haken-pca --rule A,B --k 1..25", MEDIUM),
    ("study --signal reversal --set days=1..5 --rule A,B --k 1..20", LARGE),
    ("study --signal reversal --set days=1,5 --rule A,B --k 5,50", WIDE),
    ("study --signal reversal --set days=1,5 --rule long-flat,long-short", LONG),
    *((f"today {MAIN}", size) for size in (INDEX, LARGE, WIDE, LONG)),
    *(("check haken-pca", size) for size in (INDEX, LARGE, WIDE, LONG)),
]
FROM_PYTHON = """
import sys, nextbar
from nextbar.cli import options
parser = options.Parser()
parser.add_argument("call", nargs="*")
options.add_settings(parser)
arguments = parser.parse_args(sys.argv[1:])
name, *signal = arguments.call or ["backtest"]
result = getattr(nextbar, name.replace("check", "check_signal"))(*signal, **options.given(arguments))
getattr(result, "summary", None)
"""


def from_command_line(words, folder):
    with tempfile.TemporaryDirectory(dir=folder) as out:
        writes = words.startswith(("--", "study", "replicate"))
        return run_process([*NEXTBAR, *shlex.split(words), *(["--out", out] if writes else [])], folder)


def both_ways(words, folder):
    python = run_process([sys.executable, "-c", FROM_PYTHON, *shlex.split(words)], folder)
    return from_command_line(words, folder), python


def jobs(folder):
    print_header("Job", "Data", "Command line", "Python")
    for words, size in JOBS:
        print_row(f"`{words}`", size.title, *both_ways(f"{words} {size.flags}", folder))
    for words in ("signals", "new mine", *(f"data {size.flags.split()[1]}" for size in SIZES[2:])):
        print_row(f"`{words}`", "", from_command_line(words, folder), "")


def signals(folder):
    """Each cell has the command line's seconds, Python's seconds, and the larger of their peaks."""
    print_header("Signal", *(size.title for size in SIZES))
    for name in filter(lambda name: name != "chronos", SIGNALS.built_in):  # it would take hours
        cells = []
        for size in SIZES:
            words = f"--signal {name} --no-cache {size.flags}"
            if size.refit:
                words += f" --refit {size.refit}" + " --set epochs=2" * hasattr(SIGNALS.find(name), "epochs")
            line, python = both_ways(words, folder)
            peak = max(line.gigabytes, python.gigabytes)
            cells.append(f"{line.seconds:.1f} / {python.seconds:.1f} s, {peak:.1f} GB")
        print_row(f"`{name}`", *cells)


def write_simulated(bars, file):
    columns = {field: bars.frame(field).stack() for field in bars.fields}
    pd.DataFrame(columns).rename_axis(["date", "symbol"]).reset_index().to_parquet(file)


def lay_out(data, folder):
    (folder / "us500.parquet").symlink_to(data / "us500.parquet")
    (folder / "stocks").symlink_to(data / "golovachev30")
    write_simulated(simulate(5000, 2500), folder / "wide.parquet")
    minutes = simulate(1, 1_000_000, drift=0.05, freq="min")  # about zero after the drag of volatility
    write_simulated(minutes, folder / "minutes.parquet")


if __name__ == "__main__":
    tables = {"jobs": jobs, "signals": signals}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with golovachev30/ and us500.parquet")
    parser.add_argument("table", choices=tables)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(given.data.resolve(), Path(scratch))
        tables[given.table](Path(scratch))
