"""Kernels that merge the summaries of two adjoining windows, `new` and `old`, and read statistics off them.

A mean is held as the window's latest value, its anchor, plus an offset. So only differences of nearby values
are ever squared, and a price of 1e9 that moves by 1 loses no digits.
"""

import numpy as np

from ....core.compiled import kernel
from .cells import Flat

FLAT = 2e-5  # Qlib's least deviation for a correlation
ROUNDING = 1e-14


@kernel(_nrt=False)
def weighted_sum(new: Flat, old: Flat, weight: float, out: Flat) -> None:
    for i in range(len(out)):
        out[i] = new[i] + weight * old[i]


@kernel(_nrt=False)
def steady(new: Flat, old: Flat, out: Flat) -> None:
    """The value that fills the whole window; infinity if there are several, and NaN if there is none."""
    for i in range(len(out)):
        a, b = new[i], old[i]
        out[i] = b if np.isnan(a) else a if np.isnan(b) | (a == b) else np.inf


@kernel(_nrt=False)
def average(total: Flat, weight: Flat, only: Flat, out: Flat) -> None:
    """A constant's average is exactly that constant."""
    for i in range(len(out)):
        mean, same = total[i] / weight[i], only[i]
        out[i] = mean if same == np.inf else same


@kernel(_nrt=False)
def highest(new: Flat, old: Flat, out: Flat) -> None:
    for i in range(len(out)):
        a, b = new[i], old[i]
        out[i] = b if np.isnan(a) | (b >= a) else a


@kernel(_nrt=False)
def bars_since_high(new: Flat, old: Flat, high_new: Flat, high_old: Flat, lag: float, out: Flat) -> None:
    """The oldest of equal highs counts."""
    for i in range(len(out)):
        recent, early = new[i], old[i] + lag
        out[i] = early if np.isnan(high_new[i]) | (high_old[i] >= high_new[i]) else recent


@kernel(_nrt=False)
def gap(anchor_new: Flat, anchor_old: Flat, offset_new: Flat, offset_old: Flat, out: Flat) -> None:
    """The old mean less the new; 0 if either window is empty."""
    for i in range(len(out)):
        difference = (anchor_old[i] - anchor_new[i]) + (offset_old[i] - offset_new[i])
        out[i] = 0.0 if np.isnan(difference) else difference


@kernel(_nrt=False)
def offset(new: Flat, old: Flat, n_new: Flat, n_old: Flat, gaps: Flat, out: Flat) -> None:
    for i in range(len(out)):
        moved, kept = new[i] + gaps[i] * n_old[i] / (n_new[i] + n_old[i]), old[i]
        out[i] = moved if n_new[i] > 0 else kept


@kernel(_nrt=False)
def products(new: Flat, old: Flat, n_new: Flat, n_old: Flat, gap_x: Flat, gap_y: Flat, out: Flat) -> None:
    """The sum of the products of two series' deviations from their means."""
    for i in range(len(out)):
        a, b = n_new[i], n_old[i]
        out[i] = new[i] + old[i] + gap_x[i] * gap_y[i] * (a * b / max(a + b, 1.0))


@kernel(_nrt=False)
def cubes(
    new: Flat,
    old: Flat,
    n_new: Flat,
    n_old: Flat,
    squares_new: Flat,
    squares_old: Flat,
    gaps: Flat,
    out: Flat,
) -> None:
    for i in range(len(out)):
        a, b, d = n_new[i], n_old[i], gaps[i] / max(n_new[i] + n_old[i], 1.0)
        between = d * d * gaps[i] * a * b * (a - b)
        out[i] = new[i] + old[i] + between + 3 * d * (a * squares_old[i] - b * squares_new[i])


@kernel(_nrt=False)
def fourths(
    new: Flat,
    old: Flat,
    n_new: Flat,
    n_old: Flat,
    squares_new: Flat,
    squares_old: Flat,
    cubes_new: Flat,
    cubes_old: Flat,
    gaps: Flat,
    out: Flat,
) -> None:
    for i in range(len(out)):
        a, b, d = n_new[i], n_old[i], gaps[i] / max(n_new[i] + n_old[i], 1.0)
        between = d * d * d * gaps[i] * a * b * (a * a - a * b + b * b)
        second = 6 * d * d * (a * a * squares_old[i] + b * b * squares_new[i])
        out[i] = new[i] + old[i] + between + second + 4 * d * (a * cubes_old[i] - b * cubes_new[i])


@kernel(_nrt=False)
def covariance(sums: Flat, n: Flat, out: Flat) -> None:
    for i in range(len(out)):
        value = sums[i] / (n[i] - 1)
        out[i] = value if n[i] > 1 else np.nan


@kernel(_nrt=False)
def spread(squares: Flat, n: Flat, anchor: Flat, out: Flat) -> None:
    """The root of the squares; NaN for a flat window. Below a level of 1, flat is relative to the level."""
    for i in range(len(out)):
        level, root = abs(anchor[i]), np.sqrt(squares[i])
        least = max(FLAT * min(level, 1.0), ROUNDING * level)
        out[i] = root if squares[i] > least * least * (n[i] - 1) else np.nan


@kernel(_nrt=False)
def correlation(sums: Flat, spread_x: Flat, spread_y: Flat, out: Flat) -> None:
    for i in range(len(out)):
        value = sums[i] / (spread_x[i] * spread_y[i])
        out[i] = 1.0 if value > 1 else -1.0 if value < -1 else value


@kernel(_nrt=False)
def skewness(n: Flat, squares: Flat, third: Flat, out: Flat) -> None:
    for i in range(len(out)):
        count, variance = n[i], squares[i] / n[i]
        value = np.sqrt(count * (count - 1)) / (count - 2) * third[i] / (squares[i] * np.sqrt(variance))
        out[i] = value if count >= 3 else np.nan


@kernel(_nrt=False)
def kurtosis(n: Flat, squares: Flat, fourth: Flat, out: Flat) -> None:
    for i in range(len(out)):
        count, ratio = n[i], n[i] * fourth[i] / (squares[i] * squares[i])
        value = (count - 1) * ((count + 1) * ratio - 3 * (count - 1)) / ((count - 2) * (count - 3))
        out[i] = value if count >= 4 else np.nan
