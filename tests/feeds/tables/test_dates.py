import numpy as np
import pandas as pd
import pytest

from nextbar import UserError
from nextbar.feeds.calendar import bars_per_year
from nextbar.feeds.load import load_data

DAYS = pd.bdate_range("2023-12-18", periods=40)
HOURS = pd.date_range("2024-03-13 09:30", periods=60, freq="h")


def dates_of(cells, **options):
    return list(load_data(pd.DataFrame({"date": cells, "close": 10.0}), **options).bars.dates)


def prices(dates):
    return pd.Series(10.0, index=dates)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%m/%d/%y",
        "%y/%m/%d",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%d%b%Y",
        "%b %d, %Y",
        "%A, %B %d, %Y",
        "%d %B %Y",
        "%Y年%m月%d日",
        "%Y-%m-%d 16:00:00",
        "%m/%d/%Y 4:00 PM",
        "%Y-%m-%dT00:00:00.000Z",
        "%Y-%m-%d 00:00:00+09:00",
        "%Y-%m-%d 23:00-05:00",
    ],
)
def test_spellings_of_days(layout):
    assert dates_of(DAYS.strftime(layout)) == list(DAYS)


@pytest.mark.parametrize(
    "cells",
    [
        HOURS.strftime("%Y-%m-%d %H:%M:%S"),
        HOURS.strftime("%m/%d/%Y %I:%M %p"),
        HOURS.strftime("%d.%m.%Y %H:%M:%S.000"),
        HOURS.strftime("%Y%m%d %H%M%S"),
        HOURS.strftime("%Y%m%d%H%M").astype(int),
        HOURS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        HOURS.tz_localize("UTC").tz_convert("America/New_York").astype(str),
        (HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
        HOURS.as_unit("s").asi8.astype(float),
        *(HOURS.as_unit(unit).asi8 for unit in ("s", "ms", "us", "ns")),
    ],
)
def test_spellings_of_times(cells):
    assert dates_of(cells) == list(HOURS)


@pytest.mark.parametrize("layout", ["%H:%M", "%H%M%S", "%H%M"])
def test_a_separate_time_column(layout):
    frame = pd.DataFrame({"date": HOURS.strftime("%Y%m%d"), "time": HOURS.strftime(layout), "close": 1.0})
    assert list(load_data(frame).bars.dates) == list(HOURS)
    if ":" not in layout:
        assert list(load_data(frame.astype(int)).bars.dates) == list(HOURS)


def test_day_and_month_are_never_guessed():
    cells = ["02/01/2024", "03/01/2024", "04/01/2024"]  # three days, or three months
    with pytest.raises(UserError, match=r"2024-01-02 or 2024-02-01.*--date-format %d/%m/%Y or %m/%d/%Y"):
        dates_of(cells)
    assert dates_of(cells, date_format="%d/%m/%Y") == list(pd.date_range("2024-01-02", periods=3))
    assert dates_of(cells, date_format="%m/%d/%Y") == list(pd.date_range("2024-02", periods=3, freq="MS"))
    assert dates_of(DAYS.strftime("%Y-%m-%d"), date_format="%d/%m/%Y") == list(DAYS)


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_regular_bar_size_settles_day_and_month(layout):
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    assert dates_of(months.strftime(layout)) == list(months)


def test_two_orders_in_one_column_are_refused():
    with pytest.raises(UserError, match=r"row 2: '01/17/2024'.*--date-format"):
        dates_of(["15/01/2024", "16/01/2024", "01/17/2024"])


@pytest.mark.parametrize("layout", ["DD/MM/YYYY", "%d/%d/%Y", "%Q", "%m/%d/%Y"])
def test_a_wrong_date_format_is_refused(layout):
    with pytest.raises(UserError, match="--date-format"):
        dates_of(DAYS.strftime("%d/%m/%Y"), date_format=layout)


def test_a_time_zone_does_not_move_a_daily_bar():
    zones = {"Tokyo": "Asia/Tokyo", "NY": "America/New_York", "naive": None}
    bars = load_data({name: prices(DAYS.tz_localize(zone)) for name, zone in zones.items()}).bars
    assert list(bars.dates) == list(DAYS) and not np.isnan(bars.close).any()
    for zone in ("Asia/Tokyo", "Europe/Paris", "America/New_York"):
        assert dates_of(DAYS.tz_localize(zone).as_unit("s").asi8) == list(DAYS)


def test_the_hour_that_repeats_in_autumn_is_two_bars():
    hours = pd.date_range("2023-11-04", periods=72, freq="h", tz="UTC")
    assert dates_of(hours.tz_convert("America/New_York").astype(str)) == list(hours.tz_localize(None))


def test_intraday_times_with_and_without_a_zone_are_refused():
    with pytest.raises(UserError, match="zone"):
        load_data({"A": prices(HOURS), "B": prices(HOURS.tz_localize("UTC"))})


@pytest.mark.parametrize(
    ("other", "size"),
    [
        (pd.date_range("2020", periods=50, freq="W-FRI"), "weekly"),
        (pd.date_range("2020", periods=12, freq="MS"), "monthly"),
        (pd.date_range("2020-02", periods=100, freq="h"), "1-hour"),
    ],
)
def test_mixed_bar_sizes_are_refused(other, size):
    with pytest.raises(UserError, match=f"mixes bar sizes.*B is {size}"):
        load_data({"A": prices(pd.bdate_range("2020", periods=260)), "B": prices(other)})


def test_a_change_of_bar_size_within_a_symbol_is_refused():
    dates = pd.date_range("2015", periods=48, freq="ME").append(pd.bdate_range("2020", periods=300))
    with pytest.raises(UserError, match="most bars are daily, but those from 2015-01-31 are monthly"):
        load_data(prices(dates))


def test_holidays_weekends_and_thin_trading_are_one_bar_size():
    days = pd.bdate_range("2020", periods=600)
    thin = days[np.random.default_rng(0).random(600) < 0.3]
    markets = {"A": days.delete(5), "B": thin, "coin": pd.date_range(days[0], days[-1])}
    bars = load_data({name: prices(dates) for name, dates in markets.items()}).bars
    assert list((~np.isnan(bars.close)).sum(axis=0)) == [len(dates) for dates in markets.values()]


def test_a_month_stamped_at_its_start_does_not_precede_one_stamped_at_its_end():
    starts, ends = (pd.date_range("2020", periods=12, freq=freq) for freq in ("MS", "BME"))
    bars = load_data({"A": pd.Series(range(20, 32), starts), "B": pd.Series(range(20, 32), ends)}).bars
    assert list(bars.dates) == list(ends)
    assert (bars.close[:, 0] == bars.close[:, 1]).all()


def sessions(days, hours):
    return pd.DatetimeIndex([day + pd.Timedelta(hours=10 + hour) for day in days for hour in range(hours)])


@pytest.mark.parametrize("years", [0.15, 0.6, 3])
@pytest.mark.parametrize(
    ("freq", "expected"),
    [
        ("B", 252),
        ("D", 365),
        ("W-MON", 52),
        ("SME", 24),
        ("BME", 12),
        ("h", 8766),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"), 252),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu Fri"), 313),
    ],
)
def test_bars_per_year(freq, expected, years):
    dates = pd.date_range(
        "2021-01-15", pd.Timestamp("2021-01-15") + pd.Timedelta(days=365 * years), freq=freq
    )
    exact = expected in (12, 52, 252, 365)
    assert bars_per_year(dates) == pytest.approx(expected, rel=0 if exact else 0.03)


def test_bars_per_year_of_sessions_and_of_very_few_bars():
    assert bars_per_year(sessions(DAYS, 7)[3:-2]) == 7 * 252
    assert bars_per_year(sessions(DAYS[:2], 7)) == 7 * 252
    assert {bars_per_year(DAYS[start : start + count]) for count in range(1, 9) for start in range(5)} == {
        252
    }


def evenings(hour, days=DAYS):
    return days - pd.Timedelta(hours=24 - hour)


@pytest.mark.parametrize(
    ("hour", "layout"),
    [
        (22, "%d.%m.%Y %H:%M:%S.000"),
        (21, "%Y-%m-%dT%H:%M:%SZ"),
        (23, "%Y-%m-%d %H:%M"),
        (18.5, "%Y-%m-%d %H:%M"),
        (17, "%m/%d/%Y %I:%M %p"),
        (17, "%Y-%m-%d %H:%M-05:00"),
        (23, "%Y-%m-%d %H:%M+01:00"),
    ],
)
def test_bars_stamped_the_evening_before_belong_to_the_next_day(hour, layout):
    assert dates_of(evenings(hour).strftime(layout)) == list(DAYS)
    assert dates_of((DAYS + pd.Timedelta(hours=hour)).strftime(layout)) == list(DAYS)


def test_markets_that_trade_from_sunday_to_thursday_keep_their_days():
    days = list(DAYS - pd.Timedelta(days=1))
    for clock in ("00:00", "10:00", "14:30", "17:25", "15:00+03:00"):
        assert dates_of([f"{day:%Y-%m-%d} {clock}" for day in days]) == days
    with pytest.raises(UserError, match="give them a zone"):
        dates_of(evenings(15))
    assert list(load_data(prices(evenings(15).rename("Time (UTC)"))).bars.dates) == list(DAYS)


def test_each_symbol_has_its_own_evenings():
    stamps = {"FX": evenings(21), "NEW": evenings(21)[-2:], "US": DAYS + pd.Timedelta(hours=21)}
    rows = pd.concat({name: prices(dates) for name, dates in stamps.items()}, names=["symbol", "date"])
    assert list(load_data(rows.drop("NEW").rename("close")).bars.dates) == list(DAYS)
    assert not np.isnan(load_data(rows.drop("US").rename("close")).bars.close[-2:]).any()


def test_padded_weekends_and_a_special_session_do_not_move_the_other_bars():
    week = pd.date_range(DAYS[0], DAYS[-1])
    padded = pd.DataFrame({"close": 1.0, "volume": 50 * week.isin(DAYS)}, evenings(22, week))
    assert list(load_data(padded).bars.dates) == list(week)
    days = DAYS.append(pd.DatetimeIndex([DAYS[-1] + pd.Timedelta(days=1)]))
    assert dates_of(evenings(22, days)) == list(days)


@pytest.mark.parametrize("change", [30, 370])
def test_a_change_from_evening_stamps_stops_the_run(change):
    days = pd.bdate_range("2022-01-03", periods=400)
    with pytest.raises(UserError, match="some weeks run from Sunday evening"):
        dates_of(evenings(22, days[:change]).append(days[change:] + pd.Timedelta(hours=22)))


def test_unix_times_that_change_their_unit():
    ticks = DAYS.as_unit("s").asi8
    for early, late in ((1_000, 1_000_000), (1, 1_000), (1_000_000_000, 1_000)):
        assert dates_of(np.r_[ticks[:25] * early, ticks[25:] * late]) == list(DAYS)


def test_intraday_rows_after_daily_ones_are_refused():
    with pytest.raises(UserError, match="most bars are daily, but 2024-03-13 has several"):
        load_data(prices((DAYS + pd.Timedelta(hours=16)).append(HOURS[:14])))
