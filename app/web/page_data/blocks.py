"""Texts and messages as the blocks that a page shows."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from amicus.app.web.page_data.markdown import Nodes, markdown_of
from amicus.messages.model import Image, Message, Other, Part, ToolCall, ToolResult, exchanges
from amicus.messages.transcript import body, signature, unescaped
from amicus.verdict import optional_field


class Mark(BaseModel):
    """Where a finding lies in a piece. `key` is the finding's, and `kind` is `passage` for its source."""

    start: int
    end: int
    key: str
    kind: Literal["fault", "doubt", "fine", "passage"]
    title: str


class Piece(BaseModel):
    """A part of a message. An image's `text` is its address, and a call has its `result`."""

    kind: Literal["text", "data", "thinking", "refusal", "image", "call", "result"]
    text: str = ""
    markdown: Nodes | None = optional_field()
    marks: list[Mark] = optional_field([])
    result: "ToolOutput | None" = optional_field()


class ToolOutput(BaseModel):
    """What a tool returned. `step` is the number of the message that brought it."""

    pieces: list[Piece]
    error: bool
    step: int | None = None


class PageBlock(BaseModel):
    """A text or a message. `step` counts within the output, and `part` names its turn or passage."""

    title: str
    pieces: list[Piece]
    role: str = ""
    step: int | None = None
    part: str = ""
    is_output: bool = False


def text_piece(text: str) -> Piece:
    return Piece(kind="text", text=text, markdown=markdown_of(text))


class ConversationBlocks:
    """A block for each message. A result moves to its call, which leaves its own block empty.

    The messages from `first_step` on are numbered. `held` has the pieces that each message came with.
    """

    def __init__(self, messages: Sequence[Message], first_step: int | None = None) -> None:
        found = exchanges(messages)
        answered = {id(each.result): id(each.call) for each in found if each.result}
        calls: dict[int, Piece] = {}
        self.blocks: list[PageBlock] = []
        self.held: list[list[Piece]] = []
        for at, message in enumerate(messages):
            step = at - first_step + 1 if first_step is not None and at >= first_step else None
            title = message.role.capitalize() + f" ({message.name})" * bool(message.name)
            self.blocks.append(block := PageBlock(title=title, pieces=[], role=message.role, step=step))
            self.held.append(held := [])
            for part in message.parts:
                if isinstance(part, ToolResult):
                    result = ToolOutput(pieces=list(_returned(part)), error=part.error, step=step)
                    held += result.pieces
                    if id(part) in answered:
                        calls[answered[id(part)]].result = result
                    else:
                        block.pieces.append(Piece(kind="result", text=part.name, result=result))
                else:
                    calls[id(part)] = piece = _piece(part)
                    held.append(piece)
                    block.pieces.append(piece)
            if not message.parts:
                block.pieces.append(Piece(kind="text"))


def _piece(part: Part) -> Piece:
    match part:
        case ToolCall():
            return Piece(kind="call", text=signature(part))
        case Image(url):
            return Piece(kind="image", text=url)
        case Other() | ToolResult():
            return Piece(kind="data", text=body(Message("", [part])))
    return Piece(kind=part.type, text=part.text, markdown=markdown_of(part.text))


def _returned(result: ToolResult) -> Iterator[Piece]:
    """A tool's text is data, whatever it looks like."""
    for part in result.content:
        if isinstance(part, Image):
            yield _piece(part)
        else:
            yield Piece(kind="data", text=unescaped(body(Message("", [part]))))
