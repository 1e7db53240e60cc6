"""A stack of logistic networks, with optional pre-training as restricted Boltzmann machines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from .training import Architecture, Batch, Batches, linear_gradients, sigmoid_slope

CONSTANT = 1e-9  # the standard deviation below which an input carries nothing
WIDE = 64  # hidden units; a wider machine learns at a lower rate, or its reconstructions overshoot


@dataclass(frozen=True)
class StackedLogistic(Architecture):
    """Squared error and gradient descent with momentum. The weights are each layer's matrix and bias."""

    momentum: float
    inputs: int
    classes: int
    pretrain_epochs: int = 0
    pretrain_rate: float = 0.0

    def layout(self) -> list[tuple[int, int, int]]:
        layers = pairwise((self.inputs, *self.hidden, self.classes))
        return [(units, columns, below) for below, units in layers for columns in (below, 1)]

    def outputs(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        return _levels(weights, inputs)[-1]

    def losses(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return (self.outputs(weights, batch.inputs) - batch.targets).square().sum(1, keepdim=True) / 2

    def gradients(
        self, weights: Sequence[Tensor], batch: Batch, rngs: Sequence[np.random.Generator], out: list[Tensor]
    ) -> None:
        levels = _levels(weights, batch.inputs)
        error = torch.sub(levels[-1], batch.targets).mul_(batch.shares)
        for layer in range(len(self.hidden), -1, -1):
            sigmoid_slope(error, levels[layer + 1], grad_input=error)
            linear_gradients(error, levels[layer], out[2 * layer], out[2 * layer + 1])
            if layer:
                error = torch.bmm(weights[2 * layer].mT, error)

    def optimiser(self, weights: Tensor, gradients: Tensor) -> Callable[[], None]:
        velocity = torch.zeros_like(weights)

        def step() -> None:
            torch.add(gradients, velocity, alpha=self.momentum, out=velocity)
            weights.sub_(velocity, alpha=self.learning_rate)

        return step

    def pretrain(self, weights: Sequence[Tensor], batches: Batches) -> dict[str, Tensor]:
        """Trains each hidden layer in turn as a machine on the layer below."""
        if not self.pretrain_epochs:
            return {}
        mean = batches.mean(lambda batch: batch.inputs)
        deviation = batches.mean(lambda batch: (batch.inputs - mean).square()).sqrt()
        factor = torch.where(deviation > CONSTANT, 1 / deviation, 0)

        def visible(batch: Batch, layer: int) -> Tensor:
            return _levels(weights[: 2 * layer], (batch.inputs - mean) * factor)[-1]

        machines = [
            Machine(weights[2 * n], weights[2 * n + 1], gaussian=n == 0) for n in range(len(self.hidden))
        ]
        for layer, machine in enumerate(machines):
            rate = self.pretrain_rate * min(1, WIDE / self.hidden[layer])
            for _ in range(self.pretrain_epochs):
                for batch in batches.shuffled():
                    machine.learn(visible(batch, layer), batch.shares * rate, batches.rngs)
        error = batches.mean(lambda batch: machines[0].reconstruction_error(visible(batch, 0)))
        # The first layer takes over the standardising, so the network reads the same inputs as without this.
        weights[0].mul_(factor.mT)
        weights[1].sub_(torch.bmm(weights[0], mean))
        return {"reconstruction_error": error}


class Machine:
    """A stack of restricted Boltzmann machines, which trains a layer's matrix and bias in place.

    Hidden units are binary. Visible units are binary, or Gaussian with unit variance.
    """

    def __init__(self, matrix: Tensor, bias: Tensor, gaussian: bool) -> None:
        self.matrix, self.bias, self.gaussian = matrix, bias, gaussian
        self.visible_bias = matrix.new_zeros(len(matrix), matrix.shape[2], 1)

    def up(self, visible: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.matrix, visible).sigmoid_()

    def down(self, hidden: Tensor) -> Tensor:
        sums = torch.baddbmm(self.visible_bias, self.matrix.mT, hidden)
        return sums if self.gaussian else sums.sigmoid_()

    def reconstruction_error(self, visible: Tensor) -> Tensor:
        return (self.down(self.up(visible)) - visible).square().mean(1, keepdim=True)

    def learn(self, visible: Tensor, rates: Tensor, rngs: Sequence[np.random.Generator]) -> None:
        """One step of contrastive divergence (CD-1), with a learning rate for each row."""
        hidden = self.up(visible)
        draws = torch.from_numpy(np.array([rng.random(hidden.shape[1:], np.float32) for rng in rngs]))
        dreamt = self.down((draws.to(hidden.device) < hidden).to(hidden.dtype))
        hidden, hidden_dreamt = hidden * rates, self.up(dreamt) * rates
        self.matrix += torch.bmm(hidden, visible.mT) - torch.bmm(hidden_dreamt, dreamt.mT)
        self.bias += (hidden - hidden_dreamt).sum(2, keepdim=True)
        self.visible_bias += ((visible - dreamt) * rates).sum(2, keepdim=True)


def _levels(weights: Sequence[Tensor], inputs: Tensor) -> list[Tensor]:
    """The inputs, then each layer's values."""
    levels = [inputs]
    for matrix in range(0, len(weights), 2):
        levels.append(torch.baddbmm(weights[matrix + 1], weights[matrix], levels[-1]).sigmoid_())
    return levels
