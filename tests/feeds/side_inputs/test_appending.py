"""What a bar sees depends on no later row."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nextbar import Bars, UserError
from nextbar.feeds.load import load_data

SYMBOLS = ["A", "B", "C"]
DAYS = pd.bdate_range("2023-01-02", "2024-12-31")
CALENDARS = [
    DAYS,
    pd.date_range(DAYS[0], DAYS[-1], freq="MS"),
    pd.date_range(DAYS[0], DAYS[-1], freq="W-MON"),
    pd.date_range(DAYS[0], DAYS[-1], freq="7h"),
]
RHYTHMS = ["B", "D", "W-MON", "W-SUN", "W-FRI", "MS", "BMS", "ME", "2MS", "QS", "11D", "12h", "31h"]


def flat(dates):
    return Bars(dates, SYMBOLS, {"close": np.full((len(dates), len(SYMBOLS)), 10.0)})


def shown(features, bars=DAYS):
    return load_data(flat(bars), features=features.rename("x")).bars.frame("x")["A"]


def counting(*parts):
    stamps = pd.DatetimeIndex(np.concatenate(parts))
    return pd.Series(np.arange(len(stamps), dtype=float), stamps)


def changing_stamps(rng):
    """Three stretches, each with a rhythm of its own and some rows missing."""
    edges = np.sort(rng.choice(DAYS, 4, replace=False))
    parts = [pd.date_range(*ends, freq=rng.choice(RHYTHMS)) for ends in pairwise(edges)]
    stamps = pd.DatetimeIndex(np.unique(np.concatenate(parts)))
    return stamps[rng.random(len(stamps)) > 0.1]


def random_tables(rng):
    features = pd.concat(pd.DataFrame({"date": changing_stamps(rng), "symbol": s}) for s in SYMBOLS)
    features["x"] = rng.random(len(features))
    days = np.r_[DAYS[:1], np.sort(rng.choice(DAYS[1:], 12, replace=False))]
    groups = pd.DataFrame({"date": days, "symbol": rng.choice(SYMBOLS, 13)})
    groups["sector"] = rng.choice(list("zyxwv"), 13)
    lists = pd.DataFrame({"date": days, "tickers": [f"A,{rng.choice(SYMBOLS)}" for _ in days]})
    lengths = np.r_[999, rng.integers(9, 90, 12)].astype("timedelta64[D]")
    spells = pd.DataFrame({"symbol": groups["symbol"], "date": days, "thru": days + lengths})
    return {"features": features, "groups": groups, "membership": [lists, spells][rng.integers(2)]}


@pytest.mark.parametrize("seed", range(16))
def test_appending_rows_never_changes_what_an_earlier_bar_saw(seed):
    rng = np.random.default_rng(seed)
    dates, tables = CALENDARS[seed % len(CALENDARS)], random_tables(rng)
    whole, compared = load_data(flat(dates), **tables).bars, 0
    firsts = tables["features"].groupby("symbol")["date"].min()
    for cut in [*rng.choice(tables["features"]["date"], 6), *firsts]:
        rows = min(max(dates.searchsorted(cut) + 1, 2), len(dates))
        earlier = {name: table[table["date"] <= dates[rows - 1]] for name, table in tables.items()}
        try:
            part = load_data(flat(dates[:rows]), **earlier).bars
        except UserError as error:
            assert "alone" in str(error) or "no value that is known" in str(error)
            continue
        compared += 1
        for field in ("x", "group", "universe"):
            assert_array_equal(part[field], whole[field][:rows], f"{field}, cut at {dates[rows - 1]}")
    assert compared >= 4


def test_a_monthly_value_waits_for_its_month_though_daily_ones_follow():
    seen = shown(counting(pd.date_range("2024-01", "2024-06", freq="MS"), DAYS[DAYS >= "2024-07"]))
    assert seen[["2024-06-03", "2024-06-28", "2024-07-01", "2024-07-02"]].tolist() == [4, 4, 5, 7]


@pytest.mark.parametrize(
    ("stamps", "last_from"),
    [
        (["2024-01-01", "2024-02-01", "2024-04-01", "2024-05-01", "2024-06-01"], "2024-07-31"),
        (["2024-01-01", "2024-03-01", "2024-05-01"], "2024-07-01"),
        (["2022-04-01", "2023-04-01"], "2024-04-01"),
        (["2024-07-01", "2024-08-01", "2024-09-02", "2024-10-08"], "2024-10-31"),
        (["2024-05-13", "2024-05-20", "2024-05-28"], "2024-06-03"),
        (["2023-07-27", "2023-10-26", "2024-02-02", "2024-05-03"], "2024-05-03"),
    ],
)
def test_periods_with_gaps_holidays_and_fiscal_years(stamps, last_from):
    seen = shown(counting(pd.to_datetime(stamps)))
    assert seen.idxmax() == pd.Timestamp(last_from)


def test_a_turn_to_longer_periods_is_said():
    features = counting(DAYS[DAYS < "2024-07"], pd.date_range("2024-07", "2024-11", freq="MS"))
    assert shown(features)["2024-08-30"] == features["2024-07-01"]
    assert "x on 2024-07-01" in " ".join(load_data(flat(DAYS), features=features.rename("x")).notes)


def test_a_lone_date_is_refused_while_it_could_start_a_period():
    with pytest.raises(UserError, match="2024-06-01 alone"):
        shown(counting(pd.to_datetime(["2024-06-01"])))
    assert shown(counting(DAYS[:1])).notna().all()
