import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nextbar import UserError
from nextbar.feeds.load import load_data
from nextbar.feeds.sources.simulated import simulate


def table(**columns):
    return pd.DataFrame(
        columns, index=pd.bdate_range("2024-01-02", periods=len(next(iter(columns.values()))))
    )


def stock(seed=0, bars=500):
    market = simulate(1, bars, seed)
    return pd.DataFrame({name: market[name][:, 0] for name in market.fields}, index=market.dates)


def with_split(frame, row, ratio):
    frame = frame.copy()
    frame.iloc[row:] *= [ratio if name == "volume" else 1 / ratio for name in frame]
    return frame


@pytest.mark.parametrize("names", [("split", "dividend"), ("Stock Splits", "Dividends")])
@pytest.mark.parametrize("split", [[1, 2, 1], [0, 2, 0], [None, 0.5, None], ["", "2:1", ""]])
def test_a_split_or_dividend_does_not_move_a_holding(names, split):
    frame = table(close=[100, 50, 49], volume=[10, 20, 20], **dict(zip(names, (split, [0, 0, 1]))))
    bars = load_data(frame).bars
    assert_allclose(bars.close[:, 0], 100)
    assert_array_equal(bars.raw_close[:, 0], [100, 50, 49])
    assert_allclose(bars.volume * bars.close, [[1000], [1000], [980]])


def test_an_adjusted_close_scales_the_other_prices_and_the_events_are_not_applied_again():
    frame = table(open=[98, 51], high=[104, 52], close=[100, 50], adj_close=[40, 40], split=[1, 2])
    bars = load_data(frame).bars
    assert_allclose(np.c_[bars.open, bars.high, bars.close], [[39.2, 41.6, 40], [40.8, 41.6, 40]])
    assert bars.fields == ("open", "high", "close", "raw_close")


def test_a_bar_without_a_close_keeps_its_open():
    bars = load_data(table(open=[10, 12, 10], close=[10, 0, 10], adj_close=[5, 0, 5])).bars
    assert_array_equal(bars.open[:, 0], [5, 6, 5])


def test_raw_opens_are_not_mixed_with_an_adjusted_close():
    frame = stock().rename(columns={"close": "adj_close"})
    assert "open" in load_data(frame).bars.fields
    data = load_data(frame.assign(adj_close=frame["adj_close"] * 0.9))
    assert "open" not in data.bars.fields and "Left out the opens" in " ".join(data.notes)


def test_each_symbol_is_adjusted_by_its_own_columns():
    frames = {
        "A": table(close=[100, 50], adj_close=[25, 25]),
        "B": table(close=[100, 50], split=[1, 2]),
        "C": table(close=[7, 7]),
    }
    assert_allclose(load_data(frames).bars.close, [[25, 100, 7]] * 2)


def test_an_event_on_a_day_without_a_price_is_not_lost():
    bars = load_data(table(close=[100, None, 49], split=[1, 2, 1], dividend=[0, 1, 0])).bars
    assert_allclose(bars.close[:, 0], [100, 100])


def test_prices_that_include_their_events_are_left_alone():
    frame = stock()
    paid, split = np.where(np.arange(500) % 63 == 9, 0.3, 0), np.where(np.arange(500) == 200, 4.0, 0)
    data = load_data(frame.assign(**{"Dividends": paid, "Stock Splits": split}))
    assert_array_equal(data.bars.close[:, 0], frame["close"])
    assert "The prices already include 1 split and 8 dividends." in data.notes
    assert "raw_close" not in data.bars.fields
    assert_array_equal(load_data(frame.assign(split=split)).bars.close[:, 0], frame["close"])
    assert_array_equal(load_data(frame.assign(dividend=paid), adjusted=True).bars.close[:, 0], frame["close"])


def test_a_column_of_running_factors_is_refused():
    with pytest.raises(UserError, match="split on most bars"):
        load_data(stock().assign(split_factor=0.25))


@pytest.mark.parametrize("seed", range(6))
def test_events_give_the_holders_return_and_later_ones_leave_the_past_alone(seed):
    rng = np.random.default_rng(seed)
    true = stock(seed)["close"]
    split = np.where(rng.random(500) < 0.01, rng.choice([2, 3, 1.5, 0.1], 500), 1.0)
    payout = np.where(rng.random(500) < 0.02, 0.006, 0.0)
    raw = true / np.cumprod(split * (1 + payout))
    frame = pd.DataFrame({"close": raw, "split": split, "dividend": raw * payout})
    close = load_data(frame).bars.close[:, 0]
    assert_allclose(close / close[0], true / true.iloc[0], rtol=1e-10)
    for rows in (2, 100, 333):
        assert_array_equal(load_data(frame[:rows]).bars.close[:, 0], close[:rows])


@pytest.mark.parametrize("ratio", [2, 3, 7, 20, 1.5, 0.1])
def test_an_unadjusted_split_stops_the_run(ratio):
    frame = with_split(stock(), 300, ratio)
    with pytest.raises(UserError, match=rf"XYZ .*% on {frame.index[300]:%Y-%m-%d}.*--adjusted"):
        load_data({"XYZ": frame})
    flagged = load_data({"XYZ": frame}, adjusted=True).flagged
    assert flagged.to_numpy().tolist() == [[frame.index[300], "XYZ", pytest.approx(1 / ratio, rel=0.03)]]


def test_with_closes_only_a_fall_to_a_whole_fraction_stops_the_run():
    with pytest.raises(UserError, match="-51% on 2024-01-04"):
        load_data(table(close=[100, 100, 49, 50]))
    for close in (55, 42, 200):
        assert load_data(table(close=[100, 100, close, close])).flagged.empty


def test_a_crash_is_not_a_split():
    heavy, sliding, intraday = (with_split(stock(), 300, 2) for _ in range(3))
    day = heavy.index[300]
    heavy.loc[day, "volume"] *= 20
    sliding.loc[day:, "close"] *= 0.8
    sliding.loc[day + pd.Timedelta(days=1) :, "open"] *= 0.8
    intraday.loc[day, "open"] *= 1.9
    assert all(load_data(frame).flagged.empty for frame in (heavy, sliding, intraday))


def test_a_rare_flag_is_listed_and_does_not_stop_the_run():
    closes = simulate(30, 1100, seed=1).frame()
    closes.iloc[500:, 3] *= 0.5 * closes.iloc[499, 3] / closes.iloc[500, 3]
    assert list(load_data(closes).flagged["symbol"]) == ["S03"]  # one in 126 symbol-years
    with pytest.raises(UserError, match="S03"):
        load_data(closes.iloc[:, :20])  # one in 84


def test_survivors_and_stale_opens():
    closes = simulate(12, 60).frame()
    assert load_data(closes).survivors
    closes.iloc[30:, 0] = np.nan
    assert not load_data(closes).survivors
    assert load_data(table(open=[9, 10, 11.5, 12, 12.5], close=[10, 11, 12, 13, 14])).stale_opens == 0.5


def test_an_average_price_is_adjusted_with_the_others():
    bars = load_data(table(close=[100, 50], adj_close=[50, 50], VWAP=[101, 51])).bars
    assert_allclose(bars["VWAP"][:, 0], [50.5, 51])
