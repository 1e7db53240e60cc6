"""Tables that name no close: a column for each symbol, or one symbol's fields under unknown names."""

import re
from itertools import permutations

import numpy as np

from ...core.errors import UserError
from ...core.formats import listing
from ..calendar import DAY_SECONDS, bar_size
from ..tables.columns import FIELD_NAMES, NAMES, Hints, plain
from ..tables.dates import Stamps
from ..tables.numbers import numeric_columns, read_numbers
from ..tables.table import Table, as_text, matches

FEW_COLUMNS = 14  # one symbol's fields; a table with more may well be a symbol to a column
_TICKER = re.compile(r"[A-Z]{1,4}([.-][A-Z]{1,2})?")
_OTHER_FIELDS = "ask|retx|qty|quantity|size|amount|change|chg|marketcap|turnover|volume.+|factor|faktor"
_NEVER_TICKERS = re.compile(
    "|".join([_OTHER_FIELDS, *(n for r in ("high", "volume", "factor", "returns") for n in NAMES[r])])
)
_ROW_NUMBERS = re.compile(r"|index|level\d|unnamed\d+")


def tickers(table: Table) -> set[int]:
    """The columns of a table that is headed by tickers, among which NAV, LOW and DATA are tickers too."""
    spellings = [plain(name) for name in table.names]
    if any(len(spelling) > 4 and spelling in FIELD_NAMES for spelling in spellings):
        return set()
    short = {at for at, name in enumerate(table.names) if at and _TICKER.fullmatch(name)}
    short -= {at for at in short if spellings[at] == "date" or re.search("[A-Z:]", table.cell(0, at)[1:])}
    known = [spelling in FIELD_NAMES or bool(_NEVER_TICKERS.fullmatch(spelling)) for spelling in spellings]
    return short if sum(not known[at] for at in short) > max(sum(known), 1) else set()


def counts_rows(table: Table, column: int) -> bool:
    """Whether these are the row numbers that pandas writes. Under `Index` they must count from the top."""
    name = table.names[column]
    if not _ROW_NUMBERS.fullmatch(plain(name)):
        return False
    if not matches(as_text(table.columns[column]), r"\s*\d*(\.0)?").all():
        return False
    return plain(name) != "index" or name == "index" or table.cell(0, column) in ("0", "1")


def is_an_index(table: Table, column: int) -> bool:
    return plain(table.names[column]) == "index" and not counts_rows(table, column)


def closes(
    table: Table, free: list[int], sure: set[int], stamps: Stamps, hints: Hints, long: bool
) -> dict[int, np.ndarray]:
    """Every numeric column is a symbol's, unless they are one symbol's fields. Those in `sure` are not."""
    chosen = [at for at in free if table.names[at] in hints.symbols]
    if not long and chosen and len(chosen) >= len(set(hints.symbols)):
        return read_numbers(table, chosen)
    fields = [at for at in free if at not in sure and _NEVER_TICKERS.fullmatch(plain(table.names[at]))]
    if fields and not hints.returns:
        raise no_close(table, "has no column that is known as the close")
    named = [at for at in free if not counts_rows(table, at)] or free
    numbers = read_numbers(table, numeric_columns(table, named))
    if not numbers or (long and len(numbers) > 1):
        raise no_close(table, "has no column that is known as the close")
    if len(numbers) == 1:
        return numbers
    for at in numbers:
        if re.fullmatch(r"|Unnamed: \d+", table.names[at]):
            raise UserError(
                f"{table.origin}: column {at + 1} has numbers but no name. Name it, or remove it."
            )
    if len(numbers) <= FEW_COLUMNS and not hints.returns:
        _refuse_fields(table, numbers, stamps)
    return numbers


def _refuse_fields(table: Table, numbers: dict[int, np.ndarray], stamps: Stamps) -> None:
    if _has_range(list(numbers.values())):
        raise no_close(table, "seems to hold one symbol's highs, lows and closes under unknown names")
    signed = [at for at, values in numbers.items() if (values < 0).sum() > max(1, (values > 0).sum() / 4)]
    if 0 < 2 * len(signed) <= len(numbers) + 1:
        raise no_close(table, f"seems to hold changes or returns in '{table.names[signed[0]]}', not prices")
    order = np.argsort(stamps.local)
    positive = {at: values[order][values[order] > 0] for at, values in numbers.items()}
    moves = {at: _usual_move(values, 1) for at, values in positive.items() if len(values) > 4}
    daily = (bar_size(stamps.local[order]) or 0) <= DAY_SECONDS
    for at, move in moves.items():
        values = positive[at]
        counts = (
            (values % 1 == 0).all() and np.median(values) >= 100 and not _TICKER.fullmatch(table.names[at])
        )
        # A price wanders, so it moves further in four bars than in one. Volume only jitters.
        jitters = len(values) < 20 or _usual_move(values, 4) < 1.6 * move
        wild = move > (0.05 if counts and daily else 0.15) and move > 2.5 * min(moves.values())
        if wild and jitters and (counts or len(values) >= 20) and len(np.unique(values)) > len(values) / 2:
            raise no_close(table, f"seems to hold volumes in '{table.names[at]}', not prices")


def _usual_move(values: np.ndarray, bars: int) -> float:
    return float(np.median(np.abs(np.log(values[bars:] / values[:-bars]))))


def _has_range(columns: list[np.ndarray]) -> bool:
    """Whether one column stays between two others, and moves all over that range as a close does."""
    sample = [values[-250:] for values in columns]
    pairs = permutations(range(len(sample)), 2)
    under = {(a, b) for a, b in pairs if not (sample[a] > sample[b]).any()}
    for low, middle, high in ((a, b, c) for a, b in under for c in range(len(sample)) if (b, c) in under):
        spread = sample[high] - sample[low]
        rows = (spread > 0) & (spread < 0.2 * sample[low]) & ~np.isnan(sample[middle])
        place = (sample[middle] - sample[low])[rows] / spread[rows]
        if len(place) >= max(5, len(spread) / 2) and place.min() < 0.3 and place.max() > 0.7:
            return True
    return False


def no_close(table: Table, cause: str) -> UserError:
    return UserError(
        f"{table.origin} {cause}. Its columns are: {listing(dict.fromkeys(filter(None, table.names)))}. "
        "Say which is which, as in --columns close=NAME,volume=NAME. If they are symbols, list them in "
        "--symbols, and if they hold returns, pass --returns percent, fraction or log."
    )
