"""Kernels that work cell by cell. NaN is "no value", and takes the place of an infinite result."""

import numpy as np

from ....core.compiled import kernel

type Flat = np.ndarray


@kernel(_nrt=False)
def finite(x: Flat, out: Flat) -> None:
    for i in range(len(out)):
        out[i] = x[i] if abs(x[i]) < np.inf else np.nan


@kernel(_nrt=False)
def divide(x: Flat, y: Flat, out: Flat) -> None:
    for i in range(len(out)):
        ratio = x[i] / y[i]
        out[i] = ratio if abs(ratio) < np.inf else np.nan


@kernel(_nrt=False)
def compare(x: Flat, y: Flat, blank: Flat, below: float, equal: float, above: float, out: Flat) -> None:
    """One of three answers, or `blank` if a side has no value."""
    for i in range(len(out)):
        left, right, neither = x[i], y[i], blank[i]
        ordered = below if left < right else above if left > right else equal
        out[i] = neither if np.isnan(left) | np.isnan(right) else ordered


@kernel(_nrt=False)
def choose(condition: Flat, yes: Flat, no: Flat, out: Flat) -> None:
    for i in range(len(out)):
        test, first, second = condition[i], yes[i], no[i]
        out[i] = np.nan if np.isnan(test) else first if test != 0 else second


@kernel(_nrt=False)
def where_known(x: Flat, other: Flat, out: Flat) -> None:
    for i in range(len(out)):
        value = x[i]
        out[i] = np.nan if np.isnan(other[i]) else value


@kernel(_nrt=False)
def first_known(x: Flat, other: Flat, out: Flat) -> None:
    for i in range(len(out)):
        value, spare = x[i], other[i]
        out[i] = spare if np.isnan(value) else value


@kernel(_nrt=False)
def presence(x: Flat, out: Flat) -> None:
    for i in range(len(out)):
        out[i] = 0.0 if np.isnan(x[i]) else 1.0


@kernel(_nrt=False)
def zeros(out: Flat) -> None:
    for i in range(len(out)):
        out[i] = 0.0
