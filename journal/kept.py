"""The fitted model and the rule's state, kept in the cache from one evening to the next.

They only save time. Whatever is missing or unreadable is worked out again from the journal and the data.
"""

import pickle
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
lazy import cloudpickle

from ..core.console import note
from ..core.folders import cache_folder, replacing
from ..core.plugins.parameters import Plugin
from ..core.plugins.user_state import leaving_no_state


@dataclass
class Kept:
    """A plugin's attributes, the `closes` that it saw last, and what else it needs to go on."""

    attributes: dict[str, Any]
    closes: pd.DataFrame
    extra: dict[str, Any]

    def into[P: Plugin](self, plugin: P) -> P:
        twin = plugin.fresh()
        for name in attributes(twin):
            del vars(twin)[name]
        vars(twin).update(self.attributes)
        return twin


def attributes(plugin: Plugin) -> dict[str, Any]:
    return {name: value for name, value in vars(plugin).items() if name != "_user_code"}


def pickled(value: Any) -> bytes | None:
    try:
        return cloudpickle.dumps(value)
    except Exception:  # users' objects can fail to pickle in any way
        return None


class Shelf:
    """What one journal keeps, by the id of the evening after which it holds."""

    def __init__(self, journal_id: str) -> None:
        self._folder = cache_folder("journals") / _file_name(journal_id)

    def take(self, evening_id: str, role: str, plugin: Plugin) -> Kept | None:
        with suppress(Exception), leaving_no_state(plugin):  # an old pickle can fail in any way
            kept = pickle.loads((self._folder / f"{_file_name(evening_id)}.{role}").read_bytes())
            return kept if isinstance(kept, Kept) else None
        return None

    def put(self, evening_id: str, role: str, plugin: Plugin, kept: Kept | None) -> None:
        with leaving_no_state(plugin):
            content = None if kept is None else pickled(kept)
        try:
            if content is not None:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with replacing(self._folder / f"{evening_id}.{role}") as draft:
                    draft.write_bytes(content)
        except OSError as error:
            note(f"Cannot keep the {role} in {self._folder}: {error.strerror}. Going on without.")

    def clear(self, but: str) -> None:
        for file in self._folder.glob("*.*"):
            if file.stem != but:
                with suppress(OSError):
                    file.unlink()


def _file_name(text: str) -> str:
    """An id comes from a file that anyone may have edited, and must not lead to another folder."""
    return "".join(filter(str.isalnum, str(text))) or "none"
