"""A paper's claims, each with the criteria that decide it, and the words that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..analyzers.selection.trials import SKILL_CONFIDENCE
from ..analyzers.significance import SIGNIFICANT, Undefined, mean_test
from ..core.formats import p_value, percent
from ..reports.page import Banner, Section, Table

SKILL = f"a deflated Sharpe ratio of at least {SKILL_CONFIDENCE:.0%}"


@dataclass(frozen=True)
class Check:
    """`conditions` map the words for the failure of each to whether it is met."""

    criterion: str
    figure: str
    conditions: Mapping[str, bool]

    @property
    def met(self) -> bool:
        return all(self.conditions.values())

    @property
    def unmet(self) -> str:
        return "; ".join(words for words, met in self.conditions.items() if not met)

    def also(self, criterion: str, figure: str, conditions: Mapping[str, bool]) -> Check:
        return Check(self.criterion + criterion, self.figure + figure, {**self.conditions, **conditions})


@dataclass(frozen=True)
class Claim:
    """`paper` is under the paper's conventions. A claim that only describes has no `strict` check."""

    text: str
    paper: Check
    strict: Check | None = None

    def words(self) -> tuple[str, str]:
        strict = "" if self.strict is None else "holds" if self.strict.met else "fails"
        return "reproduces" if self.paper.met else "does not reproduce", strict

    def explained(self) -> list[str]:
        """`words`, each with the conditions that failed."""
        return [
            f"{word}: {check.unmet}" if check and not check.met else word
            for word, check in zip(self.words(), (self.paper, self.strict))
        ]


def skilled(check: Check, deflated: float) -> Check:
    """The check, and a result better than the luckiest of the variants tried would be expected to have."""
    short = f"the deflated Sharpe ratio, {percent(deflated)}, is short of {SKILL_CONFIDENCE:.0%}"
    return check.also(
        f", with {SKILL}", f"; deflated Sharpe {percent(deflated)}", {short: deflated >= SKILL_CONFIDENCE}
    )


def lead(check: Check, gains: np.ndarray, tried: int) -> Check:
    """The check, and daily `gains` with a mean above zero, after Bonferroni's correction for `tried`."""
    try:
        p = corrected(mean_test(gains).p_value, tried)
    except Undefined:
        p = 1.0
    return check.also(
        f", and the daily difference has p ≤ {SIGNIFICANT} when multiplied by {tried}",
        f"; corrected p {p_value(p)}",
        significant("corrected p", p),
    )


def significant(name: str, p: float | None) -> dict[str, bool]:
    """A condition of a `Check`."""
    if p is None:
        return {f"there is no {name}": False}
    return {f"the {name}, {p_value(p)}, is above {SIGNIFICANT}": p <= SIGNIFICANT}


def corrected(p: float, tried: int) -> float:
    return min(p * tried, 1.0)


def claims_frame(claims: Sequence[Claim]) -> pd.DataFrame:
    rows = []
    for place, claim in enumerate(claims, 1):
        row = {"number": place, "claim": claim.text}
        for side, check, word in zip(("paper", "strict"), (claim.paper, claim.strict), claim.words()):
            if check is not None:
                row |= {f"{side}_criterion": check.criterion, f"{side}_figure": check.figure}
                row[f"{side}_verdict"] = word
                row[f"{side}_unmet"] = check.unmet or None
        rows.append(row)
    return pd.DataFrame(rows)


def verdict(claims: Sequence[Claim], terms: Sequence[str]) -> Banner:
    reproduced = [claim for claim in claims if claim.paper.met]
    strict = [claim.strict.met for claim in reproduced if claim.strict is not None]
    headline = f"Of {len(claims)} claims, {len(reproduced)} reproduce{'s' * (len(reproduced) == 1)}."
    if strict:
        among = "those" if len(strict) == len(reproduced) else f"the {len(strict)} put to it"
        headline += f" The strict test leaves {sum(strict) or 'none'} of {among}."
    return Banner(headline, terms, "good" if len(reproduced) == len(claims) and all(strict) else "neutral")


def claims_section(claims: Sequence[Claim]) -> Section:
    rows, shades, criteria = [], [], []
    for place, claim in enumerate(claims, 1):
        (paper, strict), checks = claim.explained(), (claim.paper, claim.strict)
        figures = [check.figure if check else "" for check in checks]
        tints = [0.0 if check is None else 0.5 if check.met else -0.5 for check in checks]
        rows.append([f"{place}. {claim.text}", figures[0], paper, figures[1], strict])
        shades.append([0, 0, tints[0], 0, tints[1]])
        criteria.append([str(place), *(check.criterion if check else "" for check in checks)])
    header = ["The paper says", "On the paper's terms", "Verdict", "Strict test", "Verdict"]
    note = "Each verdict is computed by its criterion below. A claim that only describes has no strict test."
    rules = ["Claim", "It reproduces if", "It holds in the strict test if"]
    return Section(
        "Claims",
        [
            Table("The paper's claims beside our figures", header, rows, note, False, range(5), shades),
            Table("Criteria", rules, criteria, text_columns=(1, 2), folded=True),
        ],
    )
