"""`nextbar --signal ...`: one backtest."""

import argparse
import sys

from ..backtests.settings import settings_from
from ..core.console import output_held_back
from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..backtests.config import read_config
lazy from ..backtests.output.folder import new_folder_name
lazy from ..backtests.plugins import title
lazy from ..backtests.run import backtest
lazy from ..reports.run.text import summary_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="settings from a config.toml; flags override them")
    add_json_flag(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = given(arguments)
    chosen = settings_from(read_config(arguments.config, settings)[0])
    settings["out"] = chosen["out"] or new_folder_name(title(chosen))
    with output_held_back():
        result = backtest(config=arguments.config, **settings)
    colour = sys.stdout.isatty()
    return show(arguments, result.folder, lambda: summary_text(result.record, result.analysis, colour=colour))
