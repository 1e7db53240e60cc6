import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate


def test_rank_ic_by_horizon_matches_pandas_through_gaps_and_ties():
    bars = simulate(9, 150, seed=5, gaps=0.1, late=0.3, autocorrelation=0.3)
    formula = {"formula": "Sum(Sign(returns), 4)"}
    result = nextbar.backtest("formula", bars, set=formula, horizon=3, train=20)
    found = result.summary["forecast_quality"]
    said = result.forecasts.pivot(index="date", columns="symbol", values="forecast")
    assert list(found["rank_ic_by_horizon"]) == ["1", "2", "3", "5", "10", "21"]
    assert found["rank_ic_by_horizon"]["3"] == found["rank_ic"]
    for horizon, ic in found["rank_ic_by_horizon"].items():
        came = (
            bars.frame().apply(lambda close, h=int(horizon): close.dropna().shift(-h) / close).loc[said.index]
        )
        enough = (said + came).count(axis=1) >= 5
        assert ic == pytest.approx(said[enough].corrwith(came[enough], axis=1, method="spearman").mean())


def test_one_symbol_is_ranked_over_time_and_a_short_period_has_no_long_horizon():
    bars = simulate(1, 40, seed=1)
    found = nextbar.backtest("reversal", bars, train=20).summary["forecast_quality"]["rank_ic_by_horizon"]
    close = pd.Series(np.log(bars.close[:, 0]))
    assert found["5"] == pytest.approx((-close.diff(5))[20:].corr(-close.diff(-5), method="spearman"))
    assert found["21"] is None
