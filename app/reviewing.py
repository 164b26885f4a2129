"""A person goes through a run's review queue in the terminal."""

from contextlib import suppress

from amicus.agent.models.reply_format import NOT_APPLICABLE
from amicus.app.questions import ask, object_to
from amicus.app.terminal import say
from amicus.app.views.review import show_draft, show_item
from amicus.app.views.rubric import show_criterion
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import Review, mark_draft_seen, save_review
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.review.queue import Entry, queue
from amicus.rubric import Criterion

_QUIT = ("q", "quit")


def review_queue(run: StoredRun, reviewer: str, blind: bool, size: int) -> None:
    if not (entries := queue(run, reviewer, size)):
        return say(f"{reviewer} has reviewed every item that the judge has reached.")
    say(f"Reviewing as {reviewer}. Each item is saved when you finish it. s skips an item, and q quits.")
    saved = 0
    with suppress(EOFError, KeyboardInterrupt):
        for number, entry in enumerate(entries, 1):
            if review := _review(run, entry, f"{number} of {len(entries)}", reviewer, blind):
                quits = review.note.lower() in _QUIT
                save_review(run, review.model_copy(update={"note": ""}) if quits else review)
                saved += 1
                if quits:
                    break
    say(f"\nReviews saved: {saved}. `amicus agree` compares them with the judge.")


def _review(run: StoredRun, entry: Entry, place: str, reviewer: str, blind: bool) -> Review | None:
    item, verdict = run[entry.id]
    rubric, heading = run.manifest.rubric, f"{place}: {entry.id}{' (drawn at random)' * entry.random}"
    if not blind:
        mark_draft_seen(run, entry.id, reviewer)
    show_item(rubric.subject(item), verdict, heading, blind)
    scores, not_applicable, accepted = {}, [], True
    for name, criterion in criteria_of(rubric, item).items():
        show_criterion(criterion)
        draft = None
        if not blind and (score := verdict.scores.get(name)):
            show_draft(criterion, score)
            draft = criterion.scale.nearest(score.value)
        elif not blind and name in verdict.not_applicable:
            say(f"The judge's draft: {(draft := NOT_APPLICABLE)}.", "green")
        if (value := _score(criterion, draft)) is None:
            return None
        if isinstance(value, str):
            not_applicable.append(name)
        else:
            scores[name] = value
        accepted &= draft is not None and value == criterion.scale.points.get(draft, draft)
    note = ""
    # The scores are complete, so the end of the input here must not lose them.
    with suppress(EOFError):
        note = "" if accepted else ask("Why? (Enter: no note):")
    return Review(
        item=entry.id,
        reviewer=reviewer,
        scores=scores,
        not_applicable=not_applicable,
        note=note,
        random=entry.random,
        blind=blind,
    )


def _score(criterion: Criterion, draft: str | None) -> float | str | None:
    """A value, N/A, or None to skip. A scale's own labels come before the commands, which also go in full."""
    while True:
        answer = ask(f"Your score (Enter: {draft}):" if draft else "Your score:") or draft or ""
        if (value := criterion.scale.value(answer)) is not None:
            return value
        if criterion.optional and answer.upper() in (NOT_APPLICABLE, "NA"):
            return NOT_APPLICABLE
        if answer.lower() in ("s", "skip"):
            return None
        if answer.lower() in _QUIT:
            raise EOFError
        waiver = f" or {NOT_APPLICABLE}" * criterion.optional
        object_to(f"Give a score on the scale ({criterion.scale}){waiver}, s to skip the item, or q to quit.")
