"""Training many small, independent networks as one stack of tensors.

Every tensor has the models on its first axis, and activations are (models, units, rows). Gradients are
explicit, because for networks this small autograd's bookkeeping costs more than the arithmetic.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.errors import UserError

ACTIVATIONS_PER_STACK = {"cpu": 120_000, "cuda": 16_000_000}  # what stays in the cache; what fills a card
VECTOR_WIDTH = 64  # torch rounds differently in the values left over after its last whole vector
DIVERGED = 2.0  # times the loss before training
SETTLED = 0.01  # the relative change in the loss over the last tenth of the epochs

# Each takes (error, y) and writes to `grad_input` in one pass.
sigmoid_slope = torch.ops.aten.sigmoid_backward.grad_input  # error * y * (1 - y)
tanh_slope = torch.ops.aten.tanh_backward.grad_input  # error * (1 - y * y)


def chosen_device(name: str) -> str:
    if name == "cpu":
        return name
    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise UserError("device is cuda, but PyTorch finds no CUDA card. Use --device cpu or --device auto.")
    return "cpu"


def card_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@contextmanager
def computing() -> Iterator[None]:
    """No autograd, and one CPU thread: the workers use the other cores, and split sums round differently."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


@dataclass(frozen=True)
class Examples:
    """One model's training rows, (rows, inputs) and (rows, outputs), and the source of all its randomness.

    A warm model has the weights that it is to `start` from.
    """

    inputs: np.ndarray
    targets: np.ndarray
    rng: np.random.Generator
    start: list[np.ndarray] | None = None


class Batch(NamedTuple):
    """`shares` is each row's weight in its model's mean loss, and 0 for padding."""

    inputs: Tensor
    targets: Tensor
    shares: Tensor


class Batches:
    """The rows of a stack, each model's padded to the same number of whole batches."""

    def __init__(self, models: Sequence[Examples], count: int, width: int, device: str) -> None:
        self.rngs = [model.rng for model in models]
        self.starts = [model.start for model in models if model.start]
        columns = [models[0].inputs.shape[1], models[0].targets.shape[1], 1]
        table = np.zeros((len(models), count * width, sum(columns)), np.float32)
        for rows, model in zip(table, models):
            rows[: len(model.inputs), :-1] = np.c_[model.inputs, model.targets]
            rows[: len(model.inputs), -1] = count / len(model.inputs)
        self._table = torch.from_numpy(table).to(device).flatten(0, 1)
        self._shuffled = self._table.clone()
        self._order = np.arange(len(self._table)).reshape(len(models), -1)
        batches = self._shuffled.view(len(models), count, width, -1).mT.unbind(1)
        self.current = [Batch(*batch.split(columns, dim=1)) for batch in batches]

    def shuffled(self) -> list[Batch]:
        """An epoch, in an order that each model draws for itself."""
        for rng, order in zip(self.rngs, self._order):
            rng.shuffle(order)
        rows = torch.from_numpy(self._order.ravel()).to(self._table.device)
        torch.index_select(self._table, 0, rows, out=self._shuffled)
        return self.current

    def mean(self, measure: Callable[[Batch], Tensor]) -> Tensor:
        """Each model's mean over all its rows of a (models, units, rows) measure."""
        sums = [(measure(batch) * batch.shares).sum(2, keepdim=True) for batch in self.current]
        return sum(sums[1:], sums[0]) / len(sums)


@dataclass(frozen=True)
class Architecture:
    """A kind of network and how it is trained. The weights live outside it."""

    hidden: tuple[int, ...]
    epochs: int
    batch_size: int
    learning_rate: float

    def layout(self) -> list[tuple[int, int, int]]:
        """Rows and columns of each of a model's weights, and the n of its uniform start in +-1/sqrt(n)."""
        raise NotImplementedError

    def activations(self) -> int:
        """How many hidden values one row of inputs gives."""
        return sum(self.hidden)

    def outputs(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def losses(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        """The loss of each row, (models, 1, rows)."""
        raise NotImplementedError

    def gradients(
        self, weights: Sequence[Tensor], batch: Batch, rngs: Sequence[np.random.Generator], out: list[Tensor]
    ) -> None:
        """Writes the gradient of the batch's mean loss to `out`."""
        raise NotImplementedError

    def optimiser(self, weights: Tensor, gradients: Tensor) -> Callable[[], None]:
        """The function that takes one step, for all weights as one vector."""
        raise NotImplementedError

    def pretrain(self, weights: Sequence[Tensor], batches: Batches) -> dict[str, Tensor]:
        """Improves the starting weights in place, and returns any figures, one per model."""
        return {}


class Fitted:
    """Trained networks. They answer on the CPU: a few rows are too little work for a card."""

    def __init__(self, architecture: Architecture, weights: Sequence[np.ndarray]) -> None:
        self.architecture = architecture
        self.weights = [torch.from_numpy(values) for values in weights]

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """From (rows, models, inputs) to (rows, models, outputs)."""
        size = _stack_size(self.architecture, len(inputs), "cpu")
        with computing():
            stacks = zip(
                torch.from_numpy(inputs).permute(1, 2, 0).split(size), *(w.split(size) for w in self.weights)
            )
            parts = [
                self.architecture.outputs([w.double() for w in weights], rows) for rows, *weights in stacks
            ]
            return np.ascontiguousarray(torch.cat(parts).permute(2, 0, 1).numpy())


def train(
    architecture: Architecture,
    models: Sequence[Examples | None],
    device: str,
    warm: Architecture | None = None,
) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """Weights and notes with a row per model. A model that is None or diverges fails, with NaN weights.

    `warm` says how those with a `start` are trained.
    """
    weights = [np.full((len(models), *entry[:2]), np.nan, np.float32) for entry in architecture.layout()]
    notes = {"failed": np.ones(len(models), bool), "unconverged": np.zeros(len(models), bool)}
    notes["loss"] = np.full(len(models), np.nan)
    with computing():
        for members, batches in _stacks(architecture, models, device):
            trained, figures = train_stack(warm if warm and batches.starts else architecture, batches, device)
            for stored, values in zip(weights, trained):
                stored[members] = values.cpu().numpy()
            for name, values in figures.items():
                notes.setdefault(name, np.full(len(models), np.nan))[members] = values.cpu().numpy().ravel()
    for stored in weights:
        stored[notes["failed"]] = np.nan
    return weights, notes


def _stacks(
    architecture: Architecture, models: Sequence[Examples | None], device: str
) -> Iterator[tuple[list[int], Batches]]:
    """Only models with the same batches share a stack, so none takes a step for another's sake."""
    groups: dict[tuple[int, int, bool], list[tuple[int, Examples]]] = defaultdict(list)
    for number, model in enumerate(models):
        if model is not None:
            width = min(architecture.batch_size, len(model.inputs))
            groups[math.ceil(len(model.inputs) / width), width, model.start is None].append((number, model))
    for (count, width, _), group in groups.items():
        stacks = math.ceil(len(group) / _stack_size(architecture, width, device))
        for stack in range(stacks):
            members, examples = zip(*group[stack::stacks])
            yield list(members), Batches(examples, count, width, device)


def _stack_size(architecture: Architecture, rows: int, device: str) -> int:
    return max(1, ACTIVATIONS_PER_STACK[device] // (rows * architecture.activations()))


def train_stack(
    architecture: Architecture, batches: Batches, device: str
) -> tuple[list[Tensor], dict[str, Tensor]]:
    """Trains from the given or from seeded weights. Returns the weights, and figures with one per model."""
    starts = list(map(np.array, zip(*batches.starts))) or [
        np.array([rng.uniform(-1, 1, shape) / math.sqrt(n) for rng in batches.rngs], np.float32)
        for *shape, n in architecture.layout()
    ]
    sizes = [start.size for start in starts]
    padding = np.zeros(-sum(sizes) % VECTOR_WIDTH, np.float32)
    vector = torch.from_numpy(np.concatenate([*starts, padding], axis=None)).to(device)
    gradient = torch.zeros_like(vector)
    weights, gradients = (
        [part.view(start.shape) for part, start in zip(whole.split([*sizes, len(padding)]), starts)]
        for whole in (vector, gradient)
    )
    step = architecture.optimiser(vector, gradient)

    def loss_after(epochs: int) -> Tensor:
        for _ in range(epochs):
            for batch in batches.shuffled():
                architecture.gradients(weights, batch, batches.rngs, gradients)
                step()
        return batches.mean(lambda batch: architecture.losses(weights, batch))

    untrained = loss_after(0)
    notes = {} if batches.starts else architecture.pretrain(weights, batches)
    last_tenth = math.ceil(architecture.epochs / 10)
    earlier = loss_after(architecture.epochs - last_tenth)
    loss = loss_after(last_tenth)
    return weights, notes | {
        "failed": ~(loss <= DIVERGED * untrained),  # true of NaN too
        "unconverged": (loss - earlier).abs() > SETTLED * earlier,
        "loss": loss,
    }


def linear_gradients(error: Tensor, inputs: Tensor, matrix: Tensor, bias: Tensor) -> None:
    """Writes the gradients of a layer's matrix and bias, given the error in its sums."""
    if inputs.shape[1] > 1:
        torch.bmm(error, inputs.mT, out=matrix)
    else:  # a product with one column would round differently in a stack of one model
        torch.sum(error * inputs, 2, keepdim=True, out=matrix)
    torch.sum(error, 2, keepdim=True, out=bias)
