import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nextbar import Bars, UserError, evaluate
from nextbar.feeds.sources.simulated import simulate
from nextbar.screens import values
from nextbar.screens.settings import EVALUATE_SETTINGS, SCREEN_SETTINGS, EvaluateOptions, ScreenOptions

BARS = simulate(4, 80, late=0.3, gaps=0.03)


def with_fields(**extra):
    return Bars(BARS.dates, BARS.symbols, {name: BARS[name] for name in BARS.fields} | extra)


def test_a_row_for_each_price_and_a_column_for_each_formula():
    table = evaluate(["Mean($close, 5)", "price = close"], BARS, start="2010-02-01", end="2010-03")
    close = BARS.frame().rename_axis(columns="symbol")
    expected = {"Mean($close, 5)": close.rolling(5, min_periods=1).mean(), "price": close}
    expected = pd.DataFrame({name: wide["2010-02":"2010-03"].stack() for name, wide in expected.items()})
    pd.testing.assert_frame_equal(table, expected.dropna(subset="price"), rtol=1e-14)


def test_named_sets():
    assert evaluate("alpha158", BARS).shape[1] == 158
    assert evaluate("basic", end=2006).iloc[-1].notna().all()  # the sample has only closes


def test_only_a_very_large_table_is_stored_in_single_precision(monkeypatch):
    assert evaluate("close", BARS)["close"].dtype == "float64"
    assert evaluate("close * 1e40", BARS, dtype=np.float32).isna().all(axis=None)
    monkeypatch.setattr(values, "MOST_DOUBLE_BYTES", 100)
    assert evaluate("close", BARS)["close"].dtype == "float32"
    assert evaluate("close", BARS, dtype="float64")["close"].dtype == "float64"


def test_extra_inputs_by_a_plain_spelling():
    bars = with_fields(**{"Mkt-RF": np.arange(80.0), "yield": np.ones(80), "höhe": np.ones(80)})
    assert evaluate("mkt_rf + $yield + Höhe", bars).iloc[-1, 0] == 81


def test_vwap_is_the_datas_or_else_the_typical_price():
    typical = evaluate(["vwap", "(high + low + close) / 3"], BARS)
    assert typical.iloc[:, 0].equals(typical.iloc[:, 1])
    assert (evaluate("vwap == open", with_fields(VWAP=BARS.open)) == 1).all(axis=None)
    with pytest.raises(UserError, match="vwap of S01 lies away"):
        evaluate("vwap", with_fields(vwap=BARS.open * [1, 2, 1, 1]))


def test_the_benchmark_is_an_index_or_the_universe_in_equal_weights():
    bars = simulate(4, 30)
    gains = bars.frame().pct_change()
    for benchmark, expected in ((None, gains.mean(axis=1)), ("S02", gains["S02"])):
        table = evaluate({"gain": "benchmark / Ref(benchmark, 1) - 1"}, bars, benchmark=benchmark)
        assert_allclose(table["gain"].unstack()["S00"], expected, atol=1e-14)


def test_groups_come_from_a_table():
    sectors = pd.DataFrame({"symbol": BARS.symbols, "sector": ["oil", "oil", "oil", "food"]})
    last = evaluate("GroupRank(close)", simulate(4, 9), groups=sectors).iloc[-4:, 0]
    assert [*sorted(last[:3]), last.iloc[3]] == [1 / 3, 2 / 3, 1, 1]


def test_a_setting_of_trading_is_refused():
    with pytest.raises(UserError, match="Unknown setting 'rule'"):
        evaluate("close", BARS, rule="A")


def test_type_checkers_know_every_setting():
    assert {"data", *EvaluateOptions.__annotations__} == set(EVALUATE_SETTINGS)
    assert {"data", *ScreenOptions.__annotations__} == set(SCREEN_SETTINGS)
