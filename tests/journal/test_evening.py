import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import nextbar
from nextbar import Rule, Signal
from nextbar.journal.records import Journal


class Warm(Signal):
    """Each fit takes a few steps from the weights of the one before, on prices over their level at the fit."""

    warm_refits = 5
    pooled = True

    def fit(self, past):
        rows = np.nan_to_num(past.returns)
        self.level = past.close[-1].copy()
        self.weight = getattr(self, "weight", 0.0)
        for _ in range(3):
            self.weight += 2 * ((rows[1:] - self.weight * rows[:-1]) * rows[:-1]).sum()

    def predict(self, past):
        return self.weight * past.returns[-1] - 0.01 * np.log(past.close[-1] / self.level)


class Remembering(Rule):
    """Holds a symbol from its best forecast until it is 2% off the price of that day."""

    def weights(self, forecast, past, held):
        entries = vars(self).setdefault("entries", np.full(len(held), np.nan))
        entries[~(np.abs(past.close[-1] / entries - 1) < 0.02)] = np.nan
        best = np.nanargmax(forecast)
        entries[best] = np.fmin(entries[best], past.close[-1, best])
        return ~np.isnan(entries) / 8


STOPS = {"stop_loss": 0.02, "take_profit": 0.05, "trailing_stop": 0.03}
RUNS = {
    "built-in": {
        "signal": "ar",
        "rule": "A",
        "k": 4,
        "hold_band": 2,
        "refit": "monthly",
        "rebalance": "weekly",
    },
    "warm": {"signal": Warm, "rule": "long-short", "refit": 9, "fill": "next-close"},
    "optimal": {"signal": "ar", "rule": "optimal", "rebalance": 3, "impact": 1.0, **STOPS},
    "own rule": {"signal": "mean", "rule": Remembering, "fill": "close"},
}


def killed(monkeypatch, evening):
    """The run dies when all is written but the last rename."""

    def dying(draft, target):
        if target.parent.name == "evenings":
            shutil.copytree(draft, target.with_name(".nextbar-left") / target.name)
            raise KeyboardInterrupt
        return replace(draft, target)

    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        evening()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", RUNS)
def test_sixty_evenings_give_the_backtests_decisions_and_equity(name, make_vendor, tmp_path, monkeypatch):
    exact = name in ("built-in", "warm")  # halving a price loses no bit
    vendor = make_vendor() if exact else make_vendor(3.0, 0.02)
    settings, folder = RUNS[name] | {"train": 60, "start": vendor.dates[90]}, tmp_path / "journal"
    for evening in range(60):
        run = lambda: nextbar.today(data=vendor.on(evening), journal=folder, **settings)  # noqa: B023, E731
        if evening in (0, 31):
            killed(monkeypatch, run)
        if evening == 30:
            before = files(folder)
        assert not run().stale
    assert before.items() <= files(folder).items() and not list(folder.rglob(".nextbar-*"))

    record = nextbar.backtest(data=vendor.on(59), **settings).record
    ledger, evenings, tolerance = record.ledger, Journal(folder).evenings(), 0 if exact else 1e-7
    assert [each.stamp for each in evenings] == list(ledger.market.dates[30:])
    assert not any(each.missed or each.changes for each in evenings)

    def laid_out(values):
        return pd.DataFrame(list(values)).reindex(columns=ledger.market.symbols).to_numpy(float, True)

    assert_allclose(
        laid_out(each.table["forecast"] for each in evenings), record.forecasts.value[30:], tolerance
    )
    targets = laid_out(each.state.targets for each in evenings)
    targets[:7, 3] = ledger.targets[30:37, 3]  # not yet in the data
    assert_allclose(targets, ledger.targets[30:], 0, tolerance)
    assert_allclose([each.account["equity"] for each in evenings], ledger.equity[30:], tolerance)
    statuses = {trade["status"] for each in evenings for trade in each.trades}
    assert name != "optimal" or {"stop-loss", "trailing-stop", "take-profit"} <= statuses

    summary = nextbar.review(
        folder, data=vendor.on(59), signal=settings["signal"], rule=settings["rule"]
    ).summary
    assert (summary["decisions"], summary["checked"], summary["mismatches"]) == (60, 60, [])
    assert summary["revisions"] == 0 and summary["notes"] == []
    assert summary["return"]["live"] == approx(ledger.equity[-1] / ledger.equity[30] - 1)
