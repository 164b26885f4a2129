"""A message is a role and its parts."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

# A message's other fields are bookkeeping, or labels that a judge must not see.
ATTACHED = ("annotations", "attachments", "citations", "context", "documents", "retrieval_context")
# Fields that may hold calls, in a shape that no reader knows.
UNREAD = "unread_fields"


@dataclass(frozen=True)
class Text:
    type: ClassVar = "text"
    text: str


@dataclass(frozen=True)
class Thinking:
    """What the writer thought, which is no part of its answer."""

    type: ClassVar = "thinking"
    text: str


@dataclass(frozen=True)
class Refusal:
    type: ClassVar = "refusal"
    text: str


@dataclass(frozen=True)
class Image:
    """`url` is a data URL or a web address, or else whatever the export has in its place."""

    type: ClassVar = "image"
    url: str

    @classmethod
    def of(cls, media_type: object, data: str) -> "Image":
        """From base64, which some SDKs write in its URL-safe form."""
        return cls(f"data:{media_type or 'image/png'};base64,{data.replace('-', '+').replace('_', '/')}")

    @property
    def can_be_sent(self) -> bool:
        return self.url.startswith(("data:", "http://", "https://"))


NO_IMAGE = Image("(no data)")


@dataclass(frozen=True)
class ToolCall:
    """`arguments` are decoded. They stay text where the writer produced no valid JSON."""

    type: ClassVar = "tool_call"
    name: str
    arguments: Any = field(default_factory=dict)
    id: str = ""

    @classmethod
    def of(cls, name: object, arguments: object, id: object = None) -> "ToolCall":
        return cls(str(name), {} if arguments in (None, "") else json_or_text(arguments), _name(id))


@dataclass(frozen=True)
class ToolResult:
    type: ClassVar = "tool_result"
    content: Sequence["Part"]
    id: str = ""
    name: str = ""
    error: bool = False

    @classmethod
    def of(
        cls, content: Sequence["Part"], id: object = None, name: object = None, error: object = False
    ) -> "ToolResult":
        return cls(content, _name(id), _name(name), bool(error))

    @property
    def text(self) -> str:
        return text_of(self.content)


@dataclass(frozen=True)
class Other:
    """A part that no reader knows, or a field that goes with a message, as `{its name: its value}`."""

    type: ClassVar = "other"
    value: Any

    @property
    def is_field(self) -> bool:
        """Whether it stands beside what the message says, as a citation does."""
        return (
            isinstance(self.value, dict) and len(self.value) == 1 and self.value.keys() <= {*ATTACHED, UNREAD}
        )


Part = Text | Thinking | Refusal | Image | ToolCall | ToolResult | Other


@dataclass(frozen=True)
class Message:
    """`role` is `system`, `user`, `assistant` or `tool`, or a name that the export made up."""

    role: str
    parts: Sequence[Part]
    name: str = ""

    @property
    def text(self) -> str:
        """What is said, without thinking, calls, results or citations."""
        said = [part for part in self.parts if not (isinstance(part, Other) and part.is_field)]
        return text_of(said or self.parts)

    def written(self) -> dict[str, Any]:
        """As plain data, which reads back as this message."""
        named = {"name": self.name} if self.name else {}
        match self.parts:
            case [Text(text)]:
                return {"role": self.role, "content": text, **named}
        return {"role": self.role, "content": [_written(part) for part in self.parts], **named}


@dataclass
class Exchange:
    """A call and its result. `step` and `result_step` are their messages' places in the conversation."""

    number: int
    call: ToolCall
    step: int
    result: ToolResult | None = None
    result_step: int | None = None


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Every call, with the result that answers it.

    A result goes by its id, else by its tool's name, else by order. Ids repeat in real logs, so it looks
    only at the latest turn that used that id.
    """
    found: list[Exchange] = []
    waiting: dict[tuple[str, str], deque[Exchange]] = defaultdict(deque)
    turn = 0
    for step, message in enumerate(messages):
        # Some dialects give each of a turn's parallel calls a message of its own.
        turn = turn if step and messages[step - 1].role == message.role else step
        for part in message.parts:
            if isinstance(part, ToolCall):
                found.append(Exchange(len(found) + 1, part, step))
                for key in ("id", part.id), ("name", part.name), ("name", ""):
                    if waiting[key] and waiting[key][-1].step < turn:
                        waiting[key].clear()
                    waiting[key].append(found[-1])
            elif isinstance(part, ToolResult):
                by_id = part.id and (("id", part.id) in waiting or not waiting["id", ""])
                queue = waiting["id", part.id] if by_id else waiting["name", part.name]
                while queue and queue[0].result:
                    queue.popleft()
                if queue:
                    queue[0].result, queue[0].result_step = part, step
    return found


def every_part(messages: Sequence[Message]) -> Iterator[Part]:
    """Those inside tools' results too."""
    for message in messages:
        for part in message.parts:
            yield part
            yield from part.content if isinstance(part, ToolResult) else ()


def text_of(parts: Sequence[Part]) -> str:
    return "\n".join(
        as_json(part.value) if isinstance(part, Other) else part.text
        for part in parts
        if isinstance(part, Text | Refusal | Other)
    )


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def json_or_text(value: object) -> Any:
    """The value that a text holds as JSON, or else the text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _name(value: object) -> str:
    return "" if value is None else str(value)


def _written(part: Part) -> dict[str, Any]:
    inner = {"content": list(map(_written, part.content))} if isinstance(part, ToolResult) else {}
    return {"type": part.type, **vars(part), **inner}
