"""What a run was made from."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def input_paths(plain: Mapping[str, Any]) -> list[Path]:
    """The files and folders that plain settings name. A plugin's parameter may name a file too."""
    sources = [Path(text) for text in _texts({**plain, "set": None}) if os.path.isabs(text)]
    return sources + [Path(text) for text in _texts(plain.get("set")) if os.path.isfile(text)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
