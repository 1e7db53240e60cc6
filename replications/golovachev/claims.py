"""What Golovachev claims, and the criteria that decide each claim."""

from itertools import product
from typing import Any

from ...analyzers.significance import SIGNIFICANT
from ...core.formats import number, p_value
from ..claims import Check, Claim, lead, significant, skilled
from ..experiments import Trial, where
from .experiment import NETWORKS, PREPROCESSING, RULES, SHOWN, SIZES, Experiment

STRATEGIES: list[dict[str, Any]] = [
    {"signal": s, "rule": rule, "k": k} for s, rule, k in product(NETWORKS, RULES, SIZES)
]


def name(strategy: dict[str, Any]) -> str:
    return "{signal} {rule} {k}".format(**strategy)


def claims(experiment: Experiment) -> list[Claim]:
    paper, tradable = experiment.parts["paper"].values()
    return [
        *(_beats_both(experiment, strategy) for strategy in SHOWN),
        Claim("Those three are the most successful examples.", _best(paper), _best(tradable)),
        _networks_win(experiment),
        _preprocessing_helps(experiment),
        _mean_reversion(experiment),
    ]


def _beats_both(experiment: Experiment, strategy: dict[str, Any]) -> Claim:
    def check(trial: Trial) -> Check:
        own, ar = trial.median(**strategy), trial.median(**strategy | {"signal": "ar"})
        index = experiment.index_curve(trial)[-1]
        return Check(
            "It ends above the index, and above ar with the same rule and k",
            f"{number(own)}, against {number(ar)} for ar and {number(index)} for the index",
            {"it does not end above ar": own > ar, "it does not end above the index": own > index},
        )

    paper, tradable = experiment.parts["paper"].values()
    strict = skilled(check(tradable), tradable.median("deflated_sharpe", **strategy))
    return Claim(f"{name(strategy)} beats autoregression and the index.", check(paper), strict)


def _best(trial: Trial) -> Check:
    ranked = [where(trial.table, signal=each["signal"])["final"] for each in SHOWN]
    places = [int((finals > trial.median(**each)).sum()) + 1 for finals, each in zip(ranked, SHOWN)]
    figure = "places {}, {} and {} among each model's ten".format(*places)
    firsts = {f"{name(each)} is not first": place == 1 for each, place in zip(SHOWN, places)}
    return Check("Each ends highest among its model's ten strategies", figure, firsts)


def _networks_win(experiment: Experiment) -> Claim:
    paper, tradable = experiment.parts["paper"].values()

    def check(trial: Trial) -> Check:
        wins = sum(experiment.beats_both(trial, each) for each in STRATEGIES)
        return Check(
            f"Over half of the networks' {len(STRATEGIES)} strategies end above both",
            f"{wins} of {len(STRATEGIES)} beat both",
            {"that is not over half": 2 * wins > len(STRATEGIES)},
        )

    spa = tradable.result.comparison.spa_p_value
    return Claim(
        "The networks are a reliable aid to trading: their portfolios beat autoregression and the index.",
        check(paper),
        check(tradable).also(
            f", and Hansen's SPA test of all {len(tradable.table)} against their benchmarks has "
            f"p ≤ {SIGNIFICANT}",
            f"; SPA p {p_value(spa)}",
            significant("SPA p", spa),
        ),
    )


def _preprocessing_helps(experiment: Experiment) -> Claim:
    ica, none = (SHOWN[0] | {"preprocess": kind} for kind in ("ica", "none"))

    def check(trial: Trial) -> Check:
        figure = f"{number(trial.median(**ica))} with ICA, {number(trial.median(**none))} with none"
        criterion = f"{name(ica)} ends higher with ICA than with no pre-processing"
        higher = trial.median(**ica) > trial.median(**none)
        return Check(criterion, figure, {"it ends no higher with ICA": higher})

    paper, tradable = experiment.parts["preprocessing"].values()
    gains = tradable.mean_returns(**ica) - tradable.mean_returns(**none)
    tried = (len(PREPROCESSING) - 1) * len(RULES) * len(SIZES)
    return Claim(
        "Pre-processing by ICA is very useful for lm.", check(paper), lead(check(tradable), gains, tried)
    )


def _mean_reversion(experiment: Experiment) -> Claim:
    pairs = [each for each in STRATEGIES if each["rule"] == "B"]

    def check(trial: Trial) -> Check:
        wins = sum(trial.median(**each) > trial.median(**each | {"rule": "A"}) for each in pairs)
        criterion = f"Rule B ends above rule A in over half of the {len(pairs)} pairs of network and k"
        figure = f"B beats A in {wins} of {len(pairs)} pairs"
        return Check(criterion, figure, {"that is not over half": 2 * wins > len(pairs)})

    paper, tradable = experiment.parts["paper"].values()
    rule_a, rule_b = (tradable.mean_returns(signal=NETWORKS, rule=rule) for rule in RULES)
    return Claim(
        "The networks detect mean reversion, which rule B trades.",
        check(paper),
        lead(check(tradable), rule_b - rule_a, len(RULES)),
    )
