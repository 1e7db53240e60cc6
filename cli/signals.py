"""`nextbar signals`: what can be asked for by name."""

import argparse
import inspect
import textwrap
from typing import Any

from ..core.console import printable
from ..core.errors import PluginError, UserError
lazy from ..backtests.config import plain_value, typed
lazy from ..signals.catalog import SIGNALS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these signals or files")


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.names or SIGNALS.sources():
        try:
            lines = _describe(SIGNALS.find(name))
        except (UserError, PluginError) as error:
            if arguments.names:
                raise
            lines = [f"Cannot be used: {str(error).splitlines()[-1].strip()}"]
        print(printable(name))
        for line in lines:
            print(textwrap.fill(printable(line), 110, initial_indent="    ", subsequent_indent="      "))
    return 0


def _describe(signal: Any) -> list[str]:
    defaults = {name: getattr(signal, name, "(required)") for name in signal.parameter_types()}
    parameters = " ".join(f"{name}={typed(plain_value(value))}" for name, value in defaults.items())
    about = inspect.cleandoc(signal.__doc__ or "").partition("\n")[0]
    walk = f"--train {signal.train} --refit {signal.refit} --data {signal.default_data}"
    return [line for line in (about, parameters and f"--set {parameters}", walk) if line]
