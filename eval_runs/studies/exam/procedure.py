"""Auto-PRE (arXiv 2410.12265): candidate judges sit an exam, and those who pass form a panel.

The paper has models write the questions, and is told which models are strong. Here both come from the
user's rows. docs/pairs-and-panels.md lists every departure.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.limits.budget import Budget
from amicus.agent.panels.panel_file import Member, Panel
from amicus.agent.spec import Spec
from amicus.analysis import exam as marking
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
    """`value` has to reach `mark`. For self-confidence they are the confidence on easy and on hard pairs."""

    value: float
    mark: float
    passed: bool


class CandidateReport(BaseModel):
    """A test that could not be set is None, and fails nobody. `error` says why a judge was not examined."""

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
    pointwise: bool
    pairs: dict[str, int]
    easy_from: str | None
    candidates: list[CandidateReport]

    def panel(self, candidates: Panel) -> Panel | None:
        """Those who passed, with their weights."""
        weights = {card.name: card.weight for card in self.candidates if card.outcome == "passed"}
        members = [
            member.model_copy(update={"weight": weights[member.label], "stage": 1})
            for member in candidates.members
            if member.label in weights
        ]
        return Panel(members=members) if members else None


def exam(source: Source, candidates: Panel, out: Path, sample: int = 50, **options: Any) -> Exam:
    """`options` are those of `Judge`. Each candidate has a run in `out`, and all share one budget."""
    options = without_checks(options, "examine")
    rubric = rubric_of(options)
    drawn = draw(for_rubric(source, rubric), sample, criteria_fields(rubric))
    if drawn.pointwise and rubric is GENERAL:
        raise InputError(
            f"The rows are single items, which judges score: add {option('rubric')} or {option('criteria')}."
        )
    everyone = _candidates(candidates.members, out, drawn.pointwise, options)
    for candidate in everyone:
        candidate.sit(drawn.pairs, twice=True)
    asked = None
    if votes := [candidate.answers(drawn.pairs) for candidate in everyone if not candidate.error]:
        asked = questions(drawn.pairs, marking.wins(votes))
        for candidate in everyone:
            candidate.sit([*asked.pertinence, *asked.easy])
    if all(isinstance(candidate.stopped, InputError) for candidate in everyone):
        raise InputError("\n".join(f"{candidate.name}: {candidate.error}" for candidate in everyone))
    cards = {candidate.name: _blank_card(candidate) for candidate in everyone}
    counts = {"consistency": len(drawn.pairs)}
    if asked:
        _mark([candidate for candidate in everyone if not candidate.error], drawn.pairs, asked, cards)
        counts |= {"pertinence": len(asked.pertinence), "easy": len(asked.easy), "hard": len(asked.hard)}
    return Exam(
        pointwise=drawn.pointwise,
        pairs=counts,
        easy_from=asked.easy_from if asked else None,
        candidates=list(cards.values()),
    )


def _candidates(
    members: Sequence[Member], out: Path, pointwise: bool, options: dict[str, Any]
) -> list[Candidate]:
    """Every judge is made before any is asked, so that a wrong setting costs nothing."""
    on_event = options.pop("on_event", None)
    # The settings' hosts are checked only for a judge that is served somewhere.
    served = (member for member in members if not capabilities_of(member.judge).in_process)
    base = Spec.resolve(next(served, members[0]).judge, **options)
    # From the cache, an item that is scored again, or by a second candidate, would get the same score.
    base = base.replace(budget=Budget.of(base.budget), cache=None if base.cache else base.cache)
    specs = {member.label: member.spec(base) for member in members}
    judges = {label: Judge(**spec.arguments(), on_event=on_event) for label, spec in specs.items()}
    return [Candidate(name, judge, out, pointwise) for name, judge in judges.items()]


def _blank_card(candidate: Candidate) -> CandidateReport:
    return CandidateReport(
        name=candidate.name,
        outcome="not examined",
        unscored=sum(verdict.status == "unscored" for verdict in candidate.verdicts.values()),
        error=candidate.error,
        usage=candidate.usage,
        run=str(candidate.folder),
    )


def _mark(
    field: Sequence[Candidate], pairs: Sequence[Pair], asked: Questions, cards: dict[str, CandidateReport]
) -> None:
    consistent = _against_the_field(field, pairs, marking.same_winner)
    pertinent = _against_the_field(field, asked.pertinence, marking.pertinence)
    passed = {}
    for candidate in field:
        card = cards[candidate.name]
        card.consistency, card.pertinence = consistent[card.name], pertinent.get(card.name)
        card.self_confidence = _self_confidence(candidate, asked)
        card.confidence_from = candidate.confidence_from
        results = (card.consistency, card.pertinence, card.self_confidence)
        card.outcome = "passed" if all(result.passed for result in results if result) else "failed"
        if card.outcome == "passed":
            passed[card.name] = card.consistency.value
    for name, weight in vote_weights(passed, len(pairs)).items():
        cards[name].weight = weight


def _against_the_field(
    field: Sequence[Candidate], pairs: Sequence[Pair], measure: Callable[[Floats], float | None]
) -> dict[str, ExamScore]:
    values = {one.name: value for one in field if (value := measure(one.answers(pairs))) is not None}
    if not values:
        return {}
    mark = marking.pass_mark(list(values.values()), len(pairs))
    return {name: ExamScore(value=v, mark=mark, passed=marking.passes(v, mark)) for name, v in values.items()}


def _self_confidence(candidate: Candidate, asked: Questions) -> ExamScore | None:
    easy, hard = (marking.confidence(candidate.answers(pairs)) for pairs in (asked.easy, asked.hard))
    if easy is None or hard is None:
        return None
    # Means of equal confidences can differ in the last digit.
    return ExamScore(value=easy, mark=hard, passed=easy - hard > 1e-9)
