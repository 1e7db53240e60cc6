"""The tables and figures of Golovachev's experiment."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...core.formats import number, p_value, percent
from ...reports import charts
from ...reports.page import Bullets, Chart, PageItem, Section, Table, Text
from .. import PAPERS
from ..experiments import TRADABLE_WORDS, TermsName, Trial, stacked, where
from ..result import Replication
from .claims import claims, name
from .experiment import MODELS, PREPROCESSING, RULES, SHOWN, SIZES, Experiment

Part = dict[TermsName, Trial]
HEADINGS = {"paper": "On the paper's terms", "tradable": "Tradable, after costs"}


def write(experiment: Experiment) -> Replication:
    parts, prices = experiment.parts, experiment.prices
    paper = parts["paper"]["paper"]
    main = _shown(experiment, parts["paper"], "The paper's three strategies: final value of 1")
    terms = [
        "The paper's terms: trades at the very close that a forecast is made from, with no costs.",
        f"The strict test: trades at {TRADABLE_WORDS[prices.tradable_fill]}, with costs, and a correction "
        f"for the {len(paper.table)} variants that the paper tried.",
        '"lm B 5" is the model lm, rule B (buy the lowest forecasts; A buys the highest) and 5 stocks. A '
        "figure such as 1.50 is what 1 grew to.",
    ]
    sections = [
        Section("The paper's figures", [main, *_curves(experiment, paper, "Figure {}: ")]),
        Section("Every strategy", _grids(parts["paper"], "signal", MODELS)),
        Section(
            "Pre-processing",
            [Text(PREPROCESSED), *_grids(parts["preprocessing"], "preprocess", PREPROCESSING)],
        ),
        Section("Absolute ranking", [Text(RANKED), *_grids(parts["absolute"], "signal", MODELS)]),
        Section("Open choices", _spreads(experiment)),
        Section("From May 2010 on", _later(experiment)),
        Section("Notes", [Bullets(_notes(experiment))]),
    ]
    results = [t.table.assign(part=key) for key, part in parts.items() for t in part.values()]
    tables = {"results": stacked(results).set_index("part").reset_index(), "equity": _equity(experiment)}
    subtitle = f"{PAPERS['golovachev']}. {prices.describe()}, {paper.period()}."
    return Replication(
        "golovachev", "Replication: Golovachev", subtitle, terms, claims(experiment), main, sections, tables
    )


PREPROCESSED = (
    "lm's second input is the most influential independent component (ica) or the first principal component "
    "(pca) of the last ten returns. With none, it reads the ten returns themselves."
)
RANKED = (
    'The paper ranks forecasts "according to their absolute value", and then speaks of the best and the '
    "worst. The tables above rank signed values; these rank sizes."
)


def _shown(experiment: Experiment, part: Part, title: str) -> Table:
    paper, tradable = part.values()
    rows = []
    for strategy in SHOWN:
        finals = [t.median(**each) for t in part.values() for each in (strategy, strategy | {"signal": "ar"})]
        row = tradable.table.loc[tradable.variant(**strategy)]
        rows.append(
            [
                name(strategy),
                *map(number, finals),
                p_value(row["luck_p_value"]),
                percent(row["deflated_sharpe"], 0),
            ]
        )
    index = number(experiment.index_curve(paper)[-1])
    rows.append(["equal weights", number(paper.hold[-1]), "", number(tradable.hold[-1]), "", "", ""])
    rows.append(["index", index, "", index, "", "", ""])
    header = ["Model, rule, k", "Paper's terms", "ar", "Tradable", "ar", "Luck p", "Deflated Sharpe"]
    note = (
        "Each ar column has autoregression under the same rule, k and terms. The last two columns judge the "
        "tradable run."
    )
    return Table(title, header, rows, note)


def _lines(experiment: Experiment, trial: Trial, strategy: dict[str, Any]) -> dict[str, np.ndarray]:
    rivals = strategy, strategy | {"signal": "ar"}
    curves = {name(each): trial.curve(trial.variant(**each)) for each in rivals}
    return curves | {"index": experiment.index_curve(trial), "equal weights": trial.hold}


def _curves(experiment: Experiment, trial: Trial, caption: str, log_y: bool = False) -> list[PageItem]:
    blocks: list[PageItem] = []
    colours = charts.RED, charts.BLUE, charts.GREEN, charts.GREY
    for place, strategy in enumerate(SHOWN, 1):
        lines = zip(_lines(experiment, trial, strategy).items(), colours)
        traces = [charts.line(label, trial.dates, curve, colour) for (label, curve), colour in lines]
        figure = charts.figure(traces, y_format=".2~f", y_title="Value of 1", log_y=log_y, height=260)
        blocks.append(Chart(caption.format(place) + name(strategy), figure))
    return blocks


def _grids(part: Part, column: str, values: list[str]) -> list[PageItem]:
    """Final values, shaded by how far they are from equal weights."""
    blocks: list[PageItem] = []
    for terms, trial in part.items():
        rows, shades = [], []
        for value, rule in product(values, RULES):
            finals = [trial.median(**{column: value}, rule=rule, k=k) for k in SIZES]
            rows.append([f"{value} {rule}", *map(number, finals)])
            shades.append([0, *np.clip(np.log2(np.maximum(finals, 1e-9) / trial.hold[-1]), -1, 1)])
        note = f"The final value of 1. Green is above equal weights, which end at {number(trial.hold[-1])}."
        blocks.append(
            Table(HEADINGS[terms], ["", *(f"k {k}" for k in SIZES)], rows, note, True, shades=shades)
        )
    return blocks


def _spreads(experiment: Experiment) -> list[PageItem]:
    blocks: list[PageItem] = [
        Text(
            "The paper does not give its window (126 or 252 returns here), its number of components (3, 5 or "
            "10) or how Haken's vector becomes one number (its last element or its sum), and it leaves the "
            "ranking unclear. The claims are judged on nextbar's defaults: 252, 5, the last element, signed."
        )
    ]
    for key, what in (("choices", "settings"), ("seeds", "seeds")):
        for terms, trial in experiment.parts.get(key, {}).items():
            rows = []
            for strategy in SHOWN:
                finals = where(trial.table, **strategy)["final"]
                above = f"{(finals > trial.hold[-1]).sum()} of {len(finals)}"
                rows.append([name(strategy), *map(number, finals.quantile([0, 0.5, 1])), above])
            header = ["Final value", "Lowest", "Median", "Highest", "Beat equal weights"]
            blocks.append(Table(f"{HEADINGS[terms]}, over {what}", header, rows, half=True))
    return blocks + ([] if "seeds" in experiment.parts else [Text("--full adds the spread over ten seeds.")])


def _later(experiment: Experiment) -> list[PageItem]:
    if (part := experiment.parts.get("later")) is None:
        return [Text("The stocks or the index end too soon after April 2010.")]
    return [
        _shown(experiment, part, f"The same strategies, {part['paper'].period()}: final value of 1"),
        *_curves(experiment, part["tradable"], "Tradable, after costs: ", log_y=True),
        *_grids(part, "signal", MODELS),
    ]


def _notes(experiment: Experiment) -> list[str]:
    trial, shares = experiment.parts["paper"]["paper"], []
    for model in ("lm", "haken-ica"):
        fits = trial.result.forecasts(trial.variant(signal=model)).fits
        shares.append(f"{percent(fits['unconverged'].sum() / fits['fitted'].sum())} of {model}'s fits")
    return [
        f"The index: {experiment.index_name}. An index level has no dividends and adjusted stock prices "
        "do, so equal weights are the fairer rival.",
        f"{' and '.join(shares)} stopped at their limit of steps. Their forecasts are kept.",
        "lm has no weight decay, as in the paper, so a few of its forecasts are wild and rank first or last.",
        "A stock joins once it has a whole window of returns, so a recent listing is missing at first.",
        "results.csv has every variant, with the command that repeats it.",
        *experiment.prices.dataset.notes,
    ]


def _equity(experiment: Experiment) -> pd.DataFrame:
    tables = []
    for key, part in experiment.parts.items():
        for terms, trial in part.items() if key in ("paper", "later") else ():
            curves = {label: y for each in SHOWN for label, y in _lines(experiment, trial, each).items()}
            tables.append(pd.DataFrame({"part": key, "terms": terms, "date": trial.dates, **curves}))
    return stacked(tables)
