import numpy as np
import pytest

import nextbar
from nextbar import Bars
from nextbar.analyzers.forecasts.leaks import checked_columns, find_leak, implausible_profit
from nextbar.feeds.sources.simulated import simulate


def market(symbols=10, bars=1000, seed=0, **options):
    return simulate(symbols, bars, seed, **options).frame("returns")


def leak_in(forecasts, returns):
    close = np.exp(returns.fillna(0).cumsum()).where(returns.notna() | returns.shift(-1).notna())
    bars = Bars(returns.index, list(returns), {"close": close.to_numpy()})
    return find_leak(np.asarray(forecasts, dtype=float), bars, 252)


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
    assert "beat their benchmark on 100%" in implausible_profit(best, 252)
    assert "trailed" in implausible_profit(-best, 252)
    excellent = noise(returns)[:, 0] + 4 / 252**0.5
    assert implausible_profit(excellent, 252) is None


def test_a_huge_run_is_sampled_and_a_small_one_is_not():
    assert len(range(5000)[checked_columns(2500, 5000)]) in range(500, 801)
    assert len(range(500)[checked_columns(2800, 500)]) == 500
    assert len(range(1)[checked_columns(9_000_000, 1)]) == 1


def period_ends(close, unit):
    return close.groupby(close.index.to_period(unit))


SLOW = {
    "the month's return": lambda c: (
        period_ends(c, "M").transform("last") / period_ends(c, "M").transform("first")
    ),
    "the quarter's return": lambda c: (
        period_ends(c, "Q").transform("last") / period_ends(c, "Q").transform("first")
    ),
    "month ends interpolated": lambda c: period_ends(c, "M").tail(1).reindex(c.index).interpolate() - c,
    "the next 63 bars": lambda c: c.shift(-63) / c,
    "the next 126 bars": lambda c: c.shift(-126) / c,
    "a centred mean of 41": lambda c: c.rolling(41, center=True).mean() - c,
    "a centred mean of 201": lambda c: c.rolling(201, center=True).mean() - c,
}


@pytest.mark.parametrize("leak", SLOW)
def test_a_slow_leak_is_implausible(leak):
    close = simulate(30, 1260, seed=5).frame()
    found = nextbar.backtest(data=close, forecasts=SLOW[leak](close), rule="top-bottom", k=3).summary
    assert found["skill"] == "implausible"


@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_edge_with_a_sharpe_ratio_of_3_is_no_leak(seed):
    noise = market(30, 1260, seed).fillna(0)
    drift = np.random.default_rng(seed).standard_normal(30)
    drift = (drift - drift.mean()) / drift.std()
    earned = noise @ drift
    returns = noise + drift * (3 * earned.std() / 252**0.5 - earned.mean()) / 30
    assert leak_in(returns * 0 + drift, returns) is None
