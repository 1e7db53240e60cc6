"""Whole runs in which a real account is held back: by halts, suspensions, limits and schedules."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from pytest import approx

import nextbar
from nextbar import Bars, Rule
from nextbar.core.errors import UserError
from nextbar.feeds.sources.simulated import simulate

FILLS = ["next-open", "close", "next-close"]
FREE = {"cash": 1000, "commission_bps": 0, "slippage_bps": 0, "borrow_bps": 0, "financing_bps": 0}


def market(close, freq="B", **fields):
    tables = {"close": close, "open": close} | fields
    arrays = {name: pd.DataFrame(table, dtype=float).to_numpy() for name, table in tables.items()}
    return Bars(pd.date_range("2019-05-06", periods=len(arrays["close"]), freq=freq), list(close), arrays)


class AsGiven(Rule):
    def weights(self, forecast, past, held):
        return forecast


def follow(bars, weights, **settings):
    """A verified run of {row: {symbol: weight}}. Symbols that a row leaves out stay as they are."""
    table = pd.DataFrame(list(weights.values()), bars.dates[list(weights)], dtype=float)
    return nextbar.backtest(data=bars, forecasts=table, rule=AsGiven, verify=True, **FREE | settings)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("volume", [0, nan])
def test_a_suspended_stock_cannot_be_bought(fill, volume):
    bars = market({"X": [40] * 5 + [50] * 3}, volume={"X": [7, 7, *[volume] * 3, 7, 7, 7]})
    result = follow(bars, {row: {"X": row >= 2} for row in range(8)}, fill=fill)
    assert result.equity.iloc[-1] == approx(1000)
    assert result.trades.query("status == 'filled'")["price"].tolist() == [50]


def test_a_suspended_stock_cannot_be_sold_until_it_opens_again():
    bars = market({"X": [40] * 5 + [30, 20]}, volume={"X": [7, 7, 0, 0, 0, 7, 7]})
    assert follow(bars, {row: {"X": row == 0} for row in range(7)}).equity.iloc[-1] == approx(750)


@pytest.mark.parametrize(
    "fields",
    [
        {"volume": {"X": [0, 0, 0, 0]}},
        {"volume": {"X": [0, 0, 0, 9]}},  # that it reports volume later is not known yet
        {"volume": {"X": [9, 0, 0, 0]}, "high": {"X": [41, 41, 41, 50]}},
    ],
)
def test_an_index_trades_without_volume(fields):
    assert follow(market({"X": [40, 40, 40, 50]}, **fields), {0: {"X": 1}}).equity.iloc[-1] == approx(1250)


HALTED = {"H": [50, 50, 60, *[nan] * 30, 45, 54], "Z": [8] * 35}


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("haircut", [0, 0.4])
@pytest.mark.parametrize(("weight", "last"), [(1, [900, 1080]), (-1, [1100, 920])])
def test_a_holding_comes_back_after_a_long_halt(fill, haircut, weight, last):
    result = follow(market(HALTED), {0: {"H": weight}}, fill=fill, delisting_haircut=haircut)
    assert result.equity.iloc[-2:].tolist() == approx(last)
    assert result.trades["status"].tolist() == ["filled", "settled", "resumed"]
    assert result.record.ledger.profits().sum() == approx(last[-1] - 1000)
    assert "1 holding settled for lack of prices, 1 traded again" in " ".join(repr(result).split())


@pytest.mark.parametrize("fill", FILLS)
def test_if_the_proceeds_were_spent_the_difference_is_booked(fill):
    result = follow(market(HALTED), {0: {"H": 1}, 20: {"Z": 1}}, fill=fill)
    assert result.equity.iloc[-3:].tolist() == approx([1200, 900, 900])
    assert result.record.ledger.shares == approx([0, 150])


@pytest.mark.parametrize(("weeks", "final"), [(70, 100), (160, 1200)])
def test_a_ticker_that_returns_years_later_is_another_company(weeks, final):
    bars = market({"H": [50, 50, 60, *[nan] * weeks, 5], "Z": [8] * (weeks + 4)}, "W-FRI")
    assert follow(bars, {0: {"H": 1}}).equity.iloc[-1] == approx(final)
    assert np.isnan(bars.returns[-1, 0]) == (final == 1200)


def to_zero(zeros, symbols="AZ"):
    close = {"A": [8] * (4 + zeros), "Z": [20, 20, 22, 24] + [0] * zeros}
    return pd.DataFrame(close, pd.bdate_range("2019-05-06", periods=4 + zeros))[list(symbols)]


def hold(prices, weights, call=nextbar.backtest, **settings):
    forecasts = pd.DataFrame(weights, prices.index[:1])
    return call(data=prices, forecasts=forecasts, **FREE | {"rule": AsGiven} | settings)


@pytest.mark.parametrize("symbols", ["AZ", "Z"])
@pytest.mark.parametrize("zeros", [2, 30])
@pytest.mark.parametrize("fill", ["close", "next-close"])
def test_a_holding_whose_closes_end_in_zeros_needs_a_haircut(symbols, zeros, fill):
    prices = to_zero(zeros, symbols)
    for weight in (0.5, -0.5):
        with pytest.raises(UserError, match="holds Z, whose close falls from 24 to 0 on 2019-05-10"):
            hold(prices, {"Z": weight}, fill=fill)
    for haircut, final in [(0, 1100), (0.5, 800), (1, 500)]:
        assert hold(prices, {"Z": 0.5}, fill=fill, delisting_haircut=haircut).equity.iloc[-1] == approx(final)


def test_zeros_stop_nothing_if_they_are_not_held_or_not_reached_or_do_not_last():
    prices = to_zero(30)
    assert hold(prices, {"A": 1, "Z": 0}).equity.iloc[-1] == approx(1000)
    assert hold(prices, {"Z": 1}, end="2019-05-09").equity.iloc[-1] == approx(1200)
    prices.iloc[-1, 1] = 10
    assert hold(prices, {"Z": 1}).equity.iloc[-1] == approx(500)


@pytest.mark.parametrize("call", [nextbar.study, nextbar.today])
def test_a_study_and_today_stop_at_zeros_too(call):
    rule = "A,B" if call is nextbar.study else AsGiven
    prices = to_zero(30)
    forecasts = pd.DataFrame({"A": 0.0, "Z": 1.0}, prices.index)
    with pytest.raises(UserError, match="holds Z"):
        call(data=prices, forecasts=forecasts, rule=rule)


@pytest.mark.parametrize(
    ("each", "limit", "wanted", "bought"),
    [
        (0.25, 1, 0.2, 0.2),
        (0.25, 1, 0.4, 0.25),
        (0.5, 2, -0.3, -0.3),
        (0.5, 2, 0.9, 0.5),
        (-0.3, 1, 0.2, 0.1),
    ],
)
def test_weights_shrink_only_at_the_leverage_limit(each, limit, wanted, bought):
    bars = market({symbol: [10] * 4 for symbol in "ABCD"})
    result = follow(bars, {0: dict.fromkeys("ABC", each), 1: {"D": wanted}}, max_leverage=limit)
    assert result.record.ledger.held == approx([each] * 3 + [bought])


@pytest.mark.parametrize("wanted", [0.1, 0.9])
def test_weights_and_the_limit_hold_after_costs(wanted):
    bars = market({"A": [10] * 4, "B": [10] * 4})
    held = follow(bars, {0: {"A": 0.6}, 1: {"B": wanted}}, commission_bps=200).record.ledger.held
    assert held[1] == approx(min(wanted, 1 - held[0]), abs=1e-12)


def test_a_holiday_in_one_market_leaves_the_others_positions_alone():
    bars = market({"JP": [10, 10, nan, 10, 10], "US": [20] * 5})
    result = follow(bars, {row: {"JP": 0.4, "US": 0.4} for row in range(5)})
    assert result.summary["trades"] == 2


def test_partial_fills_reach_the_summary_and_the_verdict():
    bars = market({"A": [10] * 3, "B": [10] * 3}, volume={"A": [200] * 3, "B": [9000] * 3})
    result = follow(bars, {0: {"A": 0.5, "B": 0.5}}, max_volume_share=0.1)
    summary = result.summary
    assert (summary["trades"], summary["partial_fills"], summary["untraded_share"]) == approx((2, 1, 0.3))
    assert any("1 partial fill" in line and "30.0%" in line for line in summary["verdict"])
    assert "1 filled, 1 partial, 0 skipped; 30.0% of the value" in " ".join(repr(result).split())
    assert not any("untraded" in line for line in follow(bars, {0: {"A": 1}}).summary["verdict"])


YEAR = simulate(3, 260)


def given(rows, **settings):
    return nextbar.backtest(data=YEAR, forecasts=YEAR.frame().iloc[rows], rule="A", **settings)


@pytest.mark.parametrize(
    ("rows", "rebalance"),
    [
        (np.flatnonzero(np.diff(YEAR.dates.month, prepend=0)), "monthly"),
        (np.flatnonzero(YEAR.dates.day_of_week == 0), "weekly"),
        (np.flatnonzero(YEAR.dates.day_of_week == 4), "monthly"),
        (np.arange(0, 260, 7), 5),
        ([0, 8], "monthly"),
    ],
)
def test_forecasts_off_the_schedule_are_refused(rows, rebalance):
    with pytest.raises(UserError, match=f"--rebalance {rebalance} .* never traded"):
        given(rows, rebalance=rebalance)
    assert np.flatnonzero(~np.isnan(given(rows).record.ledger.targets[:, 0])).tolist() == [
        row - rows[0] for row in rows
    ]


@pytest.mark.parametrize(
    ("rows", "rebalance", "note"),
    [
        (np.arange(260), "monthly", None),
        (np.arange(0, 260, 20), 5, None),
        (np.arange(0, 260, 5), 10, "26 of the forecasts' 52 dates"),
        (np.delete(np.arange(260), 30), 10, f"no forecast for 1 rebalance (first {YEAR.date_text(30)})"),
    ],
)
def test_a_schedule_may_pick_among_forecasts(rows, rebalance, note):
    notes = [line for line in given(rows, rebalance=rebalance).summary["notes"] if "rebalance" in line]
    assert [note in line for line in notes] == [True] * bool(note)


class BelowItsMean(Rule):
    past_bars: int | None = None

    def weights(self, forecast, past, held):
        so_far = len(YEAR.dates[YEAR.dates <= past.dates[-1]])
        assert len(past) == min(so_far, self.past_bars or so_far)
        return (past.close[-1] < past.close.mean(axis=0)) * (forecast > 0) / 3


@pytest.mark.parametrize("signal", [{"train": 100}, {"train": 30, "window": "expanding"}])
def test_a_rule_sees_its_own_past_whatever_the_signal_trains_on(signal):
    finals = []
    for past_bars in (None, 10, 150):
        rule = BelowItsMean(past_bars=past_bars)
        first = nextbar.backtest("ar", YEAR, rule=rule, **signal)
        assert nextbar.backtest(data=YEAR, forecasts=first.forecasts, rule=rule).equity.equals(first.equity)
        finals.append(first.equity.iloc[-1])
    assert len(set(finals)) == 3
    study = nextbar.study("ar", YEAR, rule=BelowItsMean, set={"rule.past_bars": [10, 150]}, **signal)
    assert sorted(study.results["final_equity"]) == approx(sorted(finals[1:]))


@pytest.mark.parametrize("wrong", [0, -5, 2.5, "a year"])
def test_a_rules_look_back_is_a_count_of_bars(wrong):
    with pytest.raises(UserError, match="past_bars must be"):
        nextbar.backtest("mean", YEAR, train=20, rule=type("Odd", (AsGiven,), {"past_bars": wrong}))


def with_opens(change):
    fields = {name: YEAR[name].copy() for name in ("open", "close")}
    change(**fields)
    return Bars(YEAR.dates, YEAR.symbols, fields)


def lists_late(open, close):
    open[:, 0] = close[:200, 0] = nan


def loses_its_opens(open, close):
    open[200:, 0] = nan


@pytest.mark.parametrize("change", [lists_late, loses_its_opens])
def test_later_closes_without_opens_ask_for_a_fill(change):
    bars = with_opens(change)
    early = nextbar.backtest("mean", bars[:200], train=20)
    assert early.summary["fill"] == "next-open"
    for call in (nextbar.backtest, nextbar.study):
        with pytest.raises(UserError, match=r"only closes for S00.* --fill next-close"):
            call("mean", bars, train=20)
    assert nextbar.backtest("mean", bars, train=20, fill="next-open").equity[:180].equals(early.equity)


def test_opens_that_begin_later_leave_the_fill_as_it_was():
    bars = with_opens(lambda open, close: open[:200].fill(nan))
    early, whole = (nextbar.backtest("mean", part, train=20) for part in (bars[:200], bars))
    assert whole.summary["fill"] == "next-close" and whole.equity[:180].equals(early.equity)
