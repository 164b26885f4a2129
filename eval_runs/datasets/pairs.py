"""Loads pairs and lineups, from a file of pairs or from items that share a group."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_uppercase
from typing import Any

from amicus.errors import InputError
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.loader import Source, named_records, origin_of, to_row
from amicus.item import Item, Row, digest
from amicus.pair import Lineup, Pair

_SHARED = {"input", "context", "reference", "tools"}


def _rows(source: Source, limit: int | None, attacher: Attacher | None) -> list[Row]:
    found = list(itertools.islice(named_records(source), limit))
    if not found:
        raise InputError("There are no rows to compare.")
    first = found[0][1]
    is_item = isinstance(first, Item) or (
        isinstance(first, Mapping) and "output" in first and "output_a" not in first
    )
    kind: type[Row] = Item if is_item else Pair
    rows, origin, attacher = [], origin_of(source), attacher or Attacher()
    for number, (where, record) in enumerate(found, 1):
        row = to_row(record, kind, where, number)
        rows.append(attacher.attach(row.with_origin(origin) if origin else row, where))
    return rows


def _shared_fields(item: Item) -> dict[str, Any]:
    return item.model_dump(include=_SHARED | {"files"} if item.attached else _SHARED)


def _groups(items: Iterable[Item]) -> Iterator[tuple[str, list[Item]]]:
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.group_key].append(item)
    if all(len(members) < 2 for members in groups.values()):
        raise InputError("No two items share a group or an input, and no row has output_a and output_b.")
    for key, members in groups.items():
        if odd := next((item for item in members if item.input != members[0].input), None):
            raise InputError(f"Items '{members[0].id}' and '{odd.id}' share a group but not an input.")
        if odd := next((item for item in members if set(item.attached) != set(members[0].attached)), None):
            raise InputError(
                f"Items '{members[0].id}' and '{odd.id}' share a group but not their files. "
                "Give them the same files, or score each and compare the scores."
            )
        if len({item.id for item in members}) < len(members):
            raise InputError(f"Two items of the group '{key}' have the same id.")
        if len(members) > 1:
            yield key, members


def read_pairs(source: Source, limit: int | None = None, attacher: Attacher | None = None) -> list[Pair]:
    """Returns the source's pairs or, for a source of items, every pair of items within each group."""
    rows = _rows(source, limit, attacher)
    items, pairs = (
        [row for row in rows if isinstance(row, Item)],
        [row for row in rows if isinstance(row, Pair)],
    )
    for key, members in _groups(items) if items else ():
        for two in itertools.combinations(members, 2):
            # A hash decides the order, so that no system is always shown first.
            a, b = two if digest(two[0].id, two[1].id) < "8" else two[::-1]
            own = {"output_a": a.output, "output_b": b.output, "system_a": a.system, "system_b": b.system}
            pairs.append(Pair(id=f"{a.id}~{b.id}", group=key, **_shared_fields(a), **own).with_files_of(a))
    return pairs


def read_lineups(source: Source, limit: int | None = None, attacher: Attacher | None = None) -> list[Lineup]:
    """Returns a lineup for each group that has at least two items."""
    lineups = []
    for key, members in _groups(row for row in _rows(source, limit, attacher) if isinstance(row, Item)):
        if len(members) > len(ascii_uppercase):
            raise InputError(f"The group '{key}' has {len(members)} items, and a list takes 26. Use compare.")
        outputs = {item.id or "": item.output for item in members}
        systems = {item.id or "": item.system for item in members if item.system}
        lineup = Lineup(id=key, group=key, outputs=outputs, systems=systems, **_shared_fields(members[0]))
        lineups.append(lineup.with_files_of(members[0]))
    return lineups
