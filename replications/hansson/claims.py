"""What Hansson claims, and the criteria that decide each claim. A network's figure is its seeds' median."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from ...analyzers.significance import SIGNIFICANT
from ...core.formats import number, p_value, percent
from ..claims import Check, Claim, corrected, lead, significant, skilled
from ..experiments import Trial
from .experiment import (
    BOVESPA,
    CLASSIFIERS,
    DEEP,
    GARCH,
    INDICES,
    MODELS,
    NETWORKS,
    OMX,
    REGRESSIONS,
    RULES,
    SP500,
    Experiment,
    IndexTest,
)

Tests = dict[str, IndexTest]
HIT_TESTS = len(MODELS) * len(INDICES)
SIMILAR, ALWAYS, SAME = 0.02, 0.99, 0.1


def claims(experiment: Experiment, tests: Tests) -> list[Claim]:
    return [_shapes(experiment), *_regressions(tests), *_directions(tests), *_trading(tests)]


def _listed(values: Iterable[float], shown: Callable[[float], str] = number) -> str:
    return ", ".join(map(shown, values))


def _shapes(experiment: Experiment) -> Claim:
    table = experiment.statistics()
    conditions = {}
    for name, kurtosis, skewness, side in zip(
        *table[["index", "kurtosis", "skewness"]].T.values, (-1, 1, -1)
    ):
        conditions[f"the kurtosis of {name} is not above 3"] = kurtosis > 3
        conditions[f"{name} is not skewed {'left' if side < 0 else 'right'}"] = np.sign(skewness) == side
    return Claim(
        "Returns have heavy tails, and are skewed left on the S&P 500 and OMX and right on Bovespa.",
        Check(
            "Each kurtosis is above 3, and each skewness has that sign",
            f"kurtosis {_listed(table['kurtosis'])}; skewness {_listed(table['skewness'])}",
            conditions,
        ),
    )


def _regressions(tests: Tests) -> list[Claim]:
    squared = {name: [test.score("squared", model) for model in REGRESSIONS] for name, test in tests.items()}
    spreads = [max(sums) / min(sums) - 1 for sums in squared.values()]
    lowest = REGRESSIONS[int(np.argmin(squared[SP500]))]
    least = min(test.score("diebold_mariano_p", model) for test in tests.values() for model in REGRESSIONS)
    return [
        Claim(
            "The three regressions have very similar squared residuals.",
            Check(
                f"On each index the largest sum is within {SIMILAR:.0%} of the smallest",
                f"they differ by {_listed(spreads, percent)}",
                {
                    f"they differ by over {SIMILAR:.0%} on {name}": gap <= SIMILAR
                    for name, gap in zip(tests, spreads)
                },
            ),
        ),
        Claim(
            "garch has the smallest squared residuals on the S&P 500.",
            Check(
                "Its sum is the smallest of the three",
                f"{lowest} has the smallest",
                {f"garch's sum is above that of {lowest}": lowest == GARCH},
            ),
        ),
        Claim(
            "The regressions cannot forecast the size of a return.",
            Check(
                f"None beats a forecast of zero with p ≤ {SIGNIFICANT} in the Diebold-Mariano test",
                f"the smallest p is {p_value(least)}",
                {f"one beats zero with p ≤ {SIGNIFICANT}": least > SIGNIFICANT},
            ),
        ),
    ]


def _directions(tests: Tests) -> list[Claim]:
    lowest = {name: min(test.score("hit_rate", model) for model in MODELS) for name, test in tests.items()}
    overall, deep = min(lowest.values()), tests[OMX].score("hit_rate", DEEP)
    above = Check("Its hit rate is above 55%", percent(deep), {"it is not above 55%": deep > 0.55})
    return [
        Claim(
            "Every model has the right direction at least 50% of the time on every index.",
            Check(
                "No hit rate is below 50%",
                f"the lowest is {percent(overall)}",
                {f"one on {name} is below 50%": rate >= 0.5 for name, rate in lowest.items()},
            ),
        ),
        Claim(
            "On OMX every model is right at least 52% of the time.",
            Check(
                "No hit rate there is below 52%",
                f"the lowest is {percent(lowest[OMX])}",
                {"that is below 52%": lowest[OMX] >= 0.52},
            ),
        ),
        Claim(f"On OMX {DEEP} is right over 55% of the time.", above, _beats_always_up(above, tests[OMX])),
        _significant("On the S&P 500 no model is significant.", tests[SP500], [], exactly=True),
        _significant("On Bovespa only garch is significant.", tests[BOVESPA], [GARCH], exactly=True),
        _significant("On OMX lstm-deep and both classifiers are significant.", tests[OMX], NETWORKS[1:]),
        _always_up("Both classifiers always predict a rise on the S&P 500.", tests[SP500], CLASSIFIERS),
        _always_up(f"{DEEP} always predicts a rise on Bovespa.", tests[BOVESPA], [DEEP]),
        _networks_hit_more(tests),
    ]


def _beats_always_up(check: Check, test: IndexTest) -> Check:
    p = corrected(test.score("binomial_p", DEEP), HIT_TESTS)
    always = test.score("always_up", DEEP)
    return check.also(
        f' and above that of always saying "up", with p ≤ {SIGNIFICANT} when multiplied by {HIT_TESTS}',
        f', against {percent(always)} for always "up"; corrected p {p_value(p)}',
        {'it is no better than always "up"': test.score("hit_rate", DEEP) > always}
        | significant("corrected p", p),
    )


def _significant(text: str, test: IndexTest, claimed: list[str], exactly: bool = False) -> Claim:
    def check(tried: int) -> Check:
        found = [
            model for model in MODELS if corrected(test.score("binomial_p", model), tried) <= SIGNIFICANT
        ]
        who = "No model has" if not claimed else "It alone has" if exactly else "All three have"
        return Check(
            f"{who} a one-sided binomial p ≤ {SIGNIFICANT}"
            + (f" when multiplied by {tried}" if tried > 1 else ""),
            f"significant: {', '.join(found) or 'none'}",
            {f"{model} is not significant": model in found for model in claimed}
            | {f"{model} is significant": model in claimed or not exactly for model in found},
        )

    return Claim(text, check(1), check(HIT_TESTS) if claimed else None)


def _always_up(text: str, test: IndexTest, models: list[str]) -> Claim:
    shares = [test.score("said_up", model) for model in models]
    criterion = f"A rise is predicted on at least {ALWAYS:.0%} of days"
    always = {f"{model} is short of {ALWAYS:.0%}": share >= ALWAYS for model, share in zip(models, shares)}
    return Claim(text, Check(criterion, f"on {_listed(shares, percent)} of days", always))


def _networks_hit_more(tests: Tests) -> Claim:
    networks, garch = (
        float(np.mean([test.score("hit_rate", model) for test, model in product(tests.values(), models)]))
        for models in (NETWORKS, [GARCH])
    )
    check = Check(
        "Their mean hit rate over the three indices is above garch's",
        f"{percent(networks)}, against {percent(garch)}",
        {"their hit rate is no higher": networks > garch},
    )
    gains = np.concatenate([test.daily_hits(NETWORKS) - test.daily_hits([GARCH]) for test in tests.values()])
    return Claim("The networks forecast direction better than garch.", check, lead(check, gains, 2))


def _trading(tests: Tests) -> list[Claim]:
    omx = tests[OMX]
    return [
        _beats_holding(f"On OMX {DEEP} long/flat beats the index by about 50%.", omx, DEEP, RULES[:1], 0.4),
        _beats_holding(f"On OMX {DEEP} long/short beats the index by over 100%.", omx, DEEP, RULES[1:], 1),
        Claim(
            f"{DEEP} trades at least as well as holding each index.",
            _no_worse({name: test.paper for name, test in tests.items()}),
            _no_worse({name: test.tradable for name, test in tests.items()}),
        ),
        _beats_garch(omx),
        _beats_holding("On OMX both garch strategies beat the index.", omx, GARCH, RULES, 0),
        _garch_lags(tests),
    ]


def _finals(trial: Trial, model: str, rules: list[str] = RULES) -> list[float]:
    return [trial.median(signal=model, rule=rule) for rule in rules]


def _against_holding(trial: Trial, finals: list[float]) -> str:
    return f"{' and '.join(map(number, finals))}, against {number(trial.hold[-1])} for holding"


def _beats_holding(text: str, test: IndexTest, model: str, rules: list[str], margin: float) -> Claim:
    def check(trial: Trial, by: float) -> Check:
        finals = _finals(trial, model, rules)
        criterion = f"The final value of 1 is {f'over {by:g} ' if by else ''}above that of holding the index"
        ahead = {
            f"{rule.replace('-', '/')} does not end {f'over {by:g} ' if by else ''}above holding": final
            > trial.hold[-1] + by
            for rule, final in zip(rules, finals)
        }
        return Check(criterion, _against_holding(trial, finals), ahead)

    deflated = min(test.tradable.median("deflated_sharpe", signal=model, rule=rule) for rule in rules)
    return Claim(text, check(test.paper, margin), skilled(check(test.tradable, 0), deflated))


def _no_worse(trials: dict[str, Trial]) -> Check:
    gaps = [min(_finals(trial, DEEP)) - trial.hold[-1] for trial in trials.values()]
    return Check(
        "Neither rule ends more than 0.01 below holding, on any index",
        f"the worse rule less holding: {_listed(gaps, lambda gap: number(gap, signed=True))}",
        {f"it ends over 0.01 below holding {name}": gap >= -0.01 for name, gap in zip(trials, gaps)},
    )


def _beats_garch(test: IndexTest) -> Claim:
    def check(trial: Trial) -> Check:
        deep, garch = _finals(trial, DEEP), _finals(trial, GARCH)
        figure = "{} and {}, against {} and {}".format(*map(number, deep + garch))
        ahead = {
            f"{rule.replace('-', '/')} does not end above garch's": own > other
            for rule, own, other in zip(RULES, deep, garch)
        }
        return Check("It ends above garch under both rules", figure, ahead)

    gains = test.tradable.mean_returns(signal=DEEP) - test.tradable.mean_returns(signal=GARCH)
    strict = lead(check(test.tradable), gains, len(INDICES))
    return Claim(f"On OMX {DEEP} trades far better than garch.", check(test.paper), strict)


def _garch_lags(tests: Tests) -> Claim:
    us, brazil = tests[SP500].paper, tests[BOVESPA].paper
    flat, short = _finals(brazil, GARCH)
    return Claim(
        "garch trades worse than holding the S&P 500. On Bovespa long/flat ties and long/short loses.",
        Check(
            f"Those three end below holding, and Bovespa long/flat within {SAME} of it",
            f"{_against_holding(us, _finals(us, GARCH))}; {_against_holding(brazil, [flat, short])}",
            {
                "a rule does not end below holding the S&P 500": max(_finals(us, GARCH)) < us.hold[-1],
                "Bovespa long/short does not end below holding": short < brazil.hold[-1],
                f"Bovespa long/flat is not within {SAME} of holding": abs(flat - brazil.hold[-1]) <= SAME,
            },
        ),
    )
