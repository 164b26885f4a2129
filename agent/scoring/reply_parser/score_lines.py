"""Finds the scores that a reply states in lines of text: `Score[tone]: 4`, `Tone: 4`, or just `4`.

A *lead* is the label before a value, such as `Score[tone]:`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.reply_parser import values
from amicus.agent.scoring.reply_parser.layout import ReplyLayout, ReplyLine, plain
from amicus.agent.scoring.reply_parser.statement import (
    Statement,
    Strength,
    simplified,
    unnamed_slot,
    words_for,
)

_GAP = r"[ \t*_`]{0,8}+"
_NOTE = rf"{_GAP}(?:\((?P<note>[^()]{{1,20}})\){_GAP})?"
_CLAUSE_END = re.compile(r"(?:[-.;!?|)–—]|(?P<comma>,))[ *_`]*$")


def statements(layout: ReplyLayout, form: ReplyFormat) -> Iterator[Statement]:
    """Yields each value that follows a lead, and a value that is alone on the first or last line."""
    names = tuple(plain(slot.name) for slot in form.slots if slot.name)
    lead, heading = _patterns(names, tuple(word for slot in form.slots for word in words_for(slot)))
    section = unnamed = unnamed_slot(form)
    pending: Slot | None = None
    open_lead = ""
    for line in layout.lines:
        if titled := heading.match(layout.text, line.head, line.end):
            section = unnamed or _slot_named(titled["name"], form)
        elif line.text.startswith("#") and not lead.match(layout.text, line.head, line.end):
            section = unnamed
        leads = list(lead.finditer(layout.text, line.start, line.end))
        at_an_end = line is layout.lines[0] or line is layout.lines[-1]
        if not leads and (slot := pending or (unnamed if at_an_end else None)):
            yield from _value_alone(layout, line, slot, open_lead)
        pending, open_lead = None, ""
        for match, end in _with_ends(leads, line):
            if not (slot := _slot_of_lead(match, line, section, form)):
                continue
            if layout.text[match.end() : end].strip(" \t*_`") or line is layout.lines[-1]:
                yield from _value_after_lead(layout, line, match, end, slot)
            elif match.start() <= line.head and line.is_own:
                pending, open_lead = slot, match.group()


@lru_cache(maxsize=256)
def _patterns(names: tuple[str, ...], words: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compiles the pattern of a lead, and that of a criterion's heading."""
    loose = ("[ _-]".join(map(re.escape, re.split("[ _-]", n))) for n in sorted(names, key=len, reverse=True))
    name, word = f"{values.NOUN}(?:{'|'.join(loose) or '(?!)'})", "|".join(dict.fromkeys(words))
    lead = (
        r"(?<![^\W_])(?:(?P<adjectives>(?:(?:the|my|final|overall) ){0,3}?)"
        rf"(?:(?P<subject>{name})(?:{_GAP}(?P<noun>{word}))?"
        rf"|(?P<word>{word})(?:{_GAP}(?:\[(?P<bracket>[^\[\]]*+)\]|(?:for |\()?(?P<object>{name})\)?))?)"
        rf"{_NOTE}(?P<mark>[:=]|[-–—](?= )|(?<= )is\b:?)"
        r"|I(?:'d| would)? (?:give|rate) (?:it|this)(?: an?\b)?(?: score of)?)"
    )
    heading = rf"(?:criterion: |reason\[)?(?P<name>{name})\]?{_NOTE}(?:$|[-:–—])"
    return re.compile(lead, re.IGNORECASE), re.compile(heading, re.IGNORECASE)


def _with_ends(leads: list[re.Match[str]], line: ReplyLine) -> list[tuple[re.Match[str], int]]:
    """Pairs each lead with the end of its value.

    The first value of a line runs to the next `Score[name]:`, so that a qualification is not cut off.
    """
    found, next_lead, next_asked = [], line.end, line.end
    for lead in reversed(leads):
        found.append((lead, next_asked if lead["bracket"] or lead is leads[0] else next_lead))
        next_lead, next_asked = lead.start(), lead.start() if lead["bracket"] else next_asked
    return found[::-1]


def _slot_named(name: str, form: ReplyFormat) -> Slot | None:
    exact = [slot for slot in form.slots if plain(slot.name).lower() == name.strip().lower()]
    alike = exact or [slot for slot in form.slots if simplified(plain(slot.name)) == simplified(name)]
    return alike[0] if len(alike) == 1 else None


def _slot_of_lead(
    lead: re.Match[str], line: ReplyLine, section: Slot | None, form: ReplyFormat
) -> Slot | None:
    """Returns the slot that a lead refers to, if any."""
    word = (lead["word"] or lead["noun"] or "").lower()
    if name := lead["bracket"] or lead["subject"] or lead["object"]:
        slot = _slot_named(name, form) if word or lead.start() <= line.head else None
    else:
        slot = unnamed_slot(form) if "overall" in (lead["adjectives"] or "").lower() else section
    return slot if slot and (not word or word in words_for(slot)) else None


def _value_after_lead(
    layout: ReplyLayout, line: ReplyLine, lead: re.Match[str], end: int, slot: Slot
) -> Iterator[Statement]:
    start, written = lead.start(), layout.text[lead.end() : end]
    if written.strip(" \t*_`") == plain(f"<{slot.allowed}>"):
        return
    quoted, opens = layout.in_quotes(start) or layout.is_example(start), start <= line.head
    has_keyword = (lead["word"] or "").lower() == slot.keyword.lower() and lead["mark"] == ":"
    as_asked = has_keyword and bool(lead["bracket"] or not slot.name) and line.kind == "prose" and not quoted
    if quoted or not line.is_own:
        standing = Strength.MENTION
    elif opens:
        standing = Strength.SCORE_LINE if has_keyword and not lead["adjectives"] else Strength.OTHER_FORM
    else:
        clause = _CLAUSE_END.search(layout.text, max(line.start, start - 8), start)
        # "On style, the winner is A" decides nothing if the reply goes on.
        is_own_clause = clause and (not clause["comma"] or line is layout.lines[-1])
        standing = Strength.OTHER_FORM if is_own_clause else Strength.MENTION
    value = values.parse(written, slot)
    # After any lead but a score line's, words that are no value are just prose.
    if value or standing is Strength.SCORE_LINE:
        found = _statement(slot, written, lead.end(), value, standing)
        point = found.point if values.tops_out(lead["note"] or "", slot.scale) else None
        span, words = (
            (line.start if opens else start, end),
            lead.group().removeprefix(lead["adjectives"] or ""),
        )
        yield replace(found, point=point, span=span, as_asked=as_asked, lead=words)


def _value_alone(layout: ReplyLayout, line: ReplyLine, slot: Slot, lead: str) -> Iterator[Statement]:
    value = values.parse(line.text, slot)
    if value and value.point and not value.remark:
        own = line.is_own and not layout.in_quotes(line.start)
        # Among other lines, a bare "No" or "4" may answer anything. "4/5" and "[[4]]" can only be scores.
        is_marked = lead or re.search(r"\d ?(?:/|out of)|\[\[|\\boxed", line.text)
        alone = own and (len(layout.lines) == 1 or (line.kind == "prose" and is_marked))
        standing = Strength.OTHER_FORM if alone else Strength.MENTION
        yield replace(_statement(slot, line.text, line.start, value, standing), lead=lead)


def _statement(
    slot: Slot, written: str, at: int, value: values.ParsedValue | None, standing: Strength
) -> Statement:
    value = value or values.ParsedValue(None, 0, 0)
    spans = (at, at + len(written)), (at + value.start, at + value.end)
    return Statement(slot, written.strip(), value.point, standing, *spans, remark=value.remark)
