"""Common units of measurement, and which of them a number in a text has."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit of measurement. `value * size + zero` converts to the base unit; a currency has no size."""

    kind: str
    name: str
    size: float = 0
    zero: float = 0


# Each pattern, and its size in the base unit.
_SIZES: dict[str, dict[str, float]] = {
    "money": {
        r"\$|usd|dollars?": 0,
        "€|eur|euros?": 0,
        "£|gbp": 0,
        "¥|jpy|yen": 0,
        "₹|inr|rupees?": 0,
        "¢|cents?": 0,
        "pence": 0,
    },
    "time of day": {r"a\.?m": 0, r"p\.?m": 0},
    "share": {"%|per ?cent": 1},
    "length": {
        "mm|millimet(?:er|re)s?": 0.001,
        "cm|centimet(?:er|re)s?": 0.01,
        "m|met(?:er|re)s?": 1,
        "km|kilomet(?:er|re)s?": 1000,
        "inch(?:es)?": 0.0254,
        "ft|foot|feet": 0.3048,
        "mi|miles?|mph": 1609.344,
    },
    "mass": {
        "mcg|[µμ]g|micrograms?": 1e-6,
        "mg|milligrams?": 0.001,
        "g|grams?": 1,
        "kg|kilos?|kilograms?": 1000,
        "oz|ounces?": 28.35,
        "lbs?": 453.6,
    },
    "volume": {
        "ml|millilit(?:er|re)s?": 1,
        "l|lit(?:er|re)s?": 1000,
        "tsp|teaspoons?": 5,
        "tbsp|tablespoons?": 15,
        "cups?": 240,
        "gal|gallons?": 3785,
    },
    "time": {
        "secs?|seconds": 1 / 60,
        "mins?|minutes?": 1,
        "h|hrs?|hours?": 60,
        "days?": 1440,
        "weeks?": 10080,
        "months?": 43830,
        "yrs?|years?": 525960,
    },
    "data": {"kb|kilobytes?": 1e-3, "mb|megabytes?": 1, "gb|gigabytes?": 1e3, "tb|terabytes?": 1e6},
}
_DEGREES = "(?:[°º]|degrees?) ?"
_UNITS = [
    *(Unit(kind, name, size) for kind, sizes in _SIZES.items() for name, size in sizes.items()),
    Unit("temperature", f"{_DEGREES}c|(?:{_DEGREES})?celsius", 1),
    Unit("temperature", f"{_DEGREES}f|(?:{_DEGREES})?fahrenheit", 5 / 9, -160 / 9),
]
_UNIT = re.compile(
    rf"[ \u00a0\u202f-]?(?:{'|'.join(f'({unit.name})' for unit in _UNITS)})(?!\w)", re.IGNORECASE
)
# The end of a number may be its unit: "5 m", "7 pm".
_OWN_UNIT = re.compile(r"(?<=\d) ?(?:[ap]\.?)?m$", re.IGNORECASE)
_RANGE = re.compile(r"(?: ?[-–] ?| to )\d[\d.,]{0,15}")


def unit_named(name: str) -> Unit | None:
    """The unit that has exactly this name or symbol."""
    found = _UNIT.fullmatch(name)
    return _UNITS[found.lastindex - 1] if found and found.lastindex else None


def unit_of(text: str, start: int, end: int) -> Unit | None:
    """The unit of the number at this place."""
    if sign := re.search("[$€£¥₹](?= ?\\d)", text[max(start - 1, 0) : end]):
        found = _UNIT.match(sign[0])
    else:
        own = _OWN_UNIT.search(text, start, end)
        shared = _RANGE.match(text, end)
        found = _UNIT.match(text, own.start() if own else shared.end() if shared else end)
        # "9 to 5 pm" begins in the morning.
        if shared and not own and found and _UNITS[(found.lastindex or 1) - 1].kind == "time of day":
            return None
    return _UNITS[found.lastindex - 1] if found and found.lastindex else None
