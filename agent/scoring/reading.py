"""Reads a verdict out of a reply, by one rule.

The line that was asked for wins, if it stands outside quotations, lists and fences and its whole value is
a point of the scale. Another form counts only if it is the reply's sole reading. All else is `Unreadable`.
"""

import contextlib
import re
from dataclasses import replace
from itertools import dropwhile
from typing import NamedTuple

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring import in_lines, in_records, injection
from amicus.agent.scoring.layout import Layout
from amicus.agent.scoring.reasons import reasons
from amicus.agent.scoring.statement import Standing, Statement

_THINKING = re.compile(
    r"^[ \t]*<(think|thinking|thought)>.*?(?:</\1>|\Z)"
    # In mid-line, a tag that is never closed is only being talked about.
    r"|<(think|thinking)>(?:(?!<think).)*?</\2>"
    # Some chat templates put the opening tag in the prompt.
    r"""|\A(?:(?!<think).)*?(?<![`"'])</think>""",
    re.DOTALL | re.MULTILINE,
)


class Unreadable(Exception):
    """The message is told to the judge, and becomes the item's error if it fails again."""


class Repeated(Unreadable):
    """The only verdict in the reply is one that the graded text holds."""


class Answer(NamedTuple):
    """The label of the point that the judge gave, and why."""

    point: str
    reason: str


def without_thinking(text: str) -> str:
    """Blanks out reasoning blocks, and leaves all else at its position."""
    return _THINKING.sub(lambda block: "\n" * len(block.group()), text)


def read(text: str, form: ReplyFormat, cut_short: bool = False) -> dict[str, Answer]:
    """An answer for every slot, by its name, and for the step if its line can be read."""
    text = without_thinking(text)
    if not text.strip():
        raise Unreadable("it is empty")
    chosen = locate(text, form, cut_short)
    if form.step:
        with contextlib.suppress(Unreadable):
            steps = locate(text, replace(form, slots=(form.step,)), cut_short)
            chosen |= {name: found for name, found in steps.items() if found.as_asked and name not in chosen}
    why = reasons(text, chosen.values())
    return {name: Answer(statement.point or "", why[name]) for name, statement in chosen.items()}


def locate(text: str, form: ReplyFormat, cut_short: bool = False) -> dict[str, Statement]:
    """The statement that decides each slot, in a text without thinking."""
    layout = Layout(_unmarked(text, form))
    found = [*in_lines.statements(layout, form), *in_records.statements(layout, form)]
    # A reply that was cut could have gone on with its last line.
    finished = layout.text.rfind("\n") if cut_short else None
    chosen = {}
    for slot in form.slots:
        own = [each for each in found if each.slot is slot]
        with_mark = [each for each in own if form.mark and form.mark in text[slice(*each.span)]]
        chosen[slot.name] = statement = _decide(slot, with_mark or own, finished)
        value = text[slice(*statement.value)] if statement.lead else statement.written
        if not with_mark and injection.repeats(statement.lead, value, form):
            raise Repeated("its verdict repeats a line of the text that is being graded")
    if form.is_ranking and len({statement.point for statement in chosen.values()}) < len(chosen):
        raise Unreadable(f"it gives a rank twice; use each rank from 1 to {len(chosen)} once, with no ties")
    return chosen


def has_score_lines(text: str, form: ReplyFormat) -> bool:
    """Whether talk holds a verdict, readable or not: a score line for every slot, and no mere mention."""
    found = in_lines.statements(Layout(_unmarked(without_thinking(text), form)), form)
    return len({each.slot.name for each in found if each.standing is Standing.SCORE_LINE}) == len(form.slots)


def _unmarked(text: str, form: ReplyFormat) -> str:
    return text.replace(form.mark, " " * len(form.mark))


def _decide(slot: Slot, found: list[Statement], finished: int | None) -> Statement:
    # Before the asked line its lead is only talked about. After it, the judge may be correcting itself.
    with_lead = (each for each in found if each.as_asked)
    asked = list(dropwhile(lambda each: each.standing is not Standing.SCORE_LINE, with_lead))
    readings = asked or found
    if finished is not None and not (asked and asked[-1].span[1] <= finished):
        raise Unreadable("it breaks off before its verdict is complete")
    if all(each.standing is Standing.MENTION for each in readings):
        raise Unreadable(f"it has no line '{slot.lead} <{slot.allowed}>' outside quotations and code blocks")
    for each in readings:
        if each.point is None:
            raise Unreadable(
                f"'{slot.lead}' must be followed by just {slot.allowed}, not '{each.written[:60]}'"
            )
        if each.point != readings[0].point:
            raise Unreadable(f"it gives both {readings[0].point} and {each.point} for '{slot.lead}'")
    # The first of equals, since a repetition's probabilities only show that the judge can copy.
    return max(readings, key=lambda each: each.standing)
