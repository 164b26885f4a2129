"""Adds `read_item` and `search_item` to the judge's tools, and tracks what the judge has seen."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from amicus.agent.long_input.excerpts import Excerpt, abridged, ranges
from amicus.agent.long_input.reader import READ, SEARCH, ReadArguments, SearchArguments, SectionReader
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section, SectionSpan
from amicus.agent.toolbox import Tools, validated
from amicus.agent.trace import Trace
from amicus.events import Call, ToolAnswered, ToolCalled
from amicus.evidence import Evidence
from amicus.item import digest
from amicus.prompts.renderer import Prompts

NO_ROOM = "There was no room for this result. Ask again, with fewer calls at once."
_MIN_RESULT_TOKENS = 250


class LongInputTools(Tools):
    """The `Tools` for a long item. A round's results share one budget of tokens.

    `parts` counts the item's sections of each kind.
    """

    def __init__(self, index: SearchIndex, others: Tools, prompts: Prompts, trace: Trace) -> None:
        self.index, self._others, self._prompts, self._trace = index, others, prompts, trace
        self._reader = SectionReader(index)
        self.parts = {kind: len(sections) for kind, sections in self._reader.kinds.items()}
        self.names = [*others.names, READ, SEARCH]
        self._answers: dict[str, Excerpt] = {}
        self._made: set[str] = set()
        self._share = 0
        self._seen: dict[Section, set[tuple[int, int]]] = defaultdict(set)

    @property
    def definitions(self) -> Mapping[str, dict[str, Any]]:
        return {**self._others.definitions, **self._reader.definitions}

    @property
    def evidence(self) -> list[Evidence]:
        return self._others.evidence

    def has_answered(self, call: Call) -> bool:
        return _key(call) in self._made or self._others.has_answered(call)

    def answer_round(self, calls: Sequence[Call], budget: int) -> None:
        """Answers a round's reads and searches in order. Tokens that one leaves unused go to the next."""
        self._answers, self._share = {}, budget // max(len(calls), 1)
        own = [call for call in calls if call.name in (READ, SEARCH)]
        budget = self._share * len(own)
        for done, call in enumerate(own):
            excerpt = self._answer(call, max(budget // (len(own) - done), _MIN_RESULT_TOKENS))
            excerpt = excerpt if excerpt.tokens <= budget else Excerpt(NO_ROOM)
            self._answers.setdefault(_key(call), excerpt)
            budget -= excerpt.tokens

    def answer_to(self, call: Call) -> Excerpt | None:
        """Returns the result of a read or a search of this round, or None for any other call."""
        return self._answers.get(_key(call))

    async def report(self, call: Call, brief: bool) -> str:
        if call.name not in (READ, SEARCH):
            return abridged(await self._others.report(call, brief), self._share)
        excerpt, key = self.answer_to(call) or Excerpt(NO_ROOM), _key(call)
        if key not in self._made and key not in self._trace.results:
            # The text itself is in the next prompt.
            result = Evidence(tool=call.name, note=f"About {excerpt.tokens:,} tokens of the item.")
            self._trace.emit(ToolCalled(key=key, call=call))
            self._trace.emit(ToolAnswered(key=key, tool=call.name, evidence=result, seconds=0))
        self._made.add(key)
        return excerpt.text

    def record_shown(self, outline: Excerpt, results: Iterable[str]) -> None:
        """Records what a prompt showed. A result that was dropped before it was sent does not count."""
        text = "\n".join(results)
        for excerpt in (outline, *(excerpt for excerpt in self._answers.values() if excerpt.text in text)):
            for part in excerpt.shown:
                self._seen[part.section].add((part.start, part.end))

    def seen(self, section: Section, coming: Iterable[SectionSpan] = ()) -> int:
        """Counts the section's characters that were shown, together with those that are `coming`."""
        total = reached = 0
        for start, end in sorted([*self._seen.get(section, ()), *((p.start, p.end) for p in coming)]):
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return total

    def status(self, rounds_left: int) -> str:
        """Tells the judge how many rounds are left, and which of the writer's text it has not yet seen."""
        coming = defaultdict(list)
        for part in (part for excerpt in self._answers.values() for part in excerpt.shown):
            coming[part.section].append(part)
        graded = [section for section in self.index.sections if section.is_graded]
        unread = [s.number for s in graded if self.seen(s, coming.get(s, ())) < len(s.text)]
        return self._prompts.render(
            "outline_round", left=rounds_left, unread=ranges(unread, gap=3), is_run="step" in self.parts
        )

    def _answer(self, call: Call, budget: int) -> Excerpt:
        try:
            if call.name == READ:
                return self._reader.read(validated(call, ReadArguments), budget)
            return self._reader.search(validated(call, SearchArguments), budget)
        except ValueError as error:
            return Excerpt(f"{call.name} failed: {error}")


def _key(call: Call) -> str:
    return digest(call.name, call.arguments)
