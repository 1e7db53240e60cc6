import os
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import pytest
from annotated_types import Ge, Interval, Len

import nextbar
from nextbar import Signal, UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.baselines import Reversal
from nextbar.signals.catalog import SIGNALS

if TYPE_CHECKING:
    from decimal import Decimal

type Days = Annotated[int, Ge(2)]
type Pair[T] = tuple[T, T]
type Unseen = Decimal | None


class Typed(Signal):
    days: Days | Literal["all"] = 5
    span: Pair[Days] = (2, 3)
    weights: Annotated[list[Annotated[float, Interval(gt=0, le=1)]], Len(1, 2)] = (0.5,)
    price: Decimal | None = None
    aliased: Unseen = None
    quoted: "Decimal" = None  # noqa: UP037
    table: ClassVar[Decimal]

    def predict(self, past):
        return past.returns[-1]


def test_aliases_and_annotated_types_convert_like_plain_ones():
    signal = Typed(days="3", span="[4,5]", weights="0.25,1", price="2", aliased="x", quoted="[1]")
    assert list(signal.parameters().values()) == [3, (4, 5), [0.25, 1.0], 2, "x", [1]]
    assert Typed(days="ALL").days == "all"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"days": "junk"}, "days must be a whole number or all, not 'junk'"),
        ({"days": 1}, "days must be at least 2, not 1"),
        ({"span": (2, 1)}, "span must be at least 2, not 1"),
        ({"weights": [0]}, "weights must be above 0 and at most 1, not 0"),
        ({"weights": [1, 1, 1]}, "weights must be at least 1 long and at most 2 long"),
    ],
)
def test_limits_in_annotations_are_kept(values, message):
    with pytest.raises(UserError, match=message):
        Typed(**values)


def test_a_subclass_with_a_new_default_keeps_the_limits():
    class Longer(Reversal):
        days: int = 20

    class Broken(Reversal):
        days = 0

    for create in (lambda: Longer(days=0), Broken):
        with pytest.raises(UserError, match="days must be at least 1"):
            create()


def test_an_aliased_setting_is_checked():
    with pytest.raises(UserError, match="--refit must be a whole number or weekly or monthly or quarterly"):
        nextbar.backtest("ar", refit="junk")


def test_a_plugin_with_a_lazy_import_reaches_the_workers(tmp_path, capsys):
    (tmp_path / "model.py").write_text(
        "import nextbar\nlazy import os\nclass Where(nextbar.Signal):\n"
        "    def predict(self, past): return [os.getpid()] * 2"
    )
    result = nextbar.backtest(SIGNALS.find(tmp_path / "model.py"), simulate(2, 60), train=10, refit=1, jobs=2)
    assert os.getpid() not in set(result.forecasts["forecast"])
    assert "cannot be sent" not in capsys.readouterr().err


def test_the_check_does_not_claim_workers_that_never_ran(tmp_path):
    (tmp_path / "model.py").write_text(
        "import threading, nextbar\nLOCK = threading.Lock()\nclass Locked(nextbar.Signal):\n"
        "    def predict(self, past):\n        with LOCK: return past.returns[-1]"
    )
    report = str(nextbar.check_signal(tmp_path / "model.py"))
    assert "skip  Workers agree: it cannot be sent to a worker (TypeError: cannot pickle" in report
    assert "ok    Workers agree" not in report
