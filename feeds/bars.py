"""Prices of many symbols on one calendar."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core.errors import UserError, unknown
from .calendar import DAY, stamp_text

PRICE_FIELDS = ("open", "high", "low", "close", "volume", "raw_close")
GONE_AFTER_BARS = 5
GONE_AFTER = np.timedelta64(10, "D")
LONGEST_HALT_DAYS = 548  # 18 months; a ticker that comes back later belongs to another company


class _Field[T: np.generic]:
    """`bars.close` for `bars["close"]`, with its type."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, bars: Any, owner: type | None = None) -> NDArray[T]:
        return self if bars is None else bars[self.name]  # type: ignore[return-value]


class Bars:
    """Read-only arrays of shape (dates, symbols), NaN where a symbol has no bar. Symbols are sorted.

    `fields` holds `close` and any of `open`, `high`, `low`, `volume` and `raw_close`; other names are
    extra inputs, of that shape or of shape (dates,) for a market-wide value. `members` says which symbols
    belong to the index on each bar. Without `copy`, arrays that are already in order are taken over.
    The symbols in `ended` are known to be gone on the last bar.
    """

    __slots__ = ("_dates", "_fields", "_hashes", "_next_open", "_rows", "_seed", "_stamps", "symbols")

    def __init__(
        self,
        dates: Any,
        symbols: Sequence[str],
        fields: Mapping[str, np.ndarray],
        members: np.ndarray | None = None,
        copy: bool = True,
        ended: Collection[str] = (),
    ) -> None:
        self._dates = pd.DatetimeIndex(dates, name="date", freq=None).as_unit("us")
        self._stamps = self._dates.to_numpy()
        if not (self._stamps[1:] > self._stamps[:-1]).all() or len(set(symbols)) < len(symbols):
            raise UserError("Bars need rising dates and distinct symbols.")
        order = sorted(range(len(symbols)), key=symbols.__getitem__)
        self.symbols = tuple(symbols[column] for column in order)
        self._hashes = np.array([_hash_text(symbol) for symbol in self.symbols], dtype=np.uint64)
        self._rows = slice(0, len(self._dates))
        self._next_open: np.ndarray | None = None
        self._seed = [0, False]  # and whether any view has read it
        self._fields = {name: self._aligned(name, values, order, copy) for name, values in fields.items()}
        close = self._fields["close"]
        last = last_known(close)
        returns = np.empty(close.shape)
        returns[:1] = np.nan
        np.log(np.divide(close[1:], carried_forward(close, last)[:-1], out=returns[1:]), out=returns[1:])
        bar = np.arange(len(close), dtype=last.dtype)[:, None]
        recent = np.searchsorted(self._stamps, self._stamps - GONE_AFTER, side="right")[:, None]
        listed = (last >= 0) & ((last > bar - GONE_AFTER_BARS) | (last >= recent))
        rows, columns = np.divmod(np.flatnonzero(listed[1:] > listed[:-1]), len(order))
        away = self._stamps[rows + 1] - self._stamps[last[rows, columns]] > LONGEST_HALT_DAYS * DAY
        returns[rows[away] + 1, columns[away]] = np.nan
        listed[-1:, [symbol in ended for symbol in self.symbols]] = False
        universe = listed if members is None else listed & np.asarray(members, dtype=bool)[:, order]
        self._fields |= {"returns": returns, "listed": listed, "universe": np.ascontiguousarray(universe)}
        self._lock()

    def _aligned(self, name: str, values: np.ndarray, order: list[int], copy: bool) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        shape = (len(self._dates), len(order))
        if values.shape == shape[:1]:
            return np.broadcast_to(values.copy()[:, None], shape)
        if values.shape != shape:
            raise UserError(f"'{name}' has shape {values.shape}; dates by symbols is {shape}.")
        return np.ascontiguousarray(values.take(order, axis=1) if copy or order != sorted(order) else values)

    def _lock(self) -> None:
        for values in self._fields.values():
            values.flags.writeable = False

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in state[1].items():
            setattr(self, name, value)
        self._fields = {name: np.asarray(values) for name, values in self._fields.items()}  # from memory maps
        self._lock()

    def __len__(self) -> int:
        return self._rows.stop - self._rows.start

    def __repr__(self) -> str:
        period = f", {self.date_text(0)} to {self.date_text(-1)}" if len(self) else ""
        return f"<Bars: {len(self.symbols)} symbols, {len(self)} bars{period}>"

    @overload
    def __getitem__(self, key: slice) -> Bars: ...
    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...
    def __getitem__(self, key: slice | str) -> Bars | np.ndarray:
        """`bars[a:b]` is a shorter `Bars`; `bars["vix"]` is a field or an extra input."""
        if isinstance(key, str):
            if key in self._fields:
                return self._fields[key][self._rows]
            if key in PRICE_FIELDS:
                raise UserError(f"The data has no '{key}' column. It has: {', '.join(self.fields)}.")
            raise unknown("field", key, self._fields)
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise UserError("Index bars by a field's name or by a range of rows, as in past[-20:].")
        start, stop, _ = key.indices(len(self))
        return self._view(self._rows.start + start, self._rows.start + max(start, stop))

    def _view(self, start: int, stop: int) -> Bars:
        view = object.__new__(Bars)
        view._dates, view._stamps, view._fields = self._dates, self._stamps, self._fields
        view.symbols, view._hashes, view._seed = self.symbols, self._hashes, self._seed
        view._rows = slice(start, stop)
        view._next_open = self._next_open if stop == self._rows.stop else None
        return view

    def window(self, start: int, bar: int, next_open: bool = False) -> Bars:
        """What a plugin sees on `bar`: rows `start` to `bar`, and the following open if it asks for that."""
        view = self._view(self._rows.start + start, self._rows.start + bar + 1)
        if next_open:
            opens = self.open
            view._next_open = opens[bar + 1].copy() if bar + 1 < len(opens) else opens[bar] * np.nan
        return view

    def with_history(self) -> Bars:
        """These rows and all the earlier ones of the data, for inputs with a declared look-back."""
        return self._view(0, self._rows.stop)

    def seeded(self, seed: int | None = None) -> Bars:
        """With a seed that nothing has read yet: this one, or the same again."""
        view = self[:]
        view._seed = [self._seed[0] if seed is None else seed, False]
        return view

    @property
    def seed(self) -> int:
        self._seed[1] = True
        return self._seed[0]

    @property
    def seed_was_read(self) -> bool:
        return bool(self._seed[1])

    open = _Field[np.float64]()
    high = _Field[np.float64]()
    low = _Field[np.float64]()
    close = _Field[np.float64]()
    volume = _Field[np.float64]()
    raw_close = _Field[np.float64]()
    """The vendor's unadjusted close."""
    returns = _Field[np.float64]()
    """Log returns from each symbol's previous price; NaN where a ticker returns after 18 months or more."""
    listed = _Field[np.bool]()
    """Whether a symbol has had a price in the last 5 bars or 10 days."""
    universe = _Field[np.bool]()
    """Whether a symbol is listed and a member."""

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self._dates[self._rows]

    @property
    def stamps(self) -> np.ndarray:
        """`dates` as an array, which is much quicker to get."""
        return self._stamps[self._rows]

    @property
    def next_open(self) -> NDArray[np.float64]:
        """The opens of the bar after the last, for a signal with `next_open = True`."""
        if self._next_open is None:
            raise UserError("past.next_open is only for a signal with next_open = True.")
        return self._next_open

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields and extra inputs that the data came with."""
        return tuple(name for name in self._fields if name not in ("returns", "listed", "universe"))

    def frame(self, field: str = "close") -> pd.DataFrame:
        return pd.DataFrame(self[field], index=self.dates, columns=list(self.symbols), copy=True)

    def date_text(self, row: int) -> str:
        """The date of a row, with the time unless that is midnight."""
        return stamp_text(self.dates[row])

    def seeds(self) -> np.ndarray:
        """A well-mixed uint64 for each symbol, from the run's seed, the symbol and the last date."""
        return self._hashes ^ np.uint64(self._date_hash())

    def rng(self, symbol: str | None = None) -> np.random.Generator:
        """A new generator, seeded by the run's seed, the symbol and the last date."""
        if symbol is not None and symbol not in self.symbols:
            raise unknown("symbol", symbol, self.symbols)
        return np.random.default_rng(self._date_hash() ^ (0 if symbol is None else _hash_text(symbol)))

    def _date_hash(self) -> int:
        return _hash_text(f"{self.seed} {self._stamps[self._rows.stop - 1].view(np.int64)}")

    def digest(self) -> str:
        """A hash of every date, symbol and value in these rows."""
        state = hashlib.sha256(repr(self.symbols).encode() + self._stamps[self._rows].tobytes())
        for name in (*sorted(self.fields), "universe"):
            state.update(name.encode())
            state.update(np.ascontiguousarray(self[name]).data)
        return state.hexdigest()


def last_known(values: np.ndarray) -> np.ndarray:
    """For each cell, the latest row up to it in which its column is not NaN; -1 before the first."""
    rows = np.where(np.isnan(values), np.int32(-1), np.arange(len(values), dtype=np.int32)[:, None])
    return np.maximum.accumulate(rows, axis=0, out=rows)


def carried_forward(values: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
    """Each column with its gaps filled from above. `last` is `last_known(values)`, if that is at hand."""
    last = last_known(values) if last is None else last
    rows, columns = np.divmod(np.flatnonzero(np.isnan(values) & (last >= 0)), values.shape[1])
    filled = values.copy()
    filled[rows, columns] = values[last[rows, columns], columns]
    return filled


def _hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
