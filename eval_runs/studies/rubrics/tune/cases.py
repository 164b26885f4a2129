"""Collects a run's labelled items, and splits them by group into training, validation and test sets."""

from collections.abc import Sequence
from typing import NamedTuple

from amicus.analysis.resamples import bundles, codes
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.store.reviews import by_item, reviews_of
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.rows import rows_of
from amicus.eval_runs.studies.review.labels import ReviewLabels
from amicus.item import Item
from amicus.options import option
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Verdict

FEWEST_GROUPS = 5
FEWEST_ITEMS = 10


class LabelledCase(NamedTuple):
    """An item with its stored verdict, its human labels as shares of the scale, and reviewers' notes."""

    item: Item
    stored: Verdict
    labels: dict[str, float]
    notes: str


class Splits(NamedTuple):
    """The three sets: the judge reads `read`, candidates are chosen on `choose`, and `test` is reported."""

    read: list[LabelledCase]
    choose: list[LabelledCase]
    test: list[LabelledCase]


def labelled_cases(run: StoredRun, scales: dict[str, Scale]) -> tuple[list[LabelledCase], list[str]]:
    """Returns the run's labelled items, and warnings about their labels. See `ReviewLabels` for `scales`."""
    rubric, reviews = run.of_items().manifest.rubric, by_item(reviews_of(run))
    labels = ReviewLabels(run, scales)
    cases = {
        verdict.id: LabelledCase(
            item, verdict, {}, "\n".join(r.note for r in reviews.get(verdict.id, []) if r.note)
        )
        for item, verdict in labels.entries
    }
    cautions = []
    for criterion in rubric.judged.criteria:
        name, scale = criterion.name, labels.scales[criterion.name] or criterion.scale
        cautions += labels.cautions(name)
        for row in rows_of(labels, rubric, name)[0]:
            if row.human is not None:
                cases[row.id].labels[name] = _share(row.human, scale, criterion, row.id)
    return [case for case in cases.values() if case.labels], list(dict.fromkeys(cautions))


def _share(label: float, scale: Scale, criterion: Criterion, id_: str) -> float:
    if not scale.low <= label <= scale.high:
        raise InputError(
            f"Item '{id_}' has the label {label:g} for {criterion.name}, which is off the scale {scale}. "
            f"Say what scale people used, as in {option('human_scale', '0-10')}."
        )
    return scale.share(label)


def split(cases: Sequence[LabelledCase], rubric: Rubric) -> Splits:
    """Splits the cases by group, deterministically. Raises `InputError` if a set would be too small."""
    # The judge sees the scores of the rubric's examples, so their groups cannot be used for measuring.
    shown = {case.item.group_key for case in cases if _is_an_example(case.item, rubric)}
    keys = sorted({case.item.group_key for case in cases} - shown)
    # Groups are assigned from the last set backwards, so the test set gets any remainder.
    split_of = dict(zip(keys, 2 - bundles(codes(keys), 3), strict=True))
    parts = Splits([], [], [])
    for case in cases:
        parts[split_of.get(case.item.group_key, 0)].append(case)
    if any(len(part) < FEWEST_ITEMS or count_groups(part) < FEWEST_GROUPS for part in parts):
        raise InputError(
            f"Too few labels to tune on: {len(cases)} items in {count_groups(cases)} groups have one for a "
            f"judged criterion. Each of three parts needs {FEWEST_ITEMS} items and {FEWEST_GROUPS} groups. "
            "Add labels in the items' field 'human', or make some with `amicus review`."
        )
    return parts


def count_groups(cases: Sequence[LabelledCase]) -> int:
    """Counts the distinct groups of the cases."""
    return len({case.item.group_key for case in cases})


def _is_an_example(item: Item, rubric: Rubric) -> bool:
    item = rubric.subject(item)
    output = str(item.shown().output).strip()
    return any(
        example.output.strip() == output and (not example.input or item.input_text.strip() in example.input)
        for criterion in rubric.criteria
        for example in criterion.examples
    )
