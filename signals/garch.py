"""ARMA(1,1) with GJR-GARCH(1,1) errors: the benchmark in Hansson's thesis on LSTM networks."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le
from scipy.special import ndtr, stdtr

from ..core.errors import UserError
from ..core.limits import Count
from ..feeds.bars import Bars
from .base import FitNotes, Forecast, Signal
from .inputs.lags import training_returns
from .kernels.garch_likelihood import (
    AR,
    BETA,
    CONSTANT,
    FALL,
    MA,
    OMEGA,
    RISE,
    SIZE,
    TAIL,
    first_state,
    maximise,
    run_on,
    unfold,
)

FEWEST_RETURNS = 30
FLAT = 1e-10  # residuals this small are rounding
BACKCAST_WEIGHTS = 0.94 ** np.arange(75)
LARGEST_ROOT = 0.99
VARIANCE_STARTS = ((0.05, 0.97), (0.15, 0.5), (0.01, 0.995))  # the weight of a shock, and the persistence

type Root = Annotated[float, Ge(-LARGEST_ROOT), Le(LARGEST_ROOT)]


@dataclass(frozen=True)
class Estimate:
    """One series' parameters, laid out as in the kernels, and the mean and variance of its next return."""

    parameters: np.ndarray
    state: np.ndarray
    log_likelihood: float
    converged: bool


class GARCH(Signal):
    """ARMA(1,1) mean and GJR-GARCH(1,1) variance, by joint maximum likelihood."""

    ar: Literal[0, 1] = 1
    ma: Literal[0, 1] = 1
    asymmetric: bool = True
    errors: Literal["normal", "t"] = "normal"
    starts: tuple[Root, ...] = (0.6, -0.6, 0.98, -0.98)  # AR terms, each with the MA term that cancels it
    steps: Annotated[Count, Le(100_000)] = 200

    train = 1000
    kind = "return"
    cacheable = True

    def fit(self, past: Bars) -> FitNotes:
        returns = training_returns(past, FEWEST_RETURNS)
        count = len(past.symbols)
        self._parameters, self._states = np.full((count, SIZE), np.nan), np.full((count, 2), np.nan)
        self._seen = past.stamps[-1]
        heights, converged = np.full(count, np.nan), np.ones(count, dtype=bool)
        for column in np.flatnonzero(past.listed[-1]):
            if found := self.estimate(returns[column, ~np.isnan(returns[column])]):
                self._parameters[column], self._states[column] = found.parameters, found.state
                heights[column], converged[column] = found.log_likelihood, found.converged
        notes = {"failed": np.isnan(heights), "unconverged": ~converged, "log_likelihood": heights}
        return notes | self._named(self._parameters.T)

    def predict(self, past: Bars) -> Forecast:
        dates = past.stamps
        if dates[-1] < self._seen:
            raise UserError("its recursion has passed this bar. Fit it again to forecast an earlier one.")
        run_on(self._parameters, self._states, past.returns[dates.searchsorted(self._seen, "right") :])
        self._seen = dates[-1]
        mean, volatility = self._states[:, 0].copy(), np.sqrt(self._states[:, 1])
        if self.errors == "normal":
            return Forecast(mean, ndtr(mean / volatility), volatility)
        dof = 1 / self._parameters[:, TAIL]
        return Forecast(mean, stdtr(dof, mean / volatility * np.sqrt(dof / (dof - 2))), volatility)

    def estimate(self, returns: np.ndarray) -> Estimate | None:
        """The fit to one series without gaps; None if it is too short or has no noise to model."""
        if len(returns) < FEWEST_RETURNS:
            return None
        constant, slope, residuals = self._least_squares(returns)
        scale = np.sqrt(np.mean(residuals**2))
        if not scale > FLAT:
            return None
        weights = BACKCAST_WEIGHTS[: len(residuals)]
        backcast = np.sum(weights * residuals[: len(weights)] ** 2) / weights.sum()
        height, converged, point = self._search(returns / scale, constant / scale, slope, backcast / scale**2)
        if not np.isfinite(height):
            return None
        parameters = np.empty(SIZE)
        unfold(point, self.asymmetric, parameters)
        parameters[CONSTANT] *= scale
        parameters[OMEGA] *= scale**2
        states = np.array([first_state(parameters, returns[0], backcast)])
        later = returns[1:, None].copy()
        later.flags.writeable = False  # the type that `predict` compiles the kernel for
        run_on(parameters[None], states, later)
        return Estimate(parameters, states[0], height - len(residuals) * np.log(scale), converged)

    def _least_squares(self, returns: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The constant, the AR term and the residuals that the search starts from."""
        before, after = returns[:-1], returns[1:]
        centred = before - before.mean()
        spread = np.sum(centred**2)
        slope = np.sum(centred * after) / spread if self.ar and spread > FLAT**2 else 0.0
        rest = after - slope * before
        constant = rest.mean()
        return constant, slope, rest - constant

    def _search(
        self, returns: np.ndarray, constant: float, slope: float, backcast: float
    ) -> tuple[float, bool, np.ndarray]:
        """The highest of several climbs, on returns whose residuals have unit variance."""
        box = self._box()

        def climb(start: np.ndarray) -> tuple[float, bool, np.ndarray]:
            point = np.minimum(np.maximum(start, box[0]), box[1])
            return (*maximise(point, box, self.asymmetric, returns, backcast, self.steps), point)

        tops = []
        for shock, persistence in VARIANCE_STARTS:
            share = shock / 2 if self.asymmetric else shock
            beta = (persistence - shock) / (1 - shock)
            tops.append(climb(np.array([constant, slope, 0, 1 - persistence, share, share, beta, 1 / 8])))
        if self.ar and self.ma:  # the two nearly cancel, along a ridge with several tops
            start = max(tops, key=lambda top: top[0])[2].copy()
            for root in self.starts:
                start[[CONSTANT, AR, MA]] = returns.mean() * (1 - root), root, -root
                tops.append(climb(start))
        return max(tops, key=lambda top: top[0])

    def _box(self) -> np.ndarray:
        """The lower and upper bounds of the search. A term that is left out is held at 0."""
        box = np.zeros((2, SIZE))
        box[:, CONSTANT] = -np.inf, np.inf
        box[:, AR] = -LARGEST_ROOT * self.ar, LARGEST_ROOT * self.ar
        box[:, MA] = -LARGEST_ROOT * self.ma, LARGEST_ROOT * self.ma
        box[:, OMEGA] = 1e-8, 10
        box[1, [FALL, RISE, BETA]] = 1, self.asymmetric, 1
        if self.errors == "t":
            box[:, TAIL] = 1 / 500, 1 / 2.05
        return box

    def _named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        named = {
            "constant": parameters[CONSTANT],
            "ar": parameters[AR],
            "ma": parameters[MA],
            "omega": parameters[OMEGA],
            "alpha": parameters[RISE],
            "gamma": parameters[FALL] - parameters[RISE],
            "beta": parameters[BETA],
        }
        return named | ({"dof": 1 / parameters[TAIL]} if self.errors == "t" else {})
