"""A disk cache of JSON text, shared between runs and processes. Losing it costs only time and money."""

import logging
import os
import sqlite3
from pathlib import Path

import platformdirs

from amicus.process_state import per_process

log = logging.getLogger("amicus")


def cache_folder() -> Path:
    """Returns the folder for caches: `AMICUS_CACHE_DIR`, or else the user's cache folder."""
    return Path(os.environ.get("AMICUS_CACHE_DIR") or platformdirs.user_cache_dir("amicus"))


def data_folder() -> Path:
    """Returns the folder for what must be kept: `AMICUS_DATA_DIR`, or else the user's data folder."""
    return Path(os.environ.get("AMICUS_DATA_DIR") or platformdirs.user_data_dir("amicus"))


class Cache:
    """A key-value store in SQLite. If it cannot be read or written, it is turned off with one warning."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._broken = False

    def get(self, key: str) -> str | None:
        """Returns the value for a key, or None if there is none."""
        row = self._execute("SELECT value FROM entries WHERE key = ?", key)
        return str(row[0]) if row else None

    def put(self, key: str, value: str) -> None:
        """Stores a value, replacing any earlier one."""
        self._execute("REPLACE INTO entries VALUES (?, ?)", key, value)

    def drop(self, key: str) -> None:
        """Removes a key, if it is there."""
        self._execute("DELETE FROM entries WHERE key = ?", key)

    def _execute(self, query: str, *values: str) -> tuple[object, ...] | None:
        if self._broken:
            return None
        try:
            if self._db is None:
                self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                self._db = sqlite3.connect(
                    self._path, timeout=10, isolation_level=None, check_same_thread=False
                )
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)"
                )
            row: tuple[object, ...] | None = self._db.execute(query, values).fetchone()
            return row
        except (sqlite3.Error, OSError) as error:
            self._broken = True
            log.warning("Going on without the cache %s: %s", self._path, error)
            return None


def open_cache(name: str) -> Cache:
    """Returns this process's connection to the cache with this name."""
    return _open(cache_folder() / f"{name}.db")


_open = per_process(Cache)
