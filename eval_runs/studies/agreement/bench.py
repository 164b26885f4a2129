"""`amicus bench`: runs one judge in each mode on the same labelled items, and compares agreement and cost."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, cast

import numpy as np
from pydantic import BaseModel

from amicus.agent.build import shared_budget
from amicus.agent.spec import Mode
from amicus.analysis.agreement import auc, spearman
from amicus.analysis.resamples import Floats, Interval, Ints, bootstrap, codes
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Source, read_rows, with_tool_fields
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.results.score_values import evidence_of
from amicus.eval_runs.results.summaries.totals import run_cost
from amicus.eval_runs.store.criteria import OWN_CRITERIA, criteria_of, pooled, pooled_names
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.studies.agreement.labels import rating
from amicus.eval_runs.studies.agreement.rows import SHARE, point_given
from amicus.eval_runs.studies.judge_options import for_rubric, without_checks
from amicus.events import Replied, ToolCalled
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.usage import Usage
from amicus.verdict import Verdict


class ToolEffect(BaseModel):
    """What one tool did on the `items` where it ran.

    `faults` counts the items in which it found a fault. `closer` and `further` count those whose scores moved
    towards or away from the human labels, compared with the first mode. If several tools ran, each is
    credited.
    """

    items: int = 0
    calls: int = 0
    faults: int = 0
    closer: int = 0
    further: int = 0


class Difference(BaseModel):
    """A mode's figure minus the first mode's, with a 95% interval from a paired bootstrap over groups."""

    difference: float
    interval: Interval | None


class ModeResult(BaseModel):
    """One mode's agreement with human labels, its usage and its cost.

    Agreement is measured on the items that every mode scored. Usage includes cached replies. `auc` needs
    labels with two values, and `accuracy` also needs a scale with two points.
    """

    spearman: float | None
    interval: Interval | None
    auc: float | None = None
    accuracy: float | None = None
    differences: dict[str, Difference] = {}
    criteria: dict[str, float | None]
    unscored: int
    usage: Usage
    cost: float | None
    tool_calls: int
    tools: dict[str, ToolEffect] = {}


class Bench(BaseModel):
    """The results of all modes. The first of `modes` is the baseline."""

    items: int
    compared: int
    modes: dict[str, ModeResult]


def bench(source: Source, out: Path, limit: int | None, modes: Sequence[str], **options: Any) -> Bench:
    """Grades the labelled items in each mode and compares the runs, which share one budget.

    `options` are arguments of `Judge`.
    """
    options = without_checks(options, "try in its modes")
    options["budget"] = shared_budget(options.get("budget"))
    judges = {mode: Judge(**options, mode=cast(Mode, mode)) for mode in modes}
    rubric = judges[modes[0]].rubric
    named = with_tool_fields(
        for_rubric(source, rubric), [tool for judge in judges.values() for tool in judge.tools]
    )
    rows = (item for _, item in read_rows(named, Item) if _is_labelled(item, rubric))
    if not (items := list(itertools.islice(rows, limit))):
        raise InputError(f"No item has a label in 'human' for {' or '.join(pooled_names(rubric))}.")
    return compare_runs(
        {mode: LatestInput(judge.run(items, out=out / mode).folder) for mode, judge in judges.items()}
    )


def _is_labelled(item: Item, rubric: Rubric) -> bool:
    criteria = criteria_of(rubric, item)
    return any(rating(item.labelled_as(criteria), criterion) is not None for criterion in criteria.values())


def compare_runs(runs: Mapping[str, StoredRun]) -> Bench:
    """Compares runs of the same labelled items and criteria, each against the first."""
    verdicts = [{v.id: v for _, v in run if v.status == "scored"} for run in runs.values()]
    # What one mode finds N/A is left out of all, or they would be measured on different items.
    scored = {
        id_: set.intersection(*(set(each[id_].scores) for each in verdicts))
        for id_ in set.intersection(*map(set, verdicts))
    }
    sides = {name: _ModeScores(run, scored) for name, run in runs.items()}
    baseline = next(iter(sides.values()))
    results = {name: side.result(baseline) for name, side in sides.items()}
    return Bench(items=len(baseline.verdicts), compared=len(scored), modes=results)


def _accuracy(scores: Floats, people: Floats, scale: Scale) -> float | None:
    if len(scale.points) != 2 or not len(people) or not np.isin(people, [scale.low, scale.high]).all():
        return None
    return float(np.mean((scores > (scale.low + scale.high) / 2) == (people == scale.high)))


_MEASURES: dict[str, Callable[[Floats, Floats, Scale], float | None]] = {
    "spearman": lambda scores, people, _: spearman(scores, people),
    "auc": lambda scores, people, _: auc(scores, people),
    "accuracy": _accuracy,
}


class _LabelledColumn(NamedTuple):
    """One criterion's scores and labels, with the index of the item that each belongs to.

    `points` has the `point_given` of each score, or the score itself if it has none.
    """

    scale: Scale
    items: Ints
    scores: Floats
    points: Floats
    people: Floats


def _column(
    name: str,
    rubric: Rubric,
    entries: Sequence[tuple[Item, Verdict]],
    compared: Mapping[str, Collection[str]],
) -> _LabelledColumn:
    """Collects a criterion's scores and labels. Items' own criteria are pooled, as shares of their scales."""
    cells = []
    for number, (item, verdict) in enumerate(entries):
        criteria = pooled(rubric, item)[name]
        labelled = item.labelled_as(criterion.name for criterion in criteria)
        for criterion in criteria:
            if criterion.name in compared[verdict.id] and (label := rating(labelled, criterion)) is not None:
                score, point = verdict.scores[criterion.name].value, point_given(criterion, verdict)
                cell = score, score if point is None else point, label
                cells.append((number, *(map(criterion.scale.share, cell) if name == OWN_CRITERIA else cell)))
    items, scores, points, people = np.array(cells, float).reshape(-1, 4).T
    scale = SHARE if name == OWN_CRITERIA else rubric.by_name[name].scale
    return _LabelledColumn(scale, items.astype(int), scores, points, people)


class _ModeScores:
    """One run's scores and labels. `compared` maps each item's id to the criteria to include."""

    def __init__(self, run: StoredRun, compared: Mapping[str, Collection[str]]) -> None:
        self._run, rubric = run, run.manifest.rubric
        everything = list(run)
        self.verdicts = [verdict for _, verdict in everything]
        self._entries = sorted((e for e in everything if e[1].id in compared), key=lambda entry: entry[1].id)
        self._groups = codes([item.group_key for item, _ in self._entries])
        self._columns = {
            name: _column(name, rubric, self._entries, compared) for name in pooled_names(rubric)
        }

    def result(self, baseline: "_ModeScores") -> ModeResult:
        """Measures this run's agreement and cost, and its differences from `baseline`."""
        every = np.arange(len(self._entries))
        figures = {name: value for name in _MEASURES if not np.isnan(value := self._mean(name, every))}
        events = [e for item in [None, *(v.id for v in self.verdicts)] for e in self._run.events(item)]
        usage = sum((event.reply.usage for event in events if isinstance(event, Replied)), Usage())
        calls = Counter(event.call.name for event in events if isinstance(event, ToolCalled))
        return ModeResult(
            spearman=figures.get("spearman"),
            interval=bootstrap(partial(self._mean, "spearman"), self._groups, 300)
            if "spearman" in figures
            else None,
            auc=figures.get("auc"),
            accuracy=figures.get("accuracy"),
            differences={name: gain for name in figures if (gain := self._gain(name, baseline))},
            criteria=dict(zip(self._columns, self._by_criterion("spearman", every), strict=True)),
            unscored=sum(verdict.status == "unscored" for verdict in self.verdicts),
            usage=usage,
            cost=run_cost(self._run, {verdict.id for verdict in self.verdicts}).cost,
            tool_calls=calls.total(),
            tools=self._effects(baseline, calls),
        )

    def _by_criterion(self, measure: str, rows: Ints) -> list[float | None]:
        drawn, figures = np.bincount(rows, minlength=len(self._entries)), []
        for scale, items, scores, points, labels in self._columns.values():
            judged = points if measure == "accuracy" else scores
            figures.append(
                _MEASURES[measure](judged.repeat(drawn[items]), labels.repeat(drawn[items]), scale)
            )
        return figures

    def _mean(self, measure: str, rows: Ints) -> float:
        return fmean([value for value in self._by_criterion(measure, rows) if value is not None] or [np.nan])

    def _gain(self, measure: str, baseline: "_ModeScores") -> Difference | None:
        def difference(rows: Ints) -> float:
            return self._mean(measure, rows) - baseline._mean(measure, rows)

        if self is baseline or np.isnan(whole := difference(np.arange(len(self._entries)))):
            return None
        return Difference(difference=whole, interval=bootstrap(difference, self._groups, 300))

    def _errors(self) -> Floats:
        """Returns each item's distance from its labels. Labels on another scale are rescaled first."""
        errors = np.zeros(len(self._entries))
        for scale, items, judged, _, labels in self._columns.values():
            low, high = scale.low, scale.high
            if len(labels) and (labels.min() < low or labels.max() > high):
                labels = np.interp(labels, (labels.min(), labels.max()), (low, high))
            np.add.at(errors, items, np.abs(judged - labels) / (high - low))
        return errors

    def _effects(self, baseline: "_ModeScores", calls: Mapping[str, int]) -> dict[str, ToolEffect]:
        effects = {name: ToolEffect(calls=calls.get(name, 0)) for name in self._run.manifest.tools}
        for (_, verdict), gained in zip(self._entries, baseline._errors() - self._errors(), strict=True):
            evidence = evidence_of(verdict)
            for name in {found.tool for found in evidence} & effects.keys():
                findings = [one for found in evidence if found.tool == name for one in found.findings]
                effects[name].items += 1
                effects[name].faults += any(finding.fault for finding in findings)
                effects[name].closer += int(gained > 0.05)
                effects[name].further += int(gained < -0.05)
        return effects
