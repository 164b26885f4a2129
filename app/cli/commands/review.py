"""`amicus review`: a person accepts or corrects a run's scores or winners in the terminal."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from typer import Option

from amicus.agent.models.reply_format import NOT_APPLICABLE
from amicus.app.cli.commands.rubric_editor import show_criterion
from amicus.app.cli.evidence_view import call_view, evidence_view
from amicus.app.cli.options import RunFolder
from amicus.app.cli.terminal import ask, number, out, plain, say, warn
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import Review, has_pairs, mark_draft_seen, save_review, steps_to_review
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.review.queue import QueueEntry, queue
from amicus.eval_runs.studies.review.shown_pair import ShownPair
from amicus.events import Call
from amicus.item import Row
from amicus.verdict import Score, Verdict, WrongStep

_QUIT = ("q", "quit")
_NO_STEP = "none"


def review(
    folder: RunFolder,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="Default: your login name.")] = None,
    blind: Annotated[bool, Option("--blind", help="Hide the judge's scores, reasons and evidence.")] = False,
    limit: Annotated[int, Option(min=1, metavar="N", help="The most items to review.")] = 50,
) -> None:
    """Accept or correct the judge's scores or winners: the least certain first, with a random share."""
    if reviewer is None:
        with suppress(OSError, KeyError):
            reviewer = getpass.getuser()
    if not reviewer or not reviewer.strip():
        raise InputError("Reviews are stored under a name. Give yours with --reviewer NAME.")
    _review_queue(StoredRun(folder), reviewer.strip(), blind, limit)


def _review_queue(run: StoredRun, reviewer: str, blind: bool, size: int) -> None:
    if not (entries := queue(run, reviewer, size)):
        return say(f"{reviewer} has reviewed every item that the judge has reached.")
    say(f"Reviewing as {reviewer}. Each item is saved when you finish it. s skips an item, and q quits.")
    saved = 0
    with suppress(EOFError, KeyboardInterrupt):
        for position, entry in enumerate(entries, 1):
            if review := _review_item(run, entry, f"{position} of {len(entries)}", reviewer, blind):
                quits = review.note.lower() in _QUIT
                save_review(run, review.model_copy(update={"note": ""}) if quits else review)
                saved += 1
                if quits:
                    break
    say(f"\nReviews saved: {saved}. `amicus agree` compares them with the judge.")


def _review_item(run: StoredRun, entry: QueueEntry, place: str, reviewer: str, blind: bool) -> Review | None:
    """Shows an item or a pair, and asks for its scores. Returns None if the reviewer skips it."""
    drawn = " (drawn at random)" * entry.random
    if not blind:
        mark_draft_seen(run, entry.id, reviewer)
    if has_pairs(run):
        shown = ShownPair.of(run, entry.id, reviewer)
        # A pair's id may name its systems.
        _show_row(shown.pair, shown.verdict, f"{place}{drawn}", blind)
        review = _ask_review([shown.criterion], shown.verdict, entry, reviewer, blind)
        return review and shown.to_store(review)
    rubric, (item, verdict) = run.manifest.rubric, run[entry.id]
    _show_row(rubric.subject(item), verdict, f"{place}: {entry.id}{drawn}", blind)
    criteria = criteria_of(rubric, item).values()
    return _ask_review(criteria, verdict, entry, reviewer, blind, steps_to_review(run, item))


def _ask_review(
    criteria: Iterable[Criterion],
    verdict: Verdict,
    entry: QueueEntry,
    reviewer: str,
    blind: bool,
    steps: int = 0,
) -> Review | None:
    scores, not_applicable, accepted = {}, [], True
    for criterion in criteria:
        show_criterion(criterion)
        name, draft = criterion.name, None
        if not blind and (score := verdict.scores.get(name)):
            draft = _show_draft(criterion, score)
        elif not blind and name in verdict.not_applicable:
            say(f"The judge's draft: {(draft := NOT_APPLICABLE)}.", "green")
        if (value := _ask_score(criterion, draft)) is None:
            return None
        if isinstance(value, str):
            not_applicable.append(name)
        else:
            scores[name] = value
        accepted &= draft is not None and value == criterion.scale.points.get(draft, draft)
    note, wrong = "", None
    # The scores are complete, so neither quitting nor the end of the input may lose them.
    try:
        if steps:
            judged = None if blind else verdict.first_wrong_step
            if (answer := _ask_step(steps, judged)) is None:
                return None
            wrong = WrongStep(step=None if answer == _NO_STEP else int(answer)) if answer else None
            if wrong and judged and wrong.step != judged.step:
                accepted = False
        note = "" if accepted else ask("Why? (Enter: no note):")
    except EOFError:
        note = _QUIT[0]
    return Review(
        item=entry.id,
        reviewer=reviewer,
        scores=scores,
        not_applicable=not_applicable,
        first_wrong_step=wrong,
        note=note,
        random=entry.random,
        blind=blind,
    )


def _ask_score(criterion: Criterion, draft: str | None) -> float | str | None:
    """Returns a value, N/A, or None to skip.

    A scale's label wins over the commands `s` and `q`, which can also be typed as `skip` and `quit`.
    """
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
        or_na = f" or {NOT_APPLICABLE}" * criterion.optional
        warn(f"Give a score on the scale ({criterion.scale}){or_na}, s to skip the item, or q to quit.")


def _ask_step(steps: int, judged: WrongStep | None) -> str | None:
    """Returns a step's number, "none", an empty text to leave the question open, or None to skip the item."""
    say("First wrong step", "bold")
    draft = str(judged.step or _NO_STEP) if judged else ""
    if judged:
        say(f"The judge's draft: {draft}. {judged.reason}".strip(), "green")
    while True:
        answer = (
            ask(f"Your step, 1 to {steps} or {_NO_STEP} (Enter: {draft or 'no answer'}):").lower() or draft
        )
        if answer in ("", _NO_STEP, *map(str, range(steps + 1))):
            return _NO_STEP if answer == "0" else answer
        if answer in ("s", "skip"):
            return None
        if answer in _QUIT:
            raise EOFError
        warn(f"Give a step from 1 to {steps} or {_NO_STEP}, s to skip the item, or q to quit.")


def _show_row(row: Row, verdict: Verdict, heading: str, blind: bool) -> None:
    """Prints an item or a pair without its labels or authors. In blind mode the evidence is hidden too."""
    out.rule(plain(heading, "bold"), align="left")
    for field in ("input", "context", "reference"):
        for text in row.texts(field):
            _show_text(field.capitalize(), text)
    for side, item in row.sides().items():
        letter = f" {side.upper()}" if side else ""
        for place, text in enumerate(item.texts("steps"), 1):
            _show_text(f"Step {place}{letter and f' of{letter}'}", text)
        _show_text(f"Output{letter}", item.output_text)
    if row.attached:
        _show_text("Files", "\n".join(file.name for file in row.attached))
    if blind:
        return
    if verdict.evidence:
        say("Evidence", "bold cyan")
    for evidence in verdict.evidence:
        if evidence.arguments:
            out.print(call_view("→", Call(name=evidence.tool, arguments=evidence.arguments)))
        out.print(evidence_view(evidence, f"Output {evidence.side.upper()}, " if evidence.side else ""))
    if verdict.error:
        say(f"The judge gave no scores: {verdict.error}", "yellow")


def _show_text(title: str, text: str) -> None:
    say(title, "bold cyan")
    say(text or "(empty)")


def _show_draft(criterion: Criterion, score: Score) -> str:
    """Prints the judge's score, and returns the point of the scale that Enter accepts."""
    label = score.label if score.label in criterion.scale.points else criterion.scale.nearest(score.value)
    exact = "" if criterion.scale.points[label] == score.value else f" ({number(score.value)})"
    say(f"The judge's draft: {label}{exact}. {score.reason}".strip(), "green")
    return label
