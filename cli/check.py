"""`nextbar check SIGNAL`: the audit of a signal."""

import argparse

from ..backtests.settings import READER_SETTINGS
from ..core.console import output_held_back, printable
from .options import add_settings, given
lazy from ..backtests.audit import audit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("signal", metavar="SIGNAL", help="a name, or file.py[:Class]")
    add_settings(
        parser, only=("set", "horizon", "train", "window", "seed", "device", "data", *READER_SETTINGS)
    )
    parser.epilog = "Without --data it uses a small invented market."


def run(arguments: argparse.Namespace) -> int:
    with output_held_back():
        report = audit(**given(arguments))
    print(printable(report))
    return 0 if report.passed else 1
