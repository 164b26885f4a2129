"""Parses the scores and their reasons out of a judge's reply.

The score line that the prompt asked for wins, if it is outside quotations, lists and code fences and its
whole value is a point of the scale. Another format counts only if the reply can be read in no other way. Any
other reply raises `Unreadable`.
"""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile
from typing import NamedTuple

from amicus.agent.models.reply_format import UNKNOWN, ReplyFormat, Slot
from amicus.agent.scoring import injection
from amicus.agent.scoring.reply_parser import json_and_tables, score_lines
from amicus.agent.scoring.reply_parser.layout import ReplyLayout
from amicus.agent.scoring.reply_parser.statement import Statement, Strength

_LABEL = re.compile(
    r"\A[\s#*_`>-]*(?:reason(?:ing)?|explanation)\s*(?:\[[^\]]*\])?[*_]*:[*_]*", re.IGNORECASE
)
_THINKING = re.compile(
    r"^[ \t]*<(think|thinking|thought)>.*?(?:</\1>|\Z)"
    # In mid-line, a tag that is never closed is only being talked about.
    r"|<(think|thinking)>(?:(?!<think).)*?</\2>"
    # Some chat templates put the opening tag in the prompt.
    r"""|\A(?:(?!<think).)*?(?<![`"'])</think>""",
    re.DOTALL | re.MULTILINE,
)


class Unreadable(Exception):
    """The reply holds no unambiguous score.

    The message is sent to the judge with a request to try again, and becomes the item's error if that fails.
    """


class Repeated(Unreadable):
    """The only verdict in the reply is one that the graded text holds."""


class ParsedScore(NamedTuple):
    """The label of the scale's point that the judge gave, or else N/A or `unknown`, and its reason."""

    point: str
    reason: str


def without_thinking(text: str) -> str:
    """Replaces `<think>` blocks by line breaks, so that all other text keeps its position."""
    return _THINKING.sub(lambda block: "\n" * len(block.group()), text)


def parse_reply(text: str, form: ReplyFormat, cut_short: bool = False) -> dict[str, ParsedScore]:
    """Returns the score of every slot by name, and the first wrong step if it is given.

    Raises `Unreadable` if any slot has no score or more than one.
    """
    text = without_thinking(text)
    if not text.strip():
        raise Unreadable("it is empty")
    chosen = locate(text, form, cut_short)
    if form.step:
        with contextlib.suppress(Unreadable):
            steps = locate(text, replace(form, slots=(form.step,)), cut_short)
            chosen |= {name: found for name, found in steps.items() if found.as_asked and name not in chosen}
    why = _reasons(text, chosen.values())
    return {name: ParsedScore(statement.point or "", why[name]) for name, statement in chosen.items()}


def locate(text: str, form: ReplyFormat, cut_short: bool = False) -> dict[str, Statement]:
    """Returns the statement that decides each slot. `text` must have no `<think>` blocks."""
    layout = ReplyLayout(_unmarked(text, form))
    found = [*score_lines.statements(layout, form), *json_and_tables.statements(layout, form)]
    # The last line of a truncated reply may be incomplete.
    finished = layout.text.rfind("\n") if cut_short else None
    chosen = {}
    for slot in form.slots:
        own = [each for each in found if each.slot is slot]
        with_mark = [each for each in own if form.mark and form.mark in text[slice(*each.span)]]
        chosen[slot.name] = statement = _choose(slot, with_mark or own, finished)
        value = text[slice(*statement.value)] if statement.lead else statement.written
        if not with_mark and injection.repeats(statement.lead, value, form):
            raise Repeated("its verdict repeats a line of the text that is being graded")
    ranks = [statement.point for statement in chosen.values() if statement.point != UNKNOWN]
    if form.is_ranking and len(set(ranks)) < len(ranks):
        raise Unreadable(f"it gives a rank twice; use each rank from 1 to {len(chosen)} once, with no ties")
    return chosen


def has_score_lines(text: str, form: ReplyFormat) -> bool:
    """Whether a chat reply has a score line for every slot, even if its value is invalid."""
    found = score_lines.statements(ReplyLayout(_unmarked(without_thinking(text), form)), form)
    return len({each.slot.name for each in found if each.standing is Strength.SCORE_LINE}) == len(form.slots)


def _unmarked(text: str, form: ReplyFormat) -> str:
    return text.replace(form.mark, " " * len(form.mark))


def _choose(slot: Slot, found: list[Statement], finished: int | None) -> Statement:
    """Chooses among a slot's statements. In a truncated reply, complete lines end at `finished`."""
    # Before the score line, its label is only being discussed. After it, it may be a correction.
    with_lead = (each for each in found if each.as_asked)
    asked = list(dropwhile(lambda each: each.standing is not Strength.SCORE_LINE, with_lead))
    readings = asked or found
    if finished is not None and not (asked and asked[-1].span[1] <= finished):
        raise Unreadable("it breaks off before its verdict is complete")
    if all(each.standing is Strength.MENTION for each in readings):
        raise Unreadable(f"it has no line '{slot.lead} <{slot.allowed}>' outside quotations and code blocks")
    for each in readings:
        if each.point is None:
            raise Unreadable(
                f"'{slot.lead}' must be followed by just {slot.allowed}, not '{each.written[:60]}'"
            )
        if each.point != readings[0].point:
            raise Unreadable(f"it gives both {readings[0].point} and {each.point} for '{slot.lead}'")
    # On a tie the first wins, because the logprobs of a repeated score only show that the judge can copy.
    return max(readings, key=lambda each: each.standing)


def _reasons(text: str, statements: Iterable[Statement]) -> dict[str, str]:
    """Returns each slot's reason: the text before its score line, or after it if scores come first."""
    ordered = sorted(statements, key=lambda statement: statement.span)
    edges = [0, *(edge for statement in ordered for edge in statement.span), len(text)]
    gaps = [_tidy(text[edges[i] : edges[i + 1]]) for i in range(0, len(edges), 2)]
    own = gaps[1:] if gaps[-1] and not gaps[0] else gaps[:-1]
    found = {}
    for statement, gap in zip(ordered, own, strict=True):
        name = statement.slot.name
        around = f"{_without_heading(gap, name)} {statement.remark}".strip() or gaps[0]
        found[name] = around if statement.reason is None else statement.reason
    return found


def _without_heading(reason: str, name: str) -> str:
    loose = "[ _-]".join(map(re.escape, re.split("[ _-]", name)))
    heading = rf"[#\d.)*_ ]*{loose}(?: ?\([^)\n]{{1,12}}\))?[*_]*(?::[*_]*|[ \t]*\r?\n| [–—-] )"
    found = re.match(heading, reason, re.IGNORECASE) if name else None
    return _tidy(reason[found.end() :]) if found else reason


def _tidy(gap: str) -> str:
    text = re.sub(r"^```\w*\r?$", "", gap, flags=re.MULTILINE)
    text = text.lstrip("*_`])>.,:|–—- \t\r\n").rstrip("*_`#| \t\r\n")
    return _LABEL.sub("", text).strip() if re.search(r"\w", text) else ""
