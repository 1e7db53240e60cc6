"""`nextbar study`: many variants, corrected for having tried them."""

import argparse
import sys

from ..core.console import note, output_held_back
from ..core.errors import RESUME_HINT, UserError
from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..backtests.config import read_config
lazy from ..backtests.output.folder import new_folder_name
lazy from ..reports.study.text import summary_text
lazy from ..studies.run import study

LISTS = """\
Flags of the model, trading and costs groups take lists and ranges, and every combination is run:
  nextbar study --signal haken-pca,ar --rule A,B --k 1..5 --train 126,252 --set haken-pca.components=3,5
0..10:2.5 is a range with a step, and [64,32] is one value."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description}\n\n{LISTS}"
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="settings from a TOML file; flags override them"
    )
    parser.add_argument("--config", metavar="FILE", help="the same as FILE")
    add_json_flag(parser)
    parser.add_argument(
        "--select-every",
        metavar="N|weekly|monthly|quarterly|yearly|never",
        help="bars between the choices of walk-forward selection (default: a quarter of a year)",
    )
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.file and arguments.config:
        raise UserError("Give one settings file: FILE or --config.")
    file, settings = arguments.file or arguments.config, given(arguments)
    settings["out"] = read_config(file, settings)[0].get("out") or new_folder_name("study")
    try:
        with output_held_back():
            result = study(config=file, select_every=arguments.select_every, **settings)
    except KeyboardInterrupt:
        note(RESUME_HINT)
        raise
    return show(arguments, result.folder, lambda: summary_text(result.summary, colour=sys.stdout.isatty()))
