import lightgbm
import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar import Bars
from nextbar.signals.boosting import Lightgbm
from nextbar.signals.estimator import GBM, Sklearn
from nextbar.signals.linear import Ridge

DATES, SYMBOLS, TRAIN = pd.bdate_range("2020", periods=600), [f"S{n:02}" for n in range(40)], 400


def planted(edge):
    """The next return follows the product of two inputs, which no line can see. A third is noise."""
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.standard_normal((4, 600, 40))
    returns = 0.01 * (noise + edge * np.roll(np.abs(a) * np.sign(b) * np.sign(a + 0.5), 1, axis=0))
    returns += rng.normal(0, 0.01, (600, 1))
    return Bars(DATES, SYMBOLS, {"close": np.exp(returns.cumsum(axis=0)), "a": a, "b": b, "c": c})


def quality(signal, bars):
    result = nextbar.backtest(signal, bars, train=TRAIN, refit="never", jobs=1)
    return result.summary["forecast_quality"], result


def test_a_planted_edge_is_found_as_well_as_by_hand():
    bars = planted(0.2)
    table = pd.DataFrame({name: bars.frame(name).stack() for name in "abc"})
    ranks = bars.frame("returns").shift(-1).rank(axis=1, pct=True).stack()
    training, validation, later = (slice(*DATES[ends]) for ends in ([1, 318], [320, 399], [400, 598]))
    model = lightgbm.LGBMRegressor(
        learning_rate=0.05,
        n_estimators=300,
        min_child_samples=100,
        early_stopping_round=30,
        verbose=-1,
        n_jobs=1,
    ).fit(
        table.loc[training], ranks.loc[training], eval_X=table.loc[validation], eval_y=ranks.loc[validation]
    )
    said = pd.Series(model.predict(table.loc[later]), table.loc[later].index).unstack()
    by_hand = said.corrwith(ranks.loc[later].unstack(), axis=1, method="spearman").mean()
    found, result = quality(Lightgbm(inputs="a,b,c", label="rank"), bars)
    assert by_hand > 0.1
    assert found["rank_ic"] == pytest.approx(by_hand, rel=0.02)
    assert 10 < result.fits["trees"][0] < 300
    assert result.summary["fits"] == {"fitted": 1, "failed": 0, "unconverged": 0}
    assert 0 < found["quantile_returns"][-1] < 0.01  # returns, not ranks


def test_noise_stops_the_boosting_early_and_shows_no_edge():
    found, result = quality(Lightgbm(inputs="a,b,c", label="zscore"), planted(0))
    assert result.fits["trees"][0] < 30 and abs(found["rank_ic"]) < 0.03


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Lightgbm, {"trees": 10}),
        (GBM, {"trees": 10}),
        (Ridge, {"pooled": True}),
        (Ridge, {}),
        (Sklearn, {"estimator": "DecisionTreeRegressor(max_depth=3)"}),
    ],
)
def test_importances_name_the_input_that_matters(kind, values):
    shares = kind(inputs="a,b,edge=Abs(a)*Sign(b)*Sign(a+0.5),c", **values).fit(planted(1))["importances"]
    assert shares.idxmax() == "edge" and shares.sum() == pytest.approx(1)
