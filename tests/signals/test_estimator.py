import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import ExtraTreeRegressor

from nextbar import Bars, PluginError, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.estimator import GBM, Sklearn
from nextbar.signals.linear import Ridge
from nextbar.signals.walk.walk_forward import forecast

pytestmark = pytest.mark.filterwarnings("error")

BARS = simulate(4, 200, seed=1, gaps=0.04)


def run(signal, bars=BARS, train=150, refit="never", jobs=1):
    return forecast(signal, bars, plan(bars, train, refit), jobs)


def with_close(close, members=None):
    return Bars(BARS.dates[: len(close)], BARS.symbols[: close.shape[1]], {"close": close}, members)


def rows_by_pandas(column, lags, horizon=1):
    """Inputs and targets in the first window, and the inputs on each later bar with a price."""
    returns = pd.Series(BARS.returns[:, column]).dropna()
    inputs = pd.concat([returns.shift(lag) for lag in reversed(range(lags))], axis=1).dropna()
    targets = returns.loc[:150].rolling(horizon).sum().shift(-horizon).iloc[lags - 1 :].dropna()
    return inputs.loc[targets.index].to_numpy(), targets.to_numpy(), inputs.loc[150:].to_numpy()


def known(values):
    return values[~np.isnan(values)]


@pytest.mark.parametrize("horizon", [1, 5])
def test_ridge_matches_a_pipeline_on_rows_aligned_by_pandas(horizon):
    result = run(Ridge(lags=3, horizon=horizon))
    assert (result.kind, result.horizon) == ("return", horizon)
    for column in range(4):
        inputs, targets, later = rows_by_pandas(column, 3, horizon)
        model = make_pipeline(StandardScaler(), linear_model.Ridge(100)).fit(inputs, targets)
        np.testing.assert_allclose(known(result.value[:, column]), model.predict(later), atol=1e-13)


def test_a_pooled_classifier_matches_one_pipeline_on_all_symbols():
    result = run(Sklearn(estimator="LogisticRegression(class_weight=balanced)", lags=3, pooled=True))
    inputs, targets, later = zip(*(rows_by_pandas(column, 3) for column in range(4)))
    model = make_pipeline(StandardScaler(), linear_model.LogisticRegression(class_weight="balanced"))
    model.fit(np.vstack(inputs), np.concatenate(targets) > 0)
    np.testing.assert_allclose(known(result.prob_up[:, 2]), model.predict_proba(later[2])[:, 1], atol=1e-9)
    np.testing.assert_array_equal(result.value, result.prob_up - 0.5)
    assert result.kind == "score"


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("alpha", [0, 1, 100])
def test_ridge_matches_scikit_learns_through_gaps_late_listings_and_flat_prices(pooled, alpha):
    close = BARS.close.copy()
    close[:20, 1], close[:, 2] = np.nan, 50.0
    ours, theirs = (
        run(signal, with_close(close), train=100, refit=30)
        for signal in (
            Ridge(alpha=alpha, pooled=pooled, horizon=2),
            Sklearn(estimator=linear_model.Ridge(alpha), pooled=pooled, horizon=2),
        )
    )
    assert np.isfinite(ours.value).sum() > 200
    np.testing.assert_allclose(ours.value, theirs.value, atol=1e-13)
    pd.testing.assert_frame_equal(ours.fits, theirs.fits)


class OneBarAtATime(Sklearn):
    def predict(self, past):
        return super().predict(past)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(
    "estimator", ["RandomForestClassifier(n_estimators=3)", "SVR", "KNeighborsRegressor"]
)
def test_answering_many_bars_at_once_changes_no_forecast(estimator, pooled):
    together, apart = (kind(estimator=estimator, pooled=pooled) for kind in (Sklearn, OneBarAtATime))
    assert together.answers_rows_apart() and not apart.keeps_bars_apart()
    np.testing.assert_allclose(run(together).value, run(apart).value, atol=1e-15)


class CentresItsRows(linear_model.LinearRegression):
    def predict(self, X):
        return super().predict(X) - X.mean()


@pytest.mark.parametrize(
    "estimator",
    [
        CentresItsRows(),
        make_pipeline(StandardScaler(), CentresItsRows()),
        make_pipeline(FunctionTransformer(lambda X: X - X.mean()), linear_model.Ridge()),
    ],
)
def test_an_estimator_that_mixes_the_rows_of_a_call_is_never_given_a_later_bar(estimator):
    whole, cut = (run(Sklearn(estimator=estimator), bars).value for bars in (BARS, BARS[:170]))
    np.testing.assert_array_equal(whole[:20], cut)


@pytest.mark.parametrize(
    "given",
    [
        "DecisionTreeRegressor(max_depth=2, criterion=absolute_error)",
        "sklearn.tree.DecisionTreeRegressor(max_depth=2,criterion='absolute_error')",
        "BaggingRegressor(estimator=DecisionTreeRegressor(max_depth=2, criterion=absolute_error))",
    ],
)
def test_text_names_an_estimator_and_its_parameters(given):
    model = Sklearn(estimator=given).build()
    tree = getattr(model, "estimator", model)
    assert (type(tree).__name__, tree.max_depth, tree.criterion) == (
        "DecisionTreeRegressor",
        2,
        "absolute_error",
    )


def test_an_estimator_can_come_from_a_file(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass\n")
    np.testing.assert_allclose(run(Sklearn(estimator=f"{file}:Mine(alpha=100)")).value, run(Ridge()).value)
    with pytest.raises(UserError, match="Ridge, Mine"):
        Sklearn(estimator=str(file))


def test_what_an_object_has_already_learnt_is_dropped():
    used = linear_model.SGDRegressor(warm_start=True, max_iter=2).set_params(tol=None)
    clean = run(Sklearn(estimator=used), BARS[:155]).value
    used.fit(np.eye(10), np.arange(10))
    np.testing.assert_array_equal(run(Sklearn(estimator=used), BARS[:155]).value, clean)


def test_random_estimators_follow_the_seed_and_ignore_other_symbols_and_later_bars():
    signal = Sklearn(estimator=make_pipeline(ExtraTreeRegressor(max_depth=3)))
    together = run(signal, refit=20).value
    alone = Bars(BARS.dates[:180], BARS.symbols[2:3], {"close": BARS.close[:180, 2:3]})
    np.testing.assert_array_equal(run(signal, alone, refit=20).value[:, 0], together[:30, 2])
    assert not np.allclose(known(run(signal, BARS.seeded(1), refit=20).value), known(together))


@pytest.mark.parametrize("signal", [Ridge(pooled=True), GBM(trees=5)])
def test_pooled_training_leaves_out_symbols_outside_the_universe(signal):
    members = np.tile([True, True, True, False], (200, 1))
    values = run(signal, with_close(BARS.close, members)).value
    np.testing.assert_array_equal(values[:, :3], run(signal, with_close(BARS.close[:, :3])).value)
    assert not np.allclose(known(values[:, :3]), known(run(signal).value[:, :3]))


def test_only_a_pooled_model_forecasts_a_new_listing_before_the_next_refit():
    close = BARS.close.copy()
    close[:30, 3] = np.nan
    waiting, pooled = (run(Ridge(pooled=pooled), with_close(close)).value[:, 3] for pooled in (False, True))
    assert (len(known(waiting)), len(known(pooled[:30]))) == (0, 0)
    assert len(known(pooled)) > 10


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, inputs, labels):
        self.side_ = np.sign(inputs[labels == 1, -1].mean())
        return self

    def predict(self, inputs):
        return (inputs[:, -1] * self.side_ > 0).astype(int)


@pytest.mark.parametrize(
    "signal",
    [
        Ridge(),
        GBM(trees=30, lags=3),
        Sklearn(estimator="RidgeClassifier", pooled=True),
        Sklearn(estimator=LabelsOnly, pooled=True),
    ],
)
def test_a_planted_edge_is_found_and_noise_shows_none(signal):
    for planted, low, high in [(0.0, 0.46, 0.54), (0.4, 0.57, 0.7)]:
        bars = simulate(10, 800, seed=2, autocorrelation=planted, drift=0)
        hits = np.sign(run(signal, bars, 500).value[:-1]) == np.sign(bars.returns[501:])
        assert low < hits.mean() < high


def test_trees_find_a_pattern_that_a_line_cannot():
    returns = np.random.default_rng(3).normal(0, 0.01, (700, 4))
    for bar in range(1, 700):
        returns[bar] += np.where(abs(returns[bar - 1]) > 0.008, 0.006, -0.006)
    bars = Bars(pd.date_range("2020", periods=700), "ABCD", {"close": np.exp(returns.cumsum(axis=0))})
    trees, line = (
        np.corrcoef(run(signal, bars, 500).value[:-1].ravel(), returns[501:].ravel())[0, 1]
        for signal in (GBM(), Ridge(pooled=True))
    )
    assert line < 0.15 < 0.4 < trees


class Brittle(RegressorMixin, BaseEstimator):
    def __init__(self, limit=6):
        self.limit = limit

    def fit(self, inputs, targets):
        if abs(targets).max() > self.limit:
            raise np.linalg.LinAlgError("singular")
        return self

    def predict(self, inputs):
        return inputs[:, -1]


def test_constant_prices_and_a_numerical_error_fail_one_symbol_each():
    close = BARS.close.copy()
    close[:, 0] = 5.0
    close[100:, 1] *= 10
    result = run(Sklearn(estimator=Brittle), with_close(close))
    assert result.fits.loc[0, ["fitted", "failed"]].tolist() == [2, 2]
    assert np.isnan(result.value).all(axis=0).tolist() == [True, True, False, False]


def test_a_classifier_that_saw_one_class_fails():
    close = BARS.close.copy()
    close[:, 0] = np.arange(1, 201)
    assert run(Sklearn(estimator="GaussianNB"), with_close(close)).fits.failed[0] == 1


def test_a_users_estimator_that_never_works_keeps_its_traceback():
    with pytest.raises(PluginError, match="LinAlgError: singular"):
        run(Sklearn(estimator=Brittle(limit=0)))


def test_unconverged_fits_are_counted_without_a_warning():
    assert run(Sklearn(estimator="Lasso(alpha=0.001, max_iter=1)")).fits.unconverged[0] == 4


@pytest.mark.parametrize(
    ("signal", "values", "message"),
    [
        (Sklearn, {"estimator": "Laso"}, "Did you mean 'Lasso'"),
        (Sklearn, {"estimator": "sklearn.svm.Nothing"}, "Cannot import"),
        (Sklearn, {"estimator": "math.sqrt(x=1)"}, "BaseEstimator"),
        (Sklearn, {"estimator": "sklearn.cluster.KMeans"}, "regressor or classifier"),
        (Sklearn, {"estimator": 3}, "regressor or classifier"),
        (Sklearn, {"estimator": "Lasso(0.1)"}, "name=value"),
        (Sklearn, {"estimator": "Lasso(alfa=1)"}, "alfa"),
        (Sklearn, {"estimator": "Lasso(alpha=-1)"}, "Lasso cannot be fitted.*'alpha'"),
        (Ridge, {"alpha": -1}, "alpha must be"),
        (Ridge, {"lags": 0}, "lags must be"),
        (Ridge, {"horizon": 0}, "horizon must be"),
        (Ridge, {"lags": 145}, "Raise --train"),
        (GBM, {"trees": 0}, "trees must be"),
        (GBM, {"learning_rate": 0}, "learning_rate must be"),
    ],
)
def test_mistakes_get_a_clear_message(signal, values, message):
    with pytest.raises(UserError, match=message):
        run(signal(**values))
