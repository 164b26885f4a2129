"""Compares two runs, and decides whether the second is a regression."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.changes import Change, Changes, ItemChange, PairedScores
from amicus.eval_runs.results.diffs.item_pairs import DiffItem, Matches, diff_items, match
from amicus.eval_runs.results.gates.result import GateResult
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slices.fields import find_fields
from amicus.eval_runs.results.slices.values import SliceIndex
from amicus.eval_runs.results.summaries.means import left_out_note
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.options import option
from amicus.rubric import Rubric
from amicus.verdict import optional_field


class LeftOut(BaseModel):
    """Counts the items that could not be compared, by cause.

    `for_review` counts the pairs in which a cascade left either item to people, who have not reviewed it.
    """

    only_in_a: int
    only_in_b: int
    unscored_in_a: int
    unscored_in_b: int
    unscored_in_both: int
    for_review: int = optional_field(0)


class SliceChanges(Changes):
    """The changes in the paired items that have `value` in a field. None means that it is missing."""

    value: str | None
    items: int


class Diff(Changes):
    """The comparison of two runs.

    `paired` counts the items by how they were paired. `slices` is keyed by field. `checks` holds the results
    of the regression gate.
    """

    a: str
    b: str
    paired: dict[str, int]
    left_out: LeftOut
    slices: dict[str, list[SliceChanges]]
    moved: list[ItemChange]
    notes: list[str]
    checks: list[GateResult]


def diff_runs(
    a: StoredRun, b: StoredRun, systems: tuple[str, str] | None = None, by: Iterable[str] = ()
) -> Diff:
    """Compares run `b` with run `a`, overall and for each value of the fields in `by`.

    With `systems`, it compares the first system's items in A with the second system's items in B.
    """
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
            "Items are paired by their input. If you reworded the inputs, give matching items the same id "
            f"and the same {option('group')}."
        )
    decided = [(x, y) for x, y in matches if "for_review" not in (x.status, y.status)]
    left_out = LeftOut(
        only_in_a=len(first) - len(matches),
        only_in_b=len(second) - len(matches),
        unscored_in_a=sum(y.scored and not x.scored for x, y in decided),
        unscored_in_b=sum(x.scored and not y.scored for x, y in decided),
        unscored_in_both=sum(not x.scored and not y.scored for x, y in decided),
        for_review=len(matches) - len(decided),
    )
    scores = PairedScores(matches, criteria)
    whole = scores.changes(np.arange(len(matches)), left_out.only_in_a + left_out.only_in_b)
    # The weighted score is tested only if items have their own criteria. Otherwise it repeats the rubric's
    # criteria, and would add false alarms.
    has_own_criteria = bool(a.manifest.rubric.criteria_from and b.manifest.rubric.criteria_from)
    tested = [(c.name, whole.criteria.get(c.name)) for c in criteria if c is not WEIGHTED]
    tested += [(WEIGHTED.name, whole.weighted)] * has_own_criteria
    notes += _pairing_notes(matches, paired, tested) + [note for field in fields for note in field.notes]
    has_required = any(criterion.required for criterion in b.manifest.rubric.criteria)
    return Diff(
        **dict(whole),
        a=f"{system_a} in {a.folder}" if systems else str(a.folder),
        b=f"{system_b} in {b.folder}" if systems else str(b.folder),
        paired=paired,
        left_out=left_out,
        slices={field.name: _slices(matches, at, scores) for at, field in enumerate(fields)},
        moved=scores.moved(with_weighted=has_own_criteria),
        notes=notes,
        checks=_gate_results(tested, whole, left_out, has_required) + _review_results(first, second),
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
    if not any(change and change.interval for _, change in tested):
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


def _gate_results(
    tested: list[tuple[str, Change | None]], whole: Changes, left: LeftOut, has_required: bool
) -> list[GateResult]:
    """Returns the regression gate's results. It fails if nothing could be compared."""
    results = [
        _no_regression(name, change)
        for name, change in tested
        if change or (whole.compared and name not in whole.unjudged)
    ]
    results += [
        GateResult.that(
            f"B judges {name} where A did", False if counts.in_b else None, f"Unjudged: {counts}."
        )
        for name, _ in tested
        if (counts := whole.unjudged.get(name))
    ]
    if has_required or whole.newly_failed:
        detail = f"B fails a required criterion that A did not on {whole.newly_failed:,} of the items."
        results.append(
            GateResult.that("B meets the required criteria that A met", not whole.newly_failed, detail)
        )
    # Otherwise B could pass by failing on its worst items.
    lost = f"B left unscored {left.unscored_in_b:,} of the items that A scored."
    any_pair = any(change for _, change in tested)
    compared = f"{whole.compared:,} items are scored in both"
    compared += "." if any_pair or not whole.compared else ", but no criterion applies to one in both."
    results += [
        GateResult.that("B scores what A scored", not left.unscored_in_b, lost),
        GateResult.that("items are compared", any_pair, compared),
    ]
    gaps = {
        "items only in A": left.only_in_a,
        "items only in B": left.only_in_b,
        "items unscored in A": left.unscored_in_a,
        "items unscored in both": left.unscored_in_both,
    }
    results += [GateResult.that(name, None, f"{count:,} left out.") for name, count in gaps.items() if count]
    return results + [
        GateResult.that(
            f"items to which {name} does not apply", None, f"Left out: {whole.not_applicable[name]}."
        )
        for name, _ in tested
        if name in whole.not_applicable
    ]


def _review_results(first: list[DiffItem], second: list[DiffItem]) -> list[GateResult]:
    """Fails B while any of its items awaits review, as other gates do. Those of A are listed as skipped."""
    return [
        GateResult.that(
            f"every item of {side} that is left to people is reviewed",
            outcome,
            f"{count:,} of {len(entries):,} in {side} await review. Review them with `amicus review`.",
        )
        for side, entries, outcome in (("A", first, None), ("B", second, False))
        if (count := sum(entry.status == "for_review" for entry in entries))
    ]


def _no_regression(name: str, change: Change | None) -> GateResult:
    title = f"no regression in {name}"
    if not change:
        return GateResult.that(title, None, "It applies to no item in both runs.")
    verb = "fell" if change.difference < 0 else "rose" if change.difference > 0 else "went"
    moved = f"{name} {verb} from {change.a:.2f} to {change.b:.2f}{left_out_note(change.left_out)}"
    moved += ", and lower is better" if change.direction == "lower" else ""
    if not change.interval:
        worse = change.difference > 0 if change.direction == "lower" else change.difference < 0
        return GateResult.that(
            title, False if worse else None, f"{moved}, with no interval: it needs two groups."
        )
    low, high = change.interval
    detail = f"{moved}; the change's 95% interval is {low:+.3f} to {high:+.3f}."
    return GateResult.that(title, not change.regressed, detail)
