import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from nextbar import Bars, Signal
from nextbar.core.folders import cache_folder
from nextbar.core.workers import Workers
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.walk import store
from nextbar.signals.walk.store import Store, stored_walk
from nextbar.signals.walk.walk_forward import forecast

MARKET = simulate(3, 130)
SCALE = 1.0
PLUGIN = """
import nextbar
import scaling

class Model(nextbar.Signal):
    days: int = 1
    cacheable = True

    def predict(self, past):
        return scaling.FACTOR * past.returns[-self.days:].sum(axis=0) + past.returns[0] + past.rng().random()
"""


@pytest.fixture
def computed(monkeypatch):
    """The first bar of each block that was really computed."""
    firsts, real = [], store.attempt_refits

    def counted(signal, bars, schedule, spans):
        firsts.append(spans[0].start)
        return real(signal, bars, schedule, spans)

    monkeypatch.setattr(store, "attempt_refits", counted)
    return firsts


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "scaling.py").write_text("FACTOR = 1\n")
    (tmp_path / "model.py").write_text(PLUGIN)
    return tmp_path / "model.py"


def walk(spec, bars=MARKET, values=None, train=30, stop_at=None, **options):
    """Its forecasts, which must be those of a walk that has no store."""
    signal, schedule = SIGNALS.create(spec, values), plan(bars, train, 1)
    kept = Store(**options)
    with stored_walk(signal, bars, schedule, kept, Workers(1)) as walking:
        if stop_at is not None:
            walking.through(stop_at)
            raise KeyboardInterrupt
        found = walking.finish().value
    kept.finish()
    np.testing.assert_array_equal(found, forecast(signal, bars, schedule).value)
    return found


def files(purpose):
    return sorted(file for file in cache_folder(purpose).rglob("*") if file.is_file())


def repriced(row):
    close = MARKET.close.copy()
    close[row, 0] *= 1.01
    return Bars(
        MARKET.dates, MARKET.symbols, {name: MARKET[name] for name in MARKET.fields} | {"close": close}
    )


def test_a_second_run_fits_only_one_block_unless_told_otherwise(plugin, computed):
    walk(plugin)
    walk(plugin)
    assert computed == [*range(30, 130, 16), 110]
    walk(plugin, cache=False)
    assert len(computed) == 15
    assert files("unfinished") == []


def test_any_change_of_prices_parameters_seed_or_code_gives_new_forecasts(plugin):
    seen = [walk(plugin), walk(plugin, values={"days": 2}), walk(plugin, MARKET.seeded(1))]
    seen += [walk(plugin, repriced(row)) for row in (0, 16, 45, 129)]  # 16 is just before a block's window
    plugin.write_text(PLUGIN.replace("+ past.rng", "- past.rng"))
    seen.append(walk(plugin))
    plugin.with_name("scaling.py").write_text("FACTOR = 20\n")
    seen.append(walk(plugin))
    assert len({values.tobytes() for values in seen}) == len(seen)
    walk(plugin, train=14)


def test_new_bars_refit_only_the_blocks_that_see_them(plugin, computed):
    walk(plugin, MARKET[:100])
    computed.clear()
    walk(plugin)
    assert computed == [78, 94, 110, 126]  # the first confirms the stored ones


def test_a_built_in_needs_no_confirming(computed):
    walk("ridge")
    computed.clear()
    walk("ridge")
    assert computed == []


READER = """
from pathlib import Path
import nextbar

class Model(nextbar.Signal):
    cacheable = {}

    def predict(self, past):
        return past.returns[-1] * float(Path(__file__).with_name("factor.txt").read_text())
"""


@pytest.mark.parametrize("cacheable", [False, True])
def test_blocks_from_before_and_after_an_edit_never_mix(plugin, cacheable):
    """`walk` compares with a run that has no store. The second run leaves new blocks among the old."""
    plugin.write_text(READER.format(cacheable))
    for factor, stop_at in (("1", 90), ("2", 20), ("3", 40), ("1", 5)):
        plugin.with_name("factor.txt").write_text(factor)
        with pytest.raises(KeyboardInterrupt):
            walk(plugin, stop_at=stop_at, resume=factor != "3")
    walk(plugin, resume=True)


def test_resume_after_an_edit_to_an_estimator(tmp_path):
    source = (
        "from sklearn.linear_model import Ridge\n"
        "class Est(Ridge):\n"
        "    def predict(self, rows): return super().predict(rows) * {}"
    )
    values = {"estimator": f"{tmp_path}/est.py:Est", "lags": 2, "pooled": True}
    (tmp_path / "est.py").write_text(source.format(1))
    with pytest.raises(KeyboardInterrupt):
        walk("sklearn", MARKET[:65], values, stop_at=20)
    assert len(files("unfinished")) == 2
    (tmp_path / "est.py").write_text(source.format(2))
    walk("sklearn", MARKET[:65], values, resume=True)


def test_a_cached_class_follows_its_closure_its_globals_and_its_attributes(monkeypatch):
    weights, day = [1.0], 0

    class Model(Signal):
        cacheable, shift = True, 0.0

        def predict(self, past):
            return past.returns[-1] * weights[0] * SCALE + self.shift + (past.dates[-1] == MARKET.dates[day])

    seen = [walk(Model)]
    weights[0] = 2.0
    seen.append(walk(Model))
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    seen.append(walk(Model))
    Model.shift = 1.0
    seen.append(walk(Model))
    day = 31  # not in the block that is computed again
    seen.append(walk(Model))
    assert len({values.tobytes() for values in seen}) == 5 and files("refits")


def test_a_file_that_is_saved_while_a_run_starts(plugin):
    edited = PLUGIN.replace("+ past.rng", "- past.rng")
    plugin.write_text(f"{PLUGIN}\nopen(__file__, 'w').write({edited!r})")
    assert not np.array_equal(walk(plugin), walk(plugin))


def test_quick_built_ins_leave_the_disk_alone():
    walk("haken-pca")
    assert list(cache_folder("").iterdir()) == []


@pytest.mark.parametrize(
    "source",
    [
        PLUGIN.replace("cacheable = True", ""),
        "from nextbar.signals.baselines import Mean\nclass Mine(Mean): pass",
    ],
)
def test_a_users_class_is_cached_only_if_it_opts_in_itself(plugin, source):
    plugin.write_text(source)
    walk(plugin)
    assert files("refits") == []


def test_only_resume_reads_the_journal(plugin, computed):
    plugin.write_text(PLUGIN.replace("cacheable = True", ""))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            walk(plugin, stop_at=20)
    walk(plugin, resume=True)
    assert computed == [30, 46, 30, 46, *range(46, 130, 16)]
    assert files("unfinished") == []


def test_damaged_entries_are_recomputed(plugin, computed):
    walk(plugin)
    empty, cut, flipped, swapped, sound = files("refits")[:5]
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-9])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    swapped.write_bytes(sound.read_bytes())
    walk(plugin)
    walk(plugin)
    assert len(computed) == 7 + 4 + 2


def test_a_full_disk_costs_only_the_keeping(plugin, monkeypatch, capsys):
    def fill(file, content):
        file.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill)
    walk(plugin)
    assert capsys.readouterr().err.count("No space left") == 1
    assert files("") == []


def test_the_cache_drops_what_was_used_least_recently(plugin, computed, monkeypatch):
    walk(plugin)
    size = sum(file.stat().st_size for file in files("refits"))
    monkeypatch.setattr(store, "CACHE_BYTES", size)
    for file in files("refits"):
        os.utime(file, (1, 1))
    walk(plugin, values={"days": 2})
    assert sum(file.stat().st_size for file in files("refits")) <= size
    computed.clear()
    walk(plugin, values={"days": 2})
    assert len(computed) == 1


def test_runs_at_once_do_not_corrupt_each_other(plugin):
    signal = SIGNALS.find(plugin)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: walk(signal, resume=True), range(8)))
    assert len({values.tobytes() for values in found}) == 1
    assert len(files("refits")) == 7
