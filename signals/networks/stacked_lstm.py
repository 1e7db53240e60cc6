"""A stack of LSTM networks, with back-propagation through time and Adam."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .training import Architecture, Batch, linear_gradients, sigmoid_slope, tanh_slope

ADAM_DECAYS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
DROPPED_LAYERS = 2  # counted from the output


class Step(NamedTuple):
    """What one layer computed at one time. `gates` holds the candidate and the gates, and `parts` each."""

    inputs: Tensor
    gates: Tensor
    parts: tuple[Tensor, ...]
    cell: Tensor
    squashed: Tensor
    hidden: Tensor
    mask: Tensor | None


@dataclass(frozen=True)
class StackedLSTM(Architecture):
    """The weights are each layer's matrix, bias and recurrent matrix, then the output's matrix and bias.

    A layer's rows are its candidate and its input, output and forget gates. With a lookback of 1 there is no
    earlier state, so the forget gate and the recurrent matrix, which could have no effect, are left out.
    """

    lookback: int
    dropout: float
    classifies: bool

    def layout(self) -> list[tuple[int, int, int]]:
        layout = []
        for below, units in pairwise((1, *self.hidden)):
            rows, recurrent = (4 * units, units) if self.lookback > 1 else (3 * units, 0)
            layout += [(rows, columns, units) for columns in (below, 1, recurrent)]
        top = self.hidden[-1]
        return layout + [(2 if self.classifies else 1, columns, top) for columns in (top, 1)]

    def activations(self) -> int:
        return sum(self.hidden) * self.lookback

    def outputs(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        sums = self._forward(weights, inputs)[0]
        return sums.softmax(1) if self.classifies else sums

    def losses(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        sums = self._forward(weights, batch.inputs)[0]
        if self.classifies:
            return -(sums.log_softmax(1) * batch.targets).sum(1, keepdim=True)
        return (sums - batch.targets).square()

    def gradients(
        self, weights: Sequence[Tensor], batch: Batch, rngs: Sequence[np.random.Generator], out: list[Tensor]
    ) -> None:
        sums, top, layers = self._forward(weights, batch.inputs, rngs)
        error = sums.softmax(1).sub_(batch.targets) if self.classifies else sums.sub_(batch.targets).mul_(2)
        linear_gradients(error.mul_(batch.shares), top, *out[-2:])
        errors = {self.lookback - 1: torch.bmm(weights[-2].mT, error)}
        for layer, steps in reversed(list(enumerate(layers))):
            matrix, _, recurrent = weights[3 * layer : 3 * layer + 3]
            _backward(steps, errors, recurrent)
            in_sums, inputs = _joined([s.gates for s in steps]), _joined([s.inputs for s in steps])
            linear_gradients(in_sums, inputs, out[3 * layer], out[3 * layer + 1])
            if len(steps) > 1:
                earlier = _joined([step.hidden for step in steps[:-1]])
                torch.bmm(in_sums[:, :, -earlier.shape[2] :], earlier.mT, out=out[3 * layer + 2])
            if layer:
                errors = {time: torch.bmm(matrix.mT, step.gates) for time, step in enumerate(steps)}

    def optimiser(self, weights: Tensor, gradients: Tensor) -> Callable[[], None]:
        mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
        fast, slow = ADAM_DECAYS
        steps = 0

        def step() -> None:
            nonlocal steps
            steps += 1
            mean.lerp_(gradients, 1 - fast)
            square.lerp_(gradients.mul_(gradients), 1 - slow)
            correction = math.sqrt(1 - slow**steps)
            size = torch.sqrt(square, out=gradients).add_(ADAM_EPSILON * correction)
            weights.addcdiv_(mean, size, value=-self.learning_rate * correction / (1 - fast**steps))

        return step

    def _forward(
        self, weights: Sequence[Tensor], inputs: Tensor, rngs: Sequence[np.random.Generator] = ()
    ) -> tuple[Tensor, Tensor, list[list[Step]]]:
        """The output layer's sums and inputs, and every step. There is dropout only with `rngs`."""
        sequence = list(inputs.contiguous().split_with_sizes([1] * self.lookback, 1))
        layers = []
        for layer in range(len(self.hidden)):
            drops = rngs and self.dropout and layer >= len(self.hidden) - DROPPED_LAYERS
            steps: list[Step] = []
            for time, below in enumerate(sequence):
                step = _step(below, steps[-1] if steps else None, *weights[3 * layer : 3 * layer + 3])
                read = layer < len(self.hidden) - 1 or time == self.lookback - 1
                if drops and read:
                    step = step._replace(mask=dropout_mask(step.hidden, self.dropout, rngs))
                steps.append(step)
            sequence = [step.hidden if step.mask is None else step.hidden * step.mask for step in steps]
            layers.append(steps)
        return torch.baddbmm(weights[-1], weights[-2], sequence[-1]), sequence[-1], layers


def _step(inputs: Tensor, earlier: Step | None, matrix: Tensor, bias: Tensor, recurrent: Tensor) -> Step:
    gates = torch.baddbmm(bias, matrix, inputs)
    if earlier is not None:
        gates.baddbmm_(recurrent, earlier.hidden)
    parts = gates.chunk(4 if recurrent.numel() else 3, 1)
    # tanh(x) = 2 sigmoid(2x) - 1, and on some processors torch computes the sigmoid much faster.
    candidate = parts[0].add_(parts[0])
    gates.sigmoid_()
    cell = _stretch(candidate) * parts[1]
    if earlier is not None:
        cell.addcmul_(parts[3], earlier.cell)
    squashed = _stretch((cell + cell).sigmoid_())
    return Step(inputs, gates, parts, cell, squashed, parts[2] * squashed, None)


def _stretch(values: Tensor) -> Tensor:
    """2x - 1, in place and in one pass."""
    return torch.add(-1, values, alpha=2, out=values)


def _backward(steps: list[Step], errors: dict[int, Tensor], recurrent: Tensor) -> None:
    """Given the errors in a layer's outputs, overwrites each step's gates with the errors in their sums."""
    carried = None
    for time, step in reversed(list(enumerate(steps))):
        candidate, admit, emit, *forget = step.parts
        in_hidden = errors[time] if time in errors else torch.zeros_like(step.hidden)
        if step.mask is not None:
            in_hidden.mul_(step.mask)
        if carried is not None:
            in_hidden.baddbmm_(recurrent.mT, steps[time + 1].gates)
        in_cell = in_hidden * emit
        tanh_slope(in_cell, step.squashed, grad_input=in_cell)
        sigmoid_slope(in_hidden.mul_(step.squashed), emit, grad_input=emit)
        if carried is not None:
            in_cell.add_(carried)
        if time:
            carried = in_cell * forget[0]
            sigmoid_slope(in_cell * steps[time - 1].cell, forget[0], grad_input=forget[0])
        elif forget:
            forget[0].zero_()
        in_admit = torch.mul(in_cell, candidate, out=in_hidden)
        tanh_slope(in_cell.mul_(admit), candidate, grad_input=candidate)
        sigmoid_slope(in_admit, admit, grad_input=admit)


def _joined(times: list[Tensor]) -> Tensor:
    """The rows of all times side by side."""
    return torch.cat(times, 2) if len(times) > 1 else times[0]


def dropout_mask(like: Tensor, dropout: float, rngs: Sequence[np.random.Generator]) -> Tensor:
    """0 for a dropped unit and 1 / P(kept) for the others. A byte decides each, so P is in 256ths."""
    count, dropped = like[0].numel(), min(round(256 * dropout), 255)
    words = np.array([rng.bit_generator.random_raw(math.ceil(count / 8)) for rng in rngs])
    draws = torch.from_numpy(words.view(np.uint8)[:, :count]).to(like.device)
    return draws.to(like.dtype).ge_(dropped).mul_(256 / (256 - dropped)).view(like.shape)
