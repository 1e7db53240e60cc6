import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import nextbar
from nextbar import Bars, Rule, Signal, UserError
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(6, 160, seed=3)
FILLS = ("next-open", "close", "next-close")


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": "top-bottom", "k": 2},
        {"window": "expanding", "refit": "monthly", "sizing": "inverse-vol"},
        *({"rule": "A", "k": 2, "hold_band": 2, "fill": fill} for fill in FILLS),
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


def stop_out(entries, past, held):
    """Buys A, and sells it for good once it is 10% under its first price as a holding."""
    if held[0] > 0:
        entries.setdefault("A", past.close[-1, 0])
    return {"A": float(past.close[-1, 0] > 0.9 * entries.get("A", 0))}


ENTRIES = {}


class OnTheObject(Rule):
    def weights(self, forecast, past, held):
        return stop_out(vars(self).setdefault("entries", {}), past, held)


class InAGlobal(Rule):
    def weights(self, forecast, past, held):
        return stop_out(ENTRIES, past, held)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("rule", [OnTheObject, InAGlobal])
def test_a_rule_that_keeps_state_sells_when_the_backtest_does(rule, fill):
    close = np.array([100, 100, 100, 100, 100, 97, 93, 89.0])[:, None]
    bars = Bars(pd.bdate_range("2024-01-01", periods=8), ["A"], {"open": close, "close": close})
    for rows, order in ((7, 0), (8, -10)):
        ENTRIES.clear()
        decision = nextbar.today("mean", bars[:rows], train=1, rule=rule, fill=fill, holdings={"A": 10})
        assert decision.table["order_shares"].tolist() == approx([order])
        assert "keeps state" in decision.notes[-1]


def test_a_rule_without_state_is_asked_about_the_users_holdings():
    class Halving(Rule):
        def weights(self, forecast, past, held):
            return held / 2

    decision = nextbar.today("mean", BARS, train=50, rule=Halving, holdings={"S01": 10})
    assert decision.table["target_weight"].tolist() == approx([0, 0.5, 0, 0, 0, 0])


def walks(dates, symbols=20):
    moves = np.random.default_rng(0).normal(0, 0.01, (len(dates), symbols))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), dates, [f"S{at:02}" for at in range(symbols)])


def notes_of(prices, **settings):
    return " ".join(nextbar.today("mean", prices, train=5, **settings).notes)


@pytest.mark.parametrize("rhythm", ["B", "D", "W-FRI", "h"])
@pytest.mark.parametrize("bars", [1, 3, 30])
def test_a_last_bar_that_lacks_many_symbols_is_refused(rhythm, bars):
    prices = walks(pd.date_range("2023-01-02", periods=200, freq=rhythm))
    prices.iloc[-bars:, 4:] = np.nan
    with pytest.raises(UserError, match=r"no new price for 16 symbols .* against 4") as refusal:
        notes_of(prices)
    assert "no new price" not in notes_of(prices, end=str(refusal.value).split("--end ")[1].split(". ")[0])
    assert "no new price for 16 symbols" in notes_of(prices, allow_missing=True)


def test_the_command_stops_with_status_2(tmp_path, capsys):
    prices = walks(pd.bdate_range("2024-01-01", periods=40))
    prices.iloc[-1, 4:] = np.nan
    prices.to_csv(tmp_path / "prices.csv")
    command = ["today", "--signal", "mean", "--train", "5", "--data", str(tmp_path / "prices.csv")]
    assert main(command) == 2
    assert not capsys.readouterr().out
    assert main([*command, "--allow-missing"]) == 0


def test_weekends_and_a_markets_holidays_are_no_fault_of_the_data():
    prices = walks(pd.date_range("2024-01-01", "2024-06-19"))
    stocks = prices.columns[3:]
    prices.loc[prices.index.day_of_week > 4, stocks] = np.nan
    assert "last bar" not in notes_of(prices[:"2024-06-16"])
    prices.loc["2024-06-19", stocks] = np.nan
    with pytest.raises(UserError, match="17 symbols"):
        notes_of(prices)
    prices.loc[["2024-02-19", "2024-05-27"], stocks] = np.nan
    assert "holiday" in notes_of(prices)
    prices.loc["2024-06-19", stocks[:4]] = prices.loc["2024-06-18", stocks[:4]]
    with pytest.raises(UserError, match="13 symbols"):
        notes_of(prices)


def test_halts_delistings_and_former_members_do_not_stop_it():
    prices = walks(pd.bdate_range("2024-01-01", periods=100))
    for at in range(5):
        prices.iloc[40 + 7 * at :, at] = np.nan
    prices.iloc[-1, 5:11] = np.nan
    spells = pd.DataFrame({"symbol": prices.columns, "start": prices.index[0], "end": pd.NaT})
    spells.loc[6:10, "end"] = prices.index[-1]
    assert "no new price for 1 symbol (S05)" in notes_of(prices, membership=spells)
    with pytest.raises(UserError, match="No symbol is a member"):
        notes_of(prices, membership=spells.assign(end=prices.index[-3]))


@pytest.mark.parametrize(("rhythm", "dropped"), [("B", 1), ("W-FRI", 2), ("MS", 2), ("QE", 2)])
def test_a_stale_feature_is_said(rhythm, dropped):
    prices = walks(pd.bdate_range("2022-01-03", "2024-06-19"), 2)
    rate = pd.Series(1.0, pd.date_range("2022", "2024-06-19", freq=rhythm), name="rate")
    assert "Stale" not in notes_of(prices, features=rate)
    said = f"Stale on the last bar: rate has no value after {rate.index[-dropped - 1]:%Y-%m-%d}."
    assert said in notes_of(prices, features=rate[:-dropped])


def test_a_stale_column_of_the_prices_is_said():
    prices = walks(pd.bdate_range("2024-01-01", periods=30), 2).stack().to_frame("close").assign(mood=1.0)
    prices.iloc[-1, 1] = np.nan
    assert "mood has no value after 2024-02-08 for 1 symbol (S01)" in notes_of(prices)


def test_prices_that_are_only_repeated_are_not_traded():
    close = walks(pd.bdate_range("2024-01-01", periods=30), 4).to_numpy(copy=True)
    volume = np.full(close.shape, 1e6)

    def orders(idle):
        close[-1, :idle], volume[-1, :idle] = close[-2, :idle], 0
        bars = Bars(
            pd.bdate_range("2024-01-01", periods=30), list("ABCD"), {"close": close, "volume": volume}
        )
        forecasts = pd.DataFrame({"D": 1.0}, bars.dates)
        return nextbar.today(data=bars, forecasts=forecasts, holdings={"A": 10}).table["order_shares"]

    assert orders(0)["A"] == -10
    assert not orders(1).any()
    with pytest.raises(UserError, match="no new price for 3 symbols"):
        orders(3)


def test_forecasts_that_are_cut_short_are_said():
    forecasts = BARS.frame()[-5:]
    forecasts.iloc[-1, 2:] = np.nan
    assert "for 2 symbols, against 6" in nextbar.today(data=BARS, forecasts=forecasts).notes[-1]


def test_a_holding_whose_closes_fell_to_zero_is_not_valued_at_its_last_price():
    prices = walks(pd.bdate_range("2024-01-01", periods=40))
    prices.iloc[-12:, 3] = 0
    with pytest.raises(UserError, match="S03 has had a close of 0 since 2024-02-08"):
        nextbar.today("mean", prices, train=5, holdings={"S03": 10, "cash": 500})
    assert nextbar.today("mean", prices, train=5, holdings={"cash": 500}).equity == 500


@pytest.mark.parametrize(
    ("rhythm", "rebalance"),
    [
        ("B", 7),
        ("B", "weekly"),
        ("B", "monthly"),
        ("D", 5),
        ("D", "monthly"),
        ("W-FRI", 3),
        ("BME", 4),
    ],
)
def test_the_next_rebalance_is_the_one_that_later_data_brings(rhythm, rebalance):
    prices = walks(pd.date_range("2000-01-03", periods=200, freq=rhythm), 2)
    settings = {"train": 5, "rebalance": rebalance}
    targets = nextbar.backtest("mean", prices, **settings).record.ledger.targets
    due = prices.index[5:][~np.isnan(targets[:, 0])]
    for rows in (61, 62, 65):
        decision = nextbar.today("mean", prices[:rows], **settings)
        assert decision.rebalance == (decision.date in due)
        assert pd.Timestamp(decision.next_rebalance) == due[due > decision.date][0]
        assert decision.rebalance or decision.next_rebalance in decision.notes[-1]


def test_the_orders_file_has_sales_first_and_the_stop_of_a_new_position(tmp_path):
    prices = pd.DataFrame(
        {"=A": [10, 10, 11.0], "B": [20, 20, 19.0]}, pd.bdate_range("2024-01-01", periods=3)
    )
    settings = {"train": 1, "start": "2024-01-03", "rule": "A", "stop_loss": 0.1, "whole_shares": True}
    nextbar.today("mean", prices, holdings={"B": 10, "cash": 35}, out=tmp_path / "out", **settings)
    assert (tmp_path / "out" / "orders.csv").read_text().splitlines()[1:] == [
        "2024-01-03,B,sell,-10,next-close,19,-190,0,0,,",
        "2024-01-03,'=A,buy,20,next-close,11,220,1,20,9.9,",
    ]
    assert nextbar.today("mean", prices, **settings).orders["side"].tolist() == ["target"] * 2


def test_the_holdings_file_is_never_replaced_by_the_output(tmp_path):
    (tmp_path / "targets.csv").write_text("symbol,shares\ncash,100\n")
    with pytest.raises(UserError, match="stays as it is"):
        nextbar.today("mean", BARS, train=50, holdings=tmp_path / "targets.csv", out=tmp_path)


def test_the_optimiser_knows_that_forecasts_are_returns():
    settings = {"train": 50, "start": BARS.dates[-1], "rule": "optimal"}
    targets = nextbar.backtest("ar", BARS, **settings).record.ledger.targets[-1]
    assert nextbar.today("ar", BARS, **settings).table["target_weight"].tolist() == targets.tolist()
