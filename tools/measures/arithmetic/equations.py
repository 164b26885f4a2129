"""Finds the equations in prose and checks them.

People write sums loosely: with units, mixed numbers, percent signs and running totals. So each side
has several readings, and an equation is wrong only if no two of them agree.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from amicus.tools.measures.arithmetic.calculator import (
    NUMBER,
    SIGNS,
    DividesByZero,
    NotComputable,
    evaluate,
    format_number,
)

_TOKEN = re.compile(
    rf"(?P<number>{NUMBER})|\*\*|\\sqrt\[|\\[A-Za-z]+|\\%|[<>!]=|(?P<word>[^\W\d_]+(?:['’-][^\W\d_]+)*)|\S"
)
_FORMATTING = re.compile(r"\\left|\\right|\\[()\[\],;!]|\\?[$€£¥₹]|(?<![\d)])\*\*|\*\*(?![\d(])")
_FORMULA_EDGE = re.compile(r"\\\\|\\[\[\]]|\$\$|\\\)\s*\\\(|\$ +\$")
# Near these, an equation follows other rules, or the writer knows that it is false.
_OTHER_RULES = re.compile(
    r"mod(?:ulo)?\b|\\equiv|\bbase[- ]\$?\d|\b(?:binary|octal|hexadecimal|xor|bitwise)\b", re.IGNORECASE
)
_CALLED_FALSE = re.compile(
    r"\b(?:false|contradict|impossible|incorrect|wrong|invalid|absurd|mistake)"
    r"|(?:not|n't|never) (?:true|hold|correct|possible|valid|work|satisf|right)",
    re.IGNORECASE,
)
_NEAR = 80
_CLOCK = re.compile(r"\d:\d\d\b")
_LABEL = re.compile(r"\b(?:day|week|month|year|step|part|case|option|item|round) \d+ [-–—] ", re.IGNORECASE)
_MEASURE = re.compile(
    r"\d ?(sec|min|h(?=ours?\b|rs?\b)|day|week|month|year|cent|dollar|inch|f(?=eet|oot|t\b)|yard"
    r"|(?:[kcm]?m|[km]?g|m?l|oz|lb)(?=s?\b)|(?:kilo|centi|milli)?(?:met|gram|lit)|ounce|pound)",
    re.IGNORECASE,
)
# Any other command beside a number may be a part of its expression.
_NOT_OPERATORS = {"\\" + name for name in ("quad", "qquad", "text", "end", "boxed", "implies", "Rightarrow")}
_GLUED_UNITS = {"kg", "mg", "km", "cm", "mm", "ml", "ft", "lb", "lbs", "oz", "hr", "hrs", "min", "mph"}
_ANNOTATION = re.compile(r"<<([^<>\n]*)>>")
_OPERATORS = {"+", "-", "*", "/", "^"}
_MATHS = _OPERATORS | {"(", ")", "%", "frac", "sqrt"}
_SPOKEN = {"plus": "+", "minus": "-", "times": "*", "x": "*", "X": "*", "of": "*"}
_SIZES = {"hundred": "100", "thousand": "1000", "million": "1000000", "billion": "1000000000"}
_CONNECTIVES = {
    "and",
    "because",
    "but",
    "if",
    "is",
    "or",
    "since",
    "so",
    "then",
    "therefore",
    "when",
    "which",
}
_MOST_UNIT_WORDS = 4


class EquationToken(NamedTuple):
    """A number, operator or word, with its position in the text."""

    kind: str  # number, word, maths, variable or other
    text: str
    start: int
    end: int


class Equation(NamedTuple):
    """An equation's position in the text, and its `fault`, which is None if it holds."""

    start: int
    end: int
    fault: str | None


def check_equations(text: str) -> list[Equation]:
    def blank(match: re.Match[str]) -> str:
        return " " * len(match.group())

    written = text
    text = _FORMATTING.sub(blank, _FORMULA_EDGE.sub(lambda edge: "\n" * len(edge.group()), text))
    outer = _ANNOTATION.sub(blank, text)
    # A calculator's annotation, `<<3*4=12>>`, is an equation of its own.
    parts = [(outer, *line.span()) for line in re.finditer(r"[^\n]+", outer)]
    parts += [(text, *note.span(1)) for note in _ANNOTATION.finditer(text)]
    found = sorted((equation for part in parts for equation in _in_line(_tokens(*part))), key=lambda e: e[:2])
    return [equation for equation in found if not equation.fault or _is_asserted(written, equation)]


def _is_asserted(text: str, equation: Equation) -> bool:
    near = text[max(0, equation.start - _NEAR) : equation.end + _NEAR]
    is_asked = text[equation.end : equation.end + 4].lstrip("$\\) ").startswith("?")
    return not (
        is_asked or _OTHER_RULES.search(near) or _CALLED_FALSE.search(near) or _is_misread(text, equation)
    )


def _is_misread(text: str, equation: Equation) -> bool:
    """Whether the equation is no plain arithmetic: it has times of day, a numbered label or mixed units."""
    start, end = equation.start, equation.end
    labels = _LABEL.finditer(text, max(0, start - 8), end)
    if _CLOCK.search(text, max(0, start - 2), end + 3) or any(label.start() < start for label in labels):
        return True
    units = {unit[1].lower() for unit in _MEASURE.finditer(text, start, end + 12) if unit.start() < end}
    return len(units) > 1 and not re.search(r"[*×/÷]| x |\\times", text[start:end])


def _tokens(text: str, start: int, end: int) -> list[EquationToken]:
    raw = []
    for match in _TOKEN.finditer(text, start, end):
        word = SIGNS.get(match.group(), match.group())
        kind = "maths" if word in _MATHS else match.lastgroup or "other"
        raw.append(EquationToken(kind, word, *match.span()))
    edge = EquationToken("other", "", -1, -1)
    neighbours = zip([edge, *raw], raw, [*raw[1:], edge], strict=False)
    tokens = [_in_context(*three) for three in neighbours]
    return tokens[1:] if raw and raw[0].text in "-*+" and text[raw[0].end : raw[0].end + 1] == " " else tokens


def _in_context(before: EquationToken, token: EquationToken, after: EquationToken) -> EquationToken:
    if token.kind != "word":
        return token
    if token.text[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹":
        # A power, which must not be dropped as a unit would be.
        return token._replace(kind="variable")
    opens = after.kind == "number" or after.text in ("(", "frac")
    closes = before.kind in ("number", "word") or before.text in (")", "%")
    if token.text in _SPOKEN and opens and closes and (token.text != "of" or before.kind != "word"):
        return token._replace(kind="maths", text=_SPOKEN[token.text])
    is_letter = len(token.text) == 1 and token.text.isascii()
    is_article = token.text in "aAI" and after.kind == "word"
    is_glued = before.kind == "number" and before.end == token.start and token.text.isascii()
    is_unknown = (is_letter and not is_article) or (is_glued and token.text.lower() not in _GLUED_UNITS)
    return token._replace(kind="variable") if is_unknown else token


def _in_line(tokens: list[EquationToken]) -> Iterator[Equation]:
    cuts = [
        -1,
        *(i for i, token in enumerate(tokens) if token.text in ("=", "≈", "＝", "\\approx")),
        len(tokens),
    ]
    for before, at, after in zip(cuts, cuts[1:], cuts[2:], strict=False):
        left = _side(tokens[before + 1 : at], from_end=True)
        right = _side(tokens[at + 1 : after], from_end=False)
        if not left or not right or not (_computes(left) or _computes(right)):
            continue
        # In a running total, `3 * 4 = 12 + 5 = 17`, the first equation ends at the 12.
        rights = [right, right[:1]] if after < len(tokens) else [right]
        with contextlib.suppress(NotComputable):
            with contextlib.suppress(DividesByZero):
                _values([right])
            fault = _fault(left, rights, roughly=tokens[at].text not in "=＝")
            yield Equation(left[0].start, right[-1].end, fault)


def _computes(side: Sequence[EquationToken]) -> bool:
    return any(token.text in _OPERATORS | {"frac", "sqrt"} for token in side[1:]) or side[0].text in (
        "frac",
        "sqrt",
    )


def _side(tokens: list[EquationToken], from_end: bool) -> list[EquationToken]:
    """The expression on one side of the equals sign, unless it involves an unknown."""
    kept = _without_units(tokens)
    order = kept[::-1] if from_end else kept
    size = next((i for i, token in enumerate(order) if token.kind not in ("number", "maths")), len(order))
    side, beyond = order[:size], order[size : size + 1]
    depth = 0
    for i, token in enumerate(side):
        depth += {"(": 1, ")": -1}.get(token.text, 0) * (-1 if from_end else 1)
        if depth < 0:
            side, beyond = side[:i], []
            break
    if side and beyond and not from_end and side[-1].text in ("(", "-"):
        # A remark in brackets or after a dash.
        side, beyond = side[:-1], [] if beyond[0].kind == "word" else beyond
    if not side or (beyond and _takes_part(beyond[0], side[-1], from_end)):
        return []
    if beyond and beyond[0].text in "!²³_°":
        gap = side[-1].start - beyond[0].end if from_end else beyond[0].start - side[-1].end
        if gap == 0 or side[-1].text in _OPERATORS:
            return []
    if from_end:
        side.reverse()
        if beyond and side[0].text in _OPERATORS and side[0].end < side[min(1, len(side) - 1)].start:
            return []
        if beyond and (beyond[0].end == side[0].start and beyond[0].text != ":" and beyond[0].text.isascii()):
            return []
    return side


def _takes_part(beyond: EquationToken, edge: EquationToken, from_end: bool) -> bool:
    """Whether the token beside an expression may belong to it, as an unknown, a function or an operator."""
    if beyond.text in _NOT_OPERATORS:
        return False
    is_function = beyond.text in ("sin", "cos", "tan", "log", "ln", "exp", "mod", "choose")
    is_symbol = beyond.text.startswith("\\") or beyond.text in "π±∘⊕⊗★@#|…"
    return beyond.kind == "variable" or is_function or is_symbol or (from_end and edge.text == "+")


def _without_units(tokens: list[EquationToken]) -> list[EquationToken]:
    """Drops the words between a number and the next operator or the end: `3 cups/day * 7 days`."""
    kept: list[EquationToken] = []
    i = 0
    while i < len(tokens):
        kept.append(token := tokens[i])
        i += 1
        if token.kind != "number" and token.text not in (")", "%"):
            continue
        if i < len(tokens) and tokens[i].text in _SIZES:
            kept.append(tokens[i]._replace(kind="maths"))
            i += 1
        while i < len(tokens) and _is_per(tokens, i):
            i += 2
        j = i
        while j < len(tokens) and (_is_unit(tokens[j]) or _is_per(tokens, j)):
            j += 2 if tokens[j].text == "/" else 1
        ends = j == len(tokens) or tokens[j].text in ("+", "-", "*", "/", ")")
        if (
            ends
            and not _is_negative(tokens, j)
            and sum(t.kind == "word" for t in tokens[i:j]) <= _MOST_UNIT_WORDS
        ):
            i = j
    return kept


def _is_negative(tokens: list[EquationToken], i: int) -> bool:
    """The dash in "it fell to -3" is a sign, and no subtraction."""
    if i + 1 >= len(tokens) or tokens[i].text != "-":
        return False
    return tokens[i - 1].end < tokens[i].start and tokens[i].end == tokens[i + 1].start


def _is_unit(token: EquationToken) -> bool:
    return token.kind == "word" and token.text.lower() not in _CONNECTIVES


def _is_per(tokens: list[EquationToken], i: int) -> bool:
    return tokens[i].text == "/" and i + 1 < len(tokens) and tokens[i + 1].kind == "word"


def _readings(side: Sequence[EquationToken]) -> Iterator[list[str]]:
    text = " ".join(token.text for token in side)
    fraction = r"(?<![\d.,/])([\d,]+) / ([\d,]+)(?![\d.,])"
    mixed = re.sub(rf"(?<![\d.,])(\d+) {fraction}", r"( \1 + \2 / \3 )", text)
    for base in dict.fromkeys([mixed, _tight(side)]):
        sized = re.sub("|".join(_SIZES), lambda size: f"* {_SIZES[size[0]]}", base)
        yield sized.split()
        if "%" in base:
            yield sized.replace("%", "").split()
            # 50 + 10% is 55.
            yield re.sub(r"^(.*) ([-+]) (\S+ %)$", r"( \1 ) * ( 1 \2 \3 )", sized).split()


def _tight(side: Sequence[EquationToken]) -> str:
    """Brackets a fraction that is written without spaces, as in `6 / 1/2`."""
    text = "".join(
        ("" if i and side[i - 1].end == token.start else " ") + token.text for i, token in enumerate(side)
    )
    text = re.sub(r"(?<=/ )([\d.]+/[\d.]+)", r"(\1)", text)
    return " ".join(re.findall(rf"{NUMBER}|[a-z]+|\S", text))


def _values(sides: list[list[EquationToken]]) -> list[tuple[Fraction, Fraction]]:
    """The value of each way to read a side, with the precision of a number that may be rounded."""
    values = []
    for side in sides:
        for reading in _readings(side):
            try:
                value = evaluate(reading)
            except DividesByZero:
                raise
            except NotComputable:
                continue
            digits = next((token for token in reading if token[-1].isdigit()), "")
            unit = (
                evaluate([token if token != digits else "1" for token in reading])
                if not _computes(side)
                else 0
            )
            values.append((value, abs(Fraction(unit)) / 10 ** len(digits.partition(".")[2])))
    if not values:
        raise NotComputable
    return values


def _fault(left: list[EquationToken], rights: list[list[EquationToken]], roughly: bool) -> str | None:
    try:
        ours, theirs = _values([left]), _values(rights)
    except DividesByZero:
        return "it divides by zero"
    if any(_agree(a, b, roughly) or _agree(b, a, roughly) for a in ours for b in theirs):
        return None
    if not _computes(left):
        ours, theirs = theirs, ours
    return f"it comes to {format_number(ours[0][0])}, not {format_number(theirs[0][0])}"


def _agree(exact: tuple[Fraction, Fraction], stated: tuple[Fraction, Fraction], roughly: bool) -> bool:
    """Whether two sides are equal, allowing for rounding, truncation and floating-point error."""
    (value, _), (written, unit) = exact, stated
    error = abs(value - written)
    slack = abs(value) / 10 if roughly else abs(value) / 10**12 if written.denominator > 1 else 0
    return error <= max(unit / 2, slack) or (error < unit and abs(written) < abs(value))
