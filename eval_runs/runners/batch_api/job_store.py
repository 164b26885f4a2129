"""`batch_jobs.db`: which request is in which batch job, the replies that no item has stored yet, and
the files that are still to be deleted at the provider.
"""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from amicus.errors import InputError
from amicus.user_files import check_version

FORMAT_VERSION = 1
FILE = "batch_jobs.db"

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS jobs (file TEXT PRIMARY KEY, id TEXT);
CREATE TABLE IF NOT EXISTS requests (key TEXT PRIMARY KEY, file TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS used_files (file TEXT PRIMARY KEY, endpoint TEXT NOT NULL);
"""


class Job(NamedTuple):
    """A job is known by its input file, which exists before the job has an id."""

    file: str
    id: str | None = None


class JobStore:
    """The record of a run's batch jobs, from which a restart collects them."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the store is a temporary file that goes when it is closed."""
        self.path = folder and folder / FILE
        self._db = sqlite3.connect(self.path or "")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        try:
            check_version(self.path, version, FORMAT_VERSION)
        except InputError:
            self._db.close()
            raise
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def begin(self, job: Job, keys: Iterable[str]) -> None:
        with self._db:
            self._db.execute("REPLACE INTO jobs VALUES (?, ?)", job)
            self._db.executemany("REPLACE INTO requests VALUES (?, ?)", ((key, job.file) for key in keys))

    def update(self, job: Job) -> None:
        self.begin(job, ())

    def end(self, job: Job, endpoint: str, results: Iterable[str] = ()) -> list[str]:
        """Forget a job, list its input and `results` files as used, and return the keys of its requests."""
        with self._db:
            used = ((file, endpoint) for file in (job.file, *results))
            self._db.executemany("REPLACE INTO used_files VALUES (?, ?)", used)
            keys = self._db.execute("SELECT key FROM requests WHERE file = ?", [job.file]).fetchall()
            self._db.execute("DELETE FROM requests WHERE file = ?", [job.file])
            self._db.execute("DELETE FROM jobs WHERE file = ?", [job.file])
        return [key for (key,) in keys]

    def used_files(self, endpoint: str) -> list[str]:
        found = self._db.execute("SELECT file FROM used_files WHERE endpoint = ?", [endpoint])
        return [file for (file,) in found]

    def drop_file(self, file: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM used_files WHERE file = ?", [file])

    def knows(self, key: str) -> bool:
        """Whether the request is in a job, or has a reply."""
        return self.job_of(key) is not None or self.has_reply(key)

    def jobs(self) -> list[Job]:
        return [Job(*row) for row in self._db.execute("SELECT file, id FROM jobs")]

    def job_of(self, key: str) -> Job | None:
        query = "SELECT file, id FROM requests JOIN jobs USING (file) WHERE key = ?"
        row = self._db.execute(query, [key]).fetchone()
        return Job(*row) if row else None

    def keep(self, key: str, body: bytes) -> None:
        """Not committed until the job ends, since until then the reply can be fetched again."""
        self._db.execute("REPLACE INTO replies VALUES (?, ?)", [key, body])

    def has_reply(self, key: str) -> bool:
        """A reply counts once its whole job is collected, so that a round stays together."""
        query = "SELECT 1 FROM replies LEFT JOIN requests USING (key) WHERE key = ? AND file IS NULL"
        return self._db.execute(query, [key]).fetchone() is not None

    def reply(self, key: str) -> bytes:
        return bytes(self._db.execute("SELECT body FROM replies WHERE key = ?", [key]).fetchone()[0])

    def drop_replies(self, keys: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM replies WHERE key = ?", ((key,) for key in keys))
