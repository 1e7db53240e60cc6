"""`nextbar replicate PAPER`: a paper's experiment, and which of its claims hold."""

import argparse
from typing import Any

from ..replications import PAPERS, SETTINGS
from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..backtests.output.folder import new_folder_name
lazy from ..replications.run import replicate

DATA = """\
Without --data, each paper uses its own:
  golovachev  its 30 stocks and the S&P 500, from Yahoo; --data takes any stocks, and --benchmark the index
  hansson     three indices, from Yahoo; --data needs the symbols GSPC, BVSP and OMX
  chen        sp500, which is offline; --data takes one series, or the symbols GSPC and SPY"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description}\n\n{DATA}"
    parser.add_argument("paper", metavar="PAPER", help=", ".join(PAPERS))
    parser.add_argument("--full", action="store_true", help="add the slower extensions")
    parser.add_argument("--quick", action="store_true", help="barely train, to try the data in seconds")
    add_json_flag(parser)
    add_settings(parser, SETTINGS)


def run(arguments: argparse.Namespace) -> int:
    settings: dict[str, Any] = {"out": new_folder_name(f"replicate {arguments.paper}")} | given(arguments)
    result = replicate(arguments.paper, full=arguments.full, quick=arguments.quick, **settings)
    return show(arguments, result.folder, lambda: str(result))
