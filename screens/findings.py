"""From formulas and their targets to a table of what each one predicts."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..analyzers.forecasts.ranks import QUANTILES
from ..analyzers.significance import SIGNIFICANT
from ..core.console import progress
from ..feeds.bars import Bars
from ..signals.inputs.formulas import Formulas
from .copies import correlations, originals, sampled_rows
from .evidence import corrected, mean_test, p_values, random_directions, wave_count, waves
from .look_ahead import leak_in, level_readers
from .scores import AUTOCORRELATION, TURNOVER, Scores, batch_size
from .targets import Targets

MOST_IC_ROWS = 5000
SUSPECT_IC = 0.1  # a weaker formula is spared the search for a leak
QUANTILE_COLUMNS = [f"q{number + 1}" for number in range(QUANTILES)]
TESTS = ("t", "long_short_t", "hedged_t", "hedged_long_short_t")

# From the best to the worst.
SURVIVES, LEAKS, LEVELS, MARKET_RISK, RANKS_ONLY, LUCK, UNTESTED = VERDICTS = (
    "survives",
    "too good to be true",
    "reads price levels",
    "market risk",
    "ranks only",
    "could be luck",
    "untested",
)


class Findings(NamedTuple):
    """All have the best formula first. `ic` is indexed by the first row of each stretch of bars."""

    results: pd.DataFrame
    ic: pd.DataFrame
    correlations: pd.DataFrame


def examine(formulas: Formulas, bars: Bars, targets: Targets, seed: int, jobs: int | None) -> Findings:
    rows, symbols = targets.scored.shape
    tested = targets.horizons.index(targets.tested)
    count = wave_count(~np.isnan(targets.market), targets.tested)
    sampled, stretches = (
        sampled_rows(targets.scored, len(formulas)),
        np.arange(0, rows, -(-rows // MOST_IC_ROWS)),
    )
    samples = np.empty((len(formulas), len(sampled) * symbols), np.float32)
    shapes, daily = np.empty((len(formulas), 2, count + 1)), np.empty((len(formulas), len(stretches)))
    figures, size = [], batch_size(formulas, rows, symbols)
    with progress("Screening", len(formulas) * rows) as advance:
        for start in range(0, len(formulas), size):
            batch = slice(start, start + size)
            scores = Scores(some := formulas[batch], targets, sampled)
            scores.measure(bars, jobs or os.process_cpu_count() or 1, advance)
            ic = scores.ic[:, tested]
            last_rows = len(bars) - 1 - np.isnan(ic)[:, ::-1].argmin(axis=1)
            levels = level_readers(some, bars, last_rows)
            figures += [
                _figures(*each, targets) for each in zip(scores.ic, scores.gains, scores.means, levels)
            ]
            samples[batch] = scores.samples.reshape(len(some), -1)
            shapes[batch] = waves(np.stack([ic, scores.gains], axis=1), count)
            daily[batch] = _stretch_means(ic, stretches)
    results = pd.DataFrame(figures, pd.Index(formulas.names, name="name"))
    chances = _corrected(results, shapes, waves(targets.market, count), seed)
    strongest = results.filter(regex="^ic(_at_close|_[0-9]+)$").abs().max(axis=1)
    suspects = np.flatnonzero((chances[-1] <= SIGNIFICANT) & (strongest >= SUSPECT_IC))
    leaks = pd.Series(None, results.index, dtype=str)
    with progress("Checking for look-ahead", len(suspects)) as advance:
        for number in suspects:
            leaks.iloc[number] = leak_in(formulas[number : number + 1], bars, targets.first)
            advance(1)
    verdicts = _verdicts(chances, results["reads_levels"].to_numpy(), leaks.notna().to_numpy())
    order = np.lexsort((-results["t"].abs(), chances[-1], [*map(VERDICTS.index, verdicts)]))
    alike = correlations(samples)[np.ix_(order, order)]
    head = {"formula": formulas.texts, "verdict": verdicts, "survives": verdicts == SURVIVES}
    head |= {"adjusted_p_value": chances[-1]}
    results = pd.DataFrame(head, results.index).join(results).assign(leak=leaks).iloc[order]
    names, copied = results.index, originals(alike)
    results["copy_of"] = pd.Series(names[copied], names).where(copied >= 0)
    results["copy_correlation"] = np.where(copied >= 0, alike[np.arange(len(alike)), copied], np.nan)
    return Findings(
        results,
        pd.DataFrame(daily[order].T, targets.first + stretches, names),
        pd.DataFrame(alike, names, names, copy=False),
    )


def _figures(
    ic: np.ndarray, gains: np.ndarray, means: np.ndarray, reads_levels: bool, targets: Targets
) -> dict[str, Any]:
    series = ic[targets.horizons.index(targets.tested)]
    ranks = mean_test(series, targets.tested, targets.market)
    earned = mean_test(np.where(np.isnan(series), np.nan, gains), targets.tested, targets.market)
    decay = {horizon: mean_test(each, horizon) for horizon, each in zip(targets.horizons, ic)}
    at_close = mean_test(ic[-1], targets.tested)
    return {
        "ic": ranks.mean,
        "ic_error": ranks.error,
        **dict(zip(TESTS, (ranks.t, earned.t, ranks.hedged_t, earned.hedged_t))),
        "p_value": p_values(np.array(ranks.t), np.array(ranks.freedom)).item(),
        "degrees_of_freedom": ranks.freedom,
        "bars": np.count_nonzero(~np.isnan(series)),
        **{f"ic_{horizon}": test.mean for horizon, test in decay.items()},
        **{f"t_{horizon}": test.t for horizon, test in decay.items()},
        "ic_at_close": at_close.mean,
        "t_at_close": at_close.t,
        **dict(zip(QUANTILE_COLUMNS, means)),
        "spread": means[QUANTILES - 1] - means[0],
        "long_short": earned.mean,
        "turnover": means[TURNOVER],
        "autocorrelation": means[AUTOCORRELATION],
        "reads_levels": reads_levels,
    }


def _corrected(results: pd.DataFrame, shapes: np.ndarray, market: np.ndarray, seed: int) -> np.ndarray:
    """(tests, formulas): the largest corrected p-value of `TESTS` so far, or 1 once their signs differ.

    No one of them is safe alone. Skewed returns move ranks and earn nothing, bid-ask bounce and volatility
    lift mean returns and move no ranks, and a rising market pays for beta in both.
    """
    found, freedom = [], results["degrees_of_freedom"].to_numpy()
    directions = random_directions(len(market) - 1, seed)
    for number, name in enumerate(TESTS):
        hedged, series = divmod(number, 2)
        t = results[name].to_numpy()
        chances = corrected(
            p_values(t, freedom - hedged), shapes[:, series], directions, market if hedged else None
        )
        found.append(np.where(t * results["t"] < 0, 1.0, chances))
    return np.maximum.accumulate(found)


def _verdicts(chances: np.ndarray, levels: np.ndarray, leaks: np.ndarray) -> np.ndarray:
    ranks, returns, _, hedged = chances <= SIGNIFICANT
    cases = {
        UNTESTED: np.isnan(chances[0]),
        LUCK: ~ranks,
        LEVELS: levels,
        LEAKS: leaks,
        SURVIVES: hedged,
        MARKET_RISK: returns,
    }
    return np.select(list(cases.values()), list(cases), RANKS_ONLY)


def _stretch_means(series: np.ndarray, starts: np.ndarray) -> np.ndarray:
    totals, counts = (
        np.add.reduceat(each, starts, axis=1) for each in (np.nan_to_num(series), 1.0 * ~np.isnan(series))
    )
    return totals / np.where(counts > 0, counts, np.nan)
