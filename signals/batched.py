"""Models that answer many bars in one call, because a call into their library costs more than its sums."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..feeds.bars import Bars
from .base import EXTRAS, Forecast, Signal

FEWEST_ROWS = 10
FLAT = 1e-10  # returns that vary less than this are constant


class Batched(Signal):
    """Splits `predict` in two. Only `bar_inputs` sees prices, and on each bar it sees only the past."""

    def bar_inputs(self, past: Bars) -> np.ndarray:
        raise NotImplementedError

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        """Takes `bar_inputs` stacked on a new first axis, and gives arrays with that axis too.

        No bar's answer may depend on another bar's inputs: that would be look-ahead.
        """
        raise NotImplementedError

    def answer_pasts(self, pasts: Sequence[Bars]) -> Forecast:
        """The answers on consecutive bars, each given as its own past."""
        return self.answer_bars(np.array([self.bar_inputs(past) for past in pasts]))

    def keeps_bars_apart(self) -> bool:
        """Whether `answer_pasts` may be given several bars. A subclass's own `predict` comes first."""
        return type(self).predict is Batched.predict

    def predict(self, past: Bars) -> Forecast:
        answer = self.answer_pasts([past])
        arrays = {name: getattr(answer, name) for name in ("value", *EXTRAS)}
        return replace(answer, **{name: rows[0] for name, rows in arrays.items() if rows is not None})


class Causal(Signal):
    """Fits nothing, and answers a range of bars in one call, by arithmetic that cannot read a later row."""

    def answer_rows(self, bars: Bars, first: int) -> np.ndarray:
        """The forecasts on rows `first` to the last of `bars`: (rows, symbols)."""
        raise NotImplementedError

    def answers_ranges(self) -> bool:
        """A subclass's own `fit` or `predict` comes first."""
        return type(self).predict is Causal.predict and not self.learns()

    def predict(self, past: Bars) -> np.ndarray:
        return self.answer_rows(past, len(past) - 1)[0]
