import numpy as np
import pytest
from pytest import approx

import nextbar
from nextbar import Bars, UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.verify import VerificationError, verify

BARS = simulate(6, 200, autocorrelation=-0.3)


def run(bars=BARS, **settings):
    return nextbar.backtest("reversal", bars, **{"rule": "top-bottom", "k": 2, "train": 30} | settings)


def changed(**fields):
    return Bars(BARS.dates, BARS.symbols, {name: BARS[name] for name in BARS.fields} | fields)


@pytest.mark.parametrize("fill", ["next-open", "next-close", "close"])
def test_each_order_pays_by_the_square_root_law(fill):
    result = run(impact=0.7, cash=1e8, fill=fill, verify=True)
    volume = (BARS.frame() * BARS.frame("volume")).rolling(21).mean()
    rates = (BARS.frame("returns").rolling(21).std() / volume**0.5).shift(int(fill != "close")).stack()
    trades, summary = result.trades, result.summary
    value = trades["value"].abs() - np.sign(trades["shares"]) * trades["slippage"]
    expected = 0.7 * value**1.5 * rates[list(zip(trades["date"], trades["symbol"]))].to_numpy()
    assert trades["impact"].to_numpy() == approx(expected.to_numpy())
    assert summary["impact_paid"] == approx(expected.sum()) == result.account["impact"].sum()
    parts = ("commission", "slippage", "impact", "borrow")
    assert summary["costs_paid"] == approx(sum(summary[f"{part}_paid"] for part in parts))
    assert summary["benchmarks"]["equal_weights"]["impact_paid"] > 0
    free = run(fill=fill).summary
    assert free["impact_paid"] == 0 and free["luck_p_value"] == summary["luck_p_value"]
    assert free["scenarios"]["before_costs"] == approx(summary["scenarios"]["before_costs"])


def test_impact_is_not_paid_on_credit():
    assert run(rule="A", impact=2, cash=1e9).account["cash"][1:].to_numpy() == approx(0, abs=1e-3)


def test_verify_notices_a_wrong_charge():
    ledger = run(impact=1).record.ledger
    ledger.market.impact_rates *= 1.001
    again = type(ledger)(ledger.market, ledger.terms, ledger.targets, record=True)
    again.advance(ledger.row)
    with pytest.raises(VerificationError):
        verify(again)


def test_impact_needs_volume():
    with pytest.raises(UserError, match="needs volume, and the data has none"):
        run(BARS.frame(), impact=1)
    with pytest.raises(UserError, match="none for S02"):
        run(changed(volume=BARS.volume * (np.arange(6) != 2)), impact=1)
    assert run(BARS.frame()).summary["undefined"]["capacity"] == "the data has no volume"


def test_a_gap_in_the_volume_is_not_free():
    volume = BARS.volume.copy()
    volume[60:120, 1] = np.nan
    assert run(changed(volume=volume), impact=1, verify=True).trades["impact"].min() > 0


@pytest.mark.parametrize("settings", [{}, {"impact": 0.5, "cash": 3e7}, {"stop_loss": 0.02}])
def test_capacity_agrees_with_runs_of_those_sizes(settings):
    capacity = run(**settings).summary["capacity"]
    settings = settings | {"impact": capacity["impact"]}
    for each in capacity["by_size"][:4]:
        growth = 1 + run(**settings | {"cash": each["cash"]}).summary["total_return"]
        assert 1 + each["total_return"] == approx(growth, rel=0.01)
    level = run(**settings | {"cash": capacity["edge_gone_at"]}).summary["total_return"]
    assert level == approx(capacity["benchmark_return"], abs=0.005)


def test_orders_are_measured_against_the_volume():
    result = run(changed(volume=1e7 / BARS.close), slippage_bps=0)
    sizes = result.trades["value"].abs() / 1e7
    expected = {"median": sizes.median(), "p95": sizes.quantile(0.95), "largest": sizes.max()}
    assert result.summary["capacity"]["order_share_of_volume"] == approx(expected)


@pytest.mark.parametrize("cash", [[5e9, 1e5], [1e5, 5e9]])
@pytest.mark.parametrize("whole_shares", [False, True])
def test_a_study_does_not_praise_a_size_that_the_market_cannot_take(cash, whole_shares):
    settings = {"rule": "A", "k": 2, "train": 30, "cash": cash, "whole_shares": whole_shares, "jobs": 1}
    summary = nextbar.study("reversal", BARS, **settings).summary
    assert ("too big for the volume" in " ".join(summary["verdict"])) == (summary["best"]["cash"] == 5e9)
    assert nextbar.study("reversal", BARS, impact=1, **settings).summary["best"]["cash"] == 1e5


@pytest.mark.parametrize("smallest", [0.01, 9000])
@pytest.mark.parametrize("whole_shares", [False, True])
def test_small_orders_are_skipped_without_borrowing(smallest, whole_shares):
    settings = {"rule": "A", "k": 3, "whole_shares": whole_shares, "verify": True}
    result = run(min_trade=smallest, **settings)
    assert result.trades["value"].abs().min() > 8900 > run(**settings).trades["value"].abs().quantile(0.4)
    assert result.account["cash"].min() > -1e-6 and result.summary["skipped_orders"] == 0


def test_a_small_position_can_still_be_closed(account):
    ledger = account({"A": [10, 10, 1, 1]}, [{"A": 0.1}, None, {"A": 0}], min_trade=0.05)
    assert ledger.history[:, 0] == approx([0, 10, 10, 0])
