"""A learner's table: a row for each date and symbol."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError
from .splits import Split, purged_splits

type Reader = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from bars and columns to a new array


@dataclass(frozen=True, repr=False, eq=False)
class Rows:
    """`names` are the inputs'. `bars` and `columns` place each row in `calendar` and `universe`.

    `rows[mask]`, `rows[places]` and `rows[a:b]` are fewer rows. `rng` is seeded by the run and the refit.
    """

    names: tuple[str, ...]
    calendar: np.ndarray
    universe: tuple[str, ...]
    bars: np.ndarray
    columns: np.ndarray
    read: Reader
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    known: tuple[np.ndarray, np.ndarray] | None = None  # each label, and the bar on which it is complete

    def __len__(self) -> int:
        return len(self.bars)

    def __getitem__(self, some: Any) -> Rows:
        known = self.known and (self.known[0][some], self.known[1][some])
        return replace(self, bars=self.bars[some], columns=self.columns[some], known=known)

    def __repr__(self) -> str:
        return f"<Rows: {len(self):,} of {len(self.names)} inputs>"

    @cached_property
    def inputs(self) -> np.ndarray:
        """(rows, inputs), or (rows, bars, inputs) for a sequence, oldest first. Gathered when first used."""
        return self.read(self.bars, self.columns)

    @property
    def labels(self) -> np.ndarray:
        return self._known()[0]

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.calendar[self.bars], name="date")

    @property
    def symbols(self) -> np.ndarray:
        return np.array(self.universe, dtype=object)[self.columns]

    def split(self, share: float = 0.2) -> tuple[Rows, Rows]:
        """Training rows, and the last `share` of the dates. No training label reaches into those."""
        training, validation = self.held_out(share)
        return self[training], self[validation]

    def held_out(self, share: float) -> Split:
        """The places of the rows of `split`."""
        if not 0 < share < 1:
            raise UserError(f"The share of dates to validate on must be between 0 and 1, not {share}.")
        return purged_splits(self.bars, self._known()[1], 1, share)[0]

    def splits(self, count: int = 5, forward: bool = True) -> list[Split]:
        """Purged splits by date, as scikit-learn takes them for `cv`."""
        if count < 1:
            raise UserError(f"The number of splits must be at least 1, not {count}.")
        return purged_splits(self.bars, self._known()[1], count, forward=forward)

    def _known(self) -> tuple[np.ndarray, np.ndarray]:
        if self.known is None:
            raise UserError("the rows to answer have no labels: those lie in the future.")
        return self.known
