"""scikit-learn's regressors and classifiers as learners, and a preset."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
lazy from sklearn.base import clone, is_classifier
lazy from sklearn.ensemble import HistGradientBoostingRegressor
lazy from sklearn.exceptions import ConvergenceWarning

from ...core.errors import UserError
from ...core.limits import Count, Positive
from ..base import FitNotes, Forecast
from ..inputs.rows import Rows
from ..lagged import LaggedModel
from ..learner import importances
from .lookup import create_estimator
from .validation import final_step, fit_by_date, splits_at_random

# The parts of scikit-learn that are known to answer each row without regard to the others in the call.
ROW_BY_ROW = (
    "decomposition._pca", "discriminant_analysis", "ensemble", "linear_model", "naive_bayes", "neighbors",
    "neural_network", "pipeline", "preprocessing", "svm", "tree",
)  # fmt: skip
BOOSTERS = ("lightgbm.", "xgboost.")  # so do these libraries


class LaggedEstimator(LaggedModel):
    """What `Sklearn` and its preset share. A subclass says which estimator to use in `build`."""

    def build(self) -> Any:
        raise NotImplementedError

    def validate(self) -> None:
        self._template = template = self.build()
        self._classifies = is_classifier(template)
        methods = ("predict_proba", "decision_function") if self._classifies else ()
        self._method = next((name for name in methods if hasattr(template, name)), "predict")
        self._row_by_row = _is_row_by_row(template)
        if self.inputs is not None and splits_at_random(template):
            raise UserError(
                f"{type(final_step(template)).__name__} stops early on a random split, which would share "
                "dates with its training rows. Turn that off, or use histogram boosting or lightgbm."
            )

    def _own_kind(self) -> Any:
        return "score" if self._classifies else "return"

    def answers_rows_apart(self) -> bool:
        return (
            self._row_by_row if type(self).answer is LaggedEstimator.answer else super().answers_rows_apart()
        )

    def learn(self, rows: Rows) -> FitNotes:
        """A failure where these rows cannot be fitted; an error if a full window of noise cannot either."""
        if self._classifies and np.count_nonzero(rows.labels > 0) in (0, len(rows)):
            return {"failed": True}
        try:
            return self._fit(rows)
        except ValueError, ArithmeticError:
            pass
        try:
            self._fit(self._noise_like(rows))
        except ValueError as error:
            if _is_sklearns(self._template):  # a user's own estimator keeps its traceback
                raise UserError(f"{type(self._template).__name__} cannot be fitted. {error}") from None
            raise
        return {"failed": True}

    def answer(self, rows: Rows) -> np.ndarray | Forecast:
        with warnings.catch_warnings(action="ignore"):
            answers = self._answers(rows.inputs)
        answers[np.isinf(answers)] = np.nan
        return Forecast(answers - 0.5, answers) if self._method == "predict_proba" else answers

    def _answers(self, inputs: np.ndarray) -> np.ndarray:
        output = np.asarray(getattr(self.model, self._method)(inputs), dtype=float)
        return self._shift + self._stretch * (
            output[:, 1] if self._method == "predict_proba" else output.ravel()
        )

    def _noise_like(self, rows: Rows) -> Rows:
        reach, bars = self._label.reach, rows.bars
        if not self.pooled:
            bars = np.arange(len(rows.calendar) - reach - (0 if self._formulas else self.lags - 1))
        return replace(
            rows,
            bars=bars,
            columns=np.zeros_like(bars),
            read=lambda bars, _: rows.rng.standard_normal((len(bars), len(rows.names))),
            known=(rows.rng.standard_normal(len(bars)), bars + reach),
        )

    def _fit(self, rows: Rows) -> FitNotes:
        self.model = model = clone(self._template)
        for name, value in model.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{name: int(rows.rng.integers(2**31))})
        for part in (model, *model.get_params().values()):
            _quiet_and_on_one_thread(part)
        if self._classifies:
            self._shift, self._stretch = (-0.5 if self._method == "predict" else 0.0), 1.0
            labels = (rows.labels > 0).astype(int)
        else:
            self._shift, self._stretch = rows.labels.mean(), rows.labels.std()
            labels = (rows.labels - self._shift) / self._stretch
        last = rows.inputs[-1:].copy()
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit_by_date(model, rows, labels)
            unconverged = any(issubclass(warning.category, ConvergenceWarning) for warning in caught or ())
            if not np.isfinite(self._answers(last)).all():
                return {"failed": True}
        sizes = _sizes(model, len(rows.names))
        return {"unconverged": unconverged} | (
            {} if sizes is None else {"importances": importances(sizes, rows.names)}
        )


class Sklearn(LaggedEstimator):
    """Any scikit-learn regressor or classifier on lagged returns or formulas, per symbol or pooled."""

    estimator: Any = "LinearRegression"

    def build(self) -> Any:
        return create_estimator(self.estimator)


class GBM(LaggedEstimator):
    """Gradient-boosted trees on lagged returns or formulas, pooled over the universe."""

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


def _quiet_and_on_one_thread(part: Any) -> None:
    """LightGBM and XGBoost would take every core in each worker, and LightGBM prints at each fit."""
    if type(part).__module__.startswith(BOOSTERS) and hasattr(part, "get_params"):
        given = part.get_params()
        quiet = (
            {"verbose": -1} if "num_leaves" in given and not {"verbose", "verbosity"} & given.keys() else {}
        )
        part.set_params(n_jobs=given["n_jobs"] or 1, **quiet)


def _sizes(model: Any, inputs: int) -> np.ndarray | None:
    """How much each input counts, where the estimator says so and no earlier step has mixed them."""
    last = final_step(model)
    if last is not model and not all(hasattr(step, "scale_") for _, step in model.steps[:-1]):
        return None
    if trees := getattr(last, "_predictors", None):  # histogram boosting has no public account of its splits
        nodes = np.concatenate([tree.nodes for each in trees for tree in each])
        splits = nodes[nodes["is_leaf"] == 0]
        return np.bincount(splits["feature_idx"], splits["gain"], inputs)
    for name in ("feature_importances_", "coef_"):
        if np.size(sizes := getattr(last, name, ())) == inputs:
            return np.ravel(sizes)
    return None


def _is_sklearns(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")


def _is_row_by_row(part: Any) -> bool:
    """False if any part is the user's own, which might scale a bar by the later bars of the same call."""
    if isinstance(part, dict | list | tuple):
        return all(map(_is_row_by_row, part.values() if isinstance(part, dict) else part))
    if type(part).__module__.startswith((*BOOSTERS, *(f"sklearn.{name}" for name in ROW_BY_ROW))):
        return _is_row_by_row(part.get_params(deep=False)) if hasattr(part, "get_params") else False
    return part is None or isinstance(part, str | int | float | np.number)
