"""What a run's fits chose and learnt, refit by refit."""

import pandas as pd

from ...analyzers.run_record import RunRecord
from ...core.formats import percent
from ...feeds.calendar import stamp_text
from ...signals.walk.tuning import CHOSEN, SCORE
from .. import charts
from ..page import Chart, PageItem, Table

MOST_NOTES = 6
MOST_LINES = len(charts.PALETTE)
MOST_ROWS = 200
MOST_VALUES = 4


def learnt_blocks(record: RunRecord) -> list[PageItem | None]:
    fits, learnt = record.forecasts.fits, record.forecasts.learnt
    chosen = fits[[name for name in fits if name.startswith(CHOSEN)]]
    chosen = chosen.rename(columns=lambda name: name.removeprefix(CHOSEN))
    numbers = chosen.select_dtypes("number") if len(fits) > 1 else {}
    return [
        _choices(chosen),
        *(_choice_chart(name, [*fits["date"], record.market.dates[-1]], chosen[name]) for name in numbers),
        *(
            _series_chart(name, learnt[name])
            for name in list(learnt)[:MOST_NOTES]
            if learnt[name].count().any()
        ),
        _refits(fits),
    ]


def _choices(chosen: pd.DataFrame) -> Table | None:
    rows = []
    for name, column in chosen.items():
        shares = column.map(_cell).value_counts(normalize=True)[:MOST_VALUES]
        often = ", ".join(f"{value} ({percent(share, 0)})" for value, share in shares.items())
        rows.append([str(name), _cell(column.iloc[-1]), often])
    note = "Each refit chose on its own training window. A choice that jumps about is following noise."
    header = ["Parameter", "Last choice", "Chosen most often"]
    return Table("Tuned parameters", header, rows, note, text_columns=(0, 1, 2)) if rows else None


def _choice_chart(name: str, dates: list[pd.Timestamp], values: pd.Series) -> Chart:
    line = charts.line(name, pd.DatetimeIndex(dates), [*values, values.iloc[-1]], charts.BLUE)
    line["line"]["shape"] = "hv"  # a choice holds until the next
    wide = bool(0 < 100 * values.min() <= values.max())
    return Chart(f"Chosen: {name}", charts.figure([line], y_format=",.4~g", log_y=wide, height=220))


def _series_chart(name: str, table: pd.DataFrame) -> Chart:
    largest = table[table.abs().mean().nlargest(MOST_LINES).index]
    some = f"The {MOST_LINES} largest on average, of {table.shape[1]:,}. " * (table.shape[1] > MOST_LINES)
    if len(table) == 1:
        bars = charts.bars(name, largest.columns, largest.iloc[0], charts.BLUE, across=True)
        figure = charts.figure([bars], x_format=".3~g")
    else:
        lines = [charts.line(str(each), table.index, values) for each, values in largest.items()]
        figure = charts.figure(lines, y_format=".3~g", height=340)
    title = "Importances" if name == "importances" else name
    return Chart(f"{title} at each refit", figure, f"{some}learnt.csv has every value.")


def _refits(fits: pd.DataFrame) -> Table | None:
    """Only where there are choices or texts to read."""
    if SCORE not in fits and fits.select_dtypes(["str", "object"]).empty:
        return None
    shown = fits.drop(columns=["date", "fitted", "failed", "unconverged"]).tail(MOST_ROWS)
    rows = [[stamp_text(fits["date"][at]), *map(_cell, cells)] for at, *cells in shown.itertuples()]
    note = f"The last {MOST_ROWS}. fits.csv has them all." if len(fits) > MOST_ROWS else ""
    texts = [0, *(at for at, kind in enumerate(shown.dtypes, 1) if kind.kind != "f")]
    return Table("Each refit", ["Date", *shown], rows, note, text_columns=texts, folded=True)


def _cell(value: float | str) -> str:
    return value if isinstance(value, str) else "" if pd.isna(value) else f"{value:.6g}"
