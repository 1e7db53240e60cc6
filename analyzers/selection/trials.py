"""Several strategies on the same bars: would the best of this many look as good by luck?"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..returns.sharpe import probabilistic_sharpe
from ..significance import Undefined, require_bars
from .chunks import chunks
from .deflation import luck_hurdle, sharpe_ratios
from .overfitting import Overfitting, backtest_overfitting
from .spa import spa_p_value

SKILL_CONFIDENCE = 0.95


@dataclass
class Trials:
    """Arrays have a row for each variant. A statistic that does not exist is None, and is in `reasons`.

    `returns` are after costs, `active` before them, and `excess` is `returns` less the matched benchmark's.
    `figures` gives their `sharpe`, `final_equity`, `luck_p_value` and `bars`, which is NaN after a failure.
    `unseen` are the active Sharpe ratios per bar of further tries, whose returns are not at hand.
    `untestable` is a reason, if there is one, why these bars cannot show skill.
    """

    returns: np.ndarray
    active: np.ndarray
    excess: np.ndarray
    figures: Callable[[str], np.ndarray]
    unseen: np.ndarray = field(default_factory=lambda: np.empty(0))
    untestable: str | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    @property
    def bars(self) -> int:
        return self.returns.shape[1]

    @cached_property
    def traded(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.figures("bars")))

    @cached_property
    def ranking(self) -> np.ndarray:
        """The variants that traded, by Sharpe ratio after costs; then those with none, and the ruined."""
        sharpe, ruined = self.figures("sharpe"), self.figures("final_equity") <= 0
        return self.traded[np.lexsort((-sharpe[self.traded], ruined[self.traded]))]

    @property
    def best(self) -> int:
        return int(self.ranking[0])

    @cached_property
    def twins(self) -> np.ndarray:
        """For each variant, the first one with the same returns: itself, unless a setting had no effect."""
        twins, first = np.arange(len(self.returns)), dict[bytes, int]()
        for variant in self.traded.tolist():
            twins[variant] = first.setdefault(
                hashlib.sha256((self.returns[variant].round(12) + 0.0).data).digest(), variant
            )
        return twins

    @cached_property
    def distinct(self) -> np.ndarray:
        return self.traded[self.twins[self.traded] == self.traded]

    @cached_property
    def distinct_ranking(self) -> np.ndarray:
        return self.ranking[self.twins[self.ranking] == self.ranking]

    @cached_property
    def active_sharpe(self) -> np.ndarray:
        """Per bar, for each variant."""
        active = self.active
        return np.concatenate(
            [sharpe_ratios(active[rows]) for rows in chunks(active, np.arange(len(active)))]
        )

    @cached_property
    def trials(self) -> np.ndarray:
        """The distinct variants that took any bets."""
        return self.distinct[~np.isnan(self.active_sharpe[self.distinct])]

    @cached_property
    def hurdle(self) -> float:
        """The active Sharpe ratio per bar that the luckiest of the trials would be expected to reach."""
        return luck_hurdle(np.r_[self.active_sharpe[self.trials], self.unseen], max(self.bars, 2))

    @cached_property
    def deflated_sharpe(self) -> float | None:
        return self._unless_undefined("deflated_sharpe", lambda: self._deflated(self.best))

    @cached_property
    def deflated_sharpes(self) -> np.ndarray:
        found = np.full(len(self.returns), np.nan)
        for variant in self.trials.tolist():
            with suppress(Undefined):
                found[variant] = self._deflated(variant)
        return found[self.twins]

    def _deflated(self, variant: int) -> float:
        if self.untestable:
            raise Undefined(self.untestable)
        require_bars(self.bars)
        if np.isnan(self.figures("luck_p_value")[variant]):
            raise Undefined("the variant's positions hardly ever differ from the benchmark's")
        rows = int(self.figures("bars")[variant])
        return probabilistic_sharpe(self.active[variant, : rows - 1], self.hurdle)

    @cached_property
    def overfitting(self) -> Overfitting | None:
        return self._unless_undefined(
            "pbo", lambda: backtest_overfitting(self._all(self.active), self.trials)
        )

    @cached_property
    def spa_p_value(self) -> float | None:
        return self._unless_undefined(
            "spa_p_value", lambda: spa_p_value(self._all(self.excess), self.distinct)
        )

    def summary(self) -> dict[str, Any]:
        return {
            "deflated_sharpe": self.deflated_sharpe,
            "pbo": self.overfitting and self.overfitting.probability,
            "spa_p_value": self.spa_p_value,
            "skill": (self.deflated_sharpe or 0) >= SKILL_CONFIDENCE,
            "distinct": len(self.distinct) + len(self.unseen),
            "trials": len(self.trials) + len(self.unseen),
        }

    def _all(self, series: np.ndarray) -> np.ndarray:
        if self.untestable:
            raise Undefined(self.untestable)
        if len(self.unseen):
            raise Undefined("it needs every variant's returns, and a study kept only those of its best")
        return series

    def _unless_undefined[Found](self, name: str, compute: Callable[[], Found]) -> Found | None:
        try:
            return compute()
        except Undefined as reason:
            self.reasons[name] = str(reason)
            return None
