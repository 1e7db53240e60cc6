"""A study's report.html."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ...core.formats import counted, number, p_value, percent
from .. import charts
from ..drawdowns import drawdown_chart, drawdown_table
from ..page import Bullets, Chart, Code, Link, PageItem, Section, Table, Text, Tile, render_page
from .maps import setting_blocks
from .text import (
    PBO_READING,
    Summary,
    banner,
    deflated_reading,
    failures_table,
    leaderboard,
    spa_reading,
    subtitle,
    tests_table,
)

LISTED = 1000  # variants
MOST_SYMBOLS = 30
HEADLINE = {"total_return": percent, "cagr": percent, "sharpe": number, "max_drawdown": percent}
HEADLINE_NAMES = ["Return", "CAGR", "Sharpe", "Drawdown"]


def render(
    summary: Summary,
    listed: Sequence[Summary],
    settings: pd.DataFrame,
    sharpe: pd.Series,
    curves: pd.DataFrame,
    ranks: np.ndarray | None,
) -> str:
    """`listed` are the leaderboard's rows. `settings` and `sharpe` have a row for each variant.

    `ranks` come from the test for overfitting.
    """
    own_report = Link(
        f"The full report of the best, variant {summary['best']['variant']}", "best/report.html"
    )
    best = [leaderboard(summary, listed), own_report, *_spread(summary, listed, sharpe.dropna())]
    depends = [*setting_blocks(settings[summary["varied"]], sharpe), *_seeds(summary)]
    sections = [
        Section("Which is best", best),
        Section("Its equity and risk", _equity(summary, curves)),
        Section("Skill or luck", [tests_table(summary), *_overfitting(ranks), *_forecast_tests(summary)]),
        Section("What choosing would have earned", _selection(summary, curves)),
        Section("What it depends on", [*depends, *_periods(summary), *_costs(summary), *_symbols(summary)]),
        Section("Failures", [failures_table(summary)] if summary["failed"] else []),
        Section("Notes", [Bullets(summary["notes"])] if summary["notes"] else []),
        Section("Repeat it", _repeat(summary)),
    ]
    return render_page(
        summary["title"], banner(summary), sections, subtitle=subtitle(summary), tiles=_tiles(summary)
    )


def _tiles(summary: Summary) -> list[Tile]:
    chosen, benchmark = summary["selection"] or {}, summary["benchmark"]
    return [
        Tile("Variants", f"{summary['variants']:,}", f"{summary['distinct']:,} distinct"),
        Tile(
            "Best Sharpe ratio",
            number(summary["best"]["sharpe"]),
            f"{benchmark['name']}: {number(benchmark['sharpe'])}",
        ),
        Tile("Deflated Sharpe ratio", percent(summary["deflated_sharpe"]), deflated_reading(summary)),
        Tile("Overfitting", percent(summary["pbo"], 0), PBO_READING),
        Tile("SPA p-value", p_value(summary["spa_p_value"]), spa_reading(summary)),
        Tile("Chosen on the past", number(chosen.get("sharpe")), "Sharpe ratio"),
    ]


def equity_figure(summary: Summary, curves: pd.DataFrame) -> charts.Spec:
    """The growth of 1 in each of `curves`, from the first date that they all have."""
    looks = {
        "benchmark": (summary["benchmark"]["name"], charts.GREY),
        "best": ("Best in hindsight", charts.BLUE),
        "selection": ("Chosen on the past", charts.ORANGE),
    }
    growth = curves if len(curves.dropna()) else curves.drop(columns="benchmark")  # it ended too soon
    growth = growth.loc[growth.dropna().index[0] :]
    growth = growth / growth.iloc[0]
    lines = [
        charts.line(looks[name][0], growth.index, curve, looks[name][1]) for name, curve in growth.items()
    ]
    return charts.figure(lines, y_format=",.4~g", log_y=True, height=340)


def _equity(summary: Summary, curves: pd.DataFrame) -> list[PageItem | None]:
    falling = [
        ("Best in hindsight", curves["best"].to_numpy(), charts.BLUE),
        (summary["benchmark"]["name"], curves["benchmark"].to_numpy(), charts.GREY),
    ]
    return [
        Chart("Growth of 1, after costs", equity_figure(summary, curves[["best", "benchmark"]])),
        drawdown_chart(curves.index, falling),
        drawdown_table(summary["best"]["drawdowns"], "The best variant's worst drawdowns"),
    ]


def _spread(summary: Summary, listed: Sequence[Summary], sharpe: pd.Series) -> list[PageItem]:
    if sharpe.nunique() < 5:
        return []
    named = [row for row in listed if row["sharpe"] is not None]
    places = sharpe.rank(ascending=False, method="first")
    labels = [f"Variant {row['variant']}: {row['label']}" for row in named]
    variants = [row["variant"] for row in named]
    lines = [charts.points("Variants", places[variants], sharpe[variants], labels=labels, size=7)]
    note = "Each point is a variant; hover to see which."
    if len(rest := sharpe.drop(variants).sort_values(ascending=False)):
        lines.append(charts.line("The rest", places[rest.index], rest, charts.FAINT) | {"hoverinfo": "skip"})
        note += f" The line has the other {len(rest):,}."
    if (level := summary["benchmark"]["sharpe"]) is not None:
        lines.append(
            charts.line(
                summary["benchmark"]["name"], [1, len(sharpe)], [level, level], charts.GREY, dash="dash"
            )
        )
    figure = charts.figure(lines, y_format=".2f", x_title="Place by Sharpe ratio", height=260)
    return [Chart("Sharpe ratios of all variants", figure, note)]


def _overfitting(ranks: np.ndarray | None) -> list[PageItem]:
    if ranks is None:
        return []
    shares = np.histogram(ranks, bins=10, range=(0, 1))[0] / len(ranks)
    bars = charts.bars(
        "Splits", [f"{tenth}0-{tenth + 1}0%".replace("00-", "0-") for tenth in range(10)], shares
    )
    bars["marker"]["color"] = [charts.RED] * 5 + [charts.GREEN] * 5
    note = (
        f"The dates are split in half in {len(ranks):,} ways. The best by active returns on one "
        "half is ranked on the other. The red share is the probability of backtest overfitting."
    )
    figure = charts.figure(
        [bars], y_format=".0%", x_title="Rank on the other dates, worst to best", height=260
    )
    return [Chart("Does the leader stay ahead?", figure, note)]


def _forecast_tests(summary: Summary) -> list[PageItem]:
    rows = [
        [
            str(test["signal"]),
            str(test["rival"] or "the best constant"),
            test["loss"],
            number(test["statistic"], signed=True),
            p_value(test["p_value"]),
        ]
        for test in summary["forecast_tests"]
    ]
    header = ["Signal", "Against", "Loss", "Statistic", "p-value"]
    note = (
        "Diebold-Mariano tests on the model of each signal's best variant. A positive statistic favours the "
        "first. The p-values are two-sided, and do not allow for the number tried."
    )
    return [Table("Whose forecasts are better?", header, rows, note, text_columns=(0, 1, 2))] if rows else []


def _headline(figures: Summary) -> list[str]:
    return [show(figures[name]) for name, show in HEADLINE.items()]


def _selection(summary: Summary, curves: pd.DataFrame) -> list[PageItem]:
    chosen = summary["selection"]
    if chosen is None:
        return [Text(f"There is no walk-forward selection, because {summary['undefined']['selection']}.")]
    rows = [
        ["Chosen on the past", *_headline(chosen)],
        ["Best in hindsight", *_headline(chosen["best"])],
        [summary["benchmark"]["name"], *_headline(chosen["benchmark"])],
    ]
    note = (
        f"At each of {counted(chosen['choices'], 'date')} the account takes the variant with the best "
        f"Sharpe ratio so far. It changed variant {counted(chosen['switches'], 'time')}, and those trades "
        f"cost {percent(chosen['switch_costs'], 2)} of equity in all. selection.csv lists the choices."
    )
    return [
        Chart(f"Growth of 1 from {chosen['start']}", equity_figure(summary, curves)),
        Table("Over the same dates", ["", *HEADLINE_NAMES], rows, note),
    ]


def _seeds(summary: Summary) -> list[PageItem]:
    rows = [
        [
            row["label"] or "all",
            str(row["seeds"]),
            *(number(row[name]) for name in ("lowest", "median", "highest")),
        ]
        for row in summary["over_seeds"]
    ]
    note = (
        "The leading variants' Sharpe ratios when only the seed changes. Expect the median, not the highest."
    )
    header = ["Settings", "Seeds", "Lowest", "Median", "Highest"]
    return [Table("Spread over seeds", header, rows, note)] if rows else []


def _periods(summary: Summary) -> list[PageItem]:
    header = ["Best", "Median variant", summary["benchmark"]["name"]]

    def table(
        title: str, first: str, rows: list[Summary], show: Callable[..., str], full: float, note: str
    ) -> list[PageItem]:
        values = [[row[name] for name in ("best", "median", "benchmark")] for row in rows]
        cells = [[str(row[first.lower()]), *map(show, each)] for row, each in zip(rows, values)]
        shades = [[0.0, *(float(np.clip((value or 0) / full, -1, 1)) for value in each)] for each in values]
        known = {(at, 1): each[0] for at, each in enumerate(values) if each[0] is not None}
        worst = sorted(known, key=known.__getitem__)[:1]
        note += f" The best variant's worst {first.lower()} is outlined."
        table = Table(title, [first, *header], cells, note, half=True, shades=shades, marked=worst)
        return [table] if rows else []

    regimes = "Thirds of the bars, by the benchmark's volatility over the 21 bars before."
    return [
        *table(
            "Return by year", "Year", summary["by_year"], percent, 0.5, "The first and last may be partial."
        ),
        *table("Sharpe ratio by volatility regime", "Regime", summary["by_regime"], number, 2, regimes),
    ]


def _costs(summary: Summary) -> list[PageItem]:
    rows = [[f"{row['multiple']:g}x", f"{row['bps']:g}", *_headline(row)] for row in summary["by_cost"]]
    note = "Borrowing and financing costs are scaled too."
    return (
        [Table("The best variant by cost", ["Costs", "bp a trade", *HEADLINE_NAMES], rows, note)]
        if rows
        else []
    )


def _symbols(summary: Summary) -> list[PageItem]:
    rows, whole = summary["without_symbol"], summary["best"]["sharpe"]
    if not rows or whole is None:
        return []
    changes = pd.Series({row["symbol"]: row["sharpe"] for row in rows}, dtype=float).dropna() - whole
    if changes.empty:
        return []
    shown = changes[changes.abs().nlargest(MOST_SYMBOLS).index].sort_values()
    figure = charts.figure([charts.bars("Change", shown.index, shown)], y_format=".2f")
    note = (
        f"The change in the best variant's Sharpe ratio of {number(whole)} when one symbol is left out of "
        f"the ranking. It is lowest without {changes.idxmin()}, at {number(whole + changes.min())}."
    )
    if len(changes) > len(shown):
        note += f" These are the {len(shown)} largest changes of {len(changes):,}."
    if len(rows) < summary["symbols"]:
        note += f" Of {summary['symbols']:,} symbols, the {len(rows):,} that gained or lost most were tried."
    return [Chart("Leaving out each symbol", figure, note)]


def _repeat(summary: Summary) -> list[PageItem]:
    best = summary["best"]
    return [
        Text(
            "The best variant was run again through Cerebro, and its fills replayed through Backtrader's own "
            f"broker: equity differs by at most {best['verified_difference']:.1e} of its value. Its "
            "report is in the folder best. This command repeats it, and results.csv has one for each row:"
        ),
        Code(best["command"]),
        Text("In this folder, this repeats the whole study:"),
        Code("nextbar study config.toml"),
    ]
