"""`sessions.sqlite`: the user's chats, each stored as one row of JSON."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel, Field

from amicus.agent.notices import log
from amicus.agent.setup import Setup
from amicus.disk_cache import data_folder
from amicus.errors import InputError
from amicus.events import TextMessage, ToolAnswered, ToolCalled
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.item_files import ItemFile, Origin
from amicus.rubric import Rubric
from amicus.user_files import from_stored
from amicus.verdict import Verdict, optional_field

FORMAT_VERSION = 1

_SCHEMA = "CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY, body TEXT NOT NULL)"


class SavedTurn(BaseModel):
    """One turn as the user saw it: their message, the tool calls, the answer and any new verdict."""

    asked: str
    steps: list[ToolCalled | ToolAnswered]
    text: str
    verdict: Verdict | None


class SavedChat(BaseModel):
    """A chat's item, messages and latest verdict.

    `fields` are the item's. `rubric` is set once the user adds a criterion. `stale` is true if the item or
    the rubric was edited after the verdict. `messages` are what the judge is shown of the `turns`.
    """

    version: int = FORMAT_VERSION
    id: str
    updated: datetime = Field(default_factory=lambda: datetime.now(UTC))
    title: str = ""
    setup: Setup
    run: str | None = None
    rubric: Rubric | None = None
    fields: dict[str, Any] = {}
    files: list[ItemFile] = optional_field([])
    origin: Origin | None = optional_field(None)
    verdict: Verdict | None = None
    stale: bool = False
    evidence: list[Evidence] = []
    messages: list[TextMessage] = []
    turns: list[SavedTurn] = optional_field([])

    @property
    def item(self) -> Item | None:
        """The item under discussion, or None until it has an output."""
        if "output" not in self.fields:
            return None
        return Item.model_validate({"id": "chat", **self.fields}).with_attached(self.files, self.origin)


def sessions_file() -> Path:
    """The path of the database: in `AMICUS_DATA_DIR`, or else in the user's data folder."""
    return data_folder() / "sessions.sqlite"


def load_session(id: str) -> SavedChat | None:
    """The chat with this id, or None. Raises `InputError` if it is damaged or from a newer Amicus."""
    with _connect() as db:
        return _load(db, id)


def list_sessions() -> list[SavedChat]:
    """All chats, the latest first. One that cannot be read is left out, with a warning."""
    sessions = []
    with _connect() as db:
        also_old = " UNION SELECT thread_id FROM checkpoints" if _has_checkpoints(db) else ""
        for (id_,) in db.execute(f"SELECT id FROM chats{also_old}").fetchall():
            try:
                sessions.append(_load(db, id_))
            except InputError as error:
                log.warning("%s", error)
    return sorted(filter(None, sessions), key=lambda saved: saved.updated, reverse=True)


def save_session(saved: SavedChat) -> None:
    """Stores the chat in place of its earlier state, and sets its `updated` time."""
    saved.updated = datetime.now(UTC)
    with _connect() as db, db:
        db.execute("REPLACE INTO chats VALUES (?, ?)", [saved.id, json.dumps(saved.model_dump(mode="json"))])
        if _has_checkpoints(db):
            db.execute("DELETE FROM checkpoints WHERE thread_id = ?", [saved.id])


def _load(db: sqlite3.Connection, id: str) -> SavedChat | None:
    where = f"The session {id} in {sessions_file()}"
    row = db.execute("SELECT body FROM chats WHERE id = ?", [id]).fetchone()
    try:
        fields = json.loads(row[0]) if row else _fields_in_checkpoint(db, id)
    except ValueError as error:
        raise InputError(f"{where} is damaged ({error}). Start a new session.") from error
    return None if fields is None else from_stored(SavedChat, fields, where)


def _has_checkpoints(db: sqlite3.Connection) -> bool:
    """Earlier releases stored each chat as a LangGraph checkpoint. It moves to `chats` at its next turn."""
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'").fetchone() is not None


def _fields_in_checkpoint(db: sqlite3.Connection, id: str) -> dict[str, Any] | None:
    query = "SELECT type, checkpoint FROM checkpoints WHERE thread_id = ?"
    if not (_has_checkpoints(db) and (row := db.execute(query, [id]).fetchone())):
        return None
    checkpoint = JsonPlusSerializer().loads_typed(row)
    return {**checkpoint["channel_values"], "updated": checkpoint["ts"]}


@contextmanager
def _connect() -> Iterator[sqlite3.Connection]:
    path = sessions_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as db:
            db.execute(_SCHEMA)
            yield db
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path} cannot be used: {error}. Set AMICUS_DATA_DIR to another folder.") from error
