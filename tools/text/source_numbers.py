"""Whether a source gives a number, and whether one that it lacks may still follow from it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import permutations

from amicus.tools.text.numbers import Fact, numbers_and_dates, possible_values
from amicus.tools.text.segments import words
from amicus.tools.text.units import Unit, unit_of

_FALLS = re.compile(
    r"\b(?:f[ae]ll|drop|down|los[st]|decreas|declin|below|less|lower|shr[aiu]nk|deficit|owe|debit|refund|cut"
    r"|reduc)",
    re.IGNORECASE,
)
_ROUGHLY = re.compile(
    r"(?:about|around|roughly|nearly|almost|approximately|over|under|than|some|~|≈)\W{0,3}$", re.IGNORECASE
)
_CONVERTED = re.compile(r"\d[^\d(]{0,20}(?:\((?:about|approximately|around|or)? ?|, or (?:about )?)\W?$")
_MOST_OPERANDS = 12
_TOTALS = re.compile(r"\b(?:total|together|altogether|in all|combined|difference|sum|saves?)", re.IGNORECASE)
_COUNTS = re.compile(r"\b(?:there are|all|top) $", re.IGNORECASE)
_NOUN = re.compile(r"[ -](\w+)")
# How far from a number the words that explain it may be.
_REACH = 200


class SourceNumbers:
    """The numbers and dates of a source."""

    def __init__(self, source: str) -> None:
        self._keys = possible_values(source)
        self._numbers = sorted(float(key) for key in self._keys if isinstance(key, Decimal | int))
        names = [key for key in self._keys if isinstance(key, str)]
        self._date_words = {name[:length] for name in names for length in (3, 4, len(name))}
        self._falls = bool(_FALLS.search(source))
        self._units: dict[object, set[Unit | None]] = defaultdict(set)
        self._neighbours: set[object] = set()
        amounts: dict[str, set[float]] = defaultdict(set)
        for fact in numbers_and_dates(source):
            unit = unit_of(source, fact.start, fact.end)
            for key in frozenset().union(*fact.readings):
                self._units[key].add(unit)
            if (value := _plain(fact)) is not None:
                self._neighbours.add(_lead(source, fact))
                self._neighbours.add(_noun(source, fact) if value != 1 else None)
                if unit:
                    amounts[_scale(unit)].add(_in_base(value, unit))
        self._amounts = {scale: sorted(found) for scale, found in amounts.items()}

    def has(self, fact: Fact, said: str) -> bool:
        """Whether the source has this number or date, in any unit."""
        if not fact.readings or any(reading <= self._keys for reading in fact.readings):
            return True
        if (value := _value(fact)) is None:
            return False
        if said.startswith(("s", "'s"), fact.end) and value >= 1000 and value % 10 == 0:
            return _within(self._numbers, float(value) + 5, 5)
        # Accounts put a loss in brackets.
        if -value in self._keys and said.endswith(("(", "($", "(€", "(£"), 0, fact.start):
            return True
        # "Fell by 5" says what "-5" says.
        return -value in self._keys and (
            bool(_FALLS.search(_around(said, fact))) if value > 0 else self._falls
        )

    def has_word(self, word: str) -> bool:
        """Whether a date gives it, as 2021-05-03 gives "may" and "Saturday" gives "sat"."""
        return word in self._date_words

    def has_other_unit(self, fact: Fact, said: str) -> bool:
        """Whether the source gives this number only in another unit of its kind, as 5 mg for 5 g."""
        unit = unit_of(said, fact.start, fact.end)
        theirs = {each for reading in fact.readings for key in reading for each in self._units.get(key, ())}
        if (
            not unit
            or not theirs
            or any(not each or each == unit or each.kind != unit.kind for each in theirs)
        ):
            return False
        return not self._is_converted(fact, unit)

    def may_follow(self, fact: Fact, said: str, facts: Sequence[Fact]) -> bool:
        """Whether a number that the source lacks may be counted, rounded, converted or worked out."""
        if (value := _value(fact)) is None:
            return False
        written, before = said[fact.start : fact.end], said[max(fact.start - 40, 0) : fact.start]
        unit = unit_of(said, fact.start, fact.end)
        if _CONVERTED.search(before) or (unit and self._is_converted(fact, unit)):
            return True
        if value <= 12 and (written.isalpha() or _COUNTS.search(before)):
            return not (noun := _noun(said, fact)) or noun not in self._neighbours
        # A citation in round brackets, a year without its century, or a century.
        if re.fullmatch(
            r"\(\d\d?\).*|['’]\d\d\b.*|.?\d\d(?:st|th)[ -]cent.*", before[-1:] + said[fact.start :][:12]
        ):
            return True
        # "Children under 12" is no rounding where the source has a number of its own after those words.
        if (_ROUGHLY.search(before) and _lead(said, fact) not in self._neighbours) or written[-1].isalpha():
            step = Decimal(1).scaleb(int(value.normalize().as_tuple().exponent))
            if _within(self._numbers, float(value), float(min(step, abs(value) / 10))):
                return True
        # A share as a percentage, or cents as money.
        if unit and {"share": value / 100, "money": value * 100}.get(unit.kind) in self._keys:
            return True
        return self._is_worked_out(
            value, unit, _around(said, fact), [f for f in facts[:_MOST_OPERANDS] if f != fact]
        )

    def _is_converted(self, fact: Fact, unit: Unit) -> bool:
        if (value := _plain(fact)) is None or not unit.size:
            return False
        amount = _in_base(value, unit)
        # An amount in the very same unit is no conversion, however near it is.
        step = unit.size * min(10.0 ** int(value.as_tuple().exponent), abs(float(value)) / 20)
        others = (
            found
            for scale, found in self._amounts.items()
            if scale.startswith(unit.kind) and scale != _scale(unit)
        )
        return any(_within(found, amount, max(step, abs(amount) / 100)) for found in others)

    def _is_worked_out(self, value: Decimal, unit: Unit | None, said: str, others: Sequence[Fact]) -> bool:
        stated = [number for number in map(_value, others) if number]
        # A small factor needs no source: "2 tickets at $8 are $16".
        operands = [n for n in stated if n in self._keys or (n in range(2, 13) and set(stated) & self._keys)]
        if value in range(2, 13) and any(value * n in stated for n in stated if n in self._keys):
            return True
        if any(value in (a + b, a - b, a * b, a / b) for a, b in permutations(operands, 2)):
            return True
        if not unit or not _TOTALS.search(said):
            return False
        amount, given = _in_base(value, unit), self._amounts.get(_scale(unit), [])
        return any(_within(given, abs(amount + sign * a), 1e-6) for a in given[:50] for sign in (1, -1))


def _value(fact: Fact) -> Decimal | None:
    value = next(iter(fact.readings[0])) if fact.kind == "number" else None
    return Decimal(value) if isinstance(value, Decimal | int) else None


def _plain(fact: Fact) -> Decimal | None:
    """A number's values, without the reading of its unit as a size: "5 m" is five, not five million."""
    value, last = _value(fact), _value(fact._replace(readings=fact.readings[-1:]))
    return last if value and last and value == last * 10**6 else value


def _scale(unit: Unit) -> str:
    return f"{unit.kind} {unit.name}"


def _in_base(value: Decimal, unit: Unit) -> float:
    return float(value) * (unit.size or 1) + unit.zero


def _within(ordered: Sequence[float], value: float, distance: float) -> bool:
    at = bisect_left(ordered, value)
    return any(abs(number - value) < distance for number in ordered[max(at - 1, 0) : at + 1])


def _around(said: str, fact: Fact) -> str:
    return said[max(fact.start - _REACH, 0) : fact.end + _REACH]


def _lead(text: str, fact: Fact) -> tuple[str, ...]:
    return tuple(words(text[max(fact.start - 40, 0) : fact.start])[-2:])


def _noun(text: str, fact: Fact) -> str | None:
    found = _NOUN.match(text, fact.end)
    return found[1].lower() if found else None
