"""Solving a small positive definite system inside a kernel, where a LAPACK call costs more than the sums."""

import numpy as np

from ...core.compiled import kernel

NO_PIVOT = 1e-13  # a pivot below this share of its diagonal element is rounding


@kernel()
def solve_in_place(matrix: np.ndarray, vector: np.ndarray) -> bool:
    """Turns `vector` into matrix^-1 vector, overwriting the lower triangle, which is all that it reads.

    False if the matrix is singular or not finite.
    """
    size = len(vector)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest * matrix[j, j]
            elif rest > NO_PIVOT * matrix[i, i]:
                matrix[i, i] = 1.0 / np.sqrt(rest)  # kept inverted: products are cheaper than divisions
            else:
                return False
        rest = vector[i]
        for k in range(i):
            rest -= matrix[i, k] * vector[k]
        vector[i] = rest * matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] *= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]
    return True
