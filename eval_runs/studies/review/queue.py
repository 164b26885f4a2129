"""The order in which a reviewer is shown a run's items."""

import math
from collections.abc import Mapping

from pydantic import BaseModel

from amicus.criterion import Criterion
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import check_reviewable, reviews_of
from amicus.eval_runs.store.run import NOT_REACHED, PENDING, LatestInput, StoredRun
from amicus.item import digest
from amicus.scale import Scale
from amicus.verdict import PartVerdict, Score, Verdict

_RANDOM_EVERY = 4
_MOST_RANDOM = 200


class QueueEntry(BaseModel):
    """An item to review. `random` ones are drawn without regard to their verdicts."""

    id: str
    random: bool


def queue(run: StoredRun, reviewer: str, size: int | None = 50) -> list[QueueEntry]:
    """Returns the items that this reviewer has not seen: least certain first, with every fourth at random.

    The random items are drawn first, from all items. If they were drawn from what is left after the uncertain
    ones, too many would be easy.
    """
    check_reviewable(run)
    rubric = run.manifest.rubric
    uncertainties = {
        verdict.id: uncertainty(verdict, criteria)
        for item, verdict in LatestInput.of(run)
        if verdict.error not in (NOT_REACHED, PENDING) and (criteria := criteria_of(rubric, item))
    }
    shuffled = sorted(uncertainties, key=lambda id_: digest("review", id_))
    share = min(math.ceil(len(shuffled) / _RANDOM_EVERY), _MOST_RANDOM)
    uncertain = sorted(shuffled[share:], key=uncertainties.__getitem__, reverse=True)
    order = [(id_, False) for id_ in uncertain]
    # Moving an urgent item ahead of other random ones would bias the sample, so those come early too.
    urgent = sum(uncertainties[id_][0] for id_ in uncertain)
    early = max((turn for turn, id_ in enumerate(shuffled[:share], 1) if uncertainties[id_][0]), default=0)
    for turn, id_ in enumerate(shuffled[:share], 1):
        place = turn * _RANDOM_EVERY - 1
        order.insert(min(place, urgent + turn - 1) if turn <= early else place, (id_, True))
    done = {review.item for review in reviews_of(run, reviewer=reviewer)}
    left = [entry for entry in order if entry[0] not in done]
    return [QueueEntry(id=id_, random=random) for id_, random in left[:size]]


def uncertainty(verdict: Verdict, criteria: Mapping[str, Criterion]) -> tuple[bool, float, float]:
    """Returns a sort key that is highest for the least certain verdict.

    Items that are unscored or flagged for review rank highest, then those whose probabilities or votes are
    most spread, then those nearest to the middle of the scale. Checks are ignored. With turns or passages,
    the least certain one counts. A pair is the less certain the nearer `p_a` is to one half.
    """
    if verdict.p_a is not None:
        doubt = 1 if verdict.winner == "tie" else 1 - abs(2 * verdict.p_a - 1)
        return verdict.for_review, max(verdict.disagreement or 0, doubt), 0
    grades: list[Verdict | PartVerdict] = [verdict, *verdict.parts.values()]
    scored = [
        (score, criteria[name].scale)
        for graded in grades
        for name, score in graded.scores.items()
        if name in criteria and score.method != "check"
    ]
    spread = max([verdict.disagreement or 0, *(_spread(score, scale) for score, scale in scored)])
    nearness_to_middle = max((-abs(scale.share(score.value) - 0.5) for score, scale in scored), default=-1)
    return verdict.for_review or verdict.status == "unscored", spread, nearness_to_middle


def _spread(score: Score, scale: Scale) -> float:
    """Returns twice the standard deviation of the score's distribution, as a share of the scale."""
    distribution = [
        (scale.share(scale.points[k]), p) for k, p in score.distribution.items() if k in scale.points
    ]
    mean = sum(share * p for share, p in distribution)
    return 2 * math.sqrt(sum(p * (share - mean) ** 2 for share, p in distribution))
