"""Finds the scores that a reply states in JSON objects and in the rows of Markdown tables."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.reply_parser import values
from amicus.agent.scoring.reply_parser.json_scanner import JsonField
from amicus.agent.scoring.reply_parser.layout import ReplyLayout
from amicus.agent.scoring.reply_parser.statement import (
    Statement,
    Strength,
    simplified,
    unnamed_slot,
    words_for,
)

_NAME_KEYS = ("criterion", "criteria", "name", "aspect", "metric", "dimension", "category", "output")
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "justification", "feedback", "comment")
_MAXIMUM_KEYS = ("max", "max score", "maximum", "out of", "scale")
_WRAPPERS = ("", "scores", "ratings", "ranks", "ranking", "criteria", "verdict", "evaluation", "result")


@dataclass(frozen=True)
class _Record:
    """A JSON object or a table row. `subject` is the key that an object is nested under."""

    subject: str
    fields: list[JsonField]
    is_own: bool
    is_row: bool = False


def statements(layout: ReplyLayout, form: ReplyFormat) -> Iterator[Statement]:
    """Yields each field whose key names a slot's value."""
    for record in (*_objects(layout), *_rows(layout)):
        for slot in form.slots:
            yield from _statements_in(record, slot, is_default=slot is unnamed_slot(form))


def _objects(layout: ReplyLayout) -> Iterator[_Record]:
    starts = [line.start for line in layout.lines]
    # JSON inside a sentence is being quoted, and is not the verdict.
    on_own_line = [
        line.is_own and not re.search(r"\w", line.text.replace("```json", "")) for line in layout.lines
    ]
    for entry in layout.objects:
        is_own = bool(entry.end and starts) and on_own_line[bisect_right(starts, entry.start) - 1]
        yield _Record(entry.key, entry.fields, is_own and not layout.in_quotes(entry.start))


def _rows(layout: ReplyLayout) -> Iterator[_Record]:
    header: list[str] = []
    for line, below in zip(layout.lines, [*layout.lines[1:], None], strict=False):
        if not line.text.startswith("|"):
            header = []
            continue
        cells = list(re.compile(r"(?<=\|)[^|]*").finditer(layout.text, line.start, line.end))
        if below and re.fullmatch(r"\|[-:| ]+", below.text):
            # Every row reads the header again, so its size must be bounded.
            header = [cell.group().strip()[:100] for cell in cells]
            continue
        # With no header, any cell after the name may be the value.
        keys = header or ["name", *["value"] * len(cells)]
        fields = [JsonField(key, c.group().rstrip(), c.start()) for key, c in zip(keys, cells, strict=False)]
        yield _Record("", fields, line.is_own, is_row=True)


def _statements_in(record: _Record, slot: Slot, is_default: bool) -> Iterator[Statement]:
    name, words = simplified(slot.name), words_for(slot)
    keyed = [(simplified(re.split("[(/]", field.key)[0]), field) for field in record.fields]
    subject = simplified(next((field.text for key, field in keyed if key in _NAME_KEYS), record.subject))
    if subject != name and subject not in _WRAPPERS:
        return
    keys = {name, *(f"{word} {name}" for word in words), *(f"{name} {word}" for word in words)} - {""}
    if is_default or subject == name:
        keys |= {*words, "final score", "value", "label"}
    reason = _reason(keyed, name, slot)
    on_scale = all(values.tops_out(field.text, slot.scale) for key, field in keyed if key in _MAXIMUM_KEYS)
    # A row that names no criterion and gives no reason may be the legend of the scale.
    is_legend = record.is_row and not (subject or reason or name in dict(keyed)) and len(keyed) > 2
    standing = Strength.OTHER_FORM if record.is_own and not is_legend else Strength.MENTION
    for place, (key, field) in enumerate(keyed):
        if key in keys and (value := values.parse(field.text, slot)):
            note = "".join(re.split("[(/]", field.key)[1:])
            point = value.point if on_scale and values.tops_out(note, slot.scale) else None
            at = field.start + value.start, field.start + value.end
            lead = " ".join(cell.text for cell in record.fields[:place]) if record.is_row else field.key
            yield Statement(slot, field.text.strip(), point, standing, at, at, lead=lead, reason=reason)


def _reason(keyed: list[tuple[str, JsonField]], name: str, slot: Slot) -> str:
    texts = {key: field.text for key, field in keyed}
    keys = [*(f"{name} {key}" for key in _REASON_KEYS), *_REASON_KEYS]
    cells = (field.text for key, field in keyed if key == "value" and not values.parse(field.text, slot))
    return next((texts[key] for key in keys if key in texts), " ".join(cells)).strip()
