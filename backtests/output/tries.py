"""How many tries on the same data lie in results/. The folders are the only record."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.console import note
from ...core.errors import UserError
from ...core.formats import whole
from ..config import OBJECT, shell_line
from .saved import SavedFolder

SAME_DIGITS = 9  # of two tries' total returns


def saved_in(parent: Path) -> Iterator[SavedFolder]:
    """The runs and studies directly inside a folder."""
    for folder in sorted(parent.iterdir()):
        with suppress(UserError):
            if not folder.name.startswith(".") and (saved := SavedFolder(folder)).kind and saved.config:
                yield saved


def same_data(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two config files name one source, or hold the same prices under two names."""
    hashes = {config.get("recorded", {}).get("data_hash") for config in (one, other)}
    return len(hashes) == 1 or one.get("data") == other.get("data") != OBJECT


def announce_tries(folder: Path) -> None:
    parent = folder.parent
    if parent.name != "results":
        return
    config, found = SavedFolder(folder).config, list(saved_in(parent))
    alike = [saved for saved in found if same_data(saved.config, config)]
    count = len({total for saved in alike for total in _total_returns(saved)})
    words = ["nextbar", "compare", str(parent), *(["--like", str(folder)] if len(alike) < len(found) else [])]
    tries = "1 try" if count == 1 else f"{whole(count)} different tries"
    advice = "After more, run" if count == 1 else "Judge them together with"
    note(f"results/ holds {tries} on this data. {advice}: {shell_line(words)}")


def _total_returns(saved: SavedFolder) -> list[float]:
    totals = [saved.summary.get("total_return") or 0.0]
    if saved.kind == "study":
        totals = [saved.summary["best"]["total_return"] or 0.0]
        with suppress(UserError):
            totals = saved.table("results", "total_return")["total_return"].dropna().tolist()
    return [round(total, SAME_DIGITS) for total in totals]
