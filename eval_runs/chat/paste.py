"""Finds the item in what a person pastes, so that no model has to copy it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.field_mapper import FieldMapper, parsed
from amicus.eval_runs.datasets.loader import to_row
from amicus.field_types import as_messages
from amicus.item import Item
from amicus.item_files import Origin


def pasted_item(text: str, named: Collection[str] = ()) -> Item | None:
    """The item, if the text is a JSON row or conversation. Fields in `named` are not renamed."""
    record = parse_literal(text)
    if isinstance(record, list) and as_messages(record, "user"):
        record = {"messages": record}
    if not isinstance(record, dict) or "output" not in (
        row := FieldMapper({}, named).convert(record, "The paste")
    ):
        return None
    return to_row(row, Item, "The paste").blind().with_origin(Origin(Path.cwd()))


def typed_fields(fields: Mapping[str, str]) -> dict[str, Any]:
    """Parses the text that the user typed for each field, as a cell of a data file is parsed."""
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
    """The labelled fields of a message, such as "Source: ..." and "Answer: ...".

    `remark` is the text before the first label, unless that only asks for a grade.
    """

    fields: dict[str, str]
    remark: str = ""


def asks_for_grade(text: str) -> bool:
    """Whether the message is only a request for a grade, such as "please score it again"."""
    return _GRADE.fullmatch(text.strip()) is not None


def read_paste(text: str) -> Paste | None:
    """Splits a message into fields at its labels, or returns None if it has none.

    A label must start a line, unless the message has labels for both an input and an output.
    """
    if changed := _NEW_OUTPUT.match(text):
        return Paste({"output": changed[1]})
    labels, inline = _labels(_ON_ITS_LINE, text), _labels(_ANYWHERE, text)
    if not _has_input_and_output(labels) and _has_input_and_output(inline):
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
    """Finds the labels. One that is repeated, or names a filled field after the output, is plain text."""
    found: list[re.Match[str]] = []
    for match in pattern.finditer(text):
        repeated = any(match["label"].lower() == earlier["label"].lower() for earlier in found)
        taken = {_field(earlier) for earlier in found}
        if not repeated and not ("output" in taken and _field(match) in taken):
            found.append(match)
    return found


def _field(label: re.Match[str]) -> str:
    return _FIELD_OF.get(label["label"].casefold(), "input")


def _has_input_and_output(labels: list[re.Match[str]]) -> bool:
    return {"input", "output"} <= set(map(_field, labels))
