"""The tables and figures of Hansson's experiment."""

from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import NormalDist

import numpy as np
import pandas as pd

from ...analyzers.significance import SIGNIFICANT
from ...core.formats import number, p_value, percent, whole
from ...reports import charts
from ...reports.page import Bullets, Chart, PageItem, Section, Table, Text
from .. import PAPERS
from ..experiments import TRADABLE_WORDS, where
from ..result import Replication
from .claims import HIT_TESTS, Tests, claims
from .experiment import (
    CLASSIFIERS,
    DEEP,
    GARCH,
    LATER,
    MODELS,
    REGRESSIONS,
    RULES,
    WALKED,
    Experiment,
    IndexTest,
)
from .optima import fragile, optima_section

TRADED = [DEEP, GARCH]
HEIGHT = 240
FIRST_SEED = "The charts show the networks of seed 0."
PROBABILITIES = "The charts show the probabilities that the classifiers of seed 0 gave on each test day."
EXTENSIONS = {
    WALKED: ("Walk-forward", "The same test days, with each model refitted on its last 1,000 returns."),
    LATER: ("After 2017", "The same walk-forward design, from the thesis's last day to the end of the data."),
}


def write(experiment: Experiment) -> Replication:
    tests = experiment.once
    main, checked = _hit_rates(tests), claims(experiment, tests)
    terms = [
        "The paper's terms: one fit, trades at the very close that a forecast is made from, and no costs.",
        f"The strict test: trades at the next price, with costs, and a correction for the {HIT_TESTS} "
        "hit rates or for all the strategies and seeds tried on an index.",
        f"A network's figure is the median of {experiment.seeds} seeds. Three figures in a row are for the "
        "S&P 500, Bovespa and OMX; two are long/flat and long/short.",
        *fragile(experiment, checked),
    ]
    sections = [
        Section("Direction", [main, _seed_ranges(tests), Text(PROBABILITIES), *_probabilities(tests)]),
        Section("Trading", [_trading(tests), Text(FIRST_SEED), *_equity_charts(tests)]),
        Section("Regressions", [_squared(tests), Text(FIRST_SEED), *_regression_charts(tests)]),
        optima_section(experiment),
        Section("Returns", [_statistics(experiment), *_return_charts(experiment)]),
        *(
            _extension(*EXTENSIONS[key], found)
            for key, found in experiment.tests.items()
            if key in EXTENSIONS
        ),
        Section("Notes", [Bullets(_notes(experiment))]),
    ]
    tables = {
        "statistics": experiment.statistics(),
        "scores": experiment.gathered(lambda test: [test.scores]),
        "results": experiment.gathered(
            lambda test: [trial.table.assign(holding=trial.hold[-1]) for trial in test.trials.values()]
        ),
        "forecasts": experiment.gathered(lambda test: [_forecasts(test)]),
        "equity": experiment.gathered(_equity),
    }
    subtitle = f"{PAPERS['hansson']} (2017). Three indices, January 2009 to April 2017."
    return Replication("hansson", "Replication: Hansson", subtitle, terms, checked, main, sections, tables)


def _by_index(title: str, tests: Tests, rows: dict[str, Callable[[IndexTest], str]], note: str) -> Table:
    cells = [[label, *map(cell, tests.values())] for label, cell in rows.items()]
    return Table(title, ["", *tests], cells, note)


def _each(models: list[str], cell: Callable[..., str]) -> dict[str, Callable[[IndexTest], str]]:
    return {model: partial(cell, model=model) for model in models}


def _hit_rates(tests: Tests) -> Table:
    def cell(test: IndexTest, model: str) -> str:
        return f"{percent(test.score('hit_rate', model))} (p {p_value(test.score('binomial_p', model))})"

    rows = _each(MODELS, cell) | {
        'always "up"': lambda test: percent(test.score("always_up", GARCH)),
        "test days": lambda test: whole(len(test.dates) - 1),
    }
    note = "Medians over the seeds. p is from the one-sided binomial test against 50%, without correction."
    return _by_index("Share of days with the right direction", tests, rows, note)


def _seed_ranges(tests: Tests) -> Table:
    def cell(test: IndexTest, model: str) -> str:
        scores = where(test.scores, signal=model)
        binomial, timing = (
            (scores[name] <= SIGNIFICANT).sum() for name in ("binomial_p", "pesaran_timmermann_p")
        )
        lowest, highest = map(percent, scores["hit_rate"].quantile([0, 1]))
        return f"{lowest} to {highest} ({binomial}, {timing})"

    note = (
        f"In brackets, the seeds with p ≤ {SIGNIFICANT} in the binomial test, and in Pesaran and "
        'Timmermann\'s, which gives no credit for saying "up" in a rising market.'
    )
    return _by_index("Hit rates from the worst seed to the best", tests, _each(MODELS[1:], cell), note)


def _squared(tests: Tests) -> Table:
    rows = _each(REGRESSIONS, lambda test, model: number(test.score("squared", model), 5))
    rows["forecasting zero"] = lambda test: number(test.score("squared_zero", GARCH), 5)
    return _by_index("Sum of squared residuals", tests, rows, "Of daily log returns; medians over the seeds.")


def _trading(tests: Tests) -> Table:
    rows = []
    for name, test in tests.items():
        trials = test.trials.values()
        for model, rule in product(TRADED, RULES):
            finals = where(test.paper.table, signal=model, rule=rule)["final"]
            spread = f"{number(finals.min())} to {number(finals.max())}" if len(finals) > 1 else ""
            paper, *costly = (number(trial.median(signal=model, rule=rule)) for trial in trials)
            deflated = percent(test.tradable.median("deflated_sharpe", signal=model, rule=rule), 0)
            rows.append([f"{name}: {model}, {rule.replace('-', '/')}", paper, spread, *costly, deflated])
        paper, *costly = (number(trial.hold[-1]) for trial in trials)
        rows.append([f"{name}: buy and hold", paper, "", *costly, ""])
    header = ["", "Paper's terms", "Over seeds", "With costs", "Tradable, with costs", "Deflated Sharpe"]
    fills = [f"{TRADABLE_WORDS[test.prices.tradable_fill]} on {name}" for name, test in tests.items()]
    note = f"Medians over the seeds. Tradable means {', '.join(fills)}. The deflated ratio judges those runs."
    return Table("Final value of 1", header, rows, note)


def _statistics(experiment: Experiment) -> Table:
    rows = [
        [name, whole(days), *(percent(value, 2) for value in sizes), number(skewness), number(kurtosis)]
        for name, days, *sizes, skewness, kurtosis in experiment.statistics().itertuples(index=False)
    ]
    header = ["", "Days", "Lowest", "Mean", "Highest", "Standard deviation", "Skewness", "Kurtosis"]
    return Table("Daily log returns", header, rows)


def _chart(title: str, traces: list[charts.Spec], y_format: str = ".0%", **axes: str) -> Chart:
    figure = charts.figure(traces, y_format=y_format, height=HEIGHT, **axes)  # type: ignore[arg-type]
    return Chart(title, figure, half=True)


def _return_charts(experiment: Experiment) -> list[PageItem]:
    blocks: list[PageItem] = []
    for name, returns in experiment.returns.items():
        counts, edges = np.histogram(returns, bins=60)
        fitted = NormalDist(returns.mean(), returns.std())
        normal = len(returns) * np.diff([fitted.cdf(edge) for edge in edges])
        traces = [
            charts.line(
                "days", np.repeat(edges, 2)[1:-1], np.repeat(counts, 2), charts.BLUE, width=1, filled=True
            ),
            charts.line("normal", (edges[1:] + edges[:-1]) / 2, normal, charts.ORANGE, dash="dash"),
        ]
        blocks.append(_chart(f"{name}: returns", [charts.line(name, returns.index, returns, width=1)]))
        blocks.append(_chart(f"{name}: histogram", traces, "", x_format=".0%"))
    return blocks


def _forecasts(test: IndexTest) -> pd.DataFrame:
    """Seed 0's, by the date of the close at which they were made. A classifier's is P(rise) - 0.5."""
    values = {model: test.forecasts(model).value[:, 0] for model in MODELS}
    return pd.DataFrame({"date": test.dates, "realized": test.realized[:, 0], **values})[:-1]


def _regression_charts(tests: Tests) -> list[PageItem]:
    blocks: list[PageItem] = []
    for (name, test), model in product(tests.items(), REGRESSIONS):
        table, dates = _forecasts(test), test.dates[1:]
        traces = [
            charts.line("return", dates, table["realized"], charts.FAINT, width=1),
            charts.line("forecast", dates, table[model], charts.BLUE, width=1),
        ]
        residuals = charts.line("residual", dates, table["realized"] - table[model], charts.GREY, width=1)
        blocks += [
            _chart(f"{name}: {model} forecasts", traces),
            _chart(f"{name}: {model} residuals", [residuals]),
        ]
    return blocks


def _probabilities(tests: Tests) -> list[PageItem]:
    blocks: list[PageItem] = []
    for (name, test), model in product(tests.items(), CLASSIFIERS):
        rise = 0.5 + _forecasts(test)[model]
        traces = [
            charts.line("P(fall)", test.dates[1:], 1 - rise, charts.FAINT, width=1),
            charts.line("P(rise)", test.dates[1:], rise, charts.BLUE, width=1),
        ]
        blocks.append(_chart(f"{name}: {model}", traces))
    return blocks


def _equity(test: IndexTest) -> list[pd.DataFrame]:
    """Seed 0's accounts, under each of the terms."""
    return [
        pd.DataFrame(
            {"terms": terms, "date": test.dates, "buy and hold": trial.hold}
            | {f"{m} {r}": trial.curve(trial.variant(signal=m, rule=r)) for m, r in product(TRADED, RULES)}
        )
        for terms, trial in test.trials.items()
    ]


def _equity_charts(tests: Tests) -> list[PageItem]:
    blocks: list[PageItem] = []
    for (name, test), model in product(tests.items(), TRADED):
        table = _equity(test)[0]
        traces = [charts.line("buy and hold", test.dates, table["buy and hold"], charts.FAINT, width=3)]
        for rule, colour in zip(RULES, charts.PALETTE):
            traces.append(charts.line(rule.replace("-", "/"), test.dates, table[f"{model} {rule}"], colour))
        blocks.append(_chart(f"{name}: {model}, on the paper's terms", traces, ".2f"))
    return blocks


def _extension(title: str, about: str, tests: Tests) -> Section:
    periods = "; ".join(f"{name}, {test.paper.period()}" for name, test in tests.items())
    return Section(title, [Text(f"{about} {periods}."), _hit_rates(tests), _squared(tests), _trading(tests)])


def _notes(experiment: Experiment) -> list[str]:
    notes = [
        f"{name} is {test.prices.describe()}, tested from {test.paper.period()}."
        for name, test in experiment.once.items()
    ]
    notes += [
        "Our copy of the thesis lacks its dates, its levels of significance and its tables' numbers. The "
        'dates here fit its 700 test days. It names "Bovespa 50"; this is the Ibovespa.',
        "An index cannot be traded, and its printed open lags the market, so a fill there still flatters it. "
        "Without opens the next price is a whole day late, which is harsh on a one-day forecast.",
        "scores.csv has every seed, and results.csv every strategy, with the command that repeats it.",
    ]
    return notes + (
        [] if WALKED in experiment.tests else ["--full adds walk-forward and the years after 2017."]
    )
