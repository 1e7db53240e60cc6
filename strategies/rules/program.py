"""The optimiser's quadratic program, solved by PIQP on the few variables that are not at a bound."""

from typing import NamedTuple

import numpy as np
import piqp
lazy from scipy import sparse

from ...core.compiled import kernel

CURVATURE, COST, LOW, HIGH = range(4)  # rows of `Program.variables`
SPARE = 4  # variables at a bound that the solver gets all the same: those nearest to leaving it
DENSE_UP_TO = 90  # variables; above that the sparse solver is quicker
TOLERANCE = 1e-9


class Program(NamedTuple):
    """Minimise the sum of `curvature * x**2 / 2 + cost * x`, with each x from `low` to `high`.

    `x @ columns - limits` has a value for each limit. Half the squares of the first `squared` are added to
    the objective, the next `equal` must be zero, and the others must not be above zero.
    """

    variables: np.ndarray
    columns: np.ndarray
    limits: np.ndarray
    squared: int
    equal: int


def solve(program: Program) -> np.ndarray | None:
    """The best x, or None if PIQP finds none.

    Most variables end at a bound, and an estimate of the limits' prices says which. Unless that estimate has
    converged, PIQP's own prices must confirm each of those, or it joins the others and PIQP solves again.
    """
    _, _, low, high = program.variables
    if not len(low):
        return low
    prices, converged = _estimate_prices(*program)
    wish = _wishes(program, prices)
    x, outside = wish.clip(low, high), np.maximum(low - wish, wish - high)
    free = outside < 0
    free[np.argsort(outside, kind="stable")[: np.count_nonzero(free) + SPARE]] = True
    while True:
        found = _solve_for(program, x, free)
        if found is None and free.all():
            return None
        if found is None:
            free[:], converged = True, False
            continue
        if converged:
            x[free & (outside < 0)] = found[0][outside[free] < 0]
            return x
        wish = _wishes(program, found[1])
        wrong = ~free & (np.abs(wish.clip(low, high) - x) > 1e-7)
        if not wrong.any():
            x[free] = found[0]
            for bound in (low, high):  # an interior-point method only comes near
                x = np.where(np.abs(x - bound) < 1e-7, bound, x)
            return x
        free |= wrong


def _wishes(program: Program, prices: np.ndarray) -> np.ndarray:
    """The best x at these prices, were there no bounds."""
    return -(program.variables[COST] + program.columns @ prices) / program.variables[CURVATURE]


def _solve_for(program: Program, x: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The `free` variables with the others held at `x`, and the limits' prices."""
    variables, columns, limits, squared, equal = program
    (curvature, cost, low, high), rows = variables[:, free], columns[free].T
    limits = limits - np.where(free, 0.0, x) @ columns
    hard, count = squared + equal, len(cost)
    if count <= DENSE_UP_TO:
        solver, factors = piqp.DenseSolver(), rows[:squared]
        problem = (
            factors.T @ factors + np.diag(curvature), cost - limits[:squared] @ factors,
            rows[squared:hard], limits[squared:hard], rows[hard:], None, limits[hard:], low, high,
        )  # fmt: skip
    else:  # each squared term is a variable of its own, which keeps the matrices sparse
        solver, terms = piqp.SparseSolver(), np.ones(squared)
        rows = np.c_[rows, -np.eye(len(rows), squared)]
        problem = (
            sparse.diags(np.r_[curvature, terms], format="csc"), np.r_[cost, 0 * terms],
            sparse.csc_matrix(rows[:hard]), limits[:hard], sparse.csc_matrix(rows[hard:]), None,
            limits[hard:], np.r_[low, -np.inf * terms], np.r_[high, np.inf * terms],
        )  # fmt: skip
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = TOLERANCE
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = TOLERANCE / 100
    solver.setup(*problem)
    if solver.solve() != piqp.PIQP_SOLVED:
        return None
    result = solver.result
    found = result.x[:count].clip(low, high)
    exposures = rows[:squared, :count] @ found - limits[:squared]
    return found, np.concatenate([exposures, result.y[len(result.y) - equal :], result.z_u])


@kernel(fastmath={"reassoc", "contract"})
def _estimate_prices(
    variables: np.ndarray, columns: np.ndarray, limits: np.ndarray, squared: int, equal: int
) -> tuple[np.ndarray, bool]:
    """Newton's method on the dual, which has a variable for each limit. Also says whether it converged."""
    count, size = columns.shape
    low, high = variables[LOW], variables[HIGH]
    prices, slack, step, matrix = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((size, size))
    give, wish, drift = np.empty(count), np.empty(count), np.empty(count)
    for at in range(count):
        give[at] = 1 / variables[CURVATURE, at]
        wish[at] = -variables[COST, at] * give[at]
    for _ in range(60):
        for row in range(size):
            slack[row] = -limits[row] - (prices[row] if row < squared else 0.0)
            for other in range(size):
                matrix[row, other] = 0.0
            matrix[row, row] = 1.0 if row < squared else 1e-7
        for at in range(count):
            x = min(max(wish[at], low[at]), high[at])
            if x != 0:
                for row in range(size):
                    slack[row] += columns[at, row] * x
            if x == wish[at]:
                for row in range(size):
                    part = columns[at, row] * give[at]
                    for other in range(size):
                        matrix[row, other] += part * columns[at, other]
        worst = 0.0
        for row in range(size):
            idle = row >= squared + equal and prices[row] == 0 and slack[row] < 0
            worst = max(worst, 0.0 if idle else abs(slack[row]))
        if worst < TOLERANCE:
            return prices, True
        _newton_direction(step, matrix, slack, prices, squared + equal)
        longest, slope, bend = 1.0, 0.0, 0.0
        for row in range(size):
            if row >= squared + equal and step[row] < 0:
                longest = min(longest, -prices[row] / step[row])
            slope -= step[row] * (limits[row] + (prices[row] if row < squared else 0.0))
            bend += step[row] * step[row] * (row < squared)
        for at in range(count):
            total = 0.0
            for row in range(size):
                total += columns[at, row] * step[row]
            drift[at] = total
        length = _line_search(wish, drift, give, low, high, slope, bend, longest)
        for at in range(count):
            wish[at] -= length * drift[at] * give[at]
        for row in range(size):
            ends = row >= squared + equal and step[row] < 0 and length >= -prices[row] / step[row]
            prices[row] = 0.0 if ends else prices[row] + length * step[row]
    return prices, False


@kernel()
def _newton_direction(
    step: np.ndarray, matrix: np.ndarray, slack: np.ndarray, prices: np.ndarray, one_sided: int
) -> None:
    """Solves `matrix @ step = slack`, holding at zero the prices from `one_sided` on that would go below."""
    size = len(step)
    held, work = np.zeros(size), np.empty((size, size + 1))
    for row in range(one_sided, size):
        held[row] = prices[row] == 0 and slack[row] <= 0
    again = True
    while again:
        for row in range(size):
            for other in range(size):
                work[row, other] = 1.0 * (row == other) if held[row] else matrix[row, other]
            work[row, size] = 0.0 if held[row] else slack[row]
        for pivot in range(size):
            for row in range(size):
                ratio = work[row, pivot] / work[pivot, pivot] * (row != pivot)
                for other in range(pivot, size + 1):
                    work[row, other] -= ratio * work[pivot, other]
        again = False
        for row in range(size):
            step[row] = work[row, size] / work[row, row]
            if row >= one_sided and prices[row] == 0 and step[row] < 0 and not held[row]:
                held[row], again = 1.0, True


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _line_search(
    wish: np.ndarray, drift: np.ndarray, give: np.ndarray, low: np.ndarray, high: np.ndarray,
    slope: float, bend: float, longest: float,
) -> float:  # fmt: skip
    """How far along a step the dual still rises. Its slope is piecewise linear, and falls."""
    near, far, length = 0.0, longest, longest
    for _ in range(40):
        rise, fall = slope - bend * length, bend
        for at in range(len(wish)):
            moved = wish[at] - length * drift[at] * give[at]
            x = min(max(moved, low[at]), high[at])
            rise += drift[at] * x
            fall += drift[at] * drift[at] * give[at] * (x == moved)
        near, far = (length, far) if rise >= 0 else (near, length)
        guess = length + rise / fall
        if far - near <= 1e-3 * far or abs(guess - length) <= 1e-3 * length:
            break
        length = guess if near < guess < far else (near + far) / 2 if near else far / 8
    return length
