"""How often a tuned signal's verdict reports skill where there is none.

Run as `python benchmarks/tuning_calibration.py`. It prints the table of docs/tuning.md, and exits 1 if the
tuned signals' false alarms together pass 7%.
"""

import argparse
import io
import sys
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nextbar
from nextbar.analyzers.significance import SIGNIFICANT
from nextbar.feeds.sources.simulated import simulate

TRAIN, BARS, LIMIT = 252, 756, 0.07
SHARED = {"train": TRAIN, "refit": 126, "jobs": 1, "no_cache": True}
RANKED = {"rule": "top-bottom", "k": 3}
# The signal, its space, the number of symbols, and how it trades.
CASES = {
    "momentum, 6 look-backs, 20 symbols": ("momentum", {"days": [1, 2, 5, 21, 63, 120]}, 20, RANKED),
    "momentum, 6 look-backs, 1 symbol": (
        "momentum",
        {"days": [1, 2, 5, 21, 63, 120]},
        1,
        {"rule": "long-flat"},
    ),
    "ridge, 5-bar label, 6 lags, 20 symbols": (
        "ridge",
        {"lags": [1, 2, 3, 5, 10, 20]},
        20,
        RANKED | {"horizon": 5},
    ),
    "momentum, Optuna on 2,000, 20 symbols": ("momentum", {"days": "1..100", "skip": "0..19"}, 20, RANKED),
}


def p_value(signal, bars, seed, **settings):
    found = nextbar.backtest(signal, bars, seed=seed, **SHARED, **settings).summary["luck_p_value"]
    return 1.0 if found is None else found


def alarms(case, seed):
    """Whether skill is reported for the tuned signal, and for the luckiest of its fixed candidates."""
    signal, space, symbols, trading = CASES[case]
    bars = simulate(symbols, TRAIN + BARS, seed)
    tuned = p_value(signal, bars, seed, tune=space, **trading)
    hindsight = np.nan
    if len(space) == 1:
        with redirect_stderr(io.StringIO()):
            study = nextbar.study(signal, bars, seed=seed, set=space, **SHARED, **trading)
        hindsight = study.results["luck_p_value"].min() <= SIGNIFICANT
    return tuned <= SIGNIFICANT, hindsight


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=500, help="for each row (default: 500)")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    print("| Signal | Tuned | Chosen in hindsight |\n|---|---|---|")
    rates = []
    for number, case in enumerate(CASES):
        seeds = range(number * arguments.markets, (number + 1) * arguments.markets)
        found = Parallel(arguments.jobs)(delayed(alarms)(case, seed) for seed in seeds)
        tuned, hindsight = pd.DataFrame(found, dtype=float).mean()
        rates.append(tuned)
        print(f"| {case} | {tuned:.1%} | {'' if np.isnan(hindsight) else f'{hindsight:.1%}'} |", flush=True)
    print(f"| All | {np.mean(rates):.1%} | |")
    sys.exit(int(np.mean(rates) > LIMIT))


if __name__ == "__main__":
    main()
