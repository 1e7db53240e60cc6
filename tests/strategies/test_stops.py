import json

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from numpy import nan
from pytest import approx

import nextbar
from nextbar import Bars
from nextbar.analyzers.returns.scenarios import Scenarios, equal_weight_account
from nextbar.backtests.prepare import prepare
from nextbar.backtests.settings import settings_from
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.accounting import STATUSES
from nextbar.strategies.ledger import Ledger, run_ledger
from nextbar.strategies.market import AccountTerms, Market
from nextbar.strategies.state import AccountState

BOTH = {"stop_loss": 0.05, "take_profit": 0.1}
FLAT = (100, 100, 100, 100)


@pytest.fixture
def exits(account):
    """Opens a position at 100, then meets these bars of open, high, low and close."""

    def follow(*bars, side=1, fill="next-open", later=(), **terms):
        opens, highs, lows, closes = ({"A": each} for each in zip(FLAT, FLAT, *bars, FLAT))
        fields = {"open": opens, "high": highs, "low": lows}
        fills = account(closes, [{"A": side / 2}, *later], fill, fields=fields, **terms).fills
        found = zip(fills["row"], fills["price"], fills["status"])
        return [(row, approx(price), STATUSES[status]) for row, price, status in found][1:]

    return follow


@pytest.mark.parametrize("fill", ["next-open", "next-close", "close"])
@pytest.mark.parametrize(
    ("bar", "side", "expected"),
    [
        ((99, 101, 94, 98), 1, (95, "stop-loss")),
        ((90, 99, 88, 98), 1, (90, "stop-loss")),
        ((99, 110, 98, 99), 1, (110, "take-profit")),
        ((100, 120, 90, 115), 1, (95, "stop-loss")),  # both: the loss comes first
        ((112, 120, 90, 100), 1, (112, "take-profit")),  # but the open comes before either
        ((100, 106, 85, 98), -1, (105, "stop-loss")),
        ((108, 109, 99, 99), -1, (108, "stop-loss")),
        ((100, 101, 89, 98), -1, (90, "take-profit")),
        ((nan, 92, 88, 90), 1, (90, "stop-loss")),  # a gap, and no open to fill it at
    ],
)
def test_a_stop_fills_at_its_level_or_after_a_gap(exits, bar, side, expected, fill):
    assert exits(bar, side=side, fill=fill, **BOTH) == [(2, *expected)]


def test_a_stop_pays_costs(exits):
    assert exits((99, 101, 94, 98), slippage_bps=100, **BOTH) == [(2, 95 * 0.99, "stop-loss")]


def test_a_trailing_stop_follows_the_best_price_of_earlier_bars(exits):
    bars = (100, 120, 99, 118), (118, 119, 107, 110)
    assert exits(*bars, trailing_stop=0.1, stop_loss=0.05) == [(3, 108, "trailing-stop")]
    assert exits((100, 101, 80, 82), (82, 90, 81, 85), side=-1, trailing_stop=0.1) == [
        (3, 88, "trailing-stop")
    ]


@pytest.mark.parametrize(("fill", "back"), [("next-open", (3, 100)), ("next-close", (3, 100))])
def test_an_order_from_before_the_stop_does_not_buy_back(exits, fill, back):
    found = exits((90, 99, 88, 98), fill=fill, later=[{"A": 0.6}] * 2, **BOTH)
    assert found == [(2, 90, "stop-loss"), (*back, "filled")]


@pytest.mark.parametrize(
    ("fill", "row", "price"), [("close", 2, 94), ("next-open", 3, 93), ("next-close", 3, 92)]
)
def test_with_closes_only_it_fills_like_a_decision_and_overrules_that_one(account, fill, row, price):
    opens, half = {"open": {"A": [100, 100, 100, 93, 92, 92]}}, {"A": 0.5}
    ledger = account(
        {"A": [100, 100, 94, 92, 92, 92]}, [half, None, half, None, half], fill, fields=opens, **BOTH
    )
    assert (ledger.fills["row"][1], ledger.fills["price"][1]) == (row, price)
    assert [STATUSES[each] for each in ledger.fills["status"]] == ["filled", "stop-loss", "filled"]
    assert (ledger.history[:, 0] != 0).tolist() == [False, True, True, False, False, True]


def test_adding_to_a_position_keeps_its_entry_and_a_reversal_does_not(account):
    prices, weights = {"A": [100, 104, 108, 108]}, [{"A": 0.2}, {"A": 0.6}, {"A": -0.5}]
    assert account(prices, weights[:2], "close", **BOTH).stop_levels()[:, 0] == approx([95, 110])
    assert account(prices, weights, "close", **BOTH).stop_levels()[:, 0] == approx([113.4, 97.2])


def test_what_the_volume_cap_leaves_of_a_stop_is_sold_later(account):
    fields = {name: {"A": [100, 100, 90, 90, 90]} for name in ("high", "low")}
    fields["volume"] = {"A": [1e3, 30, 30, 30, 30]}
    ledger = account(fields["low"], [{"A": 0.5}], fields=fields, max_volume_share=0.1, **BOTH)
    assert ledger.history[:, 0] == approx([0, 5, 2, 0, 0])


class OwnStops(bt.Strategy):
    """Enters at an open with a bracket of Backtrader's orders, which it fills in its own way."""

    params = (("size", 0), ("entry", 0), ("terms", None))

    def nextstart(self):
        size, entry, terms, side = self.p.size, self.p.entry, self.p.terms, np.sign(self.p.size)
        enter, leave = (self.buy, self.sell) if size > 0 else (self.sell, self.buy)
        enter(size=abs(size))
        loss = entry * (1 - side * (terms.stop_loss or terms.trailing_stop))
        stop = leave(size=abs(size), exectype=bt.Order.Stop, price=loss)
        if terms.take_profit:
            leave(
                size=abs(size),
                exectype=bt.Order.Limit,
                price=entry * (1 + side * terms.take_profit),
                oco=stop,
            )
        else:
            self.cancel(stop)
            leave(size=abs(size), exectype=bt.Order.StopTrail, price=entry, trailpercent=terms.trailing_stop)
        self.values = [self.broker.getvalue()]

    def next(self):
        self.values.append(self.broker.getvalue())


@pytest.mark.parametrize("stops", [{"stop_loss": 0.04, "take_profit": 0.06}, {"trailing_stop": 0.04}])
@pytest.mark.parametrize("seed", range(16))
def test_stops_agree_with_backtraders_own_orders(seed, stops):
    bars, side = simulate(1, 120, seed), seed % 2 * 2 - 1
    fields = {name: bars[name].copy() for name in ("open", "high", "low", "close")}
    if "trailing_stop" in stops:  # Backtrader trails the close, so let that be the best price
        best = "high" if side > 0 else "low"
        fields["open"] = (np.minimum if side > 0 else np.maximum)(fields["open"], fields["close"])
        fields[best] = fields["close"]
    terms = AccountTerms(commission_bps=5, slippage_bps=10 * ("trailing_stop" in stops), **stops)
    targets = np.r_[side / 2, [nan] * 119][:, None]
    ledger = run_ledger(Market(Bars(bars.dates, ["A"], fields), 0, 119, "next-open"), terms, targets, True)

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.broker = bt.brokers.BackBroker(cash=terms.cash, checksubmit=False)
    cerebro.broker.setcommission(commission=5e-4)
    cerebro.broker.set_slippage_perc(terms.slippage_bps / 1e4, slip_out=True)
    table = pd.DataFrame({name: values[:, 0] for name, values in fields.items()}, bars.dates)
    cerebro.adddata(bt.feeds.PandasData(dataname=table))
    cerebro.addstrategy(OwnStops, size=ledger.fills["shares"][0], entry=table["open"].iloc[1], terms=terms)
    assert cerebro.run()[0].values == approx(ledger.equity, rel=1e-12)
    assert len(ledger.fills["row"]) == 2


def rough_market(seed, ranges=True):
    """With gaps, late listings, and a halt that is long enough for a settlement."""
    bars = simulate(8, 150, seed, late=0.25, gaps=0.03)
    names = bars.fields if ranges else ("open", "close", "volume")
    fields = {name: bars[name].copy() for name in names}
    for values in fields.values():
        values[70:90, :3] = nan
    return Bars(bars.dates, bars.symbols, fields)


EVERYTHING = {"stop_loss": 0.03, "take_profit": 0.04, "trailing_stop": 0.025, "impact": 1, "train": 30}


@pytest.mark.parametrize("fill", ["next-open", "next-close", "close"])
@pytest.mark.parametrize("seed", range(6))
def test_runs_with_stops_are_verified_and_add_up(seed, fill):
    limits = {"max_volume_share": 0.001, "whole_shares": True} if seed % 3 == 2 else {"rebalance": 1 + seed}
    bars = rough_market(seed, ranges=seed != 1)
    result = nextbar.backtest(
        "reversal", bars, rule="long-short", fill=fill, verify=True, **EVERYTHING, **limits
    )
    account, statuses = result.account, result.trades["status"]
    assert result.summary["stops"] == statuses.isin(["stop-loss", "take-profit", "trailing-stop"]).sum() > 10
    earned = account["equity"].diff() + account["borrow"]
    assert result.record.ledger.profits().sum(axis=1)[1:] == approx(earned[1:].to_numpy(), abs=1e-6)
    assert result.summary["benchmarks"]["equal_weights"]["exposure"] > 0.95


@pytest.mark.parametrize(("fill", "ranges"), [("next-open", True), ("next-close", False), ("close", True)])
@pytest.mark.parametrize(("rule", "rebalance"), [("optimal", 1), ("long-short", 40)])
def test_an_account_saved_each_evening_repeats_the_backtest(rule, rebalance, fill, ranges):
    bars = rough_market(1, ranges)
    settings = EVERYTHING | {"signal": "reversal", "rule": rule, "rebalance": rebalance, "fill": fill}
    settings |= {"stop_loss": 0.1, "take_profit": 0.2, "trailing_stop": 0.08, "start": bars.date_text(60)}
    whole = nextbar.backtest(data=bars, **settings).record
    saved, claims = None, 0
    for row in range(45):
        prepared = prepare(settings_from(settings | {"data": bars[: 61 + row]}))
        ledger = Ledger(prepared.market(), prepared.terms())
        if saved:
            ledger.restore(AccountState.from_dict(json.loads(saved)))
        ledger.advance(row)
        prepared.trader().decide(row, whole.forecasts.head(row + 1), ledger)
        assert ledger.equity[row] == whole.ledger.equity[row]
        assert np.array_equal(ledger.targets[row], whole.ledger.targets[row], equal_nan=True)
        saved, claims = (
            json.dumps(ledger.state().to_dict(), allow_nan=False),
            claims + len(ledger.state().claims),
        )
    assert claims and whole.metrics["strategy"]["stops"]


def test_a_saved_account_follows_a_split(account):
    state = account({"A": [100, 100, 104]}, [{"A": 0.5}], trailing_stop=0.1).state()
    assert state.holdings["A"].stop_price == approx(93.6)
    split = account({"A": [25, 25, 26, 27]}, [], trailing_stop=0.1)
    ledger = Ledger(split.market, split.terms)
    ledger.restore(state)
    assert ledger.stop_levels()[0] == approx([23.4])
    ledger.advance(3)
    assert ledger.equity[-1] == approx(1040)


def test_a_profit_from_wicks_is_not_skill():
    """Highs and lows that spring back by the close let a take-profit earn without any forecast."""
    plain = simulate(10, 1000, drift=0)
    fields = {"open": plain.open, "high": plain.high * 1.01, "low": plain.low / 1.01, "close": plain.close}
    bars = Bars(plain.dates, plain.symbols, fields)
    market, terms = Market(bars, 0, 999, "next-open"), AccountTerms(take_profit=0.01)
    targets = np.random.default_rng(0).choice([-0.1, 0.1], bars.close.shape)
    reruns = Scenarios(run_ledger(market, terms, targets), equal_weight_account(market, terms))
    t_statistics = [x.mean() / x.std() * 999**0.5 for x in (reruns.before_costs.returns, reruns.track.active)]
    assert t_statistics[0] > 4 and abs(t_statistics[1]) < 2.5


@pytest.mark.parametrize("rule", ["long-short", "optimal"])
@pytest.mark.parametrize("ranges", [True, False])
def test_today_gives_the_backtests_orders_and_levels(rule, ranges):
    bars = simulate(6, 90, 3)
    names = bars.fields if ranges else ("close", "volume")
    settings = EVERYTHING | {"rule": rule, "rebalance": 3, "fill": "close", "trailing_stop": None}
    bars = Bars(bars.dates, bars.symbols, {name: bars[name] for name in names})
    ledger = nextbar.backtest("reversal", bars, **settings).record.ledger
    orders = pd.DataFrame(ledger.fills).query("status < 6")
    for row in range(40, 52):
        holdings = dict(zip(bars.symbols, ledger.history[row])) | {"cash": ledger["cash"][row]}
        table = nextbar.today("reversal", bars[: 31 + row], holdings=holdings, **settings).table
        made = orders[orders["row"] == row]
        assert table["order_shares"].to_numpy() == approx(
            np.bincount(made["column"], made["shares"], 6), abs=1e-4
        )
        kept = table[(table["shares"] > 0) & ~(table["target_weight"] <= 0)]
        assert (kept["take_profit_price"] / kept["stop_price"]).to_numpy() == approx(1.04 / 0.97)
