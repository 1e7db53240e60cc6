"""Studies: trading variants against vectorbt's Rust engine, 10,000 variants, and two workers against one.

The trading variants are CPU time in a warm process. The others are the wall time of a command.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import NEXTBAR, cpu_seconds, print_alone, print_race, run_process

import nextbar
from nextbar.feeds.sources.simulated import simulate
from nextbar.studies.grid.plan import make_plan
from nextbar.studies.grid.variants import build_grid
from nextbar.studies.sweep.variant_trader import VariantTrader

SYMBOLS, BARS = 30, 2520
VARIANTS = [(rule, k, bps) for rule in "AB" for k in range(1, 11) for bps in (0, 0.5, 1, 2, 5)]


def trading_variants(peers, folder):
    bars = simulate(SYMBOLS, BARS)
    values = np.random.default_rng(1).normal(size=(BARS, SYMBOLS))
    rules, ks, fees = map(np.array, zip(*VARIANTS))
    np.savez(folder / "input.npz", close=bars.close, forecasts=values, rules=rules, ks=ks, bps=fees)
    command = [peers, Path(__file__).with_name("peers") / "vectorbt_variants.py", folder / "input.npz"]
    peer_time, *theirs = map(float, subprocess.check_output(command).split())

    forecasts = pd.DataFrame(values, bars.dates, list(bars.symbols))
    settings = {"data": bars, "forecasts": forecasts, "fill": "close", "slippage_bps": 0, "jobs": 1}
    variants = [{"rule": rule, "k": k, "commission_bps": bps} for rule, k, bps in VARIANTS]
    plan = make_plan(build_grid(settings, variants))

    def trade():
        trader = VariantTrader(plan.shared, plan.shared.given)
        return [trader.trade(trading).equity[-1] for trading in plan.tradings]

    own_time, ours = cpu_seconds(trade)
    whole_time, table = cpu_seconds(lambda: nextbar.study(variants=variants, **settings).results)
    assert table["final_equity"].tolist() == ours
    # With fees, vectorbt takes them out of its last purchase and nextbar out of all, so the weights differ.
    gaps = np.abs(np.divide(ours, theirs) - 1)
    assert gaps[fees == 0].max() < 1e-9 and gaps.max() < 0.01, gaps
    job = f"{len(VARIANTS)} trading variants, {SYMBOLS} stocks by {BARS:,} bars, ranking included"
    print_race(job, "vectorbt (Rust)", peer_time, own_time, 10)
    job = "The same as a study, with each variant's figures and luck test"
    print_race(job, "vectorbt (Rust)", peer_time, whole_time)


def run_study(flags, out):
    usage = run_process([*NEXTBAR, "study", *flags.split(), "--no-cache", "--out", out])
    return usage, json.loads((out / "summary.json").read_text())


def large_study(folder):
    flags = "--signal reversal --set days=1..20 --rule A,B --k 1..25 --commission-bps 0..9"
    usage, summary = run_study(f"{flags} --data simulated --train 504", folder / "large")
    assert (summary["variants"], summary["failed"], summary["bars"]) == (10_000, 0, BARS)
    print_alone("10,000 variants with all statistics and the report", usage, "60 s, 2 GB")


def two_workers(folder):
    flags = "--signal lm --rule A,B --data simulated --train 504"
    run_study(f"{flags} --end 2012-03 --jobs 1", folder / "compiled")
    (one, alone), (two, shared) = (
        run_study(f"{flags} --seed 0..1 --jobs {jobs}", folder / f"jobs{jobs}") for jobs in (1, 2)
    )
    assert alone == shared
    print_race("A study that is mostly fitting, on two workers", "one worker", one.seconds, two.seconds, 1.7)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment with the peers")
    peers = parser.parse_args().peers
    with tempfile.TemporaryDirectory() as scratch:
        trading_variants(peers, Path(scratch))
        large_study(Path(scratch))
        two_workers(Path(scratch))
