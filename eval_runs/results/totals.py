"""What every kind of run comes to: how much was scored, why the rest was not, and what it cost."""

from collections import Counter
from collections.abc import Collection
from operator import attrgetter

from pydantic import BaseModel

from amicus._html import element, table
from amicus.eval_runs.results.costs import cost_of
from amicus.eval_runs.results.grades import Graded
from amicus.eval_runs.store.run import PENDING, StoredRun
from amicus.events import Replied
from amicus.usage import Usage
from amicus.verdict import optional_field

_MOST_CAUSES = 5


class Totals(BaseModel):
    """`causes` counts the commonest errors, and `missing` the votes that a panel's judges did not cast.

    Of the `unscored`, so many are only `pending`, since the run is still going. `cost` is in dollars, where
    the price is known.
    """

    run: str
    judge: str
    items: int
    scored: int
    unscored: int
    pending: int = optional_field(0)
    causes: dict[str, int]
    missing: dict[str, int]
    usage: Usage
    cost: float | None

    @property
    def progress(self) -> str:
        """How far the run is, in words."""
        going = f" {self.pending:,} pending: the run is still going." * bool(self.pending)
        return f"{self.scored:,} of {self.items:,} scored by {self.judge}.{going}"

    def _repr_html_(self) -> str:
        causes = table(["unscored", "cause"], ([count, cause] for cause, count in self.causes.items()))
        return element("p", f"{self.run}: {self.progress}") + causes


class Totalling:
    """Takes the verdicts a few at a time, so that a long run is read only once."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self.ids: list[str] = []
        self._causes: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        planning = [event for event in run.events() if isinstance(event, Replied) and event.source == "judge"]
        self._usage = sum((event.reply.usage for event in planning), Usage())

    def extend(self, verdicts: Collection[Graded]) -> None:
        self.ids += [verdict.id for verdict in verdicts]
        used = [verdict.usage for verdict in verdicts]
        self._usage += Usage(**{name: sum(map(attrgetter(name), used)) for name in Usage.model_fields})
        self._missing.update([name for verdict in verdicts if verdict.missing for name in verdict.missing])
        self._causes.update([verdict.error for verdict in verdicts if verdict.error])

    def totals(self) -> Totals:
        ended = Counter({cause: count for cause, count in self._causes.items() if cause != PENDING})
        return Totals(
            run=str(self._run.folder),
            judge=self._run.manifest.judge.model,
            items=len(self.ids),
            scored=len(self.ids) - self._causes.total(),
            unscored=self._causes.total(),
            pending=self._causes[PENDING],
            causes=dict(ended.most_common(_MOST_CAUSES)),
            missing=self._missing,
            usage=self._usage,
            cost=cost_of(self._run, self._usage, self.ids),
        )
