"""How fast prices load, and how that grows with ten times as many symbols.

The CSV folders and the larger copies are made from us500.parquet. Each figure is the best of a few fresh
processes, imports not counted; memory is the growth of the process's peak. CPU time is that of all threads.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from measure import duration, print_alone, print_race

from nextbar.feeds.load import load_data

TIMES, REPEATS = 10, 3


def read_csv_loop(folder):
    return [pd.read_csv(file) for file in sorted(folder.iterdir())]


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # ru_maxrss would start at the parent's size
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def once(read, source):
    memory, wall, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    read(source)
    return time.perf_counter() - wall, time.process_time() - cpu, peak_megabytes() - memory


def measure(read, source):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, mp_context=context, max_tasks_per_child=1) as pool:
        runs = [pool.submit(once, read, source).result() for _ in range(REPEATS)]
    return [min(figures) for figures in zip(*runs)]


def write_copies(prices, folder, times):
    """The same prices under `times` as many symbols, as one Parquet file and as a CSV file for each."""
    folder.mkdir()
    copies = [prices.assign(ticker=prices["ticker"] + str(copy)) for copy in range(times)]
    pd.concat(copies, ignore_index=True).to_parquet(folder.with_suffix(".parquet"))
    for symbol, rows in prices.groupby("ticker"):
        text = rows.drop(columns="ticker").to_csv(index=False)
        for copy in range(times):
            (folder / f"{symbol}{copy}.csv").write_text(text)


def main(parquet, scratch):
    small = {"Parquet": measure(load_data, parquet)}
    print_alone("Loading us500.parquet", duration(small["Parquet"][0]), "1.5 s")
    prices, folder, large = pd.read_parquet(parquet), scratch / "small", scratch / "large"
    write_copies(prices, folder, 1)
    small["CSV"] = measure(load_data, folder)
    for clock, theirs, ours in zip(("", ", CPU time"), measure(read_csv_loop, folder), small["CSV"]):
        print_race(f"Loading 500 CSV files{clock}", "`read_csv` loop", theirs, ours, 1)
    write_copies(prices, large, TIMES)
    for kind, source in (("Parquet", large.with_suffix(".parquet")), ("CSV", large)):
        wall, cpu, memory = (big / base for big, base in zip(measure(load_data, source), small[kind]))
        growth = f"{wall:.1f}x the time, {cpu:.1f}x the CPU time, {memory:.1f}x the memory"
        print_alone(f"Loading {TIMES} times as much {kind}", growth, f"{TIMES}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with us500.parquet, in the long layout")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().data / "us500.parquet", Path(folder))
