"""What a run was made from, and what has changed when its config file is used again."""

import hashlib
import math
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import distributions, packages_distributions
from pathlib import Path
from typing import Any

from ..core.folders import file_hash
from ..core.formats import listing
from ..core.plugins.parameters import Plugin
from ..core.plugins.user_state import UserCode

LIBRARIES = ("nextbar", "backtrader", "numpy", "pandas", "numba")
NOT_REPEATED = ("out", "jobs", "refresh", "cluster", "resume", "no_cache")  # they change no result
IN_DATA_HASH = ("data", "membership", "features", "groups")


def input_paths(plain: Mapping[str, Any]) -> list[Path]:
    """The files and folders that plain settings name. A plugin's parameter may name a file too."""
    sources = [Path(text) for text in _texts({**plain, "set": None}) if os.path.isabs(text)]
    return sources + [Path(text) for text in _texts(plain.get("set")) if os.path.isfile(text)]


def origins(plain: Mapping[str, Any], plugins: Iterable[Plugin | None] = ()) -> dict[str, Any]:
    """For a config file's `recorded` table: a hash of each file besides the data, and libraries' versions."""
    named = input_paths({name: value for name, value in plain.items() if name not in IN_DATA_HASH})
    files = {str(file.resolve()): file_hash(file) for file in named if file.is_file()}
    texts, modules = dict[str, bytes](), set[str]()
    for plugin in filter(None, plugins):
        modules |= {type(value).__module__ for value in vars(plugin).values()}  # an estimator, for one
        modules |= {"torch"} if hasattr(plugin, "device") else set()
        modules |= {"optuna"} if "_tuning" in vars(plugin) else set()
        if code := UserCode.of(plugin):
            texts |= code.files
            modules |= code.libraries
    files |= {file: hashlib.sha256(text).hexdigest() for file, text in texts.items()}
    versions = {"python": platform.python_version()}
    for module in (
        *LIBRARIES,
        *sorted({name.partition(".")[0] for name in modules} - sys.stdlib_module_names),
    ):
        versions |= _versions(module) if module not in versions else {}
    return {"files": files, "versions": versions}


def changes(then: Mapping[str, Any], now: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """Notes on how two `recorded` tables differ. `given` are the settings that overrode the config file."""
    since, notes = "since the run that wrote this config file", []
    if then.get("data_hash", now["data_hash"]) != now["data_hash"]:
        notes.append("The data is not the same as in the run that wrote this config file.")
    hashes = then.get("files", {})
    moved = {Path(file).name: checksum for file, checksum in hashes.items() if file not in now["files"]}
    for file, checksum in now["files"].items():
        if hashes.get(file, moved.get(Path(file).name, checksum)) != checksum:
            notes.append(f"{file} has changed {since}.")
    earlier = then.get("versions", {})
    other = [
        f"{name} {earlier[name]} is now {v}"
        for name, v in now["versions"].items()
        if earlier.get(name, v) != v
    ]
    if other:
        notes.append(f"Versions have changed {since}: {listing(other)}.")
    overridden = any(value is not None and name not in NOT_REPEATED for name, value in given.items())
    ends = then.get("final_equity"), now.get("final_equity")
    if not (notes or overridden) and ends[0] and ends[1] and not math.isclose(ends[0], ends[1]):
        notes.append(
            f"The final equity has changed {since}, from {ends[0]:,.2f} to {ends[1]:,.2f}. "
            "Unless its settings were edited, the cause may be a file that a plugin reads."
        )
    return notes


def _versions(module: str) -> dict[str, str]:
    """Most libraries are installed under the name that they are imported by, which is quick to look up."""
    usual = module.replace("sklearn", "scikit-learn")
    for found in distributions(name=usual):
        return {usual: found.version}
    return {
        name: found.version for name in _providers().get(module, ()) for found in distributions(name=name)
    }


_providers = cache(packages_distributions)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
