"""Compares the results of two queries, as execution accuracy does. It runs in a worker."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any

from amicus.tools.files.sql.engines import Engine
from amicus.tools.files.sql.schema import Result, SqlError
from amicus.tools.text.sql_queries import is_ordered, with_sort_keys

MAX_ROWS = 1_000_000
# Enough for the same sum in another order, and too little to hide a cent in a billion.
_TOLERANCE = 1e-12

Rows = Sequence[tuple[Hashable, ...]]


def _hashable(value: Any) -> Hashable:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and math.isnan(value):
        return "NaN", None
    if isinstance(value, dict):
        return tuple(map(_hashable, value.items()))
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def _comparable(*results: Result) -> list[Rows]:
    """Returns each result's rows, with one value for all numbers that differ only by rounding error."""
    tables = [[tuple(map(_hashable, row)) for row in result.rows] for result in results]
    numbers = {value for rows in tables for row in rows for value in row if isinstance(value, int | float)}
    same: dict[Hashable, float] = {}
    first = -math.inf
    for number in sorted(numbers):
        are_whole = number % 1 == 0 and first % 1 == 0 and isinstance(number, int)
        if are_whole or not math.isclose(number, first, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
            first = number
        else:
            same[number] = first
    return [
        [tuple(same.get(value, value) for value in row) for row in rows] if same else rows for rows in tables
    ]


def _column_orders(got: Rows, wanted: Rows) -> Iterator[list[int]]:
    """Yields each order of the columns of `got` in which it has the rows of `wanted`, in any order."""
    columns = list(zip(*got, strict=True))
    values = [Counter(column) for column in columns]
    options = [
        [at for at, own in enumerate(values) if own == counts]
        for counts in map(Counter, zip(*wanted, strict=True))
    ]
    waiting: list[list[int]] = [[]] if all(options) else []
    while waiting:
        order = waiting.pop()
        if len(order) == len(columns):
            yield order
            continue
        # Of equal columns only one needs to be tried.
        for at in {columns[at]: at for at in options[len(order)] if at not in order}.values():
            longer = [*order, at]
            is_forced = len(options[len(order)]) == 1 and len(longer) < len(columns)
            if is_forced or Counter(map(itemgetter(*longer), got)) == Counter(
                map(itemgetter(*range(len(longer))), wanted)
            ):
                waiting.append(longer)


def _follows(got: Rows, rising: Rows, falling: Rows) -> bool:
    """Whether `got` is in the order of the reference, which gives `rising` or `falling` by how ties go."""
    reference: Counter[Hashable] = Counter()
    output: Counter[Hashable] = Counter()
    for own, one, other in zip(got, rising, falling, strict=True):
        for balance, row in ((reference, other), (output, own)):
            for key, change in ((one, 1), (row, -1)):
                balance[key] += change
                if not balance[key]:
                    del balance[key]
        # Where both have had the same rows so far, a run of tied rows ends.
        if output and not reference:
            return False
    return True


def _tie_orders(engine: Engine, reference: str, wanted: Result) -> list[Result]:
    """The reference's result with its ties broken both ways, or else twice as it is."""
    keys = [
        ", ".join(f"{at} {way}" for at in range(1, len(wanted.columns) + 1))
        for way in ("ASC NULLS FIRST", "DESC NULLS LAST")
    ]
    try:
        results = [engine.run(with_sort_keys(reference, each), MAX_ROWS) for each in keys]
    except SqlError:
        return [wanted, wanted]
    return results if all(result.total == wanted.total for result in results) else [wanted, wanted]


def difference(engine: Engine, query: str, reference: str) -> str:
    """Says how two queries' results of the same shape differ, as in "other values than", or nothing.

    Columns may be in any order and have any names. Duplicate rows count. Rows have to be in the
    reference's order only if it has an ORDER BY, and then only as far as that decides.
    """
    wanted = engine.run(reference, MAX_ROWS)
    got = engine.run(query, MAX_ROWS)
    if not wanted.rows:
        return ""
    own, theirs = _comparable(got, wanted)
    is_same_set = False
    for order in _column_orders(own, theirs):
        is_same_set = True
        if not is_ordered(reference) or [tuple(row[at] for at in order) for row in own] == theirs:
            return ""
        again, rising, falling = _comparable(got, *_tie_orders(engine, reference, wanted))
        if _follows([tuple(row[at] for at in order) for row in again], rising, falling):
            return ""
    return "another order of rows than" if is_same_set else "other values than"
