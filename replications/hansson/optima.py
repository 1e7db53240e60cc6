"""Which verdicts on Hansson's claims rest on garch's choice between two equally likely fits."""

from collections.abc import Sequence

from ...core.formats import number, percent
from ...reports.page import Section, Table, Text
from ..claims import Claim
from .claims import claims
from .experiment import GARCH, RULES, Experiment

ABOUT = (
    "The AR and MA terms nearly cancel, so the likelihood can have several optima. garch keeps the highest, "
    "and the other tables use that one. A second optimum that fits as well can forecast quite differently."
)


def fragile(experiment: Experiment, checked: Sequence[Claim]) -> list[str]:
    """A sentence for the verdict, if the second optima change any."""
    others = claims(experiment, experiment.once | experiment.runners_up)
    changed = [
        str(n) for n, (own, other) in enumerate(zip(checked, others), 1) if own.words() != other.words()
    ]
    sentence = (
        f"On {' and '.join(experiment.runners_up)}, garch has a second fit that is about as likely. These "
        f"claims would get another verdict with it: {', '.join(changed)}."
    )
    return [sentence] if changed else []


def optima_section(experiment: Experiment) -> Section:
    rows = []
    for name, second in experiment.runners_up.items():
        for label, test in (("highest", experiment.once[name]), ("second", second)):
            fit = test.forecasts(GARCH).fits.iloc[0]
            terms = [number(fit[term]) for term in ("log_likelihood", "ar", "ma")]
            finals = [number(test.paper.median(signal=GARCH, rule=rule)) for rule in RULES]
            rows.append([f"{name}, {label}", *terms, percent(test.score("hit_rate", GARCH)), *finals])
    header = ["Optimum", "Log-likelihood", "AR", "MA", "Hit rate", "Long/flat", "Long/short"]
    table = Table("Two fits of the same model", header, rows, "Final values of 1, on the paper's terms.")
    return Section("garch's optima", [Text(ABOUT), table] if rows else [])
