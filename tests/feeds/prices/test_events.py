"""Raw prices beside any kind of adjustment column give the holder's return, and adjusted ones stay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nextbar import UserError
from nextbar.feeds.load import load_data

BARS = 400


def market(seed=0, events=((60, 1.008), (130, 1.25), (190, 1.01), (260, 0.2), (330, 1.012))):
    """A holder's value, the raw close, and the factor between them."""
    true = 40 * np.exp(np.random.default_rng(seed).normal(0, 0.012, BARS).cumsum())
    steps = np.ones(BARS)
    for row, step in events:
        steps[row] = step
    frame = pd.DataFrame(
        {"true": true, "step": steps}, pd.bdate_range("2021-03-01", periods=BARS, name="date")
    )
    return frame.assign(factor=steps.cumprod(), close=true / steps.cumprod())


def returns(prices):
    return np.diff(np.log(np.ravel(prices)))


COLUMNS = {
    "adj_factor": lambda m: m.factor * 7.3,
    "CFACPR": lambda m: m.factor.iloc[-1] / m.factor,
    "复权因子": lambda m: m.factor / m.factor.iloc[-1],
    "AdjustmentFactor": lambda m: 1 / m.step,
    "backAdjustFactor": lambda m: m.factor.where(m.step != 1).fillna({m.index[0]: 1}),
    "pre_close": lambda m: m.close.shift() / m.step,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", COLUMNS)
def test_a_factor_or_previous_close_gives_the_holders_return(name, seed):
    m = market(seed)
    frame = m[["close"]].assign(open=m.close * 1.001, **{name: COLUMNS[name](m)})
    data = load_data(frame)
    assert_allclose(data.bars.close[:, 0], m.true, rtol=1e-9)
    assert_allclose(data.bars.open[:, 0], m.true * 1.001, rtol=1e-9)
    assert data.bars.fields == ("open", "close", "raw_close") and name in data.columns.values()
    for rows in (2, 61, 131, 300):
        assert_array_equal(load_data(frame[:rows]).bars.close, data.bars.close[:rows])
    as_given = load_data(frame, adjusted=True)
    assert_array_equal(as_given.bars.close[:, 0], m.close)
    assert name not in as_given.columns.values()


@pytest.mark.parametrize("name", ["adj_factor", "Faktor"])
@pytest.mark.parametrize("step", [1.1, 1.4, 3, 0.8, 0.1])
@pytest.mark.parametrize("power", [1, -1])
def test_the_jump_shows_whether_to_multiply_divide_or_leave(name, step, power):
    m = market(events=[(200, step)])
    for close in (m.close, m.true):
        bars = load_data(pd.DataFrame({"close": close, name: m.factor**power})).bars
        assert_allclose(bars.close[:, 0], m.true, rtol=1e-9)


def test_later_events_that_contradict_the_first_stop_the_run():
    m = market(events=[(60, 1.004), (130, 1.2), (200, 1.25)])
    frame = pd.DataFrame({"close": m.true, "adj_factor": m.factor})
    with pytest.raises(UserError, match=r"'adj_factor'.*--adjusted"):
        load_data(frame)
    m = market(events=[(20, 1.003), *((row, 1.05) for row in range(60, BARS, 40))])
    paid = m.close * (m.step - 1)
    with pytest.raises(UserError, match=r"'dividend'.*--adjusted"):
        load_data(pd.DataFrame({"close": m.true, "dividend": paid}))
    frame = pd.DataFrame({"Close": m.close, "Dividends": paid, "Stock Splits": 0})
    with pytest.raises(UserError, match="--columns dividend='Dividends'"):
        load_data(frame)
    assert_allclose(load_data(frame, columns={"dividend": "Dividends"}).bars.close[:, 0], m.true)


def test_an_event_in_two_columns_counts_once():
    m = market()
    split, small = m.step.where(abs(m.step - 1) > 0.1, 1), abs(m.step - 1) < 0.1
    frame = m[["close"]].assign(dividend=(m.close * (m.step - 1)).where(small, 0), split=split)
    for more in (
        {"adj_factor": m.factor},
        {"adj_factor": split.cumprod()},
        {"adj_factor": m.factor, "preclose": m.close.shift() / m.step},
    ):
        assert_allclose(load_data(frame.assign(**more)).bars.close[:, 0], m.true, rtol=1e-9)


def test_a_previous_close_shows_missing_rows():
    m = market(events=[])
    frame = m[["close"]].assign(prev_close=m.close.shift())
    rise = m.index[m.close.diff() > 0.3][0]
    with pytest.raises(UserError, match=r"'prev_close'.*Rows may be missing"):
        load_data(frame.drop(rise))


def test_intraday_bars_beside_the_previous_days_close():
    hours = pd.date_range("2024-02-05", periods=72, freq="h")
    close = pd.Series(20 + np.arange(72) / 100, hours)
    frame = pd.DataFrame(
        {"close": close, "preclose": close.resample("D").last().shift().reindex(hours).ffill()}
    )
    assert_array_equal(load_data(frame).bars.close[:, 0], close)


@pytest.mark.parametrize("factor", [True, False])
def test_crsp(load, factor):
    m = market()
    splits = m.step.where(abs(m.step - 1) > 0.1, 1).cumprod()
    total = m.true.pct_change().round(6).astype(object).fillna("C")
    rows = pd.DataFrame({"PERMNO": 88001, "date": m.index.strftime("%Y%m%d"), "TICKER": "ABC", "RET": total})
    rows = rows.assign(PRC=m.close * np.resize([1, 1, -1], BARS), VOL=500, RETX=0.0, BID=1.5, ASK=1.6)
    data = load(rows.assign(CFACPR=1 / splits) if factor else rows)
    assert_allclose(data.bars.close[:, 0], m.true, rtol=1e-5)
    assert_allclose(data.bars.raw_close[:, 0], m.close)


@pytest.mark.parametrize("vendor", ["neither", "splits", "splits, raw cash", "both"])
def test_dividends_beside_an_unadjusted_close(vendor):
    m = market(events=[(50, 1.08), (120, 1.03), *[(200, 4)] * (vendor != "neither"), (300, 1.02)])
    later_split = np.where((np.arange(BARS) < 200) & (vendor != "neither"), 4, 1)
    paid = (m.close * (m.step - 1)).where(m.step < 2, 0)
    close = m.true if vendor == "both" else m.close / later_split
    cash = paid if vendor in ("splits, raw cash", "both") else paid / later_split
    bars = load_data(pd.DataFrame({"close": close, "dividends": cash, "closeunadj": m.close})).bars
    assert_allclose(returns(bars.close), returns(m.true), atol=1e-12)
    assert_array_equal(bars.raw_close[:, 0], m.close)


@pytest.mark.parametrize(
    ("role", "column"),
    [
        ("factor", lambda m: m.factor * 3),
        ("factor", lambda m: 1 / m.factor),
        ("split", lambda m: m.step.where(m.step != 1)),
        ("dividend", lambda m: m.close * (m.step - 1)),
        ("adj_close", lambda m: m.true),
        ("prev_close", lambda m: m.close.shift() / m.step),
    ],
)
def test_a_column_of_unknown_name_that_explains_the_jumps_stops_the_run(role, column):
    m = market(events=[(100, 1.12), (250, 1.2)])
    frame = m[["close"]].assign(Oikaisu=column(m))
    with pytest.raises(UserError, match=rf"'Oikaisu' explains.*--columns {role}='Oikaisu'"):
        load_data(frame)
    assert_allclose(load_data(frame, columns={role: "Oikaisu"}).bars.close[:, 0], m.true)
    assert "Oikaisu" in load_data(frame, adjusted=True).bars.fields


def test_a_column_of_returns_that_knows_of_an_event_stops_the_run():
    m = market(events=[(100, 1.12)])
    frame = m[["close"]].assign(pct_chg=(m.true.pct_change() * 100).round(2))
    with pytest.raises(UserError, match=r"'pct_chg'.*--returns percent"):
        load_data(frame)
    assert_allclose(load_data(frame, returns="percent").bars.close[:, 0], m.true, rtol=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_ordinary_extra_inputs_are_no_events(seed):
    rng, m = np.random.default_rng(seed), market(seed, events=[(150, 1.15)])  # a real fall
    rare = rng.random(BARS) < 0.02
    extras = {
        "factor": rng.normal(size=BARS),
        "value_factor": rng.uniform(0.5, 2, BARS // 20).repeat(20),
        "rating": rng.integers(1, 6, BARS // 40).repeat(40),
        "eps": np.where(rare, rng.uniform(0.5, 3, BARS), np.nan),
        "earnings_day": rare * 1.0,
        "mean": m.close.rolling(5, min_periods=1).mean(),
        "return": m.close.pct_change().shift(-1),
        "log_return": np.log(m.close).diff(),
        "Change %": m.close.pct_change().round(4),
    }
    bars = load_data(m[["close"]].assign(**extras)).bars
    assert bars.fields == ("close", *extras)
    assert_array_equal(bars.close[:, 0], m.close)


def test_opens_that_drift_from_an_adjusted_close_are_not_dropped_in_hindsight():
    m = market(events=[(100, 1.1)])
    frame = pd.DataFrame({"open": m.close, "adj_close": m.true})
    assert "open" in load_data(frame[:90]).bars.fields
    with pytest.raises(UserError, match="--columns open=none"):
        load_data(frame)
    assert "open" not in load_data(frame, columns={"open": "none"}).bars.fields


def test_one_odd_day_does_not_outweigh_other_symbols():
    usual, odd = market(events=[(row, 1.04) for row in (20, 50, 80)]), market(1, events=[(100, 1.08)])
    odd.loc[odd.index[100] :, ["true", "close"]] *= 1.08  # good news hides the dividend
    frames = {
        name: m[["close"]].assign(dividend=m.close * (m.step - 1)) for name, m in (("A", usual), ("B", odd))
    }
    assert_allclose(load_data(frames).bars.close, np.c_[usual.true, odd.true])


def test_a_previous_close_that_ignores_a_split_does_not_vouch_for_the_prices():
    close = market(events=[(100, 2)]).close
    with pytest.raises(UserError, match="seems not to be adjusted for splits"):
        load_data(pd.DataFrame({"close": close, "prev_close": close.shift()}))
