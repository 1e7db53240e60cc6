"""Qlib's standard job on us500.parquet, beside Qlib: Alpha158, LightGBM, and the top 50 traded daily.

Both train on 2013-2018, stop early on 2019-2020 and trade from 2021, with the same LightGBM settings and
rounds. Times are CPU seconds of a whole process on one core. nextbar also reads and checks the Parquet file,
tests the result for luck, and writes its folder and page. LightGBM's own time includes its binning.
"""

import argparse
import json
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import duration, print_alone, print_race, print_row

SEGMENTS = {
    "train": ("2013-01-02", "2018-12-31"),
    "valid": ("2019-01-01", "2020-12-31"),
    "test": ("2021-01-01", "2024-02-12"),
}
# Qlib's published settings for this job, under its names and ours. Its `subsample` has no effect.
SETTINGS = [
    ("learning_rate", "learning_rate", 0.2),
    ("num_leaves", "leaves", 210),
    ("max_depth", "depth", 8),
    ("min_data_in_leaf", "leaf", 20),
    ("lambda_l1", "l1", 205.6999),
    ("lambda_l2", "l2", 580.9768),
    ("colsample_bytree", "input_share", 0.8879),
]
ROUNDS = 52  # what Qlib's early stopping takes on all 500 stocks
ONE_CORE = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TQDM_DISABLE": "1",
    "PYTHONWARNINGS": "ignore:Mean of empty slice",
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


def figures_of(folder, *command):
    """In a scratch `folder`, because Qlib logs its runs where it starts."""
    printed = subprocess.check_output(
        list(map(str, command)), cwd=folder, env=os.environ | ONE_CORE, text=True
    )
    return json.loads(printed.splitlines()[-1])


def qlibs(python, bars, k, folder):
    import numpy as np

    fields = {name: bars[name] for name in ("open", "high", "low", "close", "volume")}
    prices, vwap = Path(folder, "prices.npz"), (bars.high + bars.low + bars.close) / 3
    np.savez(prices, dates=bars.stamps, symbols=bars.symbols, vwap=vwap, **fields)
    job = {"segments": SEGMENTS, "k": k, "lightgbm": {name: value for name, _, value in SETTINGS}}
    return figures_of(
        folder,
        os.path.abspath(python),
        Path(__file__).with_name("peers") / "qlib_lightgbm.py",
        prices,
        json.dumps(job),
    )


def ours(file, bars, k, rounds, folder):
    validated, train = (bars.dates.searchsorted(SEGMENTS[name][0]) for name in ("valid", "test"))
    parameters = {name: value for _, name, value in SETTINGS}
    parameters |= {"inputs": "alpha158", "label": "zscore", "skip": 1, "trees": rounds, "patience": rounds}
    parameters["validation"] = 1 - validated / train
    flags = ["--signal", "lightgbm", *(f"--set={name}={value}" for name, value in parameters.items())]
    flags += ["--data", file, "--symbols", ",".join(bars.symbols), "--train", train + 1, "--refit", "never"]
    flags += ["--start", SEGMENTS["test"][0], "--end", SEGMENTS["test"][1], "--fill", "next-close"]
    flags += [
        "--rule",
        "top",
        "--k",
        k,
        "--hold-band",
        k,
        "--jobs",
        1,
        "--no-cache",
        "--out",
        Path(folder, "run"),
    ]
    found = figures_of(folder, sys.executable, __file__, "--timed", *flags)
    summary = json.loads(Path(folder, "run", "summary.json").read_text())
    return found | {"rank_ic": summary["forecast_quality"]["rank_ic"]}


def run_timed():
    """The command line, with a clock around LightGBM."""
    import lightgbm

    from nextbar.signals.inputs.shared import SharedInputs

    figures, running = {"training": 0.0, "rows": 0}, []

    def timed(work, lightgbms):
        """LightGBM asks nextbar for its rows, and that time is nextbar's."""

        def call(*arguments, **settings):
            began, inside = time.process_time(), bool(running and running[-1])
            running.append(lightgbms)
            answer = work(*arguments, **settings)
            running.pop()
            figures["training"] += (lightgbms - inside) * (time.process_time() - began)
            if isinstance(answer, lightgbm.Booster):
                figures["rows"] = sum(each.num_data() for each in (arguments[1], *arguments[3]))
            return answer

        return call

    lightgbm.train = timed(lightgbm.train, True)
    lightgbm.Dataset.construct = timed(lightgbm.Dataset.construct, True)
    SharedInputs.read = timed(SharedInputs.read, False)
    try:
        runpy.run_module("nextbar", run_name="__main__")
    finally:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps(figures | {"whole": time.process_time(), "gigabytes": peak}))


def main():
    from nextbar.feeds.load import load_data

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with us500.parquet")
    parser.add_argument("--qlib", help="the Python of the environment with Qlib")
    parser.add_argument("--stocks", type=int, default=500)
    arguments = parser.parse_args()
    file, k = arguments.data.resolve() / "us500.parquet", max(arguments.stocks // 10, 1)
    bars = load_data(file, symbols=load_data(file).bars.symbols[: arguments.stocks]).bars
    with tempfile.TemporaryDirectory() as folder:
        theirs = arguments.qlib and qlibs(arguments.qlib, bars, k, folder)
        own = ours(file, bars, k, theirs["rounds"] if theirs else ROUNDS, folder)
    for figures in filter(None, (theirs, own)):
        figures["rest"] = figures["whole"] - figures["training"]
    jobs = {
        "whole": "The whole process",
        "rest": "All but LightGBM's training",
        "training": "LightGBM's training",
    }
    for (name, job), target in zip(jobs.items(), (2.5, 10, None)):
        if theirs:
            print_race(f"Qlib's job: {job}", "Qlib", theirs[name], own[name], target)
        else:
            print_alone(f"Qlib's job: {job}", duration(own[name]), "")
    for name, shown in (("gigabytes", "{:.2f}"), ("rows", "{:,}"), ("rank_ic", "{:.4f}")):
        print_row(name, "Qlib", shown.format(theirs[name]) if theirs else "", shown.format(own[name]), "", "")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--timed"]:
        del sys.argv[1]
        run_timed()
    else:
        main()
