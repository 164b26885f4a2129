"""Numbers and dates, each with the values that it may stand for."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from amicus.tools.text.units import unit_of

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905, E501
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
NUMBER_WORDS = {word: n for n, word in enumerate(_ONES)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SIZES = {
    "hundred": 2,
    "thousand": 3,
    "k": 3,
    "million": 6,
    "m": 6,
    "billion": 9,
    "bn": 9,
    "b": 9,
    "trillion": 12,
}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()  # noqa: SIM905
# A source may give a value in a word that, in an output, is not worth checking.
_IMPLIED: dict[str, object] = {
    **{word: n for n, word in enumerate(_ORDINALS, 1)},
    "once": 1,
    "twice": 2,
    "both": 2,
    "couple": 2,
    "dozen": 12,
    "noon": 12,
    "decade": 10,
    "free": 0,
    "half": Decimal("0.5"),
    "quarter": Decimal("0.25"),
    "hundred": 100,
    "thousand": 1000,
    "million": 10**6,
    **{name[:3]: name for name in _MONTHS + _WEEKDAYS},
}

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]}|t?\\.?)" for month in _MONTHS)
_NO_VERB = "|".join(month for month in _MONTHS if month not in ("may", "march"))
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_DATE = re.compile(
    rf"\b(?:(?P<day>{_DAY})(?:st|nd|rd|th)? (?:of )?(?!(?-i:may) [a-z])(?P<month>{_MONTH})\b"
    rf"|(?P<month2>{_MONTH}) (?P<day2>{_DAY})(?:st|nd|rd|th)?\b"
    rf"|(?P<year>\d{{4}})-(?P<month3>0[1-9]|1[0-2])-(?P<day3>{_DAY})(?!\d)"
    rf"|(?P<either>{_DAY})(?P<mark>[/.])(?P<other>{_DAY})(?P=mark)(?P<year2>\d{{4}})\b"
    rf"|(?P<alone>{'|'.join(_WEEKDAYS)}|{_NO_VERB})s?\b)",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?<!\d)(?P<hour>[012]?\d)(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])\.?m\b"
    r"|(?<!\d)(?P<hour2>[012]?\d):(?P<minute2>[0-5]\d)(?::[0-5]\d)?(?!\d)"
    r"|(?<![\d/.])(?:(?P<whole>\d{1,3})[ -])?(?P<over>\d)[/⁄](?P<under>[1-9]\d?)(?![\d/])"
    r"|(?P<whole2>(?<!\d)\d{1,3} ?)?(?P<glyph>[¼-¾⅓-⅞])"
    r"|(?:(?P<sign>(?<![\w)%°.,+−–-])(?<![\d%] )[-−–][$€£]?|\b(?:minus|negative) )?"
    r"(?<!\d)(?P<digits>\d{1,3}(?:(?:[,'\u202f\u00a0 ]\d{3}){1,6}(?:[.,]\d{1,9})?|(?:\.\d{3}){1,6},\d{1,9}"
    r"|(?:\.\d{3}){2,6})(?!\d)"
    r"|\d+(?:\.\d+|,\d{1,2}(?![\d]|,\d))?|(?<![\w.])\.\d+)"
    rf"|\b(?P<spelled>(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES[1:10])}))?|{'|'.join(_ONES)})\b)"
    rf"(?:[ -]?(?P<size>{'|'.join(_SIZES)})\b)?(?P<below>(?= (?:degrees )?below (?:zero|freezing)))?",
    re.IGNORECASE,
)
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?: (?:{'|'.join(_ONES[1:10])}))?|{'|'.join(_ONES)})"
_HUNDREDS = rf"{_BELOW_100}(?: hundred(?:(?: and)? {_BELOW_100})?)?"
_SPELLED_NUMBER = re.compile(
    "".join(rf"(?:{_HUNDREDS} {size}(?:,? (?:and )?|$))?" for size in ("billion", "million", "thousand"))
    + rf"(?:{_HUNDREDS})?"
)


class Fact(NamedTuple):
    """A number, date or name, with its possible `readings`, likeliest first.

    A source has the fact if it has every value in one of the readings.
    """

    kind: Literal["number", "date", "name"]
    start: int
    end: int
    readings: tuple[frozenset[object], ...]


def spelled_number(text: str) -> int | None:
    """The whole number that all of a text spells out in English, as in "two hundred and five"."""
    said = text.lower().replace("-", " ")
    if not said or not _SPELLED_NUMBER.fullmatch(said):
        return None
    total = group = 0
    for word in re.findall("[a-z]+", said):
        if word == "hundred":
            group *= 100
        elif word in _SIZES:
            total, group = total + group * 10 ** _SIZES[word], 0
        else:
            group += NUMBER_WORDS.get(word, 0)
    return total + group


def _day(month: int, day: str, year: str | None) -> frozenset[object]:
    name = _MONTHS[month - 1]
    return frozenset({name, (name, int(day)), int(day), *([int(year)] if year else [])})


def _date(found: re.Match[str]) -> list[frozenset[object]]:
    if found["alone"]:
        return [frozenset({found["alone"].casefold()})]
    if found["either"]:
        orders = (found["either"], found["other"]), (found["other"], found["either"])
        return [_day(int(month), day, found["year2"]) for month, day in orders if int(month) <= 12]
    name = (found["month"] or found["month2"] or "")[:3].casefold()
    month = next((n for n, month in enumerate(_MONTHS, 1) if month[:3] == name), int(found["month3"] or 0))
    return [_day(month, found["day"] or found["day2"] or found["day3"], found["year"])]


def _time(hour: int, minute: str | None, half: str | None) -> list[object]:
    hours = [hour % 12 + 12 * (half.lower() == "p"), hour] if half else [hour]
    return [(each, int(minute)) if minute and int(minute) else each for each in hours]


def _digits(digits: str) -> list[Decimal]:
    """The values of a numeral: with a decimal point first, and then with a decimal comma."""
    bare = re.sub(r"[^\d.,]", "", digits)
    english, other = bare.replace(",", ""), bare.replace(".", "").replace(",", ".")
    if re.search(r",(?!\d{3}(?!\d))|\..*[.,]|^0,", bare):
        return [Decimal(other if other.count(".") < 2 else english.replace(".", ""))]
    return [Decimal(english), *([Decimal(other)] if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", bare) else [])]


def _values(found: re.Match[str]) -> list[object]:
    if hour := found["hour"] or found["hour2"]:
        return _time(int(hour), found["minute"] or found["minute2"], found["half"])
    if found["over"] or found["glyph"]:
        part = (
            unicodedata.numeric(found["glyph"])
            if found["glyph"]
            else int(found["over"]) / int(found["under"])
        )
        return [Decimal(f"{int(found['whole'] or found['whole2'] or 0) + part:.3f}")]
    spelled = sum(NUMBER_WORDS.get(word, 0) for word in re.split("[- ]", (found["spelled"] or "").casefold()))
    values = _digits(found["digits"][:40]) if found["digits"] else [Decimal(spelled)]
    size = (found["size"] or "").casefold()
    # A letter may be a unit: "5 m" is five million or five metres.
    values = [value.scaleb(_SIZES.get(size, 0)) for value in values] + values * (len(size) == 1)
    return [-value if found["sign"] or found["below"] is not None else value for value in values]


def _pieces(found: re.Match[str]) -> frozenset[object]:
    """The separate numbers in a numeral that may be several, such as "1,2", "3 100" or "4/5"."""
    return frozenset(Decimal(piece[:40]) for piece in re.findall(r"\d+(?:\.\d+)?", found[0]))


def numbers_and_dates(text: str) -> Iterator[Fact]:
    """Finds the dates in a text, and then its numbers."""
    for found in _DATE.finditer(text):
        yield Fact("date", *found.span(), tuple(_date(found)))
    for found in _NUMBER.finditer(_DATE.sub(lambda date: "_" * len(date[0]), text)):
        readings = [frozenset({value}) for value in _values(found)]
        # Before a unit, a comma is decimal and makes no list.
        is_list = re.search(r"\d,(?!\d{3})\d", found[0]) and not unit_of(text, *found.span())
        if is_list or re.search(r"\d[ /]\d", found[0]):
            readings.append(_pieces(found))
        yield Fact("number", *found.span(), tuple(readings))


def possible_values(source: str) -> set[object]:
    """Every value that a source can be read to give."""
    known = {key for fact in numbers_and_dates(source) for reading in fact.readings for key in reading}
    for found in _NUMBER.finditer(source):
        # A dash that begins a line may be a bullet, and a size may be shared: "1 to 2 million".
        is_bullet = found["sign"] == "-" and source[found.start() - 1 : found.start()] in ("", "\n")
        if is_bullet or found["hour"] or found["hour2"] or (found["size"] and not found["sign"]):
            known |= _pieces(found)
        if found["hour2"] and int(found["hour2"]) > 12:
            known.update(_time(int(found["hour2"]) - 12, found["minute2"], None))
    for listed in re.findall(r"\[[\d.,]++\]", source):
        known.update(Decimal(piece[:40]) for piece in re.findall(r"\d+(?:\.\d+)?", listed))
    said = source.lower()
    known.update(_days_between(said))
    return known | {_IMPLIED[word] for word in re.findall("[a-z]+", said) if word in _IMPLIED}


def _days_between(said: str) -> Iterator[str]:
    """The days that "Mon-Fri" or "weekends" stands for."""
    short = [day[:3] for day in _WEEKDAYS]
    day = rf"\b({'|'.join(short)})[a-z]{{0,7}}"
    for first, last in re.findall(rf"{day}(?: ?[-–] ?| to | through ){day}", said):
        start = short.index(first)
        yield from (_WEEKDAYS * 2)[start : start + (short.index(last) - start) % 7]
    yield from _WEEKDAYS[:5] * ("weekday" in said) + _WEEKDAYS[5:] * ("weekend" in said)
