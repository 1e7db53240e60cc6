import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.stats import norm

from nextbar.analyzers.significance import Undefined
from nextbar.journal.review.alarm import CHANCE, PRIOR, Expectation, measured


def alarms(draw, measure="return", horizon=1, shift=0.0, backtest=250, runs=300):
    rng = np.random.default_rng(0)
    series = (draw(rng, backtest + 1000) for _ in range(runs))
    return [Expectation.of(x[:backtest], measure, horizon).first_alarm(x[backtest:] + shift) for x in series]


def overlapping(rng, size):
    return np.convolve(rng.standard_normal(size + 9), np.ones(10), "valid")


def test_the_limit_is_where_the_mixture_martingale_reaches_one_over_the_chance():
    limit = Expectation(0.0, 4.0, 1.0, 10**12).limits(np.zeros(50))[-1]
    weight = norm(scale=(PRIOR * 4.0) ** -0.5).pdf
    assert quad(lambda x: np.exp(x * limit - x * x * 4.0 * 50 / 2) * weight(x), -2, 2)[0] == approx(
        1 / CHANCE
    )


@pytest.mark.parametrize(
    ("draw", "horizon"),
    [
        (lambda rng, size: rng.standard_normal(size), 1),
        (lambda rng, size: rng.standard_t(3, size), 1),
        (lambda rng, size: rng.standard_normal(size) * np.where(np.arange(size) < 250, 1, 2), 1),
        (overlapping, 10),
    ],
    ids=["normal", "fat tails", "a wilder market", "overlapping"],
)
def test_a_thousand_looks_raise_few_false_alarms(draw, horizon):
    assert np.mean([at is not None for at in alarms(draw, "rank_ic", horizon)]) <= 2 * CHANCE


def test_a_real_change_is_found_and_a_steady_turnover_may_wobble():
    found = alarms(lambda rng, size: rng.standard_normal(size), shift=-0.5, backtest=1000, runs=50)
    assert None not in found and np.median(found) < 120
    assert Expectation(0.0, 1.0, 1.0, 1000).first_alarm(np.r_[np.zeros(5), -30]) == 5
    steady = Expectation.of(np.full(100, 2.0), "turnover")
    assert steady.first_alarm(np.full(500, 1.99)) is None and steady.first_alarm(np.full(500, 1.0)) < 15


def test_the_time_to_know_is_when_half_of_all_live_records_have_shown_the_gain():
    expected = Expectation(0.2, 1.0, 1.0, 1000)
    nothing, count = Expectation(0.0, 1.0, 1.0, 10**12), expected.values_to_know()
    lives = np.random.default_rng(0).normal(0.2, 1, (400, count))
    assert np.mean([live.sum() > nothing.limits(live)[-1] for live in lives]) == approx(0.5, abs=0.08)
    assert Expectation(-0.2, 1.0, 1.0, 1000).values_to_know() is None


def test_a_short_backtest_sets_no_limits():
    with pytest.raises(Undefined, match="60 bars"):
        Expectation.of(np.arange(59.0), "return")


def test_turnover_is_summed_from_one_rebalance_to_the_next():
    columns = {"turnover": [9, 1, 0.5, 0, 2], "followed_rebalance": [False, True, False, False, True]}
    track = pd.DataFrame(
        columns | {"date": [f"2024-01-0{day}" for day in range(1, 6)], "return": 0, "rank_ic": 0}
    )
    assert measured(track)["turnover"].tolist() == [1.5, 2]
