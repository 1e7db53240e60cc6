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
        ("membership", "gone", "ticker,start,gone;A,@01,202403;B,@01,"),
        ("membership", "note", "ticker,start,note;A,@01,Removed on 6 March 2024;B,@01,"),
        ("membership", "current", "ticker,start,current;A,@01,;B,@01,x"),
        ("membership", "member", "date,ticker,member;@04,A,1;@04,B,1;@06,A,;@06,B,1"),
        ("membership", "second", "date,first_one,second;@04,A,B;@06,A,"),
        ("forecasts", "target_date", "target_date,symbol,forecast;@05,A,1"),
        ("forecasts", "split", "date,symbol,forecast,split;@04,A,1,train;@05,A,2,test"),
        ("forecasts", "in_sample", "date,symbol,forecast,in_sample;@04,A,1,1;@05,A,2,0"),
        ("forecasts", "is_test", "date,symbol,forecast,is_test;@04,A,1,False;@05,A,2,True"),
        ("features", "when", "date,symbol,eps,when;@06,A,1,BMO;@07,B,2,AMC"),
        ("features", "time", "date,symbol,eps,time;@06,A,1,time-after-hours;@07,B,2,time-pre-market"),
        ("holdings", "currency", "symbol,shares,currency;cash,10,USD;cash,900,JPY"),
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
        ("membership", "company", "ticker,start,company;A,@01,Dropbox;B,@01,Exit Realty"),
        ("forecasts", "split", "date,symbol,forecast,split;@04,A,1,test"),
        ("forecasts", "signal", "date,symbol,score,signal;@04,A,1,5"),
        ("features", "quarter_end, sector", "date,symbol,pe,quarter_end,sector;@06,A,1,20231231,Oil"),
        ("groups", "industry", "symbol,sector,industry;A,Energy,Oil;B,Energy,Coal"),
        ("holdings", "acquired, term", "symbol,shares,acquired,term;A,1,@04,Short;A,2,2020-01-06,Long"),
    ],
)
def test_any_other_column_is_named_in_a_note(read, kind, unused, rows):
    assert f"Not used for {kind}: {unused}." in read(kind, rows)[1]


@pytest.mark.parametrize("remark", ["Source: the vendor", "Prices are delayed by 15 minutes", "```"])
@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("membership", "start,end,ticker;@01,@06,A"),
        ("groups", "date,symbol,sector;@01,A,Oil"),
        ("holdings", "symbol,shares;A,10"),
        ("features", "date,vix;@06,10"),
        ("forecasts", "date,symbol,forecast;@06,A,1"),
    ],
)
def test_a_remark_under_the_table_is_skipped_and_said(read, kind, rows, remark):
    assert "skipped 1 row" in " ".join(read(kind, f"{rows};{remark}")[1])


@pytest.mark.parametrize("row", ["B 25 shares", "cash: 500"])
def test_a_holding_without_its_separator_is_no_remark(read, row):
    with pytest.raises(UserError, match="row 3"):
        read("holdings", f"symbol,shares;A,10;{row}")


def test_shares_that_can_be_read_two_ways_are_refused(file):
    with pytest.raises(UserError, match=r"'1\.200' in column 'shares' .* thousands"):
        read_holdings(file("symbol;shares\nA;1.200\nB;35\n"), BARS.symbols)
    assert list(read_holdings(file("symbol;shares\nA;1.200\nB;3,5\n"), BARS.symbols)[0]) == [1200, 3.5]


def test_times_of_day_are_found_under_any_name(read):
    vix = read("features", "date,hour,vix;@06,21:00,1;@07,21:00,2")[0].frame("vix")["A"]
    assert vix.first_valid_index() == pd.Timestamp("2024-03-07")


def test_a_column_that_is_no_symbol_among_symbols_is_named(read):
    assert "no symbols of the data: vix." in " ".join(read("features", "date,A,B,vix;@06,1,2,3")[1])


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
