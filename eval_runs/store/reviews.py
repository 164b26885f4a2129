"""`reviews.db`: the scores that human reviewers gave to a run's items, or the winners of its pairs."""

import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from statistics import fmean

from pydantic import BaseModel, Field, FiniteFloat, field_validator

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.run import StoredRun
from amicus.item import Item
from amicus.pair import Pair, Winner
from amicus.user_files import check_version
from amicus.verdict import WrongStep, optional_field

FORMAT_VERSION = 1
FILE = "reviews.db"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS reviews (sequence INTEGER PRIMARY KEY, item TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS reviews_of_item ON reviews (item);
CREATE TABLE IF NOT EXISTS drafts_seen (item TEXT, reviewer TEXT, PRIMARY KEY (item, reviewer));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Review(BaseModel):
    """One person's scores for one item. `blind` means that they did not see the judge's draft.

    `not_applicable` names the optional criteria to which they said N/A. One that is `withdrawn` has no
    scores, and takes back their earlier review. `first_wrong_step` is None unless they named a step, or said
    that no step was wrong.

    A pair's review has a `winner` in place of scores, which names a side as the run's data does. `swapped`
    means that the reviewer saw `b` under the letter A, so their note calls the outputs by the other letters.
    """

    item: str
    reviewer: str
    scores: dict[str, FiniteFloat] = {}
    winner: Winner | None = optional_field()
    swapped: bool = optional_field(False)
    not_applicable: list[str] = optional_field([])
    first_wrong_step: WrongStep | None = optional_field()
    note: str = ""
    random: bool = False
    blind: bool = False
    withdrawn: bool = optional_field(False)
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @field_validator("reviewer")
    @classmethod
    def _named(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("needs a name")
        return name.strip()


def check_reviewable(run: StoredRun) -> None:
    """Raises `InputError` unless the run scored items or compared pairs."""
    if not (run.manifest.task.scores_criteria or has_pairs(run)):
        raise InputError(
            f"{run.folder} was made by `{run.manifest.kind}`. People can label runs of `score` and `compare`."
        )


def has_pairs(run: StoredRun) -> bool:
    """Whether the run's rows are pairs, whose reviews name a winner."""
    return run.manifest.task.row is Pair


def steps_to_review(run: StoredRun, row: object) -> int:
    """How many steps a reviewer can name as the first wrong one. It is 0 unless the rubric asks for that."""
    rubric = run.manifest.rubric
    return (
        len(rubric.subject(row).output_messages) if rubric.first_wrong_step and isinstance(row, Item) else 0
    )


def save_review(run: StoredRun, review: Review) -> None:
    """Checks and stores a review. It supersedes that reviewer's earlier review of the item."""
    check_reviewable(run)
    row, _ = run[review.item]
    where = f"The review of '{review.item}'"
    if not has_pairs(run):
        _check_scores(review, criteria_of(run.manifest.rubric, row), where)
    elif review.scores or review.not_applicable or not (review.winner or review.withdrawn):
        raise InputError(f"{where} is of a pair, so it takes a winner (a, b or tie) and no scores.")
    if wrong := review.first_wrong_step:
        if not (steps := steps_to_review(run, row)):
            raise InputError(f"{where} names a first wrong step, which this run does not ask for.")
        if wrong.step is not None and not 1 <= wrong.step <= steps:
            raise InputError(f"{where} names step {wrong.step}, but its steps are 1 to {steps}.")
    if review.blind and has_seen_draft(run, review.item, review.reviewer):
        review = review.model_copy(update={"blind": False})
    _write(run, "INSERT INTO reviews (item, body) VALUES (?, ?)", [review.item, review.model_dump_json()])


def _check_scores(review: Review, criteria: Mapping[str, Criterion], where: str) -> None:
    if review.winner:
        raise InputError(f"{where} is of a single item, so it takes scores and no winner.")
    if not (review.scores or review.not_applicable or review.withdrawn):
        raise InputError(f"{where} has no scores. Score at least one of: {', '.join(criteria)}.")
    for name in [*review.scores, *review.not_applicable]:
        if name not in criteria:
            raise unknown("criterion", name, criteria)
    for name, value in review.scores.items():
        if criteria[name].scale.value(value) is None:
            raise InputError(f"{where}: {value:g} is not on the scale of {name} ({criteria[name].scale}).")
    for name in review.not_applicable:
        if not criteria[name].optional:
            raise InputError(f"{where}: {name} is not optional, so it takes a score and not N/A.")
        if name in review.scores:
            raise InputError(f"{where} gives {name} both a score and N/A.")


def reviews_of(run: StoredRun, item: str | None = None, reviewer: str | None = None) -> list[Review]:
    """Each reviewer's latest review of this item, or of every item. With `reviewer`, only theirs."""
    latest = {(review.item, person_of(review.reviewer)): review for review in _history(run, item)}
    return [
        review
        for (_, person), review in latest.items()
        if not review.withdrawn and (reviewer is None or person == person_of(reviewer))
    ]


def mark_draft_seen(run: StoredRun, item: str, reviewer: str) -> None:
    """Records that the reviewer saw the judge's scores, so no later review of theirs counts as blind."""
    _write(run, "INSERT OR IGNORE INTO drafts_seen VALUES (?, ?)", [item, person_of(reviewer)])


def has_seen_draft(run: StoredRun, item: str, reviewer: str) -> bool:
    """Whether the reviewer has been shown the judge's scores for this item."""
    person = person_of(reviewer)
    return any(not r.blind and person_of(r.reviewer) == person for r in _history(run, item)) or bool(
        _read(run, "drafts_seen", "SELECT 1 FROM drafts_seen WHERE item = ? AND reviewer = ?", [item, person])
    )


def person_of(reviewer: str) -> str:
    """Normalizes a reviewer's name, so that case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFKC", reviewer).casefold().split())


def _history(run: StoredRun, item: str | None) -> list[Review]:
    where, values = ("", []) if item is None else ("WHERE item = ?", [item])
    rows = _read(run, "reviews", f"SELECT body FROM reviews {where} ORDER BY sequence", values)
    return [Review.model_validate_json(body) for (body,) in rows]


def _read(run: StoredRun, table: str, query: str, values: list[str]) -> list[tuple[str]]:
    """Runs a query. The table may be missing, if the first reviewer is still creating the file."""
    if not (run.folder / FILE).exists():
        return []
    with _opened(run, "rw") as (db, _):
        exists = db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall()
        return db.execute(query, values).fetchall() if exists else []


def _write(run: StoredRun, statement: str, values: list[str]) -> None:
    with _opened(run, "rwc") as (db, _), db:
        db.executescript(_SCHEMA)
        db.execute(statement, values)


def forget_reviews(run: StoredRun, items: Iterable[str]) -> None:
    """Deletes the reviews of these items, whose text is about to be replaced."""
    if (run.folder / FILE).exists():
        with _opened(run, "rw") as (db, version), db:
            if version:
                db.executemany("DELETE FROM reviews WHERE item = ?", ([item] for item in items))


def by_item(reviews: Sequence[Review]) -> dict[str, list[Review]]:
    """Groups reviews by the id of their item."""
    grouped = defaultdict(list)
    for review in reviews:
        grouped[review.item].append(review)
    return dict(grouped)


def mean_scores(reviews: Sequence[Review]) -> dict[str, float]:
    """For the reviews of one item: each criterion's mean over those who scored it."""
    names = dict.fromkeys(name for review in reviews for name in review.scores)
    return {name: fmean(r.scores[name] for r in reviews if name in r.scores) for name in names}


def most_chosen(reviews: Sequence[Review]) -> Winner | None:
    """For the reviews of one pair: the most common choice, or a tie if several are equally common."""
    counts = Counter(review.winner for review in reviews if review.winner)
    leaders = [winner for winner, count in counts.items() if count == max(counts.values())]
    return "tie" if len(leaders) > 1 else next(iter(leaders), None)


@contextmanager
def _opened(run: StoredRun, mode: str) -> Iterator[tuple[sqlite3.Connection, int]]:
    """Yields a connection and the format version. The file is separate, so a live run never blocks it."""
    path = run.folder / FILE
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, timeout=30)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_version(path, version, FORMAT_VERSION)
            yield db, version
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be used: {error}") from error
