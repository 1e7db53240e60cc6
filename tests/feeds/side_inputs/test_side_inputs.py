import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nextbar import Bars, UserError
from nextbar.feeds.benchmark import load_benchmark
from nextbar.feeds.load import load_data
from nextbar.feeds.side_inputs.given_forecasts import read_forecasts
from nextbar.feeds.side_inputs.holdings import read_holdings

DAYS = pd.bdate_range("2024-01-01", "2024-06-28")
HOURS = pd.date_range("2024-01-02", periods=96, freq="h")
NAN = np.nan


def flat(dates, symbols=("A", "B")):
    return Bars(dates, symbols, {"close": np.full((len(dates), len(symbols)), 10.0)})


def counting(dates, name="x"):
    return pd.Series(np.arange(len(dates)) + 100.0, dates, name=name)


def first_seen(values, dates, value):
    return dates[np.flatnonzero(values == value)[0]]


@pytest.mark.parametrize(
    ("bars", "stamps", "second_value_from"),
    [
        (DAYS, DAYS, "2024-01-02"),
        (DAYS, DAYS.tz_localize("Asia/Tokyo"), "2024-01-02"),
        (DAYS, DAYS + pd.Timedelta(hours=18), "2024-01-03"),
        (DAYS, pd.date_range("2024", periods=5, freq="MS"), "2024-02-29"),
        (DAYS, pd.date_range("2024", periods=5, freq="ME"), "2024-02-29"),
        (DAYS, pd.date_range("2023-10", periods=4, freq="QS"), "2024-04-01"),
        (DAYS, pd.date_range("2024", periods=9, freq="W-MON"), "2024-01-15"),
        (DAYS, pd.date_range("2024", periods=9, freq="W-SUN"), "2024-01-22"),
        (DAYS, pd.date_range("2024", periods=9, freq="W-FRI"), "2024-01-12"),
        (DAYS, pd.period_range("2024-01", periods=5, freq="M"), "2024-02-29"),
        (HOURS, DAYS[1:], "2024-01-04 00:00"),
        (HOURS, DAYS[1:] + pd.Timedelta(hours=9), "2024-01-04 08:00"),
        (DAYS, pd.date_range("2024", periods=5, freq="MS") - pd.Timedelta(hours=9), "2024-02-29"),
        (HOURS, HOURS, "2024-01-02 01:00"),
        (HOURS, HOURS[::4], "2024-01-02 07:00"),
        (
            pd.date_range("2024", periods=5, freq="MS"),
            pd.date_range("2024", periods=5, freq="MS"),
            "2024-02-01",
        ),
    ],
)
def test_a_feature_shows_only_once_it_is_known(bars, stamps, second_value_from):
    joined = load_data(flat(bars), features=counting(stamps)).bars["x"]
    assert first_seen(joined[:, 1], bars, 101) == pd.Timestamp(second_value_from)
    assert (np.diff(np.nan_to_num(joined[:, 0])) >= 0).all()


def test_a_monthly_column_beside_a_daily_one_waits_for_its_month():
    features = pd.concat(
        [counting(DAYS, "vix"), counting(pd.date_range("2024", periods=5, freq="MS"))], axis=1, sort=True
    )
    bars = load_data(flat(DAYS), features=features).bars
    assert_array_equal(bars["vix"][:, 0], counting(DAYS))
    assert first_seen(bars["x"][:, 0], DAYS, 100) == pd.Timestamp("2024-01-31")


def test_intraday_features_are_joined_across_zones_and_never_to_times_without_one():
    prices = counting(HOURS.tz_localize("America/New_York"))
    features = counting(prices.index.tz_convert("Asia/Tokyo"), "y")
    assert_array_equal(load_data(prices, features=features).bars["y"][:, 0], prices)
    with pytest.raises(UserError, match="time zone"):
        load_data(prices, features=counting(HOURS, "y"))


def test_features_for_each_symbol(file):
    expected = [[NAN, NAN], [1, NAN], [1, 2], [3, 2]]
    long = file("date,ticker,pe\n2024-01-02,A,1\n2024-01-03,B,2\n2024-01-04,A,3\n2024-01-04,Z,9\n")
    wide = file("date,B,A\n2024-01-02,,1\n2024-01-03,2,\n2024-01-04,,3\n", "pe.csv")
    for source in (long, wide):
        assert_array_equal(load_data(flat(DAYS[:4]), features=source).bars["pe"], expected)
    with pytest.raises(UserError, match="none of the data's symbols"):
        load_data(flat(DAYS, ["Q"]), features=long)
    with pytest.raises(UserError, match="row 3: 'high' in column 'pe'"):
        load_data(flat(DAYS), features=file("date,pe\n2024-01-02,1\n2024-01-03,high\n"))
    with pytest.raises(UserError, match="no value that is known"):
        load_data(flat(DAYS), features=file("date,pe\n2025-01-02,1\n"))


def test_other_columns_become_extra_inputs_and_never_replace_a_field(file):
    prices = file("date,close,Mood,returns,sector\n2024-01-02,10,-1,5,Tech\n2024-01-03,10,,6,Tech\n")
    bars = load_data(prices, features=counting(DAYS, "close")).bars
    assert bars.fields == ("close", "Mood", "extra_returns", "extra_close")
    assert_array_equal(np.c_[bars["Mood"], bars.returns, bars.close], [[-1, NAN, 10], [NAN, 0, 10]])


@pytest.mark.parametrize(
    "text",
    [
        "ticker,start_date,end_date\nA,,2024-01-03\nA,2024-01-05,\nBRK.B,2024-01-02,\nGONE,2020-01-01,2024-01-02\n"
        "OLD,2001-01-01,2002-01-01\n",
        'date,tickers\n2023-05-01,"A,GONE"\n2024-01-02,"A,BRK.B"\n2024-01-03,BRK.B\n2024-01-05,"A,BRK.B"\n',
    ],
)
def test_membership_sets_the_universe(file, text):
    data = load_data(flat(DAYS[:5], ["A", "BRK-B", "C"]), membership=file(text))
    assert data.bars.universe.T.tolist() == [[1, 1, 0, 0, 1], [0, 1, 1, 1, 1], [0] * 5]
    assert "1 of the 3 members in this period have no prices (GONE)" in " ".join(data.notes)
    assert_array_equal(load_data(data.bars, symbols=("A",)).bars.universe[:, 0], [1, 1, 0, 0, 1])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A,2024-01-01,soon", "row 2: 'soon'"),
        ("A,2024-02-01,2024-01-01", "row 2: A leaves on 2024-01-01, before"),
        ("A,01/02/2024,03/04/2024", "--date-format"),
        ("Z,2024-01-01,", "none of the data's symbols"),
    ],
)
def test_bad_membership_is_refused(file, rows, cause):
    with pytest.raises(UserError, match=cause):
        load_data(flat(DAYS), membership=file(f"symbol,start,end\n{rows}\n"))


@pytest.mark.parametrize("out", ["0", "False", "removed"])
def test_rows_that_say_a_symbol_is_out_are_not_taken_for_a_list_of_members(file, out):
    with pytest.raises(UserError, match=r"row 3: .* column 'state'"):
        load_data(flat(DAYS), membership=file(f"date,symbol,state\n2024-01-02,A,1\n2024-01-02,B,{out}\n"))


def test_a_benchmark_is_carried_over_holidays_but_not_far_past_its_end():
    label, level = load_benchmark(counting(DAYS[[2, 3, 5]], "IDX"), flat(DAYS[:12]))
    assert label == "IDX"
    assert_array_equal(level, [NAN, NAN, 100, 101, 101, 102, 102, 102, 102, 102, NAN, NAN])


def test_a_benchmark_of_another_bar_size_is_taken_at_each_close():
    starts, ends = (pd.date_range("2024", periods=5, freq=freq) for freq in ("MS", "BME"))
    assert first_seen(load_benchmark(counting(starts), flat(DAYS))[1], DAYS, 101) == pd.Timestamp(
        "2024-02-29"
    )
    assert_array_equal(load_benchmark(counting(DAYS), flat(starts))[1], counting(DAYS)[ends])
    assert_array_equal(load_benchmark(counting(starts), flat(ends))[1], counting(starts))
    assert_array_equal(load_benchmark(counting(HOURS), flat(DAYS[1:3]))[1], [123, 147])
    assert first_seen(load_benchmark(counting(DAYS), flat(HOURS))[1], HOURS, 101) == pd.Timestamp(
        "2024-01-03"
    )


def test_a_benchmark_is_one_series_that_overlaps_the_data():
    bars = flat(DAYS, ["AAPL", "SPY"])
    assert load_benchmark("SPY", bars)[0] == "SPY"
    assert load_benchmark(counting(DAYS), bars, columns={"close": "Schluss"})[1][0] == 100
    for source, cause in (("SPX", "Did you mean 'SPY'"), ("sample", "one series"), ("sp500", "outside")):
        with pytest.raises(UserError, match=cause):
            load_benchmark(source, bars)


@pytest.mark.parametrize("dates", [DAYS[:30], HOURS[:30]])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_forecasts_are_read_back_to_the_last_bit(tmp_path, dates, suffix):
    bars = flat(dates, ["'q", "''q", "=SUM(1,2)", "NA", "007", "-x", "a\nb"])
    rng = np.random.default_rng(0)
    shape = bars.close.shape
    value = rng.standard_normal(shape) * 10.0 ** rng.integers(-300, 300, shape)
    value[rng.random(shape) < 0.2] = NAN
    chance = np.where(np.isnan(value), NAN, rng.random(shape))
    names = ["'" + s if s[0] in "=+-@'" and suffix == "csv" else s for s in bars.symbols]
    index = pd.MultiIndex.from_product([dates, names], names=["date", "symbol"])
    table = pd.DataFrame({"forecast": value.ravel(), "prob_up": chance.ravel(), "actual": 1.0}, index)
    table = table.dropna().reset_index()
    path = tmp_path / f"forecasts.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    read = read_forecasts(path, bars)
    assert list(read) == ["value", "prob_up"]
    assert_array_equal(read["value"], value)
    assert_array_equal(read["prob_up"], chance)


def test_forecasts_in_other_layouts(file):
    wide = pd.DataFrame({"B": [0.5, NAN], "A": [-1.0, 2.0]}, DAYS[1:3])
    european = file(wide.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"))
    for source in (wide, wide.stack(), wide.stack().rename("my_model"), european):
        read = read_forecasts(source, flat(DAYS[:3]), date_format="%d.%m.%Y")
        assert_array_equal(read["value"], [[NAN, NAN], [-1, 0.5], [2, NAN]])
    for source in (wide["A"], wide["A"].rename(None), wide["A"].rename("prediction"), wide):
        read = read_forecasts(source, flat(DAYS[:3], ["A"]), known_symbols_only=True)
        assert_array_equal(read["value"][:, 0], [NAN, -1, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,symbol,forecast\n2024-01-02,AA,1", "Unknown symbol 'AA'. Did you mean 'A'"),
        ("date,symbol,forecast\n2024-01-02,A,1\n2024-01-06,A,1", "row 3: 2024-01-06 is not a bar"),
        ("date,symbol,forecast\n2024-01-02,A,-inf", "row 2: '-inf'"),
        ("date,symbol,forecast\n2024-01-02,A,1\n2024-01-02,A,2", "row 3: A has 2024-01-02 twice"),
        ("date,symbol,forecast,prob_up\n2024-01-02,A,1,55", "row 2: prob_up must be from 0 to 1"),
        ("date,symbol,forecast\n2024-01-02,A,", "no forecast"),
        ("date,symbol,x,y\n2024-01-02,A,1,2", "no column 'forecast'"),
        ("date,forecast\n2024-01-02,1", "which symbol"),
    ],
)
def test_bad_forecasts_are_refused(file, text, cause):
    with pytest.raises(UserError, match=cause):
        read_forecasts(file(text), flat(DAYS))


def test_holdings(file):
    shares, cash = read_holdings(
        file('Symbol,Quantity\nNA,10\nB,-2.5\nNA,5\n\nCash,"$1,000.50"\n'), ["A", "B", "NA"]
    )
    assert (list(shares), cash) == ([0, -2.5, 15], 1000.5)
    shares, cash = read_holdings(file("symbol,shares\n"), ["A"])
    assert (list(shares), cash) == ([0], None)
    assert list(read_holdings({"B": 3}, ["A", "B"])[0]) == [0, 3]
    for rows, cause in (
        ("APL,1", "row 2: Unknown symbol 'APL'"),
        ("AAPL,", "no number"),
        ("AAPL,ten", "ten"),
    ):
        with pytest.raises(UserError, match=cause):
            read_holdings(file(f"symbol,shares\n{rows}\n"), ["AAPL"])


def test_another_vendors_spelling_of_a_symbol_is_matched(file):
    bars, rows = flat(DAYS[:2], ["BRK-B", "CASH"]), "2024-01-01,brk.b,1\n2024-01-02,brk.b,2\n"
    assert_array_equal(read_forecasts(file("date,symbol,forecast\n" + rows), bars)["value"][:, 0], [1, 2])
    data = load_data(bars, features=file("date,symbol,pe\n" + rows))
    assert_array_equal(data.bars["pe"][:, 0], [1, 2])
    assert "No features: 1 symbol (CASH)." in data.notes
    shares, cash = read_holdings(file("symbol,shares\nBRK/B,3\nCash,7\nTotal,10\n"), bars.symbols)
    assert (list(shares), cash) == ([3, 0], 7)


def test_rows_stamped_on_the_evening_before_move_with_the_prices(file):
    prices = pd.DataFrame(10.0, pd.bdate_range("2024-01-08", periods=15) - pd.Timedelta(hours=2), ["A", "B"])
    data = load_data(prices, membership=file("symbol,start_date\nA,\nB,2024-01-10 22:00\n"))
    source = file("date,symbol,forecast\n2024-01-10 22:00,A,1\n")
    forecasts = read_forecasts(source, data.bars, evenings=data.evenings)["value"]
    firsts = [np.isfinite(forecasts[:, 0]).argmax(), data.bars.universe[:, 1].argmax()]
    assert [data.bars.date_text(row) for row in firsts] == ["2024-01-11"] * 2
