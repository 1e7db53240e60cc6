"""How often the luck test reports skill where there is none, and how often it finds a planted edge.

Run as `python benchmarks/calibration.py`. It prints the tables of docs/verdict.md, and exits 1 if a rate is
out of bounds.
"""

import argparse
import sys

import numpy as np
import pandas as pd

from nextbar.analyzers.returns.luck import luck_p_values
from nextbar.analyzers.returns.scenarios import Scenarios, equal_weight_account
from nextbar.core.console import progress
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.ledger import run_ledger
from nextbar.strategies.market import AccountTerms, Market
from nextbar.strategies.rules import Bottom, BottomTop, LongFlat, LongShort, Ranking, Top, TopBottom

YEAR, TRAIN, K = 252, 126, 3
SIGN_RULES = {"long-flat": LongFlat(), "long-short": LongShort()}
RULES = SIGN_RULES | {
    "A": Top(k=K),
    "B": Bottom(k=K),
    "top-bottom": TopBottom(k=K),
    "bottom-top": BottomTop(k=K),
}
UNIVERSES = {
    "20 symbols": ({"symbols": 20}, RULES),
    "20, half listing late": ({"symbols": 20, "late": 0.5}, RULES),
    "1 symbol": ({"symbols": 1}, SIGN_RULES),
}
PLANTED = {"1 symbol": (1, "long-short"), "20 symbols": (20, "top-bottom")}
TRUE_SHARPE = 1.5


def window_sums(values, length):
    """The sum of the last `length` rows; NaN unless all are known."""
    totals, known = (
        np.cumsum(np.r_[np.zeros_like(values[:1]), part], axis=0)
        for part in (np.nan_to_num(values), ~np.isnan(values))
    )
    sums = np.full(values.shape, np.nan)
    complete = known[length:] - known[:-length] == length
    sums[length - 1 :] = np.where(complete, totals[length:] - totals[:-length], np.nan)
    return sums


def signals(returns):
    """AR(1) refitted on every bar, momentum and reversal, each for all bars at once."""
    before = np.r_[returns[:1] * np.nan, returns[:-1]]
    x, y, xx, xy = (
        window_sums(v, TRAIN - 1) / (TRAIN - 1) for v in (before, returns, before**2, before * returns)
    )
    ar = y + (xy - x * y) / (xx - x * x) * (returns - x)
    return {"AR": ar, "momentum": window_sums(returns, 63), "reversal": -window_sums(returns, 5)}


def trade(bars, market, ranking, rule):
    """The scenarios of a run, from which a backtest takes its active returns."""
    targets = rule.table(ranking, np.zeros(len(bars.symbols)))
    ledger = run_ledger(market, AccountTerms(), targets)
    return Scenarios(ledger, equal_weight_account(ledger.market, ledger.terms))


def null_p_values(seed, years):
    """The p-value of each universe, rule and signal on markets with nothing to predict."""
    active = {}
    for universe, (options, rules) in UNIVERSES.items():
        bars = simulate(bars=TRAIN + years * YEAR + 1, seed=seed, **options)
        market = Market(bars, TRAIN, len(bars) - 1, "next-open")
        for signal, values in signals(bars.returns).items():
            ranking = Ranking(values[TRAIN:])
            for name, rule in rules.items():
                active[universe, name, signal] = trade(bars, market, ranking, rule).track.active
    return dict(zip(active, luck_p_values(np.column_stack(list(active.values())), seed)))


def planted_run(seed, symbols, rule, autocorrelation):
    """The Sharpe ratio and p-value of following the last return for ten years, where that has an edge."""
    bars = simulate(symbols, 10 * YEAR + 2, seed, autocorrelation=autocorrelation)
    run = trade(
        bars, Market(bars, 1, len(bars) - 1, "next-open"), Ranking(bars.returns[1:].copy()), RULES[rule]
    )
    returns = run.before_costs.returns
    return returns.mean() / returns.std() * YEAR**0.5, float(luck_p_values(run.track.active, seed))


def power(markets, symbols, rule):
    """Pilot runs on other seeds scale the edge to `TRUE_SHARPE`, which is in proportion to it."""
    pilots = [planted_run(10**6 + seed, symbols, rule, 0.1)[0] for seed in range(max(markets // 3, 5))]
    autocorrelation = 0.1 * TRUE_SHARPE / np.mean(pilots)
    sharpes, p_values = np.transpose(
        [planted_run(seed, symbols, rule, autocorrelation) for seed in range(markets)]
    )
    return autocorrelation, sharpes.mean(), np.mean(p_values <= 0.05)


def false_alarms(markets, years):
    """The share of markets with p <= 0.05, by universe, rule and signal."""
    rows = []
    with progress("Simulating markets", markets) as advance:
        for seed in range(markets):
            rows.append(null_p_values(seed, years))
            advance(1)
    return pd.Series({key: np.mean([row[key] <= 0.05 for row in rows]) for key in rows[0]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=1000, help="without predictability")
    parser.add_argument("--years", type=int, default=4, help="out of sample, in each of those")
    parser.add_argument("--planted", type=int, default=100, help="markets with an edge")
    options = parser.parse_args()
    rates = false_alarms(options.markets, options.years)
    print("| Universe | Rule | AR | Momentum | Reversal |\n|---|---|---|---|---|")
    for (universe, rule), row in rates.groupby(level=[0, 1], sort=False):
        print(f"| {universe} | `{rule}` | {' | '.join(f'{rate:.1%}' for rate in row)} |")
    print(f"\nMean {rates.mean():.1%}, from {rates.min():.1%} to {rates.max():.1%}.\n", flush=True)
    print("| Universe | Rule | Autocorrelation | Mean Sharpe | Found |\n|---|---|---|---|---|")
    passed = rates.between(0.02, 0.08).all()
    for universe, (symbols, rule) in PLANTED.items():
        autocorrelation, sharpe, found = power(options.planted, symbols, rule)
        print(f"| {universe} | `{rule}` | {autocorrelation:.3f} | {sharpe:.2f} | {found:.0%} |")
        passed &= found >= 0.8
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
