"""What the neural network signals share. This module imports without torch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Literal, Self, cast

import numpy as np
from annotated_types import Le, Len

from ...core.errors import UserError
from ...core.limits import Count, Natural, Positive
from ...feeds.bars import Bars
from ..base import FitNotes, Signal
from ..batched import Batched
lazy from . import training
lazy from .training import Architecture, Fitted

type Layers = Annotated[tuple[Annotated[Count, Le(1024)], ...], Len(1, 8)]  # the units in each

MIN_EXAMPLES = 10
FLAT = 1e-12  # a return this small is rounding, not a move
MODELS_PER_BLOCK = {"cpu": 32, "cuda": 512}


def gpus_used(signal: Signal) -> int:
    """How many cards a signal's `device` lets it use. An ensemble goes by its members."""
    wanted = getattr(signal, "device", None) in ("auto", "cuda") and find_spec("torch") is not None
    return (
        training.card_count() if wanted else max(map(gpus_used, vars(signal).get("_models", ())), default=0)
    )


class Network(Batched):
    """One network per symbol, all trained together as a stack."""

    hidden: Layers
    learning_rate: Positive
    batch_size: Count
    device: Literal["auto", "cpu", "cuda"] = "auto"
    warm_refits: Natural = 0
    warm_epochs: Count | None = None  # a quarter of the epochs

    train = 1000
    refit = 252
    cacheable = True

    _fitted = cast("Fitted", None)  # an annotation would ask type checkers for an argument

    def architecture(self) -> Architecture:
        """The network and its training, which need torch."""
        raise NotImplementedError

    def prepare(self, past: Bars) -> list[tuple[np.ndarray, np.ndarray]]:
        """Fits the scalers, and gives each symbol's inputs and targets; no rows if there is no move."""
        raise NotImplementedError

    def refits_per_stack(self, symbols: int) -> int:
        # A run that names cuda may be planned on a machine without a card, for workers that have one.
        device = self._device() if self.device == "auto" else self.device
        return max(1, MODELS_PER_BLOCK[device] // symbols)

    def fit(self, past: Bars) -> FitNotes:
        return self.fit_stack([self], [past])[0]

    @classmethod
    def fit_stack(cls, signals: Sequence[Self], pasts: Sequence[Bars]) -> Sequence[FitNotes]:
        """The windows may differ in seed, length and symbols; the signals must have the same parameters."""
        first = signals[0]
        if any((type(s), s.parameters()) != (type(first), first.parameters()) for s in signals):
            raise UserError("Networks with different parameters cannot be trained in one stack.")
        device = first._device()
        architecture = first.architecture()
        warm = replace(architecture, epochs=first.warm_epochs or math.ceil(architecture.epochs / 4))
        models = [
            training.Examples(inputs, targets, past.rng(past.symbols[column]), signal._start_of(column))
            if len(inputs) >= MIN_EXAMPLES
            else None
            for signal, past in zip(signals, pasts)
            for column, (inputs, targets) in enumerate(signal.prepare(past))
        ]
        weights, notes = training.train(architecture, models, device, warm)
        ends = np.cumsum([len(past.symbols) for past in pasts])
        parts = [slice(end - len(past.symbols), end) for end, past in zip(ends, pasts)]
        for signal, part in zip(signals, parts):
            signal._fitted = training.Fitted(architecture, [values[part] for values in weights])
        return [{name: values[part] for name, values in notes.items()} for part in parts]

    def _start_of(self, column: int) -> list[np.ndarray] | None:
        """A symbol's weights from the fit before, unless it had none."""
        if not self.warm_refits or self._fitted is None:
            return None
        weights = [values[column].numpy() for values in self._fitted.weights]
        return None if np.isnan(weights[0]).any() else weights

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Each symbol's network on (bars, symbols, inputs). NaN where the fit failed or an input is NaN."""
        return self._fitted.outputs(inputs)

    def _device(self) -> str:
        if find_spec("torch") is None:
            raise UserError(f"The signal {self.cli_name()} needs PyTorch. Install it with: pip install torch")
        return training.chosen_device(self.device)
