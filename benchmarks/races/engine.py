"""The event-driven engine on given forecasts, beside the peers: 2,520 bars, 5 names changed daily.

CPU seconds in a warm process. nextbar's time also covers ranking the forecasts; the peers get the weights.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measure import cpu_seconds, duration, print_alone, print_race

from nextbar import Signal
from nextbar.backtests.prepare import prepare
from nextbar.backtests.run import run
from nextbar.backtests.settings import settings_from
from nextbar.feeds.sources.simulated import simulate

BARS = 2520
TARGETS = {"PyBroker": 10, "bt": 10, "Backtrader": 50}
TRADING = {"rule": "A", "k": 5, "fill": "close", "commission_bps": 0, "slippage_bps": 0, "jobs": 1}


class LastReturn(Signal):
    train = 1

    def predict(self, past):
        return past.returns[-1]


def timed_run(**settings):
    prepared = prepare(settings_from(TRADING | settings))
    seconds, result = cpu_seconds(lambda: run(prepared))
    return seconds, result.record.ledger


def main(peers):
    for symbols in (30, 500):
        bars = simulate(symbols, BARS)
        forecasts = bars.frame() * 0 + np.random.default_rng(0).normal(size=bars.close.shape)
        ours, ledger = timed_run(data=bars, forecasts=forecasts)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "job.npz")
            np.savez(file, dates=bars.dates, close=bars.close, weights=ledger.targets)
            for peer, target in TARGETS.items():
                command = [peers, Path(__file__).with_name("peers") / "engines.py", peer, file]
                theirs, final = map(float, subprocess.check_output(command).split()[-2:])
                assert abs(final / ledger.equity[-1] - 1) < 1e-5, (peer, final, ledger.equity[-1])
                print_race(f"Engine, {symbols} stocks", peer, theirs, ours, target)
    seconds, _ = timed_run(signal=LastReturn, data=simulate(30, BARS + 1))
    print_alone("A bar of a trivial plugin, 30 stocks", duration(seconds / BARS), "50 µs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment with the peers")
    main(parser.parse_args().peers)
