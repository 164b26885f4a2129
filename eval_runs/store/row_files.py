"""The tables of `run.db` that hold each row's attached files, and the path of the data file.

A run may come from anyone, so its paths are used only if they are signed with this user's key.
"""

import hmac
import json
import os
import secrets
import sqlite3
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from amicus.disk_cache import data_folder
from amicus.item import Row
from amicus.item_files import ItemFile, Origin
from amicus.tools.files.file_list import content_hash

SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id TEXT PRIMARY KEY, attached TEXT NOT NULL, hashes TEXT NOT NULL, signature TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS data_file (id INTEGER PRIMARY KEY, path BLOB NOT NULL);
"""

R = TypeVar("R", bound=Row)

_ATTACHED = TypeAdapter(tuple[ItemFile, ...])


class RowFileTable:
    """Stores each row's files with a hash of their content. A file is read only if its version is new.

    A temporary database is never resumed or handed on, so it needs neither the hashes nor the key.
    """

    def __init__(self, db: sqlite3.Connection, is_temporary: bool = False) -> None:
        self._db, self._is_temporary = db, is_temporary
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        self._exists = "files" in tables
        stored = db.execute("SELECT path FROM data_file").fetchone() if "data_file" in tables else None
        # Knowing the data file only keeps tools from it, so that needs no signature.
        self._origin = Origin(None, Path(os.fsdecode(stored[0])) if stored else None)
        self._hash_of: dict[ItemFile, str] = {}

    def have_changed(self, row: Row) -> bool:
        """Whether the row's files differ in name or content from those that it was stored with."""
        if not (record := self._record(row.id)):
            return bool(row.attached)
        attached, hashes, _ = record
        with suppress(ValueError, TypeError):
            self._hash_of |= zip(_ATTACHED.validate_json(attached), json.loads(hashes), strict=True)
            return sorted(self._hashes(row)) != sorted(json.loads(hashes))
        return True

    def put(self, row: Row, body: str) -> None:
        """Stores the files of a row, whose JSON is `body`."""
        if (data_file := row.origin and row.origin.data_file) and data_file != self._origin.data_file:
            self._db.execute("REPLACE INTO data_file VALUES (1, ?)", [os.fsencode(data_file)])
            self._origin = Origin(None, data_file)
        if not row.attached:
            self._db.execute("DELETE FROM files WHERE id = ?", [row.id])
            return
        attached = _ATTACHED.dump_json(row.attached).decode()
        values = [row.id, attached, json.dumps(self._hashes(row)), self._signature(body, attached)]
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", values)

    def parse(self, kind: type[R], body: str) -> R:
        """Parses a stored row, and attaches its files if this user stored them."""
        row = kind.model_validate_json(body)
        if not (record := self._record(row.id)):
            # Any field `files` was plain data in this run.
            return row.with_attached((), self._origin)
        attached, _, signature = record
        if hmac.compare_digest(str(signature).encode(), self._signature(body, attached).encode()):
            return row.with_attached(_ATTACHED.validate_json(attached), self._origin)
        return row.with_origin(self._origin)

    def _record(self, id_: str | None) -> tuple[str, str, str] | None:
        query = "SELECT attached, hashes, signature FROM files WHERE id = ?"
        return self._db.execute(query, [id_]).fetchone() if self._exists else None

    def _hashes(self, row: Row) -> list[str]:
        for file in row.attached:
            if file not in self._hash_of:
                self._hash_of[file] = file.version if self._is_temporary else content_hash(file)
        return [self._hash_of[file] for file in row.attached]

    def _signature(self, body: str, attached: str) -> str:
        key = b"" if self._is_temporary else _key(data_folder())
        return hmac.digest(key, f"{attached}\n{body}".encode(), "sha256").hex()


@cache
def _key(folder: Path) -> bytes:
    """The user's key, which is made on first use. If it cannot be kept, it lasts as long as the process."""
    path, key = folder / ".key", secrets.token_bytes(32)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        # A link appears whole or not at all, and never replaces the key that another process has made.
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
            draft.write(key)
            path.hardlink_to(draft.name)
    with suppress(OSError):
        return path.read_bytes() or key
    return key
