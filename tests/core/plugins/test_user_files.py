"""A plugin runs the helpers that are on disk when it is loaded, wherever it runs."""

import importlib
import sys

import numpy as np
import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate

BARS = simulate(3, 60)
WALK = {"data": BARS, "train": 10, "refit": 1}
PLUGIN = """
import importlib, sys
from pathlib import Path
import nextbar
{top}

class Mine(nextbar.Signal):
    cacheable = True

    def __init__(self, **values):
        super().__init__(**values)
        {init}

    def predict(self, past):
        {inside}
        return scale() * past.returns[-1]
"""
FAR = "sys.path.insert(0, str(Path(__file__).parent / 'far'))"
WAYS = [
    ("gain.py", {"top": "from gain import scale"}),
    ("gain.py", {"top": "lazy from gain import scale"}),
    ("gain.py", {"inside": "from gain import scale"}),
    ("gain.py", {"inside": "from between import scale"}),
    ("gain.py", {"inside": "scale = importlib.import_module('gain').scale"}),
    ("gain.py", {"init": "import gain; self.scale = gain.scale", "inside": "scale = self.scale"}),
    ("tools/gain.py", {"inside": "from tools import gain; scale = gain.scale"}),
    ("far/gain.py", {"top": f"{FAR}; from gain import scale"}),
    ("far/gain.py", {"inside": f"{FAR}; from gain import scale"}),
]


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("gain", "mine"):
        sys.modules.pop(name, None)


def write(folder, helper, factor, **parts):
    (folder / helper).parent.mkdir(exist_ok=True)
    (folder / helper).write_text(f"FACTOR = {factor}\ndef scale(): return FACTOR")
    (folder / "between.py").write_text("from gain import scale")
    (folder / "mine.py").write_text(PLUGIN.format(**dict.fromkeys(("top", "init", "inside"), "") | parts))
    return folder / "mine.py"


def factor_in(forecasts):
    return np.unique(np.round(forecasts.value / BARS.returns[10:], 9)).item()


def factor_of(signal, jobs=1):
    return factor_in(nextbar.backtest(signal, jobs=jobs, **WALK).record.forecasts)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(("helper", "parts"), WAYS)
def test_an_edit_between_two_runs_in_one_process(tmp_path, helper, parts, jobs):
    assert [factor_of(write(tmp_path, helper, n, **parts), jobs) for n in (2, 3)] == [2, 3]


@pytest.mark.parametrize("jobs", [1, 2])
def test_two_plugins_of_one_study_with_helpers_of_one_name(tmp_path, jobs):
    files = [write(tmp_path / str(n), "gain.py", n, inside="from gain import scale") for n in (2, 3)]
    study = nextbar.study(files, jobs=jobs, **WALK)
    assert [factor_in(study.forecasts(variant)) for variant in (0, 1)] == [2, 3]


def test_a_module_that_the_user_imported_keeps_its_settings_until_it_is_edited(tmp_path):
    file = write(tmp_path, "gain.py", 2, top="from gain import scale")
    sys.path.insert(0, str(tmp_path))
    gain = importlib.import_module("gain")
    gain.FACTOR = 5
    assert factor_of(file) == factor_of(file, jobs=2) == 5
    assert factor_of(write(tmp_path, "gain.py", 30, top="from gain import scale")) == 30
    importlib.reload(gain).FACTOR = 7
    assert factor_of(file) == 7


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_imported_class_follows_its_helper_and_its_globals(tmp_path, jobs):
    inside = "import gain; scale = lambda: gain.scale() * MORE"
    write(tmp_path, "gain.py", 2, top="MORE = 1", inside=inside)
    sys.path.insert(0, str(tmp_path))
    mine = importlib.import_module("mine")
    assert factor_of(mine.Mine, jobs) == 2
    write(tmp_path, "gain.py", 3, top="MORE = 1", inside=inside)
    mine.MORE = 10
    assert factor_of(mine.Mine, jobs) == 30


def test_a_helper_imported_by_name_is_not_one_that_the_process_had_before(tmp_path):
    sys.path.insert(0, str(write(tmp_path / "other", "gain.py", 5).parent))
    importlib.import_module("gain")
    del sys.path[0]
    assert (
        factor_of(write(tmp_path, "gain.py", 2, inside="scale = importlib.import_module('gain').scale")) == 2
    )
