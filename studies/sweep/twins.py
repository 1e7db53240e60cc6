"""Models that differ only in settings which their signal turns out to ignore. One is computed for all."""

from collections.abc import Iterable
from typing import Any

from ...signals.walk.refits import IGNORABLE
from ..grid.variants import Choice, identity


class Twins:
    """Until a family's first model has run, it is taken to ignore all that it could."""

    def __init__(self, models: list[Choice]) -> None:
        self._models = models
        self._ignored: dict[Any, frozenset[str]] = {}
        self._computed: list[int] = []

    def due(self, numbers: Iterable[int]) -> list[int]:
        """One of each group of models that may be twins, unless the group has one computed."""
        leaders = {self._key(number): number for number in numbers}
        for number in self._computed:
            leaders.pop(self._key(number), None)
        return list(leaders.values())

    def computed(self, number: int, ignored: Iterable[str]) -> None:
        family = self._key(number, IGNORABLE)
        self._ignored[family] = self._ignored.get(family, IGNORABLE).intersection(ignored)
        self._computed.append(number)

    def originals(self, numbers: Iterable[int]) -> dict[int, int]:
        """The computed twin of each model that was not computed."""
        computed = {self._key(number): number for number in self._computed}
        return {number: computed[self._key(number)] for number in set(numbers) - set(self._computed)}

    def _key(self, number: int, ignored: frozenset[str] | None = None) -> Any:
        choice = self._models[number]
        if ignored is None:
            ignored = self._ignored.get(self._key(number, IGNORABLE), IGNORABLE)
        values = {name: value for name, value in choice.values.items() if name not in ignored}
        return identity(values), identity(choice.parameters)
