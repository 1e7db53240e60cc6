"""Given weights through a peer's engine. Prints its CPU seconds and its final equity.

Arguments: the engine's name and an .npz file of dates, closes and weights. Each open is the previous close
and there are no costs, so every engine's way of sizing and filling gives the same account.
"""

import sys
import time

import numpy as np
import pandas as pd

CASH = 1e6


def candles(close):
    opening = close.shift().fillna(close)
    high, low = np.maximum(opening, close), np.minimum(opening, close)
    return pd.DataFrame({"open": opening, "high": high, "low": low, "close": close, "volume": 1e9})


def with_pybroker(closes, weights):
    import pybroker

    def rebalance(context):
        weight = weights[context.bars - 1, columns[context.symbol]]
        if weight or context.long_pos():
            context.set_target_shares(weight, dir="long")
            context.buy_fill_price = pybroker.PriceType.OPEN if context.buy_shares else None
            context.sell_fill_price = pybroker.PriceType.OPEN if context.sell_shares else None

    pybroker.disable_logging()
    pybroker.disable_progress_bar()
    columns = {symbol: column for column, symbol in enumerate(closes)}
    data = pd.concat(
        {symbol: candles(closes[symbol]) for symbol in closes}, names=["symbol", "date"]
    ).reset_index()
    config = pybroker.StrategyConfig(initial_cash=CASH, enable_fractional_shares=True, round_fill_price=False)
    began = time.process_time()
    strategy = pybroker.Strategy(data, closes.index[0], closes.index[-1], config)
    strategy.add_execution(rebalance, list(closes))
    final = strategy.backtest().portfolio["equity"].iloc[-1]
    return time.process_time() - began, final


def with_bt(closes, weights):
    import bt

    targets = pd.DataFrame(np.where(weights > 0, weights, np.nan), closes.index, closes.columns)
    began = time.process_time()
    strategy = bt.Strategy("top", [bt.algos.WeighTarget(targets), bt.algos.Rebalance()])
    backtest = bt.Backtest(
        strategy, closes, initial_capital=CASH, integer_positions=False, progress_bar=False
    )
    backtest.run()
    return time.process_time() - began, backtest.strategy.value


def with_backtrader(closes, weights):
    import backtrader

    class Follow(backtrader.Strategy):
        def next(self):
            value = self.broker.getvalue()
            for feed, weight in zip(self.datas, weights[len(self) - 1]):
                change = weight * value / feed.close[0] - self.getposition(feed).size
                if change:
                    (self.buy if change > 0 else self.sell)(feed, size=abs(change))

    frames = [candles(closes[symbol]) for symbol in closes]
    began = time.process_time()
    cerebro = backtrader.Cerebro(stdstats=False)
    cerebro.broker = backtrader.brokers.BackBroker(cash=CASH, checksubmit=False)
    cerebro.broker.setcommission(stocklike=True, leverage=100)  # or it refuses fully invested orders
    for frame in frames:
        cerebro.adddata(backtrader.feeds.PandasData(dataname=frame))
    cerebro.addstrategy(Follow)
    cerebro.run()
    return time.process_time() - began, cerebro.broker.getvalue()


engine = {"PyBroker": with_pybroker, "bt": with_bt, "Backtrader": with_backtrader}[sys.argv[1]]
saved = np.load(sys.argv[2])
closes = pd.DataFrame(saved["close"], pd.DatetimeIndex(saved["dates"])).add_prefix("S")
engine(closes[:50], saved["weights"][:50])  # warms up
print(*map(float, engine(closes, saved["weights"])))
