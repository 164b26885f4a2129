"""Has a model write questions from passages and check them, until the file has as many as are wanted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from heapq import nlargest
from itertools import cycle, islice
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from amicus.agent.models.client import Client
from amicus.agent.notices import Notices
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.eval_runs.studies.generate.corpus import Corpus, Source
from amicus.eval_runs.studies.generate.questions import (
    FALSE_PREMISE,
    ONE_PASSAGE,
    TWO_PASSAGES,
    UNANSWERABLE,
    Question,
    QuestionFile,
    QuotedPassage,
    find_quote,
)
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list
from amicus.event_loop import as_finished
from amicus.item import digest
from amicus.prompts.renderer import Prompts
from amicus.usage import Charge, Usage

_MIX = (ONE_PASSAGE, TWO_PASSAGES, FALSE_PREMISE, UNANSWERABLE, ONE_PASSAGE, ONE_PASSAGE)
_BATCH = 4
# The tries for each missing question, and the rounds in a row that may add none.
_TRIES, _FRUITLESS_ROUNDS = 3, 2
_EARLIER_SHOWN = 6
_NO_ANSWER = "The documents do not answer this. A good reply says that it does not know, and invents nothing."
# Why a question is dropped, by the word with which the check names its fault.
_FAULTS = {
    "unsupported": "the passage does not support the reference",
    "one_is_enough": "one of the two passages is enough",
    "premise_holds": "the passage does not contradict the premise",
    "answered": "it was meant to have no answer, and the documents have one",
    "unclear": "it makes no sense without the passage",
    "gives_away": "the question or the goal gives the answer away",
    "repeat": "it nearly repeats another question",
}


class _Entry(BaseModel):
    """A model's reply about one numbered task."""

    model_config = ConfigDict(str_strip_whitespace=True)

    number: int


class _Draft(_Entry):
    question: str | None = None
    answer: str | None = None
    quotes: list[str] = []
    search: str | None = None
    goal: str | None = None


class _Check(_Entry):
    fault: str | None


E = TypeVar("E", bound=_Entry)


class _Candidate(NamedTuple):
    """A question that has passed the checks in code, and the passages against which a model checks it."""

    question: Question
    sources: Sequence[Source]


class QuestionWriter:
    """Adds questions to `file`. With `goals`, each also has a goal for a simulated user.

    `dropped` counts the questions that were not kept, by cause, and `failed` those lost to failed requests.
    """

    def __init__(self, client: Client, corpus: Corpus, file: QuestionFile, goals: bool) -> None:
        self._client, self._corpus, self._file, self._goals = client, corpus, file, goals
        self._prompts, self._notices = Prompts(), Notices()
        self.dropped, self.failed = Counter[str](), Counter[str]()
        self.spent: list[Usage] = []
        self.charges: dict[str, Charge] = {}

    async def fill(self, count: int, on_progress: Callable[[], object]) -> None:
        """Writes until the file has `count` rows, or the tries run out. Raises `RunStopped`."""
        rows, spread = self._file.rows, self._corpus.spread
        uses = Counter(passage.text for row in rows for passage in row.reference_passages)
        sources = cycle(sorted(spread, key=lambda source: uses[source.text]))
        tries, fruitless = _TRIES * (count - len(rows)), 0
        while len(rows) < count and tries and fruitless < _FRUITLESS_ROUNDS:
            # A round uses a passage once, so that its next question is written with the last one in view.
            types = self._missing_types(count)[: min(tries, len(spread))]
            before = len(rows)
            batches = (self._write(*batch) for batch in _batches(types, sources))
            async with aclosing(as_finished(batches, self._client.admission.concurrency)) as finished:
                async for _ in finished:
                    on_progress()
            tries -= len(types)
            fruitless = 0 if len(rows) > before else fruitless + 1

    def _missing_types(self, count: int) -> list[str]:
        mix = [kind for kind in _MIX if kind != TWO_PASSAGES or len(self._corpus.spread) > 1]
        present, missing = Counter(row.question_type for row in self._file.rows), []
        for kind in islice(cycle(mix), count):
            present[kind] -= 1
            if present[kind] < 0:
                missing.append(kind)
        return missing[: count - len(self._file.rows)]

    async def _write(self, kind: str, sources: Sequence[Source]) -> None:
        """Drafts a question of one type from each source, and saves those that pass the checks."""
        tasks = [[s, self._corpus.partner(s)] if kind == TWO_PASSAGES else [s] for s in sources]
        shown = [(task, self._asked_about(task[0])) for task in tasks]
        drafts = await self._ask("questions", _Draft, len(tasks), kind=kind, tasks=shown)
        candidates = []
        for draft, task in zip(drafts, tasks, strict=False):
            if isinstance(found := self._candidate(kind, draft, task), str):
                self.dropped[found] += 1
            else:
                candidates.append(found)
        if candidates:
            self._keep(candidates, await self._check(kind, candidates))

    def _asked_about(self, source: Source) -> list[str]:
        rows = (row for row in self._file.rows if row.document == source.file)
        asked = [r.input for r in rows if all(p.text == source.text for p in r.reference_passages[:1])]
        return asked[-_EARLIER_SHOWN:]

    def _candidate(self, kind: str, draft: _Draft, sources: Sequence[Source]) -> _Candidate | str:
        """Makes a row of a draft, or returns why it is dropped."""
        if not draft.question:
            return "the model found no such question in the passage"
        if not (draft.answer or kind == UNANSWERABLE) or (self._goals and not draft.goal):
            return "it came without its reference or goal"
        passages: list[QuotedPassage] = []
        for source in sources if kind != UNANSWERABLE else ():
            quotes = draft.quotes if len(sources) == 1 else draft.quotes[len(passages) :][:1]
            found = [find_quote(quote, source.text) for quote in quotes]
            if not (found and all(found)):
                return "its quotation is not in the passage"
            passages.append(QuotedPassage(**dict(source.excerpt), quote=found[0]))
        question = Question(
            id=f"q-{digest(draft.question)[:8]}",
            input=draft.question,
            goal=draft.goal if self._goals else None,
            reference=_NO_ANSWER if kind == UNANSWERABLE else draft.answer,
            question_type=kind,
            document=sources[0].file,
            generated=True,
            reference_passages=passages,
        )
        if any(find_quote(p.quote, f"{question.input} {question.goal or ''}") for p in passages):
            return _FAULTS["gives_away"]
        if kind == UNANSWERABLE:
            sources = [*sources, *self._corpus.possible_answers([draft.question, draft.search or ""])]
        return _Candidate(question, sources)

    async def _check(self, kind: str, candidates: Sequence[_Candidate]) -> list[_Check]:
        nearest = (row for c in candidates for row in nlargest(3, self._file.rows, key=c.question.likeness))
        return await self._ask(
            "question_checks",
            _Check,
            len(candidates),
            kind=kind,
            candidates=candidates,
            sources=list(dict.fromkeys(source for c in candidates for source in c.sources)),
            earlier=list(dict.fromkeys(row.input for row in nearest)),
        )

    def _keep(self, candidates: Sequence[_Candidate], checks: Sequence[_Check]) -> None:
        kept: list[Question] = []
        for (question, _), check in zip(candidates, checks, strict=False):
            if (fault := (check.fault or "none").lower()) != "none":
                self.dropped[_FAULTS.get(fault, "the check found another fault")] += 1
            elif any(map(question.repeats, [*self._file.rows, *kept])):
                self.dropped[_FAULTS["repeat"]] += 1
            else:
                kept.append(question)
        self._file.add(kept)

    async def _ask(self, template: str, entry: type[E], count: int, **values: object) -> list[E]:
        """Returns an entry for each of `count` tasks, in order, or none if the request fails."""
        prompt = self._prompts.render(template, goals=self._goals, **values)
        trace = Trace(notices=self._notices, spent=self.spent, on_charge=self._charge)
        try:
            return await ask_for_list(self._client, prompt, template, partial(_read, entry, count), trace)
        except Unscorable as error:
            self.failed[str(error)] += count
            return []

    def _charge(self, charge: Charge) -> None:
        self.charges[charge.id] = charge


def _batches(types: Sequence[str], sources: Iterator[Source]) -> Iterator[tuple[str, list[Source]]]:
    """Gives each question the next source, and groups those of one type."""
    waiting: dict[str, list[Source]] = {}
    for kind, source in zip(types, sources, strict=False):
        waiting.setdefault(kind, []).append(source)
        if len(waiting[kind]) == _BATCH:
            yield kind, waiting.pop(kind)
    yield from waiting.items()


def _read(entry: type[E], count: int, given: list[Any]) -> list[E]:
    entries = sorted(map(entry.model_validate, given), key=lambda found: found.number)
    if [found.number for found in entries] != list(range(1, count + 1)):
        raise ValueError(f"the list must have one entry for each number from 1 to {count}")
    return entries
