import numpy as np
import pytest

from nextbar.analyzers.forecasts.leaks import checked_columns, find_leak, implausible_profit, longer_returns
from nextbar.feeds.sources.simulated import simulate


def market(symbols=10, bars=1000, seed=0, **options):
    return simulate(symbols, bars, seed, **options).frame("returns")


def leak_in(forecasts, returns):
    realized = {horizon: returns.rolling(horizon).sum().shift(-horizon).to_numpy() for horizon in (1, 21)}
    return find_leak(np.asarray(forecasts, dtype=float), realized, list(returns))


def noise(returns):
    return np.random.default_rng(1).standard_normal(returns.shape)


CHEATS = {
    "the next return": lambda r: r.shift(-1),
    "only its sign": lambda r: np.sign(r.shift(-1)),
    "a wild rescaling": lambda r: np.exp(300 * r.shift(-1)),
    "hidden in noise": lambda r: r.shift(-1) + 0.03 * noise(r),
    "two bars early": lambda r: r.shift(-2),
    "next month's return": lambda r: r.rolling(21).sum().shift(-21),
    "a year's momentum, one bar early": lambda r: r.rolling(252).sum().shift(-1),
    "a slope that changes sign": lambda r: r.shift(-1).mul(np.sign(np.sin(np.arange(len(r)) / 20)), axis=0),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("symbols", [1, 10])
@pytest.mark.parametrize("cheat", CHEATS)
def test_a_look_at_the_future_is_caught(cheat, symbols, sign):
    returns = market(symbols, late=0.3 if symbols > 1 else 0)
    assert leak_in(sign * CHEATS[cheat](returns), returns)


def test_a_match_of_ranks_alone_is_caught(monkeypatch):
    returns = market()
    forecasts = -returns.shift(-1).rank(axis=1) + 1000 * noise(returns)[:, :1]
    assert "a rank correlation of -1.00" in leak_in(forecasts, returns)
    monkeypatch.setattr(
        "nextbar.analyzers.forecasts.leaks._leak", lambda subject, target, correlation: correlation
    )
    assert leak_in(forecasts, returns) == pytest.approx(-1)


def test_one_leaking_symbol_is_named():
    returns = market(30)
    forecasts = returns.assign(S17=returns["S17"].shift(-1))
    assert "for S17" in leak_in(forecasts, returns)


def test_two_weeks_are_enough_to_catch_a_perfect_match():
    returns = market(bars=11)
    assert leak_in(returns.shift(-1), returns)


@pytest.mark.parametrize(("symbols", "bars"), [(1, 6), (1, 30), (1, 450), (5, 25), (20, 130), (20, 450)])
def test_honest_forecasts_are_left_alone(symbols, bars):
    for seed in range(4):
        returns = market(symbols, bars, seed, autocorrelation=0.1, gaps=0.02)
        for forecasts in (returns, -returns.rolling(5).sum(), returns.cumsum(), returns * 0 + 1):
            assert leak_in(forecasts, returns) is None


def test_profits_that_nobody_earns_are_caught():
    returns = market(200, 300).iloc[1:]
    best = (returns.max(axis=1) - returns.mean(axis=1)).to_numpy()
    assert "beat their benchmark on 100%" in implausible_profit(best)
    assert "trailed" in implausible_profit(-best)
    excellent = noise(returns)[:, 0] + 4 / 252**0.5
    assert implausible_profit(excellent) is None


def test_a_huge_run_is_sampled_and_a_small_one_is_not():
    assert len(range(5000)[checked_columns(2500, 5000)]) in range(500, 801)
    assert len(range(500)[checked_columns(2800, 500)]) == 500
    assert len(range(1)[checked_columns(9_000_000, 1)]) == 1


@pytest.mark.parametrize("span", [2, 21, 29, 30, 99])
def test_longer_returns_are_sums_of_the_following_ones(span):
    following = market(2, 30).shift(-1)
    expected = following.rolling(span).sum().shift(1 - span).to_numpy()
    assert longer_returns(following.to_numpy(), span) == pytest.approx(expected, nan_ok=True)
