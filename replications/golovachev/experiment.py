"""Golovachev's experiment: four models, two rules and five sizes of portfolio, on 30 stocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...analyzers.significance import MIN_BARS
from ...core.console import note
from ...core.errors import UserError
from ...feeds.benchmark import load_benchmark
from ..experiments import Prices, Request, TermsName, Trial

START, END = "2008-11-06", "2010-04-30"  # the first forecast is for the day after START
HISTORY_FROM = "2007-11-05"
NETWORKS = ["lm", "haken-pca", "haken-ica"]
MODELS = [*NETWORKS, "ar"]
RULES, SIZES = ["A", "B"], [1, 2, 3, 4, 5]
SHOWN: list[dict[str, Any]] = [  # the paper's three figures
    {"signal": "lm", "rule": "B", "k": 5},
    {"signal": "haken-pca", "rule": "B", "k": 1},
    {"signal": "haken-ica", "rule": "A", "k": 1},
]
PREPROCESSING, RANKS = ["ica", "pca", "none"], ["signed", "absolute"]
WINDOWS, COMPONENTS, READOUTS = [126, 252], [3, 5, 10], ["last", "sum"]
TERMS: tuple[TermsName, ...] = ("paper", "tradable")
QUICK_REFIT = 126
OFFLINE_INDEX = "sample-index"


@dataclass
class Experiment:
    """`parts` has each study under both terms. `index` is the benchmark's level on the stocks' dates."""

    prices: Prices
    index_name: str
    index: pd.Series
    parts: dict[str, dict[TermsName, Trial]]

    def index_curve(self, trial: Trial) -> np.ndarray:
        level = self.index[trial.dates].to_numpy()
        return level / level[0]

    def beats_both(self, trial: Trial, strategy: dict[str, Any]) -> bool:
        """Whether it ends above the index, and above `ar` with the same rule and k."""
        rivals = self.index_curve(trial)[-1], trial.median(**strategy | {"signal": "ar"})
        return bool(trial.median(**strategy) > max(rivals))


def run(request: Request) -> Experiment:
    prices = request.load("golovachev30")
    _, last = prices.rows(HISTORY_FROM, END)
    if len(prices.bars.symbols) <= max(SIZES):
        raise UserError(f"The experiment picks up to {max(SIZES)} stocks, so --data needs more than that.")
    index_name, index = _index(request, prices)
    everything = {"rule": RULES, "k": SIZES}
    grids: dict[str, dict[str, Any]] = {
        "paper": {"signal": MODELS, **everything},
        "preprocessing": {"signal": "lm", "set": {"preprocess": PREPROCESSING}, **everything},
        "absolute": {"signal": MODELS, "rank": "absolute", **everything},
        "choices": {"variants": [_choices(shown) for shown in SHOWN], "train": WINDOWS, "rank": RANKS},
    }
    if request.full:
        grids["seeds"] = {"variants": SHOWN, "seed": request.seeds}
    final = index.last_valid_index()
    if index.index.get_loc(final) - last > MIN_BARS:
        grids["later"] = grids["paper"] | {"start": END, "end": final}
    shared = {"start": START, "end": END, "refit": QUICK_REFIT if request.quick else None}
    parts: dict[str, dict[TermsName, Trial]] = {}
    for name, grid in grids.items():
        note(f"Part {len(parts) + 1} of {len(grids)}: {name}.")
        parts[name] = {terms: request.study(prices, terms, **shared | grid) for terms in TERMS}
    return Experiment(prices, index_name, index, parts)


def _choices(strategy: dict[str, Any]) -> dict[str, Any]:
    readouts = {} if strategy["signal"] == "lm" else {"readout": READOUTS}
    return strategy | {"set": {"components": COMPONENTS, **readouts}}


def _index(request: Request, prices: Prices) -> tuple[str, pd.Series]:
    source = (prices.dataset.benchmark or OFFLINE_INDEX) if request.benchmark is None else request.benchmark
    hints: dict[str, Any] = {name: request.reader.get(name) for name in ("columns", "date_format")}
    name, level = load_benchmark(source, prices.bars, refresh=request.refresh, **hints)
    index = pd.Series(level, prices.bars.dates)
    if index[START:END].isna().any():
        raise UserError(f"The benchmark {name} must have prices from {START} to {END}. Choose another.")
    return name, index
