"""A learner of one's own: a forest that ranks the coming week's returns, from three formulas.

python run_backtest.py --signal examples/own_learner.py --rule top-bottom --k 3 --rebalance weekly
"""

from sklearn.ensemble import ExtraTreesRegressor

from nextbar import Learner


class Forest(Learner):
    """Extremely randomised trees on ranked trend, reversal and risk."""

    inputs = ("CsRank(close / Mean(close, 60))", "CsRank(Sum(returns, 5))", "CsRank(Std(returns, 20))")
    label = "rank"
    horizon = 5
    row_by_row = True  # no row's answer depends on another row, so many bars may share a call

    def learn(self, rows):
        seed = rows.rng.integers(2**31)
        self.model = ExtraTreesRegressor(20, min_samples_leaf=200, random_state=seed).fit(
            rows.inputs, rows.labels
        )

    def answer(self, rows):
        return self.model.predict(rows.inputs)
