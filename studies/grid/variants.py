"""From settings with lists and ranges to the distinct variants that they describe."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...backtests.config import flattened
from ...backtests.plugins import ONE_MODEL, RULE_SETTINGS, SIGNAL_SETTINGS, plugin_name
from ...backtests.settings import FIELDS, Settings, checked, flag, pairs
from ...core.errors import UserError, unknown
from ...signals.catalog import SIGNALS
from ...strategies.rules import RULES
from .ranges import MOST_VARIANTS, options, too_many

MODEL_SETTINGS = tuple(
    name
    for name, each in FIELDS.items()
    if each.metadata["group"] == "model" and name not in ("set", "device")
)
TRADING_SETTINGS = tuple(
    name for name, each in FIELDS.items() if each.metadata["group"] in ("trading", "costs")
)
VARYING = (*MODEL_SETTINGS, *TRADING_SETTINGS)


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
    """One signal or rule, with the options that apply to it. `names` maps typed keys to its parameters."""

    role: str
    spec: Any
    source: Any
    axes: dict[str, list[Any]]
    names: dict[str, str] = field(default_factory=dict)

    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def choices(self) -> Iterator[Choice]:
        for combination in product(*self.axes.values()):
            picked = dict(zip(self.axes, combination))
            values = {key: value for key, value in picked.items() if key not in self.names}
            parameters = {name: picked[key] for key, name in self.names.items()}
            yield Choice({self.role: self.spec, **values}, parameters, self.source, picked)


def build_grid(values: Mapping[str, Any], variants: Sequence[Mapping[str, Any]] | None = None) -> Grid:
    """Each of `variants` is laid over `values`, and may hold lists of its own."""
    base = Settings.of({name: value for name, value in values.items() if name not in (*VARYING, "set")})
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
            if name in FIELDS:
                raise UserError(f"{flag(name)} is the same for all variants. Give it once, outside them.")
            raise unknown("setting", name, FIELDS)
        parameters = pairs("--set", values.get("set") or {}) | pairs("--set", own.get("set", {}))
        yield shared | own | {"set": parameters}


def _families(
    values: dict[str, Any], found: dict[Any, Any], notes: list[str]
) -> tuple[list[_Family], list[_Family]]:
    if ("signal" in values) == ("forecasts" in values):
        raise UserError(ONE_MODEL)
    axes = {
        name: _distinct([checked(name, option) for option in options(flag(name), values[name])])
        for name in VARYING
        if name in values
    }
    sides = []
    for role, names in (
        ("signal" if "signal" in axes else "forecasts", MODEL_SETTINGS),
        ("rule", TRADING_SETTINGS),
    ):
        specs = axes.pop(role, [FIELDS[role].default])
        own = {name: axis for name, axis in axes.items() if name in names}
        sides.append([_Family(role, spec, _found(role, spec, found), dict(own)) for spec in specs])
    models, rules = sides
    for name in RULE_SETTINGS:
        unused = [rule for rule in rules if name in axes and name not in rule.source.parameter_types()]
        for rule in unused:
            del rule.axes[name]
        if len(unused) == len(rules):
            notes.append(f"The rule {plugin_name(rules[0].spec)} does not use {flag(name)}.")
    plugins = [family for family in (*models, *rules) if family.role != "forecasts"]
    for key, given in flattened(values["set"], set().union(*map(_prefixes, plugins))).items():
        _add_parameter(key, given, plugins)
    return models, rules


def _found(role: str, spec: Any, found: dict[Any, Any]) -> Any:
    """A plugin's class, or the object that was given. A file is run once however many variants name it."""
    if role == "forecasts":
        return None
    if (key := (role, identity(spec))) not in found:
        plugin = (SIGNALS if role == "signal" else RULES).find(spec)
        found[key] = spec if isinstance(spec, plugin) else plugin
    return found[key]


def _prefixes(family: _Family) -> set[str]:
    return {name.lower() for name in (family.role, plugin_name(family.spec), family.source.label())}


def _add_parameter(key: str, given: Any, plugins: list[_Family]) -> None:
    """Gives the parameter to each signal that has it, or else to each such rule. A prefix narrows that."""
    prefix, _, name = key.rpartition(".")
    name = name.replace("-", "_")
    named = [family for family in plugins if not prefix or prefix.lower() in _prefixes(family)]
    if not named:
        raise unknown("plugin in --set", prefix, sorted(set().union(*map(_prefixes, plugins))))
    owners = [family for family in named if name in family.source.parameter_types()]
    if not owners:
        raise unknown(
            "parameter", name, [each for family in named for each in family.source.parameter_types()]
        )
    for family in (owner for owner in owners if owner.role == owners[0].role):
        if name in (*RULE_SETTINGS, *SIGNAL_SETTINGS) and name in family.axes and name not in family.names:
            continue  # the flag of that name wins, as in a single run
        for earlier in [typed for typed, parameter in family.names.items() if parameter == name]:
            if "." in earlier and not prefix:
                break  # the narrower key wins
            del family.names[earlier], family.axes[earlier]
        else:
            listed = options(f"--set {key}", given, family.source.parameter_types()[name])
            label = f"{family.role}.{name}" if key in FIELDS else key
            family.axes[label] = _distinct([family.source.converted({name: each})[name] for each in listed])
            family.names[label] = name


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
