"""The contract between nextbar and a trading rule."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, dataclass_transform

import numpy as np

from ...core.plugins.parameters import Plugin
from ...feeds.bars import Bars
from ...signals.base import PerSymbol
from ..market import AccountTerms
lazy from ..risk.model import Risk


@dataclass
class Account:
    """What a rule can see at a close, beside the prices. Arrays have a value for each symbol.

    `held` are weights. `entry_prices` are on the scale of `past.close`, and NaN without a position.
    `stopped` marks the symbols that hit a stop since the rule last gave them a weight. `terms` has the costs
    and limits under their settings' names. `kind` and `horizon` are the forecasts', and `holding_bars` is how
    long a decision is expected to stand. A rule may count events in `counts`, which the summary reports.
    """

    equity: float
    cash: float
    held: np.ndarray
    entry_prices: np.ndarray
    stopped: np.ndarray
    terms: AccountTerms
    target_vol: float | None
    bars_per_year: float
    kind: str
    horizon: int
    holding_bars: int
    counts: Counter[str]
    _risk: Callable[[], Risk] = field(repr=False)
    _benchmark: Callable[[], np.ndarray] = field(repr=False)
    _impact: Callable[[], np.ndarray] = field(repr=False)

    @cached_property
    def risk(self) -> Risk:
        return self._risk()

    @property
    def benchmark(self) -> np.ndarray:
        """The level of the index, or else of equal weights, on each bar of `past`."""
        return self._benchmark()

    @property
    def impact(self) -> np.ndarray:
        """Changing a weight by x costs `impact * abs(x) ** 1.5` of equity. Zeros without `--impact`."""
        if not self.terms.impact:
            return np.zeros(len(self.held))
        return self.terms.impact * self.equity**0.5 * self._impact()


@dataclass_transform(kw_only_default=True, eq_default=False)
class Rule(Plugin):
    """A trading rule, with either `weights` or `decide`. Annotated fields are its parameters."""

    past_bars: int | None = None  # the most bars in `past`; None for all
    sizes_itself: ClassVar[bool] = False  # it meets --target-vol and --max-leverage, so nothing rescales it
    smallest_trade: ClassVar[float] = 0.0  # the default of --min-trade

    def weights(self, forecast: np.ndarray, past: Bars, held: np.ndarray) -> PerSymbol:
        """Each symbol's share of equity, negative for a short; NaN leaves a holding as it is.

        `forecast` is NaN where there is none, `past` ends on this bar, and `held` has this close's weights.
        """
        raise NotImplementedError

    def decide(self, forecast: np.ndarray, past: Bars, account: Account) -> PerSymbol:
        """As `weights`, for a rule that needs more of the account than what is held."""
        return self.weights(forecast, past, account.held)

    @classmethod
    def sees_account(cls) -> bool:
        """Whether to call `decide`. A class with both methods is asked for its `weights`."""
        return "weights" not in next(
            own for own in map(vars, cls.__mro__) if own.keys() & {"weights", "decide"}
        )

    def symbols_needed(self) -> int:
        return 1

    def check_data(self, bars: Bars, symbols: int) -> None:
        """Raises `UserError` if the rule cannot work on this period, with at most `symbols` on one bar."""
