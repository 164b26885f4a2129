"""The parser's data model: a place where a reply states a value for a slot."""

import re
from dataclasses import dataclass
from enum import IntEnum

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.reply_parser.values import NOUN


class Strength(IntEnum):
    """How clearly a value is presented as the judge's verdict."""

    MENTION = 0  # Quoted, or said in passing. It can contradict a verdict, and never be one.
    OTHER_FORM = 1
    SCORE_LINE = 2


@dataclass(frozen=True)
class Statement:
    """A value that a reply states. `point` is None if what is `written` is not one point of the scale.

    `span` bounds the whole statement in the reply, and `value` just the point. `lead` is the label, key or
    cells before the value. `as_asked` is true if the lead is exactly the one that the prompt asked for, and
    is outside quotations, lists and code fences.
    """

    slot: Slot
    written: str
    point: str | None
    standing: Strength
    span: tuple[int, int]
    value: tuple[int, int]
    as_asked: bool = False
    lead: str = ""
    remark: str = ""
    reason: str | None = None


def words_for(slot: Slot) -> tuple[str, ...]:
    """Returns the words that judges use for the slot's value, such as "score" and "rating"."""
    return (slot.keyword.lower(), "verdict", *(("rating", "grade") if slot.keyword == "Score" else ()))


def simplified(name: str) -> str:
    """Returns the name without its case, emphasis and separators."""
    return re.sub(rf"^{NOUN}", "", re.sub(r"[\s_*`\[\]:-]+", " ", name.lower()).strip())


def unnamed_slot(form: ReplyFormat) -> Slot | None:
    """Returns the slot that a value with no name belongs to, if there is one."""
    return next((slot for slot in form.slots if not slot.name or len(form.slots) == 1), None)
