"""The data types of a chat message and its parts, and the matching of tool calls to results."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

# The fields that are shown with a message. Its other fields are metadata, or labels that a judge must not
# see.
ATTACHED = ("annotations", "attachments", "citations", "context", "documents", "retrieval_context")
# The key for fields that may hold tool calls in a format that no parser knows.
UNREAD = "unread_fields"


@dataclass(frozen=True)
class Text:
    """Plain text in a message."""

    type: ClassVar = "text"
    text: str


@dataclass(frozen=True)
class Thinking:
    """The model's reasoning, which is not part of its answer."""

    type: ClassVar = "thinking"
    text: str


@dataclass(frozen=True)
class Refusal:
    """The text with which a model declined to answer."""

    type: ClassVar = "refusal"
    text: str


@dataclass(frozen=True)
class Image:
    """An image. `url` is a data URL, a web address, or whatever the export has instead, such as a file id."""

    type: ClassVar = "image"
    url: str

    @classmethod
    def of(cls, media_type: object, data: str) -> "Image":
        """Makes an image from base64 data, which may be in its URL-safe form."""
        return cls(f"data:{media_type or 'image/png'};base64,{data.replace('-', '+').replace('_', '/')}")

    @property
    def can_be_sent(self) -> bool:
        """Whether a model could be given the image itself."""
        return self.url.startswith(("data:", "http://", "https://"))


NO_IMAGE = Image("(no data)")


@dataclass(frozen=True)
class ToolCall:
    """A call of a tool. `arguments` is parsed JSON, or the original text if that is not valid JSON."""

    type: ClassVar = "tool_call"
    name: str
    arguments: Any = field(default_factory=dict)
    id: str = ""

    @classmethod
    def of(cls, name: object, arguments: object, id: object = None) -> "ToolCall":
        """Makes a call from an export's raw values."""
        return cls(str(name), {} if arguments in (None, "") else json_or_text(arguments), _text_or_empty(id))

    @property
    def positional(self) -> list[Any]:
        """The arguments without a name, if a Python function's were logged as `args` and `kwargs`."""
        match self.arguments:
            case {"args": list(values), "kwargs": dict(), **rest} if not rest:
                return values
        return []


@dataclass(frozen=True)
class ToolResult:
    """What a tool returned. `id` and `name` identify the call, if the export gives them."""

    type: ClassVar = "tool_result"
    content: Sequence["Part"]
    id: str = ""
    name: str = ""
    error: bool = False

    @classmethod
    def of(
        cls, content: Sequence["Part"], id: object = None, name: object = None, error: object = False
    ) -> "ToolResult":
        """Makes a result from an export's raw values."""
        return cls(content, _text_or_empty(id), _text_or_empty(name), bool(error))

    @property
    def text(self) -> str:
        """The result's content as text."""
        return text_of(self.content)


@dataclass(frozen=True)
class Other:
    """A part that no parser knows, or a field attached to a message, as `{its name: its value}`."""

    type: ClassVar = "other"
    value: Any

    @property
    def is_field(self) -> bool:
        """Whether it is a field attached to the message, such as citations, and not part of its content."""
        return (
            isinstance(self.value, dict) and len(self.value) == 1 and self.value.keys() <= {*ATTACHED, UNREAD}
        )


Part = Text | Thinking | Refusal | Image | ToolCall | ToolResult | Other


@dataclass(frozen=True)
class Message:
    """A chat message. `role` is `system`, `user`, `assistant`, `tool`, or a role of the export's own."""

    role: str
    parts: Sequence[Part]
    name: str = ""

    @property
    def text(self) -> str:
        """The message's text, without thinking, tool calls, tool results or citations."""
        spoken_parts = [part for part in self.parts if not (isinstance(part, Other) and part.is_field)]
        return text_of(spoken_parts or self.parts)

    def written(self) -> dict[str, Any]:
        """Serialises the message as plain data, which `read_messages` parses back."""
        named = {"name": self.name} if self.name else {}
        match self.parts:
            case [Text(text)]:
                return {"role": self.role, "content": text, **named}
        return {"role": self.role, "content": [_serialise(part) for part in self.parts], **named}


@dataclass
class Exchange:
    """A tool call and its result. `step` and `result_step` are the indices of their messages."""

    number: int
    call: ToolCall
    step: int
    result: ToolResult | None = None
    result_step: int | None = None


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Returns every tool call, paired with its result.

    A result is matched by id, else by tool name, else by order. Ids repeat in real logs, so only the latest
    turn that used an id is searched.
    """
    found: list[Exchange] = []
    waiting: dict[tuple[str, str], deque[Exchange]] = defaultdict(deque)
    turn = 0
    for step, message in enumerate(messages):
        # Some formats put each of a turn's parallel calls in a message of its own.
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
    """Yields all parts of the messages, including those inside tool results."""
    for message in messages:
        for part in message.parts:
            yield part
            yield from part.content if isinstance(part, ToolResult) else ()


def text_of(parts: Sequence[Part]) -> str:
    """Joins the parts that are text. A part that no parser knows is written as JSON."""
    return "\n".join(
        as_json(part.value) if isinstance(part, Other) else part.text
        for part in parts
        if isinstance(part, Text | Refusal | Other)
    )


def as_json(value: object) -> str:
    """Serialises a value as JSON, without escaping non-ASCII characters."""
    return json.dumps(value, ensure_ascii=False, default=str)


def json_or_text(value: object) -> Any:
    """Parses a string as JSON. If it is not valid JSON, or not a string, it is returned unchanged."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _text_or_empty(value: object) -> str:
    return "" if value is None else str(value)


def _serialise(part: Part) -> dict[str, Any]:
    inner = {"content": list(map(_serialise, part.content))} if isinstance(part, ToolResult) else {}
    return {"type": part.type, **vars(part), **inner}
