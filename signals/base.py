"""The contract between nextbar and a forecasting model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.dates import end_of
from ..core.plugins.parameters import Plugin
from ..core.values import Interval
from ..feeds.bars import Bars
from .inputs.labels import Label
from .inputs.lags import Lagged, lagged, latest_returns

type PerSymbol = ArrayLike | Mapping[str, float]
type FitNotes = Any  # a dict of notes, one note, or None
EXTRAS = ("prob_up", "volatility", "classes")  # the arrays of a `Forecast` besides its value
UNKNOWN = "unknown"  # as the end of a model's training data, it sorts after any date


@dataclass
class Forecast:
    """One number per symbol, with what else the model knows.

    `volatility` is one bar's standard deviation. `classes` has shape (symbols, classes) and holds the
    probabilities that the log return falls below, between and above the rising `class_edges`.
    """

    value: PerSymbol
    prob_up: PerSymbol | None = None
    volatility: PerSymbol | None = None
    classes: ArrayLike | None = None
    class_edges: Sequence[float] = ()


@dataclass_transform(kw_only_default=True, eq_default=False)
class Signal(Plugin):
    """A forecasting model. Annotated fields are its parameters."""

    train: int = 252
    refit: Interval = 21
    min_history: int | None = None  # `train` unless set
    horizon: int = 1
    kind: Literal["score", "return"] = "score"

    pooled: bool = False  # one model serves all symbols, so a new listing need not wait for a refit
    next_open: bool = False  # the signal also reads `past.next_open`
    reads_benchmark: bool = False  # the run adds the benchmark's level as `past["benchmark"]`
    default_data: str = "sample"
    cacheable: bool = False  # refits are kept for later runs, which compute one block again to confirm them
    warm_refits: int = 0  # after each fit from scratch, this many continue from the one before
    trained_until: Any = None  # the last date that a pretrained model may have read

    def fit(self, past: Bars) -> FitNotes:
        """Runs at each refit, on a fresh copy of the signal unless it is one of the `warm_refits`.

        It may return a dict of notes: numbers, texts, Series or models. The keys `failed` and `unconverged`
        hold a boolean per symbol; a failed symbol gets no forecast until the next refit.
        """
        return None

    def warm_from(self, previous: Self) -> Self:
        """The signal that a warm refit fits, given this fresh copy and the one that was in force."""
        return previous

    def predict(self, past: Bars) -> PerSymbol | Forecast:
        """The expected log return of each symbol over the next `horizon` bars, or a score; NaN for none."""
        raise NotImplementedError

    def refits_per_stack(self, symbols: int) -> int:
        """How many refits `fit_stack` takes at once. Above 1, it is called in place of `fit`."""
        return 1

    @classmethod
    def fit_stack(cls, signals: Sequence[Self], pasts: Sequence[Bars]) -> Sequence[FitNotes]:
        """Fits each fresh signal on its own window, in one go. No fit may learn from another's window."""
        return [signal.fit(past) for signal, past in zip(signals, pasts)]

    def lagged(self, past: Bars, lags: int) -> Lagged:
        """Lagged returns with their complete targets, `horizon` bars long."""
        return lagged(past, lags, self.horizon)

    def latest(self, past: Bars, lags: int) -> np.ndarray:
        """The inputs that go with `lagged` on the current bar: (symbols, lags), oldest first."""
        return latest_returns(past, lags)

    def declared_label(self) -> Label:
        """What the forecasts are about, and so what they are scored against."""
        return Label("return", self.horizon)

    def bars_before_window(self) -> int:
        """How far its inputs look back from the window's first row. Above 0, any earlier row may count."""
        return 0

    def training_ends(self) -> str | None:
        """`trained_until` as the day that it ends on, or `UNKNOWN`. Only later dates can show skill."""
        if self.trained_until in (None, UNKNOWN):
            return self.trained_until
        return end_of(f"The trained_until of {self.cli_name()}", self.trained_until).date().isoformat()

    def learns(self) -> bool:
        """Whether there is anything to fit."""
        return type(self).fit is not Signal.fit or self.refits_per_stack(1) > 1


def as_dict(returned: FitNotes) -> Mapping[Any, Any]:
    """Gives a lone note a name. `return self`, a habit from scikit-learn, is no note."""
    if isinstance(returned, Mapping):
        return returned
    if returned is None or isinstance(returned, Signal):
        return {}
    if isinstance(returned, pd.Series):
        return {"importances" if returned.name is None else returned.name: returned}
    return {
        "note"
        if isinstance(returned, str | list | tuple | np.ndarray | np.generic | int | float)
        else "model": returned
    }
