"""The public `Run` class, which opens a stored run for summaries, diffs, gates and exports."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amicus.errors import InputError
from amicus.eval_runs.results.gates.evaluation import decide, fields_of
from amicus.eval_runs.results.gates.parser import read_gates
from amicus.eval_runs.results.gates.result import failures
from amicus.eval_runs.results.summaries.scores import Summary, summarise
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.notebook_html import element, table
from amicus.verdict import Verdict

if TYPE_CHECKING:
    from amicus.eval_runs.results.diffs.report import Diff

_NOTEBOOK_ROWS = 10


class Run(StoredRun):
    """A stored run, opened from its folder. It may still be in progress.

    Iterating gives each item, pair or lineup with its verdict, in input order, and `run[id]` gives one.
    Raises `InputError` if the folder holds no run, or one from a later Amicus.
    """

    def summary(self, by: str | Sequence[str] = ()) -> Summary:
        """Returns means, intervals and counts for the latest input, and for each value of the fields `by`.

        Raises `InputError` for a field that no item has, or if the run compared or ranked its items.
        """
        self.of_items()
        return summarise(self, _listed(by))

    def diff(self, newer: StoredRun | str | Path, by: str | Sequence[str] = ()) -> "Diff":
        """Compares a `newer` run with this one, overall and for each value of the fields `by`.

        Raises as `summary` does, and if the runs share no criterion or no item.
        """
        from amicus.eval_runs.results.diffs.report import diff_runs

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
        """Returns a pandas data frame with the rows and columns of the CSV export."""
        from amicus.eval_runs.results.exports.frames import to_frame

        return to_frame(self)

    def _repr_html_(self) -> str:
        from amicus.eval_runs.results.summaries.pairs import summarise_pairs

        summary = summarise(self) if self.manifest.task.scores_criteria else summarise_pairs(self)
        verdicts = [verdict for _, verdict in islice(self, _NOTEBOOK_ROWS + 1)]
        rows = ([verdict.id, _headline(verdict)] for verdict in verdicts[:_NOTEBOOK_ROWS])
        html = summary._repr_html_() + table(["item", "verdict"], rows)
        if len(verdicts) > _NOTEBOOK_ROWS:
            html += element("p", f"The first {_NOTEBOOK_ROWS}. to_frame() has them all.")
        return html


def _headline(verdict: Verdict) -> str:
    return "\n".join(map(str, filter(None, [verdict.headline, verdict.first_wrong_step])))


def _listed(by: str | Sequence[str]) -> Sequence[str]:
    return [by] if isinstance(by, str) else by
