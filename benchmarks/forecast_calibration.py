"""How often the Diebold-Mariano test prefers one of two equally good forecasts, and finds a better one.

Run as `python benchmarks/forecast_calibration.py`. It prints a table of docs/verdict.md, and exits 1 if a
rate of false alarms is above 7%.
"""

import argparse
import sys

import numpy as np
from measure import print_header, print_row
from scipy.signal import lfilter

from nextbar.analyzers.forecasts.accuracy import diebold_mariano
from nextbar.analyzers.significance import SIGNIFICANT, normal_test

RUNS = [(20, 1), (50, 1), (250, 1), (1000, 1), (40, 2), (100, 5), (500, 5), (420, 21)]  # bars and horizon
LIMIT = 0.07
WARM_UP = 100


def persistent(rng, shape, memory):
    """An AR(1) series of variance 1 along the last axis."""
    shocks = rng.standard_normal((*shape[:-1], WARM_UP + shape[-1]))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], shocks)[..., WARM_UP:]


NOISES = {  # each has mean 0 and variance 1
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "fat tails": lambda rng, shape: rng.standard_t(3, shape) / 3**0.5,
    "clustered": lambda rng, shape: (
        rng.standard_normal(shape) * np.exp(persistent(rng, shape, 0.95) / 2 - 0.25)
    ),
    "crashes": lambda rng, shape: 1 - rng.exponential(size=shape),  # a skewness of -2
}


def overlapping(noise, horizon):
    """Returns over `horizon` bars, on every bar."""
    return np.lib.stride_tricks.sliding_window_view(noise, horizon, axis=-1).sum(axis=-1) / horizon**0.5


def two_guesses(rng, noise, known):
    """Neither knows anything."""
    first, second = 0.3 * persistent(rng, (2, *noise.shape), 0.9)
    return first, noise, second


def overshoot(rng, noise, known):
    """Twice the true expected return is as far from it as zero is."""
    expected = 0.2 * persistent(rng, noise.shape, 0.9)
    return 2 * expected, expected + noise, np.zeros(noise.shape)


def two_constants(rng, noise, known):
    """One is as far above the drift as the other is below, so the loss has all of the returns' skewness."""
    return np.full(noise.shape, 0.2), noise, np.full(noise.shape, -0.2)


def momentum(rng, noise, known):
    """Following the recent returns, against betting on their reversal."""
    return known, noise, -known


def reversal(rng, noise, known):
    return -known, noise, known


EQUALS = (two_guesses, overshoot, two_constants, momentum, reversal)


def rejections(forecasts, realized, rivals, horizon):
    """The share of markets with p <= 0.05, and that share if the statistic were read as normal."""
    tests = [
        diebold_mariano(own[:, None], actual[:, None], horizon, rival[:, None])
        for own, actual, rival in zip(forecasts, realized, rivals)
    ]
    p_values = [(test.p_value, normal_test(test.statistic).p_value) for test in tests]
    return np.mean(np.array(p_values) <= SIGNIFICANT, axis=0)


def draw(rng, noise, markets, bars, horizon):
    """The returns to forecast, and the mean of the 20 bars before each."""
    steps = NOISES[noise](rng, (markets, 20 + bars + horizon - 1))
    return overlapping(steps[:, 20:], horizon), overlapping(steps, 20)[:, :bars] / 20**0.5


def power(rng, markets, bars, horizon):
    """The true expected return against zero, with an edge of about 2.5 standard errors."""
    noise, _ = draw(rng, "normal", markets, bars, horizon)
    expected = 5 * (horizon / bars) ** 0.5 * persistent(rng, noise.shape, 0.9)
    return rejections(expected, expected + noise, np.zeros(noise.shape), horizon)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=10_000, help="for each pair, noise and length")
    markets, rng, worst = parser.parse_args().markets, np.random.default_rng(0), 0.0
    print_header(
        "Bars",
        "Horizon",
        "False alarms",
        "Most",
        "Most, read as normal",
        "Edge found",
        "Found, read as normal",
    )
    for bars, horizon in RUNS:
        rates = np.array(
            [
                rejections(*pair(rng, *draw(rng, noise, markets, bars, horizon)), horizon)
                for pair in EQUALS
                for noise in NOISES
            ]
        )
        shares = rates[:, 0].mean(), *rates.max(axis=0), *power(rng, markets, bars, horizon)
        print_row(bars, horizon, *(f"{share:.1%}" for share in shares))
        worst = max(worst, rates[:, 0].max())
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
