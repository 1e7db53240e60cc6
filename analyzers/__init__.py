"""Backtrader analyzers, and the statistics of performance, forecasts, luck and overfitting."""

from ..core.imports import import_uncollected

import_uncollected("pandas", "numba")  # every run comes here before it needs these
