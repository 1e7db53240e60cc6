"""Realised over forecast volatility on real prices: the table of docs/portfolios.md."""

import argparse

from measure import print_header, print_row

import nextbar

BOOKS = {
    "`long-flat`, inverse volatility": {"sizing": "inverse-vol"},
    "`top-bottom`, k = 10, inverse volatility": {"rule": "top-bottom", "k": 10, "sizing": "inverse-vol"},
    "`optimal`": {"rule": "optimal"},
    "`optimal`, long only": {"rule": "optimal", "set": {"long_only": True}},
    "`optimal`, neutral, weekly, `--target-vol 0.05 --max-leverage 3`": {
        "rule": "optimal", "set": {"neutral": "[dollar,beta]"}, "rebalance": "weekly", "target_vol": 0.05,
        "max_leverage": 3,
    },
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    given = parser.parse_args()
    columns = [(data, signal) for data in given.data for signal in ("reversal", "mean")]
    print_header("Book", *(f"{data}, {signal}" for data, signal in columns))
    for name, settings in BOOKS.items():
        runs = (nextbar.backtest(signal, data, start="2015", jobs=1, **settings) for data, signal in columns)
        print_row(name, *(f"{run.summary['risk']['ratio']:.2f}" for run in runs))
