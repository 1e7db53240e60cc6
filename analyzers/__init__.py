"""Backtrader analyzers, and the statistics of performance, forecasts, luck and overfitting."""

from ..core.imports import import_engine

import_engine()  # every run comes here before it needs these
