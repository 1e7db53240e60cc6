import numpy as np
import pandas as pd
import pytest

from nextbar.analyzers.returns.drawdowns import worst_drawdowns
from nextbar.analyzers.returns.performance import empyrical


def found(*equity):
    return worst_drawdowns(np.array(equity, dtype=float), pd.date_range("2020-01-01", periods=len(equity)))


def test_a_worked_example():
    assert [list(each.values()) for each in found(100, 100, 90, 50, 80, 100, 200, 150, 160)] == [
        [-0.5, "2020-01-02", "2020-01-04", "2020-01-06", 2, 2],
        [-0.25, "2020-01-07", "2020-01-08", None, 1, None],
    ]


def test_flat_rising_and_ruined_curves():
    assert found(1) == found(1, 2, 3) == found(1, 1 - 1e-15, 1) == []
    assert [(each["depth"], each["trough"]) for each in found(1, 2, 0, 0)] == [(-1, "2020-01-03")]


@pytest.mark.parametrize("seed", range(5))
def test_they_agree_with_empyrical_and_do_not_overlap(seed):
    returns = np.random.default_rng(seed).normal(0.002, 0.02, 600)
    equity = pd.Series(np.cumprod(np.r_[1, 1 + returns]), pd.date_range("2020-01-01", periods=601))
    worst = found(*equity)
    assert worst[0]["depth"] == pytest.approx(empyrical.max_drawdown(returns))
    for each in worst:
        during = equity[each["peak"] : each["recovery"]]
        assert during.iloc[0] == equity[: each["peak"]].max() > during.iloc[1:-1].max()
        assert during.min() == equity[each["trough"]] == pytest.approx(during.iloc[0] * (1 + each["depth"]))
    assert len({each["peak"] for each in worst}) == len(worst) > 1
