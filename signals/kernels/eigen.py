"""Eigenvectors of many small matrices at once, several times as fast as LAPACK takes them one by one."""

import numpy as np

from ...core.compiled import kernel

LANES = 32  # matrices worked on side by side: they fill the vector registers and stay in the fastest cache
MAX_SWEEPS = 30
SETTLED = 1e-18  # squared overlaps before a sweep; convergence is quadratic, so after it they are rounding


@kernel()
def largest_eigenpairs(matrices: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues of each covariance matrix, falling, and their eigenvectors as rows.

    Shapes: (batch, size, size) gives (batch, count) and (batch, count, size). A vector's first element is
    not negative. No result depends on the other matrices, to the last bit.
    """
    batch, size, _ = matrices.shape
    values, vectors = np.empty((batch, count)), np.empty((batch, count, size))
    traces = np.empty(LANES)
    for first in range(0, batch, LANES):
        rows = np.empty((size, size, LANES))
        for lane in range(LANES):
            item = min(first + lane, batch - 1)
            trace = 1e-300
            for i in range(size):
                trace += matrices[item, i, i]
            traces[lane] = trace
            # The shift keeps the eigenvectors and makes every matrix well conditioned.
            for i in range(size):
                for j in range(size):
                    rows[i, j, lane] = matrices[item, i, j] * (1.0 / trace) + (i == j)
        squares = _orthogonalise(rows)
        for lane in range(min(LANES, batch - first)):
            for rank in range(count):
                best = 0
                for i in range(size):
                    if squares[i, lane] > squares[best, lane]:
                        best = i
                length = np.sqrt(squares[best, lane])
                squares[best, lane] = 0.0
                values[first + lane, rank] = (length - 1.0) * traces[lane]
                scale = (-1.0 if rows[best, 0, lane] < 0 else 1.0) / length
                for j in range(size):
                    vectors[first + lane, rank, j] = rows[best, j, lane] * scale
    return values, vectors


@kernel()
def _orthogonalise(rows: np.ndarray) -> np.ndarray:
    """One-sided Jacobi: rotates pairs of rows until all are orthogonal, and returns their squared lengths.

    Each row of a symmetric matrix is then an eigenvector times its eigenvalue. The last axis holds the lanes.
    """
    size, _, lanes = rows.shape
    squares = np.empty((size, lanes))
    overlap, cosine, sine = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    before, during = np.empty(lanes), np.empty(lanes)
    for lane in range(lanes):
        during[lane] = 1.0
    for sweep in range(MAX_SWEEPS + 1):
        for p in range(size):
            for lane in range(lanes):
                squares[p, lane] = 0.0
            for j in range(size):
                for lane in range(lanes):
                    squares[p, lane] += rows[p, j, lane] * rows[p, j, lane]
        busy = False
        for lane in range(lanes):
            before[lane], during[lane] = during[lane], 0.0
            busy |= before[lane] > SETTLED
        if not busy or sweep == MAX_SWEEPS:
            break
        for q in range(size):
            for p in range(q):
                for lane in range(lanes):
                    overlap[lane] = 0.0
                for j in range(size):
                    for lane in range(lanes):
                        overlap[lane] += rows[p, j, lane] * rows[q, j, lane]
                for lane in range(lanes):
                    dot = overlap[lane] if before[lane] > SETTLED else 0.0  # a settled lane stays as it is
                    half_gap = 0.5 * (squares[q, lane] - squares[p, lane])
                    tangent = dot / (
                        half_gap + np.copysign(np.sqrt(half_gap * half_gap + dot * dot) + 1e-300, half_gap)
                    )
                    cosine[lane] = 1.0 / np.sqrt(1.0 + tangent * tangent)
                    sine[lane] = tangent * cosine[lane]
                    squares[p, lane] -= tangent * dot
                    squares[q, lane] += tangent * dot
                    during[lane] += dot * dot
                for j in range(size):
                    for lane in range(lanes):
                        x, y = rows[p, j, lane], rows[q, j, lane]
                        rows[p, j, lane] = cosine[lane] * x - sine[lane] * y
                        rows[q, j, lane] = sine[lane] * x + cosine[lane] * y
    return squares
