"""Puts tools' findings on the pieces of a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from amicus.app.web.page_data.blocks import Mark, Piece
from amicus.evidence import Evidence, Span
from amicus.item import Item


class Highlighter:
    """A span counts into one of `item.texts`, in which the pieces that it is made of are found again.

    `held` has the pieces of each of the item's messages, and `passages` those of its context and reference.
    """

    def __init__(
        self, item: Item, held: Sequence[Sequence[Piece]], passages: Mapping[str, Sequence[Piece]]
    ) -> None:
        self._item, self._passages = item, passages
        asked = len(item.input_messages)
        self._asked, self._written = held[:asked], held[asked : len(item.messages)]
        self._places: dict[str, list[tuple[str, list[tuple[Piece, int]]]]] = {}

    def mark(self, evidence: Evidence, key: str) -> None:
        """A finding's key is `key`, a dot and its number."""
        for number, finding in enumerate(evidence.findings):
            kind: Literal["fault", "doubt", "fine"] = (
                "fault" if finding.fault else "doubt" if finding.doubt else "fine"
            )
            own = Mark(
                start=0, end=0, key=f"{key}.{number}", kind=kind, title=f"{evidence.tool}: {finding.note}"
            )
            self._put(own, finding)
            if finding.passage:
                self._put(own.model_copy(update={"kind": "passage"}), finding.passage)

    def _put(self, mark: Mark, span: Span) -> None:
        if span.field not in self._places:
            texts = self._texts(span.field)
            self._places[span.field] = [(text, list(_found(text, pieces))) for text, pieces in texts]
        for text, places in self._places[span.field][span.index :][:1]:
            first, last = _bounds(span, text)
            for piece, at in places:
                start, end = max(first - at, 0), min(last - at, len(piece.text))
                if start < end:
                    piece.marks.append(mark.model_copy(update={"start": start, "end": end}))

    def _texts(self, field: str) -> Iterable[tuple[str, Iterable[Piece]]]:
        """Each text of the field, with the pieces that may be in it."""
        item, made_of = self._item, list[Sequence[Piece]]()
        match field:
            case "input":
                made_of = [[p for pieces in self._asked for p in pieces if p.kind != "thinking"]]
            case "steps":
                made_of = [[p for p in pieces if p.kind != "thinking"] for pieces in self._written]
            case "thinking":
                made_of = [[p] for pieces in self._written for p in pieces if p.kind == "thinking" and p.text]
            case "output":
                spoke = zip(item.output_messages, self._written, strict=True)
                answers = [
                    pieces for message, pieces in spoke if message.role == "assistant" and message.text
                ]
                made_of = [[p for p in last if p.kind not in ("thinking", "call")] for last in answers[-1:]]
            case "context" | "reference":
                made_of = [[piece] for piece in self._passages[field]]
        return zip(item.texts(field) if made_of else [], made_of, strict=False)


def _bounds(span: Span, text: str) -> tuple[int, int]:
    """A span without offsets is its words, wherever they first stand, or else its whole step."""
    if span.start is not None and span.end is not None:
        return span.start, span.end
    if span.text and (at := text.find(span.text)) >= 0:
        return at, at + len(span.text)
    return 0, len(text) * (span.field == "steps")


def _found(text: str, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, int]]:
    """From the end, since a heading comes before its message and may hold the same words."""
    end = len(text)
    for piece in reversed(list(pieces)):
        if piece.text and (at := text.rfind(piece.text, 0, end)) >= 0:
            yield piece, at
            end = at
