"""`nextbar new NAME`: a small working signal."""

import argparse
import keyword
import re
from pathlib import Path

from ..core.console import printable
from ..core.errors import UserError
lazy from ..backtests.config import shell_line
lazy from ..signals.catalog import SIGNALS

TEMPLATE = '''import numpy as np

from nextbar import Signal


class {name}(Signal):
    """Regresses each symbol's next return on the sum of its last few."""

    days: int = 5  # annotated fields are parameters: --set days=10

    train = 252  # returns in the window
    refit = 21  # bars between fits
    kind = "return"

    def fit(self, past):
        # `past` ends at the current bar. Its arrays are (dates, symbols), with NaN where there is no bar.
        rows = self.lagged(past, self.days)
        self.slopes = np.full(len(past.symbols), np.nan)
        for column in range(len(past.symbols)):
            inputs, targets = rows.of(column)
            moves = inputs.sum(axis=1)
            if moves.any():
                self.slopes[column] = moves @ targets / (moves @ moves)

    def predict(self, past):
        # One number for each symbol; NaN means no forecast.
        return self.slopes * self.latest(past, self.days).sum(axis=1)
'''


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="written to signals/NAME.py; or a path that ends in .py")


def run(arguments: argparse.Namespace) -> int:
    by_path = arguments.name.endswith(".py")
    stem = Path(arguments.name).stem if by_path else arguments.name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", stem):
        raise UserError(
            f"'{stem}' cannot be a signal's name. Start with a letter; use letters, digits and -."
        )
    file = Path(arguments.name) if by_path else Path("signals", f"{stem.lower().replace('-', '_')}.py")
    if not by_path and stem.lower().replace("_", "-") in SIGNALS.sources():
        raise UserError(f"There is already a signal called '{stem}'. Choose another name.")
    name = "".join(word[:1].upper() + word[1:] for word in re.split("[-_]", stem))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as output:
            output.write(
                TEMPLATE.format(name=f"My{name}" if keyword.iskeyword(name) or name == "Signal" else name)
            )
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    spec = shell_line([arguments.name])
    print(
        printable(
            f"Wrote {file}. Edit it, then:\n  nextbar check {spec}\n  nextbar --signal {spec} --rule A --k 3"
        )
    )
    return 0
