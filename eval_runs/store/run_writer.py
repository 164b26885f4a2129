"""Writes a run's events and verdicts, and resumes it. Batches and live runs both use it."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from amicus.agent.engine import Engine
from amicus.agent.models.limits.local_admission import LocalAdmission
from amicus.agent.notices import Notices
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Sink, Trace
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.events import Decided, Event, Started
from amicus.verdict import Verdict

# Grades a row, given the plan and the row's trace.
GradeRow = Callable[[Any, str, Trace], Awaitable[Verdict]]


class RunWriter:
    """Stores each event of an open run, and reuses the plan, replies and verdicts that it already has."""

    def __init__(
        self,
        engine: Engine,
        task: Task,
        store: RunDatabase,
        manifest: Manifest,
        out: Path | None,
        on_event: Sink | None,
    ) -> None:
        self.store, self.manifest, self.out, self.notices = store, manifest, out, Notices()
        self._engine, self._task, self._on_event = engine, task, on_event
        self._needs_plan = False
        self._unwritten: dict[str, Decided] = {}

    def begin(self) -> bool:
        """Charges the budget with what the run has spent. Returns whether any row is left to grade."""
        total, done = self.store.progress()
        self._sink(Started(total=total, done=done))
        # A run whose plan is empty may still get one, until it has scored an item.
        self._needs_plan = self.manifest.plan is None or not (self.manifest.plan or done)
        if self.out:
            self._record_prices()
            self.manifest.save(self.out)
            self._resume_budget(self.out.resolve())
        return done < total

    def _resume_budget(self, run: Path) -> None:
        for client in (grader.client for grader in self._engine.graders):
            if isinstance(client.admission, LocalAdmission) and (budget := client.admission.budget):
                budget.resume(run, lambda: map(self.manifest.priced, self.store.charges()))
                client.pricing.served |= self.store.served_models(client.backend.name)

    def _record_prices(self) -> None:
        spec, manifest = self._engine.spec, self.manifest
        prices = [grader.client.pricing_for(spec.batch_api).price for grader in self._engine.graders]
        if spec.panel:
            known = {m.label: price for m, price in zip(spec.panel.voting, prices, strict=True) if price}
            manifest.prices = known | manifest.prices
        elif not manifest.price:
            manifest.price, manifest.price_given = prices[0], spec.price is not None

    async def plan(self) -> None:
        """Has the plan written and stored, unless the run has one."""
        if self._needs_plan:
            self.manifest.plan = await self._engine.plan(self._trace(None))
            if self._needs_plan and self.out:
                self.manifest.save(self.out)
            self._needs_plan = False

    async def plan_for(self, row: str) -> None:
        """Like `plan`, but only if this row, given as JSON, is graded with the plan."""
        if self._needs_plan and self._engine.uses_plan(self.store.files.parse(self._task.row, row)):
            await self.plan()

    async def grade_row(self, grade: GradeRow, row: str, stored: str | None = None) -> Verdict:
        """Grades a row, given as JSON, and commits its verdict. A `stored` verdict is returned as it is."""
        if stored:
            return Verdict.model_validate_json(stored)
        item = self.store.files.parse(self._task.row, row)
        verdict = await grade(item, self.manifest.plan or "", self._trace(item.id))
        event = Decided(item=verdict.id, verdict=verdict)
        self._unwritten[verdict.id] = event
        try:
            # The verdicts of one iteration of the event loop share a commit. None is reported before it.
            await asyncio.sleep(0)
        finally:
            self._commit(event)
            self._report(event)
        return verdict

    def _commit(self, own: Decided) -> None:
        """Commits a verdict together with all that are waiting, unless another row has done so.

        If that fails, only this verdict is given up. Each of the others is tried again by its own row.
        """
        if not self._unwritten.pop(own.verdict.id, None):
            return
        with self.store.db:
            for event in (own, *self._unwritten.values()):
                self.store.append(event)
        self._unwritten.clear()

    def decided(self, verdict: Verdict) -> Verdict:
        """Stores a verdict as its row's last event."""
        Trace(verdict.id, self._sink).emit(Decided(verdict=verdict))
        return verdict

    def _sink(self, event: Event) -> None:
        self.store.record(event)
        self._report(event)

    def _report(self, event: Event) -> None:
        if self._on_event:
            self._on_event(event)

    def _trace(self, item: str | None) -> Trace:
        trace = Trace(item, self._sink, self.notices, on_charge=self.store.charge if self.out else None)
        trace.remember(self.store.events(item))
        return trace
