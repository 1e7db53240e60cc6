"""Making a scikit-learn estimator from what the user gave: an object, a class, or text."""

import pkgutil
from importlib import import_module
from typing import Any

lazy from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
lazy from sklearn.utils import all_estimators

from ...core.errors import UserError, unknown
from ...core.plugins.user_files import import_file, split_file_spec
from ...core.values import split_call

USUAL_PARTS = ("linear_model", "tree", "svm", "neighbors", "ensemble")  # importing them all takes seconds


def create_estimator(given: Any) -> Any:
    """An unfitted regressor or classifier, so that nothing that `given` has learnt can leak into a run."""
    if isinstance(given, str):
        given = _from_text(given)
    elif isinstance(given, type):
        given = _construct(given, {})
    if not (isinstance(given, BaseEstimator) and (is_regressor(given) or is_classifier(given))):
        raise UserError(
            f"estimator must be a scikit-learn regressor or classifier, such as Lasso, not {given!r:.80}. "
            "A class of your own needs RegressorMixin or ClassifierMixin, and then BaseEstimator."
        )
    return clone(given)


def _from_text(text: str) -> Any:
    name, values = split_call(text)
    nested = {key: _from_text(v) for key, v in values.items() if isinstance(v, str) and v.endswith(")")}
    return _construct(_find_class(name), values | nested)


def _find_class(name: str) -> Any:
    if file := split_file_spec(name):
        classes = {key: value for key, value in vars(import_file(file[0])).items() if isinstance(value, type)}
        if file[1] not in classes:
            raise UserError(
                f"Name a class in {file[0]}, as in {file[0]}:CLASS. It has: {', '.join(classes)}."
            )
        return classes[file[1]]
    if "." in name:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(
                f"Cannot import the estimator '{name}': {error}. Check its spelling and that it is installed."
            ) from None
    for part in USUAL_PARTS:
        if isinstance(found := getattr(import_module(f"sklearn.{part}"), name, None), type):
            return found
    classes = dict(all_estimators(["regressor", "classifier"]))
    if name not in classes:
        raise unknown("scikit-learn regressor or classifier", name, classes)
    return classes[name]


def _construct(kind: Any, values: dict[str, Any]) -> Any:
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise UserError(f"estimator must be a subclass of scikit-learn's BaseEstimator, not {kind!r:.80}.")
    try:
        return kind(**values)
    except TypeError as error:
        raise UserError(f"{error}. Give its parameters as in {kind.__name__}(name=value).") from None
