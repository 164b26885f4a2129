"""Opens a run's folder for writing: locked, checked against the settings, and filled with the input."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator, Collection, Iterable
from pathlib import Path

import filelock

from amicus.agent.setup import Setup
from amicus.errors import RunStopped
from amicus.eval_runs.store import database, manifest, run_lock
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.event_loop import from_caller
from amicus.item import Item, Row


@contextlib.asynccontextmanager
async def open_run(
    folder: Path | None, setup: Setup, rows: Iterable[tuple[str, Row]] | None, reads: Collection[str] | None
) -> AsyncIterator[tuple[RunDatabase, Manifest, int]]:
    """Every row is read and checked before this yields. The number is of items left from earlier input.

    With None for `rows`, the run keeps those that it has.
    """
    with contextlib.ExitStack() as stack:
        described = Manifest(**dict(setup))
        try:
            if folder:
                stack.callback(_remove_if_unused, folder, made=not folder.exists())
                run_lock.lock(folder, stack)
                database.DATABASE_FILE.check(folder / database.FILE)
            opened = stack.enter_context(contextlib.closing(RunDatabase.for_writing(folder)))
            # A run that never got a reply, say for a misspelt model, can start again under other settings.
            if folder and opened.has_results():
                described = Manifest.load(folder)
                described.check_same(setup, folder)
            elif folder:
                manifest.MANIFEST_FILE.check(folder / manifest.FILE)
            left = 0 if rows is None else await _list(rows, opened, described, reads)
            if folder:
                described.save(folder)
            stack.callback(_commit, opened)
            yield opened, described, left
        except (sqlite3.Error, OSError) as error:
            raise write_error(folder, error) from error


def write_error(folder: Path | None, error: Exception) -> RunStopped:
    """The error for a full or failing disk."""
    return RunStopped(f"The run cannot be written to {folder or 'the temporary folder'}: {error}")


async def _list(
    rows: Iterable[tuple[str, Row]], opened: RunDatabase, described: Manifest, reads: Collection[str] | None
) -> int:
    opened.begin_listing()
    position = 0
    async for where, row in from_caller(rows):
        position += 1
        row = row.labelled_as(described.rubric.by_name) if isinstance(row, Item) else row
        opened.list_row(row, position, where, reads)
    return opened.end_listing()


def _commit(opened: RunDatabase) -> None:
    with contextlib.suppress(sqlite3.Error):
        opened.db.commit()


def _remove_if_unused(folder: Path, made: bool) -> None:
    """Bad input leaves no empty run behind."""
    if made and not (folder / manifest.FILE).exists():
        with contextlib.suppress(OSError), filelock.FileLock(folder / run_lock.FILE, blocking=False):
            (folder / database.FILE).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            if not (folder / database.FILE).exists():
                (folder / run_lock.FILE).unlink(missing_ok=True)
                folder.rmdir()
