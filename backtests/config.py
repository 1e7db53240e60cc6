"""config.toml: a run's settings in plain values, and the command that repeats it."""

import platform
import re
import shlex
import tomllib
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..core.errors import UserError
from ..core.parameters import Plugin
from ..core.user_files import split_file_spec
from ..feeds.sources.named_sets import NAMED_SETS
from .settings import FIELDS, Settings, Source, flag, pairs

FORMAT = 1
OBJECT = "<Python object>"  # stands for a value that a file cannot hold
NOT_REPEATED = ("out", "jobs", "refresh", "cluster", "resume", "no_cache")  # they change no result
LIBRARIES = ("nextbar", "backtrader", "numpy", "pandas", "numba")


def plain_settings(
    settings: Settings, signal: Plugin | None = None, rule: Plugin | None = None
) -> dict[str, Any]:
    """The settings as TOML can hold them, with absolute paths and every parameter of the plugins."""
    values = {name: value for name, value in vars(settings).items() if value is not None}
    plain = {
        name: _plain_source(name, value) if FIELDS[name].type is Source else plain_value(value)
        for name, value in values.items()
        if name not in NOT_REPEATED
    }
    if signal or rule:
        plain["set"] = {
            prefix + name: _with_absolute_files(plain_value(value))
            for prefix, plugin in (("", signal), ("rule.", rule))
            if plugin is not None
            for name, value in plugin.parameters().items()
            if not (name in values and (prefix or name in ("horizon", "device")))
            and (
                OBJECT not in str(plain_value(value))
                or repr(value) != repr(getattr(type(plugin), name, None))
            )
        }
    return plain


def plain_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain_value(item) for item in value]
    if value is None or isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | float) else OBJECT


def _with_absolute_files(value: Any) -> Any:
    """A parameter may name a plugin's file, as an ensemble's members do: `mine.py:Class(days=3)`."""
    if isinstance(value, list):
        return [_with_absolute_files(item) for item in value]
    named = (
        re.fullmatch(r"(?s)([^(),]+?\.py)((?::\w+)?(?:\(.*\))?)", value) if isinstance(value, str) else None
    )
    if named and (file := Path(named[1]).expanduser()).is_file():
        return f"{file.absolute()}{named[2]}"
    return value


def _plain_source(name: str, source: Any) -> str:
    if isinstance(source, Plugin | type):
        plugin = source if isinstance(source, type) else type(source)
        return plugin.label() if plugin.__module__.startswith("nextbar.") else OBJECT  # type: ignore[attr-defined]
    if not isinstance(source, str | Path):
        return OBJECT
    if name in ("signal", "rule"):
        file = split_file_spec(source)
        return str(source) if file is None else f"{file[0].absolute()}:{file[1]}".removesuffix(":")
    path = Path(source).expanduser()
    return str(path.absolute()) if path.exists() and source not in (*NAMED_SETS, "simulated") else str(source)


def config_text(settings: Mapping[str, Any], data_hash: str) -> str:
    import tomli_w

    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    return tomli_w.dumps(
        {**settings, "recorded": {"format": FORMAT, "data_hash": data_hash, "versions": versions}}
    )


def read_config(file: str | Path | None, given: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """A config file's settings with the `given` ones laid over them, and the hash of its data."""
    given = {name: value for name, value in given.items() if value is not None}
    if file is None:
        return given, None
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
    parameters = flattened(pairs("set", stored.pop("set", {})), ("signal", "rule"))
    for role, other in (("signal", "forecasts"), ("forecasts", "signal"), ("rule", "")):
        # Another plugin has other parameters; an object stands for the one that could not be stored.
        if role in given and stored.get(role) not in (OBJECT, _plain_source(role, given[role])):
            stored.pop(other, None)
            parameters = {k: v for k, v in parameters.items() if k.startswith("rule.") != (role == "rule")}
    values = stored | given | {"set": parameters | pairs("--set", given.get("set", {}))}
    for name, value in values.items():
        if isinstance(value, str | dict | list) and OBJECT in str(value):
            raise UserError(
                f"The run in {file} got its `{name}` as a Python object. Give {flag(name)} again."
            )
    return values, recorded.get("data_hash")


def flattened(parameters: Mapping[str, Any], prefixes: Collection[str]) -> dict[str, Any]:
    """In TOML, `rule.power = 2` without quotes is a table called `rule`."""
    flat: dict[str, Any] = {}
    for key, given in parameters.items():
        nested = isinstance(given, Mapping) and key.lower() in prefixes
        flat |= {f"{key}.{name}": value for name, value in given.items()} if nested else {key: given}
    return flat


def command_line(settings: Mapping[str, Any]) -> str:
    """The command for these plain settings, without the flags that are at their defaults."""
    words = ["nextbar"]
    for name, value in settings.items():
        if isinstance(value, dict):
            words += [word for key, item in value.items() for word in (flag(name), f"{key}={typed(item)}")]
        elif value != FIELDS[name].default and (name, value) not in (("rank", "signed"), ("hold_band", 0)):
            text = ",".join(value) if name == "symbols" else typed(value)
            if value is True:
                words.append(flag(name))
            else:
                words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(words)


def typed(value: Any) -> str:
    """A plain value as it is typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(typed, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
