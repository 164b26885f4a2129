"""Finds the item in what a person pastes, so that no model has to copy it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.field_mapper import FieldMapper, parsed
from amicus.eval_runs.datasets.loader import to_row
from amicus.field_types import as_messages
from amicus.item import Item


def pasted_record(text: str, named: Collection[str] = ()) -> dict[str, Any] | None:
    """The item's fields, if the text is a row or a conversation. Those `named` stay as they are."""
    record = parse_literal(text)
    if isinstance(record, list) and as_messages(record, "user"):
        record = {"messages": record}
    if not isinstance(record, dict) or "output" not in (
        row := FieldMapper({}, named).convert(record, "The paste")
    ):
        return None
    item = to_row(row, Item, "The paste").blind()
    return item.model_dump(mode="json", exclude={"id"}, exclude_defaults=True)


def typed_fields(fields: Mapping[str, str]) -> dict[str, Any]:
    return {name: parsed(text, name, is_text=True) for name, text in fields.items()}


_FIELDS = {
    "input": ("input", "source", "question", "prompt", "article", "document"),
    "output": ("output", "answer", "summary", "response"),
    "context": ("context",),
    "reference": ("reference",),
}
_FIELD_OF = {label: field for field, labels in _FIELDS.items() for label in labels}
_LABEL = (
    r"(?:(?:new|revised|corrected) )?(?:\*\*)?"
    rf"\b(?P<label>{'|'.join(_FIELD_OF)})(?: text| answer)?(?:\*\*)?:(?:\*\*)?"
)
_ON_ITS_LINE = re.compile(rf"^[ \t#]*{_LABEL}", re.IGNORECASE | re.MULTILINE)
_ANYWHERE = re.compile(_LABEL, re.IGNORECASE)
_NEW_OUTPUT = re.compile(
    r"(?:now |please )*(?:change|replace|set) the (?:answer|output|summary) (?:to|with):\s*(.+)", re.I | re.S
)
_GRADE = re.compile(
    r"(?:(?:please|now|can you|could you),? )*(?:re-?)?(?:grade|score|rate|evaluate)"
    r"(?: (?:it|this|that|the|my|answer|output|summary|again|now))*(?:,? please)?[.?!:]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Paste:
    """`remark` is what stands before the first label, unless it only asks for a grade."""

    fields: dict[str, str]
    remark: str = ""


def asks_for_grade(text: str) -> bool:
    return _GRADE.fullmatch(text.strip()) is not None


def read_paste(text: str) -> Paste | None:
    """Labels count at the start of a line. Within a line, it takes both an input's and an output's."""
    if changed := _NEW_OUTPUT.match(text):
        return Paste({"output": changed[1]})
    labels, inline = _labels(_ON_ITS_LINE, text), _labels(_ANYWHERE, text)
    if not _is_whole(labels) and _is_whole(inline):
        labels = inline
    if not labels:
        return None
    body, _, last = text.rpartition("\n")
    if len(body) > labels[-1].end() and asks_for_grade(last):
        text = body
    fields: dict[str, str] = {}
    for label, end in zip(labels, [*(m.start() for m in labels[1:]), len(text)], strict=True):
        field, value = _field(label), text[label.end() : end].strip()
        fields[field] = f"{fields[field]}\n\n{value}" if field in fields else value
    remark = text[: labels[0].start()].strip()
    return Paste(fields, "" if asks_for_grade(remark) else remark)


def _labels(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """A label that comes again, or one for the output inside the output, is part of the text."""
    found: list[re.Match[str]] = []
    for match in pattern.finditer(text):
        repeated = any(match["label"].lower() == earlier["label"].lower() for earlier in found)
        taken = {_field(earlier) for earlier in found}
        if not repeated and not ("output" in taken and _field(match) in taken):
            found.append(match)
    return found


def _field(label: re.Match[str]) -> str:
    return _FIELD_OF.get(label["label"].casefold(), "input")


def _is_whole(labels: list[re.Match[str]]) -> bool:
    return {"input", "output"} <= set(map(_field, labels))
