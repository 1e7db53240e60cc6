"""How often stops and the optimiser pass for skill, where forecasts have none.

Run as `python benchmarks/portfolio_calibration.py`. It prints a table of docs/portfolios.md, and exits 1 if
a strategy's false alarms are above 7.5% on average.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from risk_calibration import YEAR, prices

from nextbar import Bars
from nextbar.analyzers.returns.luck import luck_p_values
from nextbar.analyzers.returns.scenarios import Scenarios, equal_weight_account
from nextbar.analyzers.returns.track import Track
from nextbar.backtests.prepare import prepare
from nextbar.backtests.settings import settings_from
from nextbar.core.console import progress

STEPS = 4  # prices in a bar: they jump past a stop's level
MARKETS = {
    "Rising, prices jump": (1, "jumps"),
    "Falling, prices jump": (-1, "jumps"),
    "Rising, highs and lows spring back": (1, "wicks"),
    "Rising, closes only": (1, "closes"),
}
STRATEGIES = {
    "Top 5, stop-loss 1%": {"rule": "A", "k": 5, "stop_loss": 0.01},
    "Top and bottom 5, take-profit 1%": {"rule": "top-bottom", "k": 5, "take_profit": 0.01},
    "Long-flat, monthly, trailing stop 5%": {"rebalance": "monthly", "trailing_stop": 0.05},
    "Top 1, weekly, stop-loss 8%, take-profit 2%": {
        "rule": "A", "rebalance": "weekly", "stop_loss": 0.08, "take_profit": 0.02,
    },
    "Optimal": {"rule": "optimal"},
    "Optimal, long only, weekly": {"rule": "optimal", "rebalance": "weekly", "set": {"long_only": True}},
    "Optimal, beta neutral, weekly, stop-loss 3%": {
        "rule": "optimal", "rebalance": "weekly", "set": {"neutral": "beta"}, "stop_loss": 0.03,
    },
}  # fmt: skip


def market(seed, direction, kind, years):
    """The markets of risk_calibration.py, with each bar cut into the steps of a Brownian bridge."""
    rng, close = np.random.default_rng([seed, 1]), prices(seed, direction, False, years)
    fields, logs = {"close": close.to_numpy()}, np.log(close.to_numpy())
    if kind != "closes":
        moves = np.diff(logs, axis=0, prepend=0)
        spread = moves.std(axis=0)
        steps = rng.normal(size=(STEPS, *logs.shape)) * spread / STEPS**0.5
        path = np.exp(logs - moves + np.cumsum(steps - steps.mean(axis=0) + moves / STEPS, axis=0))
        wicks = np.exp(np.abs(rng.normal(size=(2, *logs.shape))) * spread / 2 * (kind == "wicks"))
        fields |= {"open": path[0], "high": path.max(axis=0) * wicks[0], "low": path.min(axis=0) / wicks[1]}
    return Bars(close.index, [f"S{number:02}" for number in close], fields)


def p_values(bars, seed):
    """Of the luck test, and of one that would take the stops' fills as they are. Forecasts are momentum."""
    active = {}
    given = {"data": bars, "forecasts": bars.frame().pct_change(21)[YEAR:]}
    shared = prepare(settings_from(given))
    for name, settings in STRATEGIES.items():
        run = prepare(settings_from(given | settings), shared.dataset)
        run.shared = shared.shared
        ledger = run.trader().trade(run.given, run.market(), run.terms())
        equal_weights = equal_weight_account(ledger.market, ledger.terms.without_costs())
        reruns = Scenarios(ledger, equal_weights)
        naive = Track.of(ledger, reruns.before_costs, equal_weights, equal_weights)
        active[name, "luck"], active[name, "naive"] = reruns.track.active, naive.active
    return pd.Series(luck_p_values(np.column_stack(list(active.values())), seed), list(active))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=200, help="of each kind")
    parser.add_argument("--years", type=int, default=2)
    given, shares = parser.parse_args(), {}
    with progress("Simulating markets", given.markets * len(MARKETS)) as advance:
        for place, (name, kind) in enumerate(MARKETS.items()):
            found = []
            for seed in range(place * given.markets, (place + 1) * given.markets):
                found.append(p_values(market(seed, *kind, given.years), seed) <= 0.05)
                advance(1)
            shares[name] = pd.DataFrame(found).mean()
    rates = pd.DataFrame(shares)
    rates = rates.set_axis(pd.MultiIndex.from_tuples(rates.index))
    luck, naive = (rates.xs(test, level=1) for test in ("luck", "naive"))
    print(f"| Strategy | {' | '.join(MARKETS)} | Mean | With fills at the level, at worst |")
    print("|---" * (len(MARKETS) + 3) + "|")
    for name, row in luck.iterrows():
        cells = *row, row.mean(), naive.loc[name].max()
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in cells)} |")
    return int(luck.mean(axis=1).max() > 0.075)


if __name__ == "__main__":
    sys.exit(main())
