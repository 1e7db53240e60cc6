"""The four LSTM networks of Hansson, "On stock return prediction with LSTM networks"."""

import numpy as np

from ..core.limits import Count, Share
from ..feeds.bars import Bars
from .base import Forecast
from .inputs.lags import latest_returns
from .networks.base import FLAT, Layers, Network
lazy from .networks.stacked_lstm import StackedLSTM


class LSTM(Network):
    """An LSTM of 4 units that forecasts the next return (Hansson)."""

    hidden: Layers = (4,)
    learning_rate: float = 0.003
    batch_size: int = 128
    epochs: Count = 40
    lookback: Count = 1
    dropout: Share = 0.0  # after each of the last two layers

    kind = "return"

    @property
    def classifies(self) -> bool:
        return self.kind == "score"

    def architecture(self) -> StackedLSTM:
        return StackedLSTM(
            hidden=self.hidden,
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            lookback=self.lookback,
            dropout=self.dropout,
            classifies=self.classifies,
        )

    def prepare(self, past: Bars) -> list[tuple[np.ndarray, np.ndarray]]:
        lagged = self.lagged(past, self.lookback)
        self._scale = np.full(len(past.symbols), np.nan)
        examples = [(np.empty(0), np.empty(0))] * len(past.symbols)
        for column in np.flatnonzero(past.listed[-1]).tolist():
            inputs, targets = lagged.of(column)
            if len(inputs) and (scale := inputs[:, -1].std()) > FLAT:
                self._scale[column] = scale
                wanted = np.c_[targets <= 0, targets > 0] if self.classifies else targets[:, None] / scale
                examples[column] = inputs / scale, wanted
        return examples

    def bar_inputs(self, past: Bars) -> np.ndarray:
        return latest_returns(past, self.lookback)

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        outputs = self.outputs(inputs / self._scale[:, None])
        if self.classifies:
            rise = outputs[:, :, 1]
            return Forecast(rise - 0.5, prob_up=rise, classes=outputs, class_edges=(0.0,))
        return Forecast(outputs[:, :, 0] * self._scale)


class LSTMDeep(LSTM):
    """LSTM layers of 4, 50 and 100 units with dropout that forecast the next return (Hansson)."""

    hidden: Layers = (4, 50, 100)
    dropout: Share = 0.5


class LSTMSoftmax(LSTM):
    """An LSTM of 4 units that gives the probability of a rise (Hansson)."""

    kind = "score"  # type: ignore[assignment]


class LSTMDeepSoftmax(LSTMDeep):
    """LSTM layers of 4, 50 and 100 units with dropout that give the probability of a rise (Hansson)."""

    kind = "score"  # type: ignore[assignment]
