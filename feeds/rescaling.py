"""The same history as a vendor would publish it after other splits."""

from collections.abc import Collection

import numpy as np

from .bars import Bars

ADJUSTED = ("open", "high", "low", "close", "vwap")


def split_factors(symbols: int) -> np.ndarray:
    """Powers of two from 1/64 to 64, which leave every ratio of prices as it was, to the last bit."""
    powers = np.array([6, -6, 2, -3, 5, -1, 3, -5, 1, -4, 4, -2])
    return 2.0 ** np.resize(powers, symbols)


def rescaled(bars: Bars, factors: np.ndarray, extras: Collection[str] = ()) -> Bars:
    """Each symbol's adjusted prices, and these `extras`, times its factor; its volume divided by it."""
    scales = dict.fromkeys((*ADJUSTED, *extras), factors) | {"volume": 1 / factors}
    fields = {name: bars[name] * scales.get(name, 1.0) for name in bars.fields}
    return Bars(bars.dates, bars.symbols, fields, bars.universe, copy=False).seeded(bars.seed)
