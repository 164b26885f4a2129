"""Lays out an item for display: its input, context and outputs, with the findings highlighted."""

from pydantic import BaseModel

from amicus.agent.tasks.turns import turn_bounds, turns_of
from amicus.app.web.page_data.blocks import ConversationBlocks, PageBlock, Piece, text_piece
from amicus.app.web.page_data.highlights import Highlighter
from amicus.item import Item, Row
from amicus.messages.model import as_json
from amicus.pair import Lineup
from amicus.verdict import Verdict


class Side(BaseModel):
    """The blocks of one output. `name` is empty for an item, and names the side in a pair or list."""

    name: str
    blocks: list[PageBlock]


class ItemLayout(BaseModel):
    """The blocks of an item's sources (input, context and reference) and of each of its outputs."""

    sources: list[PageBlock]
    sides: list[Side]


def authors_of(row: Row) -> dict[str, str]:
    """Returns the system that wrote each output, where the row names it."""
    if isinstance(row, Lineup):
        return row.systems
    named = {side: getattr(row, f"system_{side}".rstrip("_"), None) for side in row.sides()}
    return {side: system for side, system in named.items() if system}


def lay_out(row: Row, verdict: Verdict | None = None) -> ItemLayout:
    """Lays out a row as the judge saw it, and highlights the verdict's findings.

    A finding's key has the form `PART/EVIDENCE_INDEX.FINDING_INDEX`.
    """
    passages = {field: list(map(text_piece, row.texts(field))) for field in ("context", "reference")}
    input_count, items = len(row.input_messages), row.sides()
    conversations = {name: _conversation(item) for name, item in items.items()}
    # In an item, a result in the output may answer a call in the input.
    sides, shared = [], conversations.get("") or ConversationBlocks(row.input_messages)
    for name, item in items.items():
        conversation = conversations[name]
        sides.append(
            Side(name=name, blocks=[block for block in conversation.blocks[input_count:] if block.pieces])
        )
        if verdict:
            _highlight(
                item,
                name,
                verdict,
                [*shared.message_pieces[:input_count], *conversation.message_pieces[input_count:]],
                passages,
            )
    inputs = [block for block in shared.blocks[:input_count] if block.pieces]
    given = _source_blocks(row, passages)
    if isinstance(row.input, list):
        return ItemLayout(sources=[*given, *inputs], sides=sides)
    return ItemLayout(
        sources=[*(PageBlock(title="Input", pieces=b.pieces) for b in inputs), *given], sides=sides
    )


def _conversation(item: Item) -> ConversationBlocks:
    input_count = len(item.input_messages)
    conversation = ConversationBlocks(item.messages, input_count if isinstance(item.output, list) else None)
    for block in conversation.blocks[input_count:]:
        block.is_output = True
    if isinstance(item.output, str):
        conversation.blocks[-1].title = "Output"
    if len(bounds := turn_bounds(item)) > 1 or isinstance(item.input, list):
        start = 0
        for number, (_, end) in enumerate(bounds, 1):
            for block in conversation.blocks[start:end]:
                block.part = "" if block.role == "system" else f"turn {number}"
            start = end
    return conversation


def _source_blocks(row: Row, passages: dict[str, list[Piece]]) -> list[PageBlock]:
    blocks = [
        PageBlock(
            title=field.title() + f" {number}" * (len(pieces) > 1),
            pieces=[piece],
            part=f"passage {number}" * (field == "context"),
        )
        for field, pieces in passages.items()
        for number, piece in enumerate(pieces, 1)
    ]
    if row.user_goal:
        blocks.append(PageBlock(title="The user's goal", pieces=[text_piece(row.user_goal)]))
    if names := [file.name + "/" * file.is_folder for file in row.attached]:
        blocks.append(PageBlock(title="Files", pieces=[Piece(kind="data", text="\n".join(names))]))
    tools = [Piece(kind="data", text=as_json(tool)) for tool in row.offered_tools]
    return blocks + [PageBlock(title="Tools on offer", pieces=tools, role="tools")] * bool(tools)


def _highlight(
    item: Item,
    side: str,
    verdict: Verdict,
    message_pieces: list[list[Piece]],
    passages: dict[str, list[Piece]],
) -> None:
    graded = {"": (item, verdict.evidence)}
    if any(part.evidence for part in verdict.parts.values()):
        turns = turns_of(item)
        graded |= {name: (turns.get(name, item), part.evidence) for name, part in verdict.parts.items()}
    for name, (subject, evidence) in graded.items():
        highlighter = Highlighter(subject, message_pieces, passages)
        for number, result in enumerate(evidence):
            if (result.side or "") == side:
                highlighter.highlight(result, f"{name}/{number}")
