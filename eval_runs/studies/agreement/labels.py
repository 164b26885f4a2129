"""Reads human labels as numbers, from an item or from a table."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.json_paths import ABSENT, look_up
from amicus.eval_runs.datasets.loader import records
from amicus.eval_runs.results.slices.fields import leaf_fields
from amicus.field_types import NO_LABEL, as_number
from amicus.item import Item
from amicus.options import option
from amicus.scale import Scale

PASS_FAIL = Scale.model_validate("pass/fail")
_MISSING = {*NO_LABEL, "", "none"}
# Beyond this, sums of squares overflow.
_LARGEST = 1e100


@dataclass(slots=True)
class Labelled:
    """One item's score and human label on one criterion. `tools` holds other evaluators' values.

    `point` is the point of the scale that the score stands for, if that may not be the nearest.
    """

    id: str
    score: float | None
    human: float | None
    group: str | None = None
    system: str | None = None
    ratings: Sequence[float | None] = ()
    tools: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""
    applies: bool = True
    point: float | None = None

    def __post_init__(self) -> None:
        # A mean written as 4.6667 would break true ties between systems, so the exact one replaces it.
        given = [rating for rating in self.ratings if rating is not None]
        if given and self.human is not None and abs(self.human - fmean(given)) < 1e-4:
            self.human = fmean(given)


@dataclass(frozen=True)
class TableColumns:
    """The columns of a table that hold each field, as names or as dotted paths into nested rows."""

    score: str
    human: str
    group: str | None = None
    system: str | None = None
    ratings: str | None = None
    beside: Sequence[str] = ()


def rating(item: Item, criterion: Criterion) -> float | None:
    """Returns an item's human label as a number, which may be on another scale than the criterion's."""
    given = item.human.get(criterion.name)
    return criterion.scale.value(given) if isinstance(given, str) else given


def to_number(cell: object, scale: Scale | None, where: str) -> float | None:
    """Converts a cell to a number, or to None if it is empty. The number may be off the scale.

    Raises `InputError`, naming `where`, if the cell is neither a number nor a known label.
    """
    text = str(cell).strip().lower()
    if scale and text in scale.spellings:
        return scale.value(text)
    if text.isalpha() and text in PASS_FAIL.spellings:
        return PASS_FAIL.value(text)
    if cell is ABSENT or text in _MISSING:
        return None
    try:
        number = as_number(unicodedata.normalize("NFKC", text))
    except ValueError as error:
        if re.fullmatch(r"[-+]?\d+,\d+", text):
            raise InputError(f"{where}: {error}.") from None
        number = math.inf
    if not abs(number) < _LARGEST:
        raise InputError(
            f"{where}: {str(cell)[:60]!r} is not a number or a known label. "
            "If it is a label, list the labels from worst to best, "
            f"as in {option('human_scale', 'bad,fair,good')} "
            f"(for the scores of a table, {option('scale')})."
        )
    return number


def read_table(
    path: Path, columns: TableColumns, scale: Scale | None, human_scale: Scale | None
) -> list[Labelled]:
    """Reads the scores and labels of a table. Raises `InputError` for a missing column or a bad cell."""
    named = columns.score, columns.human, columns.group, columns.system, columns.ratings, *columns.beside
    unseen = [name for name in named if name]
    # In Amicus's own item format, `ratings` mirrors `human`.
    ratings = columns.ratings or f"ratings{columns.human.removeprefix('human')}"
    rows: list[Labelled] = []
    known: set[str] = set()
    # The column names identify the header row, since a data cell may also say `human` or `reference`.
    for where, record in records(path, FieldMapper({name: name for name in unseen}, reads=unseen)):
        if not isinstance(record, Mapping):
            raise InputError(f"{where}: a row must be an object with named fields.")
        unseen = [name for name in unseen if look_up(record, name) is ABSENT]
        if unseen and len(rows) < 100:
            known.update(path for path, _ in leaf_fields(record))
        beside = {name: _number(record, name, None, where) for name in columns.beside}
        row = Labelled(
            id=_name(record, "id") or str(len(rows) + 1),
            score=_number(record, columns.score, scale, where),
            human=_number(record, columns.human, human_scale or scale, where),
            group=_name(record, columns.group or "group"),
            system=_name(record, columns.system or "system"),
            ratings=_ratings(look_up(record, ratings), human_scale or scale, f"{where}, column '{ratings}'"),
            tools={name: value for name, value in beside.items() if value is not None},
        )
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows.")
    if unseen:
        raise InputError(f"{path}: {unknown('column', unseen[0], known)}")
    return rows


def _number(record: object, column: str, scale: Scale | None, where: str) -> float | None:
    return to_number(look_up(record, column), scale, f"{where}, column '{column}'")


def _name(record: object, column: str) -> str | None:
    cell = look_up(record, column)
    return None if cell in (ABSENT, None) else str(cell).strip() or None


def _ratings(cell: object, scale: Scale | None, where: str) -> list[float | None]:
    if isinstance(cell, str) and cell.startswith("[") and (cell := parse_literal(cell)) is None:
        raise InputError(f"{where}: write the ratings as a list, such as [4, 5, 4].")
    return [to_number(rating, scale, where) for rating in cell] if isinstance(cell, list) else []
