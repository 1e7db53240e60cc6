"""Refusing data that cannot fit."""

lazy import psutil

from ...core.errors import UserError

ALWAYS_FITS = 1 << 27


def require_memory(size: int, work: str) -> None:
    if size <= ALWAYS_FITS:
        return
    free = psutil.virtual_memory().available
    if size > free:
        raise UserError(
            f"{work} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            "Use fewer symbols (--symbols), a shorter period or larger bars."
        )
