"""The signal and the rule that a run's settings ask for, and whose parameter each value is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..core.errors import UserError, unknown
from ..core.limits import Natural
from ..core.plugins.user_files import split_file_spec
from ..core.ranges import options
from ..core.values import convert, pairs
from ..signals.base import Signal
from ..signals.catalog import SIGNALS
from ..signals.walk.tuning import Tuning, ordered
from ..strategies.rules import RULES, Rule
from .settings import FLAGS, BarCount, Settings, Spacing, flag, pick

ONE_MODEL = "Give either --signal (see `signals` for the list) or --forecasts."
TUNING_SETTINGS = ("tune_trials", "tune_splits", "tune_by")
NOT_TUNED = ("train", "refit", "min_history", "horizon", "device")


@dataclass
class NamedPlugin:
    """A signal or a rule, as `role` says. `source` is its class, or the object that was given.

    `given` maps its parameters to their values, and `keys` to the flag or the key in `--set` that gave them.
    `tuned` maps those of `--tune` to what they list.
    """

    role: str
    spec: Any
    source: Any
    given: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)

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
    if settings["tune"]:
        assign_tuned(pairs("--tune", settings["tune"]), signals)
    else:
        idle = [name for name in TUNING_SETTINGS if settings[name] is not None]  # type: ignore[literal-required]
        notes += [f"{flag(name)} does nothing without --tune." for name in idle]
    made = [_signal(each, settings) for each in signals]
    return next(iter(made), None), RULES.create(rule.source, rule.given), notes


def _signal(plugin: NamedPlugin, settings: Settings) -> Signal:
    def create(values: dict[str, Any]) -> Signal:
        return _checked(SIGNALS.create(plugin.source, values), settings)

    if not plugin.tuned:
        return create(plugin.given)
    types, space = plugin.source.parameter_types(), {}
    for name, given in plugin.tuned.items():
        listed = options(f"--tune {name}", given, types.get(name, Any))
        space[name] = ordered([convert(name, each, types.get(name, Any)) for each in listed])
    given = {
        name.removeprefix("tune_"): value for name, value in pick(settings, *TUNING_SETTINGS).items() if value
    }
    return Tuning(plugin.source, plugin.given, space, **given).signal(create)


def assign_tuned(tune: Mapping[str, Any], plugins: Sequence[NamedPlugin]) -> None:
    """Hands each name of `--tune` to the signals that have it. Call it after `assign_parameters`."""
    if not (signals := [each for each in plugins if each.role == "signal"]):
        raise UserError("--tune chooses a signal's parameters, and --forecasts has none.")
    for key, values in flattened(tune).items():
        if (name := key.replace("-", "_").rpartition("signal.")[2]) in NOT_TUNED or name.startswith("rule."):
            raise UserError(f"--tune chooses a signal's parameters, and not {key}. Vary that in a study.")
        owners, name = _owners("--tune", key, signals)
        for owner in owners:
            if name in owner.given:
                raise UserError(f"{name} is both set and tuned. Leave it out of --set or of --tune.")
            owner.tuned[name] = values


def _owners(setting: str, key: str, plugins: Sequence[NamedPlugin]) -> tuple[list[NamedPlugin], str]:
    """The plugins that a key is meant for, and its name there: `signal.estimator.alpha` loses one part."""
    prefixes = sorted(set().union(*(plugin.prefixes() for plugin in plugins)))
    readings = [
        ([each for each in plugins if prefix in each.prefixes()], key[len(prefix) + 1 :])
        for prefix in prefixes
        if key.lower().startswith(f"{prefix}.")
    ]
    readings.append((list(plugins), key))
    for named, rest in readings:
        name = rest.replace("-", "_")
        if owners := [each for each in named if name.partition(".")[0] in each.source.parameter_types()]:
            return owners, name
    named, rest = readings[0]
    head, known = (
        rest.replace("-", "_").partition(".")[0],
        [n for p in named for n in p.source.parameter_types()],
    )
    if "." in key and len(readings) == 1:
        raise unknown(f"plugin in {setting}", key.partition(".")[0], [*prefixes, *known])
    raise unknown("parameter", head, known)


def assign_parameters(values: Mapping[str, Any], plugins: Sequence[NamedPlugin]) -> list[str]:
    """Hands `set` and the short flags to `plugins`, signals first. Returns notes on the flags left unused.

    A key goes to each signal that has such a parameter, or else to each such rule, and a prefix narrows that.
    The key with fewer owners wins, then the later one; a flag wins over both.
    """
    prefixes = sorted(set().union(*(plugin.prefixes() for plugin in plugins)))
    claims, notes = [], []
    for key, value in flattened(values["set"] or {}, prefixes).items():
        owners, name = _owners("--set", key, plugins)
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


def flattened(parameters: Mapping[str, Any], prefixes: Collection[str] | None = None) -> dict[str, Any]:
    """In TOML, `rule.power = 2` without quotes is a table called `rule`. By default any table is opened."""
    flat: dict[str, Any] = {}
    for key, given in parameters.items():
        if isinstance(given, Mapping) and (prefixes is None or key.lower() in prefixes):
            inner = flattened(given) if prefixes is None else given
            flat |= {f"{key}.{name}": value for name, value in inner.items()}
        else:
            flat[key] = given
    return flat


def plugin_name(spec: Any) -> str:
    """What to call a signal or a rule in titles, and before the dot in `--set NAME.parameter`."""
    if not isinstance(spec, str | Path):
        return spec.cli_name()
    file = split_file_spec(spec)
    return str(spec) if file is None else file[1] or file[0].stem


def title(settings: Settings, rule: Rule | None = None) -> str:
    model = "given forecasts" if settings["signal"] is None else plugin_name(settings["signal"])
    k = (rule.parameters() if rule else settings).get("k")
    return f"{model}, rule {plugin_name(settings['rule'])}" + (f", k {k}" if k else "")


def _checked(signal: Signal, settings: Settings) -> Signal:
    """Refuses reserved attributes that cannot work."""
    name = signal.cli_name()
    reserved = {"train": BarCount, "refit": Spacing, "horizon": BarCount, "min_history": Natural | None}
    reserved["warm_refits"] = Natural
    for attribute, kind in reserved.items():
        setattr(signal, attribute, convert(f"The {attribute} of {name}", getattr(signal, attribute), kind))
    signal.training_ends()
    if signal.kind not in ("score", "return"):
        raise UserError(f"The kind of {name} must be 'score' or 'return', not {signal.kind!r}.")
    if settings["horizon"] not in (None, signal.horizon):
        raise UserError(f"{name} has a fixed horizon of {signal.horizon}, so --horizon cannot change it.")
    return signal
