"""Numbers and lists as people read them. None and NaN show as "n/a"."""

import math
from collections.abc import Collection

MISSING = "n/a"


def number(value: float | None, decimals: int = 2, *, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    sign = "+" if signed else ""
    return f"{value:{sign}.2e}" if abs(value) >= 1e15 else f"{value:{sign}z,.{decimals}f}"


def percent(value: float | None, decimals: int = 1, *, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    if abs(value) >= 1e7:
        return f"{value * 100:.1e}%"
    return number(value * 100, 0 if abs(value) >= 100 else decimals, signed=signed) + "%"


def whole(value: float | None) -> str:
    """A count, or money without its cents."""
    return number(value, 0)


def significant(value: float | None, digits: int = 4) -> str:
    return MISSING if value is None or not math.isfinite(value) else f"{value:z,.{digits}g}"


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else number(value, 3)


def listing(names: Collection[str], limit: int = 12, width: int = 40) -> str:
    shown = [name[:width] for name in list(names)[:limit]]
    return ", ".join(shown) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def counted(amount: int, noun: str) -> str:
    """As in "1 bar" and "2,516 bars"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
