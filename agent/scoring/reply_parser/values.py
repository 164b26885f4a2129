"""Parses a written value, such as `4/5` or `**pass**`, into one point of a scale."""

import re
from dataclasses import dataclass
from functools import lru_cache

from amicus.agent.models.reply_format import NOT_APPLICABLE, UNKNOWN, Slot
from amicus.agent.scoring.reply_parser.layout import plain
from amicus.scale import Scale

# "Output A" for A, as the prompts of comparisons call it.
NOUN = r"(?:(?:output|answer|response|assistant|model|option)[ _(]{1,2}(?=[a-z]\b))?"

_DOES_NOT_APPLY = dict.fromkeys(["n/a", "na", "not applicable"], NOT_APPLICABLE)
_NUMBER = r"[-+]?(?:\d++(?:\.\d++|,\d\d?)?+|\.\d++)"
_OPEN = r"""(?P<open>(?:[\s*_`"'“「\[(<$]|\\boxed\{){0,12}?)"""
_CLOSE = r"""[\s*_`"'”」\])>$}]{0,12}"""
_ENDING = re.compile(
    rf"{_CLOSE}(?:(?P<percent>%)|\(?(?:/|out of) ?(?P<top>{_NUMBER}))?{_CLOSE}"
    r"(?:[.,;!|]?[\s*_`]*+|(?:(?<=\s)[-|]\s|[–—(]|\.\s|(?:, )?(?=(?:because|since)\b))(?P<remark>.*))",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\?|^\W*(?:or|to|not)\b|\b(?:maybe|perhaps|possibly|if|unless|actually|wait|out of|n/a)\b", re.IGNORECASE
)
_QUANTITY = re.compile(
    r"\d|\b(?:zero|two|three|four|five|six|seven|eight|nine|ten|half|scale)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class ParsedValue:
    """A number or label from `start` to `end`. `point` is None if it is off the scale or is qualified."""

    point: str | None
    start: int
    end: int
    remark: str = ""


def parse(written: str, slot: Slot) -> ParsedValue | None:
    """Parses the value at the start of the text. Returns None if there is no number or label there."""
    written, scale = plain(written), slot.scale
    spellings = {UNKNOWN: UNKNOWN} | (_DOES_NOT_APPLY if slot.optional else {}) | spellings_of(scale)
    match = _value_pattern(tuple(spellings)).match(written)
    if not match:
        return None
    point = spellings.get(match["value"].lower()) or _by_number(match["value"], spellings)
    ending = _ENDING.fullmatch(written, match.end())
    if not (point and ending and _is_unqualified(match, ending, point, scale)):
        return ParsedValue(None, *match.span("value"))
    remark = (ending["remark"] or "").strip()
    return ParsedValue(point, *match.span("value"), remark if "(" in remark else remark.removesuffix(")"))


def spellings_of(scale: Scale) -> dict[str, str]:
    """Maps each accepted spelling of the scale's points, in plain text, to its label."""
    return {plain(spelling): label for spelling, label in scale.spellings.items()}


def tops_out(note: str, scale: Scale) -> bool:
    """Whether a note such as "1-10" or "out of 5" names this scale's highest point, or no number."""
    numbers = re.findall(r"\d+(?:\.\d+)?", note)
    return not numbers or float(numbers[-1]) == scale.high


@lru_cache(maxsize=256)
def _value_pattern(spellings: tuple[str, ...]) -> re.Pattern[str]:
    labels = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    value = rf"(?:{labels})(?![^\W_]|[.,]\d)|{_NUMBER}|n/?a\b|null\b"
    return re.compile(rf"\s*+{_OPEN}{NOUN}(?P<value>{value})", re.IGNORECASE)


def _number(written: str) -> float | None:
    return float(written.replace(",", ".")) if re.fullmatch(_NUMBER, written) else None


def _by_number(written: str, spellings: dict[str, str]) -> str | None:
    """`4.0` is the point 4."""
    number = _number(written)
    return next(
        (label for s, label in spellings.items() if number is not None and _number(s) == number), None
    )


def _is_unqualified(value: re.Match[str], ending: re.Match[str], point: str, scale: Scale) -> bool:
    """Whether the text around a point has no bound, other scale, hedge or second point."""
    if "<" in value["open"] and ">" not in ending.group():
        return False
    top = "100" if ending["percent"] else ending["top"]
    if top and (_number(value["value"]) is None or _number(top) != scale.high):
        return False
    if not (remark := ending["remark"]):
        return True
    if point == UNKNOWN and point not in scale.points:
        # Its reason is full of doubt, and may well name the scale's points.
        return not re.match(r"\W*or\b", remark, re.IGNORECASE)
    if _number(point) is not None:
        return not (_HEDGE.search(remark) or _QUANTITY.search(remark))
    # The article "a" is not the label A.
    others = (re.escape(p) if len(p) == 1 else f"(?i:{re.escape(p)})" for p in scale.points if p != point)
    is_synonym = value["value"].lower() != plain(point).lower()
    return not (is_synonym or _HEDGE.search(remark) or re.search(rf"\b(?:{'|'.join(others)})(?!\w)", remark))
