"""Chen's experiment: two networks on two kinds of input, trained on 2000-2011 and tested on 2012-2014."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analyzers.forecasts.accuracy import always_up_rate, confusion, hit_rate
from ...backtests.config import command_line, plain_settings
from ...backtests.prepare import PreparedRun, prepare
from ...backtests.settings import settings_from
from ...core.console import progress
from ...core.errors import UserError
from ...core.formats import listing
from ...core.workers import Workers
from ...signals.belief_network import NN
from ...signals.inputs.targets import realized_returns
from ...signals.networks.base import gpus_used
from ..experiments import SP500_NAMES, Prices, Request, TermsName, Trial, fitted_once, stacked, where
from .seeds import Stack, train_seeds

START, TEST_START, END = "2000-01-03", "2012-01-01", "2014-12-31"
PAPER_ACCURACY = {
    ("nn", "linear"): 0.527,
    ("dbn", "linear"): 0.622,
    ("nn", "log"): 0.513,
    ("dbn", "log"): 0.576,
}
PAPER_MINUTES = dict(zip(PAPER_ACCURACY, (6.0, 5.3, 13.1, 11.5)))
PAPER_HIDDEN, HIDDEN = 8, range(4, 11)
CLASSES = ("strong_fall", "minor_fall", "minor_rise", "strong_rise")
TOMORROW, TODAY = "tomorrow", "today"  # whose opening gap a network reads
RULES = ["long-flat", "long-short"]
TERMS: tuple[TermsName, ...] = ("paper", "tradable")
FUND = "SPY"


class Network(NamedTuple):
    symbol: str
    gap: str
    signal: str
    inputs: str
    hidden: int = PAPER_HIDDEN


@dataclass
class Experiment:
    """`scores` has a row for each network and seed, and `hits` a column: 1 on days with the right class.

    `prices` has the index, and then the fund if it was given. `trials` go by symbol, gap and terms.
    """

    prices: dict[str, Prices]
    scores: pd.DataFrame
    hits: list[np.ndarray]
    trials: dict[tuple[str, str, TermsName], Trial]

    @property
    def index(self) -> str:
        return next(iter(self.prices))

    @property
    def tradable(self) -> str:
        return list(self.prices)[-1]

    @property
    def sizes(self) -> list[int]:
        return sorted(set(self.scores["hidden"]))

    def rows(self, **values: Any) -> pd.DataFrame:
        """The scores of the paper's networks, unless `values` say otherwise."""
        return where(self.scores, **{"symbol": self.index, "gap": TOMORROW, "hidden": PAPER_HIDDEN} | values)

    def mean(self, score: str = "accuracy", **values: Any) -> float:
        return float(self.rows(**values)[score].mean())

    def daily_hits(self, **values: Any) -> np.ndarray:
        return np.mean([self.hits[row] for row in self.rows(**values).index], axis=0)


def run(request: Request) -> Experiment:
    prices = _prices(request)
    runs = {
        network: _prepared(request, prices[network.symbol], network)
        for network in _networks(request, list(prices))
    }
    stacks = {}
    with Workers(request.jobs) as workers, progress("Training", len(runs)) as advance:
        tasks = [(prepared, request.seeds) for prepared in runs.values()]
        gpus = max(gpus_used(prepared.signal) for prepared in runs.values() if prepared.signal)
        for stack, network in zip(workers.map(train_seeds, tasks, gpus), runs):
            stacks[network] = stack
            advance(1)
    scored = [_scored(network, runs[network], stack) for network, stack in stacks.items()]
    trials = {}
    for symbol, gap in product(prices, (TOMORROW, TODAY)):
        networks = [Network(symbol, gap, *model) for model in PAPER_ACCURACY]
        for terms in TERMS:
            traded = {network: stacks[network] for network in networks}
            trials[symbol, gap, terms] = _trade(request, prices[symbol], terms, runs[networks[0]], traded)
    hits = [row for _, rows in scored for row in rows]
    return Experiment(prices, stacked([table for table, _ in scored]), hits, trials)


def _prices(request: Request) -> dict[str, Prices]:
    given = request.load("sp500")
    symbols = given.bars.symbols
    if len(symbols) == 1:
        return {symbols[0]: given}
    found = [symbol for symbol in (given.find(SP500_NAMES), given.find([FUND])) if symbol]
    if not found:
        raise UserError(
            f"{given.dataset.name} has {listing(symbols, 5)}, and none is the S&P 500. Give one series, or "
            f"name the index's file or symbol {' or '.join(SP500_NAMES)}, and the fund's {FUND}."
        )
    return {symbol: request.load("sp500", symbol) for symbol in found}


def _networks(request: Request, symbols: list[str]) -> list[Network]:
    papers = [
        Network(s, gap, *model) for s, gap, model in product(symbols, (TOMORROW, TODAY), PAPER_ACCURACY)
    ]
    resized = [model for model in PAPER_ACCURACY if request.full or model[1] == "linear"]
    sizes = [Network(symbols[0], TOMORROW, *model, hidden) for model in resized for hidden in HIDDEN]
    return list(dict.fromkeys(papers + sizes))


def _prepared(request: Request, prices: Prices, network: Network) -> PreparedRun:
    opening, last = prices.rows(START, END)
    for name in ("open", "high", "low"):
        prices.bars[name]  # refuses data without it before any training
    schedule = fitted_once(prices, opening, prices.rows(TEST_START, END)[0], last)
    parameters = {"inputs": network.inputs, "hidden": [network.hidden], "next_open": network.gap == TOMORROW}
    model = {"signal": network.signal, "set": parameters | request.training}
    return prepare(settings_from(prices.settings | schedule | model), prices.dataset)


def _scored(network: Network, prepared: PreparedRun, stack: Stack) -> tuple[pd.DataFrame, list[np.ndarray]]:
    assert isinstance(prepared.signal, NN)
    realized, rows, hits = realized_returns(prepared.bars[prepared.schedule.first :]), [], []
    for seed, forecasts in enumerate(stack.forecasts):
        assert forecasts.classes is not None
        counts = confusion(forecasts.classes, forecasts.class_edges, realized)
        scores = {
            "seed": seed,
            "test_rows": counts.counts.sum(),
            "epochs": prepared.signal.architecture().epochs,
            "training_seconds": stack.seconds,
            "accuracy": counts.accuracy(),
            **dict(zip(CLASSES, counts.class_accuracy())),
            "commonest_class": counts.commonest_share(),
            "direction": hit_rate(forecasts.value, realized),
            "always_up": always_up_rate(forecasts.value, realized),
            "command": command_line(plain_settings(prepared.resolved() | {"seed": seed}, prepared.signal)),
        }
        rows.append(network._asdict() | scores)
        hits.append(
            (forecasts.classes.argmax(axis=2) == np.searchsorted(forecasts.class_edges, realized))[:-1, 0]
        )
    return pd.DataFrame(rows), hits


def _trade(
    request: Request, prices: Prices, terms: TermsName, prepared: PreparedRun, stacks: dict[Network, Stack]
) -> Trial:
    """Every trade is at the next open: with tomorrow's gap, at the very price that the network has read."""
    dates, symbol = prepared.bars.dates[prepared.schedule.first :], prepared.bars.symbols[0]
    tables, labels = [], []
    for network, stack in stacks.items():
        for seed, forecasts in enumerate(stack.forecasts):
            table = pd.DataFrame({"date": dates, "symbol": symbol, "forecast": forecasts.value[:, 0]})
            tables.append(table.dropna())
            labels += [network._asdict() | {"seed": seed}] * len(RULES)
    fill = "same-open" if prepared.signal is not None and prepared.signal.next_open else "next-open"
    trial = request.study(prices, terms, forecasts=tables, rule=RULES, fill=fill, **prepared.period)
    unrepeatable = ["forecasts", "command", "seed", "train", "window", "refit"]
    trial.table = pd.DataFrame(labels).join(trial.table.drop(columns=unrepeatable, errors="ignore"))
    return trial
