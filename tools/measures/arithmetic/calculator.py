"""Exact arithmetic on written expressions. They are parsed, never passed to `eval`."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+"
SIGNS = {
    **dict.fromkeys(["×", "·", "⋅", "∗", "\\times", "\\cdot"], "*"),
    **dict.fromkeys(["÷", "\\div"], "/"),
    **dict.fromkeys("−–", "-"),
    **dict.fromkeys("[{（", "("),
    **dict.fromkeys("]}）", ")"),
    "**": "^",
    "√": "sqrt",
    "\\sqrt": "sqrt",
    "\\frac": "frac",
    "\\dfrac": "frac",
    "\\%": "%",
}
_TOKEN = re.compile(rf"{NUMBER}|\*\*|\\?[A-Za-z]+|\S")
_MOST_BITS = 8192
_MOST_TOKENS = 1000
_MOST_DEPTH = 40


class NotComputable(ValueError):
    """The text is no expression, or its value is undefined or too large to work out."""


class DividesByZero(NotComputable):
    """The expression divides by zero."""


def calculate(expression: str) -> Fraction:
    tokens = [SIGNS.get(token, token) for token in _TOKEN.findall(expression) if token not in "$€£"]
    return evaluate(["*" if token == "x" else token for token in tokens])


def evaluate(tokens: Sequence[str]) -> Fraction:
    if len(tokens) > _MOST_TOKENS:
        raise NotComputable("the expression is too long")
    parser = _Parser(tokens)
    value = parser.sum()
    if parser.next:
        raise NotComputable(f"'{parser.next}' is not expected there")
    return value


def format_number(value: Fraction) -> str:
    """Formats a whole number exactly, and any other to ten digits."""
    if value.denominator == 1 and abs(value) < 10**60:
        return str(value.numerator)
    return f"{Decimal(value.numerator) / Decimal(value.denominator):.10g}"


def _bounded(value: Fraction) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MOST_BITS:
        raise NotComputable("the number is too large to work out")
    return value


def _divide(top: Fraction, bottom: Fraction) -> Fraction:
    if not bottom:
        raise DividesByZero("it divides by zero")
    return _bounded(top / bottom)


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > _MOST_BITS:
        raise NotComputable("the power is too large to work out")
    if exponent < 0:
        return _divide(Fraction(1), _power(base, -exponent))
    if exponent.denominator == 1:
        return base**exponent.numerator
    try:
        return Fraction(f"{math.pow(base, exponent):.14g}")
    except (ValueError, OverflowError):
        raise NotComputable("the root has no real value that can be worked out") from None


class _Parser:
    """A recursive descent parser that evaluates an expression as it reads it."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._left = list(reversed(tokens))
        self._depth = 0

    @property
    def next(self) -> str:
        return self._left[-1] if self._left else ""

    def _take(self, *wanted: str) -> str:
        return self._left.pop() if self.next in wanted else ""

    def sum(self) -> Fraction:
        value = self._product()
        while sign := self._take("+", "-"):
            value = _bounded(value + self._product() * (1 if sign == "+" else -1))
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while (sign := self._take("*", "/")) or self.next in ("(", "sqrt"):
            value = _divide(value, self._signed()) if sign == "/" else _bounded(value * self._signed())
        return value

    def _signed(self) -> Fraction:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise NotComputable("the expression is nested too deeply")
        if sign := self._take("+", "-", "sqrt"):
            value = self._signed()
            value = _power(value, Fraction(1, 2)) if sign == "sqrt" else -value if sign == "-" else value
        else:
            value = self._atom() / (100 if self._take("%") else 1)
            if self._take("^"):
                value = _power(value, self._signed())
        self._depth -= 1
        return value

    def _atom(self) -> Fraction:
        if self._take("frac"):
            return _divide(self._bracket(), self._bracket())
        if re.fullmatch(NUMBER, self.next):
            if len(self.next) > _MOST_BITS // 4:
                raise NotComputable("the number is too large to work out")
            return Fraction(self._left.pop().replace(",", ""))
        return self._bracket()

    def _bracket(self) -> Fraction:
        if not self._take("("):
            raise NotComputable(f"'{self.next}' is not a number" if self.next else "a number is missing")
        value = self.sum()
        if not self._take(")"):
            raise NotComputable("a bracket is not closed")
        return value
