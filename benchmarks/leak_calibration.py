"""How often the look-ahead warnings catch slow leaks, and how often they accuse a real edge.

Run as `python benchmarks/leak_calibration.py`. It exits 1 if any honest forecast is called a leak.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from measure import print_header, print_row
from scipy.signal import lfilter

from nextbar import Bars
from nextbar.analyzers.forecasts.leaks import find_leak
from nextbar.feeds.sources.simulated import simulate

YEAR, SHARPE = 252, 3.0
SIZES = [(1, 10), (6, 5), (30, 5), (30, 20), (200, 5)]  # symbols, years


def leaks(close):
    """Each kind of leak, at each of its horizons."""
    ends = [close.groupby(close.index.to_period(unit)) for unit in "WMQY"]
    return {
        "The current period's return": [
            np.log(each.transform("last") / each.transform("first")) for each in ends
        ],
        "Period-end prices interpolated": [
            each.tail(1).reindex(close.index).interpolate() - close for each in ends
        ],
        "The next bars' return": [close.shift(-bars) / close - 1 for bars in (5, 21, 63, 252)],
        "A centred mean": [close.rolling(bars, center=True).mean() - close for bars in (21, 63, 201, 401)],
    }


def smoothed(values, bars):
    """An AR(1) process of these shocks that forgets over about `bars` bars."""
    return lfilter([1], [1, 1 / bars - 1], values, axis=0)


def sharpe(forecasts, returns):
    """Of following the sign for one symbol, and else of the top and bottom tenth."""
    ranks = pd.DataFrame(forecasts).rank(axis=1).to_numpy()
    k, count = max(1, ranks.shape[1] // 10), ranks.shape[1]
    weights = np.sign(forecasts) if count == 1 else (ranks > count - k) * 1.0 - (ranks <= k)
    earned = (weights[:-1] * returns[1:]).sum(axis=1)
    return earned.mean() / earned.std() * YEAR**0.5


def edges(noise, rng):
    """For each kind of real edge, its forecasts and returns as a function of its strength."""

    def expected(drift):
        drift = drift / np.sqrt(np.mean(drift**2)) * noise.std()
        return lambda size: (drift, noise + size * np.roll(drift, 1, axis=0))

    def pulled(size):
        gap = smoothed(noise, 2 / size**2)
        return -gap, np.diff(gap, axis=0, prepend=0)

    def partly_known(bars):
        coming = pd.DataFrame(noise).rolling(bars).sum().shift(-bars).fillna(0).to_numpy() / bars**0.5
        blur = smoothed(rng.standard_normal(noise.shape), bars) * (2 / bars) ** 0.5 * noise.std()
        return lambda size: (size * coming + blur, noise)

    return {
        "A drift of each symbol's own": [
            expected(np.tile(rng.standard_normal(noise.shape[1]), (len(noise), 1)))
        ],
        "A drift that wanders": [
            expected(smoothed(rng.standard_normal(noise.shape), n)) for n in (1, 21, 63, 252)
        ],
        "Prices that revert to a mean": [pulled],
        "A blurred view of the next bars": [partly_known(bars) for bars in (1, 5)],
    }


def at_sharpe(edge):
    """The edge at the strength that gives `SHARPE` in this very sample."""
    low, high = 1e-3, 0.6
    for _ in range(9):
        size = (low * high) ** 0.5
        low, high = (size, high) if sharpe(*edge(size)) < SHARPE else (low, size)
    return edge(low)


def flagged(symbols, years, seed):
    bars = simulate(symbols, years * YEAR, seed)
    found = {
        ("Leak", kind): [bool(find_leak(each.to_numpy(), bars, YEAR)) for each in forecasts]
        for kind, forecasts in leaks(bars.frame()).items()
    }
    for kind, variants in edges(np.nan_to_num(bars.returns), np.random.default_rng([seed, 1])).items():
        found["Edge", kind] = [
            bool(
                find_leak(
                    forecasts, Bars(bars.dates, bars.symbols, {"close": np.exp(returns.cumsum(0))}), YEAR
                )
            )
            for forecasts, returns in map(at_sharpe, variants)
        ]
    return {key: np.mean(flags) for key, flags in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=25, help="of each size")
    seeds = range(parser.parse_args().markets)
    shares = pd.DataFrame(
        {size: pd.DataFrame(flagged(*size, seed) for seed in seeds).mean() for size in SIZES}
    )
    print_header("", "", *(f"{symbols} over {years} years" for symbols, years in SIZES))
    for key, row in shares.iterrows():
        print_row(*key, *(f"{share:.0%}" for share in row))
    return int(any(row.any() for (kind, _), row in shares.iterrows() if kind == "Edge"))


if __name__ == "__main__":
    sys.exit(main())
