"""The command line. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from ..core.console import note
from ..core.errors import PluginError, UserError, unknown
from .options import Parser

COMMANDS = {
    "signals": "List the signals with their parameters and defaults.",
    "new": "Write a small working signal to start from.",
    "check": "Audit a signal for look-ahead and for results that do not repeat.",
    "today": "Print the forecasts, target weights and orders after the last bar.",
    "data": "Show what was read from a data source.",
    "study": "Run many variants, and correct for having tried them.",
    "compare": "Put finished runs and studies side by side, and count them as tries.",
    "screen": "Test many formulas at once, and correct for having tried them.",
    "replicate": "Rerun the experiment of one of the three papers.",
}
ABOUT = "Walks a forecasting model forward, trades its forecasts after costs, and tests the result for luck."


def main(words: Sequence[str] | None = None) -> int:
    """Exits with 2 for a mistake in the input, and with 1 for an exception in a plugin or a failed check."""
    if words is None:
        words = sys.argv[1:]
        _tune_process()
    try:
        return _dispatch(list(words))
    except UserError as error:
        note(f"Error: {error}")
        return 2
    except PluginError as error:
        note(str(error))
        return 1
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _dispatch(words: list[str]) -> int:
    if words and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        parser = Parser(prog=f"nextbar {name}", description=COMMANDS[name])
    else:
        name, words = "backtest", words or ["--help"]
        listing = "\n".join(f"  {command:<10} {about}" for command, about in COMMANDS.items())
        usage = "nextbar --signal haken-pca --rule B --k 1 [options]\n       nextbar COMMAND [options]"
        parser = Parser(prog="nextbar", usage=usage, description=f"{ABOUT}\n\ncommands:\n{listing}")
    command = importlib.import_module(f".{name}", __name__)
    command.add_arguments(parser)
    return command.run(parser.parse_args(words))


def _tune_process() -> None:
    """Savings that only the owner of the process may make."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # refits use processes; idle BLAS threads only spin
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting on the way out
