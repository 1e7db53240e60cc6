"""Variants that differ only in what their signal ignores."""

import random

import numpy as np
import pytest

import nextbar
from nextbar import Signal
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.walk import store
from nextbar.studies.sweep import all_variants

MARKET = simulate(5, 150, seed=2)
SETTINGS = {"train": 30, "rule": "A", "jobs": 1}


class Plain(Signal):
    days: int = 1

    def predict(self, past):
        return past.returns[-self.days]


class DrawsOnce(Signal):
    def predict(self, past):
        return past.rng().normal(size=5) if past.dates[-1] == MARKET.dates[90] else past.returns[-1]


class DrawsFromNumPy(Signal):
    def predict(self, past):
        return np.random.normal(size=5)


class DrawsFromRandom(Signal):
    def predict(self, past):
        return [random.random() for _ in past.symbols]


class Remembers(Signal):
    total = 0.0

    def predict(self, past):
        self.total = self.total + past.returns[-1]
        return self.total


@pytest.mark.parametrize(
    ("signal", "computed"),
    [
        ("reversal", 1), (Plain, 1), ("ar", 2), (Remembers, 2), ("random", 3), (DrawsOnce, 3),
        (DrawsFromNumPy, 6), (DrawsFromRandom, 6), ("lm", 6),
    ],
)  # fmt: skip
def test_only_what_differs_is_computed_and_each_row_is_its_single_run(signal, computed, monkeypatch):
    jobs, batches, trade = [], [], all_variants.trade_batch
    monkeypatch.setattr(all_variants, "RefitJob", lambda *job: jobs.append(job) or store.RefitJob(*job))
    monkeypatch.setattr(all_variants, "trade_batch", lambda *batch: batches.append(batch) or trade(*batch))
    results = nextbar.study(signal, MARKET, seed="0..2", refit=[7, 40], **SETTINGS).results
    assert len(jobs) == len(batches) == computed
    for row in results.itertuples():
        single = nextbar.backtest(signal, MARKET, seed=row.seed, refit=row.refit, **SETTINGS).summary
        assert (row.final_equity, row.luck_p_value) == (single["final_equity"], single["luck_p_value"])


def test_verify_checks_every_variant():
    study = nextbar.study("reversal", MARKET, k=[1, 2, 9], seed=[0, 1], verify=True, **SETTINGS)
    checked = study.results.dropna(subset="verified_difference")
    assert len(checked) == 4 and checked["verified_difference"].max() < 1e-9
    assert any("Every variant" in note for note in study.summary["notes"])
