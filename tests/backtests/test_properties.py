"""Seeded properties of whole runs, over random prices, gaps, listings, rules, fills and costs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nextbar
from nextbar import Bars
from nextbar.backtests.prepare import prepare
from nextbar.backtests.run import run
from nextbar.backtests.settings import settings_from
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies import verify as verifying
from nextbar.strategies.verify import VerificationError, verify

RULES = ["long-flat", "long-short", "A", "B", "top-bottom", "bottom-top"]
FILLS = ["next-open", "close", "next-close"]


def random_run(seed):
    """The fields of an untidy market, and settings to trade it with."""
    rng = np.random.default_rng(seed)
    bars = simulate(6, 110, seed, late=0.3, gaps=0.05)
    fields = {name: bars[name].copy() for name in bars.fields}
    fields["open"][rng.random(bars.close.shape) < 0.03] = np.nan
    fields["close"][rng.random(bars.close.shape) < 0.02] = np.nan
    fields["raw_close"] = fields["close"] * np.where(np.arange(110) < 60, 3.0, 1.0)[:, None]
    for values in fields.values():
        values[rng.integers(40, 90) :, 0] = np.nan  # a delisting
    halt, suspension = np.random.default_rng([seed, 1]).integers(40, 85, 2)
    for name, values in fields.items():
        values[halt : halt + 14, 1] = np.nan
        repeated = fields["raw_close" if name == "raw_close" else "close"][suspension - 1, 2]
        values[suspension : suspension + 6, 2] = 0 if name == "volume" else repeated
    settings = {
        "signal": ["ar", "haken-pca", "reversal"][rng.integers(3)],
        "train": 30,
        "refit": [1, 7, "never", "weekly"][rng.integers(4)],
        "window": ["rolling", "expanding"][rng.integers(2)],
        "rule": RULES[seed % 6],
        "fill": FILLS[seed // 6 % 3],
        "k": rng.integers(1, 3),
        "hold_band": rng.integers(3),
        "rebalance": [1, 1, 3, "weekly"][rng.integers(4)],
        "sizing": ["equal", "inverse-vol"][rng.integers(2)],
        "target_vol": [None, None, 0.4][rng.integers(3)],
        "max_leverage": 2,
        "max_volume_share": [None, None, 0.001][rng.integers(3)],
        "whole_shares": rng.random() < 0.3,
        "commission_bps": rng.uniform(0, 50),
        "slippage_bps": rng.uniform(0, 50),
        "borrow_bps": rng.uniform(0, 900),
        "risk_free": rng.uniform(0, 0.05),
        "delisting_haircut": rng.uniform(0, 0.5),
        "bars_per_year": 252,
    }
    return bars, fields, settings


@pytest.mark.parametrize("seed", range(72))
def test_backtraders_broker_and_the_loop_without_cerebro_agree_with_a_run(seed):
    bars, fields, settings = random_run(seed)
    prepared = prepare(
        settings_from(settings | {"data": Bars(bars.dates, bars.symbols, fields), "verify": True})
    )
    record = run(prepared).record
    assert record.metrics["strategy"]["trades"] > 0
    assert record.verified < 1e-9
    direct = prepared.trader().trade(record.forecasts, prepared.market(), prepared.terms())
    assert np.array_equal(direct.equity, record.ledger.equity)
    if settings["rule"] in ("long-flat", "A", "B") and settings["target_vol"] is None:
        ledger = prepared.trader().trade(
            record.forecasts, record.market, replace(record.terms, max_leverage=1)
        )
        resumed = prepared.bars.listed[1:, 1] > prepared.bars.listed[:-1, 1]  # a loss there is owed in cash
        rows = np.flatnonzero(resumed)[-1] - prepared.schedule.first
        assert ledger["cash"][: max(rows, 1)].min() > -1e-4


@pytest.mark.parametrize("column", ["equity", "interest"])
def test_verification_notices_a_wrong_account(column):
    ledger = nextbar.backtest("ar", simulate(3, 60), train=30).record.ledger
    ledger[column][20] += 0.01
    with pytest.raises(VerificationError, match=ledger.market.bars.date_text(20)):
        verify(ledger)


@pytest.mark.parametrize("seed", range(12))
def test_verification_in_parts_agrees_and_still_notices_a_wrong_account(seed, monkeypatch):
    monkeypatch.setattr(verifying, "ORDERS_PER_PART", 1)
    bars = simulate(40, 70, seed, late=0.2, gaps=0.03)
    settings = {"rule": "long-short", "commission_bps": 100 * (seed % 3), "fill": ["close", None][seed % 2]}
    ledger = nextbar.backtest("random", bars, train=10, **settings).record.ledger
    assert len(verifying._parts(ledger, len(ledger.market))) >= 4
    assert verify(ledger) < 1e-12
    ledger.fills["shares"][ledger.fills["shares"].argmax()] *= 1.001
    with pytest.raises(VerificationError):
        verify(ledger)


def up_to(table, date):
    return table[table["date"] <= date].reset_index(drop=True)


@pytest.mark.parametrize("seed", range(18))
def test_later_bars_change_nothing_before_them(seed):
    bars, fields, settings = random_run(seed)
    rng = np.random.default_rng(seed)
    cut = rng.integers(50, 100)
    factors = rng.choice([0.8, 1.3, np.nan], bars.close[cut + 1 :].shape)
    altered = {
        name: np.vstack([values[: cut + 1], values[cut + 1 :] * factors]) for name, values in fields.items()
    }
    whole = Bars(bars.dates, bars.symbols, fields)
    original = nextbar.backtest(data=whole, **settings)
    for other in (Bars(bars.dates, bars.symbols, altered), whole[: cut + 1]):
        changed = nextbar.backtest(data=other, **settings)
        assert changed.equity.iloc[-1] != original.equity.iloc[-1]
        for table in (lambda r: r.forecasts, lambda r: r.positions, lambda r: r.account.reset_index()):
            expected, found = (up_to(table(result), bars.dates[cut]) for result in (original, changed))
            assert_frame_equal(expected, found, check_exact=True)


@pytest.mark.parametrize("seed", range(4))
def test_workers_and_the_order_of_symbols_change_nothing(seed):
    bars, _, settings = random_run(seed)
    prices = bars.frame("close")
    settings |= {"refit": 1, "fill": "close", "max_volume_share": None}
    one = nextbar.backtest(data=prices, jobs=1, **settings)
    two = nextbar.backtest(data=prices.iloc[:, ::-1], jobs=2, **settings)
    assert_frame_equal(one.forecasts, two.forecasts, check_exact=True)
    pd.testing.assert_series_equal(one.equity, two.equity, check_exact=True)
