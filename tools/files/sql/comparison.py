"""Compares the results of two queries, as execution accuracy does. It runs in a worker."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any

from amicus.tools.files.sql.engines import Engine
from amicus.tools.files.sql.schema import Result, SqlError
from amicus.tools.text.sql_queries import is_ordered, with_sort_keys, without_limit

MAX_ROWS = 1_000_000
_MAX_TIED_ROWS, _MAX_COLUMN_ORDERS = 100_000, 720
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


def _runs(rising: Rows, falling: Rows) -> Iterator[tuple[int, int]]:
    """Yields the bounds of each run of tied rows. It ends where both orders have had the same rows so far."""
    balance: Counter[Hashable] = Counter()
    start = 0
    for end, (one, other) in enumerate(zip(rising, falling, strict=True), 1):
        for row, change in ((one, 1), (other, -1)):
            balance[row] += change
            if not balance[row]:
                del balance[row]
        if not balance:
            yield start, end
            start = end


def _tie_orders(engine: Engine, ordered: str, width: int, rows: int) -> list[Result]:
    """The first rows of a query's result with its ties broken both ways, or nothing if they cannot be."""
    keys = [
        ", ".join(f"{at} {way}" for at in range(1, width + 1))
        for way in ("ASC NULLS FIRST", "DESC NULLS LAST")
    ]
    try:
        return [engine.run(with_sort_keys(ordered, each), rows) for each in keys]
    except SqlError:
        return []


def _differs_only_in_ties(engine: Engine, got: Result, reference: str) -> bool:
    """Whether the reference could give these rows, if its tied rows came in another order.

    A LIMIT or OFFSET may cut through tied rows, and then any of them may be in the result.
    """
    ordered, offset = without_limit(reference) or (reference, 0)
    last = offset + len(got.rows)
    results = _tie_orders(engine, ordered, len(got.columns), last + _MAX_TIED_ROWS)
    if not results or results[0].total != results[1].total or results[0].total < last:
        return False
    own, rising, falling = _comparable(got, *results)
    runs = [(start, end) for start, end in _runs(rising, falling) if end > offset and start < last]
    if not runs or runs[-1][1] < last:
        raise SqlError(f"over {_MAX_TIED_ROWS:,} rows tie at the reference's LIMIT")
    values = [set(column) for column in zip(*own, strict=True)]
    allowed = map(set, zip(*rising[runs[0][0] : runs[-1][1]], strict=True))
    options = [[at for at, column in enumerate(values) if column <= each] for each in allowed]
    orders = itertools.chain(
        [range(len(values))], _column_orders(own, rising[offset:last]), _distinct_choices(options)
    )
    for order in itertools.islice(orders, _MAX_COLUMN_ORDERS):
        rows = [tuple(row[at] for at in order) for row in own]
        if all(
            Counter(rows[max(start - offset, 0) : end - offset]) <= Counter(rising[start:end])
            for start, end in runs
        ):
            return True
    return False


def _distinct_choices(options: list[list[int]]) -> Iterator[tuple[int, ...]]:
    choices = itertools.islice(itertools.product(*options), _MAX_COLUMN_ORDERS**2)
    return (choice for choice in choices if len(set(choice)) == len(choice))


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
    if (
        is_ordered(reference)
        and (is_same_set or without_limit(reference))
        and _differs_only_in_ties(engine, got, reference)
    ):
        return ""
    return "another order of rows than" if is_same_set else "other values than"
