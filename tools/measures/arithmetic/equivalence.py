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
    r"(?<=\S)(?: ?\\(?:text|mbox|mathrm) ?\{ ?([^{}]+?) ?\}|(?<=[\d})]|\\pi) (\p{L}{2,}|m))(?:\^\{?[23]\}?)?$"
)
_BASE = regex.compile(r"(\w+)_\{?(\d+)\}?")
# The parser would take it for a ratio.
_TIME_OF_DAY = regex.compile(r"(?i)\d:\d\d\W*(?:text\W*)?[ap]\.?m")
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
    """Whether the answer is this number. None if it is more than a number, or is in words."""
    if not answer or not regex.search(r"[\d\\π∞\p{No}]", answer.text):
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
    """What the working ends in: `x = 1/3 ≈ 0.33` ends in two forms. Anything else is its own result."""
    if regex.search(r"[<>≤≥≠±]|!=|\\(?:[lgn]eq?\b|not|end)|=.*(?:,(?!\d)|\bor\b).*=", text):
        return [text]
    parts = regex.split(r"≈|\\approx|^~", text.rpartition("=")[2])
    return [part.strip() for part in parts if not regex.fullmatch(r" *\p{L}? *", part)] or [parts[-1].strip()]


def _is_text(text: str) -> bool:
    plain = _plain(text)
    return (
        bool(_choices(text)) or plain.lower() == "no" or (has_words(plain) and not regex.search(r"\d", plain))
    )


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
    if any(bases) and (expected[0].isdigit() and given[:1].isdigit()):
        # The base may be left out. In two bases, the digits say nothing.
        digits = [base[1] if base else text for base, text in zip(bases, (expected, given), strict=True)]
        return digits[0] == digits[1] if len({base[2] for base in bases if base}) == 1 else None
    texts = [_for_parser(text, number) for text, number in ((expected, ours), (given, theirs))]
    if _choices(given) or _TIME_OF_DAY.search(f"{expected} {given}") or any(map(_is_unread, texts)):
        return None
    return _comparer().same(*texts)


def _for_parser(text: str, number: Quantity | None) -> str:
    """LaTeX without a unit, which answers often leave out."""
    if number and (number.unit not in ("", "%") or has_words(text)) and not number.places:
        return str(number.value)
    if (unit := _TRAILING_UNIT.search(text)) and is_unit(unit[1] or unit[2]):
        text = text[: unit.start()]
    return text.replace("$", "").replace("°", "").replace("%", r"\%")


def _is_unread(text: str) -> bool:
    """The parser would take words for variables."""
    plain = regex.sub(r"\b(?:and|or)\b", ",", _plain(text))
    return has_words(plain) or bool(regex.search(r"\b(?:to|of|is)\b|^[-+*/^] |—", plain))
