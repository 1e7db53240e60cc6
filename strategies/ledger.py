"""An account that follows target weights."""

import numpy as np

from . import accounting
from .accounting import BOOK_COLUMNS, CASH, EQUITY, FILL_COLUMNS, GROSS, NET
from .market import AccountTerms, Market

_OFF = np.empty((0, 0))


class Ledger:
    """`targets[t]` are the weights decided at the close of row t; NaN leaves a holding as it is.

    `ledger["equity"]` and the other `BOOK_COLUMNS` are amounts of money on each row: `gross` and `net` are
    the positions at its close, `borrow` includes financing, and `untraded` was ordered and not filled.
    From the row of ruin on, equity is zero. With `record`, it also keeps `history`, the shares at each close,
    and every fill.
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
        # Room for an order in every symbol on every row; the system backs only the pages that are used.
        self._fills = np.empty((rows * columns, len(FILL_COLUMNS))) if record else _OFF
        self._claims = np.empty((columns, 4))
        self._logged = self._waiting = 0
        self._table: dict[str, np.ndarray] | None = None
        bps = (
            np.array([terms.commission_bps, terms.slippage_bps, terms.borrow_bps, terms.financing_bps]) / 1e4
        )
        limits = terms.max_volume_share or 0.0, terms.max_leverage
        rates = np.array([*bps, terms.risk_free, terms.delisting_haircut, *limits])
        self._arguments = (
            market.delay, self.targets, market.quotes, market.marks, market.standing, market.days,
            market.real_shares if terms.whole_shares else _OFF,
            market.volume if terms.max_volume_share else _OFF,
            rates, self.shares, self.held, np.empty(columns, dtype=np.uint32), np.empty((columns, 5)),
            self._claims, self.book, self.history, self._fills,
        )  # fmt: skip

    def start_with(self, shares: np.ndarray) -> None:
        """Adds holdings to the starting cash."""
        values = shares * self.market.marks[0]
        self.shares[:] = shares
        self.book[0, [EQUITY, GROSS, NET]] = (
            self.terms.cash + values.sum(),
            np.abs(values).sum(),
            values.sum(),
        )

    def continue_from(self, earlier: Ledger) -> None:
        """Takes over another account on the same bars, as it stands."""
        self.book[:], self.shares[:], self._claims[:] = earlier.book, earlier.shares, earlier._claims
        self.row, self._waiting = earlier.row, earlier._waiting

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
        """What each symbol earned on each row, after commission and slippage. Needs `record`."""
        fills, market = self.fills, self.market
        profits = np.diff(self.history * market.marks, axis=0, prepend=0.0)
        spent = np.nan_to_num(fills["shares"] * fills["price"]) + fills["commission"]
        np.subtract.at(profits, (self.booking_rows(), fills["column"]), spent)
        if self.ruined_on is not None:
            profits[self.ruined_on :] = 0  # that row's loss is capped at the equity, and belongs to no symbol
        return profits

    def booking_rows(self) -> np.ndarray:
        """The first row whose equity shows each fill: one later for a trade at the deciding close."""
        fills = self.fills
        return fills["row"] + np.where(fills["status"] >= accounting.SETTLED, 0, 1 - self.market.delay)


def run_ledger(market: Market, terms: AccountTerms, targets: np.ndarray, record: bool = False) -> Ledger:
    """The account that follows these targets over the whole market, without an event loop."""
    ledger = Ledger(market, terms, np.ascontiguousarray(targets, dtype=float), record)
    if ledger.targets.shape != market.marks.shape:  # the kernel does not check bounds
        raise ValueError(f"targets have shape {ledger.targets.shape}, the market {market.marks.shape}")
    ledger.advance(len(market) - 1)
    return ledger
