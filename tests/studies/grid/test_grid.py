import numpy as np
import pytest

from nextbar import Signal, UserError
from nextbar.core.ranges import options
from nextbar.studies.grid.variants import build_grid


class Layers(Signal):
    hidden: tuple[int, ...] = (4,)
    lags: int = 1

    def predict(self, past):
        return past.returns[-1]


def described(grid):
    return [
        grid.models[model].values
        | grid.models[model].labels
        | grid.tradings[trading].values
        | grid.tradings[trading].labels
        for model, trading in grid.variants
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("1..3,7", [1, 2, 3, "7"]),
        ("0..0.3:0.1", [0.0, 0.1, 0.2, 0.3]),
        ("-2..5:3", [-2, 1, 4]),
        ("[64,32],[8]", ["[64,32]", "[8]"]),
        ("../model.py,ar", ["../model.py", "ar"]),
        (range(2), [0, 1]),
        (np.array([0.5, 1]), [0.5, 1.0]),
        (["1..2", 5], [1, 2, 5]),
        (4, [4]),
    ],
)
def test_lists_and_ranges(given, expected):
    assert options("x", given) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("[64,32]", [(64, 32)]),
        ([64, 32], [(64, 32)]),
        ((64, 32), [(64, 32)]),
        ("[64,32],[8]", [(64, 32), (8,)]),
        ([(64, 32), (8,)], [(64, 32), (8,)]),
        ("64,32", [(64,), (32,)]),
    ],
)
def test_a_tuple_is_one_value(given, expected):
    grid = build_grid({"signal": Layers, "set": {"hidden": given}})
    assert [model.parameters["hidden"] for model in grid.models] == expected


def test_a_setting_multiplies_only_the_plugins_that_use_it():
    values = {"signal": "haken-pca,ar,mean", "rule": "A,B,long-flat", "k": "1..5", "train": "126,252"}
    grid = build_grid(values | {"set": ["haken-pca.components=3,5,10"], "seed": "0..4"})
    assert (len(grid.models), len(grid.tradings)) == ((3 + 1 + 1) * 2 * 5, 5 + 5 + 1)
    assert len(grid.variants) == 550


def test_a_parameter_without_a_prefix_reaches_each_signal_that_has_it():
    for parameters in ({"lags": [2, 3], "ar.lags": 5}, {"ar": {"lags": 5}, "lags": [2, 3]}):
        grid = build_grid({"signal": [Layers, "ar", "mean"], "set": parameters})
        assert [model.parameters for model in grid.models] == [{"lags": 2}, {"lags": 3}, {"lags": 5}, {}]


def test_explicit_variants_lie_over_the_rest_and_repeats_count_once():
    variants = [{"signal": "ar", "k": [1, "1", 2]}, {"signal": "mean", "rule": "A"}, {"signal": "ar", "k": 2}]
    assert described(build_grid({"rule": "B", "k": 3}, variants)) == [
        {"signal": "ar", "rule": "B", "k": 1},
        {"signal": "ar", "rule": "B", "k": 2},
        {"signal": "mean", "rule": "A", "k": 3},
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"seed": "0..999999999999999999999999999999999999"}, "limit is 1,000,000"),
        ({"seed": range(10**30)}, "limit is 1,000,000"),
        ({"seed": "0..999", "train": "1..1000", "rule": "A,B"}, "2,000,000 variants"),
        ({"k": "5..1"}, "is no range"),
        ({"commission_bps": "0.5..2"}, "is no range"),
        ({"k": []}, "lists no value"),
        ({"k": "0..3"}, "at least 1"),
        ({"signal": "ar,meen"}, "Did you mean 'mean'"),
        ({"signal": None}, "Give either --signal"),
        ({"set": {"lagz": 1}}, "Did you mean 'lags'"),
        ({"set": {"lm.lags": 1}}, "Unknown plugin"),
        ({"set": {"lags": "1,x"}}, "whole number"),
        ({"comission_bps": 1}, "Did you mean 'commission_bps'"),
    ],
)
def test_mistakes_are_refused_before_any_work(values, message):
    with pytest.raises(UserError, match=message):
        build_grid({"signal": "ar"} | values)


def test_the_data_cannot_vary():
    with pytest.raises(UserError, match="same for all variants"):
        build_grid({"signal": "ar"}, [{"data": "sample"}])
