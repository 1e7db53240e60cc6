"""The main job as a PyBroker user would write it: Haken-PCA with scikit-learn, rule B, k 1.

Arguments: the folder of prices, the first and last dates, and a file for each day's pick.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pybroker
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA

TRAIN, LAGS, COMPONENTS = 252, 10, 5
folder, start, end, picks_file = sys.argv[1:]
scores, picks = {}, {}


def read(file):
    prices = pd.read_csv(file, parse_dates=["Date"]).rename(columns=str.lower)
    factor = prices.pop("adj close") / prices["close"]
    prices[["open", "high", "low", "close"]] = prices[["open", "high", "low", "close"]].mul(factor, axis=0)
    return prices[prices["date"].searchsorted(start) - TRAIN :].assign(symbol=file.stem)


def score(context):
    returns = np.diff(np.log(context.close[-TRAIN - 1 :]))
    prototypes = PCA(COMPONENTS).fit(sliding_window_view(returns, LAGS)).components_
    latest = returns[-LAGS:]
    order = prototypes @ latest
    winner = np.abs(order).argmax()  # where the dynamics end
    scores[context.symbol] = (
        np.sign(order[winner]) * prototypes[winner, -1] * np.linalg.norm(latest) - latest[-1]
    )


def buy_the_lowest(contexts):
    if scores:
        pick = min(scores, key=scores.get)
        picks[contexts[pick].dt] = pick
        for symbol, context in contexts.items():
            if symbol == pick or context.long_pos():
                context.set_target_shares(float(symbol == pick), dir="long")
                context.buy_fill_price = pybroker.PriceType.OPEN if context.buy_shares else None
                context.sell_fill_price = pybroker.PriceType.OPEN if context.sell_shares else None


pybroker.disable_logging()
pybroker.disable_progress_bar()
data = pd.concat(map(read, sorted(Path(folder).glob("*.csv"))))
config = pybroker.StrategyConfig(
    initial_cash=1e6,
    enable_fractional_shares=True,
    round_fill_price=False,
    fee_mode=pybroker.FeeMode.ORDER_PERCENT,
    fee_amount=0.03,
)
strategy = pybroker.Strategy(data, data["date"].min(), end, config)
strategy.add_execution(score, data["symbol"].unique())
strategy.set_after_exec(buy_the_lowest)
print(strategy.backtest(warmup=TRAIN).portfolio["equity"].iloc[-1])
pd.Series(picks).to_csv(picks_file)
