"""The ARMA(1,1)-GJR-GARCH(1,1) recursion, its likelihood, and the search for a maximum."""

import math

import numpy as np

from ...core.compiled import kernel

# The layout of a vector of parameters. RISE and FALL weigh a squared positive and negative shock: alpha, and
# alpha + gamma. TAIL is one over Student's degrees of freedom, or 0 for normal errors.
CONSTANT, AR, MA, OMEGA, RISE, FALL, BETA, TAIL = range(8)
SIZE = 8

TOLERANCE = 1e-7  # the search ends when a step promises less log-likelihood than this
HALVINGS = 30


@kernel()
def advance(parameters: np.ndarray, mean: float, variance: float, value: float) -> tuple[float, float]:
    """The next mean and variance, once a return with this mean and variance has turned out to be `value`."""
    shock = value - mean
    weight = parameters[RISE + (shock < 0)]
    return (
        parameters[CONSTANT] + parameters[AR] * value + parameters[MA] * shock,
        parameters[OMEGA] + weight * shock * shock + parameters[BETA] * variance,
    )


@kernel()
def first_state(parameters: np.ndarray, value: float, backcast: float) -> tuple[float, float]:
    """The mean and variance of the second return, given the first and the variance before it."""
    persistence = (parameters[RISE] + parameters[FALL]) / 2 + parameters[BETA]
    return parameters[CONSTANT] + parameters[AR] * value, parameters[OMEGA] + persistence * backcast


@kernel()
def run_on(parameters: np.ndarray, states: np.ndarray, returns: np.ndarray) -> None:
    """Moves each symbol's mean and variance in `states` past its column of `returns`, skipping gaps."""
    for column in range(len(states)):
        own, mean, variance = parameters[column], states[column, 0], states[column, 1]
        for row in range(len(returns)):
            if not np.isnan(returns[row, column]):
                mean, variance = advance(own, mean, variance, returns[row, column])
        states[column, 0], states[column, 1] = mean, variance


@kernel()
def log_likelihood(parameters: np.ndarray, returns: np.ndarray, backcast: float, scores: np.ndarray) -> float:
    """Of every return but the first. Fills `scores`, (SIZE, returns - 1), with each term's gradient."""
    ma, beta, tail = parameters[MA], parameters[BETA], parameters[TAIL]
    mean, variance = first_state(parameters, returns[0], backcast)
    # The derivatives of the mean (m_) and of the variance (v_) follow recursions of their own.
    m_constant, m_ar, m_ma = 1.0, returns[0], 0.0
    v_constant, v_ar, v_ma = 0.0, 0.0, 0.0
    v_omega, v_rise, v_fall, v_beta = 1.0, backcast / 2, backcast / 2, backcast
    dof = 1 / tail
    level, slope = -math.log(2 * math.pi) / 2, 0.0
    if tail > 0:
        level = _student_level(tail)
        slope = (_student_level(tail + 1e-5) - _student_level(tail - 1e-5)) / 2e-5
    total, product = level * (len(returns) - 1), 1.0
    for row in range(len(returns) - 1):
        value = returns[row + 1]
        shock, precision = value - mean, 1 / variance
        surprise = shock * shock * precision
        trust, by_tail = 1.0, 0.0
        if tail > 0:
            trust = (dof + 1) / (dof - 2 + surprise)
            penalty = math.log(1 + surprise / (dof - 2))
            by_tail = slope + dof * dof * (penalty - trust * surprise / (dof - 2)) / 2
            total -= (dof + 1) * penalty / 2
        else:
            total -= surprise / 2
        product *= variance  # one logarithm for many terms
        if not 1e-100 < product < 1e100:
            total, product = total - math.log(product) / 2, 1.0

        by_mean, by_variance = trust * shock * precision, (trust * surprise - 1) * precision / 2
        scores[CONSTANT, row] = by_variance * v_constant + by_mean * m_constant
        scores[AR, row] = by_variance * v_ar + by_mean * m_ar
        scores[MA, row] = by_variance * v_ma + by_mean * m_ma
        scores[OMEGA, row] = by_variance * v_omega
        scores[RISE, row] = by_variance * v_rise
        scores[FALL, row] = by_variance * v_fall
        scores[BETA, row] = by_variance * v_beta
        scores[TAIL, row] = by_tail

        pull = -2 * parameters[RISE + (shock < 0)] * shock
        fall = (shock < 0) * shock * shock
        v_constant, m_constant = pull * m_constant + beta * v_constant, 1 - ma * m_constant
        v_ar, m_ar = pull * m_ar + beta * v_ar, value - ma * m_ar
        v_ma, m_ma = pull * m_ma + beta * v_ma, shock - ma * m_ma
        v_omega, v_beta = 1 + beta * v_omega, variance + beta * v_beta
        v_rise, v_fall = shock * shock - fall + beta * v_rise, fall + beta * v_fall
        mean, variance = advance(parameters, mean, variance, value)
    return total - math.log(product) / 2


@kernel()
def _student_level(tail: float) -> float:
    """The log density at 0 of Student's t with unit variance."""
    dof = 1 / tail
    return math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(math.pi * (dof - 2)) / 2


@kernel()
def unfold(point: np.ndarray, asymmetric: bool, parameters: np.ndarray) -> None:
    """The parameters at a point of the search, whose constraints are just a box.

    The search holds FALL, RISE and BETA as shares, from 0 to 1, of the persistence that is still unspent.
    """
    for index in range(SIZE):
        parameters[index] = point[index]
    fall, rise = point[FALL], point[RISE]
    if asymmetric:
        parameters[FALL], parameters[RISE] = 2 * fall, 2 * rise * (1 - fall)
    else:
        parameters[RISE] = fall
    parameters[BETA] = point[BETA] * (1 - fall) * (1 - rise)


@kernel()
def _fold(point: np.ndarray, asymmetric: bool, scores: np.ndarray) -> None:
    """The chain rule for `unfold`: turns scores by parameter into scores by the search's coordinates."""
    fall, rise, beta = point[FALL], point[RISE], point[BETA]
    for row in range(scores.shape[1]):
        by_fall, by_rise, by_beta = scores[FALL, row], scores[RISE, row], scores[BETA, row]
        direct = 2 * (by_fall - rise * by_rise) if asymmetric else by_fall + by_rise
        scores[FALL, row] = direct - beta * (1 - rise) * by_beta
        scores[RISE, row] = (1 - fall) * (2 * by_rise - beta * by_beta)
        scores[BETA, row] = (1 - fall) * (1 - rise) * by_beta


@kernel(fastmath={"reassoc"})
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel()
def maximise(
    point: np.ndarray, box: np.ndarray, asymmetric: bool, returns: np.ndarray, backcast: float, steps: int
) -> tuple[float, bool]:
    """Climbs from `point`, in place, within the two rows of `box`. Gives the height and whether it is a top.

    This is BFGS, started from the outer product of the scores.
    """
    parameters, trial, step = np.empty(SIZE), np.empty(SIZE), np.empty(SIZE)
    gradient, change, curvature = np.empty(SIZE), np.empty(SIZE), np.empty((SIZE, SIZE))
    scores, ones = np.empty((SIZE, len(returns) - 1)), np.empty(len(returns) - 1)
    ones.fill(1.0)
    unfold(point, asymmetric, parameters)
    height = log_likelihood(parameters, returns, backcast, scores)
    _fold(point, asymmetric, scores)
    for i in range(SIZE):
        gradient[i] = _dot(scores[i], ones)
        for j in range(i + 1):
            # The 1 keeps it invertible where the AR and MA terms cancel.
            curvature[i, j] = curvature[j, i] = _dot(scores[i], scores[j]) + (i == j)

    for _ in range(steps):
        _newton_step(point, box, gradient, curvature, step)
        promise = _dot(gradient, step)
        if promise < TOLERANCE:
            return height, True
        for _ in range(HALVINGS):
            for i in range(SIZE):
                trial[i] = min(max(point[i] + step[i], box[0, i]), box[1, i])
            unfold(trial, asymmetric, parameters)
            reached = log_likelihood(parameters, returns, backcast, scores)
            if reached >= height + 1e-4 * _dot(gradient, step):
                break
            for i in range(SIZE):
                step[i] /= 2
        else:
            break
        height = reached
        _fold(trial, asymmetric, scores)
        for i in range(SIZE):
            slope = _dot(scores[i], ones)
            change[i] = gradient[i] - slope if box[0, i] < box[1, i] else 0.0
            point[i], gradient[i] = trial[i], slope
        _update_curvature(curvature, step, change)
    return height, False


@kernel()
def _update_curvature(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, with Powell's damping to keep the matrix positive definite."""
    expected = np.empty(SIZE)
    for i in range(SIZE):
        expected[i] = _dot(curvature[i], step)
    assumed, seen = _dot(step, expected), _dot(step, change)
    if seen < 0.2 * assumed:
        share = 0.8 * assumed / (assumed - seen)
        seen = 0.2 * assumed
        for i in range(SIZE):
            change[i] = share * change[i] + (1 - share) * expected[i]
    for i in range(SIZE):
        for j in range(SIZE):
            curvature[i, j] += change[i] * change[j] / seen - expected[i] * expected[j] / assumed


@kernel()
def _newton_step(
    point: np.ndarray, box: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, step: np.ndarray
) -> None:
    """Heads for the top of the quadratic model. Each coordinate that meets a wall stays there."""
    free, system = np.empty(SIZE), np.empty((SIZE, SIZE + 1))
    for i in range(SIZE):
        step[i] = 0.0
        free[i] = box[1, i] - point[i] > 1e-12 if gradient[i] > 0 else point[i] - box[0, i] > 1e-12
    for _ in range(SIZE):
        for i in range(SIZE):
            for j in range(SIZE):
                system[i, j] = curvature[i, j] if free[i] * free[j] else 1.0 * (i == j)
            system[i, SIZE] = free[i] * (gradient[i] - _dot(curvature[i], step))
        _solve(system)
        reach, stopped = 1.0, -1
        for i in range(SIZE):
            move = system[i, SIZE]
            if move != 0:
                room = ((box[1, i] if move > 0 else box[0, i]) - point[i] - step[i]) / move
                if room < reach:
                    reach, stopped = room, i
        for i in range(SIZE):
            step[i] += reach * system[i, SIZE]
        if stopped < 0:
            return
        free[stopped] = 0.0


@kernel()
def _solve(system: np.ndarray) -> None:
    """Gauss-Jordan on a positive definite system, whose last column becomes the solution."""
    for pivot in range(SIZE):
        for row in range(SIZE):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, SIZE + 1):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(SIZE):
        system[row, SIZE] /= system[row, row]
