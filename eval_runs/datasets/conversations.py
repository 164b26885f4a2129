"""Joins the pieces in which exports keep a conversation into one input and one output."""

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
from amicus.messages.model import NO_IMAGE, Image, Message, ToolCall, ToolResult, every_part, exchanges
from amicus.messages.parser import read_messages

Messages = list[dict[str, Any]]

_LIKE_A_PROMPT = re.compile(r"[.!?:。！？]\s*$|\n|^you(?: are|'re)\b|[\u3040-\u9fff]{8}", re.IGNORECASE)
_WORDS_OF_A_NAME = 4


def is_prompt(system: object) -> bool:
    """Whether a `system` is a system prompt, and not the name of the system that wrote the output."""
    if not isinstance(system, str):
        return isinstance(system, list | dict)
    words = re.findall(r"(?<!\S)[^\W\d_]+[,;]?(?!\S)", system)
    return len(words) > _WORDS_OF_A_NAME or _LIKE_A_PROMPT.search(system.strip()) is not None


def assemble(row: dict[str, Any], reads: Collection[str] = ()) -> None:
    """Uses up the fields that are pieces of the input or the output. Raises `ValueError`.

    Calls under another name than ours stay in the row too, if a tool `reads` them.
    """
    if instruction := row.pop("instruction", None):
        _add_instruction(row, instruction)
    if "output_a" in row:
        _share_opening(row)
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
        row["input"] = _joined(history, _listed(row.get("input"), "user"))
    if prompt := row.pop("system_prompt", None):
        content = prompt.get("parts", prompt) if isinstance(prompt, dict) else prompt
        row["input"] = _joined([{"role": "system", "content": content}], _listed(row.get("input"), "user"))


def _messages(value: object, role: str) -> Messages | None:
    """With one entry for each message, so that a place in the one list is a place in the other."""
    listed = as_messages(value, role)
    typed = _typed(listed or [])
    return listed if len(typed) == len(listed or []) else [message.written() for message in typed]


def _listed(value: object, role: str) -> Messages:
    if value is None or value == "":
        return []
    return _messages(value, role) or [{"role": role, "content": text_or_messages(value, role)}]


def _typed(messages: Messages) -> list[Message]:
    return read_messages(messages, "user") or []


def _joined(first: Messages, second: Messages) -> Messages:
    """Without saying twice what both hold."""
    ours, theirs = _typed(first), _typed(second)
    if theirs[: len(ours)] == ours:
        return second
    return first if ours[len(ours) - len(theirs) :] == theirs else first + second


def _add_instruction(row: dict[str, Any], instruction: object) -> None:
    if asked := _messages(row.get("input"), "user"):
        row["input"] = _joined(_listed(instruction, "system"), asked)
    else:
        texts = (text_or_messages(piece, "user") for piece in (instruction, row.get("input")))
        row["input"] = "\n\n".join(dict.fromkeys(str(text) for text in texts if text))


def _add_images(row: dict[str, Any], images: list[Image]) -> None:
    """They fill the conversation's empty places for images, or else open the user's first message."""
    asked, left = _listed(row.get("input"), "user"), iter(images)
    given = _typed(asked)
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
    """In a whole conversation, the output begins with the assistant's last message."""
    if (given := row.pop("messages", None)) and not _messages(given, "user"):
        raise ValueError("field 'messages': must be a list of messages, each with a role and its content")
    if given:
        messages, asked = _listed(given, "user"), _listed(row.get("input"), "user")
        said = {message.text for message in _typed(messages)}
        unsaid = [raw for raw, typed in zip(asked, _typed(asked), strict=True) if typed.text not in said]
        if row.get("output") is None:
            row["input"] = unsaid + messages
        else:
            answer = Item(output=row["output"]).output_text
            repeats = answer and (last := _typed(messages)[-1]).role == "assistant" and last.text == answer
            whole = messages[: -1 if repeats else None] + unsaid
            row["input"] = row["input"] if asked and _typed(whole) == _typed(asked) else whole
    if row.get("output") is None and (messages := _messages(row.get("input"), "user") or []):
        spoke = [at for at, message in enumerate(_typed(messages)) if message.role == "assistant"]
        if spoke:
            row["input"], row["output"] = messages[: spoke[-1]], messages[spoke[-1] :]
        elif given:
            raise ValueError("no message is the assistant's, so there is nothing to grade")


def _add_calls(row: dict[str, Any], reads: Collection[str]) -> None:
    """DeepEval and others list the calls beside the answer. Unread, they would pass for a run with none."""
    calls = listed_calls(row.pop("tools_called", None))
    for name in [name for name in row if normalise_name(name) in OTHER_NAMES]:
        if not calls and are_calls(found := listed_calls(row[name])) and not _shows_calls(row):
            calls = found
            if name not in reads:
                del row[name]
    if calls and row.get("output") is not None:
        row["output"] = [{"role": "assistant", "tool_calls": calls}, *_listed(row["output"], "assistant")]


def _add_steps(row: dict[str, Any]) -> None:
    """A trace's calls come before its answer. Those that its messages show already are not added again."""
    if not (steps := row.pop("trace_steps", None)) or row.get("target_error"):
        return
    asked, written = _messages(row.get("input"), "user") or [], _listed(row.get("output"), "assistant")
    # The last request to a model holds the steps so far, after the user's last words.
    start = max((at + 1 for at, m in enumerate(_typed(asked)) if m.role == "user"), default=len(asked))
    if _called(asked[start:]):
        row["input"], written = asked[:start], asked[start:] + written
    shown, traced = _called(written), _called(steps)
    if shown <= traced and (shown != traced or _results(written) < _results(steps)):
        busy = [at for at, message in enumerate(written) if _called([message]) or _results([message])]
        answer = written[busy[-1] + 1 :] if busy else written
        written = steps + [message for message in answer if message not in steps]
    elif missing := traced - shown:
        for each in reversed(exchanges(_typed(steps))):
            if missing[each.call.name] > 0:
                missing[each.call.name] -= 1
                made = Message("assistant", [each.call, each.result] if each.result else [each.call])
                written = [made.written(), *written]
    elif not traced:
        written = [message for message in steps if message not in written] + written
    row["output"] = written


def _called(messages: Messages) -> Counter[str]:
    return Counter(part.name for part in every_part(_typed(messages)) if isinstance(part, ToolCall))


def _results(messages: Messages) -> int:
    return sum(isinstance(part, ToolResult) for part in every_part(_typed(messages)))


def _shows_calls(row: dict[str, Any]) -> bool:
    return bool(_called(_listed(row.get("input"), "user") + _listed(row.get("output"), "assistant")))


def _drop_repeated_input(row: dict[str, Any]) -> None:
    """A final state holds the prompt too. What comes before the writer's first turn is input."""
    if not (written := _messages(row.get("output"), "assistant")):
        return
    typed, known = _typed(written), _typed(_listed(row.get("input"), "user"))
    repeated = len(known) if len(typed) > len(known) and typed[: len(known)] == known else 0
    start = next((at for at in range(repeated, len(typed)) if typed[at].role == "assistant"), None)
    if start is None:
        raise ValueError("field 'output': no message is the assistant's, so there is nothing to grade")
    if start:
        _open_with(row, written[:start])
    row["output"] = written[start:]


def _share_opening(row: dict[str, Any]) -> None:
    """Preference data repeats the prompt in both conversations."""
    if not row.get("input") and row.get("messages"):
        row["input"] = row.pop("messages")
    a, b = (_messages(row.get(side), "assistant") or [] for side in ("output_a", "output_b"))
    alike = [ours == theirs for ours, theirs in zip(_typed(a)[:-1], _typed(b)[:-1], strict=False)]
    if shared := alike.index(False) if False in alike else len(alike):
        _open_with(row, a[:shared])
        row["output_a"], row["output_b"] = a[shared:], b[shared:]


def _open_with(row: dict[str, Any], opening: Messages) -> None:
    asked, said = _listed(row.get("input"), "user"), {message.text for message in _typed(opening)}
    row["input"] = opening if all(m.text in said for m in _typed(asked)) else _joined(asked, opening)


def _history(history: object) -> Messages | None:
    """Earlier turns, as messages or as pairs of a question and its answer."""
    if messages := _messages(history, "user"):
        return messages
    if isinstance(history, list) and all(isinstance(two, list | tuple) and len(two) == 2 for two in history):
        roles = ("user", "assistant")
        return [{"role": r, "content": text} for two in history for r, text in zip(roles, two, strict=True)]
    return None
