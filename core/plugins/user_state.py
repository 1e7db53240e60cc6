"""What a user's code keeps outside its instances: on classes, in globals, in closures and in defaults."""

import io
import operator
import pickle
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple, Self

lazy import cloudpickle

from ..errors import PluginError, UserError
from .parameters import Plugin
from .user_files import Helpers, imports_in, is_users, names_in

DATA_BYTES = 8_000_000  # a larger value is taken for data, and is not watched
ONE_AT_A_TIME = threading.RLock()  # threads share classes, modules and libraries' random generators

_Cached = type(cache(print))
_WRAPPERS = (_Cached, classmethod, staticmethod, property, cached_property)
_ABSENT = object()


class UserCode:
    """The code of the user's that a plugin reaches. It is false for a plugin that is all nextbar's.

    `files` has the text of its files, `libraries` the other modules that they import, and `constants` the
    plain values that it reads from outside `self`. `in_files` is false for code typed into a notebook.
    """

    def __init__(self, plugin: Plugin | type[Plugin]) -> None:
        kinds = (plugin if isinstance(plugin, type) else type(plugin)).__mro__
        # An installed plugin's own modules count too.
        self.modules = {kind.__module__ for kind in kinds if issubclass(kind, Plugin) and not _is_ours(kind)}
        self.helpers: list[Helpers] = []
        self.files: dict[str, bytes] = {}
        self.libraries: set[str] = set()
        self.in_files = True
        values = () if isinstance(plugin, type) else tuple(vars(plugin).values())
        if not self.modules and _is_plain(values):  # spares a large study of built-ins the search
            return
        memory = Memory(plugin, self)
        if not memory.code:
            return
        _teach_cloudpickle()
        self.libraries = {
            name for name in self.modules if not is_users(name, _file_of(name))
        }  # installed plugins
        self.token, self.helpers = (
            uuid.uuid4().hex,
            [Helpers(str(Path(_namespace(memory.code[0]).get("__file__") or ".").parent))],
        )
        for each in memory.code:
            self._take_in(each)
        for helpers in self.helpers:
            self.files |= {file: text for file, text in helpers.sources.values() if text}
            self.libraries |= helpers.imported - helpers.sources.keys()
        with self.importing():
            memory = Memory(plugin, self)  # this time it resolves lazy imports, and looks into the helpers
        self.constants = repr([slot.value for slot in memory.slots.values() if _is_plain(slot.value)])

    def _take_in(self, code: Any) -> None:
        names = _namespace(code)
        name, file = names.get("__name__", ""), names.get("__file__")
        self.modules.add(name)
        if helpers := getattr(names.get("__loader__"), "helpers", None):
            self.helpers += [] if helpers in self.helpers else [helpers]
            return
        if isinstance(code, FunctionType):
            package = names.get("__package__") or ""
            self.helpers[0].add_imports([each or package for each in names_in(code.__code__, "IMPORT_NAME")])
        if not (file and Path(file).is_file()):
            self.in_files &= name != "__main__"
        elif file not in self.files:
            self.files[file] = Path(file).read_bytes()
            self.helpers[0].add_imports(imports_in(self.files[file]))
            if name in sys.modules and is_users(name, file):
                # A worker would read the file, or keep an older version, and miss what was set since.
                cloudpickle.register_pickle_by_value(sys.modules[name])

    @classmethod
    def of(cls, plugin: Plugin) -> Self | None:
        """As found when the plugin was created for a run."""
        return vars(plugin).get("_user_code")

    def __bool__(self) -> bool:
        return bool(self.helpers)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @contextmanager
    def importing(self) -> Iterator[None]:
        with ExitStack() as stack:
            for helpers in self.helpers:
                stack.enter_context(helpers.importing())
            yield


@contextmanager
def leaving_no_state(plugin: Plugin) -> Iterator[Memory | None]:
    """Lets a plugin run, and then undoes what it wrote outside `self`, unless `keep_if_harmless` kept it."""
    if not (code := UserCode.of(plugin)):
        yield None
        return
    with code.importing():
        memory = Memory(plugin, code)
        try:
            yield memory
        finally:
            if not memory.kept:
                memory.restore()


type _Content = tuple[bytes, list[Any]]  # a pickle, and the classes, functions and modules that it refers to


class _Slot(NamedTuple):
    """A name in a dict or on an object. `content` is None for a value too large or too odd to copy."""

    owner: Any
    name: str
    value: Any
    content: _Content | None


type _Slots = dict[tuple[int, str], _Slot]

# For a class whose writing was kept: those slots as they were before, and the runs that were tried on that.
_WRITTEN: dict[type, tuple[_Slots, set[str]]] = {}


class Memory:
    """A snapshot of every value that the user's `code` can reach from a plugin."""

    def __init__(self, plugin: Any, user_code: UserCode) -> None:
        self._plugin, self._user_code, self.kept = plugin, user_code, False
        self.code: list[Any] = []
        self.slots: _Slots = {}
        self._met: set[int] = set()
        self._unread: list[Any] = []
        for root in [plugin] if isinstance(plugin, type) else [type(plugin), *vars(plugin).values()]:
            if not _is_plain(root):
                self._pickled(root)
        for helpers in user_code.helpers:
            self._note(sys.modules, list(helpers.sources))
        for each in self._unread:  # it grows
            self._read(each)

    def keep_if_harmless(self, repeats: Callable[[], bool]) -> bool:
        """Keeps what was written since the snapshot if no answer depends on it, as with a log or a cache.

        `repeats()` does some of the work again, and says whether the answer is the same.
        """
        now, token = Memory(self._plugin, self._user_code), self._user_code.token
        written = self._changed_in(now)
        clean, tried = _WRITTEN.get(type(self._plugin), ({}, set()))
        inherited = bool(clean) and token not in tried
        self.kept = not (written or inherited)
        if self.kept:
            return True
        with suppress(PluginError, UserError):
            harmless = not written or repeats()
            if harmless and inherited:
                self._put_back(clean)
                harmless = repeats()
            self.kept = harmless
        if self.kept:
            now.restore()
            _WRITTEN[type(self._plugin)] = written | clean, tried | {token}
        elif clean:
            raise UserError(
                f"{self._plugin.cli_name()} depends on what an earlier refit or run left in "
                f"{', '.join(sorted({name for _, name in clean}))}. Keep state on self, not in a global or "
                "on the class."
            )
        return self.kept

    def changed(self) -> bool:
        return bool(self._changed_in(Memory(self._plugin, self._user_code)))

    def restore(self) -> None:
        self._put_back(self._changed_in(Memory(self._plugin, self._user_code)))

    def _changed_in(self, now: Memory) -> _Slots:
        """This snapshot's side of what differs. A name that is new in a known place was absent."""
        owners = {owner for owner, _ in self.slots} | {id(sys.modules)}
        new = {key: slot for key, slot in now.slots.items() if key[0] in owners and key not in self.slots}
        changed = {key: slot._replace(value=_ABSENT, content=None) for key, slot in new.items()}
        for key, slot in self.slots.items():
            other = now.slots.get(key)
            if other is None or other.value is not slot.value or other.content != slot.content:
                changed[key] = slot
        return changed

    def _put_back(self, slots: _Slots) -> None:
        for owner, name, value, content in slots.values():
            if isinstance(value, _Cached):
                value.cache_clear()
            elif content is not None and content != self._pickled(value):
                value = _refilled(value, _unpickled(*content))
            if value is _value(owner, name):
                continue
            if value is _ABSENT:
                owner.pop(name) if isinstance(owner, dict) else delattr(owner, name)
            else:
                owner.update({name: value}) if isinstance(owner, dict) else setattr(owner, name, value)

    def _read(self, each: Any) -> None:
        if not isinstance(each, type | ModuleType):
            for inner in ("__wrapped__", "fget", "func"):
                self._pickled(getattr(each, inner, None))
        names = _namespace(each)
        name = names.get("__name__", "")
        if not (names and (name in self._user_code.modules or is_users(name, names.get("__file__")))):
            return
        self.code.append(each)
        if isinstance(each, FunctionType):
            self._note(names, names_in(each.__code__, "LOAD_GLOBAL", "STORE_GLOBAL"))
            self._note(
                each, ["__defaults__", "__kwdefaults__", *(key for key in vars(each) if key[:2] != "__")]
            )
            for variable, cell in zip(each.__code__.co_freevars, each.__closure__ or ()):
                if variable != "__classdict__":  # a class's very dict, which only setattr may safely change
                    self._note(cell, ["cell_contents"])
            return
        own = [key for key, value in vars(each).items() if key[:2] != "__" or isinstance(value, FunctionType)]
        self._note(each if isinstance(each, type) else names, ["__doc__", *own])
        self._pickled(getattr(each, "__bases__", None))

    def _note(self, owner: Any, names: Iterable[str]) -> None:
        for name in names:
            if (id(owner), name) in self.slots:
                continue
            value = _value(owner, name)
            if self._user_code and type(value) is LazyImportType:
                with suppress(Exception):  # reported if the plugin comes to use it
                    value = owner[name] = value.resolve()
            content = None if value is _ABSENT or _is_plain(value) else self._pickled(value)
            self.slots[id(owner), name] = _Slot(owner, name, value, content)

    def _pickled(self, value: Any) -> _Content | None:
        file = _Bounded()
        pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL)
        try:
            pickler.dump((value, isinstance(value, _Cached) and value.cache_info().currsize))
        except Exception:
            return None
        finally:
            self._unread += [each for each in pickler.code if id(each) not in self._met]
            self._met.update(map(id, pickler.code))
        return file.getvalue(), pickler.code


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > DATA_BYTES:
            raise OverflowError
        return super().write(data)


class _Pickler(pickle.Pickler):
    """Pickles data, and sets aside the code that it meets."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.code: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if value is _listed or not isinstance(value, (type, FunctionType, ModuleType, UserCode, *_WRAPPERS)):
            return NotImplemented
        self.code.append(value)
        return _listed, (len(self.code) - 1,)


def _listed(place: int) -> None:
    """Stands in a pickle for the code at this place in its list."""


def _unpickled(content: bytes, code: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return code.__getitem__ if module == __name__ else super().find_class(module, name)

    return Unpickler(io.BytesIO(content)).load()[0]


def _value(owner: Any, name: str) -> Any:
    if isinstance(owner, dict | type):
        return (vars(owner) if isinstance(owner, type) else owner).get(name, _ABSENT)
    with suppress(ValueError):  # an empty cell
        return getattr(owner, name, _ABSENT)
    return _ABSENT


def _refilled(value: Any, earlier: Any) -> Any:
    """A container stays the same object, since the user may hold it under other names."""
    if not isinstance(value, list | deque | dict | set):
        return earlier
    value.clear()
    value.extend(earlier) if isinstance(value, list | deque) else value.update(earlier)
    return value


@cache
def _teach_cloudpickle() -> None:
    """Of two things that plugins hold on their way to a worker: lazy imports, and cached functions."""

    def cached(function: Any) -> Any:
        if not is_users(function.__module__, _namespace(function.__wrapped__).get("__file__")):
            return function.__qualname__
        return _cached_again, (function.__wrapped__, function.cache_parameters())

    cloudpickle.Pickler.dispatch_table[_Cached] = cached
    cloudpickle.Pickler.dispatch_table[LazyImportType] = lambda name: (
        operator.getitem,
        ([name.resolve()], 0),
    )


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _namespace(code: Any) -> dict[str, Any]:
    """The globals of a function, a module or a class; none for anything else."""
    if isinstance(code, type):
        module = sys.modules.get(code.__module__)
        return vars(module) if module else {"__name__": code.__module__}
    return (
        code.__globals__
        if isinstance(code, FunctionType)
        else vars(code)
        if isinstance(code, ModuleType)
        else {}
    )


def _file_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__file__", None)


def _is_ours(kind: type) -> bool:
    name = kind.__module__
    return name.startswith("nextbar.") and not is_users(name, _file_of(name))


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else isinstance(value, int | float | str | None)
