import pandas as pd
import pytest

from nextbar import UserError
from nextbar.feeds.load import load_data

PRICES = pd.DataFrame(10.0, pd.bdate_range("2024-04-08", periods=5), ["A", "B"])


def members(source, **options):
    return load_data(PRICES, membership=source, **options).bars.universe.T.tolist()


@pytest.mark.parametrize(
    ("header", "days_in"),
    [
        ("ticker,date_added,date_deleted", 2),
        ("Symbol,Inclusion Date,Exclusion Date", 2),
        ("con_code,in_date,out_date", 2),
        ("name,Joined,Left", 2),
        ("symbol,valid_from,valid_to", 2),
        ("symbol,date,removed on", 2),
        ("tic,from,thru", 3),
        ("permno,start,ending", 3),
        ("permno,MbrStartDt,MbrEndDt", 3),
        ("instrument,start_datetime,end_datetime", 3),
        ("symbol,first_date,last_date", 3),
        ("", 3),
    ],
)
def test_the_name_of_an_end_says_whether_that_day_is_in(file, header, days_in):
    source = file(f"{header}\nA,2020-01-02,2024-04-10\nB,2020-01-02,\n".lstrip())
    assert members(source) == [[1] * days_in + [0] * (5 - days_in), [1] * 5]


def test_spells_of_last_days_join_up(file):
    rows = "A\t2020-06-30\t2024-04-09\nA\t2024-04-10\t2099-12-31\nB\t2024-04-09\t2024-04-09\n"
    assert members(file(rows, "all.txt")) == [[1] * 5, [0, 1, 0, 0, 0]]
    with pytest.raises(UserError, match=r"row 2: .* call it last_date"):
        members(file("symbol\tstart\tend\n" + rows))
    assert members(file("symbol\tstart\tdate_removed\n" + rows))[0] == [1, 0, 1, 1, 1]


@pytest.mark.parametrize("day", ["2024-04-10", "20240410", "10 Apr 2024", "4/10/24", "2024-04-10 00:00:00"])
@pytest.mark.parametrize("header", ["symbol,start", "symbol,date"])
def test_no_column_of_dates_is_ignored(file, header, day):
    with pytest.raises(UserError, match="column 'Austritt'"):
        members(file(f"{header},Austritt\nB,2020-01-02,\nA,2020-01-02,{day}\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("symbol,start,end,announced\nA,2020-01-02,,2019-12-20", "column 'announced'"),
        ("symbol,start,end,delisted\nA,2020-01-02,,2024-04-10", "column 'delisted'"),
        ("symbol,start,cutoff date\nA,2020-01-02,45392", "column 'cutoff date'"),
        ("symbol,start,year removed\nA,2020-01-02,2022", "'2022' in column 'year removed'"),
        ("symbol,start,active\nA,2020-01-02,1\nB,2020-01-02,0", "row 3: '0' in column 'active'"),
        ("symbol,start,end,state\nA,2020-01-02,2021-01-04,\nB,2020-01-02,,Delisted", "row 3: 'Delisted'"),
        ("index,symbol,start\nSPX,A,2020-01-02\nNDX,B,2020-01-02", "several indices in column 'index'"),
        ("date,symbol,action\n2020-01-02,A,add\n2021-01-04,B,add", "mark a change"),
        ("date,symbol\n2020-01-02,A\n2021-01-04,B\n2022-01-04,C", "when each joined"),
    ],
)
def test_a_column_that_could_change_the_meaning_stops_the_run(file, text, cause):
    with pytest.raises(UserError, match=cause):
        members(file(text))


def test_other_columns_are_named(file):
    source = file("Symbol,Name,CIK,Founded,Date added\nA,Acme,1551152,1902,2024-04-10\nB,Bolt,66740,1950,\n")
    data = load_data(PRICES, membership=source)
    assert data.bars.universe.T.tolist() == [[0, 0, 1, 1, 1], [1] * 5]
    assert "Not used for membership: Name, CIK, Founded." in data.notes


def test_lists_as_pandas_writes_them():
    lists = pd.DataFrame({"tickers": [["A", "B"], ["B"]]}, PRICES.index[[0, 2]])
    assert members(lists) == [[1, 1, 0, 0, 0], [1] * 5]


@pytest.mark.parametrize(
    "rows",
    [
        "date,tickers\n@ 09:00,A\n@ 11:00,B\n",
        "symbol,start_date,end_date\nA,,@ 11:00\nB,@ 10:30,\n",
        "A,@ 09:00:00,@ 10:00:00\nB,@ 11:00:00,@ 00:00:00\n",
    ],
)
def test_on_intraday_bars_a_change_waits_for_its_time(file, rows):
    prices = pd.DataFrame(10.0, pd.date_range("2024-04-08 09:00", periods=4, freq="h"), ["A", "B"])
    universe = load_data(prices, membership=file(rows.replace("@", "2024-04-08"))).bars.universe
    assert universe.T.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
