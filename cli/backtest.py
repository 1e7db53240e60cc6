"""`nextbar --signal ...`: one backtest."""

import argparse
import sys

from ..backtests.settings import Settings
from ..core.console import output_held_back
from .options import add_settings, given
from .output import add_json_flag, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="settings from a config.toml; flags override them")
    add_json_flag(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..backtests.config import read_config
    from ..backtests.folder import new_folder_name
    from ..backtests.run import backtest, title
    from ..reports.run_text import summary_text

    settings = given(arguments)
    chosen = Settings.of(read_config(arguments.config, settings)[0])
    settings["out"] = chosen.out or new_folder_name(title(chosen))
    with output_held_back():
        result = backtest(config=arguments.config, **settings)
    colour = sys.stdout.isatty()
    return show(arguments, result.folder, lambda: summary_text(result.record, result.analysis, colour=colour))
