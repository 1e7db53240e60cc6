"""A network with one logistic hidden layer and a linear output, trained by Levenberg-Marquardt.

Its weights are one vector: the output's bias, then for each hidden unit its outgoing weight, its bias and
its incoming weights. A table has a row for each input, a last row of targets, and a column for each example.
"""

import numpy as np

from ...core.compiled import kernel
from .cholesky import solve_in_place
from .lag_windows import NO_VARIANCE, SUMS, padding
from .tanh import tanh

FIRST_DAMPING = 0.01
LEAST_DAMPING = 1e-20  # zero could never grow again
MOST_DAMPING = 1e10  # steps this short that still fail mean a minimum
NO_GAIN = 1e-8  # a step that cuts the squared error by a smaller share ends the training, as in SciPy


def weight_count(inputs: int, hidden: int) -> int:
    return 1 + hidden * (inputs + 2)


def outputs(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Each symbol's network on its own row of `inputs`."""
    units = weights[:, 1:].reshape(len(weights), -1, inputs.shape[1] + 2)
    sums = units[:, :, 1] + (units[:, :, 2:] * inputs[:, None]).sum(axis=2)
    return weights[:, 0] + (units[:, :, 0] * (0.5 + 0.5 * np.tanh(0.5 * sums))).sum(axis=1)


@kernel()
def train_all(
    tables: np.ndarray, weights: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardises each symbol's table and trains its row of `weights` in place.

    Returns the rows' means and deviations, and for each symbol what `train` returns. That is NaN if a row is
    constant or there are no more examples than weights. Examples whose first input is NaN come first.
    """
    symbols, rows, length = tables.shape
    means, deviations, results = np.empty((symbols, rows)), np.empty((symbols, rows)), np.empty((symbols, 2))
    for symbol in range(symbols):
        skipped = padding(tables[symbol, 0])
        table = np.empty((rows, length - skipped))
        usable = length - skipped > weights.shape[1]
        for row in range(rows):
            means[symbol, row], deviation = _standardise(tables[symbol, row, skipped:], table[row])
            usable &= deviation * deviation > NO_VARIANCE
            deviations[symbol, row] = deviation if usable else np.nan
        results[symbol, 0], results[symbol, 1] = (
            train(table, weights[symbol], steps) if usable else (np.nan, np.nan)
        )
    return means, deviations, results


@kernel(fastmath=SUMS)
def _standardise(values: np.ndarray, standard: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for t in range(len(values)):
        total += values[t]
    mean = total / len(values)
    for t in range(len(values)):
        squares += (values[t] - mean) * (values[t] - mean)
    deviation = np.sqrt(squares / len(values))
    for t in range(len(values)):
        standard[t] = (values[t] - mean) / deviation
    return mean, deviation


@kernel()
def train(table: np.ndarray, weights: np.ndarray, steps: int) -> tuple[float, float]:
    """Tries up to `steps` steps of w <- w - (J'J + mu I)^-1 J'e, in place, keeping those that cut the error.

    Returns the mean squared error, and the share of it that the last accepted step removed.
    """
    count, examples = len(weights), table.shape[1]
    slopes = np.empty((count + 1, examples))  # the transposed Jacobian, then the errors
    products, system = np.empty((count + 1, count + 1)), np.empty((count, count))
    trial = np.empty(count)
    loss = forward(table, weights, slopes)
    damping, gain, moved = FIRST_DAMPING, 1.0, True
    for _ in range(steps):
        if moved:
            differentiate(table, weights, slopes)
            _row_products(slopes, products)
        for i in range(count):
            for j in range(i + 1):
                system[i, j] = products[i, j]
            system[i, i] += damping
            trial[i] = products[count, i]
        trial_loss = np.inf
        if solve_in_place(system, trial):
            for i in range(count):
                trial[i] = weights[i] - trial[i]
            trial_loss = forward(table, trial, slopes)
        moved = trial_loss < loss
        if moved:
            for i in range(count):
                weights[i] = trial[i]
            loss, gain = trial_loss, 1.0 - trial_loss / loss
            damping = damping / 10 if damping > LEAST_DAMPING else damping
        else:
            damping *= 10
            gain = gain if damping < MOST_DAMPING else 0.0
        if gain < NO_GAIN:
            break
    return loss / examples, gain


@kernel(fastmath=SUMS)
def forward(table: np.ndarray, weights: np.ndarray, slopes: np.ndarray) -> float:
    """The sum of squared errors. It leaves the errors in the last row of `slopes`, and each unit's activity,
    which is the slope of its outgoing weight, in that weight's row."""
    inputs, examples = len(table) - 1, table.shape[1]
    errors, bias = slopes[len(weights)], weights[0]
    for t in range(examples):
        errors[t] = bias - table[inputs, t]
    for unit in range(1, len(weights), inputs + 2):
        activity, outgoing, bias = slopes[unit], weights[unit], weights[unit + 1]
        for t in range(examples):
            activity[t] = bias
        for i in range(inputs):
            weight = weights[unit + 2 + i]
            for t in range(examples):
                activity[t] += weight * table[i, t]
        for t in range(examples):
            activity[t] = value = 0.5 + 0.5 * tanh(0.5 * activity[t])
            errors[t] += outgoing * value
    loss = 0.0
    for t in range(examples):
        loss += errors[t] * errors[t]
    return loss


@kernel(fastmath=SUMS)
def differentiate(table: np.ndarray, weights: np.ndarray, slopes: np.ndarray) -> None:
    """After `forward`, fills the other rows of `slopes`: each error's derivative by each weight."""
    inputs, examples = len(table) - 1, table.shape[1]
    for t in range(examples):
        slopes[0, t] = 1.0
    for unit in range(1, len(weights), inputs + 2):
        activity, by_bias, outgoing = slopes[unit], slopes[unit + 1], weights[unit]
        for t in range(examples):
            by_bias[t] = outgoing * activity[t] * (1.0 - activity[t])
        for i in range(inputs):
            by_weight = slopes[unit + 2 + i]
            for t in range(examples):
                by_weight[t] = by_bias[t] * table[i, t]


@kernel(fastmath=SUMS)
def _row_products(rows: np.ndarray, products: np.ndarray) -> None:
    """The lower triangle of rows @ rows.T."""
    for i in range(len(rows)):
        for j in range(i + 1):
            total = 0.0
            for t in range(rows.shape[1]):
                total += rows[i, t] * rows[j, t]
            products[i, j] = total
