"""Converts texts and chat messages to the blocks that a page displays."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from amicus.app.web.page_data.markdown import Nodes, markdown_of
from amicus.messages.model import Image, Message, Other, Part, ToolCall, ToolResult, exchanges
from amicus.messages.transcript import body, signature, unescaped
from amicus.verdict import optional_field


class Mark(BaseModel):
    """A highlighted range of a piece's text.

    `key` identifies the finding. `kind` is `passage` for the source passage that the finding cites.
    """

    start: int
    end: int
    key: str
    kind: Literal["fault", "doubt", "fine", "passage"]
    title: str


class Piece(BaseModel):
    """One part of a message. For an image, `text` is its URL. A tool call has its `result`."""

    kind: Literal["text", "data", "thinking", "refusal", "image", "call", "result"]
    text: str = ""
    markdown: Nodes | None = optional_field()
    marks: list[Mark] = optional_field([])
    result: "ToolOutput | None" = optional_field()


class ToolOutput(BaseModel):
    """What a tool call returned. `step` is the number of the message that holds it."""

    pieces: list[Piece]
    error: bool
    step: int | None = None


class PageBlock(BaseModel):
    """One text or message on a page.

    `step` is its number within the output, and `part` names its turn or passage.
    """

    title: str
    pieces: list[Piece]
    role: str = ""
    step: int | None = None
    part: str = ""
    is_output: bool = False


def text_piece(text: str) -> Piece:
    """Builds the piece for a text, with its Markdown parsed."""
    return Piece(kind="text", text=text, markdown=markdown_of(text))


class ConversationBlocks:
    """A block for each message of a conversation.

    A tool result is shown with its call, which leaves the result's own block empty. Messages are numbered
    from `first_step` on. `message_pieces` lists each message's pieces before any were moved.
    """

    def __init__(self, messages: Sequence[Message], first_step: int | None = None) -> None:
        found = exchanges(messages)
        answered = {id(each.result): id(each.call) for each in found if each.result}
        calls: dict[int, Piece] = {}
        self.blocks: list[PageBlock] = []
        self.message_pieces: list[list[Piece]] = []
        for at, message in enumerate(messages):
            step = at - first_step + 1 if first_step is not None and at >= first_step else None
            title = message.role.capitalize() + f" ({message.name})" * bool(message.name)
            self.blocks.append(block := PageBlock(title=title, pieces=[], role=message.role, step=step))
            self.message_pieces.append(message_pieces := [])
            for part in message.parts:
                if isinstance(part, ToolResult):
                    result = ToolOutput(pieces=list(_returned(part)), error=part.error, step=step)
                    message_pieces += result.pieces
                    if id(part) in answered:
                        calls[answered[id(part)]].result = result
                    else:
                        block.pieces.append(Piece(kind="result", text=part.name, result=result))
                else:
                    calls[id(part)] = piece = _piece(part)
                    message_pieces.append(piece)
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
    """Yields the pieces of a tool result. Its text is shown as data, and never as Markdown."""
    for part in result.content:
        if isinstance(part, Image):
            yield _piece(part)
        else:
            yield Piece(kind="data", text=unescaped(body(Message("", [part]))))
