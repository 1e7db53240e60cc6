"""Which of a study's signals forecasts better."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...analyzers.forecasts.accuracy import diebold_mariano
from ...analyzers.significance import Undefined, bar_totals, mean_test
from .comparison import Comparison, Records

MOST_SIGNALS = 8


def forecast_tests(comparison: Comparison, signals: Sequence[Any]) -> Records:
    """Diebold-Mariano tests between the signals, each with the model of its best variant.

    `signals` names each variant's signal. A positive statistic favours the first; p-values are two-sided.
    """
    sweep, ranking = comparison.sweep, comparison.ranking
    leaders = pd.Series(ranking, index=np.asarray(signals)[ranking])
    leaders = leaders[~leaders.index.duplicated()].iloc[:MOST_SIGNALS]
    models = {name: sweep.forecasts(variant) for name, variant in leaders.items()}
    bars, records = comparison.best_ledger.market.bars, []
    pairs = [*combinations(models, 2), *((name, None) for name in models if models[name].kind == "return")]
    for name, rival_name in pairs:
        own, rival = models[name], models.get(rival_name)
        if rival is not None and rival.label != own.label:
            continue
        realized = own.label.values(bars)
        squared = own.kind == "return" and (rival is None or rival.kind == "return")
        record = {
            "signal": name,
            "rival": rival_name,
            "loss": "squared error" if squared else "wrong direction",
        }
        try:
            if rival is None or squared:
                test = diebold_mariano(own.value, realized, own.horizon, rival.value if rival else None)
            else:  # a score has no squared error
                test = mean_test(
                    bar_totals((np.sign(own.value) - np.sign(rival.value)) * np.sign(realized)), own.horizon
                )
            records.append(
                record | {"statistic": test.statistic, "p_value": 2 * min(test.p_value, 1 - test.p_value)}
            )
        except Undefined:
            records.append(record | {"statistic": None, "p_value": None})
    return records
