"""Was a finished run skill or luck, and did it pay? The figures, and the verdict drawn from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .forecasts.leaks import Leak, checked_columns, find_leak, implausible_profit, longer_returns
from .forecasts.scoring import Scores, score_forecasts
from .named_statistics import NamedStatistics
from .returns.luck import DRAWS, Band, luck_p_value, no_skill_band
from .returns.performance import Figures, headline
from .returns.scenarios import Scenarios
from .returns.sharpe import probabilistic_sharpe, sharpe_interval
from .run_record import RunRecord
from .significance import Undefined
from .verdict import Verdict, conclude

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
    """`cost_sweep` maps a cost in basis points to the total return. `band` is None without a luck test."""

    statistics: NamedStatistics
    scores: Scores
    scenarios: dict[str, Figures]
    cost_sweep: dict[float, float]
    band: Band | None
    leak: Leak | None
    verdict: Verdict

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
            "forecast_quality": self.scores.summary(),
            "undefined": self.reasons,
        }


def analyze(record: RunRecord) -> RunAnalysis:
    found, seed = NamedStatistics(), record.settings.get("seed", 0)
    reruns = Scenarios(record.ledger, record.equal_weights)
    band = _test_luck(record, reruns, found, seed)
    excess = record.ledger.returns - record.ledger.cash_returns
    with found.measuring("sharpe_low", "sharpe_high") as values:
        values += sharpe_interval(excess, record.bars_per_year, seed)
    with found.measuring("probabilistic_sharpe") as values:
        values.append(probabilistic_sharpe(excess))
    with found.measuring("matched_benchmark_return") as values:
        values.append(reruns.benchmark_growth - 1)
    with found.measuring("break_even_bps") as values:
        values.append(reruns.break_even_bps())
    for name, value in record.metrics["strategy"].items():
        if value is None:
            found.reasons[name] = WHY_UNDEFINED.get(name, "the period is too short")

    ledgers = {"before_costs": reruns.before_costs, "after_costs": record.ledger}
    scenarios = {
        name: headline(ledger.equity, record.market.dates, record.bars_per_year, record.terms.risk_free)
        for name, ledger in (ledgers | {"one_bar_late": reruns.one_bar_late}).items()
    }
    sweep = {bps: growth - 1 for bps, growth in reruns.sweep().items() if np.isfinite(growth)}
    scores = score_forecasts(record.forecasts, record.realized, record.market.bars, record.dataset.bars)
    leak = _forecast_leak(record) or implausible_profit(reruns.active)
    verdict = conclude(record, found, scenarios, leak)
    return RunAnalysis(found, scores, scenarios, sweep, band, leak, verdict)


def _test_luck(record: RunRecord, reruns: Scenarios, found: NamedStatistics, seed: int) -> Band | None:
    band = None
    with found.measuring("luck_p_value", "no_skill_low", "no_skill_median", "no_skill_high") as values:
        if not record.metrics["strategy"]["trades"]:
            raise Undefined("there were no trades")
        values.append(luck_p_value(reruns.active, seed))
        band = no_skill_band(record.ledger.returns, reruns.active, seed)
        values += band.low[-1] - 1, band.median[-1] - 1, band.high[-1] - 1
    return band


def _forecast_leak(record: RunRecord) -> Leak | None:
    bars, horizon = record.market.bars, record.forecasts.horizon
    columns = checked_columns(*bars.close.shape)
    following = np.roll(bars.returns[:, columns], -1, axis=0)
    following[-1] = np.nan
    if (record.scored_only or record.market.fill == "same-open") and "open" in bars.fields:
        # Such a signal is allowed to know the gap.
        following[:-1] = np.log(bars.close[1:, columns] / bars.open[1:, columns])
    realized = {1: following} | {span: longer_returns(following, span) for span in {horizon, 21} - {1}}
    return find_leak(record.forecasts.value[:, columns], realized, bars.symbols[columns])
