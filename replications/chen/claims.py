"""What Chen claims, and the criteria that decide each claim. A figure is a mean over seeds, or as stated."""

import math
from typing import Any

from ...core.formats import number, percent
from ..claims import Check, Claim, lead, skilled
from ..experiments import Trial
from .experiment import PAPER_ACCURACY, PAPER_HIDDEN, TODAY, TOMORROW, Experiment

BEST = {"signal": "dbn", "inputs": "linear"}
COMPARISONS = 3


def claims(experiment: Experiment) -> list[Claim]:
    linear, log = {"inputs": "linear"}, {"inputs": "log"}
    dbn, nn = {"signal": "dbn"}, {"signal": "nn"}
    return [
        *(_accuracy(experiment, *model, claimed) for model, claimed in PAPER_ACCURACY.items()),
        _strong_rises(experiment),
        _better("dbn is more accurate than nn on linear inputs.", experiment, dbn | linear, nn | linear),
        _better("dbn is more accurate than nn on log inputs.", experiment, dbn | log, nn | log),
        _better("Linear inputs give more accuracy than log inputs.", experiment, linear, log),
        _best_size(experiment),
        _training_time(experiment),
        _trades(experiment),
    ]


def _reaches(experiment: Experiment, claimed: float, score: str, share: float, **model: str) -> list[Check]:
    """With tomorrow's gap and with today's. The score counts `share` of the test days."""
    days = experiment.mean("test_rows") * share
    least = claimed - 2 * math.sqrt(claimed * (1 - claimed) / days)
    criterion = f"It reaches {percent(least)}: the paper's figure less two standard errors"
    found = [experiment.mean(score, gap=gap, **model) for gap in (TOMORROW, TODAY)]
    return [
        Check(criterion, percent(value), {f"it is short of {percent(least)}": value >= least})
        for value in found
    ]


def _accuracy(experiment: Experiment, signal: str, inputs: str, claimed: float) -> Claim:
    checks = _reaches(experiment, claimed, "accuracy", 1, signal=signal, inputs=inputs)
    return Claim(
        f"{signal} on {inputs} inputs names the right class {percent(claimed)} of the time.", *checks
    )


def _strong_rises(experiment: Experiment) -> Claim:
    checks = _reaches(experiment, 0.774, "strong_rise", 1 / 4, **BEST)
    return Claim("dbn on linear inputs names 77.4% of the rises above 0.5%.", *checks)


def _better(text: str, experiment: Experiment, first: dict[str, str], second: dict[str, str]) -> Claim:
    def check(gap: str) -> Check:
        own, other = (experiment.mean(gap=gap, **model) for model in (first, second))
        figure = f"{percent(own, 2)}, against {percent(other, 2)}"
        return Check("Its accuracy is higher", figure, {"its accuracy is no higher": own > other})

    gains = experiment.daily_hits(gap=TODAY, **first) - experiment.daily_hits(gap=TODAY, **second)
    return Claim(text, check(TOMORROW), lead(check(TODAY), gains, COMPARISONS))


def _best_size(experiment: Experiment) -> Claim:
    found = {hidden: experiment.mean(hidden=hidden, **BEST) for hidden in experiment.sizes}
    best = max(found, key=found.__getitem__)
    figure = f"{best} is best, with {percent(found[best])}; the worst has {percent(min(found.values()))}"
    return Claim(
        f"Of 4 to 10 hidden units, {PAPER_HIDDEN} is best.",
        Check(
            "No size is more accurate, for dbn on linear inputs",
            figure,
            {f"{best} units are more accurate": found[PAPER_HIDDEN] == found[best]},
        ),
    )


def _training_time(experiment: Experiment) -> Claim:
    nn, dbn = (experiment.mean("training_seconds", signal=signal) for signal in ("nn", "dbn"))
    linear, log = (experiment.mean("training_seconds", inputs=inputs) for inputs in ("linear", "log"))
    return Claim(
        "dbn trains in less time than nn, and linear inputs in less than log inputs.",
        Check(
            "The mean CPU time of training is lower in both cases, with the epochs of the training table",
            "{} s against {} s, and {} s against {} s".format(*map(number, (dbn, nn, linear, log))),
            {"dbn is no faster than nn": dbn < nn, "linear inputs are no faster than log": linear < log},
        ),
    )


def _trades(experiment: Experiment) -> Claim:
    strategy: dict[str, Any] = BEST | {"rule": "long-short"}

    def check(trial: Trial, symbol: str) -> Check:
        final, hold = trial.median(**strategy), float(trial.hold[-1])
        return Check(
            f"Long/short from the open on {symbol} ends above holding it, with the median seed",
            f"{number(final)} on {symbol}, against {number(hold)} for holding",
            {"it does not end above holding": final > hold},
        )

    paper = experiment.trials[experiment.index, TOMORROW, "paper"]
    tradable = experiment.trials[experiment.tradable, TODAY, "tradable"]
    strict = skilled(check(tradable, experiment.tradable), tradable.median("deflated_sharpe", **strategy))
    return Claim("dbn on linear inputs is a basis for trading.", check(paper, experiment.index), strict)
