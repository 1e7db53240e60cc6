"""No refit, variant or run inherits what another left outside `self`."""

import random

import numpy as np
import pytest

import nextbar
from nextbar import Rule, Signal, UserError
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(3, 60)
WALK = {"data": BARS, "train": 10, "refit": 2, "jobs": 1}
PLUGIN = """
import collections, functools, types
import numpy as np
import pandas as pd
import nextbar
import beside

LIST, COUNT, ARRAY, QUEUE = [], 0, np.zeros(1), collections.deque(maxlen=9)
BOX, FRAME = types.SimpleNamespace(count=0), pd.DataFrame({"count": [0]})

@functools.cache
def shelf():
    return []

def with_default(seen=[]):
    return seen

def make():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step

step = make()

class Keeper(nextbar.Signal):
    unused: int = 0
    seen = []

    def predict(self, past):
        global COUNT
        BODY
        return np.full(3, float(count))
"""
COUNTERS = [
    "self.seen.append(1); count = len(self.seen)",
    "count = Keeper.new = getattr(self, 'new', 0) + 1",
    "LIST.append(1); count = len(LIST)",
    "count = COUNT = COUNT + 1",
    "ARRAY[0] += 1; count = ARRAY[0]",
    "QUEUE.append(1); count = len(QUEUE)",
    "BOX.count += 1; count = BOX.count",
    "FRAME.loc[0, 'count'] += 1; count = FRAME['count'][0]",
    "shelf().append(1); count = len(shelf())",
    "with_default().append(1); count = len(with_default())",
    "count = step()",
    "beside.SEEN.append(1); count = len(beside.SEEN)",
    "import later; later.SEEN.append(1); count = len(later.SEEN)",
]


@pytest.mark.parametrize(
    ("body", "jobs"), [*((body, 1) for body in COUNTERS), *((COUNTERS[n], 2) for n in (1, 8, 12))]
)
def test_state_of_any_kind_ends_at_the_next_refit(tmp_path, capsys, body, jobs):
    (tmp_path / "keeper.py").write_text(PLUGIN.replace("BODY", body))
    for name in ("beside", "later"):
        (tmp_path / f"{name}.py").write_text("SEEN = []")
    study = nextbar.study(tmp_path / "keeper.py", set={"unused": [1, 2]}, **WALK | {"jobs": jobs})
    for variant in (0, 1):
        assert study.forecasts(variant).value[:, 0].tolist() == [1, 2] * 25
    said = capsys.readouterr().err
    assert said.count("undone at each refit") == 1 and "one core" not in said


def forecasts(signal, **settings):
    return nextbar.backtest(signal, **WALK | settings).record.forecasts.value


def test_a_class_is_as_clean_after_a_run_a_check_or_an_error_as_before():
    class Keeper(Signal):
        fails: bool = False
        seen = []  # noqa: RUF012

        def predict(self, past):
            self.seen.append(past.returns[-1])
            assert not self.fails
            return np.mean(self.seen, axis=0)

    seen, first = Keeper.seen, forecasts(Keeper)
    with pytest.raises(nextbar.CheckFailed, match="not in a global"):
        nextbar.check_signal(Keeper, train=10)
    with pytest.raises(nextbar.PluginError):
        forecasts(Keeper(fails=True))
    assert vars(Keeper)["seen"] is seen and seen == []
    np.testing.assert_array_equal(forecasts(Keeper), first)


def test_a_log_and_a_cache_that_change_no_forecast_are_left_alone(capsys):
    dates, loaded = [], {}

    class Logger(Signal):
        def predict(self, past):
            dates.append(past.dates[-1])
            return past.returns[-1] * loaded.setdefault("scale", 2)

    for _ in range(2):
        np.testing.assert_array_equal(forecasts(Logger), 2 * BARS.returns[10:])
    assert dates == [*BARS.dates[10:]] * 2 and loaded and not capsys.readouterr().err


def test_a_log_that_a_later_run_reads_is_refused():
    returns = {}

    class Peeker(Signal):
        peeks: bool = False

        def predict(self, past):
            returns.setdefault(len(past), past.returns[-1])
            return returns.get(len(past) + self.peeks, np.zeros(3))

    forecasts(Peeker, window="expanding")
    with pytest.raises(UserError, match="depends on what an earlier refit or run left"):
        forecasts(Peeker(peeks=True), window="expanding")


def test_global_generators_follow_the_seed_and_are_handed_back():
    class Dice(Signal):
        def predict(self, past):
            return np.random.normal(size=3) + random.random()

    before = random.getstate(), np.random.get_state()[1].tolist()
    first = forecasts(Dice)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert len(np.unique(first)) == first.size
    np.testing.assert_array_equal(forecasts(Dice, jobs=2), first)
    assert not np.array_equal(forecasts(Dice, seed=1), first)


def tiring():
    class Tiring(Rule):
        unused: int = 0
        asked = []  # noqa: RUF012

        def weights(self, forecast, past, held):
            self.asked.append(1)
            return np.full(3, 0.3 / len(self.asked))

    return Tiring


def test_a_rule_starts_each_run_clean():
    rule = tiring()
    first, second = (nextbar.backtest("mean", rule=rule, **WALK).record.ledger.targets for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first[:, 0] == pytest.approx(0.3 / np.arange(1, 51))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_rule_starts_each_variant_clean(jobs):
    rule = tiring()
    study = nextbar.study("mean", rule=rule, set={"unused": [1, 2]}, **WALK | {"jobs": jobs})
    assert set(study.results["final_equity"]) == {nextbar.backtest("mean", rule=rule, **WALK).equity.iloc[-1]}


ASSORTED = """
import enum, functools, logging
import numba
import nextbar

LOG = logging.getLogger("mine")

class Side(enum.Enum):
    UP = 1

@numba.njit
def doubled(values):
    return 2 * values

@functools.cache
def loaded():
    return Side.UP

class Assorted(nextbar.Signal):
    unused: int = 0

    def predict(self, past):
        LOG.debug("asked")
        return doubled(past.returns[-1].copy()) * loaded().value
"""


def test_enums_kernels_and_cached_functions_reach_workers_and_are_no_state(tmp_path, capsys):
    (tmp_path / "assorted.py").write_text(ASSORTED)
    study = nextbar.study(tmp_path / "assorted.py", set={"unused": [1, 2]}, **WALK | {"jobs": 2})
    np.testing.assert_array_equal(study.forecasts(1).value, 2 * BARS.returns[10:])
    assert capsys.readouterr().err == "Study of 2 variants, from 2 models.\n"
