"""The deflated Sharpe ratio of Bailey and López de Prado (2014). Ratios are per bar."""

import math
from statistics import NormalDist

import numpy as np

from ..significance import NOISE


def sharpe_ratios(returns: np.ndarray) -> np.ndarray:
    """One for each row; NaN for returns that do not vary."""
    if returns.shape[-1] < 2:
        return np.full(returns.shape[:-1], np.nan)
    spread = returns.std(axis=-1, ddof=1)
    return returns.mean(axis=-1) / np.where(spread > NOISE, spread, np.nan)


def expected_best(trials: int, variance: float) -> float:
    """The highest Sharpe ratio to expect among `trials` that have no skill and this variance."""
    if trials < 2:
        return 0.0
    quantile, gamma = NormalDist().inv_cdf, np.euler_gamma
    return math.sqrt(variance) * (
        (1 - gamma) * quantile(1 - 1 / trials) + gamma * quantile(1 - 1 / trials / math.e)
    )


def luck_hurdle(ratios: np.ndarray, bars: int) -> float:
    """`expected_best` for these trials, with their variance capped at what sampling alone can give.

    Any more comes from real differences, such as a rule and its opposite on a true edge. Counting it would
    raise the hurdle with the edge, so that no edge could clear it.
    """
    variance = float(ratios.var(ddof=1)) if len(ratios) > 1 else 0.0
    return expected_best(len(ratios), min(variance, 1 / (bars - 1)))
