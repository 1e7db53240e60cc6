from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nextbar
from nextbar import Signal, UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS

MARKET = simulate(3, 120)


@dataclass(frozen=True)
class Shape:
    width: int = 1


class Holder(Signal):
    model: Any = make_pipeline(StandardScaler(), Ridge())
    options: Any = {"rate": 1, "deep": {"size": 2}}  # noqa: RUF012
    shape: Any = Shape()
    days: int = 1

    def predict(self, past):
        return past.returns[-1] + self.model[-1].alpha * 1e-3


def forecasts(*arguments, **settings):
    return nextbar.backtest(*arguments, train=60, refit=30, **settings).record.forecasts.value


def test_parts_are_set_on_a_copy():
    made = Holder(**{"model.ridge.alpha": "3", "options.deep.size": "5", "shape.width": 4})
    assert (made.model[-1].alpha, made.options, made.shape) == (3, {"rate": 1, "deep": {"size": 5}}, Shape(4))
    assert (Holder.model[-1].alpha, Holder.options["deep"]) == (1, {"size": 2})
    assert made.changed({"options.rate": 7}).options == {"rate": 7, "deep": {"size": 5}}


@pytest.mark.parametrize("estimator", ["Ridge", "Ridge(alpha=9)", Ridge, Ridge(alpha=9)])
@pytest.mark.parametrize("key", ["estimator.alpha", "signal.estimator.alpha", "sklearn.estimator.alpha"])
def test_an_estimator_takes_parts_however_it_is_given(estimator, key):
    found = forecasts("sklearn", MARKET, set={key: "500", "estimator": estimator})
    np.testing.assert_array_equal(found, forecasts("sklearn", MARKET, set={"estimator": Ridge(alpha=500)}))


def test_text_nests_and_members_go_by_name():
    values = {"estimator": "BaggingRegressor(estimator=Ridge())", "estimator.estimator.solver": "svd"}
    assert SIGNALS.create("sklearn", values).build().estimator.solver == "svd"
    members = SIGNALS.create("ensemble", {"members.reversal.days": "3"}).members
    assert members == ("momentum", "reversal(days=3)", "ar")


def test_a_config_file_holds_the_parts_of_a_default_object(tmp_path):
    found = forecasts(Holder, MARKET, set="model.ridge.alpha=8", out=tmp_path / "run")
    np.testing.assert_array_equal(forecasts(Holder, MARKET, config=tmp_path / "run"), found)
    np.testing.assert_allclose(found - forecasts(Holder, MARKET), 0.007)


def test_a_study_varies_them():
    settings = {"train": 60, "refit": 30}
    found = nextbar.study("sklearn,ar", MARKET, set=["estimator=Ridge", "estimator.alpha=1,500"], **settings)
    single = nextbar.backtest("sklearn", MARKET, set="estimator=Ridge(alpha=500)", **settings)
    assert found.settings["estimator.alpha"].dropna().tolist() == [1, 500]
    assert found.results["total_return"][1] == pytest.approx(single.summary["total_return"])


@pytest.mark.parametrize(
    ("signal", "key", "message"),
    [
        (Holder, "model.ridge.alfa", "Did you mean 'ridge.alpha'"),
        (Holder, "modle.alpha", "Did you mean 'model'"),
        (Holder, "days.alpha", "days is 1, which has no parts"),
        (Holder, "shape.height", "Unknown parameter of shape 'height'"),
        ("ensemble", "members.ridge.alpha", "They are: momentum, reversal, ar"),
        ("sklearn", "estimator.alfa", "alfa"),
    ],
)
def test_mistakes_are_named(signal, key, message):
    with pytest.raises(UserError, match=message):
        forecasts(signal, MARKET, set={key: 1})
