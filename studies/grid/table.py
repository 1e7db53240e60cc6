"""The settings of every variant, as columns and as commands; and the study's own config.toml."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...backtests.config import (
    command_line,
    plain_settings,
    plain_source,
    plain_tune,
    plain_value,
    typed,
    with_absolute_files,
)
from ...backtests.plugins import flattened, plugin_name
from ...backtests.prepare import PreparedRun
from ...backtests.settings import FLAGS, RULE_FLAGS, flag, pick
from ...core.ranges import options
from ...core.values import pairs
from .plan import Plan, Trading
from .variants import MODEL_SETTINGS, TRADING_SETTINGS, VARYING, Choice

ALWAYS_SHOWN = ("train", "window", "refit", "seed", "k", "fill", "commission_bps", "slippage_bps")
PLUGINS = ("signal", "forecasts", "rule")


def settings_table(plan: Plan) -> pd.DataFrame:
    """A row for each variant, with its settings as resolved. A setting that does not apply is missing."""
    grid = plan.grid
    models = [model.resolved() if isinstance(model, PreparedRun) else {} for model in plan.models]
    tradings = [_resolved(plan, each) if isinstance(each, Trading) else {} for each in plan.tradings]
    sides = [_side(grid.models, models, MODEL_SETTINGS), _side(grid.tradings, tradings, TRADING_SETTINGS)]
    rows = [side.iloc[numbers].reset_index(drop=True) for side, numbers in zip(sides, grid.variants.T)]
    shared = rows[0].columns.intersection(rows[1].columns)
    table = pd.concat([rows[0], rows[1].rename(columns={name: f"rule.{name}" for name in shared})], axis=1)
    return table.assign(**plan.shared.period).rename_axis("variant")


def _resolved(plan: Plan, trading: Trading) -> dict[str, Any]:
    parameters, run = trading.rule.parameters(), trading.applied(plan.shared)
    return {**run.settings, "fill": run.fill} | {name: parameters.get(name) for name in RULE_FLAGS}


def varied_columns(plan: Plan, settings: pd.DataFrame) -> list[str]:
    """Those that the user varied, and not those that only follow each signal's defaults."""
    given = {
        key for choice in (*plan.grid.models, *plan.grid.tradings) for key in (*choice.values, *choice.labels)
    }
    return [
        name
        for name in settings
        if name in given and settings[name].nunique(dropna=name not in (*PLUGINS, "tune")) > 1
    ]


def _side(choices: list[Choice], resolved: list[dict[str, Any]], names: tuple[str, ...]) -> pd.DataFrame:
    given = dict.fromkeys(key for choice in choices for key in (*choice.values, *choice.labels))
    unusual = {
        name
        for each in choices
        for name, value in (each.values | each.labels).items()
        if _is_unusual(name, value)
    }
    shown = [name for name in names if name in unusual or name in ALWAYS_SHOWN]
    shown[1:1] = [key for key in given if key not in FLAGS]
    rows = [
        choice.labels | choice.values | {name: values[name] for name in shown if values.get(name) is not None}
        for choice, values in zip(choices, resolved)
    ]
    objects: dict[str, dict[int, str]] = {name: {} for name in shown}
    columns = {name: _column([_cell(name, row, objects[name]) for row in rows]) for name in shown}
    return pd.DataFrame({name: column for name, column in columns.items() if column.notna().any()})


def _is_unusual(name: str, value: Any) -> bool:
    return name in PLUGINS or (name in FLAGS and value != FLAGS[name].default)


def _cell(name: str, row: dict[str, Any], objects: dict[int, str]) -> Any:
    """Objects that would read the same, such as two tables of forecasts, are numbered."""
    value = row.get(name)
    if value is None:
        return "none" if name in row and name not in FLAGS else None
    if isinstance(value, str | int | float):
        return value
    if name == "tune":
        return " ".join(f"{key}={listed}" for key, listed in plain_tune(value).items())
    if isinstance(value, tuple | list | dict) or hasattr(value, "__fspath__"):
        return typed(plain_value(value))
    if id(value) not in objects:
        label = plugin_name(value) if name in ("signal", "rule") else type(value).__name__
        same = sum(text.partition(" #")[0] == label for text in objects.values())
        objects[id(value)] = f"{label} #{same + 1}" if same else label
    return objects[id(value)]


def _column(cells: list[Any]) -> pd.Series:
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {int} and max(abs(cell or 0) for cell in cells) < 2**63:
        return pd.Series(cells, dtype="Int64" if None in cells else "int64")
    return pd.Series(cells, dtype=object if len(kinds) > 1 else None)


def commands(plan: Plan) -> list[str | None]:
    """The single run that repeats each variant. Each half is worded once."""
    heads, tails = [], []
    for model in plan.models:
        plain = plain_settings(model.resolved(), model.signal) if isinstance(model, PreparedRun) else None
        heads.append(plain and command_line({k: v for k, v in plain.items() if k not in TRADING_SETTINGS}))
    for trading in plan.tradings:
        plain = None
        if isinstance(trading, Trading):
            plain = plain_settings(
                pick(_resolved(plan, trading), *TRADING_SETTINGS) | dict.fromkeys(RULE_FLAGS),
                rule=trading.rule,
            )
        tails.append(plain and command_line(plain))
    return [
        f"{heads[model]}{str(tails[trading]).removeprefix('nextbar')}"
        if heads[model] and tails[trading]
        else None
        for model, trading in plan.grid.variants.tolist()
    ]


def plain_study(plan: Plan, values: Mapping[str, Any], variants: Any) -> dict[str, Any]:
    """The study as TOML can hold it, with its dates and fill as resolved."""
    chosen = {"bars_per_year": plan.shared.bars_per_year, "fill": plan.shared.default_fill}
    plain = plain_settings({**plan.grid.base, **plan.shared.period, **chosen}) | _plain_lists(values)
    return plain if variants is None else plain | {"variants": [_plain_lists(each) for each in variants]}


def _plain_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, given in values.items():
        name = key.replace("-", "_")
        if name in PLUGINS and given is not None:
            specs = options(flag(name), given)
            plain[name] = [plain_source(name, spec) for spec in specs]
        elif name == "tune" and given:
            plain[name] = plain_tune(flattened(pairs("--tune", given)))
        elif name in VARYING and given is not None:
            plain[name] = _plain_options(given)
        elif name == "set" and given:
            plain[name] = {
                each: with_absolute_files(_plain_options(item))
                for each, item in pairs("--set", given).items()
            }
    return plain


def _plain_options(given: Any) -> Any:
    if isinstance(given, range):
        return f"{given[0]}..{given[-1]}" if given.step == 1 else list(given)
    return plain_value(given.tolist() if hasattr(given, "tolist") else given)
