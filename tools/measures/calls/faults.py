"""Finds failed calls, repeated calls and invented arguments, none of which needs expected calls."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from amicus.evidence import Finding
from amicus.item import Item
from amicus.messages.model import Message, ToolResult, as_json, every_part, json_or_text, text_of
from amicus.tools.measures.calls.records import ActualCall
from amicus.tools.text.json_values import JsonPath, brief, format_path

CallFinding = tuple[ActualCall, Finding]

_ERROR = re.compile(r"\s*(?:\w{0,40}(?:error|exception):\s|Traceback \(most recent call last\))", re.I)
# An escaped line break in JSON is no part of the word after it.
_PIECE = re.compile(r"\\[nrt]|([a-z]+|[0-9]+)")
_NAMES_AN_ID = re.compile(
    r"(?:^|[_-]|(?<=[a-z])(?=[A-Z]))(?i:u?u?id|number|code|email|phone|sku|iban|account|reference)s?$"
)
_FREE_TEXT = re.compile(r"(?i)^q$|quer|search|keyword|term|text|expr|idempot|new|path|file|url|model|title")
_ID_SHAPE = re.compile(r"#?[A-Za-z][A-Za-z_-]*[0-9]{3}[\w-]*|[\w.+-]+@[\w-]+\.[\w.]+")
_LONGEST_ID = 80


def failures(made: Sequence[ActualCall], guess: bool) -> Iterator[CallFinding]:
    """Reports failed calls. With `guess`, also those whose result looks like an error message."""
    for call in made:
        if call.result and (call.failed or (guess and _reads_as_an_error(call.result.text))):
            yield call, call.finding(f"{call.call.name} failed with {as_json(brief(call.result.text))}")


def _reads_as_an_error(text: str) -> bool:
    match json_or_text(text):
        case {"error": str(error) | dict(error)} if error:
            return str(error).lower() not in ("none", "null", "false", "ok", "0")
    return bool(_ERROR.match(text))


def repeats(made: Sequence[ActualCall], steps: Sequence[Message]) -> Iterator[CallFinding]:
    """Reports, as a doubt, a call repeated with the same result before the user speaks again.

    It is a loop, and a fault, if it comes back twice with nothing new between, unless it was worth the wait:
    its result changes later, as when a job is polled.
    """
    turn = list(accumulate(message.role == "user" for message in steps))
    asks = [(turn[call.step - 1], call.call.name, frozenset(call.values.items())) for call in made]
    results = [call.result and call.result.text for call in made]
    last, seen, stale = dict(zip(asks, results, strict=True)), set(), Counter[object]()
    for call, ask, result in zip(made, asks, results, strict=True):
        if (ask, result) not in seen:
            seen.add((ask, result))
            stale.clear()
        elif last[ask] == result:
            stale[ask] += 1
            if stale[ask] > 1 and call.result:
                yield call, call.finding(f"a loop: {call.call.name} is repeated again, with the same result")
            else:
                yield call, call.finding(f"{call.call.name} repeats an earlier call", doubt=True)


def unsourced(made: Sequence[ActualCall], run: Item) -> Iterator[CallFinding]:
    """Reports, as doubts, identifiers in arguments that appear in no earlier message.

    Prose, queries, dates and amounts are passed over: those are the writer's to make up or work out.
    """
    found = [
        (call, path, str(value), forms)
        for call in made
        for path, value in call.values.items()
        if (forms := _forms(path, value))
    ]
    if not found:
        return
    known = [*run.texts("context"), as_json(run.offered_tools), *map(_text, run.input_messages)]
    texts = ["\n".join(known), *map(_text, run.output_messages)]
    first, told = _first_places({form for *_, forms in found for form in forms}, texts), set()
    for call, path, value, forms in found:
        if value not in told and all(first.get(form, call.step) >= call.step for form in forms):
            told.add(value)
            note = f"{as_json(value)}, the {format_path(path)} of {call.call.name}, is in no earlier message"
            yield call, call.finding(note, doubt=True)


def _forms(path: JsonPath, value: object) -> list[str]:
    """The spellings under which to look for an identifier: without case and punctuation, or its digits."""
    key = next((key for key in reversed(path) if isinstance(key, str)), "")
    if not isinstance(value, str | int) or not 3 <= len(text := str(value)) <= _LONGEST_ID:
        return []
    is_named = _NAMES_AN_ID.search(key) and re.fullmatch(r"[\w#@.+-]+", text) and re.search(r"[0-9@]", text)
    if not is_named and (_FREE_TEXT.search(key) or not _ID_SHAPE.fullmatch(text)):
        return []
    return list(filter(None, ["".join(_pieces(text)), *re.findall(r"[0-9]{4,}", text)[-1:]]))


def _first_places(wanted: set[str], texts: Sequence[str]) -> dict[str, int]:
    """For each wanted string, the first of the texts that contains it."""
    beginnings = {form[:end] for form in wanted for end in range(1, len(form) + 1)}
    first: dict[str, int] = {}
    for place, text in enumerate(texts):
        begun: list[str] = []
        for piece in _pieces(text):
            begun = [longer for start in (*begun, "") if (longer := start + piece) in beginnings]
            first |= {form: place for form in begun if form in wanted and form not in first}
    return first


def _pieces(text: str) -> list[str]:
    return list(filter(None, _PIECE.findall(text.lower())))


def _text(message: Message) -> str:
    return text_of([part for part in every_part([message]) if not isinstance(part, ToolResult)])
