"""Properties that hold for any formula."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nextbar import Bars
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.formulas import Formulas, engine
from nextbar.signals.inputs.formulas.operators import OPERATORS

ROWS = 160


def market(seed):
    bars, rng = simulate(11, ROWS, seed, late=0.4, gaps=0.05), np.random.default_rng(seed)
    fields = {name: bars[name] for name in bars.fields}
    fields |= {"group": rng.integers(0, 3, bars.close.shape), "vix": rng.random(ROWS)}
    return Bars(bars.dates, bars.symbols, fields, rng.random(bars.close.shape) < 0.9)


def random_formula(rng, depth, name=None):
    if name is None and (depth == 0 or rng.random() < 0.15):
        return rng.choice(["$close", "open", "high", "volume", "returns", "vwap", "vix", "2", "-0.5"])
    name = name or rng.choice([*OPERATORS, "CsRank", "CsDemean", "Sub", "Div"])
    numbers = dict.fromkeys(["bars", "window", "span"], rng.integers(4, 14)) | {"share": 0.3, "tail?": 0.2}
    roles = OPERATORS[name].arguments.split(", ")
    return f"{name}({', '.join(str(numbers.get(role) or random_formula(rng, depth - 1)) for role in roles)})"


def random_formulas(seed):
    """Each operator is at the top of one."""
    rng = np.random.default_rng(seed)
    return Formulas([random_formula(rng, 4, name) for name in OPERATORS])


def spliced(early, late, row):
    fields = {name: np.r_[early[name][:row], late[name][row:]] for name in early.fields}
    return Bars(early.dates, early.symbols, fields, np.r_[early.universe[:row], late.universe[row:]])


@pytest.mark.parametrize("seed", range(8))
def test_no_formula_moves_when_later_rows_change_or_are_cut(seed):
    formulas, bars = random_formulas(seed), market(seed)
    expected = formulas.grid(bars)
    assert np.isfinite(expected).mean() > 0.4
    for row in (1, 20 + seed, 110 + seed):
        changed = formulas.grid(spliced(bars, market(seed + 100), row))
        assert_array_equal(changed[:, :row], expected[:, :row])
        assert not np.array_equal(changed[:, row], expected[:, row], equal_nan=True)
        assert_array_equal(formulas.grid(bars[:row]), expected[:, :row])


@pytest.mark.parametrize("seed", range(4))
def test_ranges_tiles_threads_and_company_change_no_bit(seed, monkeypatch):
    formulas, bars = random_formulas(seed), market(seed)
    expected = formulas.grid(bars)
    for first, stop in ((0, 1), (3, 50), (97, 98), (120, None)):
        assert_array_equal(formulas.grid(bars, first, stop), expected[:, first:stop])
    for number in range(len(formulas)):
        assert_array_equal(formulas[number : number + 1].grid(bars, 70)[0], expected[number, 70:])
    assert_array_equal(formulas.table(bars).T, expected[:, bars.universe & ~np.isnan(bars.close)])
    for name, small in {"TILE_CELLS": 100, "TILE_WIDTH": 4, "BAND_CELLS": 1, "ROWS_PER_LOOKBACK": 0}.items():
        monkeypatch.setattr(engine, name, small)
    assert_array_equal(formulas.grid(bars, jobs=3), expected)
    short = Formulas(
        [text for text in formulas.texts if "EMA" not in text]
    )  # so that there are several bands
    assert_array_equal(short.grid(bars, jobs=3), expected[[*map(formulas.names.index, short.names)]])


@pytest.mark.parametrize(
    ("text", "lookback"),
    [("close", 0), ("Ref(Mean(close, 20), 5)", 24), ("Corr(Delta(close, 3), CsRank(Max(high, 9)), 5)", 12)],
)
def test_the_look_back_is_exactly_what_is_read(text, lookback):
    formulas, bars = Formulas(text), simulate(6, 60)
    assert formulas.lookback == formulas.warm_up == lookback
    last = formulas.grid(bars, 59)
    assert_array_equal(formulas.grid(bars[59 - lookback :], lookback), last)
    assert not np.array_equal(formulas.grid(bars[60 - lookback :], -1), last)


def test_shared_parts_are_computed_once():
    def steps(*texts):
        return len(Formulas(texts)._engine.graph.steps)

    assert steps("Std(close, 60)", "CsRank(Std($close, 60))") == steps("Std(close, 60)") + 1
    assert steps("Std(close, 60)", "Var(close, 30)") == steps("Std(close, 60)") + 1


def test_formulas_survive_a_trip_to_a_worker():
    formulas, bars = random_formulas(0), market(0)
    assert_array_equal(pickle.loads(pickle.dumps(formulas)).grid(bars), formulas.grid(bars))
