"""A pair as one reviewer sees it: with its sides shuffled, and without its systems or its label."""

from dataclasses import dataclass
from typing import Self

from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import criteria_of, traits
from amicus.eval_runs.store.reviews import Review, person_of
from amicus.eval_runs.store.run import StoredRun
from amicus.item import digest
from amicus.pair import Pair, Winner
from amicus.scale import Scale
from amicus.verdict import Score, Verdict

WINNER = "winner"
_CHOICES = Scale.model_validate(["A", "B", "tie"])
_WINNERS: dict[float, Winner] = {0: "a", 1: "b", 2: "tie"}
_VALUES = {winner: value for value, winner in _WINNERS.items()}
_OTHER_SIDE: dict[str, Winner] = {"a": "b", "b": "a", "tie": "tie"}


@dataclass(frozen=True)
class ShownPair:
    """Lets a pair be reviewed as an item is, on one criterion whose points are A, B and tie.

    `pair` and `verdict` have the sides as shown, and the judge's winner is its score for that criterion.
    """

    pair: Pair
    verdict: Verdict
    criterion: Criterion
    swapped: bool

    @classmethod
    def of(cls, run: StoredRun, item: str, reviewer: str) -> Self:
        """Shuffles a pair by a hash, so that one reviewer always gets the same order."""
        pair, verdict = run[item]
        swapped = _is_swapped(item, reviewer)
        exchanged = {"output_a": pair.output_b, "output_b": pair.output_a} if swapped else {}
        criteria = map(_described, criteria_of(run.manifest.rubric, pair).values())
        question = "\n".join(["Which output is better, on all the criteria together?", *criteria])
        return cls(
            pair.blind().model_copy(update=exchanged),
            _draft(verdict, swapped),
            Criterion(name=WINNER, definition=question, scale=_CHOICES),
            swapped,
        )

    def to_store(self, review: Review) -> Review:
        """Converts a choice among the letters shown to a winner among the run's own sides."""
        if review.withdrawn:
            return review
        if review.scores.keys() != {WINNER} or review.scores[WINNER] not in _WINNERS:
            raise InputError(f"The review of '{review.item}' needs one choice: {_CHOICES}.")
        winner = _side(_WINNERS[review.scores[WINNER]], self.swapped)
        return review.model_copy(update={"scores": {}, "winner": winner, "swapped": self.swapped})


def as_answered(review: Review) -> Review:
    """Returns a stored review as the reviewer gave it. A pair's winner gets the letter that they saw."""
    if not review.winner:
        return review
    winner = _side(review.winner, _is_swapped(review.item, review.reviewer))
    return review.model_copy(update={"scores": {WINNER: _VALUES[winner]}, "winner": winner})


def _is_swapped(item: str, reviewer: str) -> bool:
    return digest("sides", item, person_of(reviewer)) < "8"


def _side(winner: Winner, swapped: bool) -> Winner:
    return _OTHER_SIDE[winner] if swapped else winner


def _described(criterion: Criterion) -> str:
    return f"{criterion.name}{''.join(f' ({trait})' for trait in traits(criterion))}: {criterion.definition}"


def _draft(verdict: Verdict, swapped: bool) -> Verdict:
    """Keeps the judge's winner, reason and evidence, under the letters that the reviewer sees."""
    evidence = [
        entry.model_copy(update={"side": _OTHER_SIDE[entry.side]}) if swapped and entry.side else entry
        for entry in verdict.evidence
    ]
    draft = Verdict(id=verdict.id, status=verdict.status, error=verdict.error, evidence=evidence)
    if verdict.winner:
        value, reason = _VALUES[_side(verdict.winner, swapped)], verdict.reason
        if swapped and reason:
            reason = f"(The judge's A is your B, and its B is your A.) {reason}"
        method, label = verdict.method or "single", _CHOICES.nearest(value)
        draft.scores = {WINNER: Score(value=value, method=method, label=label, reason=reason)}
    return draft
