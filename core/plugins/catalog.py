"""Finding a plugin by name, by file, by entry point, or as an object."""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from ..errors import PluginError, UserError, blame, unknown
from .parameters import Plugin
from .user_files import OWN_MODULES, import_file, split_file_spec
from .user_state import UserCode


@dataclass(frozen=True)
class Source:
    """Where a named plugin lives. Nothing is imported until `load` is called."""

    where: str
    load: Callable[[], Any]


@dataclass(frozen=True)
class Catalog[P: Plugin]:
    """The plugins of one kind. `built_in` maps names to `module:Class` inside `package`.

    `contract` names the package's other modules. Where it is given, users may drop files in beside them.
    `elsewhere` has the files of the run whose config file is in use, perhaps in another working folder.
    """

    base: type[P]
    method: str
    package: str
    built_in: Mapping[str, str]
    contract: tuple[str, ...] = ()
    elsewhere: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.contract:
            OWN_MODULES[self.package] = {*self.contract, *(at.split(":")[0] for at in self.built_in.values())}

    @property
    def noun(self) -> str:
        return self.base.__name__.lower()

    def create(self, spec: Any, values: Mapping[str, Any] | None = None) -> P:
        """A plugin with these parameters, from a name, `file.py[:Class]`, a class or an instance."""
        kind = self._checked(self.find(spec))
        converted = kind.converted(dict(values or {}))
        with UserCode(kind).importing():
            try:
                plugin = spec.changed(dict(values or {})) if isinstance(spec, kind) else kind(**converted)
            except UserError, PluginError:
                raise
            except (Exception, SystemExit) as error:
                raise blame(f"Creating the {self.noun} {kind.cli_name()}", error) from error
        vars(plugin).pop("_user_code", None)
        if code := UserCode(plugin):
            vars(plugin)["_user_code"] = code
        return plugin

    def find(self, spec: Any) -> type[P]:
        if isinstance(spec, self.base):
            return type(spec)
        if not isinstance(spec, str | Path):
            return self._checked(spec)
        if file := split_file_spec(spec):
            return self._from_file(*file)
        sources = self.sources()
        matches = [name for name in sources if name.lower() == str(spec).lower().replace("_", "-")]
        if not matches:
            raise unknown(self.noun, spec, sources)
        found = [source for name in matches for source in sources[name]]
        if len(found) > 1:
            places = " and ".join(source.where for source in found)
            raise UserError(f"Two {self.noun}s are called '{spec}': {places}. Rename one.")
        try:
            return self._checked(found[0].load())
        except UserError, PluginError:
            raise
        except (Exception, SystemExit) as error:
            raise blame(f"Loading the {self.noun} '{spec}' from {found[0].where}", error) from error

    def sources(self) -> dict[str, list[Source]]:
        """Every name, with each place that claims it."""
        found = {name: [Source("built in", partial(self._import, at))] for name, at in self.built_in.items()}
        for file in self._dropped_files() if self.contract else []:
            source = Source(str(file), partial(self._from_file, file, ""))
            found.setdefault(file.stem.lower().replace("_", "-"), []).append(source)
        for point in _installed(_search_path()).select(group=f"nextbar.{self.noun}s"):
            source = Source(f"the entry point {point.value}", point.load)
            found.setdefault(point.name.lower().replace("_", "-"), []).append(source)
        for file in (file for file in self.elsewhere if file.parent.name == self._folder.name):
            source = Source(str(file), partial(self._from_file, file, ""))
            found.setdefault(file.stem.lower().replace("_", "-"), [source])
        return found

    def own_files(self) -> list[Path]:
        """The package's source, sub-folders included, without the files that users dropped in."""
        files, modules = sorted(self._folder.rglob("*.py")), OWN_MODULES[self.package]
        return [file for file in files if file.parent != self._folder or file.stem in modules]

    @property
    def _folder(self) -> Path:
        return Path(str(sys.modules[self.package].__file__)).resolve().parent

    def _dropped_files(self) -> list[Path]:
        """Users' files in the package's own folder, and in a folder of that name where they are working."""
        ours = {file.name for file in self._folder.glob("*.py") if file.stem in OWN_MODULES[self.package]}
        files = []
        for place in dict.fromkeys([self._folder, Path(self._folder.name).resolve()]):
            found = {file.name for file in place.glob("[!.]*.py") if file.is_file()}
            files += [place / name for name in sorted(found - ours if ours <= found else found)]
        # Shared code is told from a plugin without running it, so that a broken plugin spoils only itself.
        return [
            file
            for file in files
            if not file.name.startswith("_")
            and re.search(rb"class \w+\(", text := file.read_bytes())
            and re.search(rb"(from|import) nextbar|def " + self.method.encode(), text)
        ]

    def _import(self, target: str) -> Any:
        module, name = target.split(":")
        return getattr(importlib.import_module(f"{self.package}.{module}"), name)

    def _from_file(self, file: Path, name: str) -> type[P]:
        module = import_file(file)
        classes = {
            key: value
            for key, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, self.base) and value is not self.base
        }
        if name:
            if name not in classes:
                raise unknown(f"{self.noun} class in {file}", name, classes)
            return self._checked(classes[name])
        own = {key: value for key, value in classes.items() if value.__module__ == module.__name__}
        usable = [key for key, value in own.items() if self._complete(value)] or list(own)
        if not usable:
            raise UserError(f"{file} defines no subclass of nextbar.{self.base.__name__}.")
        if len(usable) > 1:
            raise UserError(f"{file} defines {', '.join(usable)}. Name one, as in {file}:{usable[0]}.")
        return self._checked(own[usable[0]])

    def _complete(self, plugin: type) -> bool:
        return getattr(plugin, self.method) is not getattr(self.base, self.method)

    def _checked(self, plugin: Any) -> type[P]:
        if not (isinstance(plugin, type) and issubclass(plugin, self.base)):
            raise UserError(f"{plugin!r:.80} is not a subclass of nextbar.{self.base.__name__}.")
        if not self._complete(plugin):
            raise UserError(f"The {self.noun} {plugin.__name__} needs a `{self.method}` method.")
        return plugin


@lru_cache(1)
def _installed(search_path: object) -> EntryPoints:
    """Reading every package's metadata takes tens of milliseconds, so it waits for a change."""
    return entry_points()


def _search_path() -> tuple[tuple[str, int], ...]:
    return tuple((place, os.stat(place).st_mtime_ns) for place in sys.path if os.path.isdir(place))
