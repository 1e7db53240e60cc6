"""Walk-forward selection: what choosing among variants on the past alone would have earned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...feeds.bars import carried_forward
from ...strategies.ledger import Ledger
from ..significance import NOISE
from .chunks import chunks


@dataclass(frozen=True)
class Selection:
    """At the close of `rows[i]` the account turns to variant `chosen[i]`. `equity` starts at `rows[0]`.

    `switch_costs` has the trading costs of each period's first trade, as a share of equity, and 0
    where the choice stays the same.
    """

    rows: np.ndarray
    chosen: np.ndarray
    equity: np.ndarray
    switch_costs: np.ndarray

    @property
    def switches(self) -> int:
        return int(np.count_nonzero(np.diff(self.chosen)))


def best_so_far(
    returns: np.ndarray, variants: np.ndarray, rates: np.ndarray, rows: np.ndarray, years: np.ndarray
) -> np.ndarray:
    """For each of `rows`, the variant with the highest Sharpe ratio up to that close; the first of equals.

    Column t of `returns` ends at row t + 1. Cash earns the variant's yearly rate times that bar's `years`.
    """
    best, chosen = np.full(len(rows), -np.inf), np.full(len(rows), variants[0])
    for these in chunks(returns, variants):
        part = returns[these]
        excess = part - rates[these, None] * years
        mean, square = (np.cumsum(x, axis=1)[:, rows - 1] / rows for x in (excess, excess**2))
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        ratios = np.divide(mean, spread, out=np.zeros(mean.shape), where=spread > np.sqrt(NOISE) / 100)
        ratios[np.minimum.accumulate(part, axis=1)[:, rows - 1] <= -1] = -np.inf  # ruined
        chosen = np.where(ratios.max(axis=0) > best, these[ratios.argmax(axis=0)], chosen)
        best = np.maximum(best, ratios.max(axis=0))
    return chosen


def follow(rows: np.ndarray, chosen: np.ndarray, ledger_of: Callable[[int], Ledger]) -> Selection:
    """One account that takes each chosen variant's targets, fills and costs in turn.

    It starts in cash, and moves from one variant's holdings to the next's by real trades.
    """
    switching = np.r_[True, np.diff(chosen) != 0]
    starts = rows[switching].tolist()
    account: Ledger | None = None
    for row, stop, variant in zip(starts, [*starts[1:], None], chosen[switching].tolist()):
        followed = ledger_of(variant)
        targets = followed.targets.copy()
        targets[row] = np.nan_to_num(carried_forward(targets[: row + 1])[row])  # also between its rebalances
        earlier, account = account, Ledger(followed.market, followed.terms, targets)
        if earlier is None:
            account.row = row
            account.book[1 : row + 1] = account.book[0]
        else:
            account.continue_from(earlier)
        account.advance(len(targets) - 1 if stop is None else stop)
        if account.ruined_on is not None:
            break
    assert account is not None
    paid = (account["commission"] + account["slippage"] + account["impact"])[rows + 1]
    before = account.equity[rows]
    costs = np.divide(paid, before, out=np.zeros(len(rows)), where=(before > 0) & switching)
    return Selection(rows, chosen, account.equity[rows[0] :], np.r_[0.0, costs[1:]])
