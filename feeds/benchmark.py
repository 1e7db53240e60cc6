"""A benchmark's level, lined up with the prices."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.console import note
from ..core.errors import UserError, unknown
from ..core.formats import listing
from .bars import Bars, carried_forward
from .load import load_with
from .prices.checks import describe_flags
from .side_inputs.joins import is_timed, price_at_closes, require_same_zoning
from .sources.named_sets import NAMED_SETS
from .sources.readers import source_name
from .tables.columns import Hints

_LABELS = {"SP500": "S&P 500", "^GSPC": "S&P 500"}


def load_benchmark(
    source: Any,
    bars: Bars,
    *,
    columns: Mapping[str, str] | None = None,
    date_format: str | None = None,
    refresh: bool = False,
    zoned: bool = False,
) -> tuple[str, np.ndarray]:
    """A label, and the level at each of the bars' closes. `source` is any data, or a symbol of `bars`."""
    if isinstance(source, str) and source in bars.symbols:
        column = [bars.symbols.index(source)]
        level = np.where(bars.listed[:, column], carried_forward(bars.close[:, column]), np.nan)
        return source, level[:, 0]
    if (
        isinstance(source, str)
        and source.isalnum()
        and not os.path.exists(source)
        and source not in NAMED_SETS
    ):
        raise unknown("benchmark", source, [*bars.symbols, *NAMED_SETS])
    data = load_with(
        source, Hints.of(columns, date_format, strict=False), refresh=refresh, stop_on_splits=False
    )
    index, name = data.bars, source_name(source)
    if len(index.symbols) > 1:
        raise UserError(f"A benchmark is one series, but {name} has {listing(index.symbols, 5)}.")
    if is_timed(index.stamps) and is_timed(bars.stamps):
        require_same_zoning(f"The benchmark {name}", data.zoned, zoned)
    if len(data.flagged):
        note(f"The benchmark may not be adjusted for splits: {describe_flags(data.flagged)}.")
    prices = index.frame().iloc[:, 0].dropna()
    level = price_at_closes(prices.index.to_numpy(), prices.to_numpy(), bars.dates.to_numpy())
    if np.isnan(level).all():
        raise UserError(
            f"The benchmark {name} runs from {index.date_text(0)} to {index.date_text(-1)}, outside the "
            f"data's {bars.date_text(0)} to {bars.date_text(-1)}."
        )
    symbol = index.symbols[0]
    return "benchmark" if symbol == "asset" else _LABELS.get(symbol, symbol), level
