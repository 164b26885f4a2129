"""Builds a suite's report: the summary, each target's statistics, the comparisons and the gates."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from amicus.analysis.means import all_pass, any_passes, mean
from amicus.analysis.resamples import Floats, Interval, Ints, codes
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.report import Diff, diff_runs
from amicus.eval_runs.results.gates.evaluation import decide, fields_of
from amicus.eval_runs.results.gates.result import GateResult
from amicus.eval_runs.results.score_values import has_passed
from amicus.eval_runs.results.summaries.scores import Summary, summarise
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.run import LatestInput
from amicus.eval_runs.suites.loader import Suite
from amicus.item import MEASURED, Ending, Item
from amicus.rubric import Rubric
from amicus.verdict import Verdict, optional_field

_MAX_CAUSES = 5


class Probability(BaseModel):
    """A mean over rows, with a 95% interval clustered by input. It has none if all rows are equal."""

    value: float
    interval: Interval | None


class PassAtK(BaseModel):
    """The probability that any of `k` tries passes (pass@k), and that all do (pass^k), over `rows` rows.

    `left_out` is the share of all tries that these figures exclude.
    """

    k: int
    pass_at_k: Probability
    pass_hat_k: Probability
    rows: int
    left_out: float = 0.0


class TargetReport(BaseModel):
    """One target's calls, failures, latency and cost.

    `causes` counts the most common failures. Latencies are in seconds, and cover the calls that gave an
    output. With a simulated user a call is a whole conversation, `ended` counts why those ended, and
    `simulator_cost` is what the user's model cost.
    """

    calls: int
    failed: int
    causes: dict[str, int]
    median_latency: float | None
    p95_latency: float | None
    cost: float | None
    repeats: list[PassAtK]
    ended: dict[Ending, int] = optional_field({})
    simulator_cost: float | None = optional_field()


class SuiteReport(Summary):
    """A run's summary with the suite's results. `comparisons` compare each later system with the first."""

    targets: dict[str, TargetReport]
    comparisons: list[Diff]
    checks: list[GateResult]


class _TargetStats:
    """Accumulates the statistics of one target, an item at a time."""

    def __init__(self, rubric: Rubric) -> None:
        self._rubric, self._calls = rubric, 0
        self._causes: Counter[str] = Counter()
        self._ended: Counter[Ending] = Counter()
        self._simulator_costs: list[float] = []
        self._signals: dict[str, list[float]] = defaultdict(list)
        self._passed: dict[tuple[str, object], list[bool]] = defaultdict(list)

    def add(self, item: Item, verdict: Verdict) -> None:
        self._calls += 1
        self._causes.update(filter(None, [item.failure]))
        if item.ending:
            self._ended[item.ending] += 1
            self._simulator_costs += filter(None, [getattr(item, "simulator_cost", None)])
        for name in item.signals.keys() & MEASURED:
            self._signals[name].append(item.signals[name])
        if verdict.scores:
            criteria = criteria_of(self._rubric, item)
            passed = all(has_passed(criteria[name], verdict) for name in verdict.scores)
            self._passed[item.group_key, item.trial and item.trial[0]].append(passed)

    def report(self, repeats: int) -> TargetReport:
        latencies, costs = self._signals["latency"], self._signals["cost"]
        median, p95 = np.percentile(latencies, [50, 95]).tolist() if latencies else (None, None)
        return TargetReport(
            calls=self._calls,
            failed=self._causes.total(),
            causes=dict(self._causes.most_common(_MAX_CAUSES)),
            median_latency=median,
            p95_latency=p95,
            cost=sum(costs) if costs else None,
            repeats=list(filter(None, map(self._pass_at_k, range(1, repeats + 1)))) if repeats > 1 else [],
            ended=dict(self._ended.most_common()),
            simulator_cost=sum(self._simulator_costs) or None,
        )

    def _pass_at_k(self, k: int) -> PassAtK | None:
        """Computes pass@k over the rows with at least k scored tries. An app failure is a failed try."""
        if not (rows := {key: passed for key, passed in self._passed.items() if len(passed) >= k}):
            return None
        passes, tries = (np.array([count(passed) for passed in rows.values()]) for count in (sum, len))
        groups = codes([group for group, _ in rows])
        at_k, hat_k = (_probability(chance(passes, tries, k), groups) for chance in (any_passes, all_pass))
        left_out = (self._calls - int(tries.sum())) / self._calls
        return PassAtK(k=k, pass_at_k=at_k, pass_hat_k=hat_k, rows=len(rows), left_out=left_out)


def _probability(values: Floats, groups: Ints) -> Probability:
    value, interval = mean(values, groups)
    clipped = (max(interval[0], 0), min(interval[1], 1)) if interval and np.ptp(values) else None
    return Probability(value=value, interval=clipped)


def report_on(suite: Suite, folder: Path) -> SuiteReport:
    """Returns the report on the run that `run_suite` wrote to the folder."""
    run = LatestInput(folder)
    summary = summarise(run, [*suite.file.by, *fields_of(suite.gates)])
    target_stats = {system.name: _TargetStats(run.manifest.rubric) for system in suite.systems}
    for item, verdict in run if target_stats else ():
        target_stats[item.system].add(item, verdict)
    names, comparisons = list(summary.systems), []
    for name in names[1:]:
        try:
            comparisons.append(
                diff_runs(run, run, (names[0], name), [f for f in suite.file.by if f != "system"])
            )
        except InputError as error:
            summary.notes.append(f"{name} is not compared with {names[0]}. {error}")
    return SuiteReport(
        **dict(summary),
        targets={name: stats.report(suite.file.repeats) for name, stats in target_stats.items()},
        comparisons=comparisons,
        checks=decide(suite.gates, run, summary),
    )
