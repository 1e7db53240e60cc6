"""Formulas' values, computed once in a process however many windows overlap.

A value depends on no later bar, and is the same to the last bit whichever rows are computed with it. So it
does not matter which window asked first.
"""

import threading
import weakref
from dataclasses import dataclass
from itertools import batched, count, groupby
from typing import Any

import numpy as np

from ...feeds.bars import Bars
from ...feeds.schedule import tradable
lazy from .formulas import Formulas

BAND_CELLS = 20_000_000
SPARE_BYTES = 250_000_000  # of the bands that the latest training window does not use

_LOCK = threading.RLock()
_CLOCK = count()
_KEPT: dict[tuple[Any, ...], list[Band]] = {}


@dataclass(eq=False)
class Band:
    """`values` is (cells, formulas) and ends with a row of NaN. `places` has each cell's row in it, or -1."""

    rows: range
    places: np.ndarray
    values: np.ndarray
    used: int = 0


class SharedInputs:
    """The values on the rows of `past` and the `earlier` rows before it, each from its whole history.

    A `training` window also clears out the bands that have long been unused.
    """

    def __init__(
        self, formulas: Formulas, dtype: type, past: Bars, earlier: int = 0, training: bool = False
    ) -> None:
        history = past.with_history()
        self._first, self._width, self._dtype = len(history) - len(past), len(formulas), dtype
        wanted = range(max(self._first - earlier, 0), len(history))
        owner = history._fields["universe"]  # made anew for each set of bars, and shared by its views
        key = id(owner), formulas.texts, dtype
        with _LOCK:
            if key not in _KEPT:
                _KEPT[key] = []
                weakref.finalize(owner, _KEPT.pop, key, None)
            kept = _KEPT[key]
            self._bands = [b for b in kept if b.rows.start < wanted.stop and b.rows.stop > wanted.start]
            if training:
                _clear_out(self._bands)
            known = {row for band in self._bands for row in band.rows}
            height = max(BAND_CELLS // (len(formulas) * len(past.symbols)), 1)
            for is_known, rows in groupby(wanted, known.__contains__):
                for part in () if is_known else batched(rows, height):
                    kept.append(_band(formulas, dtype, history, range(part[0], part[-1] + 1)))
                    self._bands.append(kept[-1])
            for band in self._bands:
                band.used = next(_CLOCK)
        self._bands.sort(key=lambda band: band.rows.start)

    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A new (cells, formulas) array, NaN where a symbol was not `tradable`. Row 0 is `past`'s first."""
        if (np.diff(rows) < 0).any():
            order = np.argsort(rows, kind="stable")
            return self.read(rows[order], columns[order])[np.argsort(order)]
        rows = rows + self._first
        out: np.ndarray = np.empty((len(rows), self._width), self._dtype)
        out[: rows.searchsorted(0)] = np.nan
        for band in self._bands:
            if not len(rows) or band.rows.stop <= rows[0] or band.rows.start > rows[-1]:
                continue
            part = slice(*rows.searchsorted([band.rows.start, band.rows.stop]))
            places = band.places[rows[part] - band.rows.start, columns[part]]
            band.values.take(places, axis=0, out=out[part], mode="wrap")
        return out


def forget_inputs() -> None:
    """Frees the memory, at the end of a run."""
    with _LOCK:
        for bands in list(_KEPT.values()):
            bands.clear()


def _band(formulas: Formulas, dtype: type, history: Bars, rows: range) -> Band:
    table = formulas.table(history, rows.start, rows.stop, dtype=dtype)
    values: np.ndarray = np.empty((len(table) + 1, len(formulas)), dtype)
    values[:-1], values[-1] = table, np.nan
    cells = tradable(history[rows.start : rows.stop])
    return Band(rows, np.where(cells, cells.cumsum(dtype=np.int32).reshape(cells.shape) - 1, -1), values)


def _clear_out(in_use: list[Band]) -> None:
    spare = [(band, bands) for bands in list(_KEPT.values()) for band in bands if band not in in_use]
    size = 0
    for band, bands in sorted(spare, key=lambda each: -each[0].used):
        size += band.values.nbytes + band.places.nbytes
        if size > SPARE_BYTES:
            bands.remove(band)
