"""DataFrames and Series as tables."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...core.errors import UserError
from .columns import FIELD_NAMES, plain
from .table import Table, clean_label, is_text


def as_pandas(source: Any) -> Any:
    """A table of polars, or any other that speaks Arrow, as a DataFrame; anything else as it is."""
    foreign = not isinstance(source, pd.DataFrame) and hasattr(type(source), "__arrow_c_stream__")
    return (
        pa.table(source).to_pandas(date_as_object=False) if foreign and hasattr(source, "columns") else source
    )


def frame_table(frame: pd.DataFrame | pd.Series, origin: str, stem: str = "asset") -> Table:
    """The index becomes the first columns. Rows are numbered from 0, as `iloc` does."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    names, columns = [], []
    for level in range(frame.index.nlevels):
        values = frame.index.get_level_values(level)
        if values.name is None and pd.api.types.is_integer_dtype(values) and not values.min() > 1e7:
            continue  # row numbers
        cells = _arrow(values)
        worded = (
            frame.index.nlevels > 1 and is_text(cells) and not re.match(r"\d+[-/.]\d", str(values[:1][0]))
        )
        names.append(clean_label(values.name or ("symbol" if worded else "")))
        columns.append(cells)
    fields, owners = _column_levels(frame.columns, origin)
    owners = owners and [""] * len(names) + owners
    columns += [_arrow(values) for _, values in frame.items()]
    return Table(origin, stem, names + fields, columns, np.arange(len(frame)), owners)


def _column_levels(labels: pd.Index, origin: str) -> tuple[list[str], list[str] | None]:
    levels = [[clean_label(name) for name in labels.get_level_values(at)] for at in range(labels.nlevels)]
    if len(levels) > 2:
        raise UserError(f"{origin} has {len(levels)} levels of columns. Use at most two: field and symbol.")
    if len(levels) == 1:
        return levels[0], None
    fields, owners = sorted(levels, key=lambda level: -sum(plain(name) in FIELD_NAMES for name in level))
    pairs = [(field, owner) if field else (owner, "") for field, owner in zip(fields, owners)]
    return [field for field, _ in pairs], [owner for _, owner in pairs]


def _arrow(values: pd.Index | pd.Series) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp(how="end").normalize()
    elif values.dtype.kind in "Oc" or isinstance(values.dtype, pd.SparseDtype):
        values = values.astype("str")  # as text, each stamp keeps its own time zone
    cells = pa.array(values, from_pandas=True)
    return decoded(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))


def decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
