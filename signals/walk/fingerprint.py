"""Hashes of a signal's code and state, which say when stored forecasts are still its forecasts."""

import ast
import hashlib
import io
import pickle
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

lazy import psutil

from ...core.folders import PACKAGE
from ..base import Signal
from ..catalog import SIGNALS

LIBRARIES = ("numpy", "numba", "pandas", "scipy", "scikit-learn", "torch")


def built_in_name(signal_class: type) -> str | None:
    """The catalog's name for this very class. A subclass in a user's file has none."""
    target = f"{signal_class.__module__.removeprefix(f'{SIGNALS.package}.')}:{signal_class.__name__}"
    names = [name for name, at in SIGNALS.built_in.items() if at == target]
    return names[0] if names and _is_ours(signal_class) else None


def opts_in(signal: Signal) -> bool:
    """A user's class must say `cacheable` itself: a built-in parent cannot vouch for it."""
    if built_in_name(type(signal)):
        return signal.cacheable
    declared = any("cacheable" in vars(owner) for owner in type(signal).__mro__ if not _is_ours(owner))
    return declared and signal.cacheable


def fingerprint(signal: Signal) -> str | None:
    """None where the code or the state cannot be pinned down, as for a class typed into a notebook."""
    state = io.BytesIO()
    pickler = _StatePickler(state)
    try:
        pickler.dump((type(signal).__qualname__, sorted((signal.parameters() | vars(signal)).items())))
        owners = [owner for each in (type(signal), *pickler.signals) for owner in each.__mro__]
        files = [file for owner in owners if not _is_ours(owner) for file in _source_files(owner)]
        return digest(own_code(), _library_versions(), state.getvalue(), _contents(files))
    except Exception:  # users' objects can fail to pickle in any way
        return None


def digest(*parts: Any) -> str:
    """Parts are bytes, or plain values whose `repr` says everything."""
    hashes = (hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()) for part in parts)
    return hashlib.sha256(b"".join(each.digest() for each in hashes)).hexdigest()


@cache
def own_code() -> str:
    return _contents(_own_files())


@cache
def _own_files() -> list[Path]:
    """All of nextbar's code that a forecast passes through."""
    shared = [*sorted(PACKAGE.glob("core/*.py")), PACKAGE / "feeds/bars.py", PACKAGE / "feeds/schedule.py"]
    return [*SIGNALS.own_files(), *shared]


class _StatePickler(pickle.Pickler):
    """Also collects the classes of the signals inside a signal."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # equal states give equal bytes, whichever of their objects are shared
        self.signals: list[type] = []

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Signal):
            self.signals.append(value)
            return value.__qualname__
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else None


def _is_ours(owner: type) -> bool:
    """Or Python's. A file that a user dropped into the package is not ours, however it was imported."""
    if owner.__module__.startswith("nextbar."):
        return Path(str(sys.modules[owner.__module__].__file__)).resolve() in _own_files()
    return owner.__module__.partition(".")[0] in sys.stdlib_module_names - {"__main__"}


def _source_files(owner: type) -> list[Path]:
    """A class's file, and the modules beside it that it imports, directly or not."""
    files = [Path(str(sys.modules[owner.__module__].__file__))]
    for file in files:
        files += [found for found in dict.fromkeys(_imported(file, files[0].parent)) if found not in files]
    loaded_afresh = "nextbar_plugin_" in owner.__module__
    if not loaded_afresh and max(file.stat().st_mtime for file in files) > psutil.Process().create_time() + 1:
        raise OSError("the files may have changed since they were imported")
    return files


def _imported(file: Path, folder: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".")
                top = name.removeprefix("nextbar.signals.").partition(".")[0]
                if top != "nextbar":
                    yield from folder.glob(f"{top}.py")
                    yield from sorted(folder.glob(f"{top}/**/*.py"))


def _contents(files: Iterable[Path]) -> str:
    """Whatever their line ends, since a clone on Windows is the same code."""
    return digest(*(file.read_bytes().replace(b"\r\n", b"\n") for file in files))


@cache
def _library_versions() -> list[str]:
    return [found.version for name in LIBRARIES for found in distributions(name=name)]
