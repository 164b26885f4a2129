"""The totals that every kind of run has: items scored, causes of errors, token usage and cost."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import closing
from operator import attrgetter
from typing import NamedTuple

from pydantic import BaseModel

from amicus.eval_runs.results.score_values import AnyVerdict
from amicus.eval_runs.results.summaries.cascade import CascadeSummary, StageCounter
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import FILE as MANIFEST_FILE
from amicus.eval_runs.store.run import PENDING, StoredRun
from amicus.events import Replied
from amicus.notebook_html import element, table
from amicus.usage import Charge, Usage, confirmed_cost
from amicus.verdict import optional_field

_MOST_CAUSES = 5


class RunCost(NamedTuple):
    """A run's cost in dollars. `cost` is None if the price is unknown.

    `unconfirmed` is the most that requests which timed out, were interrupted or reported no usage may add.
    """

    cost: float | None
    unconfirmed: float


def run_cost(run: StoredRun, ids: Iterable[str]) -> RunCost:
    """Adds up the cost of the requests for the plan and for the items in `ids`, over all attempts.

    The sample that a calibration was fitted on counts too. It is a run of its own, inside the folder.
    """
    manifest, charges = run.manifest, _charges(run, ids)
    if manifest.debias and (run.folder / "calibration" / MANIFEST_FILE).exists():
        sample = StoredRun(run.folder / "calibration")
        charges += _charges(sample, (verdict.id for _, verdict in sample))
    has_price = manifest.price or manifest.prices or any(charge.cost for charge in charges)
    return RunCost(
        confirmed_cost(charges) if has_price else None,
        sum((charge.cost or 0 for charge in charges if not charge.confirmed), 0.0),
    )


def _charges(run: StoredRun, ids: Iterable[str]) -> list[Charge]:
    counted = {None, *ids}
    with closing(RunDatabase.for_reading(run.folder)) as store:
        return [run.manifest.priced(charge) for charge in store.charges() if charge.item in counted]


class Totals(BaseModel):
    """The counts, usage and cost of a run.

    `causes` counts the most common errors, and `missing` the votes that a panel's judges did not cast.
    `pending` counts the `unscored` items that are only waiting, as the run is still going, and `abstained`
    those of which the judge said that it cannot tell. `not_applicable` counts the `scored` items to which no
    criterion applies. `decided_by` says what gave the scores if no language model did.

    `cost` is in dollars, or None if the price is unknown. `unconfirmed_cost` is the most that requests which
    timed out, were interrupted or reported no usage may add to it. `cascade` has the stages of a panel that
    passes items on.
    """

    run: str
    judge: str
    items: int
    scored: int
    unscored: int
    pending: int = optional_field(0)
    abstained: int = optional_field(0)
    causes: dict[str, int]
    missing: dict[str, int]
    usage: Usage
    cost: float | None
    unconfirmed_cost: float = optional_field(0.0)
    not_applicable: int = optional_field(0)
    decided_by: str | None = optional_field()
    cascade: CascadeSummary | None = optional_field()

    @property
    def progress(self) -> str:
        """A sentence that says how many items are scored, and by what."""
        pending = f" {self.pending:,} pending: the run is still going." * bool(self.pending)
        not_applicable = f" No criterion applies to {self.not_applicable:,}." * bool(self.not_applicable)
        scored = self.scored - self.not_applicable
        scorer = self.decided_by or self.judge
        return f"{scored:,} of {self.items:,} scored by {scorer}.{not_applicable}{pending}"

    def _repr_html_(self) -> str:
        causes = table(["unscored", "cause"], ([count, cause] for cause, count in self.causes.items()))
        return element("p", f"{self.run}: {self.progress}") + causes


class TotalsBuilder:
    """Accumulates `Totals` from pages of verdicts, so that a long run is read only once."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self.ids: list[str] = []
        self._causes: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self._not_applicable = 0
        # Each abstention has its own reason, so all are counted under one cause, which quotes the first.
        self._abstention = ""
        # The scoring methods in use. A score that includes the judge's own counts as "model".
        self._methods: set[str] = set()
        panel = run.manifest.panel
        self._stages = StageCounter(run, panel) if panel and panel.is_cascade else None
        planning = [event for event in run.events() if isinstance(event, Replied) and event.source == "judge"]
        self._usage = sum((event.reply.usage for event in planning), Usage())

    def extend(self, verdicts: Collection[AnyVerdict]) -> None:
        """Adds verdicts to the totals."""
        self.ids += [verdict.id for verdict in verdicts]
        if self._stages:
            self._stages.extend(verdicts)
        used = [verdict.usage for verdict in verdicts]
        self._usage += Usage(**{name: sum(map(attrgetter(name), used)) for name in Usage.model_fields})
        self._missing.update([name for verdict in verdicts if verdict.missing for name in verdict.missing])
        for verdict in verdicts:
            if verdict.abstained and not self._abstention:
                self._abstention = f"the judge answered unknown. On item {verdict.id}, {verdict.error}"
            if verdict.error:
                self._causes[self._abstention if verdict.abstained else verdict.error] += 1
        self._not_applicable += (
            0 if self._run.manifest.debias else sum(not (v.error or v.scores) for v in verdicts)
        )
        self._methods |= {
            s.method if s.judged is None else "model" for v in verdicts for s in v.scores.values()
        }
        self._methods |= {verdict.method for verdict in verdicts if verdict.method}

    def _decided_by(self) -> str | None:
        if self._run.manifest.panel or not self._methods or self._methods - {"check", "fitted"}:
            return None
        return "tools, with no language model" if "fitted" in self._methods else "checks alone"

    def totals(self) -> Totals:
        """Returns the totals of the verdicts added so far."""
        causes = Counter({cause: count for cause, count in self._causes.items() if cause != PENDING})
        cost, unconfirmed = run_cost(self._run, self.ids)
        return Totals(
            run=str(self._run.folder),
            judge=self._run.manifest.judge.model,
            items=len(self.ids),
            scored=len(self.ids) - self._causes.total(),
            unscored=self._causes.total(),
            pending=self._causes[PENDING],
            abstained=self._causes[self._abstention],
            causes=dict(causes.most_common(_MOST_CAUSES)),
            missing=self._missing,
            usage=self._usage,
            cost=cost,
            unconfirmed_cost=unconfirmed,
            not_applicable=self._not_applicable,
            decided_by=self._decided_by(),
            cascade=self._stages.summary(self.ids, _charges(self._run, self.ids)) if self._stages else None,
        )
