"""The judge's tools with the two that read the item, whose answers share the room of one round."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from amicus.agent.long_input.excerpts import Excerpt, abridged
from amicus.agent.long_input.reader import READ, SEARCH, ItemReader, ReadArguments, SearchArguments
from amicus.agent.long_input.sections import Section, SectionSpan
from amicus.agent.toolbox import Tools
from amicus.agent.trace import Trace
from amicus.errors import invalid
from amicus.events import Call, ToolAnswered, ToolCalled
from amicus.evidence import Evidence
from amicus.item import digest

NO_ROOM = "There was no room for this result. Ask again, with fewer calls at once."
_LEAST_ANSWER = 250


class LongInputTools:
    """A `Tools`. It keeps count of what the judge has really been shown."""

    def __init__(self, reader: ItemReader, others: Tools, trace: Trace) -> None:
        self._reader, self._others, self._trace = reader, others, trace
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

    def share_out(self, calls: Sequence[Call], room: int) -> None:
        """Answers a round's calls in order. What one leaves of its share goes to the next."""
        self._answers, self._share = {}, room // max(len(calls), 1)
        own = [call for call in calls if call.name in (READ, SEARCH)]
        room = self._share * len(own)
        for done, call in enumerate(own):
            view = self._answer(call, max(room // (len(own) - done), _LEAST_ANSWER))
            view = view if view.tokens <= room else Excerpt(NO_ROOM)
            self._answers.setdefault(_key(call), view)
            room -= view.tokens

    def answer_to(self, call: Call) -> Excerpt | None:
        """For a call of this round that reads or searches."""
        return self._answers.get(_key(call))

    async def report(self, call: Call, brief: bool) -> str:
        if call.name not in (READ, SEARCH):
            return abridged(await self._others.report(call, brief), self._share)
        view, key = self.answer_to(call) or Excerpt(NO_ROOM), _key(call)
        if key not in self._made and key not in self._trace.results:
            # The text itself is in the next prompt.
            result = Evidence(tool=call.name, note=f"About {view.tokens:,} tokens of the item.")
            self._trace.emit(ToolCalled(key=key, call=call))
            self._trace.emit(ToolAnswered(key=key, tool=call.name, evidence=result, seconds=0))
        self._made.add(key)
        return view.text

    def sent(self, outline: Excerpt, results: Iterable[str]) -> None:
        """Records a prompt that the judge answered. An answer that gave way unseen does not count."""
        text = "\n".join(results)
        for view in (outline, *(view for view in self._answers.values() if view.text in text)):
            for part in view.shown:
                self._seen[part.section].add((part.start, part.end))

    def seen(self, section: Section, coming: Iterable[SectionSpan] = ()) -> int:
        """How many of its characters were shown, or are about to be."""
        total = reached = 0
        for start, end in sorted([*self._seen.get(section, ()), *((p.start, p.end) for p in coming)]):
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return total

    def unread(self, sections: Iterable[Section]) -> list[Section]:
        """Those that the judge will not have seen whole once it has this round's answers."""
        coming = defaultdict(list)
        for part in (part for view in self._answers.values() for part in view.shown):
            coming[part.section].append(part)
        return [s for s in sections if self.seen(s, coming.get(s, ())) < len(s.text)]

    def _answer(self, call: Call, room: int) -> Excerpt:
        try:
            if isinstance(call.arguments, str):
                raise ValueError("the arguments must be a JSON object")
            given = {name: value for name, value in call.arguments.items() if value not in (None, "")}
            if call.name == READ:
                return self._reader.read(ReadArguments.model_validate(given), room)
            return self._reader.search(SearchArguments.model_validate(given), room)
        except ValidationError as error:
            return Excerpt(f"{call.name} failed: {invalid('bad arguments', error)}")
        except ValueError as error:
            return Excerpt(f"{call.name} failed: {error}")


def _key(call: Call) -> str:
    return digest(call.name, call.arguments)
