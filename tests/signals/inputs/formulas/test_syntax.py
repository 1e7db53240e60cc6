"""What is refused, and where the message points."""

import pytest

from nextbar import UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.formulas import Formulas

BARS = simulate(2, 5)


@pytest.mark.parametrize(
    ("text", "marked", "cause"),
    [
        ("Ref($close, -1) / $close", "-1", "read the future"),
        ("Mean(close, -5)", "-5", "read the future"),
        ("Ref(close, 1 - 2)", "1 - 2", "plain number"),
        ("Mean(close, volume)", "volume", "plain number"),
        ("Ref(close, 0)", "0", "all of history"),
        ("Mean(close, 2.5)", "2.5", "whole number"),
        ("Kurt(close, 3)", "3", "from 4 to"),
        ("Mean(close, 10001)", "10001", "10,000"),
        ("EMA(close, 1e-300)", "1e-300", "10,000"),
        ("EMA(EMA(close, 9000), 9000)", "EMA", "limit is 200,000"),
        ("Quantile(close, 5, 80)", "80", "from 0 to 1"),
        ("1 + Maen(close, 5)", "Maen", "Did you mean 'Mean'"),
        ("1 + mean(close, 5)", "mean", "Did you mean 'Mean'"),
        ("$open / $clsoe", "$clsoe", "Did you mean 'close'"),
        ("höhe + raw_close", "höhe", "Unknown field"),
        ("1 / raw_close", "raw_close", "no 'raw_close' column"),
        ("-GroupRank(close)", "GroupRank", "--groups"),
        ("Mean(close)", "Mean", r"Mean\(x, window\)"),
        ("Mean(close, N=5)", "N=5", "without names"),
        ("2 * Mean(close, 5", "(", "never closed"),
        ("close open", "o", "Invalid syntax"),
        ("close ^ 2", "close ^ 2", r"x \*\* 2"),
        ("close > 1 & open > 1", "close > 1 & open > 1", "in brackets"),
        ("close and open", "close and open", "&"),
        ("close[-1]", "close[-1]", "Ref"),
        ("close.shift(-1)", "close.shift(-1)", "holds only"),
        ("__import__('os')", "'", "no meaning"),
        ("exit()", "exit", "Unknown operator"),
        ("[x for x in close]", "[x for x in close]", "holds only"),
        ("lambda: 1", ":", "no meaning"),
        ("Abs(*close)", "*close", "holds only"),
        ("close * 1j", "1j", "holds only"),
        ("close * 1e999", "1e999", "too large"),
        ("close\0", "\0", "no meaning"),
        ("$$roe", "$", "no meaning"),
    ],
)
def test_a_mistake_is_pointed_at(text, marked, cause):
    with pytest.raises(UserError, match=cause) as error:
        Formulas(text).check(BARS)
    *_, shown, marks = str(error.value).splitlines()
    assert shown[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    "text",
    [
        "close" + " + close" * 1000,
        "1" + "+1" * 1900,
        "-" * 3900 + "close",
        "(" * 1500 + "close" + ")" * 1500,
        "Abs(" * 101 + "close" + ")" * 101,
        "2" + "**2" * 1300,
    ],
    ids=range(6),
)
def test_a_formula_beyond_the_limits_is_refused_briefly(text):
    with pytest.raises(UserError, match="limit") as error:
        Formulas(text)
    assert len(str(error.value)) < 400


def test_a_formula_at_the_limits_works():
    assert Formulas("Kurt(" * 100 + "close" + ", 5)" * 100).grid(BARS).shape == (1, 5, 2)
    assert Formulas("Mean(close, 10000)").grid(BARS)[0, -1] == pytest.approx(BARS.close.mean(axis=0))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_has_a_formula_on_each_line(tmp_path, encoding):
    lines = [
        "# Größe",
        "up day = close >= open  # named",
        "",
        "close == open",
        "  close != open",
        "basic_1=open",
    ]
    (file := tmp_path / "mine.txt").write_text("\r\n".join(lines), encoding, newline="")
    for source in (file, str(file), [file]):
        formulas = Formulas(source)
        assert formulas.names == ("up day", "close == open", "close != open", "basic_1")
        assert formulas.texts[0] == "close >= open"


def test_mistakes_in_lists_and_files(tmp_path):
    (file := tmp_path / "mine.txt").write_text("a = close\n\nb = Mean(close)")
    cases = [
        (file, r"mine.txt, line 3, at character 1"),
        ("missing.txt", "Cannot read the formulas in missing.txt"),
        (tmp_path, "Cannot read"),
        (["a = close", "a = open"], "already called 'a'"),
        ("alpha360", "Unknown set of formulas"),
        ([], "no formula"),
        ("a =", "empty"),
        ([3], "is text"),
        (None, "is text"),
        ([f"close + {n}" for n in range(5001)], "limit"),
    ]
    for source, message in cases:
        with pytest.raises(UserError, match=message):
            Formulas(source)


def test_a_text_may_wrap_inside_brackets():
    assert Formulas("trend = Mean(\n    close,  # adjusted\n    20) / close").texts == (
        "Mean( close, 20) / close",
    )
    assert len(Formulas("Mean(close, 2)\nMean(close, 3)")) == 2
