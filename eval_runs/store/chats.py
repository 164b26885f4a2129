"""Sessions on disk: one LangGraph checkpoint each, of plain data."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import platformdirs
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel, Field

from amicus.agent.notices import log
from amicus.agent.setup import Setup
from amicus.errors import InputError
from amicus.events import TextMessage
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.user_files import from_stored
from amicus.verdict import Verdict

FORMAT_VERSION = 1


class SavedChat(BaseModel):
    """`rubric` is set once criteria are added. `verdict` is the last, and `stale` after an edit."""

    version: int = FORMAT_VERSION
    id: str
    updated: datetime = Field(default_factory=lambda: datetime.now(UTC))
    title: str = ""
    setup: Setup
    run: str | None = None
    rubric: Rubric | None = None
    fields: dict[str, Any] = {}
    verdict: Verdict | None = None
    stale: bool = False
    evidence: list[Evidence] = []
    messages: list[TextMessage] = []

    @property
    def item(self) -> Item | None:
        return Item.model_validate({"id": "chat", **self.fields}) if "output" in self.fields else None


def sessions_file() -> Path:
    return Path(os.environ.get("AMICUS_DATA_DIR") or platformdirs.user_data_dir("amicus"), "sessions.sqlite")


def load_session(id: str) -> SavedChat | None:
    with _saver() as saver:
        found = saver.get_tuple(_thread(id))
    return _read(found) if found else None


def list_sessions() -> list[SavedChat]:
    """The latest first. One that cannot be read is named and left out."""
    with _saver() as saver:
        found = list(saver.list(None))
    sessions = []
    for checkpoint in found:
        try:
            sessions.append(_read(checkpoint))
        except InputError as error:
            log.warning("%s", error)
    return sorted(sessions, key=lambda saved: saved.updated, reverse=True)


def save_session(saved: SavedChat) -> None:
    checkpoint = empty_checkpoint()
    # With one id, each turn replaces the last, and the file does not grow with the square of the turns.
    checkpoint["id"] = "latest"
    checkpoint["channel_values"] = saved.model_dump(mode="json", exclude={"updated"})
    with _saver() as saver:
        saver.put(_thread(saved.id), checkpoint, {"source": "update"}, {})


def _thread(id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": id, "checkpoint_ns": ""}}


def _read(found: CheckpointTuple) -> SavedChat:
    values = found.checkpoint["channel_values"]
    where = f"The session {values.get('id')} in {sessions_file()}"
    return from_stored(SavedChat, {**values, "updated": found.checkpoint["ts"]}, where)


@contextmanager
def _saver() -> Iterator[SqliteSaver]:
    path = sessions_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with SqliteSaver.from_conn_string(str(path)) as saver:
            yield saver
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path} cannot be used: {error}. Set AMICUS_DATA_DIR to another folder.") from error
