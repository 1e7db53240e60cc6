"""Models that answer many bars in one call, because a call into their library costs more than its sums."""

from dataclasses import replace

import numpy as np

from ..feeds.bars import Bars
from .base import EXTRAS, Forecast, Signal


class Batched(Signal):
    """Splits `predict` in two. Only `bar_inputs` sees prices, and on each bar it sees only the past."""

    def bar_inputs(self, past: Bars) -> np.ndarray:
        raise NotImplementedError

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        """Takes `bar_inputs` stacked on a new first axis, and gives arrays with that axis too.

        No bar's answer may depend on another bar's inputs: that would be look-ahead.
        """
        raise NotImplementedError

    def keeps_bars_apart(self) -> bool:
        """Whether `answer_bars` may be given several bars. A subclass's own `predict` comes first."""
        return type(self).predict is Batched.predict

    def predict(self, past: Bars) -> Forecast:
        answer = self.answer_bars(self.bar_inputs(past)[None])
        arrays = {name: getattr(answer, name) for name in ("value", *EXTRAS)}
        return replace(answer, **{name: rows[0] for name, rows in arrays.items() if rows is not None})
