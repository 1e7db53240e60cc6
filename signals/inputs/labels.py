"""What a signal learns, and is scored against."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...feeds.bars import Bars
from ...feeds.schedule import tradable
from ..kernels.percentiles import percentiles
from .targets import realized_returns

type LabelKind = Literal["return", "excess", "rank", "zscore"]
TIED = 1e-12  # returns that differ by less are equal but for rounding


@dataclass(frozen=True)
class Label:
    """The log return over a symbol's next `horizon` bars, after skipping `skip` of them.

    The other kinds compare it with the universe of the deciding bar: `excess` takes off the mean, `zscore`
    also divides by the standard deviation, and `rank` runs from -0.5 to 0.5.
    """

    kind: LabelKind = "return"
    horizon: int = 1
    skip: int = 0

    @property
    def reach(self) -> int:
        """The bars from a decision to the end of its label."""
        return self.skip + self.horizon

    @property
    def in_returns(self) -> bool:
        return self.kind in ("return", "excess")

    def values(self, bars: Bars) -> np.ndarray:
        """(dates, symbols); NaN where `bars` ends first, and where there is nothing to compare with."""
        returns = realized_returns(bars, self.horizon, self.skip)
        if self.kind == "return":
            return returns
        known = tradable(bars) & ~np.isnan(returns)
        counts = known.sum(axis=1, keepdims=True)
        returns[~known | (counts < 2)] = np.nan
        if self.kind == "rank":
            return percentiles(returns) - 0.5
        returns -= returns.sum(axis=1, keepdims=True, where=known) / np.maximum(counts, 1)
        if self.kind == "excess":
            return returns
        spread = np.sqrt((returns**2).sum(axis=1, keepdims=True, where=known) / np.maximum(counts - 1, 1))
        return returns / np.where(spread > TIED, spread, np.inf)

    def ends(self, bars: Bars) -> np.ndarray:
        """The row on which each label is complete, which a gap delays; `len(bars)` where it is not."""
        ends = np.full(bars.close.shape[::-1], len(bars), dtype=np.int32)
        for own, priced in zip(ends, ~np.isnan(bars.close.T)):
            rows = np.flatnonzero(priced)
            own[rows[: -self.reach]] = rows[self.reach :]
        return ends.T
