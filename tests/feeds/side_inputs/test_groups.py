import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nextbar import UserError
from nextbar.feeds.prices.panel import Panel
from nextbar.feeds.side_inputs.groups import read_groups

DAYS = pd.bdate_range("2024-03-04", periods=5, unit="us").to_numpy()
NAN = np.nan
COMPANIES = (
    "Symbol,Security,GICS Sector,GICS Sub-Industry,Date added,CIK,Founded\n"
    "A,Acme,Energy,Oil,2024-03-06,1,1902\nB.B,Bolt,energy,Coal,1999-01-04,2,1950\nC,Cog,Tools,Oil,2030-01-02,3,2001\n"
)


def read(source, column=None):
    panel = Panel(DAYS, ["A", "B-B", "C", "D"], {})
    return read_groups(source, panel, None, column), " ".join(panel.notes)


def test_a_list_of_companies_gives_its_sectors_on_every_bar(file):
    groups, notes = read(file(COMPANIES))
    assert_array_equal(groups == groups[0, 0], [[True, True, False, False]] * 5)
    assert_array_equal(np.isnan(groups), [[False, False, False, True]] * 5)
    assert "2 from the column 'GICS Sector'" in notes
    assert "'Date added'" in notes
    assert "No group: 1 symbol (D)" in notes
    groups, _ = read(file(COMPANIES), "gics sub-industry")
    assert_array_equal(groups[0] == groups[0, 0], [True, False, True, False])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,symbol,sector\n2024-03-07,A,20\n2024-03-05,A,10\n", [NAN, 10, 10, 20, 20]),
        ("ticker,kind,Effective Date\nA,10,\nA,20,6 Mar 2024\nA,,8 Mar 2024\n", [10, 10, 20, 20, NAN]),
        ("tic,gsector,indfrom,indthru\nA,10,20240101,20240305\nA,20,20240307,\n", [10, 10, NAN, 20, 20]),
        ("id,sector code,sector name\nA,10,Oil\nC,20,Tools\n", [10] * 5),
    ],
)
def test_a_group_holds_from_its_date(file, text, expected):
    assert_array_equal(read(file(text))[0][:, 0], expected)


def test_a_dict_or_series_will_do():
    for source in ({"A": 1, "C": 2}, pd.Series({"A": 1, "C": 2})):
        assert_array_equal(read(source)[0][-1], [1, NAN, 2, NAN])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,country,style\nA,US,value\nC,US,growth\n", "--group-column NAME: country, style"),
        ("symbol,sector\nA,Oil\nA,Tools\n", "row 3: A is in both 'Oil' and 'Tools'"),
        ("symbol,sector,reviewed\nA,Oil,2024-03-06\n", "dates in column 'reviewed'"),
        ("symbol,sector\nX,Oil\n", "none of the data.s symbols"),
        ("A,Oil\nC,Tools\n", "needs a header"),
        ("symbol,sector,date\nA,Oil,2025-01-02\n", "a group by the last bar"),
    ],
)
def test_an_unclear_file_gets_a_message(file, text, message):
    with pytest.raises(UserError, match=message):
        read(file(text))
