import numpy as np
import pandas as pd
import pytest

from nextbar import Bars, UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.labels import Label
from nextbar.signals.inputs.splits import purged_splits

pytestmark = pytest.mark.filterwarnings("error")

PLAIN = simulate(8, 120, seed=3, gaps=0.05, late=0.3)
MEMBERS = np.random.default_rng(0).random((120, 8)) < 0.8
BARS = Bars(PLAIN.dates, PLAIN.symbols, {"close": PLAIN.close}, MEMBERS)


@pytest.mark.parametrize(("horizon", "skip"), [(1, 0), (5, 0), (3, 2)])
@pytest.mark.parametrize("kind", ["return", "excess", "rank", "zscore"])
def test_labels_match_pandas(kind, horizon, skip):
    def own(close):
        close = close.dropna()
        return np.log(close.shift(-horizon - skip) / close.shift(-skip))

    returns = BARS.frame().apply(own).reindex(BARS.dates)
    peers = returns.where(BARS.universe)
    peers = peers.where(peers.count(axis=1) > 1, axis=0)
    excess = peers.sub(peers.mean(axis=1), axis=0)
    expected = {
        "return": returns,
        "excess": excess,
        "zscore": excess.div(peers.std(axis=1), axis=0),
        "rank": (peers.rank(axis=1) - 0.5).div(peers.count(axis=1), axis=0) - 0.5,
    }
    np.testing.assert_allclose(Label(kind, horizon, skip).values(BARS), expected[kind], atol=1e-12)


def test_a_label_is_known_on_its_end_and_no_sooner():
    label = Label("return", 3, 1)
    ends, whole = label.ends(BARS), label.values(BARS)
    for stop in (2, 30, 77, 120):
        np.testing.assert_array_equal(label.values(BARS[:stop]), np.where(ends < stop, whole, np.nan)[:stop])


def test_equal_returns_have_a_zscore_of_zero():
    close = np.outer(1.01 ** np.arange(9), [3.0, 7.0, 11.0])
    bars = Bars(pd.bdate_range("2024", periods=9), "ABC", {"close": close})
    assert not Label("zscore").values(bars)[:-1].any()


def test_a_worked_split():
    starts = np.arange(10)
    found = [(a.tolist(), b.tolist()) for a, b in purged_splits(starts, starts + 2, 2, 0.4)]
    assert found == [([0, 1, 2, 3], [6, 7]), ([0, 1, 2, 3, 4, 5], [8, 9])]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("forward", [True, False])
def test_no_training_label_overlaps_a_validation_label(seed, forward):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 200, 900)
    ends = starts + rng.integers(1, 12, 900)
    splits = purged_splits(starts, ends, 2 + seed % 4, forward=forward)
    for training, validation in splits:
        before, after = ends[training] < starts[validation].min(), starts[training] > ends[validation].max()
        assert (before if forward else before | after).all()
    validated = np.concatenate([validation for _, validation in splits])
    assert sorted(validated) == np.flatnonzero(starts >= starts[validated].min()).tolist()
    assert forward or len(validated) == 900


@pytest.mark.parametrize("dates", [0, 3, 12])
def test_too_few_dates_are_refused(dates):
    with pytest.raises(UserError, match="too few for 5 purged"):
        purged_splits(np.arange(dates), np.arange(dates) + 5, 5)
