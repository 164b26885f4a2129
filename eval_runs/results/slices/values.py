"""Groups a run's rows into slices by the values of a field."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

import numpy as np

from amicus.analysis.resamples import Ints
from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.json_paths import ABSENT

# A value as text, or None where it is missing.
SliceValue = str | None

MOST_SHOWN = 30

_WHOLE = re.compile(r"(-?\d+)\.0+")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def values_in(found: object) -> list[SliceValue]:
    """Returns the slices that a field's value puts an item in. A list gives one for each entry."""
    if isinstance(found, str) and (structure := parse_literal(found)) is not None:
        found = structure
    values = map(as_value, found if isinstance(found, list) else [found])
    return list(dict.fromkeys(filter(None, values))) or [None]


def as_value(found: object) -> SliceValue:
    """Normalises a value to text, so that 1 and 1.0 from JSON equal "1" from a CSV file."""
    if found is None or found is ABSENT:
        return None
    text = found.strip() if isinstance(found, str) else json.dumps(found, ensure_ascii=False, sort_keys=True)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text or None


def named(field: str, value: SliceValue) -> str:
    """Describes a slice, as in "topic = billing"."""
    return f"no {field}" if value is None else f"{field} = {value}"


class _HasItems(Protocol):
    items: int


S = TypeVar("S", bound=_HasItems)


def largest(slices: list[S]) -> list[S]:
    """Returns the `MOST_SHOWN` largest slices, in their original order."""
    kept = sorted(range(len(slices)), key=lambda at: -slices[at].items)[:MOST_SHOWN]
    return [slices[at] for at in sorted(kept)]


class SliceIndex:
    """The row indices of each slice. Iterating gives numbers first, then texts, then the missing value."""

    def __init__(self) -> None:
        self._rows: dict[SliceValue, array[int]] = defaultdict(lambda: array("q"))

    def add(self, row: int, values: Iterable[SliceValue]) -> None:
        """Adds a row to the slice of each value."""
        for value in values:
            self._rows[value].append(row)

    def __iter__(self) -> Iterator[tuple[SliceValue, Ints]]:
        return ((value, np.asarray(self._rows[value])) for value in sorted(self._rows, key=_sort_key))


def _sort_key(value: SliceValue) -> tuple[int, float, str]:
    if value is None:
        return 2, 0, ""
    return (0, float(value), value) if _NUMBER.fullmatch(value) else (1, 0, value.casefold())
