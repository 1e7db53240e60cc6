import json

import pandas as pd
import pytest
from pytest import approx

import nextbar
from nextbar import Bars, Signal
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(6, 160, seed=3)


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": "top-bottom", "k": 2},
        {"window": "expanding", "refit": "monthly", "sizing": "inverse-vol"},
        {"rule": "A", "k": 2, "hold_band": 2},
    ],
)
def test_a_config_and_newer_data_give_the_backtests_decision(tmp_path, settings):
    settings = {"train": 50, "refit": 17, "start": BARS.date_text(55)} | settings
    nextbar.backtest("ar", BARS[:100], out=tmp_path / "run", **settings)
    whole = nextbar.backtest("ar", BARS, **settings)
    for rows in (123, 124, 140):
        decision = nextbar.today(data=BARS[:rows], config=tmp_path / "run" / "config.toml")
        assert decision.date == BARS.dates[rows - 1]
        made = whole.forecasts.set_index("date").loc[decision.date, "forecast"]
        assert decision.table["forecast"].tolist() == made.tolist()
        assert decision.table["target_weight"].tolist() == whole.record.ledger.targets[rows - 56].tolist()


def test_only_the_latest_window_is_fitted():
    fitted = []

    class Counting(Signal):
        def fit(self, past):
            fitted.append(past.dates[-1])

        def predict(self, past):
            return past.returns[-1]

    nextbar.today(Counting, BARS, train=50, refit=20)
    assert fitted == [BARS.dates[150]]


def test_orders_are_in_unadjusted_shares_after_costs():
    close = pd.DataFrame({"A": [10, 10, 11.0], "B": [20, 20, 19.0]}).to_numpy()
    bars = Bars(pd.bdate_range("2024-01-01", periods=3), ["A", "B"], {"close": close, "raw_close": close * 2})
    holdings = pd.DataFrame({"symbol": ["B", "cash"], "shares": [10, 620]})
    options = {"train": 1, "rule": "A", "holdings": holdings, "slippage_bps": 0}
    free = nextbar.today("mean", bars, commission_bps=0, **options)
    assert free.equity == 1000
    assert free.table["order_value"].tolist() == approx([1000, -380])
    assert free.table["order_shares"].tolist() == approx([1000 / 22, -10])
    paid = nextbar.today("mean", bars, commission_bps=100, whole_shares=True, **options)
    assert paid.table["order_shares"].tolist() == [(1000 - 3.8) / 1.01 // 22, -10]


def test_nothing_is_ordered_between_rebalances():
    holdings = pd.DataFrame({"symbol": ["S00"], "shares": [10]})
    decision = nextbar.today("ar", BARS, train=50, rebalance=50, holdings=holdings)
    assert not decision.table["order_shares"].any()
    assert "No rebalance is due" in decision.notes[-1]


def test_the_command_says_how_old_the_data_is(capsys):
    assert main(["today", "--signal", "ar", "--rule", "A", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["age_days"] == (pd.Timestamp.now() - pd.Timestamp("2022-12-28")).days
    assert [row["target_weight"] for row in printed["symbols"]] == [1] + [0] * 19
    assert main(["today", "--signal", "ar"]) == 0
    assert "days old" in capsys.readouterr().out
