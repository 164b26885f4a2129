"""Lays a row out for a page: what it was written from, and each output, with the findings marked."""

from pydantic import BaseModel

from amicus.agent.tasks.turns import turn_bounds, turns_of
from amicus.app.web.page_data.blocks import ConversationBlocks, PageBlock, Piece, text_piece
from amicus.app.web.page_data.highlights import Highlighter
from amicus.item import Item, Row
from amicus.messages.model import as_json
from amicus.pair import Lineup
from amicus.verdict import Verdict


class Side(BaseModel):
    """One output. An item's has no name."""

    name: str
    blocks: list[PageBlock]


class ItemLayout(BaseModel):
    sources: list[PageBlock]
    sides: list[Side]


def authors_of(row: Row) -> dict[str, str]:
    """The system that wrote each side, where the row names it."""
    if isinstance(row, Lineup):
        return row.systems
    named = {side: getattr(row, f"system_{side}".rstrip("_"), None) for side in row.sides()}
    return {side: system for side, system in named.items() if system}


def lay_out(row: Row, verdict: Verdict | None = None) -> ItemLayout:
    """`row` is as it was graded. A finding's key is its part's name, `/`, its result's number and its own."""
    passages = {field: list(map(text_piece, row.texts(field))) for field in ("context", "reference")}
    asked, items = len(row.input_messages), row.sides()
    talks = {name: _talk(item) for name, item in items.items()}
    # In an item, a result in the output may answer a call in the input.
    sides, shared = [], talks.get("") or ConversationBlocks(row.input_messages)
    for name, item in items.items():
        talk = talks[name]
        sides.append(Side(name=name, blocks=[block for block in talk.blocks[asked:] if block.pieces]))
        if verdict:
            _mark(item, name, verdict, [*shared.held[:asked], *talk.held[asked:]], passages)
    inputs = [block for block in shared.blocks[:asked] if block.pieces]
    given = _given(row, passages)
    if isinstance(row.input, list):
        return ItemLayout(sources=[*given, *inputs], sides=sides)
    return ItemLayout(
        sources=[*(PageBlock(title="Input", pieces=b.pieces) for b in inputs), *given], sides=sides
    )


def _talk(item: Item) -> ConversationBlocks:
    asked = len(item.input_messages)
    talk = ConversationBlocks(item.messages, asked if isinstance(item.output, list) else None)
    for block in talk.blocks[asked:]:
        block.is_output = True
    if isinstance(item.output, str):
        talk.blocks[-1].title = "Output"
    if len(bounds := turn_bounds(item)) > 1 or isinstance(item.input, list):
        start = 0
        for number, (_, end) in enumerate(bounds, 1):
            for block in talk.blocks[start:end]:
                block.part = "" if block.role == "system" else f"turn {number}"
            start = end
    return talk


def _given(row: Row, passages: dict[str, list[Piece]]) -> list[PageBlock]:
    blocks = [
        PageBlock(
            title=field.title() + f" {number}" * (len(pieces) > 1),
            pieces=[piece],
            part=f"passage {number}" * (field == "context"),
        )
        for field, pieces in passages.items()
        for number, piece in enumerate(pieces, 1)
    ]
    tools = [Piece(kind="data", text=as_json(tool)) for tool in row.offered_tools]
    return blocks + [PageBlock(title="Tools on offer", pieces=tools, role="tools")] * bool(tools)


def _mark(
    item: Item, side: str, verdict: Verdict, held: list[list[Piece]], passages: dict[str, list[Piece]]
) -> None:
    graded = {"": (item, verdict.evidence)}
    if any(part.evidence for part in verdict.parts.values()):
        turns = turns_of(item)
        graded |= {name: (turns.get(name, item), part.evidence) for name, part in verdict.parts.items()}
    for name, (subject, evidence) in graded.items():
        marker = Highlighter(subject, held, passages)
        for number, result in enumerate(evidence):
            if (result.side or "") == side:
                marker.mark(result, f"{name}/{number}")
