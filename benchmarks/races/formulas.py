"""Alpha158 on us500.parquet beside KunQuant and Qlib, screening it, and ten times the symbols or the bars.

The races and the growth are in CPU seconds on one thread, with the prices loaded and the kernels compiled.
Each side allocates its own output, of the peer's type. Whole processes are in wall time, on all cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from measure import NEXTBAR, cpu_seconds, duration, print_alone, print_race, run_process

import nextbar
from nextbar.feeds.load import load_data
from nextbar.feeds.sources.simulated import simulate

TARGETS = {"KunQuant": 2, "Qlib": 25}
TYPES = {"KunQuant": "float64", "Qlib": "float32"}
AGREEING = 0.99  # of the last bar's values; Qlib rounds prices to float32, which makes ties


def race(bars, pythons):
    def last_values(dtype):
        return nextbar.evaluate("alpha158", bars, dtype=dtype, jobs=1).tail(len(bars.symbols)).copy()

    fields = {name: bars[name] for name in ("open", "high", "low", "close", "volume")}
    fields["vwap"] = (bars.high + bars.low + bars.close) / 3
    with tempfile.TemporaryDirectory() as folder:
        prices, answer = Path(folder, "prices.npz"), Path(folder, "answer.npz")
        np.savez(prices, dates=bars.stamps, symbols=bars.symbols, **fields)
        for peer, python in pythons.items():
            ours, table = cpu_seconds(partial(last_values, TYPES[peer]))
            script = Path(__file__).with_name("peers") / f"{peer.lower()}_alpha158.py"
            seconds = float(subprocess.check_output([python, script, prices, answer]).split()[-1])
            with np.load(answer) as theirs:
                same = [np.isclose(table[name], theirs[name], atol=1e-3, equal_nan=True) for name in table]
            assert np.mean(same) >= AGREEING, (peer, np.mean(same))
            print_race(f"Alpha158, 500 stocks, {TYPES[peer]}", peer, seconds, ours, TARGETS[peer])


def whole_processes(file):
    script = f"import nextbar; nextbar.evaluate('alpha158', {str(file)!r})"
    print_alone("Alpha158, the whole process", run_process([sys.executable, "-c", script]), "1.5 GB")
    with tempfile.TemporaryDirectory() as folder:
        usage = run_process([*NEXTBAR, "screen", "alpha158", "--data", file, "--out", folder])
    print_alone("Screening Alpha158, the whole process", usage, "30 s")


def cost(job, bars):
    """CPU seconds, and the most gigabytes in use besides the prices."""
    began = time.process_time()
    job("alpha158", bars, jobs=1)
    seconds = time.process_time() - began
    tracemalloc.start()  # it slows the job, so it gets a run of its own
    job("alpha158", bars, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e9


def growth():
    for job in (nextbar.evaluate, nextbar.screen):
        job("alpha158", simulate(20, 100))
        (base, least), *larger = (
            cost(job, simulate(*size)) for size in ((200, 1500), (2000, 1500), (200, 15000))
        )
        for what, (seconds, memory) in zip(("symbols", "bars"), larger):
            figure = f"{duration(seconds)}, {seconds / base:.1f} times; {memory:.2f} GB, from {least:.2f}"
            print_alone(f"`{job.__name__}`, ten times the {what} of 200 by 1,500", figure, "10 times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with us500.parquet")
    parser.add_argument("--peers", help="the Python of the environment with KunQuant")
    parser.add_argument("--qlib", help="the Python of the environment with Qlib")
    arguments = parser.parse_args()
    file = arguments.data.resolve() / "us500.parquet"
    pythons = {"KunQuant": arguments.peers, "Qlib": arguments.qlib}
    race(load_data(file).bars, {peer: python for peer, python in pythons.items() if python})
    whole_processes(file)
    growth()
