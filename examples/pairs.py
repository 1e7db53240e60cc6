"""A pairs trade: short the dear one and buy the cheap one, until their spread has closed.

The position lives in the account, so it outlasts the signal's refits, and `today` carries on from it.

python run_backtest.py --signal examples/pairs.py --rule examples/pairs.py --symbols KO,PEP --start 2015
"""

import numpy as np

from nextbar import Rule, Signal, UserError


class Spread(Signal):
    """How cheap each of two symbols is against the other, in standard deviations of their log spread."""

    def fit(self, past):
        if len(past.symbols) != 2:
            raise UserError("a pair is two symbols. Choose them with --symbols A,B.")
        first, second = np.log(past.close[~np.isnan(past.close).any(axis=1)]).T
        self.hedge = np.polyfit(second, first, 1)[0]
        spread = first - self.hedge * second
        self.mean, self.deviation = spread.mean(), spread.std()

    def predict(self, past):
        first, second = np.log(past.close[-1])
        dear = (first - self.hedge * second - self.mean) / self.deviation
        return [-dear, dear]


class Pair(Rule):
    """Opens beyond `enter` deviations, beta neutral. Closes within `leave`, or at a loss of `give_up`."""

    enter: float = 2.0
    leave: float = 0.5
    give_up: float = 0.1  # of equity

    def decide(self, forecast, past, account):
        side, cheap = np.sign(account.held[0]), forecast[0]
        if np.isnan(cheap):
            return [np.nan, np.nan]
        if account.held.any():
            gain = account.held @ (1 - account.entry_prices / past.close[-1])
            done = side * cheap < self.leave or gain < -self.give_up or not account.held.all()
            return [0, 0] if done else [np.nan, np.nan]  # NaN: no trades while it stays open
        if abs(cheap) < self.enter:
            return [0, 0]
        first, second = np.abs(account.risk.betas(np.array([0.5, 0.5])))
        return np.sign(forecast) * [second, first] / (first + second)
