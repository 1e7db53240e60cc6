"""Whole runs on offline data, against the figures in frozen.json, which each signal and rule gave when new.

The runs are short and barely trained, since long fits of ICA and networks follow the processor's rounding.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import nextbar
from nextbar.signals.catalog import SIGNALS
from nextbar.strategies.rules import RULES

FROZEN = json.loads(Path(__file__).with_name("frozen.json").read_text("utf-8"))
NETWORKS = ("lstm", "dbn", "nn", "chronos")


def figures(result):
    summary, forecasts = result.summary, result.forecasts["forecast"].to_numpy()
    return {
        **{name: summary[name] for name in ("final_equity", "sharpe", "costs_paid", "trades", "hit_rate")},
        "forecasts": len(forecasts),
        "forecast_size": float(np.abs(forecasts).mean()),
        "rank_ic": summary["forecast_quality"]["rank_ic"],
    }


@pytest.mark.parametrize("name", FROZEN)
def test_a_run_gives_its_frozen_figures(name):
    settings, single_precision = FROZEN[name]["settings"], name.startswith(NETWORKS)
    if single_precision:
        pytest.importorskip("chronos" if name == "chronos" else "torch")
    found = figures(nextbar.backtest(**settings))
    assert found == pytest.approx(FROZEN[name]["figures"], rel=1e-4 if single_precision else 1e-7)


def test_every_built_in_is_frozen():
    runs = [each["settings"] for each in FROZEN.values()]
    assert {run["signal"] for run in runs} == set(SIGNALS.built_in)
    assert {RULES.find(run["rule"]) for run in runs} == set(map(RULES.find, RULES.built_in))
