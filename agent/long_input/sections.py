"""Splits an item into numbered sections: its messages, steps, passages and references."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from amicus.agent.models.token_counts import count
from amicus.item import Item
from amicus.messages.model import Message, ToolCall, ToolResult, as_json
from amicus.messages.transcript import turns

_MIN_CHUNK, _MAX_CHUNK = 120, 420
# Where to end a chunk, in order of preference, so that a record or a paragraph stays whole.
_BREAKS = ("\n\n", "},", "\n", ". ", "。", ", ", " ")


def tokens(text: str) -> int:
    """Estimates the number of tokens in a text."""
    return count(text).likely


@dataclass(eq=False)
class Section:
    """One numbered text of an item. The outline favours one that `is_key`, such as the task or the answer."""

    kind: str
    number: int
    text: str
    role: str = ""
    calls: tuple[str, ...] = ()
    failed: bool = False
    is_key: bool = False

    @property
    def name(self) -> str:
        """What the judge calls it, such as "step 3"."""
        return f"{self.kind} {self.number}"

    @property
    def is_graded(self) -> bool:
        """Whether it is the writer's own work, and not something that the writer was given."""
        return self.kind in ("step", "output") and self.role == "assistant"

    @property
    def is_said(self) -> bool:
        """Whether it is a turn of the conversation, and not a passage or a tool's result."""
        return self.role not in ("", "tool")

    @cached_property
    def tokens(self) -> int:
        """Its estimated size."""
        return tokens(self.text)

    @cached_property
    def pieces(self) -> list["SectionSpan"]:
        """The whole text in chunks of a few lines, which are the unit of search."""
        cuts = [0]
        while len(self.text) - cuts[-1] > _MIN_CHUNK:
            low, high = cuts[-1] + _MIN_CHUNK, cuts[-1] + _MAX_CHUNK
            ends = (at + len(mark) for mark in _BREAKS if (at := self.text.find(mark, low, high)) >= 0)
            if len(self.text) - (end := next(ends, high)) < _MIN_CHUNK // 2:
                break
            cuts.append(end)
        return [SectionSpan(self, start, end) for start, end in pairwise([*cuts, len(self.text)])]


@dataclass(frozen=True, slots=True)
class SectionSpan:
    """Characters `start` to `end` of a section."""

    section: Section
    start: int
    end: int

    @property
    def text(self) -> str:
        """The characters themselves."""
        return self.section.text[self.start : self.end]


def sections_of(item: Item, found: Sequence[str], thinking: bool) -> list[Section]:
    """Returns the sections of the whole prompt, with what the writer was given before what it wrote.

    `found` are tools' results. Steps are numbered as `first_wrong_step` counts them.
    """
    before, written = item.input_messages, item.output_messages
    inputs = list(_message_sections("input", before, 0, thinking))
    steps = list(
        _message_sections("step" if len(written) > 1 else "output", before + written, len(before), thinking)
    )
    users = [section for section in inputs if section.role == "user"]
    own = [section for section in steps if section.is_graded]
    system_prompts = [section for section in (*inputs, *steps) if section.role == "system"]
    for section in (*system_prompts[:2], *users[:1], *users[-1:], *(own or steps)[-1:]):
        section.is_key = True
    return [
        *([Section("tool_list", 1, as_json(item.offered_tools))] if item.offered_tools else []),
        *([Section("user_goal", 1, item.user_goal, is_key=True)] if item.user_goal else []),
        *inputs,
        *(Section("passage", number, text) for number, text in enumerate(item.context, 1)),
        *steps,
        *(Section("reference", n, text, is_key=n == 1) for n, text in enumerate(item.reference, 1)),
        *(Section("finding", number, text, is_key=True) for number, text in enumerate(found, 1)),
    ]


def _message_sections(
    kind: str, messages: Sequence[Message], start: int, thinking: bool
) -> Iterator[Section]:
    written = turns(messages, start, thinking=thinking)
    for number, (message, turn) in enumerate(zip(messages[start:], written, strict=True), 1):
        yield Section(
            kind,
            number,
            turn.body,
            message.role,
            calls=tuple(part.name for part in message.parts if isinstance(part, ToolCall)),
            failed=any(isinstance(part, ToolResult) and _failed(part) for part in message.parts),
        )


def _failed(result: ToolResult) -> bool:
    """Whether a tool failed. Most logs have no flag for that, and begin the result with "error"."""
    return result.error or result.text.lstrip("{[\"' \n").lower().startswith(("error", "traceback"))
