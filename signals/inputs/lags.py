"""Lagged returns and their targets, over each symbol's own bars."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.compiled import kernel
from ...core.errors import UserError
from ...feeds.bars import Bars
from .targets import returns_ahead


@dataclass(frozen=True)
class Lagged:
    """Training rows, oldest first. A symbol with fewer bars has its rows last, after rows that are not valid.

    `inputs` is (symbols, rows, lags), oldest lag first. `targets`, `valid` and `in_universe` are
    (symbols, rows); `in_universe` marks the valid rows whose latest input fell on a bar in the universe.
    """

    inputs: np.ndarray
    targets: np.ndarray
    valid: np.ndarray
    in_universe: np.ndarray

    def of(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets of one symbol."""
        rows = self.valid[column]
        return self.inputs[column, rows], self.targets[column, rows]

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets of all symbols together, each only while it was in the universe."""
        return self.inputs[self.in_universe], self.targets[self.in_universe]


def lagged(past: Bars, lags: int, horizon: int = 1) -> Lagged:
    """Every run of `lags` returns whose target, the sum of the next `horizon`, is complete in `past`."""
    if not 1 <= lags <= len(past) - horizon:
        raise UserError(
            f"{lags} lags and a horizon of {horizon} do not fit in a window of {len(past)} returns. "
            "Lags must be at least 1; for more of them, raise --train."
        )
    inputs = sliding_window_view(latest_returns(past, len(past))[:, :-horizon], lags, axis=1)
    valid = ~np.isnan(inputs[:, :, 0])
    member = past.universe.astype(float)
    member.flags.writeable = False  # the type that the kernel is already compiled for
    member = pack_latest(member, past.returns, len(past))[:, lags - 1 : -horizon]
    closes = pack_latest(past.close, past.returns, len(past))[:, lags - 1 :]
    return Lagged(inputs, returns_ahead(closes, horizon), valid, valid & (member == 1))


def latest_returns(past: Bars, count: int) -> np.ndarray:
    """Each symbol's last `count` returns, gaps skipped: (symbols, count), oldest first, padded with NaN."""
    returns = past.returns
    return pack_latest(returns, returns, count)


def training_returns(past: Bars, needed: int) -> np.ndarray:
    """The window's returns, a row for each symbol with its gaps moved to the front as NaN."""
    check_window(past, needed)
    return latest_returns(past, len(past))


def check_window(past: Bars, needed: int) -> None:
    if len(past) < needed:
        raise UserError(f"it needs a window of {needed} returns and has {len(past)}. Raise --train.")


@kernel()
def pack_latest(values: np.ndarray, present: np.ndarray, count: int) -> np.ndarray:
    """Each column's last `count` values where `present` is not NaN, as a row that starts with any padding."""
    rows, columns = values.shape
    packed = np.empty((columns, count))
    for column in range(columns):
        slot, row = count, rows
        while slot > 0 and row > 0:
            row -= 1
            if not np.isnan(present[row, column]):
                slot -= 1
                packed[column, slot] = values[row, column]
        for padding in range(slot):
            packed[column, padding] = np.nan
    return packed
