"""`nextbar compare`: finished runs and studies, counted as tries."""

import argparse
import sys

from .options import add_settings, given
from .output import add_json_flag, show
lazy from ..archive.comparison import compare
lazy from ..reports.comparison_page import summary_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help="a run, a study, or a folder of them")
    parser.add_argument("--like", metavar="FOLDER", help="only those on the same data as this one")
    add_json_flag(parser)
    add_settings(parser, ["out"])


def run(arguments: argparse.Namespace) -> int:
    result = compare(arguments.folders, like=arguments.like)
    folder = result.save(given(arguments).get("out"))
    return show(arguments, folder, lambda: summary_text(result.summary, colour=sys.stdout.isatty()))
