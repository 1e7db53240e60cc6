"""Results that move to a temporary file when they are too large for memory."""

import math
import pickle
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import UserError
from ...core.folders import cache_folder

IN_MEMORY = 2**28  # bytes, for each matrix or shelf


def zeros(*shape: int) -> np.ndarray:
    size = 8 * math.prod(shape)
    if size <= IN_MEMORY:
        return np.zeros(shape)
    if shutil.disk_usage(_folder()).free < size:  # a full disk under a memory map is a crash
        raise _no_room(f"it needs {size / 1e9:,.1f} GB")
    with tempfile.TemporaryFile(dir=_folder()) as file:
        return np.memmap(file, float, "w+", shape=shape)


class SpooledObjects:
    """Objects by number. Each lookup gives a new copy."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, dir=str(_folder()))  # noqa: SIM115
        self._places: dict[int, int] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, number: int, value: Any) -> None:
        try:
            self._places[number] = self._file.seek(0, 2)
            pickle.dump(value, self._file)
            self._file.flush()
        except OSError as error:
            raise _no_room(str(error.strerror)) from error

    def __getitem__(self, number: int) -> Any:
        self._file.seek(self._places[number])
        return pickle.load(self._file)


def _folder() -> Path:
    """Not the system's temporary folder, which often lives in memory, unless there is no other."""
    try:
        cache_folder("scratch").mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.gettempdir())
    return cache_folder("scratch")


def _no_room(reason: str) -> UserError:
    return UserError(
        f"This study does not fit in {_folder()}: {reason}. Free some space or set NEXTBAR_CACHE, and add "
        "--resume to the same command."
    )
