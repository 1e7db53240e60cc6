"""Rules turn one bar's forecasts into target weights."""

from ...core.plugins.catalog import Catalog
from .base import Account, Rule
from .tables import Bottom, BottomTop, LongFlat, LongShort, Ranking, TableRule, Top, TopBottom

__all__ = [
    "RULES", "Account", "Bottom", "BottomTop", "LongFlat", "LongShort", "Ranking", "Rule", "TableRule", "Top",
    "TopBottom",
]  # fmt: skip


class _Rules(Catalog[Rule]):
    def _complete(self, plugin: type) -> bool:
        return super()._complete(plugin) or plugin.decide is not Rule.decide  # type: ignore[attr-defined]


RULES = _Rules(
    Rule,
    method="weights",
    package=__package__,
    built_in={
        "long-flat": "tables:LongFlat",
        "long-short": "tables:LongShort",
        "A": "tables:Top",
        "B": "tables:Bottom",
        "top": "tables:Top",
        "bottom": "tables:Bottom",
        "top-bottom": "tables:TopBottom",
        "bottom-top": "tables:BottomTop",
        "optimal": "optimal:Optimal",
    },
)
