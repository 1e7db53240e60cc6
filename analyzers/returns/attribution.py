"""How much of a run's return is known factors, and whether what is left is luck."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..named_statistics import NamedStatistics
from ..significance import MIN_BARS, NOISE, Undefined, standard_error
from .luck import luck_p_value
from .performance import defined
from .track import SERIES, Track
lazy from ...feeds.side_inputs.factors import Factors


@dataclass(frozen=True)
class Attribution:
    """The least squares of the return above cash, before costs, on the factors. Returns are yearly.

    `statistics` are `r2`, `alpha`, `alpha_t_statistic` and `luck_p_value`. `explained` is the share of the
    active return that the factors account for.
    """

    source: str
    bars: int
    loadings: dict[str, float]
    t_statistics: dict[str, float | None]
    contributions: dict[str, float]
    statistics: NamedStatistics
    explained: float

    def summary(self) -> dict[str, Any]:
        names = ("source", "bars", "loadings", "t_statistics", "contributions")
        found = self.statistics
        return {name: getattr(self, name) for name in names} | found.values | {"undefined": found.reasons}


def attribute(track: Track, factors: Factors, bars_per_year: float, seed: int) -> Attribution:
    names, table = (
        list(factors.returns),
        np.column_stack(list(factors.returns.values()))[: len(track.returns)],
    )
    rate = track.cash if factors.risk_free is None else factors.risk_free[: len(table)]
    known = ~np.isnan(table).any(axis=1) & ~np.isnan(rate)
    if (bars := int(known.sum())) < (needed := MIN_BARS + 5 * len(names)):
        raise Undefined(f"it needs {needed} bars with the factors' returns, and has {bars}")
    track, table = Track(*(getattr(track, name)[known] for name in SERIES)), table[known]
    # What is invested has to beat the factors' own risk-free rate, and the rest earned the run's.
    excess = track.before_costs - track.cash - track.exposure * (rate[known] - track.cash)
    if excess.std() <= NOISE:
        raise Undefined("the returns do not vary")
    inputs = np.column_stack([np.ones(bars), table])
    weights = np.linalg.pinv(inputs, rtol=1e-9)  # of each bar in each coefficient
    coefficients = weights @ excess
    residuals = excess - inputs @ coefficients
    errors = np.array([standard_error(row * residuals) * bars for row in weights])
    t_values = coefficients / np.where((errors > 0) & (residuals.std() > NOISE), errors, np.nan)
    found, left = NamedStatistics(), track.active_beyond(table)
    with found.measuring("r2", "alpha", "alpha_t_statistic") as values:
        values += 1 - residuals.var() / excess.var(), coefficients[0] * bars_per_year, t_values[0]
    with found.measuring("luck_p_value") as values:
        values.append(luck_p_value(left, seed))
    return Attribution(
        factors.source,
        bars,
        dict(zip(names, coefficients[1:].tolist())),
        defined(dict(zip(names, t_values[1:]))),
        dict(zip(names, (coefficients[1:] * table.mean(axis=0) * bars_per_year).tolist())),
        found,
        1 - left.sum() / track.active.sum() if track.active.sum() > NOISE else 0.0,
    )
