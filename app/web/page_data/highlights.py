"""Maps the spans of tools' findings to highlighted ranges in the pieces of a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from amicus.app.web.page_data.blocks import Mark, Piece
from amicus.evidence import Evidence, Span
from amicus.item import Item


class Highlighter:
    """Highlights findings in the pieces of one item.

    A span's offsets refer to one of `item.texts`, so each piece is first located in that text.
    `message_pieces` has the pieces of each message, and `passages` those of the context and the reference.
    """

    def __init__(
        self, item: Item, message_pieces: Sequence[Sequence[Piece]], passages: Mapping[str, Sequence[Piece]]
    ) -> None:
        self._item, self._passages = item, passages
        input_count = len(item.input_messages)
        self._input_pieces = message_pieces[:input_count]
        self._output_pieces = message_pieces[input_count : len(item.messages)]
        self._offsets: dict[str, list[tuple[str, list[tuple[Piece, int]]]]] = {}

    def highlight(self, evidence: Evidence, key: str) -> None:
        """Highlights each finding of `evidence`, under the key `KEY.FINDING_INDEX`."""
        for number, finding in enumerate(evidence.findings):
            kind: Literal["fault", "doubt", "fine"] = (
                "fault" if finding.fault else "doubt" if finding.doubt else "fine"
            )
            own = Mark(
                start=0, end=0, key=f"{key}.{number}", kind=kind, title=f"{evidence.tool}: {finding.note}"
            )
            self._add_mark(own, finding)
            if finding.passage:
                self._add_mark(own.model_copy(update={"kind": "passage"}), finding.passage)

    def _add_mark(self, mark: Mark, span: Span) -> None:
        if span.field not in self._offsets:
            texts = self._texts(span.field)
            self._offsets[span.field] = [(text, list(_locate(text, pieces))) for text, pieces in texts]
        for text, offsets in self._offsets[span.field][span.index :][:1]:
            first, last = _bounds(span, text)
            for piece, at in offsets:
                start, end = max(first - at, 0), min(last - at, len(piece.text))
                if start < end:
                    piece.marks.append(mark.model_copy(update={"start": start, "end": end}))

    def _texts(self, field: str) -> Iterable[tuple[str, Iterable[Piece]]]:
        """Returns each text of the field, with the pieces that it may contain."""
        item, made_of = self._item, list[Sequence[Piece]]()
        match field:
            case "input":
                made_of = [[p for pieces in self._input_pieces for p in pieces if p.kind != "thinking"]]
            case "steps":
                made_of = [[p for p in pieces if p.kind != "thinking"] for pieces in self._output_pieces]
            case "thinking":
                made_of = [
                    [p] for pieces in self._output_pieces for p in pieces if p.kind == "thinking" and p.text
                ]
            case "output":
                messages = zip(item.output_messages, self._output_pieces, strict=True)
                answers = [
                    pieces for message, pieces in messages if message.role == "assistant" and message.text
                ]
                made_of = [[p for p in last if p.kind not in ("thinking", "call")] for last in answers[-1:]]
            case "context" | "reference":
                made_of = [[piece] for piece in self._passages[field]]
        return zip(item.texts(field) if made_of else [], made_of, strict=False)


def _bounds(span: Span, text: str) -> tuple[int, int]:
    """Returns a span's offsets. Without any, it covers the first match of its text, or its whole step."""
    if span.start is not None and span.end is not None:
        return span.start, span.end
    if span.text and (at := text.find(span.text)) >= 0:
        return at, at + len(span.text)
    return 0, len(text) * (span.field == "steps")


def _locate(text: str, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, int]]:
    """Yields each piece with its offset. It searches backwards, as a heading may repeat the words."""
    end = len(text)
    for piece in reversed(list(pieces)):
        if piece.text and (at := text.rfind(piece.text, 0, end)) >= 0:
            yield piece, at
            end = at
