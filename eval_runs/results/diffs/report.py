"""Compares two runs: the changes in their scores, and the items that account for them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.changes import Change, Changes, ItemChange, PairedScores
from amicus.eval_runs.results.diffs.item_pairs import DiffItem, Matches, diff_items, match
from amicus.eval_runs.results.diffs.regressions import LeftOut, regression_results, waiting_results
from amicus.eval_runs.results.gates.result import GateResult
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slices.fields import find_fields
from amicus.eval_runs.results.slices.values import SliceIndex
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.options import option
from amicus.rubric import Rubric

_MOST_MOVED = 10


class SliceChanges(Changes):
    """The changes in the paired items that have `value` in a field. None means that it is missing."""

    value: str | None
    items: int


class Diff(Changes):
    """The comparison of two runs.

    `paired` counts the items by how they were paired. `slices` is keyed by field. `worse` has every item that
    got worse on a criterion, with its largest drop, and `moved` the ten that changed most either way.
    `checks` holds the results of the regression gate.
    """

    a: str
    b: str
    paired: dict[str, int]
    left_out: LeftOut
    slices: dict[str, list[SliceChanges]]
    moved: list[ItemChange]
    worse: list[ItemChange]
    notes: list[str]
    checks: list[GateResult]


class Comparison(NamedTuple):
    """A diff with the scores behind it. `tested` names the criteria that its lists of items go by."""

    diff: Diff
    scores: PairedScores
    tested: list[str]


def diff_runs(
    a: StoredRun, b: StoredRun, systems: tuple[str, str] | None = None, by: Iterable[str] = ()
) -> Diff:
    """Compares run `b` with run `a`, overall and for each value of the fields in `by`.

    With `systems`, it compares the first system's items in A with the second system's items in B.
    """
    return compare_runs(a, b, systems, by).diff


def compare_runs(
    a: StoredRun, b: StoredRun, systems: tuple[str, str] | None = None, by: Iterable[str] = ()
) -> Comparison:
    """Like `diff_runs`, but also returns the paired scores."""
    a, b = LatestInput.of(a.of_items()), LatestInput.of(b.of_items())
    criteria, notes = _comparable(a.manifest, b.manifest)
    if not criteria:
        raise InputError(
            f"{a.folder} and {b.folder} have no criterion with the same name and scale. "
            "Score both with one rubric."
        )
    fields, (system_a, system_b) = find_fields(by, a, b), systems or (None, None)
    first, second = diff_items(a, criteria, fields, system_a), diff_items(b, criteria, fields, system_b)
    matches, paired = match(first, second)
    if not matches:
        raise InputError(
            f"No item of {a.folder} can be paired with one of {b.folder}. "
            "Items are paired by their input and, where they share one, by their context. If you changed "
            f"those, give matching items the same id and the same {option('group')}."
        )
    left_out = _left_out(first, second, matches)
    scores = PairedScores(matches, criteria)
    whole = scores.changes(np.arange(len(matches)), left_out.only_in_a + left_out.only_in_b)
    # The weighted score is tested only if items have their own criteria. Otherwise it repeats the rubric's
    # criteria, and would add false alarms.
    has_own_criteria = bool(a.manifest.rubric.criteria_from and b.manifest.rubric.criteria_from)
    tested = [(c.name, whole.criteria.get(c.name)) for c in criteria if c is not WEIGHTED]
    tested += [(WEIGHTED.name, whole.weighted)] * has_own_criteria
    notes += _pairing_notes(matches, paired, tested) + [note for field in fields for note in field.notes]
    has_required = any(criterion.required for criterion in b.manifest.rubric.criteria)
    names = [name for name, _ in tested]
    diff = Diff(
        **dict(whole),
        a=f"{system_a} in {a.folder}" if systems else str(a.folder),
        b=f"{system_b} in {b.folder}" if systems else str(b.folder),
        paired=paired,
        left_out=left_out,
        slices={field.name: _slices(matches, at, scores) for at, field in enumerate(fields)},
        moved=[scores.item_change(*found) for found in scores.changed(names)[:_MOST_MOVED]],
        worse=[scores.item_change(*found) for found in scores.changed(names, "worse")],
        notes=notes,
        checks=regression_results(tested, whole, left_out, has_required) + waiting_results(first, second),
    )
    return Comparison(diff, scores, names)


def _left_out(first: list[DiffItem], second: list[DiffItem], matches: Matches) -> LeftOut:
    finished = [(x, y) for x, y in matches if "pending" not in (x.status, y.status)]
    decided = [(x, y) for x, y in finished if "for_review" not in (x.status, y.status)]
    pending_in_b = sum(y.status == "pending" for _, y in matches)
    return LeftOut(
        only_in_a=len(first) - len(matches),
        only_in_b=len(second) - len(matches),
        unscored_in_a=sum(y.scored and not x.scored for x, y in decided),
        unscored_in_b=sum(x.scored and not y.scored for x, y in decided),
        unscored_in_both=sum(not x.scored and not y.scored for x, y in decided),
        for_review=len(finished) - len(decided),
        pending_in_a=len(matches) - len(finished) - pending_in_b,
        pending_in_b=pending_in_b,
    )


def _comparable(a: Manifest, b: Manifest) -> tuple[list[Criterion], list[str]]:
    """Returns the criteria that both runs can be compared on, and notes on how their setups differ."""
    criteria, notes = [], []
    if a.judge.model != b.judge.model:
        notes.append(f"The judges differ: {a.judge.model} in A, {b.judge.model} in B.")
    elif a.judge != b.judge:
        notes.append("The judges have the same name, but are served from different places.")
    if changed := [name for name in a.differences(b) if name != "judge"]:
        notes.append(f"The runs differ in: {', '.join(changed)}.")
    if notes:
        notes.append("So a difference may come from the grading, and not from the outputs.")
    ours, theirs = a.rubric.by_name, b.rubric.by_name
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            notes.append(f"Left out {name}: only {'A' if name in ours else 'B'} has it.")
        elif ours[name].scale.points != theirs[name].scale.points:
            notes.append(f"Left out {name}: its scale is {ours[name].scale} in A, {theirs[name].scale} in B.")
        elif ours[name].better != theirs[name].better:
            notes.append(f"Left out {name}: {ours[name].better} is better in A, {theirs[name].better} in B.")
        else:
            criteria.append(ours[name])
    if bool(a.rubric.criteria_from) != bool(b.rubric.criteria_from):
        notes.append(
            f"Left out the items' own criteria: only {'A' if a.rubric.criteria_from else 'B'} has them."
        )
    elif a.rubric.criteria_from or _weighting(a.rubric) == _weighting(b.rubric):
        criteria.append(WEIGHTED)
    return criteria, notes


def _weighting(rubric: Rubric) -> dict[str, object]:
    return {c.name: (c.scale.points, c.weight, c.better, c.required, c.is_penalty) for c in rubric.criteria}


def _pairing_notes(
    matches: Matches, paired: dict[str, int], tested: list[tuple[str, Change | None]]
) -> list[str]:
    notes = []
    if paired["id_alone"]:
        notes.append(
            "Paired by id, with the same question or group, though their inputs differ: "
            f"{paired['id_alone']:,}."
        )
    if reworded := sum(bool(x.own and y.own) and x.own != y.own for x, y in matches):
        notes.append(f"Paired though their own criteria differ: {reworded:,}.")
    is_pending = any("pending" in (x.status, y.status) for x, y in matches)
    if not (is_pending or any(change and change.interval for _, change in tested)):
        notes.append(
            "No interval, so any drop counts as a regression: fewer than two groups are scored in both runs."
        )
    return notes


def _slices(matches: Matches, at: int, scores: PairedScores) -> list[SliceChanges]:
    """Slices the pairs by a field's value in A or, where A has none, in B."""
    slicing = SliceIndex()
    for row, (x, y) in enumerate(matches):
        slicing.add(row, y.values[at] if x.values[at] == [None] else x.values[at])
    return [
        SliceChanges(value=value, items=len(rows), **dict(scores.changes(rows))) for value, rows in slicing
    ]
