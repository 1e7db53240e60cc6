"""Hansson's experiment: five models on three indices, fitted once on the first 67% of the days."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...analyzers.forecasts import accuracy
from ...analyzers.forecasts.accuracy import hit_rate
from ...analyzers.significance import MIN_BARS, Undefined
from ...core.console import note
from ...core.errors import UserError
from ...core.formats import listing
from ...signals import garch
from ...signals.inputs.targets import realized_returns
from ...signals.walk.forecast_table import ForecastTable
from ..experiments import SP500_NAMES, Prices, Request, TermsName, fitted_once, stacked, where

START, END, TRAINING_SHARE = "2009-01-02", "2017-04-28", 0.67
SP500, BOVESPA, OMX = "S&P 500", "Bovespa", "OMX 30"
INDICES = {  # the source, and the names that the index may have in the user's data
    SP500: ("yahoo:^GSPC", SP500_NAMES),
    BOVESPA: ("bovespa", ("BVSP", "BOVESPA", "IBOV")),
    OMX: ("omx30", ("OMX", "OMX30", "OMXS30")),
}
GARCH, DEEP = "garch", "lstm-deep-softmax"
REGRESSIONS = [GARCH, "lstm", "lstm-deep"]
CLASSIFIERS = ["lstm-softmax", DEEP]
MODELS = [*REGRESSIONS, *CLASSIFIERS]
NETWORKS = MODELS[1:]
RULES = ["long-flat", "long-short"]
TERMS: tuple[TermsName, ...] = ("paper", "costs", "tradable")
AS_LIKELY = 1.92  # in log-likelihood: half of the 95th percentile of chi-squared
OTHER_AR = 0.1
ONCE, WALKED, LATER = "fitted once", "walk-forward", "after the thesis"


class IndexTest:
    """All models and seeds on one index, over one period."""

    def __init__(
        self, request: Request, prices: Prices, starts: list[float] | None = None, **schedule: Any
    ) -> None:
        networks = {"signal": NETWORKS, "seed": request.seeds, "set": request.training}
        variants = [{"signal": GARCH, "set": starts and {"starts": starts}}, networks]
        self.trials = {
            terms: request.study(prices, terms, variants=variants, rule=RULES, **schedule) for terms in TERMS
        }
        self.paper, self.tradable = self.trials["paper"], self.trials["tradable"]
        self.prices, self.dates = prices, self.paper.dates
        first = prices.bars.dates.get_loc(self.dates[0])
        self.realized = realized_returns(prices.bars[first : first + len(self.dates)])
        models = where(self.paper.table, rule=RULES[0])[["signal", "seed"]]
        scores = [_scores(self.paper.result.forecasts(variant), self.realized) for variant in models.index]
        self.scores = models.join(pd.DataFrame(scores, index=models.index, dtype=float))

    def forecasts(self, signal: str, seed: int = 0) -> ForecastTable:
        return self.paper.result.forecasts(self.paper.variant(signal=signal, seed=seed))

    def score(self, name: str, signal: str) -> float:
        """The median over the seeds."""
        return float(where(self.scores, signal=signal)[name].median())

    def daily_hits(self, signals: list[str]) -> np.ndarray:
        """On each day, the share of these models and their seeds that had the right direction."""
        variants = where(self.scores, signal=signals).index
        values = np.hstack([self.paper.result.forecasts(variant).value for variant in variants])
        return (values * self.realized > 0).mean(axis=1)[:-1]


@dataclass
class Experiment:
    """Each dict goes by the name of the index, and `tests` first by design.

    Where garch's likelihood has a second optimum that is about as high, `runners_up` has the test with that.
    """

    seeds: int
    returns: dict[str, pd.Series] = field(default_factory=dict)
    tests: dict[str, dict[str, IndexTest]] = field(default_factory=dict)
    runners_up: dict[str, IndexTest] = field(default_factory=dict)

    @property
    def once(self) -> dict[str, IndexTest]:
        return self.tests[ONCE]

    def statistics(self) -> pd.DataFrame:
        rows = [
            {"index": name, "days": len(r), "min": r.min(), "mean": r.mean(), "max": r.max(), "sd": r.std()}
            | {"skewness": r.skew(), "kurtosis": r.kurt() + 3}
            for name, r in self.returns.items()
        ]
        return pd.DataFrame(rows)

    def gathered(self, tables: Callable[[IndexTest], list[pd.DataFrame]]) -> pd.DataFrame:
        """The tables of every test as one, labelled with the design and the index."""
        return stacked(
            [
                table.assign(design=design, index=name)[["design", "index", *table.columns]]
                for design, tests in self.tests.items()
                for name, test in tests.items()
                for table in tables(test)
            ]
        )


def run(request: Request) -> Experiment:
    indices = _indices(request)
    spans = {name: prices.rows(START, END) for name, prices in indices.items()}
    experiment = Experiment(len(request.seeds))
    for name, prices in indices.items():
        opening, last = spans[name]
        experiment.returns[name] = prices.bars[opening + 1 : last + 1].frame("returns").iloc[:, 0]
        once = fitted_once(prices, opening + 1, opening + int(TRAINING_SHARE * (last - opening)), last)
        designs = {ONCE: once}
        if request.full:
            designs[WALKED] = {"start": once["start"], "end": once["end"]}
            if len(prices.bars) - last > MIN_BARS:
                designs[LATER] = {"start": once["end"]}
        for design, schedule in designs.items():
            note(f"{name}, {design}.")
            experiment.tests.setdefault(design, {})[name] = IndexTest(request, prices, **schedule)
        if (start := _second_optimum(request, prices, once)) is not None:
            experiment.runners_up[name] = IndexTest(request, prices, [start], **once)
    return experiment


def _second_optimum(request: Request, prices: Prices, schedule: dict[str, Any]) -> float | None:
    """The start from which garch finds another optimum that the data cannot tell from the highest."""
    starts = garch.GARCH.starts
    trial = request.study(prices, "paper", signal=GARCH, set={"starts": [[s] for s in starts]}, **schedule)
    fits = stacked([trial.result.forecasts(variant).fits for variant in trial.table.index])
    best = fits.loc[fits["log_likelihood"].idxmax()]
    others = fits[(fits["ar"] - best["ar"]).abs() > OTHER_AR]["log_likelihood"]
    return starts[others.idxmax()] if others.max() > best["log_likelihood"] - AS_LIKELY else None


def _indices(request: Request) -> dict[str, Prices]:
    if request.data is None:
        return {name: request.load(source) for name, (source, _) in INDICES.items()}
    given, found = request.load(""), {}
    for name, (source, names) in INDICES.items():
        if (symbol := given.find(names)) is None:
            raise UserError(
                f"{given.dataset.name} has no {name}: it has {listing(given.bars.symbols, 5)}. "
                f"Name that index's file or symbol {' or '.join(names)}."
            )
        found[name] = request.load(source, symbol)
    return found


def _scores(forecasts: ForecastTable, realized: np.ndarray) -> dict[str, float | None]:
    value = forecasts.value
    measures: dict[str, Callable[[], float | None]] = {
        "hit_rate": lambda: hit_rate(value, realized),
        "binomial_p": lambda: accuracy.binomial_test(value, realized, coin=True),
        "always_up": lambda: accuracy.always_up_rate(value, realized),
        "pesaran_timmermann_p": lambda: accuracy.pesaran_timmermann(value, realized).p_value,
        "said_up": lambda: float(np.mean(value[:-1] > 0)),
    }
    if forecasts.kind == "return":
        measures |= {
            "squared": lambda: accuracy.squared_errors(value, realized).squared,
            "squared_zero": lambda: accuracy.squared_errors(value, realized).squared_zero,
            "diebold_mariano_p": lambda: accuracy.diebold_mariano(value, realized, rival=0.0).p_value,
        }
    return {name: _unless_undefined(measure) for name, measure in measures.items()}


def _unless_undefined(measure: Callable[[], float | None]) -> float | None:
    try:
        return measure()
    except Undefined:
        return None
