"""Merges reviews with the items' own human labels, for `amicus agree` and `amicus fit`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.store.criteria import criteria_of, pooled, pooled_names
from amicus.eval_runs.store.reviews import Review, by_item, mean_scores, reviews_of
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.item import Item
from amicus.options import option
from amicus.scale import Scale
from amicus.verdict import Verdict


class ReviewLabels:
    """A run's labelled items, in `entries`. The mean of an item's reviews replaces its own label.

    `scales` has the scale of the labels by criterion, and a default under "". Reviews are converted to it
    from the rubric's scale, and are left out for a criterion whose other labels are on an unknown scale.
    `random_only` uses only the reviews of items that were drawn at random.
    """

    def __init__(
        self, run: StoredRun, scales: Mapping[str, Scale] | None = None, random_only: bool = False
    ) -> None:
        self._rubric = rubric = run.manifest.rubric
        scales = scales or {}
        if misspelt := min(scales.keys() - {"", *rubric.by_name}, default=None):
            raise InputError(f"{option('human_scale')}: {unknown('criterion', misspelt, rubric.by_name)}")
        self.scales = {name: scales.get(name, scales.get("")) for name in pooled_names(rubric)}
        self._reviews = by_item([review for review in reviews_of(run) if review.random or not random_only])
        entries = [
            (
                item.blind().model_copy(update={"system": item.system})
                if random_only
                else item.labelled_as(criteria_of(rubric, item)),
                verdict,
            )
            for item, verdict in LatestInput.of(run)
            if verdict.id in self._reviews or (not random_only and (item.human or item.ratings))
        ]
        self._on_unknown_scale = {name for item, _ in entries for name in self._off_scale(item)}
        # For each criterion, the reviews behind each label that comes from reviews.
        self._given: dict[str, list[list[Review]]] = defaultdict(list)
        self._not_applicable: set[tuple[str, str]] = set()
        self.entries: list[tuple[Item, Verdict]] = [(self._relabelled(item, v), v) for item, v in entries]

    @property
    def has_reviews(self) -> bool:
        """Whether any review is in use."""
        return bool(self._reviews)

    def reviews_of(self, verdict: Verdict) -> Sequence[Review]:
        """The reviews of this verdict's item that are in use."""
        return self._reviews.get(verdict.id, [])

    def applies(self, verdict: Verdict, name: str) -> bool:
        """Whether a criterion applies: not if the judge said N/A, or reviewers did and none scored it."""
        return name not in verdict.not_applicable and (verdict.id, name) not in self._not_applicable

    def counts(self, name: str) -> tuple[int, int]:
        """Counts the scores that are labelled by reviews, and those of them that were drawn at random."""
        used = [] if name in self._on_unknown_scale else self._given[name]
        return len(used), sum(any(review.random for review in reviews) for reviews in used)

    def cautions(self, name: str) -> list[str]:
        """Returns warnings about the reviews of a criterion, such as a biased sample."""
        if not (reviews := [review for given in self._given[name] for review in given]):
            return []
        if name in self._on_unknown_scale:
            return [
                "Reviews are left out, as the items' own labels are on another scale. "
                f"Give {option('human_scale')} to use both, or {option('random_only')} for reviews alone."
            ]
        return bias_cautions(reviews)

    def _criteria(self, item: Item) -> list[tuple[str, Criterion]]:
        return [(pool, criterion) for pool, each in pooled(self._rubric, item).items() for criterion in each]

    def _off_scale(self, item: Item) -> list[str]:
        return [
            pool
            for pool, criterion in self._criteria(item)
            for label in (item.human.get(criterion.name), *item.ratings.get(criterion.name, []))
            if not self.scales[pool] and label is not None and criterion.scale.value(label) is None
        ]

    def _relabelled(self, item: Item, verdict: Verdict) -> Item:
        reviews = self.reviews_of(verdict)
        human, ratings, means = dict(item.human), dict(item.ratings), mean_scores(reviews)
        for pool, criterion in self._criteria(item) if reviews else ():
            name, target = criterion.name, self.scales[pool]
            given = [review for review in reviews if name in review.scores]
            if given and name in verdict.scores:
                self._given[pool].append(given)
            if given and pool not in self._on_unknown_scale:
                human[name] = _rescaled(means[name], criterion.scale, target)
                each = [_rescaled(review.scores[name], criterion.scale, target) for review in given]
                ratings[name] = [*each] if len(each) > 1 else []
            elif not given and any(name in review.not_applicable for review in reviews):
                self._not_applicable.add((verdict.id, name))
                human.pop(name, None)
                ratings.pop(name, None)
        return item.model_copy(update={"human": human, "ratings": ratings})


def bias_cautions(reviews: Sequence[Review]) -> list[str]:
    """Returns a warning if some reviews were not drawn at random, and another if some were not blind."""
    notes = []
    if not all(review.random for review in reviews):
        notes.append(
            "Some reviewed items were not drawn at random, so these figures may not hold for the whole "
            f"run. {option('random_only')} uses the unbiased share."
        )
    if not all(review.blind for review in reviews):
        notes.append(
            f"Reviewers who see the judge's draft lean towards it. A {option('blind')} review hides it."
        )
    return notes


def _rescaled(value: float, source: Scale, target: Scale | None) -> float:
    return target.low + source.share(value) * (target.high - target.low) if target else value
