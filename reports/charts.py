"""Plotly figures as plain dicts, which cost nothing to import. `plotly.graph_objects.Figure` takes them.

A `format` is a d3 number format, such as ".0%" or ",.2f". Labels are shown as text, never as markup.
"""

import html
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.console import printable
from ..feeds.calendar import stamp_text
from .paths import without_paths

type Spec = dict[str, Any]

# Middle tones, which show on a light page and on a dark one.
BLUE, ORANGE, GREY, GREEN, RED, PURPLE = "#3578e5", "#d97a1a", "#7c8695", "#219a66", "#d9524b", "#9668d8"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, "#1593a5", "#a5844b", GREY)
SHADE, FAINT, GRID = "rgba(120,130,150,0.22)", "rgba(130,140,156,0.55)", "#e8ebf0"
HEAT = [[0, "rgba(217,82,75,.7)"], [0.499, "rgba(217,82,75,0)"]]
HEAT += [[0.501, "rgba(33,154,102,0)"], [1, "rgba(33,154,102,.7)"]]
DRAWN_WHOLE = 12_000  # a longer line is thinned to MAX_POINTS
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
        if trace["type"] in ("bar", "heatmap") and trace.get("orientation") != "h":
            x_axis |= {"type": "category", "dtick": 1}  # a symbol may look like a number or a date
        if trace["type"] == "heatmap" or trace.get("orientation") == "h":
            y_axis |= {"type": "category", "autorange": "reversed", "showgrid": False, "dtick": 1}
    if dates := [trace["x"] for trace in traces if _dated(trace)]:
        x_axis = _axis(x_title, "") | {"showgrid": False} | _date_axis(np.concatenate(dates))
    if log_y:
        y_axis |= {"type": "log", **_log_ticks(traces)}
    named = [trace for trace in traces if trace.get("name") and trace.get("showlegend", True)]
    layout = {
        "height": height,
        "margin": {"l": 56 if x_axis.get("type") == "date" else 8, "r": 8, "t": 8, "b": 8},
        "font": {"family": "system-ui, 'Liberation Sans', sans-serif", "size": 12, "color": "#39414e"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "hovermode": "x unified" if all(map(_read_along_x, traces)) else "closest",
        "hoverlabel": {"namelength": -1},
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
    shown = np.where(np.isfinite(values), values, np.nan)[kept]
    return trace | {"x": _positions(x)[kept], "y": shown, "line": style}


def mark(on: Spec, what: str, date: pd.Timestamp, value: float, show: Callable[[float], str]) -> Spec:
    """A dot on a line, which hides with it. Hovering anywhere near it gives its exact value and date."""
    on["legendgroup"] = on["name"]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": _positions(pd.DatetimeIndex([date])),
        "y": [float(value)],
        "marker": {"color": on["line"]["color"], "size": 8},
        "cliponaxis": False,
        "legendgroup": on["name"],
        "showlegend": False,
        "hovertext": [f"{on['name']} {what}: {show(value)} on {stamp_text(date.tz_localize(None))}"],
        "hovertemplate": "%{hovertext}<extra></extra>",
    }


def band(
    name: str, x: Any, low: ArrayLike, high: ArrayLike, edges: tuple[str, str] = ("Lower edge", "Upper edge")
) -> list[Spec]:
    """The two traces of a shaded range. Put them first, so that lines are drawn over them."""
    lower, upper = (
        line(name, x, values, SHADE, width=0) | {"legendgroup": "band", "hovertemplate": hover}
        for values, hover in zip((low, high), (f"%{{y}}<extra>{label(edge)}</extra>" for edge in edges))
    )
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
        "colorscale": HEAT,
        "showscale": False,
        "texttemplate": f"%{{z:{value_format}}}",
        "hovertemplate": f"%{{y}}, %{{x}}: %{{z:{value_format}}}<extra></extra>",
        "xgap": 1,
        "ygap": 1,
    }


def stretches_map(
    dates: pd.DatetimeIndex, starts: np.ndarray, rows: Iterable[object], values: ArrayLike, value_format: str
) -> Spec:
    """A heat map through time. Column i covers the dates from `starts[i]` up to the next start."""
    moments, cells = _positions(dates), heatmap([], rows, values, value_format)
    gaps = np.diff(moments).astype("timedelta64[s]") // 2
    between = np.r_[moments[0] - gaps[0], moments[:-1] + gaps, moments[-1] + gaps[-1]]
    bounds = np.r_[starts, len(moments)]
    spans = [
        " to ".join(dict.fromkeys(map(stamp_text, moments[[first, after - 1]])))
        for first, after in pairwise(bounds)
    ]
    return cells | {
        "x": between[bounds],
        "text": [spans] * len(cells["y"]),
        "texttemplate": "",
        "hovertemplate": cells["hovertemplate"].replace("%{x}", "%{text}"),
        "xgap": 0,
    }


def _dated(trace: Spec) -> bool:
    return isinstance(trace["x"], np.ndarray) and trace["x"].dtype.kind == "M"


def label(text: object) -> str:
    """Plotly reads tags and entities in labels."""
    return html.escape(without_paths(printable(text)), quote=False)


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
    if len(values) <= DRAWN_WHOLE:
        return np.arange(len(values))
    width = math.ceil(2 * len(values) / MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    lows, highs = (np.where(np.isnan(stretches), np.inf, side * stretches).argmin(axis=1) for side in (1, -1))
    return np.unique(np.r_[0, starts + lows, starts + highs, len(values) - 1])


def _positions(x: Any) -> np.ndarray:
    if isinstance(x, pd.DatetimeIndex):
        return x.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.asarray(x, dtype=float)


def _date_axis(moments: np.ndarray) -> Spec:
    """Left to itself, Plotly hovers only the month, and pads the ends so that charts do not line up."""
    daily = (moments == moments.astype("datetime64[D]")).all()
    milliseconds = moments.astype("datetime64[ms]").astype(float)
    ends = {"minallowed": float(milliseconds.min()), "maxallowed": float(milliseconds.max())}
    return {
        "type": "date",
        "hoverformat": "%Y-%m-%d" + ("" if daily else " %H:%M:%S"),
        "autorangeoptions": ends,
    }


def _read_along_x(trace: Spec) -> bool:
    return trace["type"] == "scatter" and (trace["mode"].startswith("lines") or _dated(trace))


def _axis(title: str, number_format: str) -> Spec:
    axis: Spec = {"automargin": True, "gridcolor": GRID, "zerolinecolor": "#b8bfca", "zerolinewidth": 1}
    if number_format:
        axis |= {"tickformat": number_format.replace(".0%", ".3~%"), "hoverformat": _finer(number_format)}
    return axis | ({"title": {"text": label(title), "standoff": 8}} if title else {})


def _finer(number_format: str) -> str:
    return ".2%" if number_format in (".0%", ".1%") else number_format


def _log_ticks(traces: Sequence[Spec]) -> Spec:
    """Plotly labels every digit of a range of one or two decades, which crowds the axis."""
    values = np.concatenate([[], *(np.asarray(trace["y"], dtype=float) for trace in traces)])
    decades = np.ptp(np.log10(values[values > 0])) if (values > 0).any() else 0
    if decades > 7:
        return {"tickformat": ".0e", "hoverformat": ".3e"}
    return {"dtick": "D2" if decades < 3.5 else 1} if decades > 0.9 else {}
