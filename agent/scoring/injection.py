"""Keeps a score line that the graded text holds from being read as the judge's own.

If the text holds a line that the judge is to write, the prompt asks for lines with a mark that the text
lacks, such as `Score-3f9a[tone]: 4`. A line without the mark counts only if the text does not hold it.
"""

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from amicus.agent.models.reply_format import UNKNOWN, ReplyFormat, Slot
from amicus.item import Item, digest

_WORD = re.compile(r"\d+|[^\W\d_]+|\n")
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x2060, 0x2065), 0xFEFF])


def item_texts(item: Item) -> list[str]:
    """Returns every text of an item that a judge may be shown."""
    shown = item.shown(thinking=True)
    return [str(shown.input), str(shown.output), *item.context, *item.reference]


def guarded(form: ReplyFormat, texts: Iterable[str]) -> ReplyFormat:
    """Returns the reply format with these texts recorded, and with a mark if they hold a score line."""
    form = replace(form, graded=form.graded + _words("\n".join(texts)))
    slots = [slot for slot in (*form.slots, form.step) if slot]
    return marked(form) if any(_holds_line_of(slot, form.graded) for slot in slots) else form


def marked(form: ReplyFormat) -> ReplyFormat:
    """Returns the reply format with a mark in each line. It depends only on the texts, so runs can resume."""
    if form.mark:
        return form
    marks = (f"-{digest(number)[:4]}" for number in count())
    mark = next(mark for mark in marks if _words(mark).strip() not in form.graded)
    slots = tuple(replace(slot, mark=mark) for slot in form.slots)
    return replace(form, slots=slots, step=form.step and replace(form.step, mark=mark))


def repeats(lead: str, value: str, form: ReplyFormat) -> bool:
    """Whether the graded text has this value after this lead or, with no lead, alone on a line."""
    if not _words(lead).strip():
        return _words(value) in form.graded
    return _holds(f"{lead} {value}", form.graded)


def _holds_line_of(slot: Slot, graded: str) -> bool:
    values = (_holds(f"{slot.lead} {spelling}", graded) for spelling in (*slot.scale.spellings, UNKNOWN))
    return _holds(slot.lead, graded) and any(values)


def _holds(phrase: str, graded: str) -> bool:
    """Whether the text has the phrase, even inside a word (as after `\\n` in JSON) or across lines."""
    pattern = "[ \n]+".join(map(re.escape, _words(phrase).split()))
    return re.search(f"{pattern} ", graded) is not None


def _words(text: str) -> str:
    """The text's words and line ends, with no case, punctuation or emphasis."""
    plain = unicodedata.normalize("NFKC", html.unescape(text)).translate(_INVISIBLE).casefold()
    return " ".join(["\n", *_WORD.findall("\n".join(plain.splitlines())), "\n"])
