"""One AR(1)-GJR-GARCH(1,1) fit against arch, on one thread. arch has no ARMA mean, so the MA term is off.

Both sides fit the same windows of the sample stocks, and the script stops if any of nextbar's likelihoods is
lower than arch's, leaving out the few fits where arch oversteps the model's constraints. nextbar's time
covers all of its starting points.
"""

import warnings

import numpy as np
from arch import arch_model
from measure import cpu_seconds, print_race
from threadpoolctl import threadpool_limits

from nextbar.feeds.load import load_data
from nextbar.signals.garch import GARCH

WINDOW, WINDOWS, TARGET = 1000, 3, 10


def is_allowed(fit):
    alpha, gamma, beta = fit.params[["alpha[1]", "gamma[1]", "beta[1]"]]
    return alpha + gamma > -1e-8 and alpha + gamma / 2 + beta < 1 + 1e-8


def race(errors, windows):
    def by_arch(window):
        model = arch_model(window, mean="AR", lags=1, o=1, dist=errors, rescale=False)
        return model.fit(disp="off", show_warning=False)

    signal = GARCH(ma=0, errors=errors)
    slow, theirs = cpu_seconds(lambda: [by_arch(window) for window in windows])
    fast, ours = cpu_seconds(lambda: [signal.estimate(window) for window in windows])
    gains = [own.log_likelihood - fit.loglikelihood for own, fit in zip(ours, theirs) if is_allowed(fit)]
    assert len(gains) > 0.8 * len(windows) and min(gains) > -1e-4
    job = f"AR-GJR-GARCH fit, {errors} errors"
    print_race(job, "arch", slow / len(windows), fast / len(windows), TARGET)


def main():
    warnings.simplefilter("ignore", RuntimeWarning)
    percents = 100 * load_data("sample").bars.returns[1:]  # arch needs this scale
    firsts = np.linspace(0, len(percents) - WINDOW, WINDOWS, dtype=int)
    windows = [series.copy() for first in firsts for series in percents[first : first + WINDOW].T]
    with threadpool_limits(1):
        for errors in ("normal", "t"):
            race(errors, windows)


if __name__ == "__main__":
    main()
