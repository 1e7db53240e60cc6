"""Hashes of a signal's files and parameters, under which its forecasts are stored."""

import hashlib
import io
import pickle
from functools import cache
from importlib.metadata import distributions
from types import FunctionType
from typing import Any

from ...core.folders import PACKAGE
from ...core.plugins.user_state import UserCode
from ..base import Signal
from ..catalog import SIGNALS

LIBRARIES = ("numpy", "numba", "pandas", "scipy", "scikit-learn", "torch", "lightgbm", "optuna")


def built_in_name(signal_class: type) -> str | None:
    """The catalog's name for this very class. A subclass in a user's file has none."""
    target = f"{signal_class.__module__.removeprefix(f'{SIGNALS.package}.')}:{signal_class.__name__}"
    names = [name for name, at in SIGNALS.built_in.items() if at == target]
    return names[0] if names and signal_class.__module__.startswith("nextbar.") else None


def opts_in(signal: Signal) -> bool:
    """A user's class must say `cacheable` itself: a built-in parent cannot vouch for it."""
    owner = next(owner for owner in type(signal).__mro__ if "cacheable" in vars(owner))
    code = UserCode.of(signal)
    return signal.cacheable and (code is None or owner.__module__ in code.modules)


def fingerprint(signal: Signal) -> str | None:
    """None for a class typed into a notebook, and for parameters that cannot be pickled."""
    code, state = UserCode.of(signal), io.BytesIO()
    if code and not code.in_files:
        return None
    try:
        _StatePickler(state).dump((type(signal), sorted((signal.parameters() | vars(signal)).items())))
    except Exception:  # users' objects can fail to pickle in any way
        return None
    return digest(own_code(), _library_versions(), state.getvalue())


def digest(*parts: Any) -> str:
    """Parts are bytes, or plain values whose `repr` says everything."""
    hashes = (hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()) for part in parts)
    return hashlib.sha256(b"".join(each.digest() for each in hashes)).hexdigest()


@cache
def own_code() -> str:
    """All of nextbar's code that a forecast passes through, whatever its line ends."""
    shared = [*sorted(PACKAGE.glob("core/*.py")), PACKAGE / "feeds/bars.py", PACKAGE / "feeds/schedule.py"]
    return digest(*(file.read_bytes().replace(b"\r\n", b"\n") for file in (*SIGNALS.own_files(), *shared)))


class _StatePickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # equal states give equal bytes, whichever of their objects are shared

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, UserCode):
            return sorted(value.files.values())
        if isinstance(value, FunctionType) and "<" in value.__qualname__:
            return None  # its name does not tell it from others, so it fails to pickle
        if isinstance(value, type | FunctionType):
            return f"{value.__module__}.{value.__qualname__}"
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else None


@cache
def _library_versions() -> list[str]:
    return [found.version for name in LIBRARIES for found in distributions(name=name)]
