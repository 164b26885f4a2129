"""Detects tool calls in a format that no message parser recognised."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from amicus.field_types import plain_data
from amicus.item import Item
from amicus.messages.model import (
    ATTACHED,
    Message,
    Other,
    Part,
    Text,
    ToolResult,
    as_json,
    exchanges,
    json_or_text,
)
from amicus.tools.measures.calls.names import is_among, words_in
from amicus.tools.measures.calls.records import ARGUMENT_KEYS, NAME_KEYS
from amicus.tools.text.json_values import JsonPath, brief, format_path, values_in

_CALL = re.compile(r"(?:tool|function)?calls?|called|tools?|functions?|invo[ck]\w+")
_STEP = re.compile(r"(?:action|step|span|event|observation|trace|message|log)s?|trajectory|history")
_NOT_MADE = re.compile(
    r"expected|reference|gold|golden|truth|target|task|required|forbidden|available|allowed|offered"
    r"|definitions?|schemas?|choice|config|counts?|usage"
)
# How models write a call where the server did not parse it.
_CALL_IN_TEXT = re.compile(
    r"<\|?(?:tool[_▁ ]?(?:calls?|use|code)|function[_ ]?calls?|python_tag)\b|<function=|<invoke name="
    r"|\[TOOL_CALLS\]|```tool_(?:code|call)|\bto=functions\.|^Action Input:|^Action(?: \d+)?: *\w+[\[(]",
    re.M,
)
_FENCE = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")


def unread_calls(run: Item, names: Sequence[str]) -> str:
    """Where the run may hold calls that were not read, or "". `names` are patterns for its tools."""
    return next(_signs(run, names), "")


def _signs(run: Item, names: Sequence[str]) -> Iterator[str]:
    before, messages = run.input_messages, run.messages
    found = exchanges(messages)
    answers = {id(each.result) for each in found}
    # A log's entries up to the assistant's first message are its input, whatever they hold.
    start = len(before) if any(message.role == "assistant" for message in before) else 0
    for at, message in enumerate(messages[start:], start):
        is_output = at >= len(before)
        for part in message.parts:
            if id(part) not in answers and (sign := _sign(part, message, is_output, names)):
                yield f"{f'step {at - len(before) + 1}' if is_output else 'the input'} has {sign}"
    # Beside calls that were read, such a field repeats them.
    if not found:
        for field, given in (run.model_extra or {}).items():
            for path, value in values_in({field: json_or_text(plain_data(given))}):
                if _is_in_a_record_of_calls(path, value, names):
                    yield f"the field {format_path(path[:1])} may hold calls in a form that is not known"


def _sign(part: Part, message: Message, is_output: bool, names: Sequence[str]) -> str:
    is_writers = message.role not in ("user", "system", "tool")
    match part:
        case ToolResult():
            return "the result of a call that is not shown"
        case Other(dict(value)) if value and value.keys() <= set(ATTACHED):
            return ""
        case Other(value) if (is_output and is_writers) or _looks_like_a_call(value, names):
            return f"a part that no reader knows, {brief(as_json(value))}"
        case Text(text) if is_writers:
            if _has_word(message.role, _CALL) or message.role.lower() == "action":
                return f"a message with the unknown role {as_json(brief(message.role))}"
            if _CALL_IN_TEXT.search(text) or _looks_like_a_call(json_or_text(_FENCE.sub("", text)), names):
                return f"text that may be a call, {as_json(brief(text))}"
    return ""


def _looks_like_a_call(data: Any, names: Sequence[str]) -> bool:
    """Whether a structure speaks of calls, names one of the tools, or has a name beside arguments."""
    if not isinstance(data, dict | list):
        return False
    values = dict(values_in(data))
    for path, value in values.items():
        if not path or not isinstance(key := path[-1], str):
            continue
        if _has_word(key, _CALL) and value is not None:
            return True
        if key in NAME_KEYS and any((*path[:-1], other) in values for other in ARGUMENT_KEYS):
            return True
        is_tag = key in ("type", "kind", "role", "event")
        if isinstance(value, str) and (is_among(value, names) or (is_tag and _has_word(value, _CALL))):
            return True
    return False


def _is_in_a_record_of_calls(path: JsonPath, value: object, names: Sequence[str]) -> bool:
    keys = [key for key in path if isinstance(key, str)]
    if not isinstance(value, str) or any(
        key in ("tools", "functions") or _has_word(key, _NOT_MADE) for key in keys
    ):
        return False
    if any(
        isinstance(key, str) and isinstance(at, int) and _has_word(key, _CALL) for key, at in pairwise(path)
    ):
        return True
    is_a_log = any(_has_word(key, _CALL) or _has_word(key, _STEP) for key in keys)
    return is_a_log and any(is_among(word, names) for word in [value, *re.findall(r"[\w-]+", value)])


def _has_word(name: str, word: re.Pattern[str]) -> bool:
    return any(map(word.fullmatch, words_in(name)))
