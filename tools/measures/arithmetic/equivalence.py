"""Whether two final answers mean the same. A verdict needs all of both to have been read."""

import atexit
import unicodedata
from collections.abc import Callable
from fractions import Fraction

import regex

from amicus.process_state import per_process
from amicus.tools.measures.arithmetic.final_answers import FinalAnswer
from amicus.tools.measures.arithmetic.prose_values import has_words
from amicus.tools.measures.arithmetic.quantities import (
    SPELLED,
    Quantity,
    is_unit,
    read_quantity,
    same_quantity,
    same_unit,
)
from amicus.tools.measures.arithmetic.symbolic import Comparer

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
# Notation that `read_quantity` or math-verify does not read. Leaving out any one of these loses a verdict.
_REWRITES: dict[str, str | Callable[[regex.Match[str]], str]] = {
    r",\s*\\!\s*|\{,\}": ",",
    r"(?<!\\)\\[!,;: ]|\\q?quad|(?<!\\)\\[()\[\]]|^\$(?=.*\$)|(?<!\\)\$(?![\d.])|(?<=\$.*[^\\])\$": " ",
    r"\\([$%])": r"\1",
    r"\^\{?\\circ\}?": "°",
    r"[⁰¹²³⁴-⁹⁻]+": lambda raised: f"^{{{raised[0].translate(_RAISED)}}}",
    r"[¼-¾⅐-⅞]": lambda glyph: " " + unicodedata.normalize("NFKC", glyph[0]).replace("⁄", "/"),
    r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|([\d.]+|[a-z]))": r"\\sqrt{\1\2}",
    r"π|(?<![\\a-z])pi\b": r"\\pi ",
    r"(?<=\^)-\d+": r"{\g<0>}",
    r"∞": r"\\infty ",
    r"\*\*": "^",
}
_TEXT = regex.compile(r"\\(?:text(?:bf|rm|it)?|mbox|math(?:rm|bf)) ?\{([^{}]*)\}")
_TRAILING_UNIT = regex.compile(
    r"(?<=\S)(?: ?\\(?:text|mbox|mathrm) ?\{ ?([^{}]+?) ?\}|(?<=[\d})]|\\pi) (\p{L}{2,}|m))"
    r"(\^\{?[23]\}?)?$"
)
_BASE = regex.compile(r"(\w+)_\{?(\d+)\}?")
# The notation that math-verify is trusted with. It silently drops some of the rest, such as primes and dots.
_PARSED = regex.compile(
    r"(?:[\p{L}\d\s+\-*/^_=<>≤≥≠±×·÷∪∩∈∅()\[\]{}|,;:.&!]|\\[\\{}|%]|\\(?:"
    r"[dtc]?frac|[dt]?binom|sqrt|cdot|times|div|pm|left|right|[bB]igg?[lr]?|displaystyle|begin|end"
    r"|text(?:bf|rm|it)?|mbox|math(?:rm|bf|bb)|operatorname|bar|overline|vec|hat|[lr](?:floor|ceil|vert)"
    r"|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|exp|min|max|gcd|lcm|sum|prod|int|lim|to"
    r"|[lg]eq?(?:slant)?|[lg]t|neq?|in|cup|cap|setminus|emptyset|varnothing|infty"
    r"|alpha|beta|gamma|delta|(?:var)?(?:epsilon|theta|phi)|lambda|mu|pi|rho|sigma|tau|psi|omega"
    r")(?![a-zA-Z]))*+"
)
# It drops the base of a number, takes 5!! for (5!)!, and takes a time of day for a ratio.
_MISREAD = regex.compile(r"\d[A-F]*[})]?_|!!")
_TIME_OF_DAY = regex.compile(r"(?i)\d:\d\d\W*(?:text\W*)?[ap]\.?m")
_VARIABLE = regex.compile(r"(?<![\p{L}\\])\p{L}(?!\p{L})")
# A variable in a sum, as against the units and the multiplication sign of "5 m x 2 km/h".
_UNKNOWN = regex.compile(
    r"(?<![\p{L}\\']|[\d)%] |\p{L}{2}/)[a-wA-Z\p{Greek}](?!\p{L})|\\(?:alpha|beta|theta)"
    r"|(?<![\p{L}\\])(?:[yz]|x(?! ?[\d$(])|[abcxyz]{2,3})(?!\p{L})"
)
# The subscript or the arguments in a name such as a_{n+1} or f(2).
_NAME_SUFFIX = regex.compile(
    r"_(?:\{[^{}]*\}|\w)|(?<=[^\P{L}xyz](?:'*|\^\{-1\}))(\((?:[^()]|(?1))*\))|\^\{-1\}"
)
_OPPOSITES = ({"yes", "no"}, {"true", "false"}, {"even", "odd"})


@per_process
def _comparer() -> Comparer:
    comparer = Comparer()
    atexit.register(comparer.close)
    return comparer


def same_answer(expected: FinalAnswer, answer: FinalAnswer | None, output: str) -> bool | None:
    """Whether the answer is the expected one. None where it cannot be told. May block for seconds."""
    wanted = _tidy(expected.text)
    if not (number := number_in(expected.text)):
        if not answer:
            return None if output.strip() or _is_text(wanted) else False
        same = _decide(answer, lambda text: _same(wanted, _tidy(text)))
        # A list may be spread over the words.
        return None if same is False and answer.within and "," in wanted else same
    if not answer or _is_text(_tidy(answer.text)):
        return same_number(number, answer, output)
    return _decide(answer, lambda text: _same(wanted, _tidy(text)))


def same_number(
    expected: Quantity, answer: FinalAnswer | None, output: str, margin: Fraction | None = None
) -> bool | None:
    """Whether the answer is this number, or None if the answer cannot be read as one number."""
    if not answer or not (regex.search(r"[\d\\π∞\p{No}]", answer.text) or number_in(answer.text)):
        is_option = answer and _choices(answer.text)
        return (
            None if is_option or SPELLED.search(output) or (answer and regex.search(r"\d", output)) else False
        )

    def same(text: str) -> bool | None:
        return same_quantity(expected, given, margin) if (given := number_in(text)) else None

    return _decide(answer, same)


def number_in(answer: str) -> Quantity | None:
    """The number that an answer is, or that its working ends in."""
    return read_quantity(_plain(_results(_tidy(answer))[-1]))


def _decide(answer: FinalAnswer, same: Callable[[str], bool | None]) -> bool | None:
    if verdict := same(answer.text):
        return True if answer.is_sure else None
    if verdict is None or SPELLED.search(regex.sub(r"\bone\b|\d \p{L}+|\p{L}+-", "", answer.within)):
        return None
    return None if any(map(same, answer.rivals)) else False


def _tidy(text: str) -> str:
    for pattern, written in _REWRITES.items():
        text = regex.sub(pattern, written, text)
    return " ".join(text.split()).rstrip(".")


def _plain(text: str) -> str:
    return " ".join(_TEXT.sub(r" \1", text).split())


def _results(text: str) -> list[str]:
    """The final values of a calculation: `x = 1/3 ≈ 0.33` gives 1/3 and 0.33. Other text is kept whole."""
    if regex.search(r"[<>≤≥≠±]|!=|\\(?:[lgn]eq?\b|not|end)|=.*(?:,(?!\d)|\bor\b).*=", text):
        return [text]
    if _is_equation(text):
        return [text]
    parts = regex.split(r"≈|\\approx|^~", text.rpartition("=")[2])
    return [part.strip() for part in parts if not regex.fullmatch(r" *\p{L}? *", part)] or [parts[-1].strip()]


def _is_equation(text: str) -> bool:
    """Whether it relates unknowns, as `2x + y = 3` does, and so is no value, as `x = 3` or `1 + 2 = 3` is."""
    *sides, _ = regex.split(r"(?<![<>!])=|≈|\\approx", _NAME_SUFFIX.sub("", _TEXT.sub(" unit ", text)))
    return bool(sides) and all(
        _UNKNOWN.search(side) and regex.search(r"[-+*/^|\d]|\\(?:[dt]?frac|sqrt)", side) for side in sides
    )


def _is_text(text: str) -> bool:
    plain = _plain(text)
    is_words = has_words(plain) and not regex.search(r"\d", plain) and not read_quantity(plain)
    return bool(_choices(text)) or plain.lower() == "no" or is_words


def _choices(text: str) -> list[str]:
    plain = _plain(text)
    if labelled := regex.match(r"\(([A-Ja-j])\)(?: +[^(,]*)?$|([A-J])[).:] (?!and |or )", plain):
        return [(labelled[1] or labelled[2]).upper()]
    letters = regex.sub(r"\band\b|[\s(),.:]", "", plain)
    return (
        sorted(letters) if regex.fullmatch(r"[A-J]+", letters) and not regex.search("[A-J]{2}", plain) else []
    )


def _same(expected: str, given: str) -> bool | None:
    squeezed = [regex.sub(r"(?<!\d) | (?!\d)", "", _plain(text)) for text in (expected, given)]
    if squeezed[0] == squeezed[1]:
        return True
    if choices := _choices(expected):
        # An option's value, given without its letter, may be right.
        chosen = _choices(given.upper() if len(given) == 1 else given)
        return choices == chosen if chosen else None
    if _is_text(expected):
        words = [regex.sub(r"\b(?:the|an?)\b|[\s\p{P}]", "", _plain(t).casefold()) for t in (expected, given)]
        return words[0] == words[1] or (False if set(words) in _OPPOSITES else None)
    ours = _results(expected)
    # An equation is compared whole, but with a value only its result is.
    if "=" not in expected or (number_in(expected) and not regex.match(r"[^=]*[a-z][^=]*=", expected)):
        verdicts = {_same_value(one, other) for one in ours for other in _results(given)}
        return True if True in verdicts else None if None in verdicts else False
    return _same_value(expected, given) if "=" in given or not number_in(expected) else _same(ours[-1], given)


def _same_value(expected: str, given: str) -> bool | None:
    ours, theirs = read_quantity(_plain(expected)), read_quantity(_plain(given))
    # Two such as "1,2" and "2,1" may be lists.
    if ours and theirs and not all(regex.fullmatch(r"-?\d+,\d{1,2}", text) for text in (expected, given)):
        return same_quantity(ours, theirs)
    bases = [_BASE.fullmatch(text) for text in (expected, given)]
    if bases[0] and bases[1] and bases[0][2] == bases[1][2] and expected[0].isdigit():
        return bool(bases[0][1].upper() == bases[1][1].upper())
    # math-verify would compare a value with the right side of an equation.
    if any(_is_equation(one) and "=" not in other for one, other in ((expected, given), (given, expected))):
        return None
    if _TIME_OF_DAY.search(f"{expected} {given}"):
        return None
    texts, units = zip(_split_unit(expected, ours), _split_unit(given, theirs), strict=True)
    # math-verify takes R and r for one variable.
    variables = set(_VARIABLE.findall(" ".join(texts)))
    has_both_cases = len({name.lower() for name in variables}) < len(variables)
    if _choices(given) or has_both_cases or not same_unit(*units) or not all(map(_is_readable, texts)):
        return None
    return _comparer().same(*texts)


def _split_unit(text: str, number: Quantity | None) -> tuple[str, str]:
    """Splits a value into LaTeX for math-verify and its unit."""
    if number and (number.unit not in ("", "%") or has_words(text)) and not number.places:
        return str(number.value), number.unit
    unit = "".join(regex.findall("[$°]", text)[:1])
    if (found := _TRAILING_UNIT.search(text)) and is_unit(found[1] or found[2]):
        text, unit = text[: found.start()], unit + (found[1] or found[2]) + (found[3] or "")
    return text.replace("$", "").replace("°", "").replace("%", r"\%"), unit


def _is_readable(text: str) -> bool:
    """Whether math-verify reads all of a text correctly. It would take words for variables."""
    plain = regex.sub(r"\b(?:and|or)\b", ",", _plain(text))
    is_prose = has_words(plain) or regex.search(r"\b(?:to|of|is)\b|^[-+*/^] |\.\.", plain)
    return bool(_PARSED.fullmatch(text)) and not is_prose and not _MISREAD.search(text)
