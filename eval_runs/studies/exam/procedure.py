"""Runs and marks the exam of Auto-PRE (arXiv 2410.12265). The candidates that pass form a panel.

In the paper, models write the questions, and it is known which models are strong. Here both come from the
user's rows. docs/pairs-and-panels.md lists the differences.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.limits.budget import Budget
from amicus.agent.panels.panel_file import Member, Panel
from amicus.agent.spec import Spec
from amicus.analysis import exam as exam_statistics
from amicus.analysis.panel import vote_weights
from amicus.analysis.resamples import Floats
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Source
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.studies.exam.candidate import Candidate
from amicus.eval_runs.studies.exam.questions import Questions, draw, questions
from amicus.eval_runs.studies.judge_options import criteria_fields, for_rubric, rubric_of, without_checks
from amicus.options import option
from amicus.pair import Pair
from amicus.prompts.rubric_files import GENERAL
from amicus.usage import Usage


class ExamScore(BaseModel):
    """A candidate's result on one test, where `value` must reach `mark`.

    For self-confidence, they are its confidence on the easy and on the hard pairs.
    """

    value: float
    mark: float
    passed: bool


class CandidateReport(BaseModel):
    """One candidate's results.

    A test that could not be set is None, and is not a failure. `error` says why a judge was not examined.
    """

    name: str
    outcome: Literal["passed", "failed", "not examined"]
    consistency: ExamScore | None = None
    pertinence: ExamScore | None = None
    self_confidence: ExamScore | None = None
    confidence_from: str | None = None
    weight: float = 0
    unscored: int
    error: str | None
    usage: Usage
    run: str


class Exam(BaseModel):
    """The results of all candidates, and the number of pairs in each test."""

    pointwise: bool
    pairs: dict[str, int]
    easy_from: str | None
    candidates: list[CandidateReport]

    def panel(self, candidates: Panel) -> Panel | None:
        """Returns the candidates that passed as a weighted panel, or None if none passed."""
        weights = {report.name: report.weight for report in self.candidates if report.outcome == "passed"}
        members = [
            member.model_copy(update={"weight": weights[member.label], "stage": 1})
            for member in candidates.members
            if member.label in weights
        ]
        return Panel(members=members) if members else None


def exam(source: Source, candidates: Panel, out: Path, sample: int = 50, **options: Any) -> Exam:
    """Examines the candidates on up to `sample` pairs. Each has a run in `out`, and all share one budget.

    `options` are arguments of `Judge`.
    """
    options = without_checks(options, "examine")
    rubric = rubric_of(options)
    drawn = draw(for_rubric(source, rubric), sample, criteria_fields(rubric))
    if drawn.pointwise and rubric is GENERAL:
        raise InputError(
            f"The rows are single items, which judges score: add {option('rubric')} or {option('criteria')}."
        )
    entrants = _candidates(candidates.members, out, drawn.pointwise, options)
    for candidate in entrants:
        candidate.take_exam(drawn.pairs, twice=True)
    asked = None
    if votes := [candidate.answers(drawn.pairs) for candidate in entrants if not candidate.error]:
        asked = questions(drawn.pairs, exam_statistics.wins(votes))
        for candidate in entrants:
            candidate.take_exam([*asked.pertinence, *asked.easy])
    if all(isinstance(candidate.stopped, InputError) for candidate in entrants):
        raise InputError("\n".join(f"{candidate.name}: {candidate.error}" for candidate in entrants))
    reports = {candidate.name: _blank_report(candidate) for candidate in entrants}
    counts = {"consistency": len(drawn.pairs)}
    if asked:
        _mark([candidate for candidate in entrants if not candidate.error], drawn.pairs, asked, reports)
        counts |= {"pertinence": len(asked.pertinence), "easy": len(asked.easy), "hard": len(asked.hard)}
    return Exam(
        pointwise=drawn.pointwise,
        pairs=counts,
        easy_from=asked.easy_from if asked else None,
        candidates=list(reports.values()),
    )


def _candidates(
    members: Sequence[Member], out: Path, pointwise: bool, options: dict[str, Any]
) -> list[Candidate]:
    """Builds every judge before any is called, so that a wrong setting costs nothing."""
    on_event = options.pop("on_event", None)
    # The settings' hosts are checked only for a judge that is served somewhere.
    served = (member for member in members if not capabilities_of(member.judge).in_process)
    base = Spec.resolve(next(served, members[0]).judge, **options)
    # From the cache, an item that is scored again, or by a second candidate, would get the same score.
    base = base.replace(budget=Budget.of(base.budget), cache=None if base.cache else base.cache)
    specs = {member.label: member.spec(base) for member in members}
    judges = {label: Judge(**spec.arguments(), on_event=on_event) for label, spec in specs.items()}
    return [Candidate(name, judge, out, pointwise) for name, judge in judges.items()]


def _blank_report(candidate: Candidate) -> CandidateReport:
    return CandidateReport(
        name=candidate.name,
        outcome="not examined",
        unscored=sum(verdict.status == "unscored" for verdict in candidate.verdicts.values()),
        error=candidate.error,
        usage=candidate.usage,
        run=str(candidate.folder),
    )


def _mark(
    examined: Sequence[Candidate],
    pairs: Sequence[Pair],
    asked: Questions,
    reports: dict[str, CandidateReport],
) -> None:
    consistent = _relative_scores(examined, pairs, exam_statistics.same_winner)
    pertinent = _relative_scores(examined, asked.pertinence, exam_statistics.pertinence)
    passed = {}
    for candidate in examined:
        report = reports[candidate.name]
        report.consistency, report.pertinence = consistent[report.name], pertinent.get(report.name)
        report.self_confidence = _self_confidence(candidate, asked)
        report.confidence_from = candidate.confidence_from
        results = (report.consistency, report.pertinence, report.self_confidence)
        report.outcome = "passed" if all(result.passed for result in results if result) else "failed"
        if report.outcome == "passed":
            passed[report.name] = report.consistency.value
    for name, weight in vote_weights(passed, len(pairs)).items():
        reports[name].weight = weight


def _relative_scores(
    examined: Sequence[Candidate], pairs: Sequence[Pair], measure: Callable[[Floats], float | None]
) -> dict[str, ExamScore]:
    """Scores each candidate by `measure`, against a pass mark that comes from all of their scores."""
    values = {one.name: value for one in examined if (value := measure(one.answers(pairs))) is not None}
    if not values:
        return {}
    mark = exam_statistics.pass_mark(list(values.values()), len(pairs))
    return {
        name: ExamScore(value=v, mark=mark, passed=exam_statistics.passes(v, mark))
        for name, v in values.items()
    }


def _self_confidence(candidate: Candidate, asked: Questions) -> ExamScore | None:
    easy, hard = (exam_statistics.confidence(candidate.answers(pairs)) for pairs in (asked.easy, asked.hard))
    if easy is None or hard is None:
        return None
    # Means of equal confidences can differ in the last digit.
    return ExamScore(value=easy, mark=hard, passed=easy - hard > 1e-9)
