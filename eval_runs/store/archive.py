"""Copies a suite's run to `earlier/`, and clears the verdicts that a new attempt replaces."""

import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from amicus.agent.notices import log
from amicus.agent.setup import Setup
from amicus.errors import RunStopped
from amicus.eval_runs.store import database, failures, manifest, reviews
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.outputs import FILE as OUTPUTS_FILE
from amicus.eval_runs.store.outputs import OutputStore
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.suite_attempt import attempt_in
from amicus.item import Item

FOLDER = "earlier"

_DATABASES = (database.FILE, reviews.FILE, OUTPUTS_FILE)


def archive_and_clear(folder: Path, outputs: OutputStore, keeps_outputs: bool) -> None:
    """Keeps a copy of the folder, and then empties it for a new attempt. The caller holds the lock.

    With `keeps_outputs`, the outputs, their items and their reviews stay.
    """
    run = StoredRun(folder) if _holds_a_run(folder) else None
    has_verdicts = run and any(verdict.status == "scored" for _, verdict in run)
    if has_verdicts or (run and reviews.reviews_of(run)) or (len(outputs) and not keeps_outputs):
        log.warning("This is a new run. The one before is kept in %s.", _archive(folder))
    if run:
        with closing(RunDatabase.for_writing(folder)) as store, store.db:
            for table in [
                "verdicts",
                "events",
                "charges",
                *([] if keeps_outputs else ["items", "rows", "files"]),
            ]:
                store.db.execute(f"DELETE FROM {table}")
        (folder / failures.FILE).unlink(missing_ok=True)
        if not keeps_outputs:
            reviews.forget_reviews(run, {review.item for review in reviews.reviews_of(run)})
    if not keeps_outputs:
        outputs.clear()


def _holds_a_run(folder: Path) -> bool:
    if not ((folder / manifest.FILE).exists() and (folder / database.FILE).exists()):
        return False
    database.DATABASE_FILE.check(folder / database.FILE)
    return True


def drop_outdated_verdicts(
    folder: Path, setup: Setup, items: Iterable[Item], reads: Collection[str] | None, is_kept: bool
) -> None:
    """Removes the verdicts that no longer hold, and the items that are gone. The caller holds the lock.

    The run is copied first, unless `is_kept` says that it has been archived already.
    """
    if not _holds_a_run(folder):
        return
    run = StoredRun(folder)
    reviewed = {review.item for review in reviews.reviews_of(run)}
    is_worth_keeping = {
        v.id: v.id in reviewed or (v.status == "scored" and not item.failure) for item, v in run
    }
    with closing(RunDatabase.for_writing(folder)) as store:
        # An item whose target failed is scored again, which is free, since the error may have changed.
        same = {item.id for item in items if not (item.failure or store.differs(item, reads))}
        outdated = is_worth_keeping.keys() - same
        changes = run.manifest.changes(setup)
        dropped = set(is_worth_keeping) if changes else outdated
        if not is_kept and (lost := sum(is_worth_keeping[id_] for id_ in dropped)):
            cause = f"The {' and '.join(changes)} changed" if changes else "Items changed or are gone"
            log.warning(
                "%s, so %s verdicts no longer hold. The run as it was is kept in %s.",
                cause,
                f"{lost:,}",
                _archive(folder),
            )
        reviews.forget_reviews(run, dropped if "rubric" in changes else outdated)
        store.forget([*dropped, None] if changes else dropped)


def archived(folder: Path) -> list[Path]:
    """The copies of the runs that came before the one in this folder, oldest first."""
    copies = (path for path in (folder / FOLDER).glob("*") if path.name.isdecimal() and _holds_a_run(path))
    return sorted(copies, key=lambda path: int(path.name))


def latest_archived(folder: Path) -> Path | None:
    """The copy of the run that came before the one in this folder, if there is one."""
    return next(reversed(archived(folder)), None)


def _archive(folder: Path) -> Path:
    copy = next(path for number in count(1) if not (path := folder / FOLDER / str(number)).exists())
    with copy_run(folder, copy) as draft:
        if attempt := attempt_in(draft):
            attempt.model_copy(update={"superseded": False}).save(draft)
    return copy


@contextmanager
def copy_run(folder: Path, to: Path) -> Iterator[Path]:
    """Yields a hidden copy of a run's files, which gets the name `to` only if the block does not raise."""
    draft = to.with_name(f".{to.name}.part")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for path in filter(Path.exists, (folder / name for name in _DATABASES)):
            with closing(sqlite3.connect(path)) as db, closing(sqlite3.connect(draft / path.name)) as copy:
                db.backup(copy)
        for path in folder.glob("*.json"):
            shutil.copy(path, draft)
        yield draft
        draft.rename(to)
    except (OSError, sqlite3.Error) as error:
        raise RunStopped(f"The run in {folder} cannot be copied to {to}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
