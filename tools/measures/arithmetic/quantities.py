"""Reads a text that is one number, with or without a unit, and compares two such numbers.

All of the text is read, or none of it: "6√3" and "6 squared" are not 6.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import regex

from amicus.tools.text.numbers import spelled_number
from amicus.tools.text.units import Unit, unit_named

_SIZES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "trillion": 10**12,
    "quadrillion": 10**15,
    "mn": 10**6,
    "bn": 10**9,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "萬": 10**4,
    "亿": 10**8,
    "億": 10**8,
}
# These may be units too: 5K is five thousand, or five kelvins.
_SIZE_LETTERS = {"k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "b": 10**9, "B": 10**9, "T": 10**12}
SIZE = rf"(?i:{'|'.join(_SIZES)})s?(?![a-z])"
SPELLED = regex.compile(
    r"(?i)\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|dozen|hundred"
    r"|thousand|[mb]illion|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty))\b"
)
# Words after a number that change its value or take it back, and so are no unit.
_NO_UNIT = regex.compile(
    r"(?i)^(?:squared|cubed|factorial|pi|sqrt|root|halves|thirds?|quarters?|\w+ths?(?<!months?|lengths?)(?<!^th)"
    r"|mil|mill|grand|[abcnxyz]{2}|[a-fi-kn-rt-z](?-i:(?<![A-Z]))|\p{Greek})\b"
    rf"|\b(?:and|or|not|wrong|incorrect|plus|minus|below|\w*ill[ij]?(?:[oó]n|ard|oen)\w*|mio|mrd)\b|{SIZE}|{SPELLED.pattern[4:]}"
)
_UNIT = r"(?:%|°|\p{L})(?:[\p{L}°. /]|\^\{?-?[123]\}?|[²³])*"
_QUANTITY = regex.compile(
    r"(?P<sign>[-+] ?|(?i:minus|negative) )?(?P<currency>(?:[A-Z]{1,2}(?=\$))?\p{Sc})? ?(?P<sign2>-)?"
    r"(?:(?:(?P<whole>\d+)(?: and | |(?=\\)))?"
    r"(?:(?P<over>\d+) ?[/⁄] ?(?P<under>\d+)|\\[dt]?frac ?(?|\{(?P<top>-?\d+)\}|(?P<top>\d)) ?"
    r"(?|\{(?P<bottom>\d+)\}|(?P<bottom>\d)))"
    r"|(?P<digits>[1-9]\d{0,2}(?P<group>[, '])\d{3}(?:(?P=group)\d{3})*(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)"
    r"|(?P<european>(?:\d{1,3}(?:[. ]\d{3})+|\d+),\d+|\d{1,3}(?:\.\d{3}){2,}))"
    r"(?:[eE](?P<power>[-+]?\d{1,3})| ?(?:[x×*·]|\\times|\\cdot) ?10\^[{(]?(?P<power>-?\d{1,3})[})]?)?"
    rf"(?:[ -]?(?P<size>{SIZE}))*"
    rf"(?:(?(currency) ?|(?: (?=k))?)(?P<letter>[{''.join(_SIZE_LETTERS)}])(?![\p{{L}}^²³/]))?"
    rf"(?: ?(?P<unit>{_UNIT}|\p{{Sc}}))?"
)
_LONGEST = 500
# Other spellings of a unit's parts, each with the one that is compared.
_UNIT_SPELLINGS = {
    r"[.{}]": "",
    r" ?/ ?|\bper (?!cent\b)": " / ",
    r"\bmph\b": "mi / h",
    r"\b(?:square|sq) (\p{L}+)": r"\1^2",
    r"\b(?:cubic|cu) (\p{L}+)": r"\1^3",
    r"\^": " ^",
    r"\bdeg(?:rees?)?\b": "°",
    r"° ?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?)\b": r"°\1\2",
    r"(?<=/ +)s\b|^s$|\bsecond\b": "seconds",
}


class Quantity(NamedTuple):
    """A number with its unit and count of decimal `places`. `others` are less likely readings of it."""

    value: Fraction
    unit: str = ""
    places: int = 0
    others: tuple[Fraction, ...] = ()


def is_unit(words: str) -> bool:
    """Whether these words, after a number, leave its value as it is."""
    return bool(regex.fullmatch(_UNIT, words)) and not _NO_UNIT.search(words)


def read_quantity(text: str) -> Quantity | None:
    """The number that a normalised text is, or None if any part of the text is not understood."""
    found = _QUANTITY.fullmatch(_in_digits(text)) if len(text) <= _LONGEST else None
    if not found or (found["unit"] and len(found["unit"]) > 1 and not is_unit(found["unit"])):
        return None
    unit = found["unit"] or found["currency"] or ""
    if len(unit) == 1 and unit.isalpha() and not is_unit(unit):
        return None
    if found["currency"] and not regex.match(r"/|per\b", unit):
        # In "$5 profit", the word only says what the money is.
        unit = found["currency"]
    elif found["currency"]:
        unit = f"{found['currency']} {unit}"
    digits = regex.sub("[, ']", "", found["digits"] or "")
    digits = digits or regex.sub("[. ]", "", found["european"] or "").replace(",", ".")
    if digits:
        value = Fraction(digits)
    elif under := int(found["under"] or found["bottom"]):
        value = int(found["whole"] or 0) + Fraction(int(found["over"] or found["top"]), under)
    else:
        return None
    scale = Fraction(10) ** int(found["power"] or 0)
    scale *= math.prod(_SIZES[size.lower().rstrip("s")] for size in found.captures("size"))
    value *= -scale if found["sign2"] or (found["sign"] or "+")[0] != "+" else scale
    # A dash that stands apart may be a bullet.
    others = [-value] * (found["sign"] == "- ")
    if (letter := found["letter"]) == "m" and not found["currency"]:
        unit, others = letter, [value * _SIZE_LETTERS[letter]]
    elif letter:
        value, others = value * _SIZE_LETTERS[letter], [value] * (not found["currency"])
    if regex.match(r"(?i)cents?\b|¢|pence\b", unit):
        others.append(value / 100)
    unit = "%" if regex.match(r"(?i)%|per ?cent\b", unit) else unit
    return Quantity(value, unit, len(digits.partition(".")[2]) * (scale == 1), tuple(others))


def same_quantity(expected: Quantity, given: Quantity, margin: Fraction | None = None) -> bool | None:
    """Whether two quantities are equal. None if unclear, as a rounded decimal is without a `margin`."""
    is_close = abs(expected.value - given.value) <= (margin or 0)
    if not same_unit(expected.unit, given.unit):
        # 5 km is not 5 m, but may well be 5000 m.
        is_known = _is_known(expected.unit) and _is_known(given.unit)
        return False if is_known and expected.value == given.value != 0 else None
    if [expected.unit, given.unit].count("%") == 1:
        shares = _as_share(expected), _as_share(given)
        if shares[0].value == shares[1].value:
            return True
        if is_close:
            # 25 can only be 25% without its sign, but 0.25 may be 25% as well as 0.25%.
            return True if min(abs(expected.value), abs(given.value)) >= 1 else None
        return None if margin is None and _is_rounded(*shares) else False
    if is_close:
        return True
    if margin is None:
        # Six places of a fraction are the fraction, and the last digits of a float are noise.
        apart = abs(expected.value - given.value) / max(abs(expected.value), abs(given.value))
        if _is_rounded(expected, given):
            return True if apart < 2e-6 and _is_rounded(expected, given, places=6) else None
        if apart < 1e-14 and max(expected.places, given.places) > 12:
            return True
    readings = ((one, other) for one in _values(expected) for other in _values(given))
    return None if any(abs(one - other) <= (margin or 0) for one, other in readings) else False


def same_unit(one: str, other: str) -> bool:
    """Whether two units agree in all their parts. A whole unit, or a price's "per day", may be left out."""
    short, full = sorted(map(_unit_parts, (one, other)), key=len)
    is_price = len(short) == 1 and isinstance(short[0], Unit) and short[0].kind == "money"
    return not short or short == full or (is_price and full[:2] == [*short, "/"])


def _unit_parts(unit: str) -> list[Unit | str]:
    """Splits "square metres per hour" into the metre, "^2", "/" and the hour. Unknown words stay as text."""
    unit = unit.lower()
    for pattern, written in _UNIT_SPELLINGS.items():
        unit = regex.sub(pattern, written, unit)
    return [unit_named(part) or part.removesuffix("s") for part in unit.split()]


def _in_digits(text: str) -> str:
    """Rewrites a number in words, alone or before a unit or a plural noun. Any other text is unchanged."""
    number, _, noun = text.rpartition(" ")
    if not (unit_named(noun) or noun.endswith("s")):
        number, noun = text, ""
    sign = regex.match(r"(?i)(?:minus |negative )?", number)[0]
    value = spelled_number(number.removeprefix(sign))
    return text if value is None else f"{sign}{value} {noun}".rstrip()


def _values(quantity: Quantity) -> tuple[Fraction, ...]:
    return quantity.value, *quantity.others


def _is_known(unit: str) -> bool:
    return all(isinstance(part, Unit) or part[:1] in "/^" for part in _unit_parts(unit))


def _as_share(quantity: Quantity) -> Quantity:
    return Quantity(quantity.value / 100, "", quantity.places + 2) if quantity.unit == "%" else quantity


def _is_rounded(one: Quantity, other: Quantity, places: int = 2) -> bool:
    """Whether either is the other, rounded to at least this many places."""
    return any(
        short.places >= places
        and short.value != 0
        and abs(full.value - short.value) * 10**short.places <= 0.5
        for short, full in ((one, other), (other, one))
    )
