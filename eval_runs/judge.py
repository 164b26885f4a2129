"""The public face of Amicus."""

import itertools
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from amicus import _loop
from amicus.agent.backend import Backend
from amicus.agent.budget import Budget
from amicus.agent.choose_tools import choose_tools
from amicus.agent.connect import connect, price_of
from amicus.agent.embedded import Embedded
from amicus.agent.fit import Fit
from amicus.agent.fusing import FittedFusion, Fusion
from amicus.agent.grader import Grader
from amicus.agent.no_key import NoKeyFusion
from amicus.agent.notices import Notices, log
from amicus.agent.settings import Mode, Settings
from amicus.agent.trace import Sink, Trace
from amicus.errors import InputError, needs_extra
from amicus.eval_runs import manifest
from amicus.eval_runs.batch import run_batch
from amicus.eval_runs.estimate import Estimate, estimate
from amicus.eval_runs.other_runs import OtherRuns
from amicus.eval_runs.reading import Source, read_rows, to_row
from amicus.eval_runs.run import Run
from amicus.eval_runs.runner import OpenRunner, here
from amicus.events import Decided
from amicus.item import Item
from amicus.prompts import Prompts, built_in_rubrics, inline_rubric, load_rubric
from amicus.rubric import Criterion, Rubric
from amicus.tools import Tool
from amicus.verdict import Verdict


class Judge:
    """A model, a rubric and the tools that the model may consult.

    `model` is a name at an OpenAI-compatible endpoint, `local` or `local:NAME` for the embedded judge,
    or any LangChain chat model. Give either `rubric` or `criteria`. A setting that is left out comes
    from the environment, then from `amicus.toml`. Every async method has a sync twin, and both work
    inside a running event loop.
    """

    def __init__(
        self,
        model: str | BaseChatModel | None = None,
        *,
        rubric: str | Path | Rubric | None = None,
        criteria: str | Sequence[str | Criterion] = (),
        scale: str | None = None,
        tools: str | Sequence[object] | None = None,
        mode: Mode | None = None,
        plan: str | None = None,
        prompts: str | Path | None = None,
        fit: str | Path | None = None,
        with_runs: Sequence[str | Path] = (),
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
        on_event: Sink | None = None,
    ) -> None:
        settings = Settings.resolve(
            judge=model if isinstance(model, str) else None,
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
        self.rubric = _rubric(rubric, [criteria] if isinstance(criteria, str) else criteria, scale)
        client = connect(
            settings,
            None if isinstance(model, str) else model,
            budget=budget if isinstance(budget, Budget) else None,
        )
        chosen = [] if settings.mode == "plain" else choose_tools(tools, self.rubric)
        self._grader = Grader(
            client,
            settings,
            self.rubric,
            chosen,
            Prompts(Path(prompts) if prompts else None),
            plan,
            _fusion(fit, with_runs, client.backend, self.rubric, chosen),
        )
        if isinstance(client.backend, Embedded):
            log.warning("%s", client.backend.caveat)
        self._batch_api, self._runner = batch_api, _runner(batch_api, ray)
        self._on_event = on_event
        self._notices = Notices()

    def __repr__(self) -> str:
        return f"Judge({self._grader.client.backend.name!r}, rubric={self.rubric.name!r})"

    async def ascore(self, item: Item | Mapping[str, Any]) -> Verdict:
        """Grade one item. If the judge cannot, the verdict is unscored and names the cause."""
        return await _loop.arun(self._score(to_row(item, Item, "The item")))

    def score(self, item: Item | Mapping[str, Any]) -> Verdict:
        return _loop.run(self.ascore(item))

    def astream(
        self, items: Source, *, out: str | Path | None = None, limit: int | None = None
    ) -> AsyncGenerator[Verdict]:
        """Yield a verdict for every item, as each finishes. With `out` the run is stored, and resumes."""
        return _loop.relay(self._batch(items, out, limit))

    async def abatch(
        self, items: Source, *, out: str | Path | None = None, limit: int | None = None
    ) -> list[Verdict]:
        """The verdicts in input order."""
        rows = [row for _, row in itertools.islice(read_rows(items, Item), limit)]
        async with aclosing(self.astream(rows, out=out)) as stream:
            verdicts = {verdict.id: verdict async for verdict in stream}
        return [verdicts[row.id or ""] for row in rows]

    def batch(
        self, items: Source, *, out: str | Path | None = None, limit: int | None = None
    ) -> list[Verdict]:
        return _loop.run(self.abatch(items, out=out, limit=limit))

    async def arun(self, items: Source, *, out: str | Path, limit: int | None = None) -> Run:
        """Grade into the folder `out`, holding no verdicts in memory."""

        async def drain() -> None:
            async with aclosing(self._batch(items, out, limit)) as stream:
                async for _ in stream:
                    pass

        await _loop.arun(drain())
        return Run(out)

    def run(self, items: Source, *, out: str | Path, limit: int | None = None) -> Run:
        return _loop.run(self.arun(items, out=out, limit=limit))

    def estimate(self, items: Source, *, out: str | Path | None = None, limit: int | None = None) -> Estimate:
        """The requests, tokens, cost and time of grading what `out` has not scored yet. Sends nothing."""
        resumed = out is not None and Path(out, manifest.FILE).exists()
        done = {verdict.id for _, verdict in Run(out) if verdict.scores} if out and resumed else set()
        rows = (row for _, row in itertools.islice(read_rows(items, Item), limit) if row.id not in done)
        return estimate(self._grader, rows, self._batch_api)

    def _batch(self, items: Source, out: str | Path | None, limit: int | None) -> AsyncGenerator[Verdict]:
        price = price_of(self._grader.settings, self._grader.client.backend) if out else None
        price = price and price.in_batch_jobs() if self._batch_api else price
        return run_batch(
            self._grader, items, Path(out) if out else None, limit, self._on_event, self._runner, price
        )

    async def _score(self, item: Item) -> Verdict:
        plan = await self._grader.plan(Trace(None, self._on_event, self._notices))
        trace = Trace(item.id, self._on_event, self._notices)
        verdict = await self._grader.grade(item, plan, trace)
        trace.emit(Decided(verdict=verdict))
        return verdict


def _rubric(
    rubric: str | Path | Rubric | None, criteria: Sequence[str | Criterion], scale: str | None
) -> Rubric:
    if (rubric is None) == (not criteria):
        raise InputError(
            f"Give either a rubric ({', '.join(built_in_rubrics())}, or a YAML file) "
            "or criteria written as 'name: what it means'."
        )
    if rubric is None:
        return inline_rubric(criteria, scale)
    if scale:
        raise InputError("A scale goes with criteria that are written inline. A rubric has its own scales.")
    return rubric if isinstance(rubric, Rubric) else load_rubric(rubric)


def _runner(batch_api: bool, ray: str | None) -> OpenRunner:
    if batch_api and ray:
        raise InputError("Choose --batch-api or --ray: batch jobs run at the provider, and need no cluster.")
    if batch_api:
        from amicus.eval_runs.batch_api import through_batch_api

        return through_batch_api
    if ray:
        if not find_spec("ray"):
            raise needs_extra("--ray", "ray")
        from amicus.eval_runs.cluster import on_ray

        return partial(on_ray, ray)
    return here


def _fusion(
    fit: str | Path | None,
    with_runs: Sequence[str | Path],
    backend: Backend,
    rubric: Rubric,
    tools: Sequence[Tool],
) -> Fusion | None:
    loaded = None if fit in (None, "none") else Fit.load(Path(str(fit)))
    others = OtherRuns([Run(folder) for folder in with_runs])
    if sorted(others.names) != sorted(loaded.others if loaded else []):
        needed = ", ".join(loaded.others) if loaded else ""
        raise InputError(f"--with takes the runs of the judges that the fit draws on: {needed or 'none'}.")
    if loaded:
        return FittedFusion(loaded, backend.name, rubric, tools, others)
    return NoKeyFusion(rubric, tools) if isinstance(backend, Embedded) and fit is None else None
