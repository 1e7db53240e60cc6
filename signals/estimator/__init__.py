"""scikit-learn's regressors and classifiers on lagged returns, and a preset."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.base import clone, is_classifier
lazy from sklearn.ensemble import HistGradientBoostingRegressor
lazy from sklearn.exceptions import ConvergenceWarning

from ...core.errors import UserError
from ...core.limits import Count, Positive
from ...feeds.bars import Bars
from ..base import FitNotes, Forecast
from ..batched import FEWEST_ROWS, FLAT, LaggedModel
from .lookup import create_estimator

# The parts of scikit-learn that are known to answer each row without regard to the others in the call.
ROW_BY_ROW = (
    "decomposition._pca", "discriminant_analysis", "ensemble", "linear_model", "naive_bayes", "neighbors",
    "neural_network", "pipeline", "preprocessing", "svm", "tree",
)  # fmt: skip


@dataclass(frozen=True)
class Fitted:
    """An estimator with the scaling of its window. A regressor's target is scaled too."""

    model: Any
    input_mean: np.ndarray
    input_scale: np.ndarray
    target_mean: float
    target_scale: float
    method: str
    converged: bool

    def answer(self, inputs: np.ndarray) -> np.ndarray:
        output = getattr(self.model, self.method)((inputs - self.input_mean) / self.input_scale)
        output = output[:, 1] if self.method == "predict_proba" else np.ravel(output)
        return self.target_mean + self.target_scale * output


class LaggedEstimator(LaggedModel):
    """What `Sklearn` and its preset share. A subclass says which estimator to use in `build`."""

    def build(self) -> Any:
        raise NotImplementedError

    def validate(self) -> None:
        self._template = template = self.build()
        self.kind = "score" if is_classifier(template) else "return"
        methods = ("predict_proba", "decision_function") if self.kind == "score" else ()
        self._method = next((name for name in methods if hasattr(template, name)), "predict")
        self._row_by_row = _is_row_by_row(template)

    def fit(self, past: Bars) -> FitNotes:
        rows, count = self.training_rows(past), len(past.symbols)
        self._fits: list[Fitted | None] = [None] * count
        if self.pooled:
            inputs, targets = rows.pooled()
            self._fits = [self._try_fit(inputs, targets, past.rng(), len(targets))] * count
        else:
            for column in np.flatnonzero(past.listed[-1]).tolist():
                rng = past.rng(past.symbols[column])
                self._fits[column] = self._try_fit(*rows.of(column), rng, rows.targets.shape[1])
        return {
            "failed": [fit is None for fit in self._fits],
            "unconverged": [fit is not None and not fit.converged for fit in self._fits],
        }

    def keeps_bars_apart(self) -> bool:
        return super().keeps_bars_apart() and self._row_by_row

    def bar_inputs(self, past: Bars) -> np.ndarray:
        return np.where(past.universe[-1][:, None], super().bar_inputs(past), np.nan)

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        answers, ready = np.full(inputs.shape[:2], np.nan), ~np.isnan(inputs[:, :, 0])
        served = [(self._fits[0], slice(None))] if self.pooled else zip(self._fits, range(len(self._fits)))
        with warnings.catch_warnings(action="ignore"):
            for fit, columns in served:
                if fit is not None and (rows := ready[:, columns]).any():
                    answers[:, columns][rows] = fit.answer(inputs[:, columns][rows])
        answers[np.isinf(answers)] = np.nan
        return Forecast(answers - 0.5, answers) if self._method == "predict_proba" else Forecast(answers)

    def _try_fit(
        self, inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator, full_rows: int
    ) -> Fitted | None:
        """None where these rows cannot be fitted; an error where `full_rows` of plain noise cannot either."""
        if len(targets) < FEWEST_ROWS or targets.std() < FLAT:
            return None
        if self.kind == "score" and np.count_nonzero(targets > 0) in (0, len(targets)):
            return None
        try:
            return self._fit(inputs, targets, rng)
        except ValueError, ArithmeticError:
            pass
        try:
            self._fit(rng.standard_normal((full_rows, self.lags)), rng.standard_normal(full_rows), rng)
        except ValueError as error:
            if _is_sklearns(self._template):  # a user's own estimator keeps its traceback
                raise UserError(f"{type(self._template).__name__} cannot be fitted. {error}") from None
            raise
        return None

    def _fit(self, inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Fitted | None:
        model = clone(self._template)
        for name, value in model.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{name: int(rng.integers(2**31))})
        mean, scale = inputs.mean(axis=0), inputs.std(axis=0)
        scale[scale < FLAT] = 1.0
        if self.kind == "return":
            shift, stretch = targets.mean(), targets.std()
            labels = (targets - shift) / stretch
        else:
            shift, stretch = (-0.5 if self._method == "predict" else 0.0), 1.0
            labels = (targets > 0).astype(int)
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.fit((inputs - mean) / scale, labels)
            converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in caught or ())
            fit = Fitted(model, mean, scale, shift, stretch, self._method, converged)
            return fit if np.isfinite(fit.answer(inputs[-1:])).all() else None


class Sklearn(LaggedEstimator):
    """Any scikit-learn regressor or classifier on lagged returns, per symbol or pooled."""

    estimator: Any = "LinearRegression"

    def build(self) -> Any:
        return create_estimator(self.estimator)


class GBM(LaggedEstimator):
    """Gradient-boosted trees on lagged returns, pooled over the universe."""

    pooled: bool = True
    trees: Count = 100
    depth: Count = 3
    learning_rate: Positive = 0.05
    leaf: Count = 20

    cacheable = True

    def build(self) -> Any:
        return HistGradientBoostingRegressor(
            max_iter=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            min_samples_leaf=self.leaf,
            early_stopping=False,  # its random split would mix a day's symbols between training and test
        )


def _is_sklearns(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")


def _is_row_by_row(part: Any) -> bool:
    """False if any part is the user's own, which might scale a bar by the later bars of the same call."""
    if isinstance(part, dict | list | tuple):
        return all(map(_is_row_by_row, part.values() if isinstance(part, dict) else part))
    if type(part).__module__.startswith(tuple(f"sklearn.{name}" for name in ROW_BY_ROW)):
        return _is_row_by_row(part.get_params(deep=False)) if hasattr(part, "get_params") else False
    return part is None or isinstance(part, str | int | float | np.number)
