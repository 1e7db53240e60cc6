"""Independent components of each symbol's windows of consecutive returns: symmetric FastICA with log cosh.

See Hyvärinen and Oja, "Independent Component Analysis: Algorithms and Applications".
"""

from typing import NamedTuple

import numpy as np

from ...core.compiled import kernel
from ...feeds.bars import Bars
from .lag_windows import SUMS, padding, project_windows
from .noise import normal_noise
from .pca import principal_components
from .tanh import tanh

MAX_ITERATIONS = 200  # this and the tolerance are scikit-learn's defaults
TOLERANCE = 1e-4
MAX_ORTHONORMAL_STEPS = 100


class Independent(NamedTuple):
    """`demixing` is (symbols, components, lags); times a window less `means`, it gives sources of variance 1.

    `mixing` holds the columns of its pseudo-inverse as rows, longest first. Both are NaN where `failed`.
    """

    means: np.ndarray
    demixing: np.ndarray
    mixing: np.ndarray
    iterations: np.ndarray
    failed: np.ndarray
    unconverged: np.ndarray


def random_start(past: Bars, components: int) -> np.ndarray:
    """A first guess for each symbol. Its seeds are inverted, so it is unrelated to a signal's other noise."""
    return normal_noise(~past.seeds(), components**2).reshape(-1, components, components)


def independent_components(returns: np.ndarray, lags: int, start: np.ndarray) -> Independent:
    """The ICA of each row's windows of `lags` values, from `start`, (symbols, components, components)."""
    principal = principal_components(returns, lags, start.shape[1])
    spreads = np.sqrt(np.where(principal.failed[:, None], np.nan, principal.variances))[:, :, None]
    whitening = principal.axes / spreads
    rotations, iterations, changes = _rotations(project_windows(returns, principal.means, whitening), start)
    mixing = rotations @ (principal.axes * spreads)
    by_influence = np.arange(len(start))[:, None], np.argsort(-(mixing**2).sum(axis=2), kind="stable")
    demixing = (rotations @ whitening)[by_influence]
    return Independent(
        principal.means, demixing, mixing[by_influence], iterations, np.isnan(changes), changes >= TOLERANCE
    )


@kernel()
def _rotations(whitened: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each symbol's rotation, its iterations, and how much the last one changed it (NaN if it broke down)."""
    symbols, size, length = whitened.shape
    rotations, iterations, changes = start.copy(), np.zeros(symbols, np.int64), np.empty(symbols)
    update, scratch = np.empty((size, size)), np.empty((2, size, size))
    for symbol in range(symbols):
        rotation, skipped = rotations[symbol], padding(whitened[symbol, 0])
        data, squashed = np.empty((size, length - skipped)), np.empty(length - skipped)
        for k in range(size):
            for t in range(length - skipped):
                data[k, t] = whitened[symbol, k, np.uint64(skipped + t)]
        change = 1.0 if skipped < length and _orthonormalise(rotation, scratch) else np.nan
        while change >= TOLERANCE and iterations[symbol] < MAX_ITERATIONS:
            iterations[symbol] += 1
            _fixed_point_step(rotation, data, squashed, update)
            change = 0.0 if _orthonormalise(update, scratch) else np.nan
            for i in range(size):
                cosine = 0.0
                for j in range(size):
                    cosine += update[i, j] * rotation[i, j]
                    rotation[i, j] = update[i, j]
                if 1.0 - abs(cosine) > change:
                    change = 1.0 - abs(cosine)
        changes[symbol] = change
    return rotations, iterations, changes


@kernel(fastmath=SUMS)
def _fixed_point_step(
    rotation: np.ndarray, data: np.ndarray, squashed: np.ndarray, update: np.ndarray
) -> None:
    """For each row w, the sum over the windows z of z tanh(w.z) - w tanh'(w.z)."""
    size, windows = data.shape
    for i in range(size):
        for t in range(windows):
            squashed[t] = 0.0
        for j in range(size):
            weight = rotation[i, j]
            for t in range(windows):
                squashed[t] += weight * data[j, t]
        slope = 0.0
        for t in range(windows):
            squashed[t] = value = tanh(squashed[t])
            slope += 1.0 - value * value
        for j in range(size):
            total = 0.0
            for t in range(windows):
                total += squashed[t] * data[j, t]
            update[i, j] = total - slope * rotation[i, j]


@kernel(fastmath={"contract"})
def _orthonormalise(matrix: np.ndarray, scratch: np.ndarray) -> bool:
    """W <- (W W')^-1/2 W in place, by repeating W <- (3 I - W W') W / 2. False if W is singular."""
    size = len(matrix)
    gram, product = scratch[0], scratch[1]
    for _ in range(MAX_ORTHONORMAL_STEPS):
        for i in range(size):
            for j in range(i + 1):
                total = 0.0
                for k in range(size):
                    total += matrix[i, k] * matrix[j, k]
                gram[i, j] = gram[j, i] = total
        bound = error = 0.0  # the bound is on the largest eigenvalue of W W'
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += abs(gram[i, j])
                gap = gram[i, j] - (i == j)
                error += gap * gap
            bound = total if total > bound else bound
        # Scaling changes the path and not the end. It keeps the singular values where steps gain the most.
        squared = 2.0 / bound if error > 0.5 else 1.0
        scale = np.sqrt(squared)
        for i in range(size):
            for j in range(size):
                total = 0.0
                for k in range(size):
                    total += gram[i, k] * matrix[k, j]
                product[i, j] = scale * (1.5 * matrix[i, j] - 0.5 * squared * total)
        for i in range(size):
            for j in range(size):
                matrix[i, j] = product[i, j]
        if error < 1e-14:  # the step just taken squares it
            return True
    return False
