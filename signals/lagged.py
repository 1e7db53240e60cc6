"""Learners whose inputs are the last few returns, unless they are given formulas."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.limits import Count
from ..feeds.bars import Bars
from .batched import FEWEST_ROWS
from .inputs.lags import Lagged, check_window, latest_returns, pack_latest
from .inputs.rows import Rows
from .learner import Learner


class LaggedModel(Learner):
    inputs: Any = None
    lags: Count = 10
    pooled: bool = False

    train = 252
    refit = 21

    def _declare_inputs(self) -> None:
        self._formulas, self._look_back = None, 0
        self.min_history, self.reads_benchmark = type(self).min_history, type(self).reads_benchmark
        if self.inputs is not None:
            super()._declare_inputs()

    def lag_names(self) -> tuple[str, ...]:
        return tuple(f"lag_{lag}" for lag in range(self.lags, 0, -1))

    def lagged_rows(self, past: Bars) -> Lagged:
        check_window(past, self.lags + self._label.reach - 1 + FEWEST_ROWS)
        return self.lagged(past, self.lags)

    def _training_rows(self, past: Bars) -> Rows:
        """Lagged rows go by symbol and then by date, an order that some estimators' numbers depend on."""
        if self._formulas:
            return super()._training_rows(past)
        lagged, numbers = self.lagged_rows(past), np.indices(past.close.shape, dtype=float)[0]
        numbers.flags.writeable = False  # the type that the kernel is already compiled for
        columns, slots = np.nonzero(lagged.in_universe if self.pooled else lagged.valid)
        bars = pack_latest(numbers, past.returns, len(past))[columns, slots + self.lags - 1].astype(int)
        slot_of = np.zeros(past.close.shape, dtype=np.int32)
        slot_of[bars, columns] = slots
        labels = lagged.targets[columns, slots] if self._plain() else self._label.values(past)[bars, columns]

        def read(bars: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return lagged.inputs[columns, slot_of[bars, columns]]

        known = labels, self._label.ends(past)[bars, columns]
        return Rows(self.lag_names(), past.stamps, past.symbols, bars, columns, read, known=known)[
            ~np.isnan(labels)
        ]

    def _plain(self) -> bool:
        return self._label.kind == "return" and not self._label.skip

    def _rows_to_answer(self, pasts: Sequence[Bars]) -> Rows:
        if self._formulas:
            return super()._rows_to_answer(pasts)
        inputs = np.array([latest_returns(past, self.lags) for past in pasts])
        ready = np.array([past.universe[-1] for past in pasts]) & ~np.isnan(inputs[:, :, 0])
        calendar = np.array([past.stamps[-1] for past in pasts])
        bars, columns = np.nonzero(ready)
        return Rows(self.lag_names(), calendar, pasts[0].symbols, bars, columns, lambda *at: inputs[at])
