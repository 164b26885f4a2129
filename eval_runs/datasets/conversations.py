"""Merges a row's messages, history, system prompt and tool calls into one input and one output."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from amicus.eval_runs.datasets.field_names import normalise_name
from amicus.eval_runs.datasets.images import images_in
from amicus.eval_runs.datasets.tool_calls import OTHER_NAMES, are_calls, listed_calls
from amicus.field_types import as_messages, text_or_messages
from amicus.item import Item
from amicus.messages.formats.otel import are_choices
from amicus.messages.model import NO_IMAGE, Image, Message, Other, ToolCall, ToolResult, every_part, exchanges
from amicus.messages.parser import read_messages

Messages = list[dict[str, Any]]

_LIKE_A_PROMPT = re.compile(r"[.!?:。！？]\s*$|\n|^you(?: are|'re)\b|[\u3040-\u9fff]{8}", re.IGNORECASE)
_MAX_WORDS_IN_A_NAME = 4


def is_prompt(system: object) -> bool:
    """Whether a `system` is a system prompt, and not the name of the system that wrote the output."""
    if not isinstance(system, str):
        return isinstance(system, list | dict)
    words = re.findall(r"(?<!\S)[^\W\d_]+[,;]?(?!\S)", system)
    return len(words) > _MAX_WORDS_IN_A_NAME or _LIKE_A_PROMPT.search(system.strip()) is not None


def assemble(row: dict[str, Any], reads: Collection[str] = ()) -> None:
    """Merges the row's conversation fields into its `input` and `output`, in place. Raises `ValueError`.

    The merged fields are removed, except for a column of tool calls that a tool `reads`.
    """
    if instruction := row.pop("instruction", None):
        _add_instruction(row, instruction)
    if "output_a" in row:
        _extract_shared_prompt(row)
    else:
        if isinstance(row.get("output"), list) and are_choices(row["output"]):
            raise ValueError(
                "the output holds several choices; name one by its path, "
                "such as output.0 or attributes.gen_ai.output.messages.0"
            )
        _place_messages(row)
        _add_calls(row, reads)
        _drop_repeated_input(row)
        _add_steps(row)
    if images := images_in(row.pop("input_images", None)):
        _add_images(row, images)
    if history := _history(row.get("history")):
        del row["history"]
        row["input"] = _joined(history, _as_list(row.get("input"), "user"))
    if prompt := row.pop("system_prompt", None):
        content = prompt.get("parts", prompt) if isinstance(prompt, dict) else prompt
        row["input"] = _joined([{"role": "system", "content": content}], _as_list(row.get("input"), "user"))


def _messages(value: object, role: str) -> Messages | None:
    """Returns a value's messages with one entry for each, so that indices match those of `_parse`."""
    listed = as_messages(value, role)
    parsed = _parse(listed or [])
    return listed if len(parsed) == len(listed or []) else [message.written() for message in parsed]


def _as_list(value: object, role: str) -> Messages:
    if value is None or value == "":
        return []
    return _messages(value, role) or [{"role": role, "content": text_or_messages(value, role)}]


def _parse(messages: Messages) -> list[Message]:
    return read_messages(messages, "user") or []


def _joined(first: Messages, second: Messages) -> Messages:
    """Concatenates two lists of messages, unless one already contains the other where they meet."""
    ours, theirs = _parse(first), _parse(second)
    if theirs[: len(ours)] == ours:
        return second
    return first if ours[len(ours) - len(theirs) :] == theirs else first + second


def _add_instruction(row: dict[str, Any], instruction: object) -> None:
    if inputs := _messages(row.get("input"), "user"):
        row["input"] = _joined(_as_list(instruction, "system"), inputs)
    else:
        texts = (text_or_messages(piece, "user") for piece in (instruction, row.get("input")))
        row["input"] = "\n\n".join(dict.fromkeys(str(text) for text in texts if text))


def _add_images(row: dict[str, Any], images: list[Image]) -> None:
    """Puts images in the input's image placeholders, and any left at the start of the first user message."""
    inputs, left = _as_list(row.get("input"), "user"), iter(images)
    given = _parse(inputs)
    filled = [
        replace(m, parts=[next(left, part) if part == NO_IMAGE else part for part in m.parts]) for m in given
    ]
    if rest := list(left):
        if (at := next((at for at, m in enumerate(filled) if m.role == "user"), None)) is None:
            filled.append(Message("user", rest))
        else:
            filled[at] = replace(filled[at], parts=[*rest, *filled[at].parts])
    row["input"] = [message.written() for message in filled]


def _place_messages(row: dict[str, Any]) -> None:
    """Splits a whole conversation into input and output, at the assistant's last message."""
    if (given := row.pop("messages", None)) and not _messages(given, "user"):
        raise ValueError("field 'messages': must be a list of messages, each with a role and its content")
    if given:
        messages, inputs = _as_list(given, "user"), _as_list(row.get("input"), "user")
        texts_seen = {message.text for message in _parse(messages)}
        new_messages = [
            raw for raw, parsed in zip(inputs, _parse(inputs), strict=True) if parsed.text not in texts_seen
        ]
        if row.get("output") is None:
            row["input"] = new_messages + messages
        else:
            answer = Item(output=row["output"]).output_text
            repeats = answer and (last := _parse(messages)[-1]).role == "assistant" and last.text == answer
            whole = messages[: -1 if repeats else None] + new_messages
            row["input"] = row["input"] if inputs and _parse(whole) == _parse(inputs) else whole
    if row.get("output") is None and (messages := _messages(row.get("input"), "user") or []):
        assistant_at = [at for at, message in enumerate(_parse(messages)) if message.role == "assistant"]
        if assistant_at:
            row["input"], row["output"] = messages[: assistant_at[-1]], messages[assistant_at[-1] :]
        elif given:
            raise ValueError("no message is the assistant's, so there is nothing to grade")


def _add_calls(row: dict[str, Any], reads: Collection[str]) -> None:
    """Adds to the output the tool calls that DeepEval and others list in a separate column."""
    calls = listed_calls(row.pop("tools_called", None))
    for name in [name for name in row if normalise_name(name) in OTHER_NAMES]:
        if not calls and are_calls(found := listed_calls(row[name])) and not _shows_calls(row):
            calls = found
            if name not in reads:
                del row[name]
    if calls and row.get("output") is not None:
        row["output"] = [{"role": "assistant", "tool_calls": calls}, *_as_list(row["output"], "assistant")]


def _add_steps(row: dict[str, Any]) -> None:
    """Adds a trace's tool calls before its answer, except those that the messages already show."""
    if not (steps := row.pop("trace_steps", None)) or row.get("target_error"):
        return
    inputs, outputs = _messages(row.get("input"), "user") or [], _as_list(row.get("output"), "assistant")
    # The last request to a model holds the steps so far, after the user's last words.
    start = max((at + 1 for at, m in enumerate(_parse(inputs)) if m.role == "user"), default=len(inputs))
    if _call_counts(inputs[start:]):
        row["input"], outputs = inputs[:start], inputs[start:] + outputs
    shown, traced = _call_counts(outputs), _call_counts(steps)
    if shown <= traced and (shown != traced or _result_count(outputs) < _result_count(steps)):
        tool_steps = [
            at for at, message in enumerate(outputs) if _call_counts([message]) or _result_count([message])
        ]
        answer = outputs[tool_steps[-1] + 1 :] if tool_steps else outputs
        outputs = steps + [message for message in answer if message not in steps]
    elif missing := traced - shown:
        for each in reversed(exchanges(_parse(steps))):
            if missing[each.call.name] > 0:
                missing[each.call.name] -= 1
                made = Message("assistant", [each.call, each.result] if each.result else [each.call])
                outputs = [made.written(), *outputs]
    # A part that no parser knows may be a call, so it is kept even if the steps add no known call.
    kept = list(every_part(_parse(outputs)))
    unknown = [p for m in _parse(steps) for p in m.parts if isinstance(p, Other) and p not in kept]
    row["output"] = [Message("assistant", [part]).written() for part in unknown] + outputs


def _call_counts(messages: Messages) -> Counter[str]:
    return Counter(part.name for part in every_part(_parse(messages)) if isinstance(part, ToolCall))


def _result_count(messages: Messages) -> int:
    return sum(isinstance(part, ToolResult) for part in every_part(_parse(messages)))


def _shows_calls(row: dict[str, Any]) -> bool:
    return bool(_call_counts(_as_list(row.get("input"), "user") + _as_list(row.get("output"), "assistant")))


def _drop_repeated_input(row: dict[str, Any]) -> None:
    """Moves all before the assistant's first turn from the output to the input.

    An agent's final state, which is often given as the output, repeats the prompt.
    """
    if not (outputs := _messages(row.get("output"), "assistant")):
        return
    parsed, known = _parse(outputs), _parse(_as_list(row.get("input"), "user"))
    repeated = len(known) if len(parsed) > len(known) and parsed[: len(known)] == known else 0
    start = next((at for at in range(repeated, len(parsed)) if parsed[at].role == "assistant"), None)
    if start is None:
        raise ValueError("field 'output': no message is the assistant's, so there is nothing to grade")
    if start:
        _prepend_to_input(row, outputs[:start])
    row["output"] = outputs[start:]


def _extract_shared_prompt(row: dict[str, Any]) -> None:
    """Moves the messages with which both outputs of a pair begin to the input."""
    if not row.get("input") and row.get("messages"):
        row["input"] = row.pop("messages")
    a, b = (_messages(row.get(side), "assistant") or [] for side in ("output_a", "output_b"))
    alike = [ours == theirs for ours, theirs in zip(_parse(a)[:-1], _parse(b)[:-1], strict=False)]
    if shared := alike.index(False) if False in alike else len(alike):
        _prepend_to_input(row, a[:shared])
        row["output_a"], row["output_b"] = a[shared:], b[shared:]


def _prepend_to_input(row: dict[str, Any], opening: Messages) -> None:
    inputs, texts_seen = _as_list(row.get("input"), "user"), {message.text for message in _parse(opening)}
    row["input"] = opening if all(m.text in texts_seen for m in _parse(inputs)) else _joined(inputs, opening)


def _history(history: object) -> Messages | None:
    """Parses earlier turns, given as messages or as pairs of a question and its answer."""
    if messages := _messages(history, "user"):
        return messages
    if isinstance(history, list) and all(isinstance(two, list | tuple) and len(two) == 2 for two in history):
        roles = ("user", "assistant")
        return [{"role": r, "content": text} for two in history for r, text in zip(roles, two, strict=True)]
    return None
