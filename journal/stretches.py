"""The code and settings behind an evening. Evenings that share them make a stretch."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from ..backtests.config import OBJECT, plain_settings, typed
from ..backtests.prepare import PreparedRun
from ..backtests.provenance import IN_DATA_HASH, origins
from ..backtests.settings import FLAGS, flag
from ..core.plugins.parameters import Plugin
from ..core.plugins.user_files import split_file_spec
from ..core.plugins.user_state import UserCode
from ..signals.walk.fingerprint import digest

SOURCES = (*IN_DATA_HASH, "forecasts", "benchmark", "factors")  # they grow, and their files may be renamed


def settings_of(prepared: PreparedRun) -> dict[str, Any]:
    """Plain settings that repeat this run on later data."""
    moving = {
        "end": None,
        "bars_per_year": prepared.settings["bars_per_year"],
        "factors": None,
        "verify": None,
    }
    return plain_settings(prepared.resolved() | moving, prepared.signal, prepared.rule)


def code_of(prepared: PreparedRun) -> dict[str, Any]:
    """Hashes of the user's `files` and of plugins that are Python `objects`, and libraries' `versions`."""
    plugins = {"signal": prepared.signal, "rule": prepared.rule}
    plain = {name: value for name, value in settings_of(prepared).items() if name not in SOURCES}
    objects = {role: _object_hash(each) for role, each in plugins.items() if each and OBJECT in str(plain)}
    return origins(plain, plugins.values()) | {"objects": objects}


def code_copies(prepared: PreparedRun) -> dict[str, bytes]:
    """The user's Python files, by their place in an evening's folder."""
    found = filter(None, map(UserCode.of, filter(None, (prepared.signal, prepared.rule))))
    texts = {Path(file): text for code in found for file, text in code.files.items()}
    root = os.path.commonpath([file.parent for file in texts]) if texts else ""
    return {str("code" / file.relative_to(root)): text for file, text in texts.items()}


def changed_settings(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    before, after = _comparable(then), _comparable(now)
    if None in (then.get("bars_per_year"), now.get("bars_per_year")):  # a config file states the counted one
        before["bars_per_year"] = after["bars_per_year"] = None
    found = []
    for name in before | after:
        default = FLAGS[name].default if name in FLAGS else None  # for a setting that a release has added
        old, new = before.get(name, default), after.get(name, default)
        if old != new and (name in FLAGS or (name in before and name in after)):
            found.append(f"{flag(name) if name in FLAGS else name} was {_shown(old)} and is {_shown(new)}")
    return found


def changed_code(then: Mapping[str, Any], now: Mapping[str, Any], libraries: bool = False) -> list[str]:
    """A file that has only moved is unchanged. Other `libraries` than nextbar count only if asked."""
    hashes = [set(each["files"].values()) for each in (then, now)]
    names = {
        Path(file).name
        for each in (then, now)
        for file, checksum in each["files"].items()
        if checksum in hashes[0] ^ hashes[1]
    }
    if not names:
        names = {
            f"the {role}" for role, each in now["objects"].items() if then["objects"].get(role, each) != each
        }
    return [f"{name} has changed" for name in sorted(names)] + [
        f"{name} {then['versions'][name]} is now {version}"
        for name, version in now["versions"].items()
        if then["versions"].get(name, version) != version and (libraries or name == "nextbar")
    ]


def _comparable(settings: Mapping[str, Any]) -> dict[str, Any]:
    values = {**settings, **{f"the parameter {name}": value for name, value in settings["set"].items()}}
    del values["set"]
    for name in SOURCES:
        if name in values and (values[name] == OBJECT or os.path.isabs(values[name])):
            values[name] = "a file or table"
    for name in ("signal", "rule"):
        if name in values and (file := split_file_spec(values[name])):
            values[name] = f"{file[0].name}:{file[1]}".removesuffix(":")
    return values


def _shown(value: Any) -> str:
    return "not given" if value is None else typed(value)


def _object_hash(plugin: Plugin) -> str:
    """For a class typed into a notebook, and for a parameter that a file cannot hold."""
    code = UserCode.of(plugin)
    classes = [kind for kind in type(plugin).__mro__ if code and kind.__module__ in code.modules]
    methods = [each for kind in classes for each in vars(kind).values() if isinstance(each, FunctionType)]
    own = [] if code is None or code.in_files else [_instructions(method.__code__) for method in methods]
    return digest(re.sub(r" at 0x\w+", "", repr(plugin)), own)


def _instructions(code: CodeType) -> list[Any]:
    constants = [
        _instructions(each)
        if isinstance(each, CodeType)
        else sorted(map(repr, each))
        if isinstance(each, frozenset)
        else each
        for each in code.co_consts
    ]
    return [code.co_code, code.co_names, constants]
