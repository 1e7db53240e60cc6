"""Notes and progress, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
lazy from datetime import timedelta

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

QUIET_SECONDS = 1.5  # work that ends sooner shows no progress
LOG_SECONDS = 10.0  # between progress lines when standard error is not a terminal


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a symbol cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def output_held_back() -> Iterator[None]:
    """Sends what plugins print to standard error, also from workers and C libraries, to keep JSON clean."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields `advance(steps)`. Shows a bar with the time remaining once the work proves long."""
    began = logged = time.monotonic()
    done, terminal = 0, sys.stderr.isatty()
    draw: Callable[[int], None] | None = None

    def advance(steps: int) -> None:
        nonlocal done, logged, draw
        done += steps
        now = time.monotonic()
        if now - began < QUIET_SECONDS or not 0 < done < total:
            return
        if terminal:
            draw = draw or _start_bar(label, total, stack)
            draw(done)
        elif now - logged >= LOG_SECONDS:
            logged = now
            remaining = timedelta(seconds=round((now - began) * (total - done) / done))
            note(f"{label}: {done / total:.0%}, {remaining} remaining")

    with ExitStack() as stack:
        yield advance


def _start_bar(label: str, total: int, stack: ExitStack) -> Callable[[int], None]:
    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
    task = bar.add_task(escape(printable(label)), total=total)
    return lambda done: bar.update(task, completed=done)
