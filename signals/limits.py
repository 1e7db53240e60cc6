"""Refusing parameters and windows that a model cannot work with."""

import math

from ..core.errors import UserError
from ..feeds.bars import Bars


def check_range(name: str, value: float, lowest: float, highest: float = math.inf) -> None:
    if not lowest <= value <= highest:
        allowed = f"at least {lowest:g}" if highest == math.inf else f"from {lowest:g} to {highest:g}"
        raise UserError(f"{name} must be {allowed}, not {value}.")


def check_positive(name: str, value: float) -> None:
    if value <= 0:
        raise UserError(f"{name} must be above 0, not {value}.")


def check_share(name: str, value: float) -> None:
    if not 0 <= value < 1:
        raise UserError(f"{name} must be at least 0 and below 1, not {value}.")


def check_window(past: Bars, needed: int) -> None:
    if len(past) < needed:
        raise UserError(f"it needs a window of {needed} returns and has {len(past)}. Raise --train.")
