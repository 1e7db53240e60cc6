"""The chart and the table of drawdowns, for every page that has equity."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..analyzers.returns.drawdowns import below_peak
from ..core.formats import percent, whole
from . import charts
from .page import Chart, Table

HEADER = ["Depth", "Peak", "Trough", "Recovery", "Bars down", "Bars back"]


def drawdown_chart(dates: pd.DatetimeIndex, curves: Sequence[tuple[str, np.ndarray, str]]) -> Chart:
    """`curves` are a name, equity and a colour. The first is drawn boldest."""
    lines: list[charts.Spec] = []
    troughs = []
    for name, equity, colour in curves:
        falls = below_peak(equity)
        lines.append(charts.line(name, dates, falls, colour, width=1 if lines else 1.8))
        if falls[row := int(np.nan_to_num(falls).argmin())] < 0:
            troughs.append(charts.mark(lines[-1], "at its deepest", dates[row], falls[row], percent))
    figure = charts.figure([*lines, *troughs], y_format=".0%", height=260)
    return Chart("Drawdown", figure, "The fall from the highest value so far. A dot marks the deepest.")


def drawdown_cells(found: Mapping[str, Any]) -> list[str]:
    back = "" if found["recovery"] is None else whole(found["bars_to_recovery"])
    dates = found["peak"], found["trough"], found["recovery"] or "not yet"
    return [percent(found["depth"]), *dates, whole(found["bars_to_trough"]), back]


def drawdown_table(found: Sequence[Mapping[str, Any]], title: str = "The worst drawdowns") -> Table | None:
    return Table(title, HEADER, [drawdown_cells(each) for each in found], text_columns=()) if found else None
