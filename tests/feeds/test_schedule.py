import numpy as np
import pandas as pd
import pytest
from numpy import nan

from nextbar import Bars
from nextbar.feeds.schedule import due_bars, plan, seasoned
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(1, 60)


def test_the_schedule_is_anchored_at_the_first_bar_on_or_after_the_start():
    schedule = plan(BARS, 10, 7, start="2010-01-23", end="2010-02-16")  # from a Saturday
    assert (BARS.date_text(schedule.first), BARS.date_text(schedule.last)) == ("2010-01-25", "2010-02-16")
    assert schedule.spans() == [range(15, 22), range(22, 29), range(29, 32)]


def test_windows():
    assert [plan(BARS, 10, 1).window_start(bar) for bar in (10, 30)] == [1, 21]
    assert [plan(BARS, 10, 1, expanding=True).window_start(bar) for bar in (10, 30)] == [1, 1]
    assert plan(BARS, 10, "never").spans() == [range(10, 60)]


def test_the_end_takes_in_its_whole_day():
    hourly = simulate(1, 100, freq="h")
    assert hourly.date_text(plan(hourly, 5, 1, end="2010-01-05").last) == "2010-01-05 23:00:00"


@pytest.mark.parametrize(
    ("interval", "expected"),
    [("weekly", ["03-18", "03-22", "04-01", "04-05"]), ("monthly", ["03-18", "04-01"])],
)
def test_a_period_that_ends_on_a_holiday_is_due_on_the_next_bar(interval, expected):
    dates = pd.bdate_range("2024-03-18", "2024-04-09").drop("2024-03-29")
    assert dates[due_bars(dates, 0, len(dates) - 1, interval)].strftime("%m-%d").tolist() == expected


def test_a_symbol_needs_returns_on_half_of_its_history():
    close = np.array([[1, 1], [1, nan], [1, nan], [1, nan], [1, 1], [1, 1]])
    bars = Bars(pd.bdate_range("2024-01-01", periods=6), ["A", "B"], {"close": close})
    assert seasoned(bars, 4)[3:].tolist() == [[False, False], [True, False], [True, True]]


def test_quarters_and_years_end_on_their_last_weekday():
    dates = pd.bdate_range("2023-11-01", "2024-07-15").drop("2024-03-29")
    due = {
        name: dates[due_bars(dates, 0, len(dates) - 1, name)].strftime("%m-%d").tolist()
        for name in ("quarterly", "yearly")
    }
    assert due == {"quarterly": ["11-01", "12-29", "04-01", "06-28"], "yearly": ["11-01", "12-29"]}
