"""The signal and the rule that a run's settings ask for."""

from pathlib import Path
from typing import Any

from ..core.errors import UserError, unknown
from ..core.limits import Count, Natural
from ..core.parameters import Plugin
from ..core.user_files import split_file_spec
from ..core.values import Interval, convert
from ..signals.base import Signal
from ..signals.catalog import SIGNALS
from ..strategies.rules import RULES, Rule
from .settings import Settings, flag

RULE_SETTINGS = ("k", "rank", "hold_band")
SIGNAL_SETTINGS = ("horizon", "device")
ONE_MODEL = "Give either --signal (see `signals` for the list) or --forecasts."


def create_plugins(settings: Settings) -> tuple[Signal | None, Rule]:
    """There is no signal in a run on given forecasts."""
    if (settings.signal is None) == (settings.forecasts is None):
        raise UserError(ONE_MODEL)
    specs = {"rule": settings.rule} if settings.signal is None else settings.pick("signal", "rule")
    classes = {role: (SIGNALS if role == "signal" else RULES).find(spec) for role, spec in specs.items()}
    values: dict[str, dict[str, Any]] = {role: {} for role in specs}
    for key, value in (settings.set or {}).items():
        role, name = _owner(key, specs, classes)
        values[role][name] = value
    for role, names in (("signal", SIGNAL_SETTINGS), ("rule", RULE_SETTINGS)):
        for name, value in settings.pick(*names).items():
            if role in classes and value is not None and name in classes[role].parameter_types():
                values[role][name] = value
    chosen = {role: spec if isinstance(spec, Plugin) else classes[role] for role, spec in specs.items()}
    rule = RULES.create(chosen["rule"], values["rule"])
    if settings.signal is None:
        return None, rule
    return _checked(SIGNALS.create(chosen["signal"], values["signal"]), settings), rule


def plugin_name(spec: Any) -> str:
    """What to call a signal or a rule in titles, and before the dot in `--set NAME.parameter`."""
    if not isinstance(spec, str | Path):
        return spec.label()
    file = split_file_spec(spec)
    return str(spec) if file is None else file[1] or file[0].stem


def unused_settings(settings: Settings, rule: Rule) -> list[str]:
    """Notes on the flags that this rule has no use for."""
    given = [name for name in RULE_SETTINGS if getattr(settings, name) not in (None, 0, 1, "signed")]
    unused = [name for name in given if name not in rule.parameter_types()]
    return [f"The rule {plugin_name(settings.rule)} does not use {flag(name)}." for name in unused]


def _owner(key: str, specs: dict[str, Any], classes: dict[str, Any]) -> tuple[str, str]:
    """Whose parameter `key` is. A prefix settles it: `rule.`, `signal.` or the plugin's name."""
    prefix, _, name = key.rpartition(".")
    name = name.replace("-", "_")
    roles = list(specs)
    if prefix:
        names = {
            each.lower(): role
            for role in specs
            for each in (role, plugin_name(specs[role]), classes[role].label())
        }
        if prefix.lower() not in names:
            raise unknown("plugin in --set", prefix, names)
        roles = [names[prefix.lower()]]
    return next((role for role in roles if name in classes[role].parameter_types()), roles[0]), name


def _checked(signal: Signal, settings: Settings) -> Signal:
    """Refuses reserved attributes that cannot work."""
    name = signal.label()
    reserved = {"train": Count, "refit": Interval, "horizon": Count, "min_history": Natural | None}
    for attribute, kind in reserved.items():
        setattr(signal, attribute, convert(f"The {attribute} of {name}", getattr(signal, attribute), kind))
    if signal.kind not in ("score", "return"):
        raise UserError(f"The kind of {name} must be 'score' or 'return', not {signal.kind!r}.")
    if settings.horizon not in (None, signal.horizon):
        raise UserError(f"{name} has a fixed horizon of {signal.horizon}, so --horizon cannot change it.")
    return signal
