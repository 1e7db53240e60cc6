"""How often a journal's alarm goes off when nothing has changed, and how soon when an edge has gone.

    python benchmarks/journal_calibration.py [--markets 500] [--data PRICES]

Each market has 12 stocks. Three years are the backtest, and the alarm is looked at on every bar of the next
three. With --data, each run takes 12 symbols and six years of those prices, which do change.
"""

import argparse

import numpy as np

from nextbar import Bars
from nextbar.backtests.prepare import prepare
from nextbar.backtests.settings import settings_from
from nextbar.feeds.load import load_data
from nextbar.feeds.sources.simulated import simulate
from nextbar.journal.forecasts import forecasts_from
from nextbar.journal.paper import rank_ics, track
from nextbar.journal.review.alarm import MEASURES, expectation, measured
from nextbar.signals.inputs.labels import Label

SYMBOLS, TRAIN, BARS = 12, 60, 756
LENGTH = TRAIN + 2 * BARS + 1
EDGE = -0.1  # the first autocorrelation of returns
DAILY = {"signal": "reversal", "set": {"days": 1}, "rule": "top-bottom", "k": 3, "fill": "close"}
SLOW = {"signal": "mean", "rule": "A", "k": 3, "hold_band": 2, "rebalance": "weekly", "stop_loss": 0.08}
RUNS = {"daily long-short": (DAILY, 1), "weekly long, with stops, IC over 10 bars": (SLOW, 10)}


def looks(bars, settings, horizon):
    """The live bar of each measure's first alarm, and whether a plain 5% test on each bar would raise any."""
    prepared = prepare(settings_from(settings | {"data": bars, "train": TRAIN, "jobs": 1}))
    forecasts, trader = forecasts_from(prepared, prepared.schedule.first), prepared.trader()
    ledger = trader.trade(forecasts, prepared.market(), prepared.terms())
    ics = rank_ics(forecasts.value, Label(horizon=horizon).values(ledger.market.bars))
    table, first, naive = track(ledger, trader.rebalances).assign(rank_ic=ics[:-1]), [], False
    for measure in MEASURES:
        expected, live = expectation(table[:BARS], measure, horizon), measured(table[BARS:])[measure]
        at, values = expected.first_alarm(live.to_numpy()), live.to_numpy()
        first.append(np.nan if at is None else ledger.market.dates.get_loc(live.index[at]) - BARS)
        spread = expected.spread(np.arange(1, len(live) + 1))
        naive |= (np.abs(np.cumsum(values - expected.mean)) > 1.96 * spread).any()
    return [*first, naive]


def fading(seed):
    """A market whose edge ends where the live record begins."""
    with_edge, without = (simulate(SYMBOLS, LENGTH, seed, autocorrelation=each) for each in (EDGE, 0.0))
    moves = np.nan_to_num(np.vstack([with_edge.returns[: TRAIN + BARS], without.returns[TRAIN + BARS :]]))
    return Bars(without.dates, without.symbols, {"close": 100 * np.exp(moves.cumsum(axis=0))})


def drawn(bars, seed):
    rng = np.random.default_rng(seed)
    part = bars[(start := int(rng.integers(len(bars) - LENGTH))) : start + LENGTH]
    chosen = rng.choice(np.flatnonzero(~np.isnan(part.close).any(axis=0)), SYMBOLS, replace=False)
    fields = {name: part[name][:, chosen] for name in part.fields}
    return Bars(part.dates, [part.symbols[at] for at in chosen], fields)


def report(name, markets, settings, horizon):
    found = np.array([looks(bars, settings, horizon) for bars in markets], dtype=float)
    raised = ~np.isnan(found[:, :-1])
    shares = [*raised.mean(axis=0), raised.any(axis=1).mean(), found[:, -1].mean()]
    delay = f"{np.median(np.nanmin(found[raised.any(axis=1), :-1], axis=1)):.0f}" if raised.any() else "-"
    print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {delay} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--markets", type=int, default=500, help="for each row")
    parser.add_argument("--data", help="real prices, of more than six years")
    arguments = parser.parse_args()
    seeds = range(arguments.markets)
    print(
        "| Market and run | Return | Rank IC | Turnover | Any | A 5% test on each bar | Median bar of alarm |"
    )
    print("|---" * 7 + "|")
    for name, run in RUNS.items():
        report(f"No edge; {name}", (simulate(SYMBOLS, LENGTH, seed) for seed in seeds), *run)
    lasting = (simulate(SYMBOLS, LENGTH, seed, autocorrelation=EDGE) for seed in seeds)
    report("A lasting edge; daily long-short", lasting, DAILY, 1)
    report("An edge that ends; daily long-short", map(fading, seeds), DAILY, 1)
    if arguments.data:
        real = load_data(arguments.data).bars
        for name, run in RUNS.items():
            report(f"Real prices; {name}", (drawn(real, seed) for seed in seeds), *run)


if __name__ == "__main__":
    main()
