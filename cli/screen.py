"""`nextbar screen`: which of many formulas predict anything."""

import argparse
import os
import re
import sys

from ..core.values import split_list
from ..screens.settings import SCREEN_SETTINGS
from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..backtests.config import read_config
lazy from ..backtests.output.folder import new_folder_name
lazy from ..screens.run import screen
lazy from ..screens.text import summary_text

EXAMPLES = """\
  nextbar screen alpha158 --data prices.parquet --horizon 5
  nextbar screen ideas.txt '-Sum(returns, 5)' 'calm = -Std($close, 20) / $close'"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description}\n\n{EXAMPLES}"
    parser.add_argument(
        "formulas",
        nargs="*",
        metavar="FORMULAS",
        help="formulas, files with one on each line, alpha158 or basic",
    )
    parser.add_argument("--config", metavar="FILE", help="settings from a config.toml; flags override them")
    add_json_flag(parser)
    add_settings(parser, only=SCREEN_SETTINGS)

    def parse(words: list[str]) -> argparse.Namespace:
        """With a space before it, a formula such as -high is not taken for a flag."""
        return parser.parse_intermixed_args([re.sub(r"^(?=-(?!-|h$))", " ", word) for word in words])

    parser.parse_args = parse  # type: ignore[assignment]


def run(arguments: argparse.Namespace) -> int:
    listed = [item for word in arguments.formulas for item in _items(word)]
    settings = given(arguments)
    settings["out"] = read_config(arguments.config, settings)[0].get("out") or new_folder_name("screen")
    result = screen(listed or None, config=arguments.config, **settings)
    return show(arguments, result.folder, lambda: summary_text(result.summary, colour=sys.stdout.isatty()))


def _items(word: str) -> list[str]:
    """Commas between formulas make a list, as in a study."""
    return [word] if "\n" in word or os.path.isfile(word) else split_list(word)
