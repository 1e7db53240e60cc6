"""Plotly figures as plain dicts, which cost nothing to import. `plotly.graph_objects.Figure` takes them.

A `format` is a d3 number format, such as ".0%" or ",.2f". Labels are shown as text, never as markup.
"""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.console import printable

type Spec = dict[str, Any]

BLUE, ORANGE, GREY, GREEN, RED, PURPLE = "#1d5fd1", "#d97a1a", "#5b6472", "#1a8a5a", "#c8403a", "#8250c4"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, "#1593a5", "#8a6d3b", GREY)
SHADE, GRID = "rgba(120,130,150,0.2)", "#e8ebf0"
MAX_POINTS = 3000


def figure(
    traces: Sequence[Spec],
    *,
    y_format: str = "",
    y_title: str = "",
    x_format: str = "",
    x_title: str = "",
    log_y: bool = False,
    height: int = 300,
) -> Spec:
    """Traces on one pair of axes, with a legend if more than one is named."""
    x_axis, y_axis = _axis(x_title, x_format), _axis(y_title, y_format)
    x_axis["showgrid"] = False
    for trace in traces:
        if trace["type"] in ("bar", "heatmap"):  # a symbol may look like a number or a date
            (y_axis if trace.get("orientation") == "h" else x_axis)["type"] = "category"
        if trace["type"] == "heatmap" or trace.get("orientation") == "h":
            y_axis |= {"type": "category", "autorange": "reversed", "showgrid": False, "dtick": 1}
    if log_y:
        y_axis |= {"type": "log", **_log_ticks(traces)}
    named = [trace for trace in traces if trace.get("name") and trace.get("showlegend", True)]
    layout = {
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "font": {"family": "system-ui, 'Liberation Sans', sans-serif", "size": 12, "color": "#39414e"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "hovermode": "x unified" if all(t.get("mode", "").startswith("lines") for t in traces) else "closest",
        "showlegend": len(named) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": x_axis,
        "yaxis": y_axis,
    }
    return {"data": list(traces), "layout": layout}


def line(
    name: str,
    x: Any,
    y: ArrayLike,
    colour: str | None = None,
    *,
    width: float = 1.5,
    dash: str = "solid",
    filled: bool = False,
    markers: bool = False,
) -> Spec:
    """`x` holds dates or numbers. A long line is thinned, keeping its peaks and troughs."""
    values = np.asarray(y, dtype=float)
    kept = thinned(values)
    style = {"width": width, "dash": dash} | ({"color": colour} if colour else {})
    trace = {"type": "scatter", "mode": "lines+markers" if markers or len(values) == 1 else "lines"}
    trace |= {"name": label(name)} | ({"fill": "tozeroy"} if filled else {})
    return trace | {"x": _positions(x, kept), "y": numbers(values[kept]), "line": style}


def band(name: str, x: Any, low: ArrayLike, high: ArrayLike) -> list[Spec]:
    """The two traces of a shaded range. Put them first, so that lines are drawn over them."""
    lower, upper = (line(name, x, edge, SHADE, width=0) | {"legendgroup": "band"} for edge in (low, high))
    return [
        lower | {"showlegend": False},
        upper | {"fill": "tonexty", "fillcolor": SHADE, "legendrank": 2000},
    ]


def bars(
    name: str, labels: Iterable[object], values: ArrayLike, colour: str | None = None, *, across: bool = False
) -> Spec:
    """Without a colour, gains are green and losses red. `across` lays the bars flat, first on top."""
    heights = numbers(values)
    colours = colour or [RED if height is not None and height < 0 else GREEN for height in heights]
    names = [label(text) for text in labels]
    axes = {"x": heights, "y": names, "orientation": "h"} if across else {"x": names, "y": heights}
    return {"type": "bar", "name": label(name), "marker": {"color": colours}, **axes}


def points(
    name: str, x: ArrayLike, y: ArrayLike, colour: str = BLUE, *, labels: Iterable[object] = (), size: int = 8
) -> Spec:
    trace = {"type": "scatter", "mode": "markers", "name": label(name), "x": numbers(x), "y": numbers(y)}
    return trace | {"marker": {"color": colour, "size": size}, "hovertext": [label(text) for text in labels]}


def heatmap(
    columns: Iterable[object], rows: Iterable[object], values: ArrayLike, value_format: str = ".2f"
) -> Spec:
    """A grid of (rows, columns) that is red below zero and green above."""
    return {
        "type": "heatmap",
        "x": [label(text) for text in columns],
        "y": [label(text) for text in rows],
        "z": [numbers(row) for row in np.asarray(values, dtype=float)],
        "zmid": 0,
        "colorscale": [[0, "#e58f8b"], [0.5, "#f7f8fa"], [1, "#6fbf9a"]],
        "showscale": False,
        "texttemplate": f"%{{z:{value_format}}}",
        "hovertemplate": f"%{{y}}, %{{x}}: %{{z:{value_format}}}<extra></extra>",
        "xgap": 1,
        "ygap": 1,
    }


def label(text: object) -> str:
    """Plotly reads tags and entities in labels."""
    return html.escape(printable(text), quote=False)


def numbers(values: ArrayLike) -> list[float | None]:
    """Six significant digits or whole numbers, with gaps where a value is not finite."""
    exact = np.asarray(values, dtype=float)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(5 - np.floor(np.log10(np.abs(exact))), 0, 20)
        rounded = (np.round(exact * scale) / scale).astype(object)
    rounded[~np.isfinite(exact)] = None
    return rounded.tolist()


def thinned(values: np.ndarray) -> np.ndarray:
    """The positions worth drawing: both ends, and the lowest and highest value of each short stretch."""
    if len(values) <= MAX_POINTS:
        return np.arange(len(values))
    width = math.ceil(2 * len(values) / MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    lows, highs = (np.where(np.isnan(stretches), np.inf, side * stretches).argmin(axis=1) for side in (1, -1))
    return np.unique(np.r_[0, starts + lows, starts + highs, len(values) - 1])


def _positions(x: Any, kept: np.ndarray) -> list[Any]:
    if isinstance(x, pd.DatetimeIndex):
        moments = x[kept].tz_localize(None).to_numpy()
        daily = (moments == moments.astype("datetime64[D]")).all()
        return np.datetime_as_string(moments, unit="D" if daily else "s").tolist()
    return np.asarray(x, dtype=float)[kept].tolist()


def _axis(title: str, number_format: str) -> Spec:
    axis: Spec = {"automargin": True, "gridcolor": GRID, "zerolinecolor": "#b8bfca", "zerolinewidth": 1}
    if number_format:
        axis |= {"tickformat": number_format.replace(".0%", ".3~%"), "hoverformat": _finer(number_format)}
    return axis | ({"title": {"text": label(title), "standoff": 8}} if title else {})


def _finer(number_format: str) -> str:
    return ".2%" if number_format in (".0%", ".1%") else number_format


def _log_ticks(traces: Sequence[Spec]) -> Spec:
    """Plotly labels every digit of a range of one or two decades, which crowds the axis."""
    shown = [value for trace in traces for value in trace["y"] if value and value > 0]
    decades = math.log10(max(shown)) - math.log10(min(shown)) if shown else 0
    if decades > 7:
        return {"tickformat": ".0e", "hoverformat": ".3e"}
    return {"dtick": "D2" if decades < 3.5 else 1} if decades > 0.9 else {}
