"""The whole job as a process: Haken-PCA refitted daily on 30 stocks for 2014-2023, beside PyBroker.

Wall seconds, the median of three alternating runs after one that compiles. nextbar also writes its files,
runs the luck test and renders the report.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from measure import NEXTBAR, duration, print_alone, print_race, run_process

START, END = "2014-01-01", "2023-12-31"
JOB = [*NEXTBAR, "--signal", "haken-pca", "--rule", "B", "--k", "1"]


def seconds(command, **environment):
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # more only slow the peer's small fits
    return run_process(command, **one_thread, **environment).seconds


def main(peers, prices, scratch):
    ours = [*JOB, "--data", prices, "--start", START, "--end", END, "--out", scratch / "run"]
    script = Path(__file__).with_name("peers") / "pybroker_haken.py"
    theirs = [peers, script, prices, START, END, scratch / "picks.csv"]
    times = [(seconds(theirs), seconds(ours)) for _ in range(4)][1:]
    slow, fast = map(median, zip(*times))

    seconds([*ours, "--set", "noise=0"])  # the peer's script has no noise
    picks = pd.read_csv(scratch / "run" / "positions.csv").query("target_weight == 1")["symbol"]
    assert picks.tolist() == pd.read_csv(scratch / "picks.csv").iloc[:, 1].tolist()
    print_race("The main job, as a process", "PyBroker", slow, fast, 7)

    first = seconds([*JOB, "--out", scratch / "run"], NUMBA_CACHE_DIR=str(scratch / "compiled"))
    print_alone("The first run on `sample`, with compilation", duration(first), "15 s")
    print_alone("`--help`", duration(median(seconds([*NEXTBAR, "--help"]) for _ in range(5))), "500 ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment with the peers")
    parser.add_argument("prices", help="a folder with a CSV file in Yahoo's layout for each of the 30 stocks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.peers, arguments.prices, Path(folder))
