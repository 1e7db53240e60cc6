"""Making an estimator's own cross-validation and early stopping go by date."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.utils.validation import has_fit_parameter

from ..inputs.rows import Rows

FOLDS = 5
VALIDATION = 0.2
AUTO_ROWS = 10_000  # above this, scikit-learn's histogram boosting stops early unasked
PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")


def fit_by_date(model: Any, rows: Rows, labels: np.ndarray) -> None:
    """Fits `model` in place, on purged splits wherever it would make its own."""
    last, inputs = final_step(model), rows.inputs
    if (names := _validation_names(last, len(rows))) is not None:
        share = getattr(last, "validation_fraction", None)
        training, validation = rows.held_out(share if isinstance(share, float) else VALIDATION)
        rows, held_out = rows[training], (inputs[validation], labels[validation])
        inputs, labels = inputs[training], labels[training]
    for part in _given_all_rows(model):
        if "cv" in (parameters := part.get_params(deep=False)) and not isinstance(
            cv := parameters["cv"], str
        ):
            count = (
                cv
                if isinstance(cv, int)
                else len(cv)
                if isinstance(cv, list)
                else getattr(cv, "n_splits", FOLDS)
            )
            part.set_params(cv=rows.splits(count, forward=not _predicts_every_row(part)))
    if names is None:
        model.fit(inputs, labels)
        return
    if last is not model and len(model) > 1:
        inputs = model[:-1].fit_transform(inputs, labels)
        held_out = model[:-1].transform(held_out[0]), held_out[1]
    extras = dict(zip(names, held_out)) if names else {"eval_set": [held_out], "verbose": False}
    last.fit(inputs, labels, **extras)


def final_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def splits_at_random(model: Any) -> bool:
    """Whether it stops early on rows of its own choosing, and takes no others."""
    last = final_step(model)
    asked = getattr(last, "early_stopping", getattr(last, "n_iter_no_change", None))
    return bool(asked) and hasattr(last, "validation_fraction") and not has_fit_parameter(last, "X_val")


def _validation_names(model: Any, rows: int) -> tuple[str, ...] | None:
    """The keywords of `fit` for the rows that it stops early on, or none for a pair in `eval_set`."""
    parameters = model.get_params(deep=False)
    if has_fit_parameter(model, "X_val"):
        asked = parameters.get("early_stopping")
        stops = rows > AUTO_ROWS if asked == "auto" else asked
        return ("X_val", "y_val") if stops and parameters.get("validation_fraction", 1) else None
    if not (has_fit_parameter(model, "eval_set") and any(map(parameters.get, PATIENCE))):
        return None
    return ("eval_X", "eval_y") if has_fit_parameter(model, "eval_X") else ()


def _given_all_rows(model: Any) -> Iterator[Any]:
    """The parts that are fitted on the rows as they are, so that a split's places hold for them."""
    if not hasattr(model, "get_params"):
        return
    yield model
    name = type(model).__name__
    if isinstance(model, Pipeline) or name.startswith("Voting"):
        for _, part in model.steps if isinstance(model, Pipeline) else model.estimators:
            yield from _given_all_rows(part)
    elif name == "TransformedTargetRegressor":
        yield from _given_all_rows(model.regressor)


def _predicts_every_row(model: Any) -> bool:
    return type(model).__name__.startswith("Stacking") or getattr(model, "ensemble", None) is False
