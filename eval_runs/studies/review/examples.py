"""Turns reviewers' corrections into a rubric's scored examples."""

from amicus.criterion import Criterion, Example
from amicus.errors import InputError
from amicus.eval_runs.store.reviews import Review, by_item, reviews_of
from amicus.eval_runs.store.run import StoredRun
from amicus.item import Item
from amicus.rubric import Rubric


def with_examples(run: StoredRun, most: int = 3) -> tuple[Rubric, dict[str, list[str]]]:
    """Adds up to `most` corrected items to each criterion's examples.

    Returns the new rubric, and the ids of the items that each criterion got.
    """
    rubric, reviews = run.of_items().manifest.rubric, by_item(reviews_of(run))
    criteria, used = [], {}
    for criterion in rubric.criteria:
        # No judge reads a check's examples, and a passage's score is not the mean that was reviewed.
        takes_examples = not (criterion.check or criterion.each)
        found = dict(_corrections(run, reviews, criterion)[:most]) if takes_examples else {}
        criteria.append(criterion.model_copy(update={"examples": [*criterion.examples, *found.values()]}))
        used[criterion.name] = list(found)
    if all(criterion.check or criterion.each for criterion in criteria):
        raise InputError(
            f"No criterion of {run.folder} takes examples: checks, passages and items' own criteria do not."
        )
    if not any(used.values()):
        raise InputError(
            f"{run.folder} has no new corrections that reviewers agree on. Make some with `amicus review`."
        )
    return rubric.model_copy(update={"criteria": criteria}), used


def as_example(item: Item, score: str, reason: str = "") -> Example:
    """Converts an item to an example. It includes the sources, without which most scores mean nothing."""
    references = [f"Reference: {text}" for text in item.texts("reference")]
    source = "\n\n".join([*item.texts("input"), *item.texts("context"), *references])
    return Example(input=source, output=str(item.shown().output), score=score, reason=reason)


def _corrections(
    run: StoredRun, reviews: dict[str, list[Review]], criterion: Criterion
) -> list[tuple[str, Example]]:
    """Returns the items whose scores reviewers corrected: those with a note first, then the largest."""
    name, scale = criterion.name, criterion.scale
    seen, ranked = {(example.input, example.output) for example in criterion.examples}, []
    for item, verdict in run:
        given = [review for review in reviews.get(verdict.id, []) if name in review.scores]
        labels = {scale.nearest(review.scores[name]) for review in given}
        is_disputed = any(name in review.not_applicable for review in reviews.get(verdict.id, []))
        if len(labels) != 1 or is_disputed or not (score := verdict.scores.get(name)):
            continue
        label = labels.pop()
        reason = " ".join(dict.fromkeys(review.note for review in given if review.note))
        example = as_example(run.manifest.rubric.subject(item), label, reason)
        judged = score.label or scale.nearest(score.value)
        if label != judged and (example.input, example.output) not in seen:
            seen.add((example.input, example.output))
            ranked.append(((not reason, -abs(scale.points[label] - score.value)), verdict.id, example))
    return [(id_, example) for _, id_, example in sorted(ranked, key=lambda entry: entry[0])]
