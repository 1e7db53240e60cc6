"""Was a finished run skill or luck, and did it pay? The figures, and the verdict drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..feeds.side_inputs.factors import Factors
from ..signals.walk.forecast_table import too_late
from .forecasts.leaks import Leak, find_leak, implausible_profit
from .forecasts.scoring import Scores, score_forecasts
from .forecasts.ties import tied_share
from .named_statistics import NamedStatistics
from .returns.attribution import Attribution, attribute
from .returns.capacity import Capacity, capacity
from .returns.luck import DRAWS, Band, luck_p_value, no_skill_band
from .returns.performance import Figures, headline
from .returns.scenarios import Scenarios
from .returns.sharpe import probabilistic_sharpe, sharpe_interval
from .returns.styles import FEWEST_SYMBOLS, style_returns
from .returns.track import Track
from .run_record import RunRecord
from .significance import MIN_BARS, Undefined
from .verdict import Verdict, conclude
lazy from .returns.risk_forecast import forecast_and_realized, volatility_figures

PROMISING = 0.25  # a luck p-value at which a user starts to believe, and a probe is worth two more fits
WHY_UNDEFINED = {
    "cagr": "the period is too short",
    "volatility": "it needs two returns",
    "sharpe": "the returns do not vary",
    "sortino": "the returns do not vary, or none is a loss",
    "calmar": "there is no drawdown, or the period is too short",
    "alpha": "the benchmark's returns do not vary",
    "beta": "the benchmark's returns do not vary",
    "hit_rate": "no forecast other than zero has a later return other than zero",
}


@dataclass
class RunAnalysis:
    """`cost_sweep` maps a cost in basis points to the total return. `band` is None without a luck test.

    `risk` sums up `risk_series`, which is from `forecast_and_realized`, in a run that used the risk model.
    """

    statistics: NamedStatistics
    scores: Scores
    scenarios: dict[str, Figures]
    cost_sweep: dict[float, float]
    band: Band | None
    track: Track
    attribution: Attribution | None
    leak: Leak | None
    verdict: Verdict
    capacity: Capacity | None
    risk: dict[str, float] | None
    risk_series: np.ndarray | None
    rule_counts: dict[str, int]

    @property
    def reasons(self) -> dict[str, str]:
        """Why each undefined figure is so."""
        return self.statistics.reasons | self.scores.statistics.reasons

    def summary(self) -> dict[str, Any]:
        return {
            "headline": self.verdict.headline,
            "verdict": self.verdict.sentences,
            "skill": self.verdict.skill,
            "implausible": self.leak,
            **self.statistics.values,
            "luck_draws": DRAWS,
            "scenarios": self.scenarios,
            "cost_sweep": [{"bps": bps, "total_return": total} for bps, total in self.cost_sweep.items()],
            "capacity": self.capacity and self.capacity.summary(),
            "risk": self.risk,
            "rule_counts": self.rule_counts,
            "attribution": self.attribution and self.attribution.summary(),
            "forecast_quality": self.scores.summary(),
            "undefined": self.reasons,
        }


def analyze(record: RunRecord, probe: Callable[[], Leak | None] = lambda: None) -> RunAnalysis:
    """`probe` tries the signal itself for look-ahead."""
    found, seed = NamedStatistics(), record.settings.get("seed", 0)
    reruns = Scenarios(record.ledger, record.equal_weights)
    track, band = reruns.track, _test_luck(record, reruns, found, seed)
    excess = record.ledger.returns - record.ledger.cash_returns
    with found.measuring("sharpe_low", "sharpe_high") as values:
        values += sharpe_interval(excess, record.bars_per_year, seed)
    with found.measuring("probabilistic_sharpe") as values:
        values.append(probabilistic_sharpe(excess))
    with found.measuring("matched_benchmark_return", "market_exposure") as values:
        values += reruns.benchmark_growth - 1, track.market_exposure.sum() / max(len(track.returns), 1)
    with found.measuring("tied_share") as values:
        values.append(_tied_share(record))
    with found.measuring("break_even_bps") as values:
        values.append(reruns.break_even_bps())
    for name, value in record.metrics["strategy"].items():
        if value is None:
            found.reasons[name] = WHY_UNDEFINED.get(name, "the period is too short")

    ledgers = {
        "before_costs": reruns.before_costs,
        "after_costs": record.ledger,
        "same_close": reruns.same_close.ledger,
        "one_bar_late": reruns.one_bar_late,
    }
    scenarios = {
        name: headline(ledger.equity, record.market.dates, record.bars_per_year, record.terms.risk_free)
        for name, ledger in ledgers.items()
    }
    sweep = {bps: growth - 1 for bps, growth in reruns.sweep().items() if np.isfinite(growth)}
    scores = score_forecasts(record.forecasts, record.realized, record.market.bars, record.dataset.bars)
    year, series = record.bars_per_year, _risk_series(record)
    attribution = _unless_undefined(
        found, "attribution", lambda: attribute(track, record.factors or _styles(record, track), year, seed)
    )
    size = _unless_undefined(found, "capacity", lambda: capacity(reruns))
    risk = None
    if series is None:
        found.reasons["risk"] = "the run did not use the risk model"
    else:
        risk = _unless_undefined(found, "risk", lambda: volatility_figures(series, year))
    knows_gap = record.scored_only or record.market.fill == "same-open"
    seen = min(record.forecasts.seen, max(len(record.market) - 2, 0))  # in pretraining
    leak = (
        find_leak(record.forecasts.value[seen:], record.market.bars[seen:], record.bars_per_year, knows_gap)
        or implausible_profit(track.after(seen).active, record.bars_per_year)
        or (probe() if (found["luck_p_value"] or 1) <= PROMISING else None)
    )
    verdict = conclude(record, found, scenarios, attribution, leak, size, track)
    return RunAnalysis(
        found, scores, scenarios, sweep, band, track, attribution, leak, verdict, size, risk, series,
        record.rule_counts,
    )  # fmt: skip


def _unless_undefined[T](found: NamedStatistics, name: str, measure: Callable[[], T]) -> T | None:
    try:
        return measure()
    except Undefined as reason:
        found.reasons[name] = str(reason)
        return None


def _risk_series(record: RunRecord) -> np.ndarray | None:
    if (trader := record.trader) is None or not trader.used_risk:
        return None
    return forecast_and_realized(record.ledger, lambda row: trader.risk(row, record.forecasts))


def _test_luck(record: RunRecord, reruns: Scenarios, found: NamedStatistics, seed: int) -> Band | None:
    band, seen = None, record.forecasts.seen

    def unseen_active(track: Track) -> np.ndarray:
        """A pretrained model may have read the earlier dates."""
        if seen and len(track.returns) - seen < MIN_BARS:
            raise Undefined(too_late(record.forecasts.trained_until))
        return track.after(seen).active

    with found.measuring("luck_p_value", "no_skill_low", "no_skill_median", "no_skill_high") as values:
        if not record.metrics["strategy"]["trades"]:
            raise Undefined("there were no trades")
        values.append(luck_p_value(active := unseen_active(reruns.track), seed))
        band = no_skill_band(record.ledger.returns, np.r_[np.zeros(seen), active], seed)
        values += band.low[-1] - 1, band.median[-1] - 1, band.high[-1] - 1
    with found.measuring("same_close_luck_p_value") as values:
        values.append(luck_p_value(unseen_active(reruns.same_close.track), seed))
    return band


def _styles(record: RunRecord, track: Track) -> Factors:
    if len(record.market.symbols) < FEWEST_SYMBOLS:
        raise Undefined(f"styles need {FEWEST_SYMBOLS} symbols; --factors takes factors of your own")
    styles = style_returns(record.dataset.bars, record.market, record.bars_per_year)
    return Factors("styles", {"market": track.market - track.cash} | styles)


def _tied_share(record: RunRecord) -> float:
    if not record.ranks:
        raise Undefined("the rule does not rank")
    values = record.forecasts.value
    return tied_share(
        np.abs(values) if record.settings.get("rank") == "absolute" else values, record.ledger.targets
    )
