"""The command line. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import atexit
import errno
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
    "review": "Check a journal against its backtest.",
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
        status = _dispatch(list(words))
        sys.stdout.flush()  # so that a full disk shows here
        return status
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
        _drop_output()
        return 141
    except MemoryError:
        note("Error: Out of memory. Use fewer symbols (--symbols), a shorter period or larger bars.")
        return 2
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _drop_output()
        note(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")
        return 2


def _drop_output() -> None:
    """Or Python would try again to write it, on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """It takes a fifth of a short run. But nanobind, which torch loads, reports what is left as leaks."""
    if not any(kind.__module__ == "nanobind" for kind in type.__subclasses__(type)):
        gc.freeze()
