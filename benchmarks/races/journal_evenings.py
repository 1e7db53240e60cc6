"""The time of a journal's evenings, and whether they end where the backtest does.

The file is long, with `date`, `ticker`, `close` and `adj_close`. Each evening gets the rows up to its bar,
adjusted as they were then, so every dividend since changes all the earlier rows of its symbol.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import pandas as pd
from measure import NEXTBAR, print_header, print_row, run_process

import nextbar

RUNS = {
    "haken-pca": {"signal": "haken-pca", "rule": "B", "k": 25, "hold_band": 25, "refit": 1000},
    "lightgbm, optimal and stops": {
        "signal": "lightgbm",
        "rule": "optimal",
        "stop_loss": 0.05,
        "refit": 1000,
    },
}
BACKTEST_BARS = 70


def published(table, date):
    rows = table[table["date"] <= date]
    factor = (rows["adj_close"] / rows["close"]).groupby(rows["ticker"]).transform("last")
    return rows.assign(adj_close=rows["adj_close"] / factor)


def timed(command):
    before = os.times()
    usage = run_process(command)
    return usage.seconds, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prices")
    parser.add_argument("--evenings", type=int, default=6)
    arguments = parser.parse_args()
    table = pd.read_parquet(arguments.prices)
    dates = sorted(table["date"].unique())[-BACKTEST_BARS - arguments.evenings :]
    print_header("Run", "First evening", "Later evenings", "Their CPU time", "Mismatches", "Equity apart")
    for name, settings in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            data, journal, times = Path(folder, "prices.parquet"), Path(folder, "journal"), []
            settings = settings | {"data": data, "start": dates[0]}
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
            for date in dates[BACKTEST_BARS:]:
                published(table, date).to_parquet(data)
                times.append(
                    timed([*NEXTBAR, "today", *flags, f"--journal={journal}", f"--out={folder}/out"])
                )
            review = nextbar.review(journal)
            apart = (review.account["equity"] / review.account["backtest_equity"] - 1).abs().max()
            later = [f"{statistics.median(each):.1f} s" for each in zip(*times[1:])]
            print_row(name, f"{times[0][0]:.1f} s", *later, len(review.mismatches), f"{apart:.0e}")
            print(*review.summary["notes"], sep="\n", end="")


if __name__ == "__main__":
    main()
