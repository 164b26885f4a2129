"""Reads a verdict out of a reply, in the form that was asked for or one that models drift into."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from amicus.agent.replies import loose_json
from amicus.agent.replies.form import Form, Slot

_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)|\A(?:(?!<think).)*?</think>", re.DOTALL)
_DRESS = r"""[ \t*_`"'“”\[\]<>()$]{0,12}"""
_COLON = rf"{_DRESS}(?:[:：=]|\bis\b){_DRESS}(?:\n{_DRESS})?"
_LINE_START = r"^[ \t>#*_`|+-]{0,12}(?:\d{1,2}[.)] [ *_]{0,4})?"
_NUMBER = r"(?>[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_OUT_OF = rf"(?:{_DRESS}(?:/|out of)\s*(?P<top>\d+))?"
_HEDGE = re.compile(r"(?:[-–]|\s(?:or|to)\s)(\d+)\b(?!\s*[^\W\d])|%")
_SCORE_WORDS = ("score", "rating", "grade", "verdict")
_NAME_KEYS = ("criterion", "name", "criteria", "aspect")
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "justification", "feedback")
_REASON_LABEL = re.compile(r"^[\s#*_`>-]*(?:reason(?:ing)?|explanation)\s*(?:\[[^\]]*\])?[*_]*:[*_]*", re.I)


class Unreadable(Exception):
    """The message is told to the judge, and becomes the item's error if it fails again."""


@dataclass(frozen=True)
class Statement:
    """A value as the judge wrote it. It starts at `at`, in a score line from `start` to `end`."""

    written: str
    at: int
    start: int
    end: int
    reason: str | None = None


def without_thinking(text: str) -> str:
    """Blanks out reasoning blocks, and leaves all else at its position."""
    return _THINKING.sub(lambda block: " " * len(block.group()), text) if "think" in text else text


def read(text: str, form: Form) -> dict[str, Statement]:
    """A value on its scale, and a reason, for every slot."""
    text = without_thinking(text)
    found = locate(text, form)
    for slot in form.slots:
        if slot.name not in found:
            raise Unreadable(
                f"it has no line '{slot.lead} <{slot.allowed}>'" if text.strip() else "it is empty"
            )
        if slot.scale.value(found[slot.name].written) is None:
            raise Unreadable(f"'{slot.lead} {found[slot.name].written[:40]}' is not {slot.allowed}")
    return _with_reasons(text, found)


def locate(text: str, form: Form) -> dict[str, Statement]:
    """Where each slot's value stands. The most explicit form wins, and within a form the last word."""
    objects = loose_json.objects(text)
    # In a reply that is JSON, a score line can only be a quotation inside a string.
    is_json = re.fullmatch(r"\s*(```\w*\s*)?[\[{].*[\]}]\s*(```\s*)?", text, re.DOTALL)
    found = {}
    for slot in form.slots:
        in_json = _in_json(objects, slot, alone=len(form.slots) == 1)
        candidates = [in_json] if is_json and in_json else _candidates(text, slot, form, in_json)
        if statement := next(filter(None, candidates), None):
            found[slot.name] = statement
    return found


def _candidates(text: str, slot: Slot, form: Form, in_json: Statement | None) -> Iterator[Statement | None]:
    name, alone = _name_pattern(slot.name), len(form.slots) == 1
    word = f"(?:{'|'.join(dict.fromkeys([slot.keyword.lower(), *_SCORE_WORDS]))})"
    unnamed = rf"(?:final |overall )?{word}(?: ?\([^)\n]{{1,12}}\))?{_COLON}"
    asked = rf"{word}{_DRESS}(?:for )?{name}{_COLON}"
    if alone:
        asked = f"(?:{asked}|{unnamed})"
    yield _last(text, slot, _LINE_START + asked, any_word=True)
    yield in_json
    yield _last(text, slot, rf"\b{asked}")
    if slot.name:
        heading = rf"{_LINE_START}{name}(?:{_DRESS}{word})?(?: ?\([^)\n]{{1,12}}\))?"
        yield _last(text, slot, rf"{heading}(?:{_COLON}|{_DRESS}[|–—-] {_DRESS})", standalone=True)
        yield _last(text, slot, rf'"{name}"\s*:\s*"?', standalone=True)
        yield _in_section(text, slot, form, rf"\b{unnamed}")
    if alone:
        yield _last(text, slot, rf'"{word}"\s*:\s*"?|\[\[|\\boxed\{{')
        yield _last(text, slot, rf"\A[\s`]*{_DRESS}", tail=rf"{_DRESS}[.\s`]*\Z")
        yield _last(text, slot, r"(?<![\w/.])", tail=rf"(?(top){_DRESS}[.\s]*\Z|(?!))")


def _name_pattern(name: str) -> str:
    return "[ _-]".join(map(re.escape, re.split("[ _-]", name)))


@lru_cache(maxsize=2048)
def _compile(lead: str, values: str, tail: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{lead})(?P<value>{values}){_OUT_OF}{tail}", re.IGNORECASE | re.MULTILINE)


def _last(
    text: str, slot: Slot, lead: str, *, any_word: bool = False, standalone: bool = False, tail: str = ""
) -> Statement | None:
    """The last value after `lead`. `standalone` passes over prose such as "4 claims lack support"."""
    labels = sorted(slot.scale.spellings, key=len, reverse=True)
    values = [_NUMBER]
    if slot.scale.kind != "numeric":
        values.insert(0, rf"(?:{'|'.join(map(re.escape, labels))})(?!\w|[.,]\d)")
    if slot.keyword == "Winner":
        lead = rf"(?:{lead})(?:(?:answer|output|response|assistant|model|option)[ _(]{{1,2}}|a (?=tie))?"
    if any_word:
        values.append(r"(?:N/?A|none|null|unknown)\b")
    if standalone:
        tail = r"(?![ \t]*\w)"
    matches = list(_compile(lead, "|".join(values), tail).finditer(text))
    if not matches:
        return None
    match = matches[-1]
    written, end = match["value"], match.end("top") if match["top"] else match.end("value")
    if match["top"] and float(match["top"]) != slot.scale.high:
        written = f"{written}/{match['top']}"
    elif hedge := _HEDGE.match(text, end):
        written += hedge.group()
    return Statement(written, match.start("value"), match.start(), end)


def _in_section(text: str, slot: Slot, form: Form, lead: str) -> Statement | None:
    """A bare `Score: 4` between this criterion's heading and the next one's."""
    names = "|".join(f"(?P<n{i}>{_name_pattern(other.name)})" for i, other in enumerate(form.slots))
    headings = list(re.finditer(rf"{_LINE_START}(?:criterion: )?(?:{names})(?!\w)", text, re.I | re.M))
    ends = [heading.start() for heading in headings[1:]] + [len(text)]
    for heading, end in reversed(list(zip(headings, ends, strict=False))):
        section = " " * heading.end() + text[heading.end() : end]
        if heading[f"n{form.slots.index(slot)}"] and (statement := _last(section, slot, lead)):
            return statement
    return None


def _in_json(objects: list[loose_json.Object], slot: Slot, alone: bool) -> Statement | None:
    def plain(key: str) -> str:
        return re.sub(r"[\W_]+", " ", key.lower()).strip()

    name, keyword = plain(slot.name), slot.keyword.lower()
    for entry in reversed(objects):
        values = {plain(key): value for key, value in entry.values.items()}
        names = [plain(entry.key), *(plain(values[key].text) for key in _NAME_KEYS if key in values)]
        keys = [f"{keyword} {name}", f"{name} {keyword}"]
        if alone or name in names:
            keys += [keyword, *_SCORE_WORDS, "value", "label"]
        if value := next((values[key] for key in [*keys, name] if key in values), None):
            reasons = [f"{name} {key}" for key in _REASON_KEYS] + list(_REASON_KEYS)
            reason = next((values[key].text for key in reasons if key in values), "")
            written = value.text.removesuffix(f"/{slot.scale.high:g}")
            return Statement(written, value.start, value.start, value.start + len(written), reason)
    return None


def _with_reasons(text: str, found: dict[str, Statement]) -> dict[str, Statement]:
    """A reason is the text before its score line, or after it if the reply puts scores first."""
    ordered = sorted(found.items(), key=lambda entry: entry[1].start)
    edges = [0, *(edge for _, s in ordered for edge in (s.start, s.end)), len(text)]
    gaps = [_tidy(text[edges[i] : edges[i + 1]]) for i in range(0, len(edges), 2)]
    reasons = gaps[1:] if gaps[-1] and not gaps[0] else gaps[:-1]
    return {
        name: statement
        if statement.reason is not None
        else replace(statement, reason=_without_heading(reason or gaps[0], name))
        for (name, statement), reason in zip(ordered, reasons, strict=True)
    }


def _without_heading(reason: str, name: str) -> str:
    heading = rf"[#\d.)*_ ]*{_name_pattern(name)}(?: ?\([^)\n]{{1,12}}\))?[*_]*(?::[*_]*|[ \t]*\r?\n| [–—-] )"
    found = re.match(heading, reason, re.IGNORECASE) if name else None
    return _tidy(reason[found.end() :]) if found else reason


def _tidy(gap: str) -> str:
    text = (
        re.sub(r"^```\w*$", "", gap, flags=re.MULTILINE).lstrip("*_`])>.,:|–—- \t\r\n").rstrip("*_`#| \t\r\n")
    )
    return _REASON_LABEL.sub("", text).strip() if re.search(r"\w", text) else ""
