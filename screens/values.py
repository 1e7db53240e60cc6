"""The values of formulas, as a table."""

from typing import Literal, Unpack

import numpy as np
import pandas as pd

from ..core.values import convert
from ..feeds.schedule import tradable
from ..feeds.sources.kinds import DataSource
from ..feeds.tables.memory import require_memory
from ..signals.inputs.formulas import Formulas
from ..signals.inputs.formulas.listing import FormulaSource
from .settings import EVALUATE_SETTINGS, EvaluateOptions, checked_settings, load_for

MOST_DOUBLE_BYTES = 10**9

type Precision = Literal["float64", "float32"]


def evaluate(
    formulas: FormulaSource,
    data: DataSource | None = None,
    *,
    dtype: Precision | None = None,
    **settings: Unpack[EvaluateOptions],
) -> pd.DataFrame:
    """A column for each formula, and a row for each (date, symbol) that has a price and is in the universe.

    `formulas` is a formula, a set's name, a file, a list of these, or a dict by name. The arithmetic is
    in float64; unless `dtype` says otherwise, a table that would pass 1 GB is stored as float32.
    `attrs["notes"]` says what was read.
    """
    chosen = checked_settings({"data": data, **settings}, EVALUATE_SETTINGS)
    precision = convert("dtype", getattr(dtype, "__name__", dtype), Precision | None)
    parsed = Formulas(formulas)
    dataset, bars, first = load_for(parsed, chosen)
    cells = np.nonzero(tradable(bars[first:]))
    numbers = len(cells[0]) * len(parsed)
    stored = np.dtype(precision or ("float32" if 8 * numbers > MOST_DOUBLE_BYTES else "float64"))
    require_memory(numbers * stored.itemsize, f"A table of {numbers:,} values")
    levels = [dataset.with_zone(bars.dates[first:]), bars.symbols]
    index = pd.MultiIndex(levels, cells, names=["date", "symbol"], verify_integrity=False)
    del cells
    values = parsed.table(bars, first, dtype=stored, jobs=chosen["jobs"])
    table = pd.DataFrame(values, index, list(parsed.names), copy=False)
    table.attrs["notes"] = list(dataset.notes)
    return table
