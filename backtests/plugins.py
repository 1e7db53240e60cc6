"""The signal and the rule that a run's settings ask for, and whose parameter each value is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..core.errors import UserError, unknown
from ..core.limits import Natural
from ..core.user_files import split_file_spec
from ..core.values import convert
from ..signals.base import Signal
from ..signals.catalog import SIGNALS
from ..strategies.rules import RULES, Rule
from .settings import FLAGS, BarCount, Settings, Spacing, flag

ONE_MODEL = "Give either --signal (see `signals` for the list) or --forecasts."


@dataclass
class NamedPlugin:
    """A signal or a rule, as `role` says. `source` is its class, or the object that was given.

    `given` maps its parameters to their values, and `keys` to the flag or the key in `--set` that gave them.
    """

    role: str
    spec: Any
    source: Any
    given: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, role: str, spec: Any) -> Self:
        found = (SIGNALS if role == "signal" else RULES).find(spec)
        return cls(role, spec, spec if isinstance(spec, found) else found)

    def prefixes(self) -> set[str]:
        return {name.lower() for name in (self.role, plugin_name(self.spec), self.source.cli_name())}


def create_plugins(settings: Settings) -> tuple[Signal | None, Rule, list[str]]:
    """With notes on unused flags. There is no signal in a run on given forecasts."""
    if (settings["signal"] is None) == (settings["forecasts"] is None):
        raise UserError(ONE_MODEL)
    signals = [] if settings["signal"] is None else [NamedPlugin.find("signal", settings["signal"])]
    rule = NamedPlugin.find("rule", settings["rule"])
    notes = assign_parameters(settings, [*signals, rule])
    made = [_checked(SIGNALS.create(each.source, each.given), settings) for each in signals]
    return next(iter(made), None), RULES.create(rule.source, rule.given), notes


def assign_parameters(values: Mapping[str, Any], plugins: Sequence[NamedPlugin]) -> list[str]:
    """Hands `set` and the short flags to `plugins`, signals first. Returns notes on the flags left unused.

    A key goes to each signal that has such a parameter, or else to each such rule, and a prefix narrows that.
    The key with fewer owners wins, then the later one; a flag wins over both.
    """
    prefixes = sorted(set().union(*(plugin.prefixes() for plugin in plugins)))
    claims, notes = [], []
    for key, value in flattened(values["set"] or {}, prefixes).items():
        prefix, _, name = key.replace("-", "_").rpartition(".")
        named = [each for each in plugins if not prefix or key[: len(prefix)].lower() in each.prefixes()]
        if not named:
            raise unknown("plugin in --set", key[: len(prefix)], prefixes)
        if not (owners := [each for each in named if name in each.source.parameter_types()]):
            raise unknown("parameter", name, [n for each in named for n in each.source.parameter_types()])
        role = owners[0].role
        label = f"{role}.{name}" if key in FLAGS else key
        claims.append(([each for each in owners if each.role == role], name, label, value))
    claims.sort(key=lambda claim: -len(claim[0]))
    for name, about in FLAGS.items():
        if about.sets and values.get(name) is not None:
            named = [each for each in plugins if each.role == about.sets]
            owners = [each for each in named if name in each.source.parameter_types()]
            claims.append((owners, name, name, values[name]))
            if not owners and about.sets == "rule":
                notes.append(f"The rule {plugin_name(named[0].spec)} does not use {flag(name)}.")
    for owners, name, label, value in claims:
        for owner in owners:
            owner.given[name], owner.keys[name] = value, label
    return notes


def flattened(parameters: Mapping[str, Any], prefixes: Collection[str]) -> dict[str, Any]:
    """In TOML, `rule.power = 2` without quotes is a table called `rule`."""
    flat: dict[str, Any] = {}
    for key, given in parameters.items():
        nested = isinstance(given, Mapping) and key.lower() in prefixes
        flat |= {f"{key}.{name}": value for name, value in given.items()} if nested else {key: given}
    return flat


def plugin_name(spec: Any) -> str:
    """What to call a signal or a rule in titles, and before the dot in `--set NAME.parameter`."""
    if not isinstance(spec, str | Path):
        return spec.cli_name()
    file = split_file_spec(spec)
    return str(spec) if file is None else file[1] or file[0].stem


def _checked(signal: Signal, settings: Settings) -> Signal:
    """Refuses reserved attributes that cannot work."""
    name = signal.cli_name()
    reserved = {"train": BarCount, "refit": Spacing, "horizon": BarCount, "min_history": Natural | None}
    reserved["warm_refits"] = Natural
    for attribute, kind in reserved.items():
        setattr(signal, attribute, convert(f"The {attribute} of {name}", getattr(signal, attribute), kind))
    if signal.kind not in ("score", "return"):
        raise UserError(f"The kind of {name} must be 'score' or 'return', not {signal.kind!r}.")
    if settings["horizon"] not in (None, signal.horizon):
        raise UserError(f"{name} has a fixed horizon of {signal.horizon}, so --horizon cannot change it.")
    return signal
