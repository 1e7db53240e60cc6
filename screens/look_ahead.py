"""A formula cannot read a later row, but its inputs may hold the future. These are a run's two checks."""

import numpy as np

from ..analyzers.forecasts.leaks import find_leak
from ..feeds.bars import Bars
from ..feeds.calendar import bars_per_year
from ..feeds.rescaling import rescaled, split_factors
from ..signals.inputs.formulas import Formulas
from ..signals.inputs.formulas.fields import spelled
from ..signals.walk.levels import BLOCK_BARS, extras_in_prices, moved_cells


def level_readers(formulas: Formulas, bars: Bars, last_rows: np.ndarray) -> np.ndarray:
    """Whether other splits would have changed each formula's ranks on the bars up to its last row."""
    found = np.zeros(len(formulas), dtype=bool)
    for last in np.unique(last_rows):
        these = np.flatnonzero(last_rows == last)
        some = formulas[these.tolist()]
        found[these] = _moved(some, bars[max(last + 1 - BLOCK_BARS - some.lookback, 0) : last + 1])
    return found


def _moved(formulas: Formulas, bars: Bars) -> np.ndarray:
    factors = split_factors(len(bars.symbols))
    usual = formulas.grid(rescaled(bars, np.ones(len(factors))), -BLOCK_BARS)
    found = np.ones(len(formulas), dtype=bool)
    vwaps = [name for name in bars.fields if spelled(name) == "vwap"]
    for extras in ((), *extras_in_prices(bars)):
        if found.any():
            after = formulas.grid(rescaled(bars, factors, (*vwaps, *extras)), -BLOCK_BARS)
            found &= [
                not np.allclose(a, b, 1e-9, 0, equal_nan=True) and moved_cells(a, b, ranks=True).any()
                for a, b in zip(usual, after)
            ]
    return found


def leak_in(formula: Formulas, bars: Bars, first: int) -> str | None:
    return find_leak(formula.grid(bars, first)[0], bars[first:], bars_per_year(bars.dates))
