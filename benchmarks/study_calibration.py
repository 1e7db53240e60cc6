"""How often studies claim skill where there is none, and whether they find an edge that is there.

    python benchmarks/study_calibration.py [--markets 100]

Each study has 200 variants, on a simulated market of 12 stocks with a drift of 8% a year.
"""

import argparse
import io
from contextlib import redirect_stderr

import numpy as np

import nextbar
from nextbar.feeds.sources.simulated import simulate

SYMBOLS, TRAIN, BARS = 12, 60, 756
EDGE = -0.1  # the first autocorrelation of returns, which one-day reversal with rule A trades


def run_study(seed, autocorrelation):
    market = simulate(SYMBOLS, TRAIN + BARS, seed, autocorrelation=autocorrelation)
    variants = [
        {"rule": "A,B", "k": "1..8"},
        {"rule": "top-bottom,bottom-top", "k": "1..4"},
        {"rule": "long-flat"},
    ]
    settings = {"train": TRAIN, "fill": "close", "jobs": 1, "set": {"days": [1, 2, 3, 5, 10, 20, 40, 60]}}
    with redirect_stderr(io.StringIO()):
        result = nextbar.study("reversal", market, variants=variants, **settings)
    comparison, best = result.comparison, result.settings.loc[result.best]
    assert len(comparison.distinct) == 200
    return {
        "claims skill": comparison.summary()["skill"],
        "best variant's own luck p-value at most 0.05": comparison.sweep.figure("luck_p_value")[result.best]
        <= 0.05,
        "SPA p-value at most 0.05": comparison.spa_p_value <= 0.05,
        "mean PBO": comparison.overfitting.probability,
        "best variant is one-day reversal": best["days"] == 1 and best["rule"] not in ("B", "bottom-top"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--markets", type=int, default=100, help="without an edge; a fifth as many have one")
    markets = parser.parse_args().markets
    without = [run_study(seed, 0.0) for seed in range(markets)]
    planted = [run_study(markets + seed, EDGE) for seed in range(max(markets // 5, 1))]
    print(f"| | {len(without)} markets with no edge | {len(planted)} with a planted edge |\n|---|---|---|")
    for name in without[0]:
        shares = (f"{np.mean([study[name] for study in studies]):.1%}" for studies in (without, planted))
        print(f"| {name} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
