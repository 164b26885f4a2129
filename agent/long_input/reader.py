"""What the two tools answer: pages of one section, a stretch of several, or the places of a text."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from amicus.agent.long_input.excerpts import Excerpt, by_kind, fair_share, line, quote, ranges
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section, SectionSpan, tokens
from amicus.tools.argument_schemas import parameters_of

READ, SEARCH = "read_item", "search_item"
# In a stretch, the tokens of a turn and of something that was looked up, and the quotes under a turn.
_SAID, _GIVEN, _QUOTES = 400, 30, 4
_HEADING = 70
# Small enough for any context, so that a page keeps its number if the room shrinks.
_PAGE = 300
_MOST_HITS = 20
_NOTES = "What the last results showed that matters, with numbers of steps. Brief."


class ReadArguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    part: str = ""
    first: int = Field(1, ge=1, description="Its number.")
    last: int | None = Field(None, ge=1, description="For a stretch, from first to last.")
    page: int = Field(1, ge=1, description="Where to begin in a single long one.")
    notes: str = Field("", description=_NOTES)


class SearchArguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(min_length=1, max_length=400, description="An exact text, or else a few words.")
    skip: int = Field(0, ge=0, description="Hits to pass over.")
    notes: str = Field("", description=_NOTES)


class ItemReader:
    """Each answer fits the room that it is given, if that holds a page."""

    def __init__(self, index: SearchIndex) -> None:
        self._index, self.kinds = index, by_kind(index.sections)
        self._usual = next(kind for kind in ("step", "passage", "output") if kind in self.kinds)
        self._pages: dict[Section, list[int]] = {}

    @property
    def definitions(self) -> dict[str, dict[str, Any]]:
        read = parameters_of(ReadArguments)
        read["properties"]["part"] = {"type": "string", "enum": list(self.kinds)}
        tools = {
            READ: ("Reads one numbered part of the item in full, or a stretch of them in brief.", read),
            SEARCH: ("Finds text anywhere in the item.", parameters_of(SearchArguments)),
        }
        return {
            name: {"type": "function", "function": {"name": name, "description": does, "parameters": schema}}
            for name, (does, schema) in tools.items()
        }

    def read(self, asked: ReadArguments, room: int) -> Excerpt:
        """Raises `ValueError` for a part that the item lacks."""
        kind = asked.part or self._usual
        if not (sections := self.kinds.get(kind)):
            raise ValueError(f"part must be one of: {', '.join(self.kinds)}")
        if not (chosen := sections[asked.first - 1 : asked.last or asked.first]):
            raise ValueError(f"{kind} goes from 1 to {len(sections)}, and last cannot be before first")
        return self._stretch(chosen, room) if chosen[1:] else self._pages_from(chosen[0], asked.page, room)

    def search(self, asked: SearchArguments, room: int) -> Excerpt:
        if hits := self._index.exactly(asked.text):
            kinds = by_kind(dict.fromkeys(hit.section for hit in hits))
            places = "; ".join(f"{kind} {ranges(s.number for s in found)}" for kind, found in kinds.items())
            heading = Excerpt(f"Hits: {len(hits):,}, in {places}.")
        elif hits := self._index.roughly(asked.text):
            heading = Excerpt("That exact text is nowhere in the item. The closest by its words:")
        else:
            return Excerpt("Neither that text nor any of its words is in the item.")
        views, room = [], room - heading.tokens - _HEADING // 2
        for hit in hits[asked.skip : asked.skip + _MOST_HITS]:
            starts = self._page_starts(hit.section)
            view = quote(hit, "", f", page {bisect_right(starts, hit.start)}" * (len(starts) > 1))
            if (room := room - view.tokens) < 0:
                break
            views.append(view)
        done = asked.skip + len(views)
        return Excerpt.joined([heading, *views, Excerpt(f"For more, give skip={done}." * (done < len(hits)))])

    def _pages_from(self, section: Section, first: int, room: int) -> Excerpt:
        """As many as fit, and at least one."""
        starts = self._page_starts(section)
        if first > len(starts):
            raise ValueError(f"the last page of {section.name} is {len(starts)}")
        bounds, last = [*starts, len(section.text)], first - 1
        for start, end in pairwise(bounds[last:]):
            room -= tokens(section.text[start:end]) + 1
            if room < _HEADING and last >= first:
                break
            last += 1
        shown = SectionSpan(section, bounds[first - 1], bounds[last])
        more = f" (go on with page={last + 1})" * (last < len(starts))
        return Excerpt(f"{section.name}, pages {first}-{last} of {len(starts)}{more}:\n{shown.text}", [shown])

    def _page_starts(self, section: Section) -> list[int]:
        if section not in self._pages:
            starts, filled = [0], 0
            for piece in section.pieces:
                size = tokens(piece.text)
                if filled and filled + size > _PAGE:
                    starts.append(piece.start)
                    filled = 0
                filled += size
            self._pages[section] = starts
        return self._pages[section]

    def _stretch(self, sections: Sequence[Section], room: int) -> Excerpt:
        """As many as fit in brief, each turn above its sources. Room that is left makes them fuller."""
        left = room - _HEADING
        rooms: dict[Section, int] = {}
        quotes: dict[Section, list[Excerpt]] = {}
        quoted: set[SectionSpan] = set()
        for section in sections:
            matters = section.is_said or section.failed or section.tokens < 3 * _GIVEN
            size = min(_SAID if matters else _GIVEN, room // 3)
            sources = [
                piece
                for piece in self._index.sources(section)[:_QUOTES]
                if piece not in quoted and rooms.get(piece.section, -1) < piece.section.tokens
            ]
            under = [quote(piece) for piece in sources]
            own = line(section, size, self._index.new_values(section)).tokens
            while not rooms and under and own + sum(view.tokens for view in under) > left:
                under.pop()
            if (cost := own + sum(view.tokens for view in under)) > left and rooms:
                break
            rooms[section], quotes[section], left = size, under, left - cost
            quoted.update(sources)
        if 1 < len(rooms) < len(sections) and sections[len(rooms) - 1].role == "tool":
            # A result belongs with what the writer made of it.
            rooms.popitem()
        more = fair_share((max(section.tokens - size, 0) for section, size in rooms.items()), left)
        while True:
            views = [
                Excerpt.joined(
                    [line(section, size + more, self._index.new_values(section)), *quotes[section]]
                )
                for section, size in rooms.items()
            ]
            # Line breaks and rounding make a text larger as a line.
            if not more or Excerpt.joined(views).tokens <= room - _HEADING:
                break
            more = more * 3 // 4
        if rest := sections[len(rooms) :]:
            views.append(
                Excerpt(f"No room for more. Go on with first={rest[0].number}, last={rest[-1].number}.")
            )
        return Excerpt.joined(views)
