"""config.toml: a run's settings in plain values, and the command that repeats it."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import tomli_w

from ..core.errors import UserError
from ..core.plugins.parameters import Plugin
from ..core.plugins.user_files import split_file_spec
from ..core.ranges import options
from ..core.values import pairs
from ..feeds.sources.kinds import FilePath
from ..feeds.sources.named_sets import NAMED_SETS
from ..signals.base import Signal
from ..signals.catalog import SIGNALS
from ..signals.walk.tuning import Tuning
from .plugins import TUNING_SETTINGS, flattened
from .provenance import NOT_REPEATED, origins
from .settings import FLAGS, RULE_FLAGS, as_given, flag

FORMAT = 2
OBJECT = "<Python object>"  # stands for a value that a file cannot hold


def plain_settings(
    settings: Mapping[str, Any], signal: Plugin | None = None, rule: Plugin | None = None
) -> dict[str, Any]:
    """The settings as TOML can hold them, with absolute paths and every parameter of the plugins."""
    values, parameters = dict(settings) | dict.fromkeys(RULE_FLAGS if rule else ()), {}
    if tuning := Tuning.of(signal) if isinstance(signal, Signal) else None:
        values |= {f"tune_{name}": getattr(tuning, name) for name in ("trials", "splits", "by")}
        values["tune"] = plain_tune(tuning.space)
    for role, plugin in (("signal", signal), ("rule", rule)):
        given = tuning.fixed() if tuning and role == "signal" else plugin and plugin.parameters_as_given()
        for name, value in (given or {}).items():
            usual = repr(value) == repr(getattr(type(plugin), name, None))
            if name in FLAGS and FLAGS[name].sets == role and (role == "rule" or settings[name] is not None):
                values[name] = None if usual and settings[name] is None else value
            elif not (usual and OBJECT in str(plain_value(value))):
                parameters[name if role == "signal" else f"rule.{name}"] = plain_value(value)
    if signal or rule:
        values["set"] = {name: with_absolute_files(value) for name, value in parameters.items()}
    return {
        name: plain_source(name, value) if FLAGS[name].read is as_given else plain_value(value)
        for name, value in values.items()
        if name not in NOT_REPEATED and value is not None
    }


def plain_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain_value(item) for item in value]
    if value is None or isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | float) else OBJECT


def plain_tune(space: Mapping[str, Any]) -> dict[str, str]:
    """Each parameter's values as they are typed."""
    return {name: given if isinstance(given, str) else _listed(name, given) for name, given in space.items()}


def _listed(name: str, given: Any) -> str:
    values = options(name, given)
    if len(values) > 3 and all(type(value) in (int, float) for value in values):
        first, second, last = (Decimal(repr(values[at])) for at in (0, 1, -1))
        short = f"{first:f}..{last:f}:{second - first:f}".removesuffix(":1")
        with suppress(UserError):
            if options(name, short) == values:
                return short
    return ",".join(map(_typed_exactly, with_absolute_files(plain_value(values))))


def _typed_exactly(value: Any) -> str:
    """To some parameters, 1.0 is a share and 1 a count."""
    return repr(value) if isinstance(value, float) else typed(value)


def with_absolute_files(value: Any) -> Any:
    """A parameter may name a plugin's file, as an ensemble's members do: `mine.py:Class(days=3)`."""
    if isinstance(value, list):
        return [with_absolute_files(item) for item in value]
    named = (
        re.fullmatch(r"(?s)([^(),]+?\.py)((?::\w+)?(?:\(.*\))?)", value) if isinstance(value, str) else None
    )
    if named and (file := Path(named[1]).expanduser()).is_file():
        return f"{file.absolute()}{named[2]}"
    return value


def plain_source(name: str, source: Any) -> str:
    if isinstance(source, Plugin | type):
        plugin = source if isinstance(source, type) else type(source)
        return plugin.cli_name() if plugin.__module__.startswith("nextbar.") else OBJECT  # type: ignore[attr-defined]
    if not isinstance(source, str | Path):
        return OBJECT
    if name in ("signal", "rule"):
        file = split_file_spec(source)
        return str(source) if file is None else f"{file[0].absolute()}:{file[1]}".removesuffix(":")
    path = Path(source).expanduser()
    return str(path.absolute()) if path.exists() and source not in (*NAMED_SETS, "simulated") else str(source)


def config_text(settings: Mapping[str, Any], data_hash: str) -> str:
    """`settings` may bring the `recorded` table that their run made of its plugins and files."""
    recorded = {"format": FORMAT, "data_hash": data_hash, **(settings.get("recorded") or origins(settings))}
    return tomli_w.dumps({**settings, "recorded": recorded})


def read_config(file: FilePath | None, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A config file's settings with the `given` ones laid over them, and what it `recorded` of its run."""
    given = {name: value for name, value in given.items() if value is not None}
    SIGNALS.elsewhere.clear()
    if file is None:
        return given, {}
    file = Path(file) / "config.toml" if Path(file).is_dir() else Path(file)
    try:
        stored = {
            key.replace("-", "_"): value for key, value in tomllib.loads(file.read_text("utf-8-sig")).items()
        }
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the config file {file}: {error}") from None
    recorded = stored.pop("recorded", {})
    if recorded.get("format", FORMAT) > FORMAT:
        raise UserError(f"{file} was written by a later version of nextbar. Upgrade to read it.")
    SIGNALS.elsewhere.extend(map(Path, recorded.get("files", ())))
    parameters = flattened(pairs("set", stored.pop("set", {})), ("signal", "rule"))
    tuned = flattened(pairs("tune", stored.pop("tune", {})))
    for role, other in (("signal", "forecasts"), ("forecasts", "signal"), ("rule", "")):
        # Another plugin has other parameters; an object stands for the one that could not be stored.
        if role in given and stored.get(role) not in (OBJECT, plain_source(role, given[role])):
            stored.pop(other, None)
            tuned = tuned if role == "rule" else {}
            parameters = {k: v for k, v in parameters.items() if k.startswith("rule.") != (role == "rule")}
    overrides = pairs("--set", given.get("set", {}))
    for name in (name for name, about in FLAGS.items() if about.sets):  # or the file's flag would win
        if f"{FLAGS[name].sets}.{name}" in overrides or name in overrides.keys() - parameters.keys():
            stored.pop(name, None)
    retuned = flattened(pairs("--tune", given.get("tune", {})))
    named = {key.removeprefix("signal.") for key in (*overrides, *retuned)}  # set or tuned: the later holds
    parameters, tuned = (
        {key: value for key, value in each.items() if key not in named} for each in (parameters, tuned)
    )
    if not tuned and not retuned:
        stored = {name: value for name, value in stored.items() if name not in TUNING_SETTINGS}
    values = stored | given | {"set": parameters | overrides} | ({"tune": tuned | retuned} if tuned else {})
    for name, value in values.items():
        if isinstance(value, str | dict | list) and OBJECT in str(value):
            raise UserError(
                f"The run in {file} got its `{name}` as a Python object. Give {flag(name)} again."
            )
    return values, recorded


def command_line(settings: Mapping[str, Any]) -> str:
    """The command for these plain settings, without the flags that are at their defaults."""
    words = ["nextbar"]
    for name, value in settings.items():
        if isinstance(value, dict):
            words += [
                word
                for key, item in value.items()
                for word in (
                    flag(name),
                    f"{key}={(_typed_exactly if '.' in key.removeprefix('rule.') else typed)(item)}",
                )
            ]
        elif value != FLAGS[name].default:
            text = ",".join(value) if name == "symbols" else typed(value)
            if value is True:
                words.append(flag(name))
            else:
                words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shell_line(words)


def shell_line(words: Iterable[str]) -> str:
    """Double quotes suit cmd.exe as well as sh. Only what sh would expand in them needs its single ones."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if shlex.quote(word) == word or (os.name != "nt" and re.search(r'[$`!]|\\(["\\\n]|$)', word)):
        return shlex.quote(word)
    return '"' + re.sub(r'(\\*)("|$)', lambda end: end[1] * 2 + (end[2] and '\\"'), word) + '"'


def typed(value: Any) -> str:
    """A plain value as it is typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(typed, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
