"""A place where a reply gives a value for a slot."""

import re
from dataclasses import dataclass
from enum import IntEnum

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.reply_parser.values import NOUN


class Strength(IntEnum):
    """How plainly a value is put forward as the judge's verdict."""

    MENTION = 0  # Quoted, or said in passing. It can contradict a verdict, and never be one.
    OTHER_FORM = 1
    SCORE_LINE = 2


@dataclass(frozen=True)
class Statement:
    """`point` is None if what is `written` is not one point of the scale.

    `span` bounds the whole statement in the reply, and `value` just the point. It is `as_asked` if it
    has the very lead that was asked for, outside quotations, lists and fences. `lead` is the words, the
    key or the cells before the value.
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
    """What judges call the slot's value."""
    return (slot.keyword.lower(), "verdict", *(("rating", "grade") if slot.keyword == "Score" else ()))


def simplified(name: str) -> str:
    """A name without its case, emphasis and separators."""
    return re.sub(rf"^{NOUN}", "", re.sub(r"[\s_*`\[\]:-]+", " ", name.lower()).strip())


def unnamed_slot(form: ReplyFormat) -> Slot | None:
    """The slot that a value with no name is for."""
    return next((slot for slot in form.slots if not slot.name or len(form.slots) == 1), None)
