"""From a formula's text to a tree. Python's parser reads the text, and nothing ever runs it."""

import ast
import math
import re
import warnings
from dataclasses import dataclass

from ....core.errors import UserError

MOST_CHARACTERS = 4000
MOST_DEPTH = 100
SHOWN = 50  # characters on each side of a mistake

SYMBOLS: dict[type, str] = {
    ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Power",
    ast.Gt: "Gt", ast.GtE: "Ge", ast.Lt: "Lt", ast.LtE: "Le", ast.Eq: "Eq", ast.NotEq: "Ne",
    ast.BitAnd: "And", ast.BitOr: "Or", ast.Invert: "Not", ast.USub: "Neg",
}  # fmt: skip
HINTS: dict[type, str] = {
    ast.BitXor: "Write a power as x ** 2.",
    ast.And: "Write `and` as (a > b) & (c > d).",
    ast.Or: "Write `or` as (a > b) | (c > d).",
    ast.Not: "Write `not` as Not(a > b).",
    ast.IfExp: "Write a choice as If(condition, a, b).",
    ast.Compare: "Compare two things at a time, each pair in brackets: (a > b) & (c > d).",
    ast.Subscript: "Write an earlier value as Ref(close, 1).",
    ast.Tuple: "This is several formulas. Give them as a list, or one on each line of a file.",
    ast.keyword: "Give arguments in order, without names: Mean(close, 20).",
}
SHELL_HINT = " A shell removes a name such as $close unless it is in single quotes."
ONLY = "A formula holds only fields, numbers, arithmetic, comparisons and operators such as Mean(close, 20)."


@dataclass(frozen=True)
class Place:
    """Characters `start` to `stop` of a formula. `origin` says which formula, if that needs saying."""

    text: str
    origin: str
    start: int
    stop: int

    def error(self, cause: object) -> UserError:
        left = max(self.start - SHOWN, 0)
        lead = "..." * (left > 0) + self.text[left : self.start]
        rest = self.text[self.start : self.start + SHOWN] + "..." * (self.start + SHOWN < len(self.text))
        marks = "^" * min(max(self.stop - self.start, 1), SHOWN)
        where = f"{self.origin}, at character {self.start + 1}"
        return UserError(f"{where}: {cause}\n    {lead}{rest}\n    {' ' * len(lead)}{marks}")


@dataclass(frozen=True)
class Number:
    value: float
    place: Place


@dataclass(frozen=True)
class Field:
    name: str
    place: Place


@dataclass(frozen=True)
class Call:
    """An operator, whether it was written as a name or as a symbol."""

    name: str
    arguments: tuple[Expression, ...]
    place: Place


type Expression = Number | Field | Call


def parse(text: str, origin: str = "In the formula") -> Expression:
    if len(text) > MOST_CHARACTERS:
        place = Place(text, origin, MOST_CHARACTERS, len(text))
        raise place.error(f"It has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}.")
    text = re.sub(r"\s", " ", text).strip()
    whole = Place(text, origin, 0, len(text))
    if not text:
        raise whole.error("It is empty.")
    if odd := re.search(r"[^\w $.,()\[\]+\-*/<>=!&|~^]|\$(?!\w)|(?<=[\w$])\$", text):
        raise Place(text, origin, *odd.span()).error(f"{odd[0]!r} has no meaning here. {ONLY}")
    # One ASCII letter for each character keeps the positions, and lets `$yield` be a name.
    source = re.sub(r"[^ -~]|\$", "_", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        start = min((error.offset or len(text) + 1) - 1, len(text))
        cause = error.msg.partition(". ")[0].replace("too many nested parentheses", _too_deep())
        hint = SHELL_HINT * bool(re.search(r"(^|[(,/*+-]) *[,/]|[/*+-] *(\)|$)", text))
        raise Place(text, origin, start, start + 1).error(f"{cause[0].upper()}{cause[1:]}.{hint}") from None
    except RecursionError, MemoryError:  # the parser's own limits
        raise whole.error(f"{_too_deep()}.") from None
    return _converted(tree, whole, 0)


def _too_deep() -> str:
    return f"It is nested more than {MOST_DEPTH} deep, which is the limit"


def _converted(node: ast.expr, whole: Place, depth: int) -> Expression:
    def place_of(part: ast.expr | ast.keyword) -> Place:
        return Place(whole.text, whole.origin, part.col_offset, part.end_col_offset or 0)

    def call(name: str, place: Place, *arguments: ast.expr) -> Call:
        return Call(name, tuple([_converted(each, whole, depth + 1) for each in arguments]), place)

    place = place_of(node)
    if depth > MOST_DEPTH:
        raise place.error(f"{_too_deep()}.")
    match node:
        case ast.Constant(int() | float() as value):
            if not math.isfinite(number := float(str(value + 0))):
                raise place.error("The number is too large.")
            return Number(number, place)
        case ast.Name():
            return Field(whole.text[place.start : place.stop].removeprefix("$"), place)
        case ast.UnaryOp(ast.UAdd(), operand):
            return _converted(operand, whole, depth + 1)
        case ast.UnaryOp(symbol, operand) if type(symbol) in SYMBOLS:
            inner = call(SYMBOLS[type(symbol)], place, operand)
            negative = inner.name == "Neg" and inner.arguments[0]
            return Number(-negative.value, place) if isinstance(negative, Number) else inner
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in SYMBOLS:
            return call(SYMBOLS[type(sign)], place, left, right)
        case ast.Call(ast.Name() as name, arguments, keywords):
            if keywords:
                raise place_of(keywords[0]).error(HINTS[ast.keyword])
            at = place_of(name)
            return call(whole.text[at.start : at.stop], at, *arguments)
    raise place.error(HINTS.get(type(getattr(node, "op", node)), ONLY))
