"""The two networks of Chen, "Stock Price Prediction via Deep Belief Networks"."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt

from ..core.limits import Count, Positive, Share
from ..feeds.bars import Bars
from .base import Forecast
from .inputs.lags import check_window, pack_latest
from .inputs.targets import returns_ahead
from .networks.base import FLAT, Layers, Network
lazy from .networks.stacked_logistic import StackedLogistic

DAYS = 3  # of changes in the close, the high and the low
INPUTS = 1 + 3 * DAYS
CLASSES = 4


class NN(Network):
    """A 10-8-4 network on changes in open, high, low and close that classifies the next move (Chen)."""

    hidden: Layers = (8,)
    learning_rate: float = 0.5
    batch_size: int = 100
    epochs: Count | None = None  # the paper's number for this network and these inputs
    momentum: Share = 0.5
    inputs: Literal["linear", "log"] = "linear"
    threshold: Annotated[Share, Gt(0)] = 0.005  # between a small move and a large one
    next_open: bool = False

    kind = "return"
    default_data = "sp500"

    def paper_epochs(self) -> int:
        return 1500 if self.inputs == "linear" else 3500

    def architecture(self) -> StackedLogistic:
        return StackedLogistic(
            hidden=self.hidden,
            epochs=self.epochs or self.paper_epochs(),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            momentum=self.momentum,
            inputs=INPUTS,
            classes=CLASSES,
        )

    def prepare(self, past: Bars) -> list[tuple[np.ndarray, np.ndarray]]:
        check_window(past, DAYS + self.horizon + 1)
        prices = _latest_bars(past, len(past))
        opening, _, _, close = prices
        known = len(past) - self.horizon  # the bars whose target is complete
        changes = self._changes(prices[:, :, :known], opening[:, DAYS + 1 : known + 1])
        returns = returns_ahead(close[:, DAYS:], self.horizon)
        valid = np.isfinite(changes).all(axis=2) & np.isfinite(returns)
        self._edges = np.log1p([-self.threshold, 0, self.threshold])
        self._factors = np.ones((len(close), INPUTS))
        self._class_means = np.zeros((len(close), CLASSES))
        examples = [(np.empty(0), np.empty(0))] * len(close)
        for column in np.flatnonzero(past.listed[-1]).tolist():
            inputs, targets = changes[column, valid[column]], returns[column, valid[column]]
            if len(targets) and targets.std() > FLAT:
                examples[column] = self._scaled_examples(column, inputs, targets)
        return examples

    def bar_inputs(self, past: Bars) -> np.ndarray:
        """The last four bars, and after them the next open if the network reads it."""
        prices = np.empty((4, len(past.symbols), DAYS + 2))
        prices[:, :, :-1] = _latest_bars(past, DAYS + 1)
        prices[:, :, -1] = past.next_open if self.next_open else np.nan
        return prices

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        bars, _, symbols, _ = inputs.shape
        prices = inputs.swapaxes(0, 1).reshape(4, bars * symbols, -1)
        changes = self._changes(prices[:, :, :-1], prices[0, :, -1:]).reshape(bars, symbols, INPUTS)
        outputs = self.outputs(changes * self._factors)
        outputs += np.finfo(np.float32).tiny  # far from the training rows, all four can round to 0
        classes = outputs / outputs.sum(axis=2, keepdims=True)
        return Forecast(
            (classes * self._class_means).sum(axis=2),
            prob_up=classes[:, :, 2:].sum(axis=2),
            classes=classes,
            class_edges=self._edges.tolist(),
        )

    def _changes(self, prices: np.ndarray, next_open: np.ndarray) -> np.ndarray:
        """The inputs before scaling, (symbols, bars, 10), for each bar that has three before it."""
        opening, high, low, close = prices
        days = [slice(DAYS - back, close.shape[1] - back) for back in range(DAYS + 1)]
        today = close[:, days[0]]
        pairs = [(next_open, today) if self.next_open else (opening[:, days[0]], close[:, days[1]])]
        for series in (close, high, low):
            pairs += [(series[:, day], series[:, before]) for day, before in pairwise(days)]
        new, old = np.moveaxis(np.array(pairs), 0, -1)
        return np.log(new / old) if self.inputs == "log" else (new - old) / today[:, :, None]

    def _scaled_examples(
        self, column: int, inputs: np.ndarray, returns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.inputs == "linear":
            size = 2 * np.abs(inputs).mean(axis=0)
            self._factors[column] = np.where(size > FLAT, 1 / np.maximum(size, FLAT), 0)
        one_hot = np.eye(CLASSES)[np.searchsorted(self._edges, returns)]
        self._class_means[column] = returns @ one_hot / np.maximum(one_hot.sum(axis=0), 1)
        return inputs * self._factors[column], one_hot


class DBN(NN):
    """A deep belief network: `nn` with its hidden layers pre-trained by contrastive divergence (Chen)."""

    pretrain_epochs: Count = 10
    pretrain_rate: Positive = 0.05

    def paper_epochs(self) -> int:
        return 1200

    def architecture(self) -> StackedLogistic:
        return replace(
            super().architecture(), pretrain_epochs=self.pretrain_epochs, pretrain_rate=self.pretrain_rate
        )


def _latest_bars(past: Bars, count: int) -> np.ndarray:
    """Open, high, low and close on each symbol's last `count` bars: (4, symbols, count), padded with NaN."""
    close = past.close
    return np.array([pack_latest(past[field], close, count) for field in ("open", "high", "low", "close")])
