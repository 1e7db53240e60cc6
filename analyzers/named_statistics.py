"""Named statistics, each a finite number or else None with a reason."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from .significance import Undefined


class NamedStatistics:
    def __init__(self) -> None:
        self.values: dict[str, float | None] = {}
        self.reasons: dict[str, str] = {}

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    @contextmanager
    def measuring(self, *names: str) -> Iterator[list[float]]:
        """Yields a list to extend with one value for each name. `Undefined` makes them all None."""
        values: list[float] = []
        try:
            yield values
        except Undefined as reason:
            self.leave_undefined(str(reason), *names)
            return
        for name, value in zip(names, values, strict=True):
            if math.isfinite(value):
                self.values[name] = float(value)
            else:
                self.leave_undefined("it is too large to compute", name)

    def leave_undefined(self, reason: str, *names: str) -> None:
        self.values |= dict.fromkeys(names)
        self.reasons |= dict.fromkeys(names, reason)
