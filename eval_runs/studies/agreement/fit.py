"""`amicus fit`: fits weights to a run's labelled items, and measures their gain by cross-validation."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress

import numpy as np
from pydantic import BaseModel

from amicus.agent.weights.fit_file import JUDGE, Fit, inputs_of
from amicus.agent.weights.fitted import OtherScores, rebuild_tool
from amicus.analysis.agreement import spearman
from amicus.analysis.regression import Formula, fit_formula, out_of_fold
from amicus.analysis.resamples import Floats, Interval, Ints, bootstrap, codes
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.measurements import measure
from amicus.eval_runs.store.criteria import OWN_CRITERIA
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.labels import rating
from amicus.eval_runs.studies.agreement.rows import judges_evidence
from amicus.eval_runs.studies.review.labels import ReviewLabels
from amicus.options import option
from amicus.prompts.rubric_files import rubric_digest
from amicus.rubric import Rubric
from amicus.tools.base import Tool, identity
from amicus.verdict import Verdict

LEAST_LABELS = 50
_LEAST_GROUPS = 5


class Gain(BaseModel):
    """What a fit gains on one criterion, as out-of-fold item-level Spearman with the human labels.

    `reliability` is the Spearman of each tool and signal alone. If the fitted weights order the items worse
    than the judge does, the fit is `scale_only`: it only rescales the judge's score.
    """

    labels: int
    judge: float | None
    fitted: float | None
    gain_interval: Interval | None
    helps: bool
    scale_only: bool
    coverage: float
    reliability: dict[str, float]


class FitReport(BaseModel):
    """The gain on each fitted criterion, and the reason for each that was skipped."""

    criteria: dict[str, Gain]
    skipped: dict[str, str]


async def fit_run(run: StoredRun, others: OtherScores, tools: Sequence[Tool] = ()) -> tuple[Fit, FitReport]:
    """Fits a formula for each criterion that has enough labels.

    The run's own tools, and any others in `tools`, are first run on every labelled item.
    """
    rubric = run.manifest.rubric
    if run.manifest.turns:
        raise InputError(
            f"{run.folder} was graded by {option('turns')}. Weights would apply to each turn, "
            "and its labels are for whole conversations. Fit a run that grades them whole."
        )
    entries = [(item, verdict) for item, verdict in ReviewLabels(run).entries if verdict.status == "scored"]
    items, used = [item for item, _ in entries], _tools(run, tools)
    rows = [
        {**item.signals, **inputs_of({}, judges_evidence(v, rubric)), **others(item)} for item, v in entries
    ]
    async with aclosing(measure([rubric.subject(item) for item in items], used)) as measured:
        for row in rows:
            row |= inputs_of({}, (await anext(measured)).evidence)
    formulas, gains, skipped = {}, {}, {}
    for criterion in rubric.criteria:
        kept = [
            i
            for i, (item, verdict) in enumerate(entries)
            if criterion.name in verdict.scores and rating(item, criterion) is not None
        ]
        people = np.array([rating(items[i], criterion) for i in kept], dtype=float)
        groups = codes([items[i].group_key for i in kept])
        if criterion.check:
            skipped[criterion.name] = "a check decides it"
        elif criterion.each:
            skipped[criterion.name] = "each passage is scored, and the labels are for whole items"
        elif len(kept) < LEAST_LABELS:
            skipped[criterion.name] = f"{len(kept)} scored items have a label, and a fit needs {LEAST_LABELS}"
        elif len(set(groups)) < _LEAST_GROUPS:
            skipped[criterion.name] = (
                f"the labels are in {len(set(groups))} groups, and a fit needs {_LEAST_GROUPS}"
            )
        elif np.ptp(people) == 0:
            skipped[criterion.name] = "every label is the same"
        else:
            inputs = [rows[i] | _judge_inputs(entries[i][1], rubric, criterion) for i in kept]
            own = np.array([entries[i][1].scores[criterion.name].own for i in kept])
            formula, gains[criterion.name] = _fit(criterion.name, inputs, own, people, groups)
            formulas[criterion.name] = [formula]
    if rubric.criteria_from:
        skipped[OWN_CRITERIA] = "they differ from item to item"
    if not formulas:
        causes = "; ".join(f"{name}: {cause}" for name, cause in skipped.items())
        raise InputError(
            f"Nothing in {run.folder} can be fitted ({causes}). Labels go in each item's 'human'."
        )
    weighted_tools = {name.partition(".")[0] for (formula,) in formulas.values() for name in formula.terms}
    stored = run.manifest.tools | {tool.card.name: identity(tool) for tool in used}
    fit = Fit(
        judge=run.manifest.judge.model,
        rubric=rubric_digest(run.manifest.rubric),
        tools={name: options for name, options in stored.items() if name in weighted_tools},
        others=list(others.judges),
        criteria=formulas,
    )
    return fit, FitReport(criteria=gains, skipped=skipped)


def _judge_inputs(verdict: Verdict, rubric: Rubric, fitted: Criterion) -> dict[str, float]:
    """Returns the judge's scores that are always available when the `fitted` criterion is scored."""
    names = [c.name for c in rubric.judged.criteria if c is fitted or not (c.optional or c.each)]
    return inputs_of({name: verdict.scores[name] for name in names if name in verdict.scores}, ())


def _tools(run: StoredRun, given: Sequence[Tool]) -> list[Tool]:
    tools = {}
    for name, stored in run.manifest.tools.items():
        # A user's own tool may not be importable. The evidence that the run stored is then used instead.
        with suppress(InputError):
            tools[name] = rebuild_tool(name, stored)
    return [
        tool for tool in (tools | {tool.card.name: tool for tool in given}).values() if tool.card.installed
    ]


def _fit(
    name: str, rows: Sequence[Mapping[str, float]], own: Floats, people: Floats, groups: Ints
) -> tuple[Formula, Gain]:
    signs = dict.fromkeys(sorted({key for row in rows for key in row}), 0)
    scores, margins = out_of_fold(rows, people, groups, signs)

    def gain(sample: Ints) -> float:
        return (spearman(scores[sample], people[sample]) or 0) - (spearman(own[sample], people[sample]) or 0)

    interval = bootstrap(gain, groups, resamples=300)
    reliability = {}
    for source in (key for key in signs if "." not in key):
        has = [i for i, row in enumerate(rows) if source in row]
        if (alone := spearman(np.array([rows[i][source] for i in has]), people[has])) is not None:
            reliability[source] = alone
    report = Gain(
        labels=len(rows),
        judge=spearman(own, people),
        fitted=spearman(scores, people),
        gain_interval=interval,
        helps=bool(interval and interval[0] > 0),
        # Where the embedded judge was not asked, there is no score of its own to rescale.
        scale_only=gain(np.arange(len(rows))) < 0 and all(JUDGE + name in row for row in rows),
        coverage=float(np.mean(np.abs(scores - people) <= margins)),
        reliability=reliability,
    )
    kept = {JUDGE + name: 1} if report.scale_only else signs
    return fit_formula(rows, people, groups, kept, allow_ties=not report.scale_only), report
