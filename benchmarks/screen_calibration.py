"""How often a screen has a survivor on markets without an edge, and how often it finds one that is there.

    python benchmarks/screen_calibration.py [--markets 300]

Beside it are simpler answers: the rank IC alone, with the same correction; and, with Bonferroni's, the rank
IC from the deciding close, and a plain t-test that ignores overlaps.
"""

import argparse

import numpy as np
import pandas as pd
from measure import print_header, print_row
from scipy import stats

from nextbar import Bars, screen
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.formulas.named_sets import basic

SYMBOLS, BARS = 50, 1512
MOVE = "Delta(Log(benchmark), 1)"
MIXED = basic() | {"beta": f"Cov(returns, {MOVE}, 250) / Var({MOVE}, 250)"}
SLOW = [f"{name}(returns, {n})" for name in ("Mean", "Std", "Skew", "Max") for n in (250, 500, 1000)]
COPIES = [f"Sum(returns, {n})" for n in range(100, 140)]


def closes(growth, spreads=0.0, rng=None, opens=False):
    """With `spreads`, each close lands on the bid or the ask. The `opens` repeat the previous close."""
    close = 100 * np.cumprod(growth, axis=0)
    if rng:
        close *= 1 + spreads * rng.choice([-1, 1], close.shape)
    fields = {"close": close} | ({"open": np.r_[close[:1], close[:-1]]} if opens else {})
    names = [f"S{number:03}" for number in range(close.shape[1])]
    return Bars(pd.bdate_range("2010-01-04", periods=len(close)), names, fields)


def noise(rng, symbols=SYMBOLS):
    return rng.standard_t(5, (BARS, symbols)) * rng.uniform(0.005, 0.025, symbols)


def plain(seed, symbols=SYMBOLS):
    return closes(1 + 0.015 * np.random.default_rng(seed).standard_normal((BARS, symbols)))


def sectors(seed):
    rng = np.random.default_rng(seed)
    return closes(1 + noise(rng) / 2 + np.repeat(noise(rng, 5), SYMBOLS // 5, axis=1))


def betas(seed, logs=False):
    """The market has a Sharpe ratio of 1.2, and pays each stock for its beta."""
    rng = np.random.default_rng(seed)
    beta = rng.uniform(0.3, 1.9, SYMBOLS)
    returns = rng.normal(0.00075, 0.01, (BARS, 1)) * beta + 0.012 * beta * rng.standard_normal(
        (BARS, SYMBOLS)
    )
    return closes(np.exp(returns) if logs else 1 + returns)


def skewed(seed):
    rng = np.random.default_rng(seed)
    return closes(1 + (rng.exponential(size=(BARS, SYMBOLS)) - 1) * rng.uniform(0.005, 0.03, SYMBOLS))


def bounce(seed, opens=False):
    rng = np.random.default_rng(seed)
    return closes(1 + noise(rng), rng.uniform(0, 0.01, SYMBOLS), rng, opens)


def ragged(seed):
    return simulate(SYMBOLS, BARS, seed, late=0.5, gaps=0.03)


def planted(seed):
    return simulate(SYMBOLS, BARS, seed, autocorrelation=-0.02)


CASES = {
    "Equal stocks": (plain, MIXED, 1),
    "One formula, 21 bars": (plain, "Sum(returns, 60)", 21),
    "Slow formulas, 63 bars": (sectors, SLOW, 63),
    "Slow formulas, 6 stocks, 21 bars": (lambda seed: plain(seed, 6), SLOW, 21),
    "40 near copies, 10 bars": (sectors, COPIES, 10),
    "Unequal betas": (betas, MIXED, 1),
    "Unequal betas in log returns, 21 bars": (lambda seed: betas(seed, logs=True), MIXED, 21),
    "Skewed returns": (skewed, MIXED, 1),
    "Bid-ask bounce": (bounce, MIXED, 1),
    "Bid-ask bounce, stale opens": (lambda seed: bounce(seed, opens=True), MIXED, 1),
    "Alpha158, late listings, gaps, 5 bars": (ragged, "alpha158", 5),
    "A planted edge, with a rank IC of 0.015": (planted, MIXED, 1),
}


def claims(bars, formulas, horizon):
    found = screen(formulas, bars, horizon=horizon, jobs=1)
    results = found.results
    at_close = 2 * stats.t.sf(results["t_at_close"].abs(), results["degrees_of_freedom"])
    plain_test = stats.ttest_1samp(found.ic, 0, nan_policy="omit").pvalue
    ranked = ~results["verdict"].isin(["could be luck", "untested"])
    return (
        results["survives"].any(),
        ranked.any(),
        *((p * len(p) <= 0.05).any() for p in (at_close, plain_test)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--markets", type=int, default=300, help="of each kind")
    markets = parser.parse_args().markets
    print_header(
        f"{markets} markets of each kind", "Has a survivor", "Rank IC alone", "From the close", "Plain t-test"
    )
    for number, (name, (market, formulas, horizon)) in enumerate(CASES.items()):
        found = [claims(market(number * 10**6 + seed), formulas, horizon) for seed in range(markets)]
        print_row(name, *(f"{share:.1%}" for share in np.mean(found, axis=0)))
