"""The benchmark's level as a field of the bars, for the signals and formulas that read it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import UserError
from ..feeds.bars import Bars
from ..feeds.benchmark import load_benchmark
from ..feeds.dataset import Dataset
from .settings import pick


def with_benchmark(dataset: Dataset, settings: Mapping[str, Any]) -> Bars:
    """The bars with a field `benchmark`: the index if there is one, or else the universe in equal weights."""
    bars, asked = dataset.bars, settings["benchmark"]
    if "benchmark" in bars.fields:
        if asked is not None:
            raise UserError("The data has an extra input called benchmark. Rename it, or drop --benchmark.")
        return bars
    source = dataset.benchmark if asked is None else asked
    if source is None or (isinstance(source, str) and source.lower() == "none"):
        level = _equal_weights(bars)
    else:
        reading = pick(settings, "columns", "date_format", "refresh")
        level = load_benchmark(source, bars, zoned=dataset.zoned, **reading)[1]
    fields = {name: bars[name] for name in bars.fields} | {"benchmark": level}
    return Bars(bars.dates, bars.symbols, fields, bars.universe, copy=False, ended=dataset.ended)


def _equal_weights(bars: Bars) -> np.ndarray:
    """Starts at 1, and holds on each bar the members of the bar before."""
    held = bars.universe[:-1] & ~np.isnan(bars.returns[1:])
    gains = np.expm1(bars.returns[1:]).sum(axis=1, where=held) / np.maximum(held.sum(axis=1), 1)
    return np.r_[1.0, np.cumprod(1 + gains)]
