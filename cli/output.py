"""How a subcommand that wrote a folder ends."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..core.console import note


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print summary.json and nothing else")


def show(arguments: argparse.Namespace, folder: Path | None, text: Callable[[], str]) -> int:
    assert folder is not None
    if arguments.json:
        print((folder / "summary.json").read_text(encoding="utf-8"), end="")
    else:
        print(text(), flush=True)
    note(f"Report: {folder / 'report.html'}")
    return 0
