"""Running a Python file of the user's, with the modules of theirs that it imports."""

import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
lazy import dis

lazy import cloudpickle
lazy import numpy as np

from ..errors import UserError, blame
from ..folders import PACKAGE

type Source = tuple[str, bytes]  # a file and its text

OWN_MODULES: dict[str, set[str]] = {}  # for each of our packages into which users may drop files
_APPENDED: set[str] = set()  # plugins' folders on sys.path


def split_file_spec(spec: str | Path) -> tuple[Path, str] | None:
    """The file and the class name (or "") of `file.py[:Class]`; None for a plain name."""
    head, _, name = str(spec).rpartition(":")
    if head.endswith(".py"):
        return Path(head).expanduser(), name
    return (Path(spec).expanduser(), "") if str(spec).endswith(".py") else None


def import_file(file: Path) -> ModuleType:
    """Runs a user's file afresh, with `Helpers` of its own."""
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    file = file.resolve()
    name = f"nextbar_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if file.parent.parent == PACKAGE and file.with_name("__init__.py").exists():
        name = f"nextbar.{file.parent.name}.{name}"  # it may import like the built-ins beside it
    folder = str(file.parent)
    helpers = Helpers(folder)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        helpers.add(name, str(file))
        with helpers.importing():
            spec = helpers.find_spec(name)
            assert spec and spec.loader
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        helpers.add(name, str(file))  # it may have added to sys.path
    except (Exception, SystemExit) as error:
        raise blame(f"Loading {file}", error) from error
    finally:
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)  # for methods that we call in passing; last, to shadow no library
            _APPENDED.add(folder)
    sys.modules[name] = module
    return module


class Helpers:
    """The user's modules that a plugin imports, as they read when it was loaded.

    They travel to workers as text, and are in `sys.modules` only while the plugin runs. So a plugin never
    meets another's module of the same name, or its own from before an edit.
    """

    def __init__(self, folder: str, token: str = "", sources: Sequence[tuple[str, Source]] = ()) -> None:
        self.folder, self.token, self.sources = folder, token or uuid.uuid4().hex, dict(sources)
        self.imported: set[str] = set()  # libraries too
        self._modules: dict[str, ModuleType] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.folder, self.token, tuple(self.sources.items()))

    def add(self, name: str, file: str) -> None:
        """Takes in a module, and all that it imports at any depth. Nothing is run."""
        if name not in self.sources:  # a package needs no __init__.py
            self.sources[name] = file, Path(file).read_bytes() if Path(file).is_file() else b""
        self.add_imports(imports_in(self.sources[name][1]))

    def add_imports(self, names: Sequence[str]) -> None:
        for name in {name.partition(".")[0] for name in names} - self.sources.keys() - {""}:
            self.imported.add(name)
            if file := self._file_of(name):
                self.add(name, file)
                folder = Path(file).parent
                for part in folder.rglob("*.py") if Path(file).stem == "__init__" else ():
                    words = part.relative_to(folder.parent).with_suffix("").parts
                    self.add(".".join(words).removesuffix(".__init__"), str(part))

    @contextmanager
    def importing(self) -> Iterator[None]:
        """What the user has imported stays in use, with whatever they set in it, until a file differs."""
        theirs = {name: sys.modules[name] for name in self.sources.keys() & sys.modules.keys()}
        outdated = [name for name, module in theirs.items() if not _reads_as(module, self.sources[name])]
        hidden = theirs if outdated else {}
        _install(dict.fromkeys(hidden))
        _install({name: module for name, module in self._modules.items() if name not in sys.modules})
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            loaded = (self.sources.keys() & sys.modules.keys()) - (theirs.keys() - hidden.keys())
            self._modules = {name: sys.modules[name] for name in loaded}
            _install(dict.fromkeys(loaded))
            _install(hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            if not (file := self._file_of(name, path)):
                return None
            self.add(name, file)
        file = self.sources[name][0]
        loader: Any = _Loader(name, file, self)
        return importlib.util.spec_from_file_location(name, file, loader=loader)

    def _file_of(self, name: str, path: Sequence[str] | None = None) -> str | None:
        """None unless the module is the user's."""
        if name in sys.modules and not is_users(name, getattr(sys.modules[name], "__file__", None)):
            return None
        path = path or [
            *(each for each in sys.path if each == self.folder or each not in _APPENDED),
            self.folder,
        ]
        if name in (*sys.builtin_module_names, "__main__") or not (spec := PathFinder.find_spec(name, path)):
            return None
        folders = set(spec.submodule_search_locations or ())
        file = spec.origin or (str(Path(folders.pop(), "__init__.py")) if len(folders) == 1 else None)
        return file if file and is_users(name, file) else None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, helpers: Helpers) -> None:
        super().__init__(name, file)
        self.helpers = helpers

    def exec_module(self, module: ModuleType) -> None:
        cloudpickle.register_pickle_by_value(module)  # for workers that cannot see the file
        # Not through the bytecode cache, which misses an edit made within the same second.
        exec(compile(self.helpers.sources[self.name][1], self.path, "exec", dont_inherit=True), vars(module))


@lru_cache(64)
def _arrived(folder: str, token: str, sources: tuple[tuple[str, Source], ...]) -> Helpers:
    """A worker imports a plugin's helpers once, and not for each task."""
    return Helpers(folder, token, sources)


@cache
def is_users(name: str, file: str | None) -> bool:
    """Whether a module is neither Python's, nor an installed library's, nor nextbar's own."""
    package, _, last = name.rpartition(".")
    top = name.partition(".")[0]
    if top == "nextbar":
        dropped = last not in OWN_MODULES.get(package, {last}) and not str(file).endswith("__init__.py")
        return dropped or last.startswith("nextbar_plugin_")
    if file is None:
        return not package and top not in sys.stdlib_module_names
    path, libraries = Path(file), (sysconfig.get_path("stdlib"), str(Path(np.__file__).parents[1]))
    installed = {"site-packages", "dist-packages"} & {*path.parts} or any(map(path.is_relative_to, libraries))
    return path.suffix == ".py" and not installed


@lru_cache(4096)
def names_in(code: CodeType, *operations: str) -> tuple[str, ...]:
    """What these bytecode operations refer to, in nested functions too."""
    inner = [
        name for each in code.co_consts if isinstance(each, CodeType) for name in names_in(each, *operations)
    ]
    return (*inner, *(step.argval for step in dis.get_instructions(code) if step.opname in operations))


@lru_cache(1024)
def imports_in(text: bytes) -> tuple[str, ...]:
    with suppress(SyntaxError, ValueError):  # reported if the module is ever run
        code = compile(text, "<string>", "exec")
        by_name = names_in(code, "LOAD_CONST") if b"import_module" in text or b"__import__" in text else ()
        texts = (each for each in by_name if isinstance(each, str) and each.replace(".", "_").isidentifier())
        return (*names_in(code, "IMPORT_NAME"), *texts)
    return ()


def _reads_as(module: ModuleType, source: Source) -> bool:
    """The text is noted on the module's spec when we first meet it. A reload brings a new spec."""
    spec = module.__spec__
    return not (spec and spec.origin) or (spec.origin, vars(spec).setdefault("text", source[1])) == source


def _install(modules: dict[str, Any]) -> None:
    """Puts modules in `sys.modules` and in their packages; None takes one out."""
    for name, module in modules.items():
        package, _, last = name.rpartition(".")
        places = [(sys.modules, name)]
        if package in sys.modules and package not in modules:
            places.append((vars(sys.modules[package]), last))
        for place, key in places:
            if module is None:
                place.pop(key, None)
            else:
                place[key] = module
