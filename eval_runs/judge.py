"""The public face of Amicus."""

import itertools
import tempfile
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel

from amicus import _loop
from amicus.agent.choose_tools import choose_tools
from amicus.agent.grader import Grader, Grading
from amicus.agent.limits.budget import Budget
from amicus.agent.models.connect import price_of
from amicus.agent.notices import Notices
from amicus.agent.pairs import Debias, ListGrader
from amicus.agent.settings import Mode, Settings
from amicus.agent.trace import Sink, Trace
from amicus.errors import InputError
from amicus.eval_runs.assembly import GENERAL, Parts, Seats, choose_rubric, elsewhere, with_telemetry
from amicus.eval_runs.batch import run_batch
from amicus.eval_runs.comparing import Comparison, Wrap
from amicus.eval_runs.estimate import Estimate, estimate
from amicus.eval_runs.items.pairing import read_lineups, read_pairs
from amicus.eval_runs.items.reading import Source, read_rows, to_row
from amicus.eval_runs.runner import here
from amicus.eval_runs.store import manifest
from amicus.eval_runs.store.run import Run
from amicus.events import Decided
from amicus.item import Item, Row
from amicus.prompts import Prompts, built_in_rubrics
from amicus.rubric import Criterion, Rubric
from amicus.verdict import Verdict

if TYPE_CHECKING:
    from amicus.eval_runs.chat.session import Session

Folder = str | Path


class Judge:
    """A model, a rubric and the tools that the model may consult.

    `model` is a name at an OpenAI-compatible endpoint, `local` or `local:NAME` for the embedded judge,
    or any LangChain chat model; a `panel` takes its place. Scoring needs a `rubric` or `criteria`. A
    setting that is left out comes from the environment, then from `amicus.toml`. Every async method has
    a sync twin, and both work inside a running event loop.
    """

    def __init__(
        self,
        model: str | BaseChatModel | None = None,
        *,
        rubric: str | Path | Rubric | None = None,
        criteria: str | Sequence[str | Criterion] = (),
        scale: str | None = None,
        panel: str | Path | Sequence[str] | None = None,
        tools: str | Sequence[object] | None = None,
        mode: Mode | None = None,
        plan: str | None = None,
        prompts: Folder | None = None,
        fit: str | Path | None = None,
        with_runs: Sequence[Folder] = (),
        samples: int | None = None,
        max_steps: int | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int | None = None,
        rpm: float | None = None,
        tpm: float | None = None,
        budget: float | str | Budget | None = None,
        price: tuple[float, float] | str | None = None,
        timeout: float | None = None,
        cache: bool | None = None,
        batch_api: bool = False,
        ray: str | None = None,
        otel: bool = False,
        on_event: Sink | None = None,
    ) -> None:
        if panel and model is not None:
            raise InputError("Give either a judge or a panel, not both.")
        settings = Settings.resolve(
            judge="panel" if panel else model if isinstance(model, str) else None,
            mode=mode,
            samples=samples,
            max_steps=max_steps,
            base_url=base_url,
            api_key=api_key,
            concurrency=concurrency,
            rpm=rpm,
            tpm=tpm,
            budget=None if isinstance(budget, Budget) else budget,
            price=price,
            timeout=timeout,
            cache=cache,
        )
        if not isinstance(budget, Budget):
            budget = None if settings.budget is None else Budget(settings.budget)
        self.rubric = choose_rubric(rubric, [criteria] if isinstance(criteria, str) else criteria, scale)
        chosen = [] if settings.mode == "plain" else choose_tools(tools, self.rubric)
        parts = Parts(
            self.rubric, chosen, Prompts(Path(prompts) if prompts else None), plan, fit, with_runs, budget
        )
        self._seats = Seats(parts, settings, None if isinstance(model, str) else model, panel)
        self._grading = self._seats.grading()
        self._batch_api, self._elsewhere = batch_api, elsewhere(batch_api, ray)
        self._on_event = with_telemetry(self._grading, on_event) if otel else on_event
        self._notices = Notices()

    def __repr__(self) -> str:
        return f"Judge({self._name!r}, rubric={self.rubric.name!r})"

    async def ascore(self, item: Item | Mapping[str, Any]) -> Verdict:
        """Grade one item. If the judge cannot, the verdict is unscored and names the cause."""
        return await _loop.arun(self._score(to_row(item, Item, "The item")))

    def score(self, item: Item | Mapping[str, Any]) -> Verdict:
        return _loop.run(self.ascore(item))

    def astream(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> AsyncGenerator[Verdict]:
        """Yield a verdict for every item, as each finishes. With `out` the run is stored, and resumes."""
        return _loop.relay(self._batch(self._scoring, _first(items, limit), out))

    async def abatch(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> list[Verdict]:
        """The verdicts in input order."""
        return await _loop.arun(self._in_order(self._scoring, list(_first(items, limit)), out))

    def batch(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> list[Verdict]:
        return _loop.run(self.abatch(items, out=out, limit=limit))

    async def arun(self, items: Source, *, out: Folder, limit: int | None = None) -> Run:
        """Grade into the folder `out`, holding no verdicts in memory."""

        async def drain() -> None:
            async with aclosing(self._batch(self._scoring, _first(items, limit), out)) as stream:
                async for _ in stream:
                    pass

        await _loop.arun(drain())
        return Run(out)

    def run(self, items: Source, *, out: Folder, limit: int | None = None) -> Run:
        return _loop.run(self.arun(items, out=out, limit=limit))

    async def acompare(
        self,
        pairs: Source,
        *,
        out: Folder | None = None,
        limit: int | None = None,
        debias: Debias = "swap",
        calibration: str | Path | None = None,
        sample: int = 100,
        max_pairs: int | None = None,
        confidence: bool = False,
    ) -> list[Verdict]:
        """Pick the better output of each pair. Items that share a group are paired with each other."""
        if debias in ("calibra", "pride") and not isinstance(self._grading, Grader):
            raise InputError(f"--debias {debias} calibrates one judge. A panel takes swap or none.")
        saved = Path(calibration) if calibration else None
        comparison = Comparison(self._name, self._side_by_side, debias, saved, sample, max_pairs, confidence)
        with tempfile.TemporaryDirectory() as scratch:
            return await _loop.arun(comparison.run(read_pairs(pairs, limit), Path(out or scratch)))

    def compare(self, pairs: Source, **options: Any) -> list[Verdict]:
        return _loop.run(self.acompare(pairs, **options))

    async def arank(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> list[Verdict]:
        """A verdict for each group, whose scores are its items' mean ranks by id, best first."""
        if not isinstance(self._grading, Grader):
            raise InputError("A panel can score and compare, but not rank.")
        return await _loop.arun(self._side_by_side(ListGrader, read_lineups(items, limit), out))

    def rank(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> list[Verdict]:
        return _loop.run(self.arank(items, out=out, limit=limit))

    def session(
        self, id: str | None = None, *, run: Folder | None = None, item: str | None = None
    ) -> "Session":
        """A conversation with this judge. The same `id` resumes it; `item` opens an item of `run`."""
        from amicus.eval_runs.chat.session import Session

        if not isinstance(self._grading, Grader):
            raise InputError("A chat takes one judge, not a panel. Name one with --judge.")
        return Session(self._grading, id, run, item, self._on_event)

    def estimate(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> Estimate:
        """The requests, tokens, cost and time of grading what `out` has not scored yet. Sends nothing."""
        if not isinstance(grader := self._scoring, Grader):
            raise InputError("A dry run takes one judge. Estimate the members of a panel one by one.")
        resumed = out is not None and Path(out, manifest.FILE).exists()
        done = {verdict.id for _, verdict in Run(out) if verdict.scores} if out and resumed else set()
        return estimate(
            grader, (item for _, item in _first(items, limit) if item.id not in done), self._batch_api
        )

    @property
    def _name(self) -> str:
        return str(self._grading.describe()["judge"]["model"])

    @property
    def _scoring(self) -> Grading:
        if self.rubric is GENERAL:
            raise InputError(
                f"Give a rubric ({', '.join(built_in_rubrics())}, or a YAML file) "
                "or criteria written as 'name: what it means'."
            )
        return self._grading

    async def _score(self, item: Item) -> Verdict:
        plan = await self._scoring.plan(Trace(None, self._on_event, self._notices))
        trace = Trace(item.id, self._on_event, self._notices)
        verdict = await self._scoring.grade(item, plan, trace)
        trace.emit(Decided(verdict=verdict))
        return verdict

    def _batch(
        self, grading: Grading, rows: Iterable[tuple[str, Row]], out: Folder | None
    ) -> AsyncGenerator[Verdict]:
        folder, first = Path(out) if out else None, self._seats.graders[0]
        if self._elsewhere and grading is not first:
            raise InputError("--batch-api and --ray take one judge that scores items, and no panel or pairs.")
        price = (
            price_of(first.settings, first.client.backend) if out and len(self._seats.graders) == 1 else None
        )
        price = price.in_batch_jobs() if price and self._batch_api else price
        runner = self._elsewhere(first, folder) if self._elsewhere else here(grading)
        return run_batch(grading, rows, folder, self._on_event, runner, price)

    async def _in_order(
        self, grading: Grading, rows: Sequence[tuple[str, Row]], out: Folder | None
    ) -> list[Verdict]:
        async with aclosing(self._batch(grading, rows, out)) as stream:
            verdicts = {verdict.id: verdict async for verdict in stream}
        return [verdicts[row.id or ""] for _, row in rows]

    async def _side_by_side(self, wrap: Wrap, rows: Sequence[Row], out: Folder | None) -> list[Verdict]:
        return await self._in_order(
            self._seats.grading(wrap), [(f"Row {n}", row) for n, row in enumerate(rows, 1)], out
        )


def _first(items: Source, limit: int | None) -> Iterable[tuple[str, Item]]:
    return itertools.islice(read_rows(items, Item), limit)
