"""Would a forecasting model have made money out of sample, after costs, and was that skill or luck?"""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backtests.audit import CheckFailed as CheckFailed
    from .backtests.audit import check_signal as check_signal
    from .backtests.decision import today as today
    from .backtests.result import Result as Result
    from .backtests.run import backtest as backtest
    from .backtests.run import feeds_for as feeds_for
    from .core.errors import PluginError as PluginError
    from .core.errors import UserError as UserError
    from .feeds.bars import Bars as Bars
    from .replications.result import Replication as Replication
    from .replications.run import replicate as replicate
    from .signals.base import Forecast as Forecast
    from .signals.base import Signal as Signal
    from .strategies.rules import Rule as Rule
    from .studies.result import StudyResult as StudyResult
    from .studies.run import study as study

# Loaded on first use, so that `--help` does not wait for pandas and Numba.
_HOMES = {
    "Bars": "feeds.bars",
    "CheckFailed": "backtests.audit",
    "Forecast": "signals.base",
    "PluginError": "core.errors",
    "Replication": "replications.result",
    "Result": "backtests.result",
    "Rule": "strategies.rules",
    "Signal": "signals.base",
    "StudyResult": "studies.result",
    "UserError": "core.errors",
    "backtest": "backtests.run",
    "check_signal": "backtests.audit",
    "today": "backtests.decision",
    "feeds_for": "backtests.run",
    "replicate": "replications.run",
    "study": "studies.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    collecting = gc.isenabled()
    gc.disable()  # imports make many objects and no garbage
    try:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    finally:
        if collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
