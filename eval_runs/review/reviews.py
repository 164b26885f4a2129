"""`reviews.db`: what people made of a run's verdicts, and which items to show them next."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from statistics import fmean

from pydantic import BaseModel, Field, FiniteFloat, field_validator

from amicus._stored import check_version
from amicus.errors import InputError, unknown
from amicus.eval_runs.store.run import NOT_REACHED, Run
from amicus.item import digest
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Score, Verdict

FORMAT_VERSION = 1
FILE = "reviews.db"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS reviews (sequence INTEGER PRIMARY KEY, item TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS reviews_of_item ON reviews (item);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_RANDOM_EVERY = 4
_MOST_RANDOM = 200


class Review(BaseModel):
    """One person's scores for one item. `blind` means that they did not see the judge's draft."""

    item: str
    reviewer: str
    scores: dict[str, FiniteFloat]
    note: str = ""
    random: bool = False
    blind: bool = False
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @field_validator("reviewer")
    @classmethod
    def _named(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("needs a name")
        return name.strip()


class Entry(BaseModel):
    """An item to review. `random` ones are drawn without regard to their verdicts."""

    id: str
    random: bool


def save_review(run: Run, review: Review) -> None:
    """Adds to the record. A reviewer's later review of an item counts in place of the earlier one."""
    criteria, where = run.of_items().manifest.rubric.by_name, f"The review of '{review.item}'"
    run[review.item]  # Raises if the run has no such item.
    if not review.scores:
        raise InputError(f"{where} has no scores. Score at least one of: {', '.join(criteria)}.")
    for name, value in review.scores.items():
        if name not in criteria:
            raise unknown("criterion", name, criteria)
        if criteria[name].scale.value(value) is None:
            raise InputError(f"{where}: {value:g} is not on the scale of {name} ({criteria[name].scale}).")
    with _opened(run, "rwc") as (db, version):
        if not version:
            db.executescript(_SCHEMA)
        with db:
            db.execute(
                "INSERT INTO reviews (item, body) VALUES (?, ?)", [review.item, review.model_dump_json()]
            )


def reviews_of(run: Run, item: str | None = None) -> list[Review]:
    """Each reviewer's latest review of this item, or of every item."""
    if not (run.folder / FILE).exists():
        return []
    where, values = ("", []) if item is None else ("WHERE item = ?", [item])
    with _opened(run, "rw") as (db, version):
        # Version 0 is a file that the first reviewer is creating just now.
        rows = db.execute(f"SELECT body FROM reviews {where} ORDER BY sequence", values) if version else ()
        reviews = [Review.model_validate_json(body) for (body,) in rows]
    return list({(review.item, review.reviewer): review for review in reviews}.values())


def by_item(reviews: Sequence[Review]) -> dict[str, list[Review]]:
    grouped = defaultdict(list)
    for review in reviews:
        grouped[review.item].append(review)
    return dict(grouped)


def mean_scores(reviews: Sequence[Review]) -> dict[str, float]:
    """For the reviews of one item: each criterion's mean over those who scored it."""
    names = dict.fromkeys(name for review in reviews for name in review.scores)
    return {name: fmean(r.scores[name] for r in reviews if name in r.scores) for name in names}


def queue(run: Run, reviewer: str, size: int = 50) -> list[Entry]:
    """What this reviewer has not seen: the least certain first, with every fourth drawn at random.

    The random share is set aside before any doubt is looked at. Drawn from what the doubtful items leave
    over, it would hold too many easy ones.
    """
    rubric = run.of_items().manifest.rubric
    doubts = {verdict.id: doubt(verdict, rubric) for _, verdict in run if verdict.error != NOT_REACHED}
    shuffled = sorted(doubts, key=lambda id_: digest("review", id_))
    share = min(math.ceil(len(shuffled) / _RANDOM_EVERY), _MOST_RANDOM)
    doubtful = sorted(shuffled[share:], key=doubts.__getitem__, reverse=True)
    order = [(id_, False) for id_ in doubtful]
    for turn, id_ in enumerate(shuffled[:share], 1):
        order.insert(turn * _RANDOM_EVERY - 1, (id_, True))
    done = {review.item for review in reviews_of(run) if review.reviewer == reviewer.strip()}
    left = [entry for entry in order if entry[0] not in done]
    return [Entry(id=id_, random=random) for id_, random in left[:size]]


def doubt(verdict: Verdict, rubric: Rubric) -> tuple[bool, float, float]:
    """A sort key: left to people, then how spread the odds or votes are, then nearness to mid-scale."""
    scored = [(verdict.scores[c.name], c.scale) for c in rubric.criteria if c.name in verdict.scores]
    spread = max([verdict.disagreement or 0, *(_spread(score, scale) for score, scale in scored)])
    middling = max((-abs(scale.share(score.value) - 0.5) for score, scale in scored), default=0)
    return verdict.for_review or not scored, spread, middling


def _spread(score: Score, scale: Scale) -> float:
    """From 0 to 1: twice the standard deviation of the odds, as a share of the scale."""
    odds = [(scale.share(scale.points[k]), p) for k, p in score.distribution.items() if k in scale.points]
    mean = sum(share * p for share, p in odds)
    return 2 * math.sqrt(sum(p * (share - mean) ** 2 for share, p in odds))


@contextmanager
def _opened(run: Run, mode: str) -> Iterator[tuple[sqlite3.Connection, int]]:
    """A file of its own, so that neither a live run nor a second reviewer has to wait for long."""
    path = run.folder / FILE
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, timeout=30)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_version(path, version, FORMAT_VERSION)
            yield db, version
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be used: {error}") from error
