"""Machines and inputs at their limits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nextbar.cli import main
from nextbar.core.folders import PACKAGE

HUGE = "1" * 24
SMALL = ["--signal", "mean", "--data", "simulated", "--start", "2021-06", "--jobs", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--refit", HUGE], "--refit must be at most"),
        (["study", "--select-every", HUGE], "--select-every must be at most"),
        (["study", "--rule", "A", "--k", "1..1000000"], "end the range at the number of symbols"),
        (["study", "--rule", "A", "--set", "k=1..100000"], "end the range at the number of symbols"),
        (["study", "--rule", "A,B", "--k", "1..600"], "1,140 of the 1,200 variants need more than the 30"),
    ],
)
def test_numbers_far_too_large_are_refused(capsys, words, said):
    assert main([*words, *SMALL]) == 2
    assert said in capsys.readouterr().err


def test_a_lack_of_memory_is_one_line(capsys, monkeypatch):
    monkeypatch.setattr("nextbar.backtests.run.prepare", lambda settings: bytearray(2**60))
    assert main(SMALL) == 2
    assert "Out of memory" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "nextbar", *SMALL, "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("Error: Cannot write the output: No space left on device.\n")


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    """Files stand where the folders would go, since permissions do not stop root."""
    (tmp_path / "__pycache__").touch()
    source = "from nextbar.core.compiled import kernel\nprint(kernel()(lambda x: x + 1)(2))"
    (tmp_path / "program.py").write_text(source)
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    assert subprocess.check_output([sys.executable, "program.py"], env=os.environ | nowhere) == b"3\n"


def test_a_torch_run_ends_quietly():
    pytest.importorskip("torch")
    example = ["--signal", PACKAGE / "examples/torch_early_stopping.py", "--symbols", "S00"]
    done = subprocess.run([sys.executable, "-m", "nextbar", *SMALL, *example], capture_output=True, text=True)
    assert done.returncode == 0 and "leaked" not in done.stderr
