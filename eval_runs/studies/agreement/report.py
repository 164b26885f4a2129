"""`amicus agree`: measures the agreement of a run's or a table's scores with human labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, InstanceOf

from amicus.analysis.absolute_agreement import Confusion, absolute_agreement
from amicus.analysis.agreement import (
    LabelledScores,
    Levels,
    Raters,
    Statistic,
    levels,
    raters,
    sample_warnings,
    spearman,
)
from amicus.analysis.resamples import Floats, codes
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import criteria_of, pooled, pooled_names
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.studies.agreement.labels import PASS_FAIL, Labelled, TableColumns, read_table
from amicus.eval_runs.studies.agreement.rows import DISAGREEMENTS, rows_of
from amicus.eval_runs.studies.agreement.steps import STEP_LABEL, StepReport, agree_steps
from amicus.eval_runs.studies.review.labels import ReviewLabels
from amicus.options import option
from amicus.scale import Scale
from amicus.verdict import optional_field


class ToolAgreement(Levels):
    """A tool's agreement with the labels. `judge_spearman` is the judge's on the items where it ran."""

    judge_spearman: float | None


class Disagreement(BaseModel):
    """An item whose score is far from its label, with the judge's reason."""

    id: str
    score: float
    human: float
    reason: str


class Agreement(Levels):
    """The agreement of scores with human labels on one criterion.

    `unscored` items have a label and no score, and `unlabelled` items have no label. `not_applicable` counts
    the labelled items that the judge or the reviewers marked N/A. `reviewed` counts the labels that come from
    reviews, and `reviewed_at_random` those among them whose items were drawn at random.
    """

    items: int
    unscored: int
    unlabelled: int
    not_applicable: int = 0
    reviewed: int = 0
    reviewed_at_random: int = 0
    kappa: Statistic | None = None
    mae: Statistic | None = None
    rmse: Statistic | None = None
    bias: Statistic | None = None
    confusion: Confusion | None = None
    balanced_accuracy: Statistic | None = None
    raters: Raters | None
    tools: dict[str, ToolAgreement]
    disagreements: list[Disagreement]
    notes: list[str]
    sample: InstanceOf[LabelledScores] = Field(exclude=True, repr=False)


class AgreementReport(BaseModel):
    """The agreement on each criterion. `unmatched` names the labels that match no criterion."""

    source: str
    criteria: dict[str, Agreement]
    first_wrong_step: StepReport | None = optional_field()
    unmatched: list[str] = optional_field([])


def agree_run(
    run: StoredRun, scales: Mapping[str, Scale] | None = None, random_only: bool = False
) -> AgreementReport:
    """Measures a run's agreement with its labels and reviews. See `ReviewLabels` for the options."""
    run, rubric = LatestInput.of(run), run.manifest.rubric
    labels = ReviewLabels(run, scales, random_only)
    if random_only and not labels.entries:
        raise InputError(
            f"{run.folder} has no reviews of items drawn at random. Every fourth item of `amicus review` is."
        )
    labelled = [({*item.human, *item.ratings}, criteria_of(rubric, item)) for item, _ in labels.entries]
    steps = agree_steps(labels) if rubric.first_wrong_step and STEP_LABEL not in rubric.by_name else None
    rest = {name for names, criteria in labelled for name in names - criteria.keys()}
    unmatched = sorted(rest - {STEP_LABEL} if steps else rest)
    if not (labels.has_reviews or steps or any(names & criteria.keys() for names, criteria in labelled)):
        wanted = [*rubric.by_name, *["c1", "c2", "..."] * bool(rubric.criteria_from)]
        others = f" Its labels are for: {', '.join(unmatched)}." if unmatched else ""
        raise InputError(
            f"{run.folder} has no human labels for {', '.join(wanted)}.{others} Give items a field such as "
            f'"human": {{"{wanted[0]}": 1}} and score them again with the same {option("out")}, '
            "or label them with `amicus review`."
        )
    totals = Counter(name for item, _ in run for name, each in pooled(rubric, item).items() for _ in each)
    report = AgreementReport(source=str(run.folder), criteria={}, first_wrong_step=steps, unmatched=unmatched)
    for name in pooled_names(rubric):
        rows, scale = rows_of(labels, rubric, name)
        is_reversed = name in rubric.by_name and rubric.by_name[name].better == "lower"
        result = agreement_of(rows, scale, labels.scales[name], totals[name], is_reversed)
        report.criteria[name] = result
        result.reviewed, result.reviewed_at_random = labels.counts(name)
        result.notes += labels.cautions(name)
    return report


def agree_table(
    path: Path, columns: TableColumns, scale: Scale | None, human_scale: Scale | None
) -> AgreementReport:
    """Measures the agreement between a table's column of scores and its column of labels."""
    rows = read_table(path, columns, scale, human_scale)
    return AgreementReport(
        source=str(path), criteria={columns.score: agreement_of(rows, scale, human_scale, len(rows))}
    )


def agreement_of(
    rows: Sequence[Labelled],
    scale: Scale | None,
    human_scale: Scale | None,
    total: int,
    lower_is_better: bool = False,
) -> Agreement:
    """Computes the agreement figures for one criterion.

    `scale` is the scale of the scores, and `total` is the number of items, labelled or not.
    """
    not_applicable = sum(not row.applies for row in rows)
    with_label = [row for row in rows if row.human is not None and row.applies]
    rows = [row for row in with_label if row.score is not None]
    sample = LabelledScores(
        scores=np.array([row.score for row in rows], dtype=float),
        human=np.array([row.human for row in rows], dtype=float),
        groups=codes([row.group or index for index, row in enumerate(rows)]),
        systems=codes([None, *(row.system for row in rows)])[1:] - 1,
    )
    notes = sample_warnings(sample)
    absolute, gaps = {}, _standardised(sample.scores) - _standardised(sample.human)
    if rows and (human := _on_one_scale(sample, scale, human_scale)) is not None:
        if not scale and np.isin(human, (0, 1)).all() and _within(sample.scores, PASS_FAIL):
            scale = PASS_FAIL
        points = np.unique(list(scale.points.values())) if scale else None
        given = np.array([row.score if row.point is None else row.point for row in rows], dtype=float)
        on_scale = sample.against(sample.scores, human)
        absolute = dict(absolute_agreement(on_scale, points, lower_is_better, given))
        gaps = sample.scores - human
    elif rows:
        notes.append(
            "The scores and the labels seem to be on different scales, so kappa and error are left out. "
            f"To get them, give {option('human_scale')} (and for a table, {option('scale')})."
        )
    widest = [
        rows[index]
        for index in np.argsort(-np.abs(gaps), kind="stable")[:DISAGREEMENTS]
        if abs(gaps[index]) > 1e-9
    ]
    return Agreement(
        **dict(levels(sample)),
        **absolute,
        items=len(rows),
        unscored=len(with_label) - len(rows),
        unlabelled=total - len(with_label) - not_applicable,
        not_applicable=not_applicable,
        raters=raters(sample, _ratings(rows)),
        tools={
            name: _tool_agreement(sample, rows, name)
            for name in sorted({n for row in rows for n in row.tools})
        },
        disagreements=[Disagreement.model_validate(row, from_attributes=True) for row in widest],
        notes=notes,
        sample=sample,
    )


def _on_one_scale(sample: LabelledScores, scale: Scale | None, human_scale: Scale | None) -> Floats | None:
    """Converts the labels to the scale of the scores. Returns None if theirs is different and unknown."""
    if scale and human_scale:
        if not _within(sample.human, human_scale):
            raise InputError(
                f"Some labels are off the {option('human_scale')} ({human_scale}). Check the scale."
            )
        share = (sample.human - human_scale.low) / (human_scale.high - human_scale.low)
        return scale.low + share * (scale.high - scale.low)
    if known := scale or human_scale:
        return sample.human if _within(sample.human, known) and _within(sample.scores, known) else None
    # With no scale named, two ranges count as one if they share half of what they cover.
    lows = np.floor([sample.scores.min(), sample.human.min()])
    highs = np.ceil([sample.scores.max(), sample.human.max()])
    return sample.human if highs.min() - lows.max() >= (highs.max() - lows.min()) / 2 else None


def _within(values: Floats, scale: Scale) -> bool:
    return bool(scale.low - 1e-9 <= values.min() and values.max() <= scale.high + 1e-9)


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std() if len(values) and values.std() else np.zeros_like(values)


def _ratings(rows: Sequence[Labelled]) -> Floats:
    table = np.full((len(rows), max((len(row.ratings) for row in rows), default=0)), np.nan)
    for index, row in enumerate(rows):
        table[index, : len(row.ratings)] = row.ratings
    return table


def _tool_agreement(sample: LabelledScores, rows: Sequence[Labelled], name: str) -> ToolAgreement:
    values = np.array([row.tools.get(name, np.nan) for row in rows])
    ran = ~np.isnan(values)
    return ToolAgreement(
        **dict(levels(sample.against(values, sample.human), intervals=False)),
        judge_spearman=spearman(sample.scores[ran], sample.human[ran]),
    )
