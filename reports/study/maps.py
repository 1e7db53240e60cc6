"""How the Sharpe ratio moves with each varied setting, and with each pair of them."""

from itertools import combinations

import numpy as np
import pandas as pd

from ...core.formats import number
from .. import charts
from ..page import Chart, PageItem, Table

MOST_LEVELS = 12
MOST_MAPS = 6


def setting_blocks(settings: pd.DataFrame, sharpe: pd.Series) -> list[PageItem]:
    """`settings` has the varied columns. Medians are over all the variants that share a cell."""
    known = sharpe.notna()
    sharpe = sharpe[known]
    levels = {
        name: _levels(column[known]) for name, column in settings.items() if column[known].nunique() > 1
    }
    medians = {name: sharpe.groupby(level, observed=True).median() for name, level in levels.items()}
    names = sorted(medians, key=lambda name: medians[name].min() - medians[name].max())
    if not names:
        return []
    rows = [
        [name, f"{found.idxmax()}: {number(found.max())}", f"{found.idxmin()}: {number(found.min())}"]
        for name, found in ((name, medians[name]) for name in names)
    ]
    note = "The median Sharpe ratio at each value of a setting. The setting that matters most comes first."
    table = Table("Settings", ["Setting", "Best value", "Worst value"], rows, note, text_columns=(0, 1, 2))
    mapped = [name for name in names if name != "seed"]
    pairs = sorted(combinations(mapped, 2), key=lambda pair: sum(map(mapped.index, pair)))
    maps = [_heat_map(sharpe, levels[one], levels[other]) for one, other in pairs[: 2 * MOST_MAPS]]
    drawn = [chart for chart in maps if chart is not None][:MOST_MAPS]
    return [table, *(drawn or [_profile(name, medians[name]) for name in names[:2]])]


def _levels(column: pd.Series) -> pd.Series:
    """Ordered labels. Many numbers are put in bands."""
    values = column.dropna().unique().tolist()
    numeric = all(isinstance(value, int | float) for value in values)
    values = sorted(values) if numeric else values
    bands = np.array_split(np.arange(len(values)), min(len(values), MOST_LEVELS) if numeric else len(values))
    labels: dict[object, str] = {}
    for band in bands:
        ends = dict.fromkeys(str(values[place]).removesuffix(".0") for place in (band[0], band[-1]))
        labels |= {values[place]: " to ".join(ends) for place in band}
    return column.astype(object).map(labels).astype(pd.CategoricalDtype(list(dict.fromkeys(labels.values()))))


def _heat_map(sharpe: pd.Series, one: pd.Series, other: pd.Series) -> Chart | None:
    """None where the two settings never vary together, as for two signals' own parameters."""
    grid = sharpe.groupby([one, other], observed=True).median().unstack()
    if grid.empty or min(grid.shape) < 2:
        return None
    whole = grid if len(grid) >= grid.shape[1] else grid.T
    grid = whole.iloc[: 3 * MOST_LEVELS, :MOST_LEVELS]
    note = "The first {} by {} of {} by {} values.".format(*grid.shape, *whole.shape) * (
        grid.size < whole.size
    )
    figure = charts.figure(
        [charts.heatmap(grid.columns, grid.index, grid.to_numpy(float))],
        x_title=str(grid.columns.name),
        y_title=str(grid.index.name),
        height=max(200, 80 + 26 * len(grid)),
    )
    return Chart(f"Median Sharpe ratio by {grid.index.name} and {grid.columns.name}", figure, note, half=True)


def _profile(name: str, medians: pd.Series) -> Chart:
    figure = charts.figure(
        [charts.bars("Sharpe ratio", medians.index, medians)], x_title=name, y_format=".2f"
    )
    return Chart(f"Median Sharpe ratio by {name}", figure, half=True)
