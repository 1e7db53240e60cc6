"""Every statistic that applies to a run's forecasts, whatever was traded."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...feeds.bars import Bars
from ...signals.inputs.labels import Label
from ...signals.inputs.targets import realized_returns
from ...signals.walk.forecast_table import ForecastTable
from ..named_statistics import NamedStatistics
from ..significance import MIN_BARS, NOTHING_TO_SCORE, Undefined, bar_totals, mean_test
from . import accuracy
from .decay import ic_by_horizon
from .ranks import RankQuality, ranking

VARIANCE_WINDOW = 252


@dataclass
class Scores:
    label: Label = field(default_factory=Label)
    statistics: NamedStatistics = field(default_factory=NamedStatistics)
    ranking: RankQuality | None = None
    confusion: accuracy.Confusion | None = None
    ic_by_horizon: dict[int, float | None] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"label": asdict(self.label), **self.statistics.values}
        if self.ranking:
            summary["ranked"] = "across symbols" if self.ranking.across_symbols else "over time"
            returns = self.ranking.quantile_returns.tolist()
            summary["quantile_returns"] = [None if np.isnan(value) else value for value in returns]
            summary["rank_ic_by_horizon"] = {str(bars): ic for bars, ic in self.ic_by_horizon.items()}
        if self.confusion:
            summary["class_edges"] = list(self.confusion.edges)
            summary["confusion"] = self.confusion.counts.tolist()
            summary["class_accuracy"] = self.confusion.class_accuracy()
        return summary


def score_forecasts(forecasts: ForecastTable, realized: np.ndarray, period: Bars, history: Bars) -> Scores:
    """`realized` has the labels on the rows of `period`. `history` also has the bars before them."""
    scores = Scores(label := forecasts.label)
    pair, horizon, found = (forecasts.value, realized), forecasts.horizon, scores.statistics
    with found.measuring("always_up_rate") as values:
        values.append(accuracy.always_up_rate(*pair))
    with found.measuring("binomial_p_value") as values:
        values.append(accuracy.binomial_test(*pair, horizon))
    with found.measuring("pesaran_timmermann", "pesaran_timmermann_p_value") as values:
        values += accuracy.pesaran_timmermann(*pair, horizon)
    with found.measuring("rank_ic") as values:
        earned = None if label.in_returns else replace(label, kind="excess").values(period)
        scores.ranking = ranking(*pair, earned)
        values.append(scores.ranking.ic.mean())
        scores.ic_by_horizon = ic_by_horizon(forecasts.value, period, label, scores.ranking)
    with found.measuring("rank_ic_p_value") as values:
        if scores.ranking is None:
            raise Undefined(found.reasons["rank_ic"])
        values.append(mean_test(scores.ranking.ic, horizon).p_value)
    _score_errors(forecasts, realized, found)
    _score_classes(forecasts, realized, scores)
    if forecasts.volatility is not None:
        _score_volatility(forecasts.volatility, period, history, found)
    return scores


def _score_errors(forecasts: ForecastTable, realized: np.ndarray, found: NamedStatistics) -> None:
    sums, test = ("squared_residuals", "squared_residuals_zero", "r2"), ("diebold_mariano", "r2_p_value")
    if forecasts.kind != "return":
        found.leave_undefined("the forecasts are scores, not returns", *sums, *test)
        return
    with found.measuring(*sums) as values:
        values += accuracy.squared_errors(forecasts.value, realized)
    with found.measuring(*test) as values:
        values += accuracy.diebold_mariano(forecasts.value, realized, forecasts.horizon)


def _score_classes(forecasts: ForecastTable, realized: np.ndarray, scores: Scores) -> None:
    if forecasts.classes is not None:
        probabilities, edges = forecasts.classes, forecasts.class_edges
    elif forecasts.prob_up is not None:
        probabilities, edges = np.stack([1 - forecasts.prob_up, forecasts.prob_up], axis=2), (0.0,)
    else:
        return
    with scores.statistics.measuring("accuracy", "commonest_class_share") as values:
        scores.confusion = accuracy.confusion(probabilities, edges, realized)
        values += scores.confusion.accuracy(), scores.confusion.commonest_share()


def _score_volatility(volatility: np.ndarray, period: Bars, history: Bars, found: NamedStatistics) -> None:
    """Against the mean squared return of the last year's bars, on the bars where both exist."""
    rows = history.dates.searchsorted(period.dates[0]) + np.arange(len(period))
    trailing = pd.DataFrame(history.returns**2).rolling(VARIANCE_WINDOW, min_periods=MIN_BARS).mean()
    realized = realized_returns(period)
    ours, naive = (accuracy.qlike(v, realized) for v in (volatility**2, trailing.to_numpy()[rows]))
    saved = naive - ours
    known = ~np.isnan(saved)
    with found.measuring("qlike", "qlike_trailing") as values:
        if not known.any():
            raise Undefined(NOTHING_TO_SCORE)
        values += ours[known].mean(), naive[known].mean()
    with found.measuring("qlike_p_value") as values:
        values.append(mean_test(bar_totals(saved)).p_value)
