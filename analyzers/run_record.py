"""Everything about a finished run, for the statistics and the reports."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..feeds.dataset import Dataset
from ..signals.walk.forecast_table import ForecastTable
from ..strategies.ledger import Ledger
from ..strategies.market import AccountTerms, Market
from ..strategies.trader import Trader
from .forecasts.accuracy import hit_rate
from .returns.performance import Figures, activity, order_counts, performance
from .returns.scenarios import equal_weight_account
from .returns.shared_dates import bridged, coverage_note, rebased
lazy from ..feeds.side_inputs.factors import Factors


@dataclass
class RunRecord:
    """Arrays have a row for each bar of `market`, from the first decision to the last bar or to ruin.

    `settings` are as resolved, in plain values. `index` is the benchmark index's level, or NaN.
    `verified` is the largest relative difference from Backtrader's own broker, where that was checked.
    `scored_only` marks a signal that reads the next open and so did not trade, and `ranks` a rule
    that takes the first k. `trader` made the decisions.
    """

    dataset: Dataset
    forecasts: ForecastTable
    ledger: Ledger
    bars_per_year: float
    title: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    command: str = ""
    index_name: str | None = None
    index: np.ndarray | None = None
    factors: Factors | None = None
    verified: float | None = None
    scored_only: bool = False
    ranks: bool = False
    trader: Trader | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.index is not None and np.isnan(self.index).all():  # ruin came before its first price
            self.index_name = self.index = None
        if self.index is not None:
            note = coverage_note(str(self.index_name), self.index, self.ledger.equity, self.market.dates)
            self.notes = [*self.notes, note] if note else self.notes

    @property
    def market(self) -> Market:
        return self.ledger.market

    @property
    def terms(self) -> AccountTerms:
        return self.ledger.terms

    @property
    def rule_counts(self) -> dict[str, int]:
        """What the rule counted, such as the optimiser's `failed_solves`."""
        return {str(name): int(count) for name, count in self.trader.counts.items()} if self.trader else {}

    @cached_property
    def equal_weights(self) -> Ledger:
        return equal_weight_account(self.market, self.terms)

    @cached_property
    def realized(self) -> np.ndarray:
        """The label that each forecast was about."""
        return self.forecasts.label.values(self.market.bars)

    @cached_property
    def curves(self) -> dict[str, np.ndarray]:
        """The equity of `strategy`, `equal_weights` and, if there is one, `index`, from the same cash."""
        curves = {"strategy": self.ledger.equity, "equal_weights": self.equal_weights.equity}
        if self.index is not None:
            curves["index"] = bridged(rebased(self.index, self.ledger.equity))
        return curves

    @cached_property
    def metrics(self) -> dict[str, Figures]:
        """The figures of each curve. Alpha and beta are against the index, or else against equal weights."""
        curves = self.curves | (
            {} if self.index is None else {"index": rebased(self.index, self.ledger.equity)}
        )
        against = curves.get("index", curves["equal_weights"])
        metrics = {
            name: performance(curve, self.market.dates, self.bars_per_year, self.terms.risk_free, against)
            for name, curve in curves.items()
        }
        metrics["strategy"] |= activity(self.ledger) | order_counts(self.ledger)
        metrics["strategy"]["hit_rate"] = hit_rate(self.forecasts.value, self.realized)
        metrics["equal_weights"] |= activity(self.equal_weights)
        return metrics

    @cached_property
    def fit_counts(self) -> dict[str, int]:
        """How many fits were `fitted`, `failed` and `unconverged`. A pooled fit counts as one."""
        fits = self.forecasts.fits
        return {
            name: int(fits[name].sum()) if len(fits) else 0 for name in ("fitted", "failed", "unconverged")
        }

    @cached_property
    def flagged(self) -> pd.DataFrame:
        """This period's bars that look like unadjusted splits, with what the run `earned` on each."""
        flagged = self.dataset.flagged
        flagged = flagged[flagged["date"].isin(self.market.dates[1:])] if len(flagged) else flagged
        if not len(flagged):
            return flagged.assign(earned=0.0)
        rows = self.market.dates.get_indexer(flagged["date"])
        columns = pd.Index(self.market.symbols).get_indexer(flagged["symbol"])
        return flagged.assign(earned=self.ledger.profits()[rows, columns])
