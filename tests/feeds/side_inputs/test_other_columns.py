"""Every column is used, named in a note, or named in a refusal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nextbar
from nextbar import Bars, UserError
from nextbar.feeds.load import load_data
from nextbar.feeds.side_inputs.given_forecasts import read_forecasts
from nextbar.feeds.side_inputs.holdings import read_holdings

BARS = Bars(pd.bdate_range("2024-03-04", periods=6), ["A", "B"], {"close": np.full((6, 2), 10.0)})


@pytest.fixture
def read(file):
    """Gives the values and the notes. In `rows`, ; starts a line and @ is March 2024."""

    def values_and_notes(kind, rows):
        source, notes = file(rows.replace(";", "\n").replace("@", "2024-03-") + "\n"), []
        if kind == "holdings":
            return list(read_holdings(source, BARS.symbols, notes)[0]), notes
        if kind == "forecasts":
            return read_forecasts(source, BARS, notes=notes)["value"], notes
        data = load_data(BARS, **{kind: source})
        return data.bars, data.notes

    return values_and_notes


@pytest.mark.parametrize(
    ("kind", "column", "rows"),
    [
        ("membership", "gone", "ticker,start,gone;A,@01,45357;B,@01,"),
        ("membership", "gone", "ticker,start,gone;A,1709251200,1709683200;B,1709251200,1709856000"),
        ("membership", "gone", "ticker,start,gone;A,2019-05-06,2023;B,@01,"),
        ("forecasts", "made_on", "date,symbol,forecast,made_on;@04,A,1,@04;@05,A,2,@07"),
        ("forecasts", "cutoff", "unique_id,ds,cutoff,forecast;A,@05,@04,2"),
        ("forecasts", "train_end", "date,symbol,forecast,train_end;@04,A,1,@08"),
        ("forecasts", "date.1", "date,A,date.1,B;@04,1,@06,3;@05,2,@07,4"),
        ("forecasts", "B", "date,A,B;@04,1,buy;@05,1,sell"),
        ("features", "filed", "date,symbol,eps,filed;@06,A,1,@06;@07,A,2,@08"),
        ("features", "filed", "date,symbol,eps,filed;@06,A,1,20240306;@07,A,2,20240308"),
        ("features", "filed", "date,symbol,eps,filed;@06,A,1,45359;@07,A,2,45362"),
        ("features", "published", "date,eps,published;@06,1,1709856000;@07,2,1709942400"),
        ("features", "published", "date,eps,published;@06,1,@06 21:00;@07,2,@07 21:00"),
        ("features", "date.1", "date,vix,date.1,rate;@06,1,@05,3;@07,2,@06,4"),
        ("features", "item", "date,symbol,item,value;@06,A,pe,1;@07,A,pb,2"),
        ("holdings", "date", "date,symbol,shares;@04,A,10;@05,A,12"),
        ("holdings", "as_of", "symbol,shares,as_of;A,10,@04;A,12,@05"),
        ("holdings", "exit", "symbol,shares,exit;A,10,@05;B,5,"),
        ("holdings", "status", "symbol,shares,status;A,10,closed;B,5,open"),
        ("holdings", "is_short", "symbol,shares,is_short;A,10,True;B,3,False"),
        ("holdings", "book", "symbol,shares,book;A,10,Short;B,3,Long"),
        ("holdings", "type", "symbol,shares,type;A,10,S"),
        ("holdings", "side", "symbol,shares,side;A,10,leer"),
        ("holdings", "asset_class", "symbol,shares,asset_class;A,10,OPT;A,3,STK"),
        ("holdings", "multiplier", "symbol,shares,multiplier;A,10,100"),
        ("holdings", "cash", "symbol,shares,cash;A,10,500"),
        ("holdings", "value", "symbol,shares,value;A,10,100;Cash,1,500"),
    ],
)
def test_a_column_that_could_change_the_meaning_is_named_in_a_refusal(read, kind, column, rows):
    with pytest.raises(UserError, match=f"column '{column}'"):
        read(kind, rows)


@pytest.mark.parametrize(
    ("kind", "unused", "rows"),
    [
        ("membership", "founded, permno", "ticker,start,founded,permno;A,@01,1902,59328;B,@01,,66181"),
        ("forecasts", "target_date, train_end", "date,symbol,forecast,target_date,train_end;@04,A,1,@05,@01"),
        ("forecasts", "signal", "date,symbol,score,signal;@04,A,1,5"),
        ("features", "quarter_end, sector", "date,symbol,pe,quarter_end,sector;@06,A,1,20231231,Oil"),
        ("groups", "industry", "symbol,sector,industry;A,Energy,Oil;B,Energy,Coal"),
        ("holdings", "acquired, term", "symbol,shares,acquired,term;A,1,@04,Short;A,2,2020-01-06,Long"),
    ],
)
def test_any_other_column_is_named_in_a_note(read, kind, unused, rows):
    assert f"Not used for {kind}: {unused}." in read(kind, rows)[1]


def test_symbols_are_found_under_any_name(read):
    assert_array_equal(read("features", "date,firm,pe;@06,A,1;@07,B,2")[0]["pe"][-1], [1, 2])
    assert_array_equal(read("forecasts", "unique_id,ds,forecast;A,@04,1;B,@04,2")[0][0], [1, 2])


def test_a_level_that_looks_like_a_day_number_stays_a_feature(read):
    assert read("features", "date,dow;@06,45359;@07,45362")[0]["dow"][-1, 0] == 45362


@pytest.mark.parametrize(
    "rows",
    [
        "symbol,qty,side;A,10,Short;B,4,Long",
        "symbol,qty,side;A,-10,short;B,4,",
        "symbol,qty,direction;A,10,-1;B,4,1",
        "symbol,qty,B/S;A,10,S;B,4,B",
        "symbol,qty,action;A,10,Sell short;B,6,BUY;B,2,SELL",
        "symbol,qty,type,is_short;A,-10,Margin,yes;B,4,Cash,no",
    ],
)
def test_shorts(read, rows):
    assert read("holdings", rows)[0] == [-10, 4]


def test_the_notes_reach_the_user():
    forecasts = pd.DataFrame({"date": BARS.dates, "symbol": "A", "score": 1.0, "actual": 2.0})
    holdings = pd.DataFrame({"symbol": ["A"], "shares": [3], "cost": [9.5]})
    notes = nextbar.today(data=BARS, forecasts=forecasts, rule="A", holdings=holdings).notes
    assert "Not used for holdings: cost." in notes
