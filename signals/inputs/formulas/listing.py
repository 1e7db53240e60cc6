"""From whatever names some formulas to their names and texts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

lazy from charset_normalizer import from_bytes

from ....core.errors import UserError, unknown
from .named_sets import NAMED_SETS

MOST_FORMULAS = 5000
MOST_BYTES = 5_000_000

type FormulaSource = str | os.PathLike[str] | Mapping[str, str] | Iterable[str | os.PathLike[str]]


class Entry(NamedTuple):
    """`origin` opens an error's message."""

    name: str
    text: str
    origin: str


def entries(source: FormulaSource) -> list[Entry]:
    """A formula without a name is called by its text. One that is given twice counts once."""
    found: dict[str, Entry] = {}
    for entry in _listed(source):
        if found.setdefault(entry.name, entry).text != entry.text:
            raise UserError(f"{entry.origin}: another formula is already called '{entry.name}'.")
        if len(found) > MOST_FORMULAS:
            raise UserError(f"There are more than {MOST_FORMULAS:,} formulas, which is the limit.")
    if not found:
        raise UserError(f"There is no formula. Give some, a file of them, or one of {', '.join(NAMED_SETS)}.")
    return list(found.values())


def _listed(source: FormulaSource) -> Iterator[Entry]:
    if isinstance(source, Mapping):
        for name, text in source.items():
            yield Entry(str(name), _text(text), f"In the formula {name}")
        return
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    for item in source if several else [source]:  # type: ignore[union-attr]
        text = _text(os.fspath(item) if isinstance(item, os.PathLike) else item)
        if isinstance(item, str) and text.lower() in NAMED_SETS:
            yield from _listed(NAMED_SETS[text.lower()]())
        elif isinstance(item, os.PathLike) or names_a_file(text):
            yield from _lines(_read(Path(text).expanduser()), f"{text}, line {{}}")
        elif re.fullmatch(r"alpha\d{3}", text.lower()):
            raise unknown("set of formulas", text, NAMED_SETS)
        else:
            if any(line.count("(") > line.count(")") for line in text.splitlines()):
                text = " ".join(line.partition("#")[0].strip() for line in text.splitlines())  # one, wrapped
            yield from _lines(text, "In line {}" if "\n" in text else "In the formula")


def _text(item: object) -> str:
    if not isinstance(item, str):
        raise UserError(f"A formula is text, such as 'Mean(close, 20) / close', not {item!r:.60}.")
    return item.strip()


def names_a_file(text: str) -> bool:
    """No formula ends in a suffix. A bare word is a field, even beside a file called `close`."""
    suffix = re.fullmatch(r"[^\n#=]*\.[A-Za-z]{2,10}", text)
    return bool(suffix) or (not text.isidentifier() and os.path.isfile(os.path.expanduser(text)))


def _read(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            content = opened.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the formulas in {file}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise UserError(f"{file} is too large for a file of formulas: the limit is {MOST_BYTES:,} bytes.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        if (decoded := from_bytes(content).best()) is None:
            raise UserError(f"{file} is not text. Write one formula on each line.") from None
        return str(decoded)


def _lines(content: str, origin: str) -> Iterator[Entry]:
    for number, line in enumerate(content.splitlines(), 1):
        if line := line.partition("#")[0].strip():
            named = re.fullmatch(r"([^=<>!()$]+)=(?!=)(.*)", line)
            name, text = map(str.strip, named.groups() if named else (line, line))
            yield Entry(name, text, origin.replace("{}", str(number)))
