"""An item as numbered texts: its steps, its passages and its other fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from amicus.agent.models.token_counts import count
from amicus.item import Item
from amicus.messages.model import Message, ToolCall, ToolResult, as_json
from amicus.messages.transcript import turns

_SHORTEST, _LONGEST = 120, 420
# Best first, so that a record or a paragraph stays in one piece.
_BREAKS = ("\n\n", "},", "\n", ". ", "。", ", ", " ")


def tokens(text: str) -> int:
    return count(text).likely


@dataclass(eq=False)
class Section:
    """One text. The judge cannot do without one that `is_key`, such as the task or the answer."""

    kind: str
    number: int
    text: str
    role: str = ""
    calls: tuple[str, ...] = ()
    failed: bool = False
    is_key: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind} {self.number}"

    @property
    def is_graded(self) -> bool:
        """Whether it is the writer's own work, and not something that the writer was given."""
        return self.kind in ("step", "output") and self.role == "assistant"

    @property
    def is_said(self) -> bool:
        """Whether it is a turn of the conversation, and not something that was looked up."""
        return self.role not in ("", "tool")

    @cached_property
    def tokens(self) -> int:
        return tokens(self.text)

    @cached_property
    def pieces(self) -> list["SectionSpan"]:
        """The whole text, in parts of a few lines."""
        cuts = [0]
        while len(self.text) - cuts[-1] > _SHORTEST:
            low, high = cuts[-1] + _SHORTEST, cuts[-1] + _LONGEST
            ends = (at + len(mark) for mark in _BREAKS if (at := self.text.find(mark, low, high)) >= 0)
            if len(self.text) - (end := next(ends, high)) < _SHORTEST // 2:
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
        return self.section.text[self.start : self.end]


def sections_of(item: Item, found: Sequence[str], thinking: bool) -> list[Section]:
    """All that the whole prompt would hold, with what the writer had before what it wrote.

    `found` are tools' results. Steps are numbered as `first_wrong_step` counts them.
    """
    before, written = item.input_messages, item.output_messages
    asked = list(_spoken("input", before, 0, thinking))
    steps = list(_spoken("step" if len(written) > 1 else "output", before + written, len(before), thinking))
    users = [section for section in asked if section.role == "user"]
    own = [section for section in steps if section.is_graded]
    rules = [section for section in (*asked, *steps) if section.role == "system"]
    for section in (*rules[:2], *users[:1], *users[-1:], *(own or steps)[-1:]):
        section.is_key = True
    return [
        *([Section("tool_list", 1, as_json(item.offered_tools))] if item.offered_tools else []),
        *asked,
        *(Section("passage", number, text) for number, text in enumerate(item.context, 1)),
        *steps,
        *(Section("reference", n, text, is_key=n == 1) for n, text in enumerate(item.reference, 1)),
        *(Section("finding", number, text, is_key=True) for number, text in enumerate(found, 1)),
    ]


def _spoken(kind: str, messages: Sequence[Message], start: int, thinking: bool) -> Iterator[Section]:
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
    """Most logs have no flag for it, and begin the result with the word."""
    return result.error or result.text.lstrip("{[\"' \n").lower().startswith(("error", "traceback"))
