"""Haken's synergetic network, as in Golovachev, "Forecasting the U.S. Stock Market via Levenberg-Marquardt
and Haken Artificial Neural Networks Using ICA&PCA Pre-Processing Techniques"."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from ..core.compiled import kernel
from ..core.errors import UserError
from ..core.limits import Count, NotNegative, check_limits
from ..feeds.bars import Bars
from .base import FitNotes, Signal
from .inputs.lags import latest_returns, training_returns
from .kernels.lag_windows import Lags
from .kernels.noise import normal_noise
from .kernels.pca import check_components, principal_components
lazy from .kernels.ica import independent_components, random_start

SETTLED = 1e-9
MAX_STEPS = 100_000

type Rate = Annotated[float, Ge(0.001), Le(1000)]


class Haken(Signal):
    """Recalls the prototype that the latest returns resemble most. A subclass's `fit` sets the library."""

    lags: Lags = 10
    components: Count = 5
    readout: Literal["last", "sum"] = "last"
    noise: Annotated[NotNegative, Le(1)] = 0.001
    attention: Rate | tuple[Rate, ...] = 1.0  # lambda: one for all prototypes, or one for each
    B: float = 1.0
    C: Rate = 1.0

    refit = 1
    cacheable = True

    _prototypes = _adjoints = np.empty(0)  # (symbols, components, lags) once fitted

    def validate(self) -> None:
        check_components(self.lags, self.components)
        if np.size(self.attention) not in (1, self.components):
            raise UserError(f"attention must be one number, or one for each of {self.components} components.")
        check_limits("B / C", self.B / self.C, [Ge(0.01), Le(100)])  # further apart, the dynamics hardly move

    def predict(self, past: Bars) -> np.ndarray:
        returns = latest_returns(past, self.lags)
        noise = self.noise * normal_noise(past.seeds(), self.lags)
        attention = np.full(self.components, self.attention, dtype=float)
        signal = recall(returns, noise, self._prototypes, self._adjoints, attention, self.B, self.C) - returns
        return signal[:, -1] if self.readout == "last" else signal.sum(axis=1)


class HakenPCA(Haken):
    """Haken's synergetic network on the principal components of recent returns (Golovachev)."""

    def fit(self, past: Bars) -> FitNotes:
        returns = training_returns(past, self.lags + self.components)
        principal = principal_components(returns, self.lags, self.components)
        self._prototypes = self._adjoints = principal.axes  # orthonormal vectors are their own adjoints
        return {"failed": principal.failed}


class HakenICA(Haken):
    """Haken's synergetic network on the independent components of recent returns (Golovachev)."""

    def fit(self, past: Bars) -> FitNotes:
        returns = training_returns(past, self.lags + self.components)
        found = independent_components(returns, self.lags, random_start(past, self.components))
        lengths = np.linalg.norm(found.demixing, axis=2, keepdims=True)
        self._prototypes, self._adjoints = found.demixing / lengths, found.mixing * lengths
        return {"failed": found.failed, "unconverged": found.unconverged, "ica_iterations": found.iterations}


@kernel()
def recall(
    patterns: np.ndarray,
    noise: np.ndarray,
    prototypes: np.ndarray,
    adjoints: np.ndarray,
    attention: np.ndarray,
    b: float,
    c: float,
) -> np.ndarray:
    """What the network makes of each row of `patterns`, at that row's length; NaN for a row of zeros."""
    symbols, components, lags = prototypes.shape
    recalled, order = np.empty((symbols, lags)), np.empty(components)
    for symbol in range(symbols):
        length = 0.0
        for lag in range(lags):
            length += patterns[symbol, lag] * patterns[symbol, lag]
        length = np.sqrt(length)
        for k in range(components):
            total = 0.0
            for lag in range(lags):
                total += adjoints[symbol, k, lag] * (
                    patterns[symbol, lag] * (1.0 / length) + noise[symbol, lag]
                )
            order[k] = total
        if not settle(order, attention, b, c):
            length = np.nan
        for lag in range(lags):
            total = 0.0
            for k in range(components):
                total += order[k] * prototypes[symbol, k, lag]
            recalled[symbol, lag] = total * length
    return recalled


@kernel()
def settle(order: np.ndarray, attention: np.ndarray, b: float, c: float) -> bool:
    """Runs dx_k/dt = x_k (attention_k - b sum_{j != k} x_j^2 - c sum_j x_j^2) in place; True once at rest."""
    keenest = energy = 0.0
    for k in range(len(order)):
        keenest = attention[k] if attention[k] > keenest else keenest
        energy += order[k] * order[k]
    for _ in range(MAX_STEPS):
        if not energy < np.inf:
            break
        # Euler steps of 0.5 with the defaults, and shorter wherever that could overshoot or flip a sign.
        damping = (b + c) * energy
        step = 1.0 / damping if damping > 2.0 * keenest else 0.5 / keenest
        speed = energy = 0.0
        for k in range(len(order)):
            x = order[k]
            rate = x * (attention[k] + b * x * x - damping)
            order[k] = x = x + step * rate
            speed += rate * rate
            energy += x * x
        if speed <= SETTLED * SETTLED * keenest * keenest * energy:
            return True
    return False
