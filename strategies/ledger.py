"""An account that follows target weights."""

import numpy as np

from ..core.errors import UserError
from ..core.formats import listing
from . import accounting, stops
from .accounting import BOOK_COLUMNS, CASH, EQUITY, FILL_COLUMNS, GONE, GROSS, NET
from .market import AccountTerms, Market
from .stops import BEST, ENTRY, NONE, STOPPED, STOPS
lazy from .state import AccountState, Claim, Holding

_OFF = np.empty((0, 0))


class Ledger:
    """`targets[t]` are the weights decided at the close of row t; NaN leaves a holding as it is.

    `ledger["equity"]` and the other `BOOK_COLUMNS` are amounts of money on each row: `gross` and `net` are
    the positions at its close, `borrow` includes financing, `untraded` was ordered and not filled, and
    `stopped` is the net value that stops closed inside the bar. From the row of ruin on, equity is zero.
    With `record`, it also keeps `history`, the shares at each close, and every fill.
    """

    def __init__(
        self, market: Market, terms: AccountTerms, targets: np.ndarray | None = None, record: bool = False
    ) -> None:
        rows, columns = market.marks.shape
        self.market, self.terms = market, terms
        self.targets = np.full((rows, columns), np.nan) if targets is None else targets
        self.row = 0  # the last that is booked
        self.ruined_on: int | None = None
        self.shares, self.held = np.zeros(columns), np.zeros(columns)
        self.book = np.zeros((rows, len(BOOK_COLUMNS)))
        self.book[0, [EQUITY, CASH]] = terms.cash
        self.history = np.zeros((rows, columns)) if record else _OFF
        distances = terms.stops
        self._fills = np.empty((_most_fills(market, terms), len(FILL_COLUMNS))) if record else _OFF
        self._watch = np.full((3, columns), float(NONE))
        self._claims = np.empty((columns, 4))
        self._logged = self._waiting = 0
        self._table: dict[str, np.ndarray] | None = None
        bps = (
            np.array([terms.commission_bps, terms.slippage_bps, terms.borrow_bps, terms.financing_bps]) / 1e4
        )
        limits = terms.max_volume_share or 0.0, terms.max_leverage
        others = terms.impact, terms.min_trade, market.fill.endswith("open"), terms.stops_at_close
        rates = np.array([*bps, terms.risk_free, terms.delisting_haircut, *limits, *others])
        extras = None
        if terms.impact or terms.min_trade or len(distances):
            ranges = market.ranges if len(distances) else np.empty((0, 0, 3))
            extras = market.impact_rates if terms.impact else _OFF, distances, ranges, np.empty(columns)
        self._arguments = (
            market.delay, self.targets, market.quotes, market.marks, market.standing, market.days,
            market.real_shares if terms.whole_shares else _OFF,
            market.volume if terms.max_volume_share else _OFF,
            rates, self.shares, self.held, np.empty(columns, dtype=np.uint32), np.empty((columns, 6)),
            self._claims, self._watch, self.book, self.history, self._fills, extras,
        )  # fmt: skip

    def start_with(self, shares: np.ndarray) -> None:
        """Adds holdings to the starting cash, as if they were opened at the first close."""
        self._watch[[ENTRY, BEST]] = self.market.marks[0]
        values = shares * self.market.marks[0]
        self.shares[:] = shares
        self.book[0, [EQUITY, GROSS, NET]] = (
            self.terms.cash + values.sum(),
            np.abs(values).sum(),
            values.sum(),
        )

    def take_entries(self, other: Ledger) -> None:
        """Takes the entry and best prices, and the stops hit, of the positions that `other` has too."""
        shared = self.shares * other.shares > 0
        self._watch[:, shared] = other._watch[:, shared]

    def continue_from(self, earlier: Ledger) -> None:
        """Takes over another account on the same bars, as it stands."""
        self.book[:], self.shares[:], self._claims[:] = earlier.book, earlier.shares, earlier._claims
        self.row, self._waiting = earlier.row, earlier._waiting
        self._watch[:] = earlier._watch
        if not len(self.terms.stops):
            self._watch[STOPPED] = NONE

    def state(self) -> AccountState:
        """The account at the last close that is booked, with that close's decision."""
        symbols, marks, book = self.market.symbols, self.market.marks[self.row], self.book[self.row]
        claims = {
            symbols[int(column)]: Claim(shares, marks.item(int(column)), price, bool(spent))
            for column, shares, price, spent in self._claims[: self._waiting].tolist()
        }
        holdings, levels = {}, self.stop_levels()
        for column, (entry, best, stop) in enumerate(self._watch.T.tolist()):
            if self.shares[column] or stop != NONE or symbols[column] in claims:
                holdings[symbols[column]] = Holding(
                    self.shares.item(column), marks.item(column), entry, best,
                    None if stop == NONE else STOPS[int(stop)],
                    *(None if np.isnan(level) else level for level in levels[:, column].tolist()),
                )  # fmt: skip
        decided = zip(symbols, self.targets[self.row].tolist())
        targets = {symbol: weight for symbol, weight in decided if not np.isnan(weight)}
        equity, cash, gross, net = book[[EQUITY, CASH, GROSS, NET]].tolist()
        date = self.market.bars.date_text(self.row)
        return AccountState(date, equity, cash, gross, net, holdings, claims, targets)

    def restore(self, state: AccountState) -> None:
        """Makes a new ledger go on from `state`. Earlier rows stay empty.

        Where that close has been adjusted since, as for a split, shares and prices are adjusted with it.
        """
        market, columns = self.market, {symbol: at for at, symbol in enumerate(self.market.symbols)}
        row = int(market.dates.get_indexer([np.datetime64(state.date)])[0])
        if row < 0:
            raise UserError(f"The account was saved on {state.date}, and this period has no such bar.")
        marks = market.marks[row]
        if lost := [name for name in state.holdings if name not in columns or not marks[columns[name]]]:
            raise UserError(f"The data has no price by {state.date} for the account's {listing(lost)}.")
        self.row, self._waiting = row, len(state.claims)
        self.book[0] = 0.0
        self.book[row, [EQUITY, CASH, GROSS, NET]] = state.equity, state.cash, state.gross, state.net
        self.targets[row] = [state.targets.get(symbol, np.nan) for symbol in market.symbols]
        for symbol, each in state.holdings.items():
            scale = marks[columns[symbol]] / each.price
            stop = NONE if each.stopped is None or not len(self.terms.stops) else STOPS.index(each.stopped)
            self.shares[columns[symbol]] = each.shares / scale
            self._watch[:, columns[symbol]] = each.entry_price * scale, each.best_price * scale, stop
        for place, (symbol, claim) in enumerate(state.claims.items()):
            scale = marks[columns[symbol]] / claim.price
            self._claims[place] = columns[symbol], claim.shares / scale, claim.settled_at * scale, claim.spent
        self.held[:] = self.shares * marks / state.equity
        if len(self.history):
            self.history[row] = self.shares

    @property
    def entry_prices(self) -> np.ndarray:
        """The price, before slippage, at which each position was opened; NaN where there is none."""
        return np.where(self.shares != 0, self._watch[ENTRY], np.nan)

    @property
    def stopped(self) -> np.ndarray:
        """Where a stop was hit and no later decision has set a weight. What is still held there must go."""
        return self._watch[STOPPED] != NONE

    def stop_levels(self) -> np.ndarray:
        """Two rows: the price at which each position is stopped with a loss, and with a profit; or NaN."""
        levels, distances = np.full((2, len(self.shares)), np.nan), self.terms.stops
        for column in np.flatnonzero((self.shares != 0) & ~self.stopped) if len(distances) else ():
            entry, best, _ = self._watch[:, column]
            levels[:, column] = stops.levels(np.sign(self.shares[column]), entry, best, distances)[::2]
        return levels

    def advance(self, row: int) -> None:
        """Books every row up to `row`, or up to ruin."""
        if row > self.row and self.ruined_on is None:
            ruin, self._logged, self._waiting = accounting.advance(
                self.row + 1, row + 1, self._logged, self._waiting, *self._arguments
            )
            self.row, self.ruined_on = ruin or row, ruin or None

    def has_stake(self, column: int) -> bool:
        """Whether the symbol is held, or was settled and has not traded since."""
        return bool(self.shares[column]) or column in self._claims[: self._waiting, accounting.SYMBOL]

    def __getitem__(self, column: str) -> np.ndarray:
        return self.book[:, BOOK_COLUMNS.index(column)]

    @property
    def equity(self) -> np.ndarray:
        return self.book[:, EQUITY]

    @property
    def returns(self) -> np.ndarray:
        """The simple return into each row after the first: -1 at ruin, 0 after it."""
        before = self.equity[:-1]
        return np.divide(self.equity[1:], before, out=np.ones(len(before)), where=before > 0) - 1

    @property
    def cash_returns(self) -> np.ndarray:
        """What cash earns into each row after the first."""
        return self.terms.risk_free * self.market.days[1:] / 365

    def share_of_equity(self, column: str) -> np.ndarray:
        """A column as a fraction of each row's equity: "net" gives the net exposure."""
        return np.divide(self[column], self.equity, out=np.zeros(len(self.book)), where=self.equity > 0)

    @property
    def fills(self) -> dict[str, np.ndarray]:
        """The `FILL_COLUMNS` of every order. `price` includes slippage; `status` indexes `STATUSES`."""
        if self._table is None or len(self._table["row"]) != self._logged:
            table = dict(zip(FILL_COLUMNS, self._fills[: self._logged].reshape(-1, len(FILL_COLUMNS)).T))
            self._table = table | {name: table[name].astype(np.int32) for name in ("row", "column", "status")}
        return self._table

    def profits(self) -> np.ndarray:
        """What each symbol earned on each row, after its trading costs. Needs `record`."""
        fills, market = self.fills, self.market
        profits = np.diff(self.history * market.marks, axis=0, prepend=0.0)
        spent = np.nan_to_num(fills["shares"] * fills["price"]) + fills["commission"] + fills["impact"]
        np.subtract.at(profits, (self.booking_rows(), fills["column"]), spent)
        if self.ruined_on is not None:
            profits[self.ruined_on :] = 0  # that row's loss is capped at the equity, and belongs to no symbol
        return profits

    def booking_rows(self) -> np.ndarray:
        """The first row whose equity shows each fill: one later for a trade at the deciding close."""
        fills = self.fills
        return fills["row"] + np.where(fills["status"] >= accounting.SETTLED, 0, 1 - self.market.delay)


def _most_fills(market: Market, terms: AccountTerms) -> int:
    """An order and a stop in each cell, and three entries for each settlement. The kernel does not check.

    The system backs only the pages that are used.
    """
    gone = market.standing == GONE
    return gone.size * (2 if len(terms.stops) else 1) + 3 * np.count_nonzero(gone[1:] > gone[:-1])


def run_ledger(market: Market, terms: AccountTerms, targets: np.ndarray, record: bool = False) -> Ledger:
    """The account that follows these targets over the whole market, without an event loop."""
    ledger = Ledger(market, terms, np.ascontiguousarray(targets, dtype=float), record)
    if ledger.targets.shape != market.marks.shape:  # the kernel does not check bounds
        raise ValueError(f"targets have shape {ledger.targets.shape}, the market {market.marks.shape}")
    ledger.advance(len(market) - 1)
    return ledger
