"""A run's facts and figures as formatted text, shared by the terminal, the page and the notebook."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from ...analyzers.analysis import RunAnalysis
from ...analyzers.returns.performance import Figures
from ...analyzers.run_record import RunRecord
from ...core.formats import counted, number, p_value, percent, significant, whole
from ...feeds.calendar import stamp_text
from ...strategies.accounting import STATUSES
from ...strategies.stops import STOPS
from ..page import Banner, Table

METRICS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "final_equity": ("Final equity", whole),
    "total_return": ("Total return", percent),
    "cagr": ("CAGR", percent),
    "volatility": ("Volatility", percent),
    "sharpe": ("Sharpe", number),
    "sortino": ("Sortino", number),
    "calmar": ("Calmar", number),
    "max_drawdown": ("Max drawdown", percent),
    "alpha": ("Alpha", percent),
    "beta": ("Beta", number),
    "turnover": ("Turnover a year", partial(number, decimals=1)),
    "exposure": ("Gross exposure", percent),
    "net_exposure": ("Net exposure", percent),
    "costs_paid": ("Costs paid", whole),
}
SCENARIOS = {
    "before_costs": "Before costs",
    "after_costs": "After costs",
    "same_close": "At the same close",
    "one_bar_late": "One bar late",
}
FILLS = {
    "next-open": "at the next bar's open",
    "next-close": "at the next bar's close",
    "close": "at the signal's own close, which is optimistic",
    "same-open": "at the open that the signal reads, which is optimistic",
}
LEAD_COST = "Cost that ends its lead"
LISTED_FLAGS = 5


def banner(analysis: RunAnalysis) -> Banner:
    headline, sentences, skill, pays = analysis.verdict
    if skill == "implausible":
        return Banner(headline, sentences, "warning")
    return Banner(headline, sentences, "good" if pays and skill in ("strong", "some") else "neutral")


def curve_names(record: RunRecord) -> dict[str, str]:
    names = {"strategy": "Strategy", "equal_weights": "Equal weights", "index": record.index_name or "Index"}
    return {key: names[key] for key in record.curves}


def facts(record: RunRecord) -> dict[str, str]:
    """The data, period, fill and costs."""
    market, terms, strategy = record.market, record.terms, record.metrics["strategy"]
    costs = f"commission {terms.commission_bps:g} bp, slippage {terms.slippage_bps:g} bp"
    costs += f", impact {terms.impact:g} ({whole(strategy['impact_paid'])} paid)" if terms.impact else ""
    costs += f", borrowing {terms.borrow_bps:g} bp a year"
    costs += f", risk-free rate {percent(terms.risk_free, 2)}" if terms.risk_free else ""
    period = f"{market.bars.date_text(0)} to {market.bars.date_text(-1)}"
    stated = {
        "Data": f"{record.dataset.name}, {counted(len(market.symbols), 'symbol')}",
        "Period": f"{period}, {counted(len(market), 'bar')}, {whole(record.bars_per_year)} a year",
        "Fill": f"{market.fill}: {FILLS[market.fill]}",
        "Costs": costs,
        "Orders": _orders(strategy),
    }
    if len(terms.stops):
        stated["Stops"] = _stops(record)
    if counts := record.rule_counts:
        stated["Rule"] = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
    if any((fits := record.fit_counts).values()):
        stated["Fits"] = ", ".join(f"{amount:,} {name}" for name, amount in fits.items())
    if record.ledger.ruined_on is not None:
        stated["Ruin"] = f"equity reached zero on {market.bars.date_text(-1)}, and the run stopped there"
    if record.verified is not None:
        stated["Verified"] = f"equity is within {record.verified:.1e} of Backtrader's own broker on every bar"
    return stated


def _stops(record: RunRecord) -> str:
    statuses = np.take(STATUSES, record.ledger.fills["status"])
    hits = [
        f"{name} {100 * distance:g}% ({counted(int((statuses == name).sum()), 'fill')})"
        for name, distance in zip(STOPS, record.terms.stops)
        if distance > 0
    ]
    where = "inside the bar" if len(record.market.ranges) else "on closes, as there are no highs and lows"
    return f"{', '.join(hits)}; {where}"


def _orders(figures: Figures) -> str:
    trades, in_part, skipped, settled, resumed = (
        int(figures[name] or 0)
        for name in ("trades", "partial_fills", "skipped_orders", "settlements", "resumed_holdings")
    )
    text = f"{trades - in_part:,} filled, {f'{in_part:,} partial, ' if in_part else ''}{skipped:,} skipped"
    if in_part or skipped:
        text += f"; {percent(figures['untraded_share'])} of the value ordered was left untraded"
    if resumed:
        return f"{text}; {counted(settled, 'holding')} settled for lack of prices, {resumed:,} traded again"
    return f"{text}; {counted(settled, 'delisted holding')} settled" if settled else text


def notes(record: RunRecord) -> list[str]:
    flagged = record.flagged
    largest = flagged.loc[flagged["earned"].abs().sort_values(ascending=False).index[:LISTED_FLAGS]]
    lines = [
        f"{bar.symbol} on {stamp_text(bar.date)} is {bar.ratio:.3g} times its previous "
        f"close, which looks like an unadjusted split; the run earned {whole(bar.earned)} on that bar."
        for bar in largest.itertuples()
    ]
    if len(flagged) > LISTED_FLAGS:
        lines.append(f"summary.json lists all {len(flagged):,} such bars.")
    return [*record.notes, *lines]


def metrics_table(record: RunRecord) -> Table:
    names = curve_names(record)
    columns = [record.metrics[key] for key in names]
    rows = [
        [label, *(show(figures[key]) if key in figures else "" for figures in columns)]
        for key, (label, show) in METRICS.items()
    ]
    note = f"Alpha and beta are against {names.get('index', 'equal weights')}."
    return Table("Performance after costs", ["", *names.values()], rows, note, half=True)


def scenarios_table(analysis: RunAnalysis) -> Table:
    columns = [analysis.scenarios[key] for key in SCENARIOS]
    rows = [[METRICS[key][0], *(METRICS[key][1](figures[key]) for figures in columns)] for key in columns[0]]
    return Table("The same decisions on other terms", ["", *SCENARIOS.values()], rows, half=True)


def luck_table(analysis: RunAnalysis) -> Table:
    found = analysis.statistics
    band = f"{percent(found['no_skill_low'])} to {percent(found['no_skill_high'])}"
    interval = f"{number(found['sharpe_low'])} to {number(found['sharpe_high'])}"
    entries = [
        ("luck_p_value", "Luck p-value, before costs", p_value(found["luck_p_value"])),
        ("no_skill_low", "No-skill return, 5% to 95%", band),
        ("market_exposure", "Market exposure of its benchmark", percent(found["market_exposure"], 0)),
        ("matched_benchmark_return", "Return of that benchmark", percent(found["matched_benchmark_return"])),
        ("sharpe_low", "Sharpe, 95% interval", interval),
        ("probabilistic_sharpe", "Probabilistic Sharpe (above 0)", percent(found["probabilistic_sharpe"])),
        ("break_even_bps", LEAD_COST, f"{number(found['break_even_bps'], 1)} bp"),
    ]
    rows = [[label, "n/a" if key in found.reasons else text] for key, label, text in entries]
    note = _why({label: found.reasons.get(key) for key, label, _ in entries})
    return Table("Skill or luck", [], rows, note, half=True)


def attribution_table(analysis: RunAnalysis) -> Table | None:
    if (found := analysis.attribution) is None:
        return None
    left = found.statistics
    rows = [
        [name, number(loading), number(found.t_statistics[name], 1), percent(found.contributions[name])]
        for name, loading in found.loadings.items()
    ]
    rows.append(["Alpha", "", number(left["alpha_t_statistic"], 1), percent(left["alpha"])])
    note = (
        f"Before costs. The factors explain {percent(left['r2'], 0)} of the variance over "
        f"{counted(found.bars, 'bar')}. The alpha's luck p-value is {p_value(left['luck_p_value'])}."
    )
    return Table("Where the return came from", ["", "Loading", "t", "Return a year"], rows, note, half=True)


def forecast_table(record: RunRecord, analysis: RunAnalysis) -> Table:
    found = analysis.scores.statistics
    values = found.values | {"hit_rate": record.metrics["strategy"]["hit_rate"]}
    rate, fine = partial(percent, decimals=2), partial(number, decimals=3)
    # The label, the figure and its format, and the p-value.
    entries: list[tuple[str, str, Callable[[float | None], str], str]] = [
        ("Hit rate (against one direction)", "hit_rate", rate, "binomial_p_value"),
        ('Always saying "up"', "always_up_rate", rate, ""),
        ("Pesaran-Timmermann", "pesaran_timmermann", number, "pesaran_timmermann_p_value"),
        ("Rank IC", "rank_ic", partial(number, decimals=4), "rank_ic_p_value"),
    ]
    if record.forecasts.kind == "return":
        entries += [
            ("Squared residuals", "squared_residuals", significant, ""),
            ("Forecasting zero", "squared_residuals_zero", significant, ""),
            ("R² (tested against a constant)", "r2", rate, "r2_p_value"),
        ]
    entries += [
        ("Class accuracy", "accuracy", rate, ""),
        ("Always the commonest class", "commonest_class_share", rate, ""),
        ("Volatility QLIKE", "qlike", fine, "qlike_p_value"),
        ("Trailing variance", "qlike_trailing", fine, ""),
    ]
    rows, reasons = [], {}
    for label, key, show, test in entries:
        if key in values:
            rows.append([label, show(values[key]), p_value(values[test]) if test else ""])
            reasons[label] = analysis.reasons.get(key) or analysis.reasons.get(test)
    target = record.forecasts.label
    title = f"Forecasts of the next {'bar' if target.horizon == 1 else counted(target.horizon, 'bar')}"
    title += f", after skipping {target.skip}" if target.skip else ""
    title += {"excess": ", as excess returns", "rank": ", as ranks", "zscore": ", as z-scores"}.get(
        target.kind, ""
    )
    note = _why(reasons)
    if decay := {bars: ic for bars, ic in analysis.scores.ic_by_horizon.items() if ic is not None}:
        listed = ", ".join(f"{bars}: {number(ic, 4)}" for bars, ic in decay.items())
        note += f" Rank IC by horizon in bars: {listed}."
    if str(record.settings.get("rule")).lower() in ("b", "bottom", "bottom-top"):
        note += " This rule bets against the forecasts, so p-values near 1 are in its favour."
    return Table(title, ["", "Value", "p-value"], rows, note.strip(), half=True)


def confusion_table(analysis: RunAnalysis) -> Table | None:
    confusion = analysis.scores.confusion
    if confusion is None:
        return None
    edges = [f"{edge * 100:g}%" for edge in confusion.edges]
    between = [f"{low} to {high}" for low, high in pairwise(edges)]
    classes = [f"≤ {edges[0]}", *between, f"> {edges[-1]}"] if edges else ["all"]
    rows = [
        [name, *map(whole, counts), percent(accuracy)]
        for name, counts, accuracy in zip(classes, confusion.counts.tolist(), confusion.class_accuracy())
    ]
    return Table("Actual (rows) against predicted class", ["", *classes, "Right"], rows, half=True)


def _why(reasons: dict[str, str | None]) -> str:
    """One sentence for each reason that a figure is missing."""
    labels: dict[str, list[str]] = {}
    for label, reason in reasons.items():
        if reason:
            labels.setdefault(reason, []).append(label.split(",")[0].split(" (")[0])
    return " ".join(f"{', '.join(names)}: n/a because {reason}." for reason, names in labels.items())
