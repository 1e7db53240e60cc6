"""A paper's claims, each with the criteria that decide it, and the words that follow from them."""

from collections.abc import Sequence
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
    criterion: str
    figure: str
    met: bool


@dataclass(frozen=True)
class Claim:
    """`paper` is under the paper's conventions. A claim that only describes has no `strict` check."""

    text: str
    paper: Check
    strict: Check | None = None

    def words(self) -> tuple[str, str]:
        strict = "" if self.strict is None else "holds" if self.strict.met else "fails"
        return "reproduces" if self.paper.met else "does not reproduce", strict


def skilled(check: Check, deflated: float) -> Check:
    """The check, and a result better than the luckiest of the variants tried would be expected to have."""
    return Check(
        f"{check.criterion}, with {SKILL}",
        f"{check.figure}; deflated Sharpe {percent(deflated, 0)}",
        check.met and deflated >= SKILL_CONFIDENCE,
    )


def lead(check: Check, gains: np.ndarray, tried: int) -> Check:
    """The check, and daily `gains` with a mean above zero, after Bonferroni's correction for `tried`."""
    try:
        p = corrected(mean_test(gains).p_value, tried)
    except Undefined:
        p = 1.0
    return Check(
        f"{check.criterion}, and the daily difference has p ≤ {SIGNIFICANT} when multiplied by {tried}",
        f"{check.figure}; corrected p {p_value(p)}",
        check.met and p <= SIGNIFICANT,
    )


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
        (paper, strict), checks = claim.words(), (claim.paper, claim.strict)
        figures = [check.figure if check else "" for check in checks]
        tints = [0.0 if check is None else 0.5 if check.met else -0.5 for check in checks]
        rows.append([str(place), claim.text, figures[0], paper, figures[1], strict])
        shades.append([0, 0, 0, tints[0], 0, tints[1]])
        criteria.append([str(place), *(check.criterion if check else "" for check in checks)])
    header = ["", "The paper says", "On the paper's terms", "Verdict", "Strict test", "Verdict"]
    note = "Each verdict is computed by its criterion below. A claim that only describes has no strict test."
    rules = ["", "It reproduces if", "It holds in the strict test if"]
    return Section(
        "Claims",
        [
            Table("The paper's claims beside our figures", header, rows, note, False, range(1, 6), shades),
            Table("Criteria", rules, criteria, text_columns=(1, 2), folded=True),
        ],
    )
