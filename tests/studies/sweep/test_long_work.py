"""Workers, clusters and interruptions, with real processes."""

import os
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import nextbar
from nextbar.core import cluster as clusters
from nextbar.feeds.sources.simulated import simulate

# It logs each fit's process, and on one bar sends the signal that a file names to its own process, once.
PLUGIN = """
import os
from pathlib import Path

import nextbar
from weighting import weighted

class Logged(nextbar.Signal):
    days: int = 1
    folder: str = ""
    train = 20
    refit = 5

    def fit(self, past):
        order = Path(self.folder, "stop")
        if self.days == 2 and past.date_text(-1) == "2010-08-02" and order.exists():
            number = int(order.read_text())
            order.unlink()
            os.kill(os.getpid(), number)
        with open(Path(self.folder, "fits"), "a") as log:
            print(os.getpid(), file=log)
        self.tilt = past.rng().random(len(past.symbols))

    def predict(self, past):
        return weighted(past.returns[-self.days], self.tilt)
"""
FITS = 3 * 56


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "client").mkdir()
    (tmp_path / "client/logged.py").write_text(PLUGIN)
    (tmp_path / "client/weighting.py").write_text("def weighted(values, tilt):\n    return values * tilt\n")
    simulate(25, 300).frame().to_csv(tmp_path / "prices.csv")
    return {
        "signal": str(tmp_path / "client/logged.py"),
        "data": str(tmp_path / "prices.csv"),
        "rule": "A,B",
        "set": f"days=1..3,folder={tmp_path}",
    }


@pytest.fixture
def unbroken(settings, tmp_path):
    results = nextbar.study(**settings, jobs=1).results
    assert len(fitters(tmp_path)) == FITS
    return results


def fitters(folder):
    """The process of each fit since the last call."""
    found = (folder / "fits").read_text().split()
    (folder / "fits").unlink()
    return found


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resume_finishes_an_interrupted_study(stop, settings, unbroken, tmp_path):
    (tmp_path / "stop").write_text(str(int(stop)))
    flags = [f"--{name}={value}" for name, value in settings.items()]
    program = (
        "import signal; signal.signal(2, signal.default_int_handler); import nextbar.cli as c; exit(c.main())"
    )
    command = [sys.executable, "-c", program, "study", *flags, "--jobs=1", "--out=out"]
    stopped = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert stopped.returncode == (130 if stop == signal.SIGINT else -stop), stopped.stderr
    assert not (tmp_path / "out").exists()
    unfinished = 10  # fits of the block that was cut short
    done = len(fitters(tmp_path)) - unfinished
    assert done >= 3 * 16
    pd.testing.assert_frame_equal(
        nextbar.study(**settings, jobs=1, resume=True).results, unbroken, check_exact=True
    )
    assert len(fitters(tmp_path)) == FITS - done + 3 * 16  # a block of each model confirms the others


def test_resume_after_the_disk_filled_under_the_output(settings, unbroken, tmp_path, monkeypatch):
    def fill(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(nextbar.UserError, match="No space left"):
        patch.setattr("nextbar.backtests.output.folder.write_table", fill)
        nextbar.study(**settings, jobs=1, out=tmp_path / "out")
    fitters(tmp_path)
    pd.testing.assert_frame_equal(nextbar.study(**settings, resume=True).results, unbroken, check_exact=True)
    assert len(fitters(tmp_path)) == 3 * 16


def test_two_jobs_give_the_same_results(settings, unbroken, tmp_path):
    pd.testing.assert_frame_equal(nextbar.study(**settings, jobs=2).results, unbroken, check_exact=True)
    assert str(os.getpid()) not in fitters(tmp_path)


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    options = {
        "n_workers": 2,
        "threads_per_worker": 4,
        "local_directory": tmp_path / "dask",
        "silence_logs": 50,
    }
    with distributed.LocalCluster(**loopback, **options) as running:
        yield running


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(cluster, settings, unbroken, tmp_path):
    import psutil

    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    with cluster.get_client() as client:
        paths = client.run(lambda: sys.path).values()
    assert len(paths) == 2 and not any(str(tmp_path / "client") in path for path in paths)
    (tmp_path / "stop").write_text(str(int(signal.SIGKILL)))
    results = nextbar.study(**settings, cluster=cluster.scheduler_address).results
    pd.testing.assert_frame_equal(results, unbroken, check_exact=True)
    assert not (tmp_path / "stop").exists()
    fitted_in = set(fitters(tmp_path))
    assert len(fitted_in) >= 2 and str(os.getpid()) not in fitted_in

    with pytest.MonkeyPatch.context() as patch, pytest.raises(nextbar.UserError, match="another version"):
        patch.setattr("nextbar.backtests.prepare.own_code", os.getpid)
        nextbar.study(**settings, cluster=cluster.scheduler_address)


SEEDER = """
import numpy as np
import nextbar

class Seeder(nextbar.Signal):
    def predict(self, past):
        from pausing import pause

        np.random.seed(past.rng().integers(2**31))
        pause()
        return np.random.normal(size=len(past.symbols))
"""


def test_a_workers_threads_get_late_imports_and_share_no_generator(cluster, tmp_path):
    (tmp_path / "pausing.py").write_text("import time\ndef pause(): time.sleep(0.001)")
    (tmp_path / "seeder.py").write_text(SEEDER)
    run = partial(nextbar.backtest, tmp_path / "seeder.py", simulate(3, 200), train=10, refit=1)
    pd.testing.assert_frame_equal(run(cluster=cluster.scheduler_address).forecasts, run(jobs=1).forecasts)


def test_a_scheduler_that_does_not_answer_is_one_clear_error(settings, monkeypatch):
    import socket

    pytest.importorskip("distributed")
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(nextbar.UserError, match="Cannot reach a Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        nextbar.study(**settings, cluster=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
