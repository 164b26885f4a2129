"""Opens a run's folder for writing: locked, checked against the settings, and filled with the input."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator, Collection, Iterable
from pathlib import Path

import filelock

from amicus.agent.notices import log
from amicus.agent.setup import Setup
from amicus.errors import InputError, RunStopped
from amicus.eval_runs.store import database, run_lock
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import FILE as MANIFEST_NAME
from amicus.eval_runs.store.manifest import MANIFEST_FILE, Manifest
from amicus.event_loop import from_caller
from amicus.item import Item, Row

_LAST_REVISION_WITHOUT_FILES = 2


@contextlib.asynccontextmanager
async def open_run(
    folder: Path | None, setup: Setup, rows: Iterable[tuple[str, Row]] | None, reads: Collection[str] | None
) -> AsyncIterator[tuple[RunDatabase, Manifest, int]]:
    """Yields the database, the manifest and the number of items that are left from an earlier input.

    Every row is checked and stored first. With None for `rows`, the run keeps the rows that it has.
    """
    with contextlib.ExitStack() as stack:
        manifest = Manifest(**dict(setup))
        try:
            if folder:
                stack.callback(_remove_if_unused, folder, made=not folder.exists())
                run_lock.lock(folder, stack)
                database.DATABASE_FILE.check(folder / database.FILE)
            store = stack.enter_context(contextlib.closing(RunDatabase.for_writing(folder)))
            # A run that never got a reply, say for a misspelt model, can start again under other settings.
            if folder and store.has_results():
                manifest = Manifest.load(folder)
                manifest.check_same(setup, folder)
            elif folder:
                MANIFEST_FILE.check(folder / MANIFEST_NAME)
            left = 0 if rows is None else await _store_rows(rows, store, manifest, reads)
            store.mark_retries(will_retry=rows is not None)
            if folder:
                manifest.save(folder)
            stack.callback(_commit, store)
            yield store, manifest, left
        except (sqlite3.Error, OSError) as error:
            raise write_error(folder, error) from error


def create_empty_run(folder: Path, setup: Setup) -> None:
    """Makes a folder readable as a run, unless it has rows already. The caller holds the lock."""
    database.DATABASE_FILE.check(folder / database.FILE)
    with contextlib.closing(RunDatabase.for_writing(folder)) as store:
        if not any(store.entries()):
            Manifest(**dict(setup)).save(folder)


def predates_files(folder: Path) -> bool:
    """Whether a folder has results of a release in which the field `files` was plain data."""
    if not ((folder / MANIFEST_NAME).is_file() and (folder / database.FILE).is_file()):
        return False
    try:
        with contextlib.closing(RunDatabase.for_reading(folder)) as store:
            return Manifest.load(folder).revision <= _LAST_REVISION_WITHOUT_FILES and store.has_results()
    except InputError:
        # Opening the run says what is wrong with it.
        return False


def write_error(folder: Path | None, error: Exception) -> RunStopped:
    """The error for a full or failing disk."""
    return RunStopped(f"The run cannot be written to {folder or 'the temporary folder'}: {error}")


async def _store_rows(
    rows: Iterable[tuple[str, Row]], store: RunDatabase, manifest: Manifest, reads: Collection[str] | None
) -> int:
    store.begin_listing()
    position = 0
    async for where, row in from_caller(rows):
        position += 1
        row = row.labelled_as(manifest.rubric.by_name) if isinstance(row, Item) else row
        store.list_row(row, position, where, reads)
    if store.outdated:
        items, their = ("1 item", "its") if store.outdated == 1 else (f"{store.outdated:,} items", "their")
        log.warning("Grading %s again, since %s files have changed.", items, their)
    return store.end_listing()


def _commit(store: RunDatabase) -> None:
    with contextlib.suppress(sqlite3.Error):
        store.db.commit()


def _remove_if_unused(folder: Path, made: bool) -> None:
    """Removes a new folder that never became a run, as after bad input."""
    if made and not (folder / MANIFEST_NAME).exists():
        with contextlib.suppress(OSError), filelock.FileLock(folder / run_lock.FILE, blocking=False):
            (folder / database.FILE).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            if not (folder / database.FILE).exists():
                (folder / run_lock.FILE).unlink(missing_ok=True)
                folder.rmdir()
