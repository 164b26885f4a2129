"""Which items to show a reviewer next."""

import math
from collections.abc import Mapping

from pydantic import BaseModel

from amicus.criterion import Criterion
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import reviews_of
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
    """What this reviewer has not seen: the least certain first, with every fourth drawn at random.

    The random share is set aside before any doubt is looked at. Drawn from what the doubtful items leave
    over, it would hold too many easy ones.
    """
    rubric = run.of_items().manifest.rubric
    doubts = {
        verdict.id: doubt(verdict, criteria)
        for item, verdict in LatestInput.of(run)
        if verdict.error not in (NOT_REACHED, PENDING) and (criteria := criteria_of(rubric, item))
    }
    shuffled = sorted(doubts, key=lambda id_: digest("review", id_))
    share = min(math.ceil(len(shuffled) / _RANDOM_EVERY), _MOST_RANDOM)
    doubtful = sorted(shuffled[share:], key=doubts.__getitem__, reverse=True)
    order = [(id_, False) for id_ in doubtful]
    for turn, id_ in enumerate(shuffled[:share], 1):
        order.insert(turn * _RANDOM_EVERY - 1, (id_, True))
    done = {review.item for review in reviews_of(run, reviewer=reviewer)}
    left = [entry for entry in order if entry[0] not in done]
    return [QueueEntry(id=id_, random=random) for id_, random in left[:size]]


def doubt(verdict: Verdict, criteria: Mapping[str, Criterion]) -> tuple[bool, float, float]:
    """A sort key: left to people, then how spread the odds or votes are, then nearness to mid-scale.

    A check leaves no doubt. Of a criterion with turns or passages, the least certain of them counts.
    """
    grades: list[Verdict | PartVerdict] = [verdict, *verdict.parts.values()]
    scored = [
        (score, criteria[name].scale)
        for graded in grades
        for name, score in graded.scores.items()
        if name in criteria and score.method != "check"
    ]
    spread = max([verdict.disagreement or 0, *(_spread(score, scale) for score, scale in scored)])
    middling = max((-abs(scale.share(score.value) - 0.5) for score, scale in scored), default=-1)
    return verdict.for_review or verdict.status == "unscored", spread, middling


def _spread(score: Score, scale: Scale) -> float:
    """From 0 to 1: twice the standard deviation of the odds, as a share of the scale."""
    odds = [(scale.share(scale.points[k]), p) for k, p in score.distribution.items() if k in scale.points]
    mean = sum(share * p for share, p in odds)
    return 2 * math.sqrt(sum(p * (share - mean) ** 2 for share, p in odds))
