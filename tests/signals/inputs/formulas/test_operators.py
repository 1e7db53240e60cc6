"""Each operator against pandas or a plain loop."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import nextbar
from nextbar import Bars
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.formulas import Formulas


def made(members=None, **fields):
    """The closes are all 1, unless they are given."""
    fields = {name: np.array(values, dtype=float).reshape(len(values), -1) for name, values in fields.items()}
    rows, symbols = shape = next(iter(fields.values())).shape
    dates = pd.date_range("2000-01-01", periods=rows, freq="min")
    return Bars(dates, [f"S{n:03}" for n in range(symbols)], {"close": np.ones(shape)} | fields, members)


def value(text, bars):
    return Formulas(text).grid(bars)[0]


RNG = np.random.default_rng(0)
X, Y = RNG.normal(3, 1, (2, 90, 4))
X[:, 1] = X[:, 1].round()  # ties
X[RNG.random(X.shape) < 0.15] = Y[RNG.random(X.shape) < 0.15] = nan
X[30:45, 2], X[:20, 3] = nan, nan
BARS = made(x=X, y=Y)


def line(window):
    known = np.flatnonzero(~np.isnan(window))
    return np.polyfit(known, window[known], 1) if len(known) > 1 else [nan, nan]


def r_squared(window):
    known = np.flatnonzero(~np.isnan(window))
    return np.corrcoef(known, window[known])[0, 1] ** 2 if np.ptp(window[known]) else nan


def weighted(window):
    known = np.flatnonzero(~np.isnan(window))
    return np.average(window[known], weights=known + 1)


def each(function):
    return lambda rolling: rolling.apply(function, raw=True)


WINDOWED = {
    **{
        name: getattr(pd.api.typing.Rolling, name.lower())
        for name in ["Mean", "Sum", "Std", "Var", "Max", "Min", "Count"]
    },
    "Skew": each(lambda w: pd.Series(w).skew() if np.nanstd(w) else nan),
    "Kurt": each(lambda w: pd.Series(w).kurt() if np.nanstd(w) else nan),
    "Med": lambda rolling: rolling.median(),
    "Rank": lambda rolling: rolling.rank(pct=True),
    "Mad": each(lambda w: np.nanmean(np.abs(w - np.nanmean(w)))),
    "IdxMax": each(lambda w: np.nanargmax(w) + 1),
    "IdxMin": each(lambda w: np.nanargmin(w) + 1),
    "WMA": each(weighted),
    "Slope": each(lambda w: line(w)[0]),
    "Resi": each(lambda w: w[-1] - np.polyval(line(w), len(w) - 1)),
    "Rsquare": each(r_squared),
}


@pytest.mark.parametrize("n", [4, 7, 22, 200])
@pytest.mark.parametrize("name", WINDOWED)
def test_windowed_operators(name, n):
    expected = WINDOWED[name](pd.DataFrame(X).rolling(n, min_periods=1))
    assert_allclose(
        value(f"{name}($x, {n})", BARS), expected, rtol=1e-9, atol=1e-7 if name == "Std" else 1e-11
    )


@pytest.mark.parametrize("n", [1, 2, 9, 30])
def test_operators_with_other_arguments(n):
    x = pd.DataFrame(X)
    expected = {f"Quantile(x, {n}, {q})": x.rolling(n, min_periods=1).quantile(q) for q in (0, 0.2, 0.75, 1)}
    expected |= {f"Ref(x, {n})": x.shift(n), f"Delta(x, {n})": x.diff(n)}
    expected |= {
        f"EMA(x, {n + 2})": x.ewm(span=n + 2).mean(),
        f"EMA(x, {0.3 / n})": x.ewm(alpha=0.3 / n).mean(),
    }
    for text, values in expected.items():
        assert_allclose(value(text, BARS), values, rtol=1e-12, err_msg=text)


@pytest.mark.parametrize("n", [2, 9, 30])
def test_pairs_use_the_bars_that_both_have(n):
    x, y = pd.DataFrame(X), pd.DataFrame(Y)
    assert_allclose(value(f"Cov(x, y, {n})", BARS), x.rolling(n, min_periods=1).cov(y), atol=1e-12)
    varies = (x + 0 * y).rolling(n, min_periods=1).std() > 2e-5
    expected = x.rolling(n, min_periods=1).corr(y).where(varies)
    assert_allclose(value(f"Corr(x, y, {n})", BARS), expected, atol=1e-7)


def test_elementwise_operators():
    bars = made(x=[2, -1, 0, nan, 3], y=[2, 4, 0, 1, 0])
    expected = {
        "x + y * 2 - 1": [5, 6, -1, nan, 2],
        "Sub(Add(x, 1), Mul(y, +2))": [-1, -8, 1, nan, 4],
        "x / y": [1, -0.25, nan, nan, nan],
        "-x ** 2": [-4, -1, 0, nan, -9],
        "Power(x, 0) * Abs(x) * Sign(x)": [2, -1, 0, nan, 3],
        "x ** 0": [1, 1, 1, nan, 1],
        "Log(x)": [np.log(2), nan, nan, nan, np.log(3)],
        "Greater(x, y)": [2, 4, 0, nan, 3],
        "Less(x, y)": [2, -1, 0, nan, 0],
        "x > y": [0, 0, 0, 0, 1],
        "x >= y": [1, 0, 1, 0, 1],
        "x < y": [0, 1, 0, 0, 0],
        "x <= y": [1, 1, 1, 0, 0],
        "x == y": [1, 0, 1, 0, 0],
        "x != y": [0, 1, 0, 0, 1],
        "(x > 0) & (y > 0)": [1, 0, 0, 0, 0],
        "(x > 0) | (y > 0)": [1, 1, 0, 1, 1],
        "~(x > 0)": [0, 1, 1, 1, 0],
        "Not(x)": [0, 0, 1, nan, 0],
        "If(x, y, 7)": [2, 4, 7, nan, 0],
        "If(x > 0, x, y)": [2, 4, 0, 1, 3],
        "1e300 * 1e300 * y": [nan] * 5,
    }
    for text, values in expected.items():
        assert_allclose(value(text, bars)[:, 0], values, rtol=1e-15, err_msg=text)


def test_operators_across_symbols_see_only_members():
    rng = np.random.default_rng(1)
    x = np.where(rng.random((40, 30)) < 0.1, nan, rng.normal(size=(40, 30)).round(1))
    group = np.where(rng.random(x.shape) < 0.1, nan, rng.integers(5, 9, x.shape))
    members = rng.random(x.shape) < 0.8
    members[3] = False
    bars = made(members, x=x, group=group)
    cells = pd.DataFrame({"x": np.where(members, x, nan).ravel(), "group": group.ravel()})
    cells["row"] = cells.index // 30
    day, sector = cells.groupby("row")["x"], cells.groupby(["row", "group"])["x"]
    expected = {
        "CsRank(x)": day.rank(pct=True),
        "CsMean(x)": day.transform("mean").where(members.ravel()),
        "CsDemean(x)": cells["x"] - day.transform("mean"),
        "CsZScore(x)": (cells["x"] - day.transform("mean")) / day.transform("std"),
        "CsWinsorize(x)": cells["x"].clip(day.transform("quantile", 0.01), day.transform("quantile", 0.99)),
        "CsWinsorize(x, 0.2)": cells["x"].clip(
            day.transform("quantile", 0.2), day.transform("quantile", 0.8)
        ),
        "GroupRank(x)": sector.rank(pct=True),
        "GroupDemean(x)": cells["x"] - sector.transform("mean"),
    }
    for text, values in expected.items():
        assert_allclose(value(text, bars).ravel(), values, atol=1e-12, err_msg=text)


def test_the_two_kinds_nest():
    bars = simulate(9, 120, late=0.3)
    close = bars.frame()
    inner = close.diff(2).rank(axis=1, pct=True).rolling(10, min_periods=1).std().shift(3) + close.diff(2)
    expected = inner.sub(inner.mean(axis=1), axis=0).rolling(4, min_periods=1).mean()
    text = "Mean(CsDemean(Ref(Std(CsRank(Delta(close, 2)), 10), 3) + Delta(close, 2)), 4)"
    assert_allclose(value(text, bars), expected, atol=1e-7)


def test_a_late_listing_has_the_values_that_it_would_have_alone():
    bars = simulate(2, 150)
    fields = {name: bars[name].copy() for name in bars.fields}
    for values in fields.values():
        values[:70, 1] = nan
    alone = Bars(bars.dates[70:], ["S01"], {name: values[70:, 1:] for name, values in fields.items()})
    formulas = Formulas(["alpha158", "basic", "WMA(close, 9)", "EMA(close, 9)", "Mean(Count(close, 3), 9)"])
    late = formulas.grid(Bars(bars.dates, bars.symbols, fields))
    assert_array_equal(late[:, 70:, 1:], formulas.grid(alone))


def test_flat_prices_give_exact_answers():
    bars = made(close=np.r_[np.linspace(50, 90, 30), np.full(400, 0.1)])
    for text in ("Mean", "WMA", "EMA", "Med"):
        assert value(f"close - {text}(close, 7)", bars)[-1] == 0
    for text in ("Std", "Mad", "Slope", "Resi"):
        assert (value(f"{text}(close, 7)", bars)[36:] == 0).all()
    for text in ("Rsquare(close, 7)", "Corr(close, close, 7)", "Skew(close, 7)", "CsZScore(close)"):
        assert np.isnan(value(text, bars)[36:]).all()
    assert np.isnan(value("Rsquare(close, 4)", made(close=50 + 1e-6 * np.arange(9)))).all()  # as in Qlib


@pytest.mark.parametrize("scale", [2.0**-27, 2.0**23])  # prices near 1e-6 and 1e9
def test_the_scale_of_prices_costs_no_digits(scale):
    close = simulate(3, 200).close
    free = ["Rsquare(close, 9)", "Skew(close, 9)", "Kurt(close, 9)", "Corr(close, Ref(close, 1), 9)"]
    ratios = [f"{name}(close, 9) / close" for name in ("Std", "Slope", "Resi", "Mad", "EMA", "WMA")]
    formulas = Formulas(free + ratios)
    assert_allclose(formulas.grid(made(close=close * scale)), formulas.grid(made(close=close)), rtol=1e-13)


def test_small_moves_of_a_huge_price_match_exact_fractions():
    close = 1e9 + np.random.default_rng(2).normal(0, 0.01, 40)
    last = [Fraction(each) for each in close[-21:]]
    deviations = [each - sum(last) / 21 for each in last]
    slope = sum(each * (time - 10) for time, each in enumerate(deviations)) / 770
    expected = [
        sum(d * d for d in deviations) / 20,
        sum(map(abs, deviations)) / 21,
        slope,
        deviations[-1] - 10 * slope,
    ]
    formulas = Formulas([f"{name}(close, 21)" for name in ("Var", "Mad", "Slope", "Resi")])
    assert_allclose(formulas.table(made(close=close))[-1], np.array(expected, dtype=float), rtol=1e-12)


def test_nothing_builds_up_over_a_million_bars():
    rng = np.random.default_rng(3)
    close = 1e9 * np.exp(np.cumsum(rng.normal(-35e-6, 0.001, 1_000_000)))  # falls to about 1e-6
    windows = sliding_window_view(close[-2000:], 30)
    expected = {
        "Mean(close, 30)": windows.mean(axis=1),
        "Std(close, 30)": windows.std(axis=1, ddof=1),
        "Med(close, 30)": np.median(windows, axis=1),
        "Rsquare(close, 30)": [r_squared(window) for window in windows],
        "EMA(close, 30)": pd.Series(close).ewm(span=30).mean()[-len(windows) :],
    }
    found = Formulas(list(expected)).table(made(close=close))[-len(windows) :]
    assert_allclose(found.T, list(expected.values()), rtol=1e-9)


def test_alpha158_matches_qlib(real_data):
    theirs = pd.read_parquet(real_data / "alpha158_qlib.parquet")
    ours = nextbar.evaluate(
        "alpha158", real_data / "us500.parquet", symbols=["AAPL", "ABT"], start=2020, end=2020
    )
    assert list(ours.columns) == list(theirs.columns)
    assert list(ours.index) == list(theirs.index)
    assert_allclose(ours, theirs, atol=2e-5)  # Qlib keeps prices as float32
