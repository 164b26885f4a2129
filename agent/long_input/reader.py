"""Implements the tools `read_item` and `search_item`, with which the judge reads a long item."""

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
# In a range of sections: the tokens of a turn, those of a passage or result, and the quotes under a turn.
_TURN_TOKENS, _RESULT_TOKENS, _QUOTES = 400, 30, 4
_HEADING = 70
# In tokens. It is small enough for any context, so a page keeps its number if the budget shrinks.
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


class SectionReader:
    """Answers `read_item` and `search_item` within a budget of tokens, which must hold at least a page."""

    def __init__(self, index: SearchIndex) -> None:
        self._index, self.kinds = index, by_kind(index.sections)
        self._default_kind = next(kind for kind in ("step", "passage", "output") if kind in self.kinds)
        self._pages: dict[Section, list[int]] = {}

    @property
    def definitions(self) -> dict[str, dict[str, Any]]:
        """The two tools as OpenAI functions."""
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

    def read(self, arguments: ReadArguments, budget: int) -> Excerpt:
        """Returns pages of one section, or several sections in brief. Raises `ValueError` for a bad range."""
        kind = arguments.part or self._default_kind
        if not (sections := self.kinds.get(kind)):
            raise ValueError(f"part must be one of: {', '.join(self.kinds)}")
        if not (chosen := sections[arguments.first - 1 : arguments.last or arguments.first]):
            raise ValueError(f"{kind} goes from 1 to {len(sections)}, and last cannot be before first")
        return (
            self._range(chosen, budget) if chosen[1:] else self._pages_from(chosen[0], arguments.page, budget)
        )

    def search(self, arguments: SearchArguments, budget: int) -> Excerpt:
        """Returns the chunks that hold the text, or else those that share its words."""
        if hits := self._index.exactly(arguments.text):
            kinds = by_kind(dict.fromkeys(hit.section for hit in hits))
            places = "; ".join(f"{kind} {ranges(s.number for s in found)}" for kind, found in kinds.items())
            heading = Excerpt(f"Hits: {len(hits):,}, in {places}.")
        elif hits := self._index.roughly(arguments.text):
            heading = Excerpt("That exact text is nowhere in the item. The closest by its words:")
        else:
            return Excerpt("Neither that text nor any of its words is in the item.")
        excerpts, budget = [], budget - heading.tokens - _HEADING // 2
        for hit in hits[arguments.skip : arguments.skip + _MOST_HITS]:
            starts = self._page_starts(hit.section)
            excerpt = quote(hit, "", f", page {bisect_right(starts, hit.start)}" * (len(starts) > 1))
            if (budget := budget - excerpt.tokens) < 0:
                break
            excerpts.append(excerpt)
        done = arguments.skip + len(excerpts)
        return Excerpt.joined(
            [heading, *excerpts, Excerpt(f"For more, give skip={done}." * (done < len(hits)))]
        )

    def _pages_from(self, section: Section, first: int, budget: int) -> Excerpt:
        """Returns as many pages as fit, and at least one."""
        starts = self._page_starts(section)
        if first > len(starts):
            raise ValueError(f"the last page of {section.name} is {len(starts)}")
        bounds, last = [*starts, len(section.text)], first - 1
        for start, end in pairwise(bounds[last:]):
            budget -= tokens(section.text[start:end]) + 1
            if budget < _HEADING and last >= first:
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

    def _range(self, sections: Sequence[Section], budget: int) -> Excerpt:
        """Returns as many sections as fit in brief, each above its sources. Spare tokens lengthen them."""
        left = budget - _HEADING
        budgets: dict[Section, int] = {}
        quotes: dict[Section, list[Excerpt]] = {}
        quoted: set[SectionSpan] = set()
        for section in sections:
            matters = section.is_said or section.failed or section.tokens < 3 * _RESULT_TOKENS
            size = min(_TURN_TOKENS if matters else _RESULT_TOKENS, budget // 3)
            sources = [
                piece
                for piece in self._index.sources(section)[:_QUOTES]
                if piece not in quoted and budgets.get(piece.section, -1) < piece.section.tokens
            ]
            under = [quote(piece) for piece in sources]
            own = line(section, size, self._index.new_values(section)).tokens
            while not budgets and under and own + sum(excerpt.tokens for excerpt in under) > left:
                under.pop()
            if (cost := own + sum(excerpt.tokens for excerpt in under)) > left and budgets:
                break
            budgets[section], quotes[section], left = size, under, left - cost
            quoted.update(sources)
        if 1 < len(budgets) < len(sections) and sections[len(budgets) - 1].role == "tool":
            # A tool's result is shown together with the writer's next step.
            budgets.popitem()
        more = fair_share((max(section.tokens - size, 0) for section, size in budgets.items()), left)
        while True:
            excerpts = [
                Excerpt.joined(
                    [line(section, size + more, self._index.new_values(section)), *quotes[section]]
                )
                for section, size in budgets.items()
            ]
            # Line breaks and rounding make a text larger as a line.
            if not more or Excerpt.joined(excerpts).tokens <= budget - _HEADING:
                break
            more = more * 3 // 4
        if rest := sections[len(budgets) :]:
            excerpts.append(
                Excerpt(f"No room for more. Go on with first={rest[0].number}, last={rest[-1].number}.")
            )
        return Excerpt.joined(excerpts)
