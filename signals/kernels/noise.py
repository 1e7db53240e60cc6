"""Random numbers hashed from seeds: much cheaper than a new generator for each symbol and bar."""

import numpy as np

from ...core.compiled import kernel


@kernel()
def normal_noise(seeds: np.ndarray, count: int) -> np.ndarray:
    """Standard normals, (symbols, count), from `past.seeds()`. A row depends only on its own seed.

    A larger `count` extends each row. This is Marsaglia's polar method on SplitMix64's bits.
    """
    noise = np.empty((len(seeds), count))
    for row in range(len(seeds)):
        state, filled = seeds[row], 0
        while filled < count:
            state += np.uint64(0x9E3779B97F4A7C15)
            bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            bits ^= bits >> np.uint64(31)
            x = ((bits >> np.uint64(32)) + 0.5) / 2.0**31 - 1.0
            y = ((bits & np.uint64(0xFFFFFFFF)) + 0.5) / 2.0**31 - 1.0
            squared_radius = x * x + y * y
            if squared_radius < 1.0:
                stretch = np.sqrt(-2.0 * np.log(squared_radius) / squared_radius)
                noise[row, filled] = x * stretch
                if filled + 1 < count:
                    noise[row, filled + 1] = y * stretch
                filled += 2
    return noise
