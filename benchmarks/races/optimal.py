"""A daily backtest of `--rule optimal`, beside cvxportfolio with Clarabel on the same problem.

CPU seconds on one thread. nextbar's time covers fitting its risk model; cvxportfolio is handed that model.
`--peers` is a Python with peers/requirements-cvxportfolio.txt.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measure import cpu_seconds, print_alone, print_race

from nextbar import Bars
from nextbar.backtests.prepare import prepare
from nextbar.backtests.run import run
from nextbar.backtests.settings import settings_from
from nextbar.core.workers import ONE_THREAD
from nextbar.feeds.load import load_data

COST_BPS, AVERSION, CAPS = 5, 5.0, {30: 0.1, 500: 0.01}


def race(close, cap, days, peers):
    """Dollar neutral, on a five-day reversal."""
    moves = np.log(close).diff(5)
    expected = -0.02 * moves.sub(moves.mean(axis=1), axis=0)[-days:]
    settings = {
        "data": Bars(close.index, list(close), {"close": close.to_numpy()}),
        "forecasts": expected, "forecast_kind": "return", "fill": "close", "jobs": 1,
        "commission_bps": COST_BPS, "slippage_bps": 0, "borrow_bps": 0, "financing_bps": 0,
        "rule": "optimal", "set": {"neutral": "dollar", "max_weight": cap, "risk_aversion": AVERSION},
    }  # fmt: skip
    prepared = prepare(settings_from(settings))
    ours, result = cpu_seconds(lambda: prepared.shared.clear() or run(prepared))
    ledger, model = result.record.ledger, prepared.risk_model()
    held = ledger.history * ledger.market.marks / ledger.equity[:, None]
    risks = [model.at(prepared.schedule.first + row) for row in range(days)]
    with tempfile.TemporaryDirectory() as folder:
        job, answer = Path(folder, "job.npz"), Path(folder, "weights.npy")
        np.savez(
            job, dates=expected.index, returns=close.pct_change().shift(-1)[-days:].fillna(0), held=held,
            expected=expected, loadings=[risk.loadings for risk in risks], aversion=AVERSION,
            caps=[cap * risk.measured for risk in risks],  # neither side may trade a stock yet to list
            specific=[risk.specific for risk in risks], cost=COST_BPS / 1e4,
        )  # fmt: skip
        command = [peers, Path(__file__).with_name("peers") / "cvxportfolio_optimal.py", job, answer]
        printed = subprocess.check_output(command, env=os.environ | ONE_THREAD | {"RAYON_NUM_THREADS": "1"})
        theirs, final = map(float, printed.split()[-2:])
        apart = np.abs(np.where(np.isnan(ledger.targets), held, ledger.targets) - np.load(answer)).max()
    name = f"Optimal, {close.shape[1]} stocks, {days} days"
    print_race(name, "cvxportfolio", theirs, ours, 15)
    print_alone(f"{name}: the largest difference in a weight", f"{apart:.0e}", "1e-04")
    print_alone(f"{name}: the difference in final equity", f"{abs(final / ledger.equity[-1] - 1):.0e}", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--data", required=True, help="daily prices of 500 stocks")
    parser.add_argument("--days", type=int, default=500)
    given = parser.parse_args()
    close = load_data(given.data).bars.frame()[-given.days - 260 :].ffill().bfill()
    for symbols, cap in CAPS.items():
        race(close.iloc[:, :symbols], cap, given.days, given.peers)


if __name__ == "__main__":
    main()
