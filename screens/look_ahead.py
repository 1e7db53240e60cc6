"""A formula cannot read a later row, but its inputs may hold the future. These are a run's two checks."""

import numpy as np

from ..analyzers.forecasts.leaks import find_leak
from ..feeds.bars import Bars
from ..feeds.calendar import bars_per_year
from ..signals.inputs.formulas import Formulas
from ..signals.walk.levels import formulas_moved


def level_readers(formulas: Formulas, bars: Bars, last_rows: np.ndarray) -> np.ndarray:
    """Whether other splits would have changed each formula's ranks on the bars up to its last row."""
    found = np.zeros(len(formulas), dtype=bool)
    for last in np.unique(last_rows):
        these = np.flatnonzero(last_rows == last)
        some = formulas[these.tolist()]
        found[these] = formulas_moved(some, bars[: last + 1])
    return found


def leak_in(formula: Formulas, bars: Bars, first: int) -> str | None:
    return find_leak(formula.grid(bars, first)[0], bars[first:], bars_per_year(bars.dates))
