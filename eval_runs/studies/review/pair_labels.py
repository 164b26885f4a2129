"""People's labels for a run's pairs, from the rows and from reviews."""

from dataclasses import dataclass
from typing import Literal

from amicus.eval_runs.store.reviews import Review, by_item, most_chosen, reviews_of
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.pair import Pair, Winner
from amicus.verdict import Verdict


@dataclass(frozen=True)
class LabelledPair:
    """A pair with its verdict and people's choice. Without `reviews`, that choice is the row's own label."""

    pair: Pair
    verdict: Verdict
    human: Winner
    reviews: list[Review]

    @property
    def source(self) -> Literal["row", "random", "queue"]:
        """Where the label comes from: the row, the random sample, or the queue of doubtful pairs."""
        if not self.reviews:
            return "row"
        return "random" if any(review.random for review in self.reviews) else "queue"


def pair_labels(run: StoredRun, *, rows: bool = True, queue: bool = True) -> list[LabelledPair]:
    """Returns the labelled pairs of the latest input. The reviewers' choice replaces a row's own label.

    `rows=False` ignores the rows' own labels. `queue=False` ignores the reviews of pairs that were picked for
    being doubtful, which are a biased sample.
    """
    reviews = by_item([review for review in reviews_of(run) if queue or review.random])
    labelled = []
    for pair, verdict in LatestInput.of(run):
        given = reviews.get(verdict.id, [])
        if human := most_chosen(given) or (pair.human if rows else None):
            labelled.append(LabelledPair(pair, verdict, human, given))
    return labelled
