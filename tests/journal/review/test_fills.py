import numpy as np
import pandas as pd
import pytest
from pytest import approx

import nextbar
from nextbar import UserError
from nextbar.journal.records import Journal
from nextbar.journal.review.fills import read_fills


@pytest.mark.parametrize("fill", ["next-open", "next-close", "close"])
def test_the_paper_accounts_own_fills_cost_what_is_assumed_across_a_split(make_vendor, tmp_path, fill):
    vendor, folder = make_vendor(3.0, 0.02), tmp_path / "j"
    settings = {
        "train": 60,
        "rule": "long-short",
        "rebalance": 2,
        "stop_loss": 0.01,
        "impact": 1,
        "fill": fill,
    }
    # The paper account books a trade at the close a bar later, in the shares of after a split.
    settings["start"] = vendor.dates[61 if fill == "close" else 60]
    for evening in range(10, 16):
        nextbar.today("reversal", vendor.on(evening), journal=folder, **settings)
    trades = pd.DataFrame([trade for each in Journal(folder).evenings() for trade in each.trades])
    assert "stop-loss" in set(trades["status"])
    fills = trades[["date", "symbol", "shares", "commission"]].assign(
        price=trades["price"] + trades["impact"] / trades["shares"]
    )
    costs = nextbar.review(folder, fills=fills).summary["costs"]
    assert costs["fills"] == len(trades) and costs["assumed_cost_bps"] > 4
    assert costs["excess_bps"] == approx(0, abs=0.01)


def test_a_worked_example(tmp_path):
    dates = pd.bdate_range("2024-01-01", periods=5)
    prices = pd.DataFrame({"A": [100, 100, 101, 100, 104.0], "B": [50, 50, 49, 50, 50.0]}, dates)
    for rows in (3, 4, 5):
        holdings = {"B": 20, "cash": 0} if rows == 3 else None
        nextbar.today("mean", prices[:rows], train=1, rule="A", journal=tmp_path / "j", holdings=holdings)
    (tmp_path / "fills.csv").write_text(
        "date,symbol,side,shares,price,commission\n2024-01-04,A,buy,4,100.2,1\n2024-01-04,A,buy,6,100.1,0\n"
        "2024-01-04,B,sell,20,49.95,0\n2024-01-04,B,sell,1,500,0\n2024-01-04,C,buy,1,5,0\n"
        "2024-01-02,A,buy,1,100,0\n2024-01-08,A,buy,1,104,0\n"
    )
    costs = nextbar.review(tmp_path / "j", fills=tmp_path / "fills.csv").summary["costs"]
    assert (costs["fills"], costs["value"], len(costs["left_out"])) == (3, 2000, 4)
    figures = [costs[name] for name in ("slippage_bps", "commission_bps", "assumed_cost_bps", "excess")]
    assert figures == approx([1e4 * (0.8 + 0.6 + 1) / 2000, 5, 3, 3.4 - 0.6])


def read(tmp_path, text):
    (tmp_path / "fills.csv").write_text(text)
    return read_fills(tmp_path / "fills.csv", ["A", "BRK-B"], None, False, [])


@pytest.mark.parametrize(
    "text",
    [
        "date,symbol,shares,price,commission\n2024-01-15,A,10,1.5,1\n2024-01-15,BRK-B,-20,3,0.5\n",
        "My fills\n\nTrade Date;Ticker;Action;Quantity;Price;Fees\n15.01.2024;a;Buy;10;1,50;1\n"
        "15.01.2024;BRK.B;SELL;20;3;0,5\n",
        'Symbol,Date/Time,Quantity,T. Price,Comm/Fee\nA,"2024-01-15 09:30:01",10,1.5,-1\n'
        'BRK B,"2024-01-15 15:59:00",-20,3,-0.5\n',
        "filled_at,symbol,type,side,qty,filled_qty,limit_price,filled_avg_price,commission,fees\n"
        "2024-01-15T09:30:00-05:00,A,limit,buy,15,10,2,1.5,0.75,0.25\n"
        "2024-01-15T09:30:00-05:00,BRK-B,market,sell_short,20,20,,3,0.5,\n",
    ],
)
def test_brokers_layouts_give_the_same_fills(tmp_path, text):
    day = np.datetime64("2024-01-15")
    assert read(tmp_path, text).to_numpy().tolist() == [[day, "A", 10, 1.5, 1], [day, "BRK-B", -20, 3, 0.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,symbol,shares\n2024-01-15,A,1\n", "needs the columns"),
        ("date,symbol,shares,price\n2024-01-15,A,1,\n", "row 2: a fill needs"),
        ("date,symbol,shares,price\n2024-01-15,A,1,2\n2024-01-16,,1,2\n", "row 3: the symbol is missing"),
        ("date,symbol,side,shares,price\n2024-01-15,A,dividend,1,2\n", "Write buy or sell"),
        ("date,symbol,side,shares,price\n2024-01-15,A,buy,-1,2\n", "shares are negative"),
        ("date,symbol,shares,price,status\n2024-01-15,A,1,2,Cancelled\n", "no fill"),
    ],
)
def test_doubtful_fills_are_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)
