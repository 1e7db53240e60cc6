"""How long forecasts stay good: their rank IC over other horizons than their own."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...feeds.bars import Bars
from ...signals.inputs.labels import Label
from ...signals.kernels.percentiles import percentiles
from ..significance import Undefined
from .ranks import QUANTILES, RankQuality, ranking

HORIZONS = (1, 2, 5, 10, 21)


def ic_by_horizon(
    forecasts: np.ndarray, bars: Bars, label: Label, own: RankQuality
) -> dict[int, float | None]:
    """Ranked as the forecasts' `own` horizon was. None where the period is too short."""
    found: dict[int, float | None] = dict.fromkeys(sorted({*HORIZONS, label.horizon}))
    found[label.horizon] = float(own.ic.mean())
    places = percentiles(forecasts) - 0.5 if own.across_symbols else forecasts
    for horizon in found.keys() - {label.horizon}:
        with suppress(Undefined):
            if own.across_symbols:  # every kind of label has the order of the returns
                found[horizon] = _across(places, Label("return", horizon, label.skip).values(bars))
            else:
                found[horizon] = float(
                    ranking(forecasts, replace(label, horizon=horizon).values(bars)).ic.mean()
                )
    return found


def _across(places: np.ndarray, returns: np.ndarray) -> float | None:
    """The forecasts' centred `places` are ranked again only on the bars where a return is missing."""
    unranked = np.isnan(places)
    fewer = np.flatnonzero((np.isnan(returns) > unranked).any(axis=1))
    returns[unranked] = np.nan
    missing, ours, theirs = np.isnan(returns), places.copy(), percentiles(returns) - 0.5
    ours[fewer] = percentiles(np.where(missing[fewer], np.nan, places[fewer])) - 0.5
    ours[missing] = theirs[missing] = 0.0
    spreads = np.vecdot(ours, ours) * np.vecdot(theirs, theirs)
    scored = (spreads > 0) & (missing.sum(axis=1) <= places.shape[1] - QUANTILES)
    return (
        float(np.mean(np.vecdot(ours, theirs)[scored] / np.sqrt(spreads[scored]))) if scored.any() else None
    )
