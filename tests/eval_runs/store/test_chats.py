"""The store of chats, and the move of those that earlier releases stored as LangGraph checkpoints."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from amicus.errors import InputError
from amicus.eval_runs.store.chats import list_sessions, load_session, save_session, sessions_file

RELEASED = Path(__file__).parents[2] / "stored/1/data/sessions.sqlite.sql"


def execute(script):
    sessions_file().parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(sessions_file())) as db:
        db.executescript(script)


@pytest.fixture
def old_chat():
    execute(RELEASED.read_text(encoding="utf-8"))
    return load_session("kept")


def test_an_old_chat_is_listed_with_new_ones_at_the_time_of_its_last_turn(old_chat):
    assert old_chat.updated.replace(microsecond=0) == datetime(2026, 12, 25, 14, 48, 5, tzinfo=UTC)
    save_session(new := old_chat.model_copy(update={"id": "new"}))
    assert {saved.id: saved for saved in list_sessions()} == {"kept": old_chat, "new": new}
    assert load_session("absent") is None


def test_an_old_chat_moves_whole_when_it_is_next_saved(old_chat):
    save_session(old_chat.model_copy())
    (moved,) = list_sessions()
    assert moved.updated != old_chat.updated
    assert moved.model_copy(update={"updated": old_chat.updated}) == old_chat
    with closing(sqlite3.connect(sessions_file())) as db:
        assert db.execute("SELECT * FROM checkpoints").fetchall() == []


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO chats VALUES ('bad', '{\"id\": ')",
        "INSERT INTO checkpoints VALUES ('bad', '', 'latest', NULL, 'msgpack', X'88A176', NULL)",
    ],
)
def test_a_damaged_chat_is_named_and_hides_no_other(old_chat, damage, caplog):
    execute(damage)
    with pytest.raises(InputError, match=r"The session bad in .* is damaged"):
        load_session("bad")
    assert list_sessions() == [old_chat]
    assert "The session bad" in caplog.text


def test_the_chat_with_the_latest_turn_comes_first(make_judge):
    for id_ in "aba":
        make_judge().session(id_).ask("/help")
    assert [saved.id for saved in list_sessions()] == ["a", "b"]
