"""From settings with lists and ranges to the distinct variants that they describe."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...backtests.plugins import ONE_MODEL, NamedPlugin, assign_parameters, assign_tuned
from ...backtests.settings import (
    COSTS,
    FLAGS,
    MODEL,
    RULE_FLAGS,
    TRADING,
    Settings,
    checked,
    flag,
    settings_from,
)
from ...core.errors import UserError, unknown
from ...core.ranges import MOST_VARIANTS, options, too_many
from ...core.values import pairs

MODEL_SETTINGS = tuple(n for n, about in FLAGS.items() if about.group == MODEL and n not in ("set", "device"))
TRADING_SETTINGS = tuple(name for name, about in FLAGS.items() if about.group in (TRADING, COSTS))
VARYING = (*MODEL_SETTINGS, *TRADING_SETTINGS)
MOST_KS = 10_000


@dataclass(frozen=True)
class Choice:
    """Half of a variant: its model, or its way of trading.

    `values` are settings, and `parameters` belong to the signal or the rule. `source` is that plugin, found
    once. `labels` has all of them under the names that the user typed.
    """

    values: dict[str, Any]
    parameters: dict[str, Any]
    source: Any
    labels: dict[str, Any]


@dataclass
class Grid:
    """Variant i trades `models[variants[i, 0]]` by `tradings[variants[i, 1]]`. `base` has what they share."""

    base: Settings
    models: list[Choice] = field(default_factory=list)
    tradings: list[Choice] = field(default_factory=list)
    variants: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=int))
    notes: list[str] = field(default_factory=list)


@dataclass
class _Family:
    """One signal, rule or file of forecasts. `axes` has the options of the settings that go with it."""

    plugin: NamedPlugin
    axes: dict[str, list[Any]]

    def size(self) -> int:
        return math.prod(map(len, (*self.axes.values(), *self.plugin.given.values())))

    def choices(self) -> Iterator[Choice]:
        plugin = self.plugin
        for values, parameters in product(_combinations(self.axes), _combinations(plugin.given)):
            labels = values | {plugin.keys[name]: value for name, value in parameters.items()}
            yield Choice({plugin.role: plugin.spec, **values}, parameters, plugin.source, labels)


def _combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, combination)) for combination in product(*axes.values()))


def build_grid(values: Mapping[str, Any], variants: Sequence[Mapping[str, Any]] | None = None) -> Grid:
    """Each of `variants` is laid over `values`, and may hold lists of its own."""
    base = settings_from({name: value for name, value in values.items() if name not in (*VARYING, "set")})
    grid, found = Grid(base), dict[Any, Any]()
    parts = [_families(part, found, grid.notes) for part in _overlaid(values, variants)]
    size = sum(math.prod(sum(family.size() for family in side) for side in part) for part in parts)
    if size > MOST_VARIANTS:
        raise too_many(size)
    places: tuple[dict[Any, int], dict[Any, int]] = ({}, {})
    crossed = []
    for part in parts:
        models, tradings = map(_numbered, part, (grid.models, grid.tradings), places)
        crossed.append(np.c_[np.repeat(models, len(tradings)), np.tile(tradings, len(models))])
    listed = np.concatenate(crossed)
    grid.variants = listed[np.sort(np.unique(listed @ [len(grid.tradings), 1], return_index=True)[1])]
    grid.notes = list(dict.fromkeys(grid.notes))
    return grid


def _overlaid(values: Mapping[str, Any], variants: Any) -> Iterator[dict[str, Any]]:
    shared = {name: value for name, value in values.items() if name in VARYING and value is not None}
    if variants is None:
        variants = [{}]
    if (
        not isinstance(variants, list | tuple)
        or not variants
        or not all(isinstance(v, Mapping) for v in variants)
    ):
        raise UserError("`variants` must be a list of tables of settings, with at least one.")
    for variant in variants:
        own = {name.replace("-", "_"): value for name, value in variant.items() if value is not None}
        for name in own.keys() - {*VARYING, "set"}:
            if name in FLAGS:
                raise UserError(f"{flag(name)} is the same for all variants. Give it once, outside them.")
            raise unknown("setting", name, FLAGS)
        parameters = pairs("--set", values.get("set") or {}) | pairs("--set", own.get("set", {}))
        yield shared | own | {"set": parameters}


def _families(
    values: dict[str, Any], found: dict[Any, Any], notes: list[str]
) -> tuple[list[_Family], list[_Family]]:
    if ("signal" in values) == ("forecasts" in values):
        raise UserError(ONE_MODEL)
    axes = {
        name: _distinct([checked(name, option) for option in _listed(flag(name), values[name])])
        for name in VARYING
        if name in values and name != "tune"
    }
    flags = {name: axes.pop(name) for name in RULE_FLAGS if name in axes}
    model_role, sides = "signal" if "signal" in axes else "forecasts", []
    for role, names in ((model_role, MODEL_SETTINGS), ("rule", TRADING_SETTINGS)):
        specs = axes.pop(role, [FLAGS[role].default])
        own = {name: axis for name, axis in axes.items() if name in names}
        sides.append([_Family(_found(role, spec, found), own) for spec in specs])
    plugins = [family.plugin for side in sides for family in side if family.plugin.source is not None]
    notes += assign_parameters({"set": values["set"], **flags}, plugins)
    if values.get("tune"):
        assign_tuned(checked("tune", values["tune"]), plugins)
    for family in sides[0]:
        tuned = {"tune": [family.plugin.tuned]} if family.plugin.tuned else {}
        family.axes = tuned | {
            name: axis for name, axis in family.axes.items() if tuned or "tune" not in name
        }
    for plugin in plugins:
        for name, given in plugin.given.items():
            listed = _listed(
                f"--set {plugin.keys[name]}", given, plugin.source.parameter_types().get(name, Any)
            )
            plugin.given[name] = _distinct([plugin.source.converted({name: each})[name] for each in listed])
    return sides[0], sides[1]


def _listed(name: str, given: Any, annotation: Any = None) -> list[Any]:
    """Refuses a range of k that no data could serve, before the long work of preparing each."""
    listed = options(name, given, annotation)
    if name in ("--k", "--set k", "--set rule.k") and len(listed) > MOST_KS:
        raise UserError(
            f"{name} lists {len(listed):,} values, and the limit is {MOST_KS:,}. "
            "A rule holds k symbols on each side, so end the range at the number of symbols."
        )
    return listed


def _found(role: str, spec: Any, found: dict[Any, Any]) -> NamedPlugin:
    """A file is run once however many variants name it."""
    if role != "forecasts" and (role, identity(spec)) not in found:
        found[role, identity(spec)] = NamedPlugin.find(role, spec).source
    return NamedPlugin(role, spec, found.get((role, identity(spec))))


def _numbered(families: list[_Family], choices: list[Choice], places: dict[Any, int]) -> list[int]:
    """The places of these families' choices in `choices`, to which it adds the new ones."""
    numbers = []
    for family in families:
        for choice in family.choices():
            key = identity(choice.values), identity(choice.parameters)
            if key not in places:
                places[key] = len(choices)
                choices.append(choice)
            numbers.append(places[key])
    return numbers


def _distinct(values: list[Any]) -> list[Any]:
    return list({identity(value): value for value in values}.values())


def identity(value: Any) -> Any:
    """Plain values are the same when they are equal, and other objects only when they are one object."""
    if isinstance(value, tuple | list):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((name, identity(item)) for name, item in value.items())
    return value if value is None or isinstance(value, str | int | float | Path) else ("object", id(value))
