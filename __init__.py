"""Would a forecasting model have made money out of sample, after costs, and was that skill or luck?"""

# Lazy, so that `--help` does not wait for pandas and Numba.
lazy from .archive.comparison import ComparisonResult, compare
lazy from .archive.load import SavedRun, SavedStudy, load
lazy from .backtests.audit import CheckFailed, CheckReport, check_signal
lazy from .backtests.result import Result
lazy from .backtests.run import backtest, feeds_for
lazy from .core.errors import PluginError, UserError
lazy from .feeds.backtrader_feeds import ForecastFeed
lazy from .feeds.bars import Bars
lazy from .feeds.last_bar import StaleData
lazy from .journal.decision import Decision
lazy from .journal.review.result import Review
lazy from .journal.review.run import review
lazy from .journal.today import today
lazy from .replications.result import Replication
lazy from .replications.run import replicate
lazy from .screens.result import ScreenResult
lazy from .screens.run import screen
lazy from .screens.values import evaluate
lazy from .signals.base import Forecast, Signal
lazy from .signals.inputs.labels import Label
lazy from .signals.inputs.lags import Lagged
lazy from .signals.inputs.rows import Rows
lazy from .signals.learner import Learner
lazy from .signals.walk.forecast_table import ForecastTable
lazy from .strategies.risk.model import Risk
lazy from .strategies.rules import Account, Rule
lazy from .studies.result import StudyResult
lazy from .studies.run import study

__all__ = [
    "Account", "Bars", "CheckFailed", "CheckReport", "ComparisonResult", "Decision", "Forecast",
    "ForecastFeed", "ForecastTable", "Label", "Lagged", "Learner", "PluginError", "Replication", "Result",
    "Review", "Risk", "Rows", "Rule", "SavedRun", "SavedStudy", "ScreenResult", "Signal", "StaleData",
    "StudyResult", "UserError",
    "backtest", "check_signal", "compare", "evaluate", "feeds_for", "load", "replicate", "review", "screen",
    "study", "today",
]  # fmt: skip
