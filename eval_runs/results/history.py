"""Each criterion over a series of runs, with the points at which scores stop being comparable."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import groupby, pairwise, product
from math import isnan
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from amicus.analysis.resamples import Interval, codes
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.changes import Change, PairedScores
from amicus.eval_runs.results.diffs.item_pairs import DiffItem, Matches, diff_items
from amicus.eval_runs.results.diffs.setup_changes import data_change, grading_changes, unchanged_items
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slim_records import slim_pages
from amicus.eval_runs.results.summaries.means import mean_on_scale
from amicus.eval_runs.store import archive
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.store.suite_attempt import why_unfinished

_RECENT_RUNS = 10
_PASS, _FAIL, _NO_SCORE = "P", "F", "."


class Point(BaseModel):
    """One criterion's mean over one system's items in one run, with its 95% interval.

    Only the `scored` items are averaged. `left_out` counts the others by cause: unscored, pending, for_review
    or not_applicable. `breaks` says how the judge, the rubric or the data changed since the point before. If
    none did, `change` is the difference over the items that both runs scored. `newly_failing` has the ids of
    the items that fail, and passed when they were last scored by the same judge and rubric. `app_failed`
    counts the items that have the worst score because the app gave no output.
    """

    run: str
    date: datetime
    system: str | None
    better: Literal["higher", "lower"]
    mean: float | None
    interval: Interval | None
    scored: int
    left_out: dict[str, int]
    app_failed: int
    breaks: dict[str, str] = {}
    change: Change | None = None
    newly_failing: list[str] = []


class Series(BaseModel):
    """One criterion's points, oldest first. `system` is None unless the runs have systems side by side.

    `flipping` has the items of the last point that went between pass and fail at least twice in the last ten
    runs, most often first. Each has a letter a run: P for a pass, F for a failure, and a dot for no score.
    """

    criterion: str
    system: str | None
    points: list[Point]
    flipping: dict[str, str]


class History(BaseModel):
    """The names of the runs, oldest first, and a series for each criterion and system."""

    runs: list[str]
    series: list[Series]
    notes: list[str]


def history_of(folders: Mapping[str, Path]) -> History:
    """Follows each criterion over these runs, by name, and over the copies that suites kept of them."""
    found = _in_time_order(folders)
    runs = {name: run for name, run in found.items() if run.manifest.task.scores_criteria}
    if not runs:
        raise InputError("None of these runs holds scores. Give runs of `amicus score` or `amicus run`.")
    notes = [
        f"Left out {name}: it was made by `{run.manifest.kind}`, and holds no scores."
        for name, run in found.items()
        if name not in runs
    ]
    notes += [f"{name}: {cause}" for name, run in runs.items() if (cause := why_unfinished(run.folder))]
    is_one_system = _are_versions(runs.values())
    builders: dict[str, dict[str | None, _SeriesBuilder]] = defaultdict(lambda: defaultdict(_SeriesBuilder))
    for name, run in runs.items():
        criteria, by_system = _criteria(run.manifest), defaultdict(list)
        for entry in diff_items(LatestInput.of(run), criteria, [], None):
            by_system[entry.system or None].append(entry)
        notes += [f"Left out {name}: it has no items."] * (not by_system)
        for (column, criterion), (system, entries) in product(enumerate(criteria), by_system.items()):
            narrowed = [_with_one_criterion(entry, column) for entry in entries]
            builder = builders[criterion.name][None if is_one_system else system]
            builder.add(_point(name, run, system, criterion, narrowed), run.manifest, criterion, narrowed)
    series = [
        Series(criterion=name, system=system, points=builder.points, flipping=builder.flipping())
        for name, by_system in builders.items()
        for system, builder in by_system.items()
    ]
    return History(runs=list(runs), series=series, notes=notes)


class _SeriesBuilder:
    """Compares each point of a series with the one before. It keeps only the last run's items."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self._manifest: Manifest | None = None
        self._entries: list[DiffItem] = []
        self._outcomes: dict[str, str] = {}

    def add(self, point: Point, manifest: Manifest, criterion: Criterion, entries: list[DiffItem]) -> None:
        """Appends a point, and fills in how it differs from the last. `entries` have only this criterion."""
        same: Matches = []
        if self._manifest:
            point.breaks = grading_changes(self._manifest, manifest, criterion)
            pairs = unchanged_items(self._entries, entries)
            same = [] if point.breaks else pairs
            point.breaks |= data_change(len(self._entries), len(entries), len(pairs))
        if same and not point.breaks:
            changes = PairedScores(same, [criterion]).changes(np.arange(len(same)))
            point.change = changes.criteria.get(criterion.name) or changes.weighted
        before = {y.id: self._outcomes[x.id] for x, y in same}
        self._outcomes = {e.id: (before.get(e.id, "") + _outcome(e))[-_RECENT_RUNS:] for e in entries}
        point.newly_failing = [
            id_
            for id_, outcomes in self._outcomes.items()
            if outcomes[-1] == _FAIL and outcomes[:-1].rstrip(_NO_SCORE).endswith(_PASS)
        ]
        self.points.append(point)
        self._manifest, self._entries = manifest, entries

    def flipping(self) -> dict[str, str]:
        """Returns the value of `Series.flipping`."""
        flips = Counter(
            {
                id_: sum(a != b for a, b in pairwise(outcomes.replace(_NO_SCORE, "")))
                for id_, outcomes in self._outcomes.items()
            }
        )
        return {id_: self._outcomes[id_] for id_, count in flips.most_common() if count > 1}


def _in_time_order(folders: Mapping[str, Path]) -> dict[str, StoredRun]:
    """Opens the runs and their copies in `earlier/`, each once. Returns them by name, oldest first."""
    found: dict[Path, tuple[str, StoredRun]] = {}
    # A copy may have its run's date. Copies that are named by themselves come last, so that the order holds.
    for name, folder in sorted(folders.items(), key=lambda entry: entry[1].parent.name == archive.FOLDER):
        for path in [*archive.archived(folder), folder]:
            found.setdefault(path.resolve(), ((name / path.relative_to(folder)).as_posix(), StoredRun(path)))
    return dict(sorted(found.values(), key=lambda entry: entry[1].manifest.created))


def _criteria(manifest: Manifest) -> list[Criterion]:
    """The rubric's criteria, with `weighted` unless it only repeats a single one."""
    rubric = manifest.rubric
    return [*rubric.criteria, *[WEIGHTED] * bool(rubric.criteria_from or len(rubric.criteria) > 1)]


def _are_versions(runs: Iterable[StoredRun]) -> bool:
    """Whether each run has one system, and none returns after another, as with v1, v2, v2 and v3."""
    systems = [{item.system or None for items, _ in slim_pages(run) for item in items} for run in runs]
    in_turn = [name for name, _ in groupby(name for names in systems for name in names)]
    return all(len(names) <= 1 for names in systems) and len(in_turn) == len(set(in_turn))


def _point(
    name: str, run: StoredRun, system: str | None, criterion: Criterion, entries: list[DiffItem]
) -> Point:
    scored = [entry for entry in entries if not isnan(entry.scores[0])]
    scores, groups = np.array([entry.scores[0] for entry in scored]), codes([entry.group for entry in scored])
    mean, interval = mean_on_scale(scores, groups, criterion.scale) if scored else (None, None)
    causes = Counter(
        entry.status if not entry.scored else "unscored" if entry.unjudged[0] else "not_applicable"
        for entry in entries
        if isnan(entry.scores[0])
    )
    return Point(
        run=name,
        date=run.manifest.created,
        system=system,
        better=criterion.better,
        mean=mean,
        interval=interval,
        scored=len(scored),
        left_out=dict(causes),
        app_failed=sum(entry.app_failed for entry in entries),
    )


def _with_one_criterion(entry: DiffItem, column: int) -> DiffItem:
    one = slice(column, column + 1)
    return entry._replace(scores=entry.scores[one], passed=entry.passed[one], unjudged=entry.unjudged[one])


def _outcome(entry: DiffItem) -> str:
    return _NO_SCORE if isnan(entry.scores[0]) else _PASS if entry.passed[0] else _FAIL
