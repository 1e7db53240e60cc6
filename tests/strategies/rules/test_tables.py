import numpy as np
import pytest
from numpy import nan

from nextbar.strategies.rules import RULES

FORECAST = [0.3, -0.5, nan, 0.1, 0.0]


def weights(rule, forecast=FORECAST, held=None, **parameters):
    held = np.zeros(len(forecast)) if held is None else np.array(held, dtype=float)
    return RULES.create(rule, parameters).weights(np.array(forecast), None, held).tolist()


@pytest.mark.parametrize(
    ("rule", "parameters", "expected"),
    [
        ("long-flat", {}, [0.25, 0, 0, 0.25, 0]),
        ("long-short", {}, [0.25, -0.25, 0, 0.25, 0]),
        ("A", {"k": 2}, [0.5, 0, 0, 0.5, 0]),
        ("top", {"rank": "absolute"}, [0, 1, 0, 0, 0]),
        ("b", {"k": 2}, [0, 0.5, 0, 0, 0.5]),
        ("top-bottom", {}, [0.5, -0.5, 0, 0, 0]),
        ("bottom-top", {"k": 2}, [-0.25, 0.25, 0, -0.25, 0.25]),
        ("A", {"k": 5}, [0.2, 0.2, 0, 0.2, 0.2]),
    ],
)
def test_weights(rule, parameters, expected):
    assert weights(rule, **parameters) == expected


def test_ties_go_by_name_and_no_symbol_is_on_both_sides():
    assert weights("A", [1.0] * 3) == weights("B", [1.0] * 3) == [1, 0, 0]
    assert weights("top-bottom", [1.0] * 3) == [0.5, -0.5, 0]
    assert weights("top-bottom", [3.0, 2, 1, nan], k=2) == [0.25, 0, -0.25, 0]


def test_a_holding_is_kept_within_the_band():
    forecast = [4.0, 3, 2, 1]
    assert weights("A", forecast, held=[0, 0, 1, 0], hold_band=2) == [0, 0, 1, 0]
    assert weights("A", forecast, held=[0, 0, 1, 0], hold_band=1) == [1, 0, 0, 0]
    assert weights("top-bottom", forecast, held=[0, -0.5, 0, 0.5], hold_band=2) == [0.5, -0.5, 0, 0]
