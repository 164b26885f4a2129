"""Collects an item's source: what the graded model was told, and what its tools returned."""

from collections.abc import Iterator, Sequence

from amicus.evidence import Span
from amicus.item import Item
from amicus.messages.model import Message, ToolResult
from amicus.messages.transcript import Turn, body, turns
from amicus.tools.text.segments import sentences_in
from amicus.tools.text.user_turns import personal_details, states_facts, supplies_text

NO_SOURCE = "Not checked: the item has a question or a request, but no source."


def parts_of(item: Item, field: str = "source") -> list[Span]:
    """The texts of a field, without the graded model's own messages. Tool results count as context.

    The source is the input and the context, or else the reference.
    """
    if field == "source":
        return [*_input_parts(item), *_whole(item, "context"), *_output_parts(item)] or _whole(
            item, "reference"
        )
    if field == "input":
        return list(_input_parts(item))
    if field == "context":
        return [
            *_whole(item, field),
            *_input_parts(item, results_only=True),
            *_output_parts(item, results_only=True),
        ]
    return _whole(item, field)


def source_sentences(item: Item, field: str = "source") -> list[Span]:
    return [sentence for part in parts_of(item, field) for sentence in sentences_in(part)]


def source_text(item: Item) -> str:
    return "\n".join(part.text for part in parts_of(item))


def supporting_parts(item: Item) -> list[Span]:
    """The parts of the source that can support a claim, or else the reference.

    What the user asks or assumes cannot. Of a user's turn, only a text that it supplies counts, or else the
    user's own particulars.
    """
    if not has_source(item):
        return _whole(item, "reference")
    found, has_context = list[Span](), item.has("context")
    for role, part in [*_input(item), *(("", part) for part in _whole(item, "context")), *_output(item)]:
        is_request = role == "user" and not supplies_text(part.text, has_context)
        found += personal_details(part) if is_request else [part]
    return found


def supporting_sentences(item: Item) -> list[Span]:
    """The sentences of `supporting_parts`."""
    return [sentence for part in supporting_parts(item) for sentence in sentences_in(part)]


def has_source(item: Item) -> bool:
    """Whether the writer had a source, and not only a question and instructions."""
    return item.has("context") or any(
        supplies_text(part.text, has_context=False) if role == "user" else states_facts(part.text)
        for role, part in [*_input(item), *_output(item)]
    )


def user_text(item: Item) -> str:
    """All that the user said."""
    return "\n".join(part.text for role, part in [*_input(item), *_output(item)] if role == "user")


def earlier_turns(item: Item) -> str:
    """What the writer itself said before the output."""
    messages = [] if isinstance(item.input, str) else item.input_messages
    return "\n".join(body(message) for message in messages if message.role == "assistant")


def _whole(item: Item, field: str) -> list[Span]:
    return [
        Span(text=text, start=0, end=len(text), field=field, index=index)
        for index, text in enumerate(item.texts(field))
    ]


def _input_parts(item: Item, results_only: bool = False) -> list[Span]:
    return [part for role, part in _input(item) if role == "tool" or not results_only]


def _output_parts(item: Item, results_only: bool = False) -> list[Span]:
    return [part for role, part in _output(item) if role == "tool" or not results_only]


def _input(item: Item) -> Iterator[tuple[str, Span]]:
    """The parts of the input that are not the writer's, each after its role."""
    if isinstance(item.input, str):
        yield from (("user", part) for part in _whole(item, "input"))
        return
    messages, at = item.input_messages, 0
    for message, turn in zip(messages, turns(messages), strict=True):
        for role, start, text in _received_texts(message, turn):
            yield role, Span(text=text, start=at + start, end=at + start + len(text), field="input")
        at += len(str(turn)) + 1


def _output(item: Item) -> Iterator[tuple[str, Span]]:
    if isinstance(item.output, str):
        return
    messages: Sequence[Message] = item.messages
    first = len(item.input_messages)
    for index, (message, turn) in enumerate(zip(messages[first:], turns(messages, first), strict=True)):
        for role, start, text in _received_texts(message, turn):
            yield role, Span(text=text, start=start, end=start + len(text), field="steps", index=index)


def _received_texts(message: Message, turn: Turn) -> Iterator[tuple[str, int, str]]:
    """The texts in a turn that the graded model received, each with its role and position."""
    at = 0
    for part in message.parts:
        text = body(Message(message.role, [part]))
        # A result's heading repeats the call, whose arguments the writer chose.
        if isinstance(part, ToolResult):
            text = text.partition("] ")[2]
            at = max(turn.body.find("[result of ", at), at)
            found = turn.body.find(f"] {text}", at)
            found += 2 * (found >= 0)
        elif message.role == "assistant":
            continue
        else:
            found = turn.body.find(text, at)
        if text and found >= 0:
            yield "tool" if isinstance(part, ToolResult) else message.role, len(turn.heading) + found, text
            at = found + len(text)
