"""Formulas such as `Mean(close, 20) / close`: parsed once, then evaluated on any range of bars."""

import os
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ....core.errors import UserError
from ....feeds.bars import Bars
from ....feeds.schedule import tradable
from .engine import Engine
from .fields import columns_for, spelled
from .graph import Graph
from .listing import Entry, FormulaSource, entries
from .operators import lowered
from .syntax import Field, parse


class Formulas:
    """Takes a formula, a set's name, a file, a list of any of these, or a dict by name.

    A bar's values depend on that bar and the `lookback` before it, and on when each symbol first traded.
    They are the same to the last bit for any range of rows and any `jobs`. After `warm_up` bars every window
    is full; that is less than `lookback` only with an EMA, which never quite forgets.
    """

    def __init__(self, source: FormulaSource) -> None:
        self._build(entries(source))

    def _build(self, listed: Sequence[Entry]) -> None:
        self._entries, graph = listed, Graph()
        self.names = tuple(entry.name for entry in listed)
        self.texts = tuple(entry.text for entry in listed)
        self._fields: dict[str, Field] = {}
        terms, warm_ups = zip(*(lowered(graph, parse(e.text, e.origin), self._fields) for e in listed))
        self._engine = Engine(graph, terms)
        self.lookback: int = self._engine.lookback
        self.warm_up: int = max(warm_ups)
        self.reads_benchmark = "benchmark" in map(spelled, self._fields)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, some: slice | list[int]) -> Self:
        part = object.__new__(type(self))
        part._build(self._entries[some] if isinstance(some, slice) else [self._entries[at] for at in some])
        return part

    def __deepcopy__(self, memo: object) -> Self:
        """Nothing in it ever changes."""
        return self

    def __getstate__(self) -> Sequence[Entry]:
        return self._entries

    __setstate__ = _build

    def check(self, bars: Bars) -> None:
        """Refuses bars that lack a field, and points at where it is used."""
        for name, field in self._fields.items():
            try:
                columns_for(bars, name)
            except UserError as error:
                raise field.place.error(error) from None

    def grid(
        self,
        bars: Bars,
        first: int = 0,
        stop: int | None = None,
        *,
        dtype: DTypeLike = float,
        jobs: int | None = 1,
    ) -> np.ndarray:
        """(formulas, rows, symbols) for rows `first` to `stop`; NaN where a symbol is not `tradable`."""
        wanted = tradable(bars[first:stop])
        out = np.full((len(self), wanted.size), np.nan, dtype)
        self._fill(out, bars, first, np.where(wanted, np.arange(wanted.size).reshape(wanted.shape), -1), jobs)
        return out.reshape(len(self), *wanted.shape)

    def table(
        self,
        bars: Bars,
        first: int = 0,
        stop: int | None = None,
        *,
        dtype: DTypeLike = float,
        jobs: int | None = 1,
    ) -> np.ndarray:
        """(cells, formulas), a row for each `tradable` cell of these rows, by date and then by symbol."""
        wanted = tradable(bars[first:stop])
        out = np.empty((len(self), np.count_nonzero(wanted)), dtype)
        self._fill(out, bars, first, np.where(wanted, wanted.cumsum().reshape(wanted.shape) - 1, -1), jobs)
        return out.T

    def _fill(self, out: np.ndarray, bars: Bars, first: int, places: np.ndarray, jobs: int | None) -> None:
        """`jobs` counts threads; None is one for each core."""
        self.check(bars)
        first = slice(first, None).indices(len(bars))[0]
        self._engine.run(bars, first, places, out, jobs or os.process_cpu_count() or 1)
