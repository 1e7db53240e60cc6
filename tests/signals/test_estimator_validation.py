"""An estimator's own cross-validation and early stopping."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nextbar import Bars, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.estimator import Sklearn
from nextbar.signals.walk.walk_forward import forecast

PRICES = simulate(4, 160, seed=1)
BARS = Bars(PRICES.dates, PRICES.symbols, {"close": PRICES.close, "bar": np.arange(160.0)})
HORIZON = 5


def fitted(estimator, **values):
    signal = Sklearn(
        **{"inputs": "bar,returns", "pooled": True} | values, estimator=estimator, horizon=HORIZON
    )
    signal.fit(BARS)
    return signal


@pytest.mark.parametrize("inputs", ["bar,returns", None])
@pytest.mark.parametrize(
    ("estimator", "count"),
    [
        (linear_model.LassoCV(cv=TimeSeriesSplit(3), alphas=2), 3),
        (linear_model.RidgeCV(), 5),
        (make_pipeline(StandardScaler(), linear_model.RidgeCV(cv=2)), 2),
        (GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}, cv=KFold(4, shuffle=True)), 4),
    ],
)
def test_cross_validation_goes_by_date_and_is_purged(estimator, count, inputs):
    model = fitted(estimator, inputs=inputs).model
    splits = (model[-1] if hasattr(model, "steps") else model).cv
    bars = np.repeat(np.arange(155), 4) if inputs else np.tile(np.arange(10, 155), 4)
    assert len(splits) == count
    for training, validation in splits:
        assert bars[training].max() + HORIZON + 1 == bars[validation].min()
    assert bars[validation].max() == 154


def test_stacking_gets_splits_that_cover_every_row():
    model = fitted(StackingRegressor([("line", linear_model.Ridge())], cv=3)).model
    assert np.concatenate([validation for _, validation in model.cv]).tolist() == list(range(620))


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_early_stopping_watches_the_last_dates(library, piped, monkeypatch):
    module = pytest.importorskip(library)
    estimator = {
        "sklearn": lambda: HistGradientBoostingRegressor(early_stopping=True, validation_fraction=0.2),
        "lightgbm": lambda: module.LGBMRegressor(early_stopping_round=3),
        "xgboost": lambda: module.XGBRegressor(early_stopping_rounds=3),
    }[library]()
    seen, fit = [], type(estimator).fit

    def watched(self, inputs, labels, **extras):
        held_out = extras["eval_set"][0][0] if library == "xgboost" else next(iter(extras.values()))
        seen.extend(np.unique(each[:, 0]) for each in (inputs, held_out))
        return fit(self, inputs, labels, **extras)

    watched.__wrapped__ = fit
    monkeypatch.setattr(type(estimator), "fit", watched)
    fitted(make_pipeline(StandardScaler(), estimator) if piped else estimator)
    training, validation = seen
    assert (len(training), len(validation)) == (119, 31)
    assert (validation[0] - training[-1]) / (training[1] - training[0]) == pytest.approx(HORIZON + 1)


@pytest.mark.parametrize(
    "estimator", ["MLPRegressor(early_stopping=True)", "GradientBoostingRegressor(n_iter_no_change=3)"]
)
def test_early_stopping_that_takes_no_split_is_refused(estimator):
    with pytest.raises(UserError, match="random split"):
        fitted(estimator)


@pytest.mark.parametrize("estimator", ["lightgbm.LGBMRegressor", "xgboost.XGBClassifier"])
def test_boosting_libraries_answer_many_bars_in_one_quiet_call(estimator, monkeypatch, capfd):
    pytest.importorskip(estimator.partition(".")[0])
    signal, calls = Sklearn(estimator=f"{estimator}(n_estimators=3)", pooled=True), []
    answers = Sklearn._answers
    monkeypatch.setattr(
        Sklearn, "_answers", lambda self, inputs: calls.append(len(inputs)) or answers(self, inputs)
    )
    forecast(signal, BARS, plan(BARS, 100, "never"))
    assert calls[-1] == 60 * 4 and capfd.readouterr().out == ""
