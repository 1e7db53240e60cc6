"""How often risk and drift pass for skill, in markets built to make them.

Run as `python benchmarks/risk_calibration.py`. It prints a table of docs/verdict.md, and exits 1 if a
strategy's false alarms are above 7% on average, or above 11% in one kind of market.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nextbar import Bars
from nextbar.analyzers.returns.luck import luck_p_values
from nextbar.analyzers.returns.scenarios import Scenarios, equal_weight_account
from nextbar.analyzers.returns.styles import style_returns
from nextbar.core.console import progress
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.ledger import run_ledger
from nextbar.strategies.market import AccountTerms, Market

YEAR, SYMBOLS, SHARPE = 252, 30, 0.8
MARKETS = {
    "Rising": (1, False),
    "Falling": (-1, False),
    "Rising, wandering betas": (1, True),
    "Falling, wandering betas": (-1, True),
}


def prices(seed, direction, wandering, years):
    """Each stock expects its beta, from 0.3 to 1.9, times the return of a GARCH market."""
    rng, bars = np.random.default_rng([seed, direction + 1, wandering]), (years + 1) * YEAR
    shocks = np.expm1(np.nan_to_num(simulate(1, bars, rng.integers(2**32), drift=0).returns)) * 0.6
    market = shocks + direction * SHARPE * shocks.std() / YEAR**0.5
    drifting = lfilter(
        [1], [1, 1 / YEAR - 1], rng.normal(0, 0.4 * (2 / YEAR) ** 0.5, (bars, SYMBOLS)), axis=0
    )
    betas = np.linspace(0.3, 1.9, SYMBOLS) + wandering * drifting
    returns = betas * market + rng.normal(0, 0.012, betas.shape)
    return pd.DataFrame(np.cumprod(1 + returns, axis=0), pd.bdate_range("2010-01-04", periods=bars))


def top(scores, k):
    return (scores.rank(axis=1, ascending=False) <= k) / k


def strategies(close):
    """Target weights, from the past alone."""
    returns, everything = close.pct_change(), close * 0 + 1 / SYMBOLS
    volatility, mean, market = returns.rolling(126).std(), returns.expanding().mean(), returns.mean(axis=1)
    since = pd.Series(np.arange(len(close)) - YEAR, close.index)
    calm = 0.6 * market[:YEAR].std() / market.rolling(21).std()
    return {
        "The 8 most volatile": top(volatility, 8),
        "The 8 least volatile": top(-volatility, 8),
        "Most volatile minus least": (top(volatility, 8) - top(-volatility, 8)) / 2,
        "Momentum, top 5": top(close.pct_change(126), 5),
        "Long where the mean so far is positive": (mean > 0) * everything,
        "Long or short by the mean so far": np.sign(mean) * everything,
        "The market, by its mean so far": everything.mul(np.sign(market.expanding().mean()), axis=0),
        "Cash for 300 bars, then the market": everything.mul(since >= 300, axis=0),
        "The market for 300 bars, then cash": everything.mul(since < 300, axis=0),
        "The market at a volatility target": everything.mul(calm.clip(upper=1), axis=0),
        "The most volatile at a volatility target": top(volatility, 8).mul(calm.clip(upper=1), axis=0),
        "Half in the market": everything / 2,
        "Short the market": -everything,
    }


def p_values(close, seed):
    """For each strategy, of the luck test and of the alpha that the styles leave."""
    bars = Bars(close.index, [f"S{number:02}" for number in close], {"close": close.to_numpy()})
    market, terms = Market(bars, YEAR, len(bars) - 1, "next-close"), AccountTerms()
    equal_weights = equal_weight_account(market, terms)
    factors = np.column_stack([equal_weights.returns, *style_returns(bars, market, YEAR).values()])
    active = {}
    for name, weights in strategies(close).items():
        track = Scenarios(run_ledger(market, terms, weights[YEAR:].to_numpy()), equal_weights).track
        active[name, "luck"], active[name, "alpha"] = track.active, track.active_beyond(factors)
    return pd.Series(luck_p_values(np.column_stack(list(active.values())), seed), list(active))


def false_alarms(markets, years=6):
    """The share with p <= 0.05, by (strategy, test) and kind of market."""
    shares = {}
    with progress("Simulating markets", markets * len(MARKETS)) as advance:
        for name, kind in MARKETS.items():
            found = []
            for seed in range(markets):
                found.append(p_values(prices(seed, *kind, years), seed) <= 0.05)
                advance(1)
            shares[name] = pd.DataFrame(found).mean()
    table = pd.DataFrame(shares)
    return table.set_axis(pd.MultiIndex.from_tuples(table.index))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=500, help="of each kind")
    rates = false_alarms(parser.parse_args().markets)
    luck, alpha = (rates.xs(test, level=1) for test in ("luck", "alpha"))
    print(f"| Strategy | {' | '.join(MARKETS)} | Mean | Alpha, mean |\n" + "|---" * (len(MARKETS) + 3) + "|")
    for name, row in luck.iterrows():
        print(
            f"| {name} | {' | '.join(f'{rate:.1%}' for rate in (*row, row.mean(), alpha.loc[name].mean()))} |"
        )
    print(f"\nThe highest rate for alpha is {alpha.max(axis=None):.1%}.")
    return int(rates.mean(axis=1).max() > 0.07 or rates.max(axis=None) > 0.11)


if __name__ == "__main__":
    sys.exit(main())
