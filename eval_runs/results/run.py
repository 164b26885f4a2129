"""A run, as users open it."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from amicus.agent.tasks.compare import CompareTask
from amicus.agent.tasks.rank import RankTask
from amicus.agent.tasks.score import ScoreTask
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.report import Diff, diff_runs
from amicus.eval_runs.results.exports.frames import to_frame
from amicus.eval_runs.results.gates.evaluation import decide, fields_of
from amicus.eval_runs.results.gates.parser import read_gates
from amicus.eval_runs.results.gates.result import failures
from amicus.eval_runs.results.summaries.pairs import PairSummary, summarise_pairs
from amicus.eval_runs.results.summaries.scores import Summary, summarise
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.notebook_html import element, table
from amicus.verdict import Verdict

_SUMMARIES: dict[str, Callable[[StoredRun], Summary | PairSummary]] = {
    ScoreTask.kind: summarise,
    CompareTask.kind: summarise_pairs,
    RankTask.kind: summarise_pairs,
}


def summary_of(run: StoredRun) -> Summary | PairSummary:
    """The summary that suits the run's task."""
    return _SUMMARIES[run.manifest.kind](run)


_MOST_ROWS = 10


def run_html(run: StoredRun) -> str:
    verdicts = [verdict for _, verdict in islice(run, _MOST_ROWS + 1)]
    head = summary_of(run)._repr_html_()
    rows = ([verdict.id, _in_brief(verdict)] for verdict in verdicts[:_MOST_ROWS])
    more = element("p", f"The first {_MOST_ROWS}. to_frame() has them all.") if verdicts[_MOST_ROWS:] else ""
    return head + table(["item", "verdict"], rows) + more


def _in_brief(verdict: Verdict) -> str:
    return "\n".join(map(str, filter(None, [verdict.headline, verdict.first_wrong_step])))


class Run(StoredRun):
    """The run in a folder, which may still be going.

    Iterating gives each item, pair or lineup with its verdict, in input order, and `run[id]` gives one.
    Raises `InputError` if the folder holds no run, or one from a later Amicus.
    """

    def summary(self, by: str | Sequence[str] = ()) -> Summary:
        """Means with intervals and counts, over the latest input and for each value of the fields `by`.

        Raises `InputError` for a field that no item has, or if the run compared or ranked its items.
        """
        self.of_items()
        return summarise(self, _listed(by))

    def diff(self, newer: StoredRun | str | Path, by: str | Sequence[str] = ()) -> Diff:
        """How scores changed from this run to a `newer` one, in all and for each value of the fields `by`.

        Raises as `summary` does, and if the runs share no criterion or no item.
        """
        return diff_runs(self, newer if isinstance(newer, StoredRun) else StoredRun(newer), by=_listed(by))

    def assert_gates(self, *gates: str) -> None:
        """Raises `AssertionError` unless the run passes `gates`, each written like "faithfulness >= 4".

        Raises `InputError` for a mistake in one.
        """
        __tracebackhide__ = True
        if not gates:
            raise InputError('Give a gate, as in assert_gates("quality >= 4").')
        read = read_gates(self.manifest.rubric, gates)
        if failed := failures(decide(read, LatestInput.of(self), self.summary(fields_of(read)))):
            raise AssertionError("\n".join(f"Failed: {one.name}. {one.detail}" for one in failed))

    def to_frame(self) -> Any:
        """A pandas data frame, with the rows and columns of the CSV export."""
        return to_frame(self)

    def _repr_html_(self) -> str:
        return run_html(self)


def _listed(by: str | Sequence[str]) -> Sequence[str]:
    return [by] if isinstance(by, str) else by
