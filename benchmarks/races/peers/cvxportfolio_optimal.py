"""cvxportfolio's side of benchmarks/optimal.py. Prints its backtest's CPU seconds, and saves its weights."""

import sys
import tempfile
import time
import warnings

import cvxportfolio as cvx
import numpy as np
import pandas as pd

warnings.simplefilter("ignore")
job = np.load(sys.argv[1])
days, names = pd.DatetimeIndex(job["dates"], tz="UTC"), [f"S{at}" for at in range(job["held"].shape[1])]
returns = pd.DataFrame(job["returns"], days, names).assign(cash=0.0)
caps, loadings = pd.DataFrame(job["caps"], days, names), job["loadings"].transpose(0, 2, 1)


def policy(**tolerances):
    factors = pd.MultiIndex.from_product([days, range(loadings.shape[1])])
    risk = cvx.FactorModelCovariance(
        F=pd.DataFrame(loadings.reshape(-1, len(names)), factors, names),
        d=pd.DataFrame(job["specific"], days, names),
    )
    gain = cvx.ReturnsForecast(pd.DataFrame(job["expected"], days, names))
    return cvx.SinglePeriodOptimization(
        gain - float(job["aversion"]) * risk - cvx.TransactionCost(a=float(job["cost"])),
        [cvx.LeverageLimit(1), cvx.DollarNeutral(), cvx.MaxWeights(caps), cvx.MinWeights(-caps)],
        include_cash_return=False,
        solver="CLARABEL",
        **tolerances,
    )


with tempfile.TemporaryDirectory() as folder:
    data = cvx.UserProvidedMarketData(
        returns, cash_key="cash", min_history=pd.Timedelta(0), base_location=folder
    )
    costs = [cvx.TransactionCost(a=float(job["cost"]))]
    simulator = cvx.MarketSimulator(market_data=data, costs=costs, base_location=folder)
    began = time.process_time()
    result = simulator.backtest(policy(), start_time=days[0])
    seconds = time.process_time() - began

# From nextbar's holdings, so that differences do not compound, and solved more tightly than when timed.
exact, weights = policy(tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12), []
exact.initialize_estimator_recursive(universe=returns.columns, trading_calendar=days)
for row, held in enumerate(job["held"]):
    found = exact.values_in_time_recursive(
        t=days[row],
        current_weights=pd.Series([*held, 1 - held.sum()], returns.columns),
        current_portfolio_value=1e6,
        past_returns=returns[:row],
        past_volumes=None,
        current_prices=None,
    )
    weights.append(found.to_numpy()[:-1])
np.save(sys.argv[2], weights)
print(seconds, result.v.iloc[-1])
