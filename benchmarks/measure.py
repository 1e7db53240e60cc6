"""Clocks and table rows for the other scripts."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

NEXTBAR = [sys.executable, "-m", "nextbar"]


class Usage(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def run_process(command, folder=None, **environment):
    """A command's wall time, and the peak memory of all its processes together."""
    began, sizes, done = time.perf_counter(), [0], threading.Event()
    process = psutil.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error):
                sizes.append(sum(each.memory_info().rss for each in [process, *process.children(True)]))

    threading.Thread(target=watch, daemon=True).start()
    errors = process.communicate()[1]
    done.set()
    assert process.returncode == 0, errors.decode()
    return Usage(time.perf_counter() - began, max(sizes) / 1e9)


def cpu_seconds(work, repeats=3):
    """The least CPU time of a call to `work`, and the answer of a first call, which also compiles."""
    answer, times = work(), []
    for _ in range(repeats):
        began, calls = time.process_time(), 0
        while time.process_time() - began < 0.05:
            work()
            calls += 1
        times.append((time.process_time() - began) / calls)
    return min(times), answer


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{three_digits(seconds * scale)} {unit}"


def three_digits(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".removesuffix(".")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def print_race(job, peer, theirs, ours, target=None):
    """`theirs` and `ours` are seconds, and `target` is the ratio aimed at."""
    ratio = f"{three_digits(theirs / ours)}x"
    print_row(job, peer, duration(theirs), duration(ours), ratio, f"{target}x" if target else "")


def print_alone(job, figure, target):
    print_row(job, "", "", figure, "", target)
