"""A screen's report.html."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ..core.formats import counted, number, whole
from ..reports import charts
from ..reports.page import Bullets, Chart, Code, PageItem, Section, Table, Text, Tile, render_page
from .copies import NEAR_COPY
from .findings import QUANTILE_COLUMNS, SURVIVES
from .text import LEADERS, Row, Summary, banner, distinct, leaderboard, leaders, period, short, target

LINES = 6
METHOD = (
    "A formula survives if four tests agree in sign and each passes at 5%, corrected for the number screened "
    "and for how alike they are. They test its rank IC and the return of a long-short portfolio weighted by "
    "its ranks, each as it is and with the market's part taken out. The errors allow for overlapping "
    "returns. A negative IC counts too: trade that formula with a minus sign."
)


def render(summary: Summary, ic: pd.DataFrame, correlations: pd.DataFrame) -> str:
    rows, best = summary["results"], _best(summary)
    kept = distinct(rows)
    tiles = [
        Tile("Formulas", whole(len(rows)), f"{whole(len(kept))} without near copies"),
        Tile(
            "Survivors",
            whole(len(summary["survivors"])),
            f"{whole(sum(row['verdict'] == SURVIVES for row in kept))} without near copies",
        ),
        Tile("Rank IC of the best", number(rows[0]["ic"], 4), short(rows[0]["name"])),
        Tile("Its standard error", number(rows[0]["ic_error"], 4), f"over {counted(rows[0]['bars'], 'bar')}"),
    ]
    note = (
        f"The best {min(LINES, len(_best(summary)))} of {len(rows):,}. A lasting edge gives a straight line."
    )
    running = Chart("Running sum of the rank IC", running_figure(summary, ic), note)
    everything = leaderboard(rows, f"All {counted(len(rows), 'formula')}", folded=True)
    texts = [[*cells, row["formula"]] for cells, row in zip(everything.rows, rows)]
    everything = replace(everything, header=[*everything.header, "Text"], rows=texts, text_columns=(0, 7, 8))
    sections = [
        Section("Ranking", [leaders(summary), Text(METHOD), *([running, _evidence(rows)] if best else [])]),
        Section("Decay and quantiles", _grids(summary, best) if best else []),
        Section("Near copies", _copies(rows, best, correlations)),
        Section("Every formula", [everything]),
        Section("Notes", [Bullets(summary["notes"])] if summary["notes"] else []),
        Section("To repeat this", [Code(summary["command"])]),
    ]
    subtitle = f"{period(summary)} · against {target(summary)}"
    return render_page("Screen of formulas", banner(summary), sections, subtitle=subtitle, tiles=tiles)


def running_figure(summary: Summary, ic: pd.DataFrame) -> charts.Spec:
    """`ic` is dated by each stretch's start, so a sum is of the stretches before."""
    best = _best(summary)[:LINES]
    stretch = summary["bars"] / len(ic)
    sums = [stretch * ic[row["name"]].fillna(0).cumsum().shift(fill_value=0) for row in best]
    return charts.figure([charts.line(name, ic.index, y) for name, y in zip(_labels(best), sums)], height=340)


def _best(summary: Summary) -> list[Row]:
    return [row for row in distinct(summary["results"]) if row["t"] is not None][:LEADERS]


def _labels(rows: Sequence[Row]) -> list[str]:
    """Numbered, since a chart would merge two names that are cut to the same text."""
    return [f"{place}. {short(row['name'], 24)}" for place, row in enumerate(rows, 1)]


def _evidence(rows: Sequence[Row]) -> Chart:
    traces = []
    for name, colour, survives in (("Others", charts.GREY, False), ("Survivors", charts.GREEN, True)):
        if these := [row for row in rows if row["survives"] == survives and row["t"] is not None]:
            x, y = ([row[column] for row in these] for column in ("t", "long_short_t"))
            traces.append(charts.points(name, x, y, colour, labels=[short(row["name"]) for row in these]))
    figure = charts.figure(traces, x_title="t of the rank IC", y_title="t of the long-short return")
    return Chart("Ranks against returns", figure, "Each point is a formula. An edge shows on both axes.")


def _grid(
    title: str, columns: Sequence[object], rows: Sequence[Row], values: object, style: str, note: str
) -> Chart:
    cells = charts.heatmap(columns, _labels(rows), values, style)  # type: ignore[arg-type]
    return Chart(title, charts.figure([cells], height=60 + 24 * len(rows)), note, half=True)


def _grids(summary: Summary, best: Sequence[Row]) -> list[PageItem]:
    table, horizons = pd.DataFrame(best), summary["horizons"]
    decay = table[[f"ic_{horizon}" for horizon in horizons]]
    return [
        _grid("Rank IC by horizon", horizons, best, decay, ".3f", "With the whole return over so many bars."),
        _grid(
            "Return by fifth",
            ["Lowest", 2, 3, 4, "Highest"],
            best,
            1e4 * table[QUANTILE_COLUMNS].astype(float),
            ".1f",
            f"In basis points over {counted(summary['horizon'], 'bar')}, less the mean of all symbols.",
        ),
    ]


def _copies(rows: Sequence[Row], best: Sequence[Row], correlations: pd.DataFrame) -> list[PageItem]:
    families: dict[str, list[str]] = {}
    for row in rows:
        if row["copy_of"] is not None:
            copy = f"{short(row['name'])} ({number(row['copy_correlation'])})"
            families.setdefault(row["copy_of"], []).append(copy)
    rule = (
        f"ranks the symbols as a better formula does, with a correlation of at least {NEAR_COPY} either way"
    )
    cells = [
        [short(row["name"]), ", ".join(families[row["name"]])] for row in rows if row["name"] in families
    ]
    title, header = "Formulas with near copies", ["Formula", "Its near copies"]
    blocks: list[PageItem] = [
        Table(title, header, cells, f"A near copy {rule}.", text_columns=(0, 1), folded=len(cells) > LEADERS)
        if cells
        else Text(f"There is no near copy: none {rule}.")
    ]
    if len(best) > 1:
        names = [row["name"] for row in best]
        alike = correlations.loc[names, names]
        grid = _grid("Rank correlation of the best", range(1, len(best) + 1), best, alike, ".2f", "")
        blocks.insert(0, replace(grid, half=False))
    return blocks
