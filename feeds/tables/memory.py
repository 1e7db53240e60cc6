"""Refusing data that cannot fit."""

lazy import psutil

from ...core.errors import UserError

ALWAYS_FITS = 1 << 27


def _free_memory() -> int:
    free, process = psutil.virtual_memory().available, psutil.Process()
    if hasattr(psutil, "RLIMIT_AS"):  # ulimit -v
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free = min(free, max(limit - process.memory_info().vms, 0))
    return int(free)


def require_memory(size: int, work: str) -> None:
    if size <= ALWAYS_FITS:
        return
    free = _free_memory()
    if size > free:
        raise UserError(
            f"{work} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            "Use fewer symbols (--symbols), a shorter period or larger bars."
        )
