from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import nextbar
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(4, 120)


def test_a_rule_sees_its_account():
    seen = []

    class Curious(nextbar.Rule):
        past_bars = 7

        def decide(self, forecast, past, account):
            seen.append((account, account.benchmark, account.risk, account.impact))
            account.counts["looks"] += 1
            return {"S01": -0.5} if not account.held.any() else account.held * np.nan

    result = nextbar.backtest("mean", BARS, train=80, rule=Curious, benchmark="S03", impact=1, slippage_bps=7)
    account, benchmark, risk, impact = seen[10]
    assert (account.equity, account.cash) == tuple(result.account[["equity", "cash"]].iloc[10])
    assert account.entry_prices == approx([np.nan, BARS.open[81, 1], np.nan, np.nan], nan_ok=True)
    assert benchmark.tolist() == BARS.close[84:91, 3].tolist()
    assert risk.volatility == approx(BARS.returns[28:91].std(axis=0, ddof=1))
    assert account.terms.slippage_bps == 7 and impact.min() > 0
    assert seen[0][3][1] * 0.5**1.5 * 1e6 == approx(result.summary["impact_paid"], rel=0.01)
    assert result.summary["rule_counts"] == {"looks": 40}


@pytest.mark.parametrize(
    ("every", "bars"),
    [(3, 3), ("weekly", 5), ("monthly", 21), ("quarterly", 63), ("yearly", 252), ("never", 252)],
)
def test_a_rule_knows_how_long_its_first_decision_stands(every, bars):
    class Counting(nextbar.Rule):
        def decide(self, forecast, past, account):
            account.counts.setdefault("bars", account.holding_bars)
            return account.held

    result = nextbar.backtest("mean", BARS, train=80, rule=Counting, rebalance=every)
    assert result.record.rule_counts == {"bars": bars}


def test_a_helper_called_decide_is_not_mistaken_for_the_method():
    class Older(nextbar.Rule):
        def weights(self, forecast, past, held):
            return self.decide(forecast)

        def decide(self, forecast):
            return (forecast > 0) / 4

    assert nextbar.backtest("mean", BARS, train=80, rule=Older).summary["trades"]


def test_the_pairs_trade_outlasts_refits():
    file = Path(nextbar.__file__).parent / "examples" / "pairs.py"
    result = nextbar.backtest(file, "sample", rule=file, symbols="KO,PEP", start="2015", refit=5)
    held = result.record.ledger.history[:, 0] != 0
    assert held.sum() > 10 * (opened := (held[1:] > held[:-1]).sum()) > 0
    assert len(result.trades) <= 4 * opened


def test_a_study_bounds_its_calls_to_a_rule():
    calls = []

    class Slow(nextbar.Rule):
        share: float = 0.5

        def weights(self, forecast, past, held):
            calls.append(1)
            return (forecast > 0) * self.share / 20

    summary = nextbar.study(
        "mean", simulate(20, 600), train=100, rule=Slow, set={"share": [0.5, 1]}, jobs=1
    ).summary
    assert len(summary["without_symbol"]) == 4 and len(summary["by_cost"]) == 6
    assert len(calls) <= 5500
