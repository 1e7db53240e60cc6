"""A recurrent torch network on the last 20 bars of three inputs, which goes on learning at each refit.

python run_backtest.py --signal examples/warm_sequence.py --rule top-bottom --k 3 --start 2021-01-01
"""

import torch

from nextbar import Learner


class WarmSequence(Learner):
    """A GRU that takes many steps from scratch every two years, and a few more each quarter between."""

    hidden: int = 8
    cold_steps: int = 150
    warm_steps: int = 30
    warm_refits: int = 7

    inputs = ("Log(close / Ref(close, 1))", "close / Mean(close, 20)", "Std(close, 20) / close")
    label = "rank"
    horizon = 5
    sequence = 20
    gru = None

    def learn(self, rows):
        torch.manual_seed(rows.rng.integers(2**31))
        cold = self.gru is None  # a warm refit runs on the signal that was in force, with all that it kept
        if cold:
            self.gru = torch.nn.GRU(len(rows.names), self.hidden, batch_first=True)
            self.head = torch.nn.Linear(self.hidden, 1)
        optimizer = torch.optim.Adam([*self.gru.parameters(), *self.head.parameters()], lr=0.003)
        for _ in range(self.cold_steps if cold else self.warm_steps):
            batch = rows[rows.rng.integers(len(rows), size=128)]
            loss = (self.outputs(batch) - torch.tensor(batch.labels)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return {"start": "cold" if cold else "warm", "last_loss": loss.item()}

    def outputs(self, rows):
        _, last = self.gru(torch.tensor(rows.inputs, dtype=torch.float32))
        return self.head(last[0])[:, 0]

    def answer(self, rows):
        with torch.no_grad():
            return self.outputs(rows).numpy()
