"""Importing the large libraries quickly: without the slow ones that they import and we never call."""

import gc
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Stands in for a module of functions, and imports it when one of them is called."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            return getattr(importlib.import_module(self.__name__), name)(*arguments, **keywords)

        call.__name__ = name
        return call


def import_deferring(name: str, unused: tuple[str, ...]) -> ModuleType:
    deferred = [module for module in unused if module not in sys.modules]
    sys.modules.update({module: _Deferred(module) for module in deferred})
    try:
        return importlib.import_module(name)
    finally:
        for module in deferred:
            del sys.modules[module]


def import_uncollected(*names: str) -> None:
    """Imports make many objects and no garbage, so the collector rests meanwhile."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        for name in names:
            importlib.import_module(name)
    finally:
        if collecting:
            gc.enable()
