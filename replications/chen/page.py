"""The tables and figures of Chen's experiment."""

from itertools import product

import pandas as pd

from ...core.formats import number, percent, whole
from ...reports import charts
from ...reports.page import Bullets, Chart, PageItem, Section, Table, Text
from .. import PAPERS
from ..experiments import stacked
from ..result import Replication
from .claims import BEST, claims
from .experiment import CLASSES, FUND, PAPER_ACCURACY, PAPER_MINUTES, RULES, TODAY, TOMORROW, Experiment

MODELS = {f"{signal}, {inputs}": {"signal": signal, "inputs": inputs} for signal, inputs in PAPER_ACCURACY}
CLASS_NAMES = ("below -0.5%", "-0.5% to 0", "0 to 0.5%", "above 0.5%")
GAPS = (TOMORROW, TODAY)
ABOUT_GAP = (
    "One of the paper's ten inputs is the gap from today's close to tomorrow's open. That gap is part of the "
    "close-to-close change being forecast, so it lifts the accuracy, and it is gone by the time one can "
    "trade."
)


def write(experiment: Experiment) -> Replication:
    main = _accuracy(experiment)
    terms = [
        "The paper's terms: the networks read tomorrow's open, and trade at that same price with no costs.",
        f"The strict test: they read only the past and trade {experiment.tradable} at the next open, with "
        "costs, and a correction for the comparisons or the strategies tried.",
        f"Accuracies are means over {experiment.scores['seed'].nunique()} seeds.",
        *_untrained(experiment),
    ]
    sections = [
        Section("Accuracy", [main, _training(experiment), *_classes(experiment)]),
        Section("Hidden units", [_sizes(experiment)]),
        Section("Tomorrow's open", [Text(ABOUT_GAP), _gaps(experiment)]),
        Section("Trading", [block for symbol in experiment.prices for block in _trading(experiment, symbol)]),
        Section("Notes", [Bullets(_notes(experiment))]),
    ]
    results = [trial.table.assign(holding=trial.hold[-1]) for trial in experiment.trials.values()]
    tables = {"scores": experiment.scores, "results": stacked(results), "equity": _equity(experiment)}
    data = experiment.prices[experiment.index].describe()
    subtitle = f"{PAPERS['chen']} (2015). {data}, trained on 2000-2011 and tested on 2012-2014."
    return Replication(
        "chen", "Replication: Chen", subtitle, terms, claims(experiment), main, sections, tables
    )


def _untrained(experiment: Experiment) -> list[str]:
    """A warning for the comparisons with a network that has learned nothing."""
    if experiment.mean(signal="nn", inputs="log") >= experiment.mean("commonest_class"):
        return []
    return [
        "nn on log inputs does worse than naming the commonest class, so beating it says little. Those "
        "inputs are tiny and the paper does not rescale them; our dbn does, for its pre-training."
    ]


def _accuracy(experiment: Experiment) -> Table:
    rows = []
    for (label, model), claimed in zip(MODELS.items(), PAPER_ACCURACY.values()):
        found = experiment.rows(**model)["accuracy"]
        spread = f"{percent(found.min())} to {percent(found.max())}"
        without = percent(experiment.mean(gap=TODAY, **model))
        rows.append([label, percent(claimed), percent(found.mean()), spread, without])
    commonest = percent(experiment.mean("commonest_class"))
    rows.append(["the commonest class", "", commonest, "", commonest])
    header = ["Network, inputs", "The paper", "Ours", "Over seeds", "Without tomorrow's open"]
    note = f"Of four classes, on {whole(experiment.mean('test_rows'))} test days."
    return Table("Share of days with the right class", header, rows, note)


def _training(experiment: Experiment) -> Table:
    rows = []
    for (label, model), key in zip(MODELS.items(), PAPER_ACCURACY):
        epochs, seconds, accuracy = (
            experiment.mean(s, **model) for s in ("epochs", "training_seconds", "accuracy")
        )
        times = f"{whole(60 * PAPER_MINUTES[key])} s", f"{number(seconds)} s"
        rows.append([label, whole(epochs), *times, percent(1 - PAPER_ACCURACY[key]), percent(1 - accuracy)])
    header = ["", "Our epochs", "Paper's time", "Our time", "Paper's error rate", "Our error rate"]
    note = "Our time is one network's share of the CPU time for all the seeds, which train together."
    return Table("Training", header, rows, note)


def _classes(experiment: Experiment) -> list[PageItem]:
    found = {label: [experiment.mean(name, **model) for name in CLASSES] for label, model in MODELS.items()}
    rows = [[label, *map(percent, shares)] for label, shares in found.items()]
    note = "The share of each class's days on which the network named it."
    blocks: list[PageItem] = [Table("Accuracy by class", ["", *CLASS_NAMES], rows, note)]
    for inputs in ("linear", "log"):
        traces = [
            charts.bars(signal, CLASS_NAMES, found[f"{signal}, {inputs}"], colour)
            for signal, colour in zip(("nn", "dbn"), charts.PALETTE)
        ]
        blocks.append(
            Chart(f"By class, on {inputs} inputs", charts.figure(traces, y_format=".0%"), half=True)
        )
    return blocks


def _sizes(experiment: Experiment) -> Table:
    rows = [
        [label, *(percent(experiment.mean(hidden=hidden, **model)) for hidden in experiment.sizes)]
        for label, model in MODELS.items()
        if len(experiment.rows(hidden=experiment.sizes[0], **model))
    ]
    note = "" if len(rows) == len(MODELS) else "--full adds the log inputs."
    return Table("Accuracy by the number of hidden units", ["", *map(str, experiment.sizes)], rows, note)


def _gaps(experiment: Experiment) -> Table:
    rows = []
    for symbol in experiment.prices:
        for label, model in MODELS.items():
            scores = product(("accuracy", "direction"), GAPS)
            cells = [
                percent(experiment.mean(score, symbol=symbol, gap=gap, **model)) for score, gap in scores
            ]
            rows.append([f"{symbol}: {label}", *cells])
        guesses = [experiment.mean(score, symbol=symbol) for score in ("commonest_class", "always_up")]
        rows.append(
            [f'{symbol}: the commonest class; always "up"', *(percent(g) for g in guesses for _ in GAPS)]
        )
    header = ["", "Class, with it", "Class, without", "Direction, with it", "Direction, without"]
    note = "Without it, the networks read today's gap. Direction is the sign of the forecast return."
    return Table("Accuracy with and without tomorrow's open", header, rows, note)


def _trading(experiment: Experiment, symbol: str) -> list[PageItem]:
    trials = [trial for key, trial in experiment.trials.items() if key[0] == symbol]
    rows = []
    for (label, model), rule in product(MODELS.items(), RULES):
        finals = [number(trial.median(rule=rule, **model)) for trial in trials]
        deflated = percent(trials[-1].median("deflated_sharpe", rule=rule, **model), 0)
        rows.append([f"{label}, {rule.replace('-', '/')}", *finals, deflated])
    rows.append(["buy and hold", *(number(trial.hold[-1]) for trial in trials), ""])
    header = ["", "With tomorrow's open", "after costs", "Without it", "after costs", "Deflated Sharpe"]
    note = (
        "Positions are held from one open to the next. Medians over the seeds; the deflated Sharpe ratio "
        "judges the runs without tomorrow's open."
    )
    curves = _curves(experiment, symbol)
    lines = zip(curves.items(), (charts.ORANGE, charts.BLUE, charts.GREY))
    traces = [charts.line(label, curves.index, curve, colour) for (label, curve), colour in lines]
    return [
        Table(f"{symbol}: final value of 1", header, rows, note),
        Chart(
            f"{symbol}: dbn on linear inputs, long/short, seed 0", charts.figure(traces, y_title="Value of 1")
        ),
    ]


def _curves(experiment: Experiment, symbol: str) -> pd.DataFrame:
    paper, tradable = (
        experiment.trials[symbol, TOMORROW, "paper"],
        experiment.trials[symbol, TODAY, "tradable"],
    )
    trials = {"with tomorrow's open before costs": paper, "without it after costs": tradable}
    curves = {label: t.curve(t.variant(rule="long-short", **BEST)) for label, t in trials.items()}
    return pd.DataFrame(curves | {"buy and hold": tradable.hold}, index=paper.dates)


def _equity(experiment: Experiment) -> pd.DataFrame:
    curves = {symbol: _curves(experiment, symbol) for symbol in experiment.prices}
    return pd.concat(curves, names=["symbol", "date"]).reset_index()


def _notes(experiment: Experiment) -> list[str]:
    stale = [
        f"{percent(prices.dataset.stale_opens, 0)} of the opens of {symbol}"
        for symbol, prices in experiment.prices.items()
    ]
    fund = "" if len(stale) > 1 else f" Give --data with the index and the fund {FUND} to compare them."
    return [
        "An index's printed open lags the market, so a profit from trading at it is not real. In this data, "
        f"{' and '.join(stale)} equal the previous close.{fund}",
        "Our copy of the paper lacks its momentum, its epochs for dbn on log inputs and all but one of its "
        "accuracies by class. We use a momentum of 0.5, and dbn's 1,200 epochs for both inputs.",
        "scores.csv has every network, with the command that trains it again.",
    ]
