"""Rank metrics of a retrieval, from the ids of what was retrieved and of what is relevant."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import PositiveInt

from amicus.evidence import Evidence
from amicus.field_types import plain_data
from amicus.item import Item
from amicus.messages.model import as_json, json_or_text
from amicus.tools.base import Card, NoArguments
from amicus.tools.text.json_values import brief

_MOST_NAMED = 5
_SPACED_IDS = re.compile(r"[^\s\d]*+\d\S*+( ++[^\s\d]*+\d\S*+)+")


class _RanksCard(Card):
    def suits(self, item: Item) -> bool:
        return _given(item, "relevant_ids") not in (None, [], {})


@dataclass(frozen=True)
class Ranks:
    """Scores the first `k` retrieved ids against `relevant_ids`, a list or a mapping of ids to grades."""

    k: PositiveInt | None = None

    card: ClassVar = _RanksCard(
        name="ranks",
        measures="Compares the retrieved ids with the relevant ones.",
        reading="nDCG from 0 to 1, with hit, MRR, precision and recall.",
        blind_spots="relevant documents that nobody listed.",
        cost="none",
        needs=("relevant_ids",),
        reads=("retrieved_ids",),
        poor=0,
        good=1,
    )
    arguments: ClassVar = NoArguments
    flags: ClassVar = ("hit",)

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        grades = _grades(_field(item, "relevant_ids"))
        if (retrieved := _field(item, "retrieved_ids")) is None:
            raise ValueError("it needs the item's retrieved_ids, or an id on each document of the context")
        ranked, unfound = _ids(retrieved, "retrieved_ids")[: self.k], dict(grades)
        # A document that comes twice, as two of its chunks may, earns its grade once.
        gains = [unfound.pop(name, 0) for name in ranked]
        places = [place for place, gain in enumerate(gains, 1) if gain]
        details = {
            "hit": bool(places),
            "mrr": 1 / places[0] if places else 0,
            "ndcg": _discounted(gains) / _discounted(sorted(grades.values(), reverse=True)[: self.k]),
            "precision": sum(name in grades for name in ranked) / (self.k or len(ranked) or 1),
            "recall": len(places) / len(grades),
        }
        note = f"{len(places)} of {len(grades)} relevant ids are among the first {len(ranked)}."
        if unfound:
            more = f" and {len(unfound) - _MOST_NAMED} more" * (len(unfound) > _MOST_NAMED)
            note += f" Not found: {', '.join(list(unfound)[:_MOST_NAMED])}{more}."
        return Evidence(value=details["ndcg"], details=details, note=note)


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(place + 1) for place, gain in enumerate(gains, 1))


def _given(item: Item, name: str) -> Any:
    """Reads a field, and parses it if a spreadsheet stored it as JSON text."""
    given = plain_data((item.model_extra or {}).get(name))
    if not isinstance(given, str):
        return given
    return json_or_text(given) if given.lstrip().startswith(("[", "{")) else given.strip(" ,;|\t\r\n") or None


def _field(item: Item, name: str) -> Any:
    """Reads a field of ids, and splits it if it is one text with separators."""
    if not isinstance(given := _given(item, name), str) or given.lstrip().startswith(("[", "{")):
        return given
    # An id may itself hold a separator, which the other field shows if it is a true list.
    lists = [_given(item, field) for field in ("retrieved_ids", "relevant_ids")]
    if any(isinstance(ids, list | dict) and given in ids for ids in lists):
        return [given]
    entries = [entry.strip() for entry in re.split(r"[,;|\t\n]", given) if entry.strip()]
    is_mixed = len(set(given) & set(",;|")) > 1
    if is_mixed or any(_SPACED_IDS.fullmatch(entry) for entry in entries):
        raise ValueError(
            f'{name} {brief(given)} can be split in several ways; write a JSON list, such as ["a", "b"]'
        )
    return entries


def _ids(given: object, field: str) -> list[str]:
    """Converts ids to text, so that 7, 7.0 and "7" are the same id."""
    if isinstance(given, str):
        raise ValueError(f"{field} looks like a list, but is not valid JSON")
    listed = given if isinstance(given, list) else [given]
    if odd := [entry for entry in listed if not isinstance(entry, str | int | float)]:
        raise ValueError(f"{field} has {brief(as_json(odd[0]))}, which is no id")
    return [entry if isinstance(entry, str) else str(entry).removesuffix(".0") for entry in listed]


def _grades(given: object) -> dict[str, float]:
    if not isinstance(given, dict):
        return dict.fromkeys(_ids(given, "relevant_ids"), 1)
    if not all(isinstance(grade, int | float | None) for grade in given.values()):
        raise ValueError("the grades in relevant_ids must be numbers")
    if not (grades := {name: grade for name, grade in given.items() if grade and grade > 0}):
        raise ValueError("no id in relevant_ids has a grade above 0")
    return grades
