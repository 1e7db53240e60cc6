"""Running a Python file of the user's."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

lazy import cloudpickle

from .errors import UserError, blame
from .folders import PACKAGE


def split_file_spec(spec: str | Path) -> tuple[Path, str] | None:
    """The file and the class name (or "") of `file.py[:Class]`; None for a plain name."""
    head, _, name = str(spec).rpartition(":")
    if head.endswith(".py"):
        return Path(head).expanduser(), name
    return (Path(spec).expanduser(), "") if str(spec).endswith(".py") else None


_helpers: set[str] = set()


def import_file(file: Path) -> ModuleType:
    """Runs a user's file, and the modules beside it that it imports, afresh.

    They are pickled by value, so that they reach workers that cannot see the files.
    """
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    file = file.resolve()
    name = f"nextbar_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if file.parent.parent == PACKAGE and file.with_name("__init__.py").exists():
        name = f"nextbar.{file.parent.name}.{name}"  # it may import like the built-ins beside it
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    while _helpers:  # another plugin's helpers may have the same names
        sys.modules.pop(_helpers.pop(), None)
    folder, loaded = str(file.parent), set(sys.modules)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        # Not the loader: its bytecode cache misses an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise blame(f"Loading {file}", error) from error
    finally:
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)  # for imports inside methods; last, so that it shadows no library
        _helpers.update(key for key in set(sys.modules) - loaded if _lies_in(file.parent, key))
    for key in (name, *_helpers):
        cloudpickle.register_pickle_by_value(sys.modules[key])
    return module


def _lies_in(folder: Path, name: str) -> bool:
    """Whether a loaded module was found through this folder, rather than in an environment below it."""
    file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
    if file is None or top == "nextbar":
        return False
    return Path(file) == folder / f"{top}.py" or Path(file).is_relative_to(folder / top)
