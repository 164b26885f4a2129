"""Estimates a run's requests, tokens, cost and time, without sending a request."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from amicus.agent.attachments import can_open_files
from amicus.agent.engine import Engine, fields_read_by
from amicus.agent.grader import Grader
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count
from amicus.agent.plan import cards_to_plan
from amicus.agent.setup import CalibratedStage
from amicus.agent.spec import OUTLINE_PROMPT_TOKENS, OUTLINE_ROUNDS
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.turns import turns_of
from amicus.agent.toolbox import definition
from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.eval_runs.store import manifest
from amicus.eval_runs.store.database import RunDatabase, changed_item_error
from amicus.eval_runs.store.run import StoredRun
from amicus.item import Item, digest
from amicus.pair import Pair
from amicus.tools.base import Card, own_fields, runs_alone, suits
from amicus.usage import Usage

# Typical sizes, in tokens, of the texts that the judge and the tools will write.
_PLAN_A_CRITERION = 50
_REASON = 60
_CALL = 20
_RESULT = 120
_REPLY_SECONDS = 3
_ROUNDS_ON_AN_OUTLINE = 4
# For an item with files, which an estimate does not open: the overview, a round's calls and their results.
_OVERVIEW, _LOOKUP, _LOOKUP_RESULT, _LONGEST_LOOKUP_RESULT = 500, 100, 400, 4000
# Pages and code are longer than a query's rows.
_READING_RESULT = 2000
_ROUNDS_ON_A_TABLE, _ROUNDS_ON_A_DOCUMENT, _ROUNDS_ON_A_FOLDER = 1, 2, 3
# The smallest that a prompt, and a reply, may be, as a share of its estimated size.
_SHORTEST_PROMPT, _SHORTEST_REPLY = 0.7, 0.25
# Providers keep no shorter prefix than this in their prompt caches.
_SHORTEST_CACHED = 1024


class Estimate(BaseModel):
    """What the work that is left would take. `cost` is in dollars, or None if no price is known.

    It assumes no cache hits, every judge of a panel and, in `agent` mode, one call of every tool, or for
    an item with files a few rounds of looking things up. A stage of a cascade with a guarantee is asked about
    its measured share of the items, and at the top of the range about all.
    `cost` is for typical replies at the price of the moment. `cost_range` runs from short replies with
    cached instructions at the cheapest time of day, to replies that fill their limit at the dearest.
    """

    items: int
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    cost_range: tuple[float, float] | None = None
    seconds: float


class Work(NamedTuple):
    """An item or a pair, and how many conversations it takes."""

    row: Item | Pair
    conversations: int = 1


def _remaining_work(
    engine: Engine, task: Task, works: Iterable[Work], out: str | Path | None
) -> Iterator[Work]:
    """Leaves out the rows that the run in `out` has finished. Raises `InputError` if it cannot resume."""
    if not (out and Path(out, manifest.FILE).exists()):
        yield from works
        return
    run, setup, reads = StoredRun(out), engine.describe(task), fields_read_by(engine)

    def graded(row: Item | Pair) -> str:
        return digest(row.fingerprint(), own_fields(row, reads))

    done, abstained = {}, set()
    for row, verdict in run:
        if verdict.status == "scored" or verdict.abstained:
            done[verdict.id] = graded(row)
        if verdict.abstained:
            abstained.add(verdict.id)
    if setup.debias and (stored := run.manifest.debias) and stored.arrangements == setup.debias.arrangements:
        # The curve is known only once the sample is judged.
        setup = setup.model_copy(update={"debias": stored})
    if done:
        run.manifest.check_same(setup, run.folder)
    with closing(RunDatabase.for_reading(run.folder)) as store:
        for work in works:
            has_changed = work.row.id in done and done[work.row.id] != graded(work.row)
            if has_changed and work.row.id not in abstained:
                raise changed_item_error(work.row, str(run.folder))
            if has_changed or work.row.id not in done or store.files.have_changed(work.row):
                yield work


class _RequestSize(NamedTuple):
    """A request's size in tokens: typical input and output, their upper bounds, and the shared prefix."""

    read: int
    written: int
    most_read: int
    most_written: int
    shared: int = 0

    def least(self) -> Usage:
        cached = self.shared if self.shared >= _SHORTEST_CACHED else 0
        return Usage(
            input_tokens=round(self.read * _SHORTEST_PROMPT),
            output_tokens=round(self.written * _SHORTEST_REPLY),
            cache_read_tokens=round(cached * _SHORTEST_PROMPT),
        )


class _JudgeRequests:
    """Adds up the requests that one judge would get for all rows. As a `stage`, it gets a share of them."""

    def __init__(self, grader: Grader, stage: CalibratedStage | None) -> None:
        self.grader, self._stage, self.share = grader, stage, stage.asked if stage else 1
        planning = cards_to_plan(grader.spec.tools) and grader.spec.plan is None
        self._plan = _PLAN_A_CRITERION * len(grader.rubric.judged.criteria) if planning else 0
        self._is_planned = stage is not None
        self.requests = self.read = self.written = 0
        # How many requests of each size are likely, how many are certain, and how many there may be.
        self._likely: Counter[_RequestSize] = Counter()
        self._fewest: Counter[_RequestSize] = Counter()
        self._most: Counter[_RequestSize] = Counter()

    def add(self, row: Item | Pair, times: int) -> None:
        if self._stage and self._stage.pairs:
            times = len(self._stage.pairs.arrangements)
        if self.grader.spec.turns and isinstance(row, Item):
            for turn in turns_of(row).values():
                self._add(turn, times)
        else:
            self._add(row, times)

    def _add(self, row: Item | Pair, times: int) -> None:
        grader, samples = self.grader, self.grader.spec.samples
        try:
            criteria = grader.rubric.for_item(row).judged.criteria
        except Unscorable:
            return
        if not criteria or grader.skips_model([c.name for c in criteria]):
            return
        plan = self._plan if grader.uses_plan(row) else 0
        if plan and not self._is_planned:
            self._is_planned = True
            limit = self._reply_limit(len(criteria))
            self._count(_RequestSize(6 * self._plan, self._plan, 12 * self._plan, limit), 1)
        sides = list(row.sides().values())
        reasons = sum(len(row.context) if c.each else 1 for c in criteria) if len(sides) == 1 else 1
        tools = [tool for tool in grader.offered(sides[0]).values() if suits(tool, sides[0])]
        names = [tool.card.name for tool in tools]
        may_call, limit = grader.spec.mode == "agent", self._reply_limit(reasons)
        opens_files = may_call and can_open_files(row, names)
        texts = self._prompt_texts(sides, criteria, [tool.card for tool in tools], opens_files)
        counts = [count(text) for text in texts]
        prompt = plan + _OVERVIEW * bool(row.attached) + sum(each.likely for each in counts)
        shared = plan + counts[0].likely
        margin = sum(each.most - each.likely for each in counts)
        context = grader.client.window.size
        if context and prompt > context:
            # The provider refuses it, for free. Only an item in `agent` mode goes on, from an outline.
            if may_call and len(sides) == 1:
                most, rounds = min(context, OUTLINE_PROMPT_TOKENS), max(OUTLINE_ROUNDS, grader.rounds(row))
                outline = _RequestSize(most // 2, _REASON * reasons, most, limit, min(shared, most // 2))
                likely = _ROUNDS_ON_AN_OUTLINE + samples
                self._count(outline, times * likely, fewest=times, most=times * (rounds + samples))
            return
        if opens_files:
            definitions = count(json.dumps([definition(tool) for tool in tools])).likely
            own_queries = sum(t.card.needs_files and runs_alone(t, side) for t in tools for side in sides)
            prompt += definitions + _LOOKUP_RESULT * own_queries
            first = _RequestSize(
                prompt, _REASON * reasons, prompt + margin + _LONGEST_LOOKUP_RESULT, limit, shared
            )
            self._add_lookups(first, names, grader.rounds(row), times)
            return
        results = _RESULT * len(sides) * len(names)
        if names and may_call:
            prompt += _CALL * 3 * len(names)
            self._count(_RequestSize(prompt, _CALL * len(names), prompt + margin, limit, shared), times)
        longest = prompt + margin + 2 * results
        scoring = _RequestSize(prompt + results, _REASON * reasons, longest, limit, shared)
        # A judge that calls no tool scores in its first reply.
        self._count(scoring, times * samples, fewest=0 if names and may_call else times)

    def _add_lookups(self, first: _RequestSize, tools: list[str], most_rounds: int, times: int) -> None:
        """Adds the requests for an item with files. Each repeats the `first`, and all results so far."""
        reads = "read" in tools
        usual = (
            _ROUNDS_ON_A_FOLDER
            if "shell" in tools
            else _ROUNDS_ON_A_DOCUMENT
            if reads
            else _ROUNDS_ON_A_TABLE
        )
        rounds, growth = min(usual, most_rounds), _LOOKUP + (_READING_RESULT if reads else _LOOKUP_RESULT)
        samples = self.grader.spec.samples
        for done in range(most_rounds + 1):
            size = first._replace(
                read=first.read + done * growth,
                written=_LOOKUP if done < rounds else first.written,
                most_read=first.most_read + done * _LONGEST_LOOKUP_RESULT,
            )
            likely = samples if done == rounds else int(done < rounds)
            most = samples if done == most_rounds else 1
            self._count(size, times * likely, fewest=times * (done == 0), most=times * most)

    def _prompt_texts(
        self, sides: list[Item], criteria: Sequence[Criterion], cards: list[Card], opens_files: bool
    ) -> list[str]:
        """Returns the texts of the first prompt, beginning with the instructions that items share."""
        grader, shown = self.grader, [side.shown() for side in sides]
        may_call = grader.spec.mode == "agent"
        return [
            grader.instructions("score", grader.form, cards, grader.spec.plan or "", may_call, opens_files),
            grader.prompts.render("item", item=shown[0], results=[]),
            *(criterion.definition for criterion in criteria if criterion.name not in grader.rubric.by_name),
            *(str(item.output) for item in shown[1:]),
        ]

    def _reply_limit(self, reasons: int) -> int:
        return self.grader.client.backend.traits.reply_room(Request([], reply_tokens=400 + 200 * reasons))

    def _count(
        self, size: _RequestSize, times: int, fewest: int | None = None, most: int | None = None
    ) -> None:
        self.requests += times
        self.read += times * size.read
        self.written += times * size.written
        self._likely[size] += times
        self._fewest[size] += times if fewest is None else fewest
        self._most[size] += times if most is None else most

    def costs(self) -> tuple[float, float, float] | None:
        """Returns the likely, lowest and highest cost. A request's size sets its price tier."""
        pricing = self.grader.client.pricing_for(self.grader.spec.batch_api)
        if pricing.price is None:
            return None
        likely = least = most = 0.0
        for size, times in self._likely.items():
            typical = Usage(input_tokens=size.read, output_tokens=size.written)
            likely += times * (pricing.cost(typical) or 0)
            least += self._fewest[size] * (pricing.least(size.least()) or 0)
            most += self._most[size] * (pricing.most(size.most_read, size.most_written) or 0)
        return self.share * likely, self.share * min(least, likely), max(most, likely)

    @property
    def seconds(self) -> float:
        settings = self.grader.client.spec
        return self.share * max(
            60 * self.requests / (settings.rpm or float("inf")),
            60 * (self.read + self.written) / (settings.tpm or float("inf")),
            self.requests * _REPLY_SECONDS / self.grader.client.admission.concurrency,
        )


def estimate_run(engine: Engine, task: Task, works: Iterable[Work], out: str | Path | None) -> Estimate:
    """Returns the estimate for the work that the run in `out` has not finished."""
    return estimate(engine.graders, _remaining_work(engine, task, works, out), engine.calibrated_stages(task))


def estimate(
    graders: Sequence[Grader], works: Iterable[Work], stages: Sequence[CalibratedStage] = ()
) -> Estimate:
    """Returns the estimate for giving this work to each of these graders, which may be `stages`."""
    judges, items = [_JudgeRequests(grader, stage) for grader, stage in zip_longest(graders, stages)], 0
    for row, conversations in works:
        items += 1
        for judge in judges:
            judge.add(row, conversations)
    costs = [found for judge in judges if (found := judge.costs())]
    likely, least, most = (sum(found[at] for found in costs) for at in range(3))
    is_priced = len(costs) == len(judges)
    return Estimate(
        items=items,
        requests=round(sum(judge.share * judge.requests for judge in judges)),
        input_tokens=round(sum(judge.share * judge.read for judge in judges)),
        output_tokens=round(sum(judge.share * judge.written for judge in judges)),
        cost=likely if is_priced else None,
        cost_range=(least, most) if is_priced else None,
        seconds=max(judge.seconds for judge in judges),
    )
