"""`nextbar data SOURCE`: what was read, and what may be wrong with it."""

import argparse

from ..backtests.settings import READER_SETTINGS, pick, settings_from
from ..core.console import printable
from .options import add_settings, given
lazy from ..feeds.load import load_data
lazy from ..feeds.overview import overview


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", nargs="?", default="sample", help="anything that --data takes"
    )
    add_settings(parser, only=READER_SETTINGS)


def run(arguments: argparse.Namespace) -> int:
    settings = settings_from(given(arguments))
    data = load_data(arguments.source, **pick(settings, *READER_SETTINGS))
    print(printable(overview(data)))
    return 0
