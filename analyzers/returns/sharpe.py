"""How sure a Sharpe ratio is. Returns are per bar and in excess of the risk-free rate."""

import math

import numpy as np

from ..significance import NOISE, Undefined, normal_test, require_bars, seeded

RESAMPLES = 1000
MAX_BLOCKS = 1000  # in one resample; a longer run gets longer blocks


def block_length(bars: int) -> int:
    return math.ceil(max(bars ** (1 / 3), bars / MAX_BLOCKS))


def sharpe_interval(returns: np.ndarray, bars_per_year: float, seed: int = 0) -> tuple[float, float]:
    """The yearly Sharpe ratio's 95% percentile interval, by the circular block bootstrap."""
    _require_variation(returns)
    bars, length = len(returns), block_length(len(returns))
    lengths = np.diff(np.r_[0:bars:length, bars])
    starts = seeded(seed).integers(bars, size=(RESAMPLES, len(lengths)))
    centred = np.r_[0.0, returns, returns[:length]] - returns.mean()
    mean, square = (
        (totals[starts + lengths] - totals[starts]).sum(axis=1) / bars
        for totals in (np.cumsum(centred), np.cumsum(centred**2))
    )
    variance = (square - mean**2) * bars / (bars - 1)
    varied = variance > 1e-9 * returns.var()
    if varied.mean() < 0.975:
        raise Undefined("too few bars have a return")
    ratios = (mean + returns.mean())[varied] / np.sqrt(variance[varied] / bars_per_year)
    low, high = np.quantile(ratios, [0.025, 0.975])
    return float(low), float(high)


def probabilistic_sharpe(returns: np.ndarray, hurdle: float = 0.0) -> float:
    """Bailey and López de Prado's confidence that the true Sharpe ratio per bar is above `hurdle`."""
    _require_variation(returns)
    ratio = returns.mean() / returns.std(ddof=1)
    scores = (returns - returns.mean()) / returns.std()
    squares = scores**2
    variance = 1 - np.mean(squares * scores) * ratio + (np.mean(squares**2) - 1) / 4 * ratio**2
    return normal_test((hurdle - ratio) * math.sqrt((len(returns) - 1) / max(variance, NOISE))).p_value


def _require_variation(returns: np.ndarray) -> None:
    require_bars(len(returns))
    if returns.std() <= NOISE:
        raise Undefined("the returns do not vary")
