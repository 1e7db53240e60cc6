"""`nextbar review`: a journal against its backtest."""

import argparse
import sys

from ..core.console import output_held_back
from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..journal.review.run import review
lazy from ..reports.review.text import summary_text

SETTINGS = (
    "signal", "rule", "forecasts", "data", "membership", "features", "groups", "benchmark", "date_format",
    "jobs", "out",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", metavar="FOLDER", help="what `today --journal` wrote")
    parser.add_argument(
        "--fills", metavar="FILE", help="real executions: date,symbol,shares,price,commission"
    )
    add_json_flag(parser)
    add_settings(parser, SETTINGS)
    parser.epilog = "The model and the data are the journal's. Name a file only if it has moved."


def run(arguments: argparse.Namespace) -> int:
    settings = given(arguments)
    with output_held_back():
        result = review(arguments.journal, fills=arguments.fills, **settings)
    folder = result.folder or result.save()
    return show(arguments, folder, lambda: summary_text(result.summary, colour=sys.stdout.isatty()))
