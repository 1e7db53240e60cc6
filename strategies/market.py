"""What the ledger trades against: the prices of the out-of-sample bars, and the account's terms."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import UserError
from ..feeds.bars import Bars, carried_forward, last_known
from .accounting import GONE, NO_PRICE, OUTSIDER, TRADABLE
from .risk.liquidity import impact_rates

COSTS = ("commission_bps", "slippage_bps", "impact", "borrow_bps", "financing_bps")
SLOW_BAR = np.timedelta64(5, "D")  # longer than a long weekend
SAME_PRICE = 1e-5  # adjusted prices are rounded
OPENS_END_AFTER = 10  # closes without one


@dataclass(frozen=True)
class AccountTerms:
    """The starting cash and the costs; by default there are none. Rates are yearly.

    `min_trade` is a share of equity if it is below 1, and money otherwise.
    """

    cash: float = 1_000_000.0
    commission_bps: float = 0.0
    slippage_bps: float = 0.0
    borrow_bps: float = 0.0
    financing_bps: float = 0.0
    risk_free: float = 0.0
    delisting_haircut: float = 0.0
    whole_shares: bool = False
    max_volume_share: float | None = None
    max_leverage: float = 1.0
    impact: float = 0.0
    min_trade: float = 0.0
    stop_loss: float | None = None
    take_profit: float | None = None
    trailing_stop: float | None = None
    stops_at_close: bool = False

    @property
    def stops(self) -> np.ndarray:
        """The distance of each of `STOPS`, NaN if it is off; empty if all are."""
        given = self.stop_loss, self.take_profit, self.trailing_stop
        return np.array(given if any(given) else (), dtype=float)

    @property
    def trade_bps(self) -> float:
        return self.commission_bps + self.slippage_bps

    def without_costs(self) -> AccountTerms:
        return replace(self, **dict.fromkeys(COSTS, 0.0))  # type: ignore[arg-type]

    def without_stops(self) -> AccountTerms:
        return replace(self, stop_loss=None, take_profit=None, trailing_stop=None)

    def for_skill(self) -> AccountTerms:
        """Without costs, and with the stops that a bar hits filled at its close.

        A fill at the level gains wherever prices jump past it, or touch it and spring back. That is no skill.
        """
        return replace(self.without_costs(), stops_at_close=len(self.stops) > 0)


class Market:
    """Rows `first` to `last` of `bars`, laid out for the ledger. Any number of ledgers can share one."""

    def __init__(self, bars: Bars, first: int, last: int, fill: str) -> None:
        self.bars, self.fill = bars[first : last + 1], fill
        self.all_bars, self.first = bars, first
        self.dates, self.symbols = self.bars.dates, bars.symbols
        close = self.bars.close
        at_open = fill.endswith("open")
        if at_open and "open" not in bars.fields:
            raise UserError(f"--fill {fill} needs opens, and the data has none. Use close or next-close.")
        # A decision on row t trades at quotes[t + delay].
        self.quotes = self.bars.open if at_open else close
        self.delay = 0 if fill == "close" else 1
        self.marks = np.nan_to_num(carried_forward(np.where(np.isnan(close), self.quotes, close)), copy=False)
        self._idle = suspended(bars, first, last)
        if self._idle is not None:
            self.quotes = np.where(self._idle, np.nan, self.quotes)
        self.days = np.diff(self.dates.to_numpy(), prepend=self.dates[:1].to_numpy()) / np.timedelta64(1, "D")
        self.standing = np.where(self.bars.universe, np.uint8(TRADABLE), np.uint8(OUTSIDER))
        self.standing[np.isnan(close)] = NO_PRICE
        self.standing[~self.bars.listed] = GONE

    def __len__(self) -> int:
        return len(self.bars)

    def filled_at_close(self) -> Market:
        twin = copy(self)
        twin.fill, twin.quotes, twin.delay = "close", self.bars.close, 0
        return twin

    @cached_property
    def real_shares(self) -> np.ndarray:
        """How many shares at the unadjusted price one adjusted share is worth."""
        if "raw_close" not in self.bars.fields:
            return np.ones(self.marks.shape)
        return np.nan_to_num(carried_forward(self.bars.close / self.bars.raw_close), nan=1.0)

    @cached_property
    def volume(self) -> np.ndarray:
        return np.nan_to_num(self.bars.volume)

    @cached_property
    def impact_rates(self) -> np.ndarray:
        return impact_rates(self.all_bars, self.first, self.first + len(self) - 1)

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each bar's open, high and low, along a third axis. NaN where a stop cannot fill inside the bar."""
        bars = self.bars
        if not {"high", "low"} <= set(bars.fields):
            return np.empty((0, 0, 3))
        opens = bars.open if "open" in bars.fields else np.full(bars.close.shape, np.nan)
        high = np.maximum(bars.high, np.fmax(opens, bars.close))
        low = np.minimum(bars.low, np.fmin(opens, bars.close))
        ranges = np.stack([opens, high, low], axis=2)
        ranges[np.isnan(high + low + bars.close) | (False if self._idle is None else self._idle)] = np.nan
        return ranges

    @cached_property
    def equal_weights(self) -> np.ndarray:
        """Targets of 1/n for the n symbols that can be bought on each row."""
        live = self.standing == TRADABLE
        return live / np.maximum(live.sum(axis=1, keepdims=True), 1)


def suspended(bars: Bars, first: int, last: int) -> np.ndarray | None:
    """Where rows `first` to `last` only repeat the last price, with no volume. None if that never happens.

    It takes a symbol that has reported volume before: indices and currencies trade without any.
    """
    if "volume" not in bars.fields:
        return None
    period = bars[first : last + 1]
    quiet = np.flatnonzero(~(period.volume > 0))
    quiet = quiet[np.abs(period.returns.take(quiet)) < SAME_PRICE]
    if not len(quiet):
        return None
    cells = rows, columns = np.divmod(quiet, len(bars.symbols))
    reported = bars.volume > 0
    idle = reported.any(axis=0)[columns] & (reported.argmax(axis=0)[columns] < first + rows)
    for name in {"open", "high", "low"} & set(bars.fields):
        idle &= ~(np.abs(period[name][cells] / period.close[cells] - 1) >= SAME_PRICE)
    found = np.zeros(period.close.shape, dtype=bool)
    found[cells] = idle
    return found


def tradable_fill(bars: Bars, first: int = -1) -> str:
    """The first price after a decision: `next-open` if each symbol in the universe on `first` has had opens.

    Later bars have no say, or appending some would change how all earlier ones were filled.
    """
    known = bars[: first + 1 or None]
    if "open" not in bars.fields or np.isnan(known.open).all():
        return "next-close"
    lacking = np.isnan(known.open).all(axis=0) & known.universe[-1]
    return "next-close" if lacking.any() else "next-open"


def default_fill(bars: Bars, first: int = -1) -> str:
    """Weekly and longer bars fill at the deciding close: the next one would be far later than any trade."""
    fill, gaps = tradable_fill(bars, first), np.diff(bars.stamps[: max(first + 1, 2) if first >= 0 else None])
    return "close" if fill == "next-close" and len(gaps) and np.median(gaps) >= SLOW_BAR else fill


def without_opens(bars: Bars) -> list[str]:
    """The symbols that `next-open` would shut out: they have closes, and their opens never begin or end."""
    closes_only = np.isnan(bars.open) & ~np.isnan(bars.close) & bars.universe
    columns = np.flatnonzero(closes_only.any(axis=0))
    last_open = last_known(bars.open[:, columns])[-1]
    since = (closes_only[:, columns] & (np.arange(len(bars))[:, None] > last_open)).sum(axis=0)
    return [bars.symbols[column] for column in columns[(last_open < 0) | (since >= OPENS_END_AFTER)]]
