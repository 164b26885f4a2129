"""`outputs.db`: the outputs of a suite's targets, stored separately so that they can be graded again."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from amicus.errors import InputError
from amicus.eval_runs.store import manifest
from amicus.eval_runs.store.folder import write_error
from amicus.file_writer import FileKind
from amicus.options import option
from amicus.user_files import check_version

FILE = "outputs.db"
FORMAT_VERSION = 1
# A result with one of these is a failure, which a resumed run tries again.
ERROR_FIELDS = ("target_error", "simulator_error")

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
CREATE TABLE IF NOT EXISTS outputs (
    key TEXT PRIMARY KEY, target TEXT NOT NULL, definition TEXT NOT NULL, failed INTEGER NOT NULL,
    body TEXT NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def _holds_outputs(path: Path) -> bool:
    with closing(sqlite3.connect(path, timeout=30)) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        (version,) = db.execute("PRAGMA user_version").fetchone()
    return not tables or (version > 0 and "outputs" in tables)


_OUTPUTS_FILE = FileKind("a suite's outputs", _holds_outputs)


class CallCount(NamedTuple):
    """How many calls of a target failed with one `cause`, or succeeded if that is None."""

    target: str
    cause: str | None
    calls: int


def count_calls(folder: Path) -> list[CallCount]:
    """Counts the stored calls of each target as it was last defined. The suite may still be going."""
    query = """
        SELECT target, iif(failed, json_extract(body, '$.target_error'), NULL), count(*) FROM outputs
        WHERE (target, definition) IN (
            SELECT target, definition FROM outputs
            WHERE rowid IN (SELECT max(rowid) FROM outputs GROUP BY target)
        )
        GROUP BY 1, 2 ORDER BY 3 DESC
    """
    try:
        with closing(
            sqlite3.connect(f"{(folder / FILE).resolve().as_uri()}?mode=ro", uri=True, timeout=30)
        ) as db:
            return list(map(CallCount._make, db.execute(query)))
    except sqlite3.Error as error:
        raise InputError(f"{folder / FILE} cannot be read: {error}") from error


class OutputStore:
    """The result of each call of a target, which is an output or a failure."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db, self.folder = db, folder

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM outputs").fetchone()[0])

    def has(self, key: str, or_failure: bool = False) -> bool:
        """Whether an output is stored under this key. With `or_failure`, a failure counts too."""
        query = "SELECT 1 FROM outputs WHERE key = ? AND failed <= ?"
        return bool(self._db.execute(query, [key, or_failure]).fetchone())

    def get(self, key: str) -> dict[str, Any]:
        """The result that is stored under this key."""
        (body,) = self._db.execute("SELECT body FROM outputs WHERE key = ?", [key]).fetchone()
        result: dict[str, Any] = json.loads(body)
        return result

    def put(self, key: str, target: str, definition: str, result: dict[str, Any]) -> None:
        """Stores a result and commits it."""
        with self._db:
            values = [
                key,
                target,
                definition,
                any(name in result for name in ERROR_FIELDS),
                json.dumps(result),
            ]
            self._db.execute("REPLACE INTO outputs VALUES (?, ?, ?, ?, ?)", values)

    def clear(self) -> None:
        """Deletes all results."""
        with self._db:
            self._db.execute("DELETE FROM outputs")

    def definition(self, target: str) -> str:
        """The definition that this target had when it was last called. Empty if it never was."""
        query = "SELECT definition FROM outputs WHERE target = ? ORDER BY rowid DESC LIMIT 1"
        return next((str(definition) for (definition,) in self._db.execute(query, [target])), "")


@contextmanager
def open_outputs(folder: Path) -> Iterator[OutputStore]:
    """Opens or creates the store. A run that no suite made is refused, since a suite replaces verdicts."""
    path = folder / FILE
    if (folder / manifest.FILE).exists() and not path.exists():
        raise InputError(f"{folder} holds a run that no suite made. Choose another {option('out')}.")
    _OUTPUTS_FILE.check(path)
    try:
        # Results are written on Amicus's loop, and later read on the caller's thread.
        with closing(sqlite3.connect(path, timeout=30, check_same_thread=False)) as db:
            check_version(path, db.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
            db.executescript(_SCHEMA)
            yield OutputStore(db, folder)
    except sqlite3.Error as error:
        raise write_error(folder, error) from error
