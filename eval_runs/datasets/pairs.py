"""Loads pairs and lineups, from a file of pairs or from items that share a group."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_uppercase

from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Source, named_records, to_row
from amicus.item import Item, digest
from amicus.pair import Lineup, Pair

_SHARED = {"input", "context", "reference", "tools"}


def _rows(source: Source, limit: int | None) -> list[Item] | list[Pair]:
    found = list(itertools.islice(named_records(source), limit))
    if not found:
        raise InputError("There are no rows to compare.")
    first = found[0][1]
    is_item = isinstance(first, Item) or (
        isinstance(first, Mapping) and "output" in first and "output_a" not in first
    )
    if is_item:
        return [to_row(record, Item, where, number) for number, (where, record) in enumerate(found, 1)]
    return [to_row(record, Pair, where, number) for number, (where, record) in enumerate(found, 1)]


def _groups(items: Iterable[Item]) -> Iterator[tuple[str, list[Item]]]:
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.group_key].append(item)
    if all(len(members) < 2 for members in groups.values()):
        raise InputError("No two items share a group or an input, and no row has output_a and output_b.")
    for key, members in groups.items():
        if odd := next((item for item in members if item.input != members[0].input), None):
            raise InputError(f"Items '{members[0].id}' and '{odd.id}' share a group but not an input.")
        if len({item.id for item in members}) < len(members):
            raise InputError(f"Two items of the group '{key}' have the same id.")
        if len(members) > 1:
            yield key, members


def read_pairs(source: Source, limit: int | None = None) -> list[Pair]:
    """Returns the source's pairs or, for a source of items, every pair of items within each group."""
    rows = _rows(source, limit)
    items, pairs = (
        [row for row in rows if isinstance(row, Item)],
        [row for row in rows if isinstance(row, Pair)],
    )
    for key, members in _groups(items) if items else ():
        for two in itertools.combinations(members, 2):
            # A hash decides the order, so that no system is always shown first.
            a, b = two if digest(two[0].id, two[1].id) < "8" else two[::-1]
            own = {"output_a": a.output, "output_b": b.output, "system_a": a.system, "system_b": b.system}
            pairs.append(Pair(id=f"{a.id}~{b.id}", group=key, **a.model_dump(include=_SHARED), **own))
    return pairs


def read_lineups(source: Source, limit: int | None = None) -> list[Lineup]:
    """Returns a lineup for each group that has at least two items."""
    lineups = []
    for key, members in _groups(row for row in _rows(source, limit) if isinstance(row, Item)):
        if len(members) > len(ascii_uppercase):
            raise InputError(f"The group '{key}' has {len(members)} items, and a list takes 26. Use compare.")
        outputs = {item.id or "": item.output for item in members}
        systems = {item.id or "": item.system for item in members if item.system}
        lineups.append(
            Lineup(
                id=key, group=key, outputs=outputs, systems=systems, **members[0].model_dump(include=_SHARED)
            )
        )
    return lineups
