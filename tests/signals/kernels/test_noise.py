import numpy as np
from scipy import stats

from nextbar.signals.kernels.noise import normal_noise

SEEDS = np.arange(5000, dtype=np.uint64)  # neighbouring seeds are the hardest case for a hash


def test_noise_is_standard_normal_and_uncorrelated():
    noise = normal_noise(SEEDS, 9)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    with_neighbour = np.hstack([noise[1:], noise[:-1]])
    assert np.abs(np.corrcoef(with_neighbour.T) - np.eye(18)).max() < 0.06


def test_a_row_depends_only_on_its_seed():
    assert (normal_noise(SEEDS[[7, 3]], 5) == normal_noise(SEEDS, 8)[[7, 3], :5]).all()
