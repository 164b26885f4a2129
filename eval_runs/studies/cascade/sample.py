"""Reads several judges' runs of the same items as one sample: each confidence, and whether a label agrees."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from amicus.agent.panels.confidence import (
    Covered,
    Label,
    agrees,
    confidence_of,
    covered_criteria,
    default_distance,
    values_of,
)
from amicus.agent.tasks.compare import CompareTask
from amicus.analysis.resamples import codes
from amicus.analysis.thresholds import Sample
from amicus.criterion import Criterion
from amicus.errors import InputError, Unscorable, unknown
from amicus.eval_runs.results.summaries.cascade import label_of
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import Review, by_item, reviews_of
from amicus.eval_runs.store.run import NOT_REACHED, PENDING, StoredRun
from amicus.eval_runs.studies.agreement.labels import to_number
from amicus.item import Item
from amicus.options import option
from amicus.pair import Pair
from amicus.rubric import Rubric
from amicus.verdict import Verdict

_FEWEST_GROUPS = 10


@dataclass
class LabelledRuns:
    """The sample of the items that every run has graded, and that have a label.

    `distances` has the criteria that are covered. Unless `of_people`, the labels are the last run's verdicts,
    and the sample has no column for that run. `notes` say what was left out.
    """

    sample: Sample
    ids: list[str]
    distances: dict[str, float]
    of_people: bool
    notes: list[str] = field(default_factory=list)


def read_runs(
    runs: Sequence[StoredRun], criteria: Sequence[str], within: float | None, ignore_labels: bool
) -> LabelledRuns:
    """Reads the runs. `criteria` limits what is covered. Raises `InputError` if too few items have labels."""
    rubric, notes = runs[0].manifest.rubric, list[str]()
    names = [criterion.name for criterion in runs[0].manifest.criteria if not criterion.check]
    if misspelt := next((name for name in criteria if name not in names), None):
        raise unknown("criterion", misspelt, names)
    if ignore_labels and len(runs) == 1:
        raise InputError(f"With {option('ignore_labels', True)}, name the run of a stronger judge last.")
    labels = {} if ignore_labels else _peoples_labels(runs, criteria, notes)
    labelled = {name for label in labels.values() if not isinstance(label, str) for name in label}
    if labels and (unlabelled := next((name for name in criteria if name not in labelled), None)):
        raise InputError(
            f"No item has a label for {unlabelled}. Label it, or leave it out of {option('criteria')}."
        )
    chosen = criteria or [name for name in names if name in labelled or not labels]
    if uncovered := [name for name in names if name not in chosen]:
        notes.append(f"The guarantee does not cover {', '.join(uncovered)}.")
    distances = {name: _distance(rubric.by_name[name], within) for name in chosen}
    if within and not any(distances.values()):
        raise InputError(f"{option('within')} is for scales. These verdicts either agree or do not.")
    if of_people := bool(labels):
        stages = runs
    elif stages := runs[:-1]:
        labels = _judges_labels(runs[-1], distances)
    else:
        raise InputError(" ".join([*notes, _no_labels(runs[0])]))

    ids, groups = _shared_items(runs, labels, distances, notes)
    if len(set(groups)) < _FEWEST_GROUPS:
        raise InputError(
            f"The runs share {len(ids):,} labelled items in {len(set(groups)):,} groups, and a cascade "
            f"needs at least {_FEWEST_GROUPS} groups. Items with the same input are one group. "
            + " ".join([*notes, "Label more items, and grade the same ones with each judge."])
        )
    rows = {id_: row for row, id_ in enumerate(ids)}
    shape = len(ids), len(stages)
    sample = Sample(np.full(shape, np.nan), np.zeros(shape, bool), codes(groups))
    for stage, run in enumerate(stages):
        for _, verdict, covered in _graded(run, distances):
            if verdict.id in rows and (confidence := confidence_of(verdict, covered)) is not None:
                sample.confidence[rows[verdict.id], stage] = confidence
                sample.agrees[rows[verdict.id], stage] = agrees(verdict, labels[verdict.id], covered)
    return LabelledRuns(sample, ids, distances, of_people, notes)


def _no_labels(run: StoredRun) -> str:
    return (
        f"{run.folder} has no labels in `human` and no random reviews. Add some with `amicus review`, or "
        "name the run of a stronger judge after it, for a guarantee of agreement with that judge."
    )


def _distance(criterion: Criterion, within: float | None) -> float:
    scale = criterion.scale
    if within is None or len(scale.points) == 2:
        return default_distance(scale)
    if not 0 <= within < scale.high - scale.low:
        raise InputError(
            f"{option('within')} must be from 0 to under {scale.high - scale.low:g} for {criterion.name}."
        )
    return within


def _graded(run: StoredRun, distances: Mapping[str, float]) -> Iterator[tuple[Item | Pair, Verdict, Covered]]:
    """Yields the rows that a run has reached, and that any judge could grade."""
    for row, verdict in run:
        try:
            covered = covered_criteria(run.manifest.rubric, row, distances) if isinstance(row, Item) else {}
        except Unscorable:
            continue
        if how := run.manifest.debias:
            # The sample of a calibration was shown in more orders than a new pair will be.
            asked = {name: p for name, p in verdict.arrangements.items() if name in how.arrangements}
            verdict = CompareTask(how).with_winner(verdict.model_copy(update={"arrangements": asked}))
        if verdict.error not in (NOT_REACHED, PENDING):
            yield row, verdict, covered


def _peoples_labels(runs: Sequence[StoredRun], criteria: Sequence[str], notes: list[str]) -> dict[str, Label]:
    """Returns the rows' own labels by id. The random reviews of any of the runs replace them."""
    reviews: list[Review] = [review for run in runs for review in reviews_of(run)]
    if chosen := sum(not review.random for review in reviews):
        notes.append(f"{chosen:,} reviews are left out, as their items were not drawn at random.")
    if drafted := sum(review.random and not review.blind for review in reviews):
        notes.append(
            f"In {drafted:,} reviews the judge's verdict was shown, which inflates agreement with it."
        )
    drawn = by_item([review for review in reviews if review.random])
    labels: dict[str, Label] = {}
    for run in runs:
        for row, verdict in run:
            reviewed = label_of(drawn.get(verdict.id, []))
            if isinstance(row, Pair):
                label = reviewed or row.human
            else:
                assert not isinstance(reviewed, str)
                label = _item_label(row, reviewed, run.manifest.rubric, criteria)
            if label:
                labels[verdict.id] = label
    return labels


def _item_label(
    item: Item, reviewed: Mapping[str, float | None], rubric: Rubric, chosen: Sequence[str]
) -> dict[str, float | None]:
    criteria = criteria_of(rubric, item)
    item, label = item.labelled_as(criteria), dict[str, float | None]()
    for name, criterion in criteria.items():
        if criterion.check or (chosen and name in rubric.by_name and name not in chosen):
            continue
        ratings = [rating for rating in item.ratings.get(name, []) if rating is not None]
        where, scale = f"Item '{item.id}', field 'human.{name}'", criterion.scale
        if name in reviewed:
            label[name] = reviewed[name]
        elif (
            value := to_number(item.human.get(name, fmean(ratings) if ratings else ""), scale, where)
        ) is not None:
            if scale.value(value) is None:
                raise InputError(
                    f"{where}: {value:g} is not on the scale {scale}. Label on the rubric's scale."
                )
            label[name] = value
    return label


def _judges_labels(run: StoredRun, distances: Mapping[str, float]) -> dict[str, Label]:
    labels = {v.id: v.winner or values_of(v, covered) for _, v, covered in _graded(run, distances)}
    return {id_: label for id_, label in labels.items() if label}


def _shared_items(
    runs: Sequence[StoredRun], labels: Mapping[str, Label], distances: Mapping[str, float], notes: list[str]
) -> tuple[list[str], list[str]]:
    """Returns the ids and the groups of the items that have whole labels and are in every run."""
    texts, groups, seen, partial = dict[str, str](), dict[str, str](), Counter[str](), set[str]()
    for run in runs:
        for row, verdict, covered in _graded(run, distances):
            if (label := labels.get(id_ := verdict.id)) is None:
                continue
            if texts.setdefault(id_, row.fingerprint()) != row.fingerprint():
                raise InputError(
                    f"Item '{id_}' has another text in {run.folder} than in the runs before it. Grade the "
                    "same file with each judge, or give the rows ids."
                )
            groups[id_] = row.group_key
            seen[id_] += 1
            if any(name not in label and not c.optional for name, (c, _) in covered.items()):
                partial.add(id_)
    if absent := sum(count < len(runs) for count in seen.values()):
        notes.append(f"{absent:,} labelled items are left out, as not every run has graded them.")
    if partial:
        notes.append(
            f"{len(partial):,} items are left out, as they lack a label for some criterion. "
            f"{option('criteria')} limits the guarantee to the criteria that it names."
        )
    ids = sorted(id_ for id_, count in seen.items() if count == len(runs) and id_ not in partial)
    return ids, [groups[id_] for id_ in ids]
