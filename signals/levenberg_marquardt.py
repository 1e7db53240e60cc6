"""The Levenberg-Marquardt network of Golovachev, "Forecasting the U.S. Stock Market via Levenberg-Marquardt
and Haken Artificial Neural Networks Using ICA&PCA Pre-Processing Techniques"."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from ..core.errors import UserError
from ..core.limits import Count
from ..feeds.bars import Bars
from .base import FitNotes, Signal
from .inputs.lags import latest_returns, training_returns
from .kernels.ica import independent_components, random_start
from .kernels.lag_windows import Lags, project_windows
from .kernels.lm_training import outputs, train_all, weight_count
from .kernels.noise import normal_noise
from .kernels.pca import check_components, principal_components

MAX_WEIGHTS = 500  # a step costs their cube
START_SPREAD = 0.5  # of the first weights: on standardised inputs the units start unsaturated
STILL_LEARNING = 1e-3  # the share of the squared error that an unconverged fit's last step removed


class LM(Signal):
    """A small neural network on pre-processed returns, trained by Levenberg-Marquardt (Golovachev)."""

    preprocess: Literal["ica", "pca", "none"] = "ica"
    lags: Lags = 10
    components: Count = 5
    hidden: Count = 2
    steps: Annotated[Count, Le(10_000)] = 50

    refit = 1
    kind = "return"
    cacheable = True

    def validate(self) -> None:
        check_components(self.lags, self.components if self.preprocess == "ica" else 1)
        if (count := self._weight_count()) > MAX_WEIGHTS:
            raise UserError(
                f"The network has {count} weights and the limit is {MAX_WEIGHTS}. Lower hidden or lags."
            )

    def _weight_count(self) -> int:
        return weight_count(self.lags if self.preprocess == "none" else 2, self.hidden)

    def fit(self, past: Bars) -> FitNotes:
        count = self._weight_count()
        returns = training_returns(past, self.lags + count + 1)
        self._filters, unconverged = self._input_filters(past, returns)
        inputs = self._inputs(returns)[:, :, :-1]  # the latest window has no target yet
        tables = np.concatenate([inputs, returns[:, None, self.lags :]], axis=1)
        self._weights = START_SPREAD * normal_noise(past.seeds(), count)
        self._means, self._deviations, results = train_all(tables, self._weights, self.steps)
        loss, gain = results.T
        return {
            "failed": np.isnan(loss),
            "unconverged": unconverged | (gain > STILL_LEARNING),
            "training_r2": 1 - loss,
        }

    def predict(self, past: Bars) -> np.ndarray:
        inputs = self._inputs(latest_returns(past, self.lags))[:, :, 0]
        standard = outputs(self._weights, (inputs - self._means[:, :-1]) / self._deviations[:, :-1])
        return self._means[:, -1] + self._deviations[:, -1] * standard

    def _inputs(self, returns: np.ndarray) -> np.ndarray:
        return project_windows(returns, np.zeros((len(returns), self.lags)), self._filters)

    def _input_filters(self, past: Bars, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that turn lags into the inputs, (symbols, inputs, lags), and whose ICA is unconverged."""
        symbols = len(returns)
        unconverged = np.zeros(symbols, dtype=bool)
        if self.preprocess == "none":
            return np.tile(np.eye(self.lags), (symbols, 1, 1)), unconverged
        if self.preprocess == "pca":
            demixing = mixing = principal_components(returns, self.lags, 1).axes[:, 0]
        else:
            found = independent_components(returns, self.lags, random_start(past, self.components))
            demixing, mixing, unconverged = found.demixing[:, 0], found.mixing[:, 0], found.unconverged
        filters = np.zeros((symbols, 2, self.lags))
        filters[:, 0] = demixing * np.sign(mixing[np.arange(symbols), np.abs(mixing).argmax(axis=1)])[:, None]
        filters[:, 1, -1] = 1
        return filters, unconverged
