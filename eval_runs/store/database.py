"""`run.db`: a run's items, verdicts and trace, in SQLite."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from amicus.errors import InputError
from amicus.eval_runs.store import row_files
from amicus.eval_runs.store.run_lock import is_running
from amicus.events import EVENT, Decided, Event, Prompted, Replied, TextMessage, ToolAnswered
from amicus.file_writer import FileKind
from amicus.item import Row, digest
from amicus.options import option
from amicus.tools.base import own_fields
from amicus.usage import Charge

FILE = "run.db"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS items (
    id TEXT PRIMARY KEY, position INTEGER NOT NULL, listed INTEGER NOT NULL, fingerprint TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS items_in_order ON items (listed DESC, position);
CREATE TABLE IF NOT EXISTS rows (id TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS verdicts (id TEXT PRIMARY KEY, status TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS events (sequence INTEGER PRIMARY KEY, item TEXT, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS events_of_item ON events (item);
CREATE TABLE IF NOT EXISTS instructions (key TEXT PRIMARY KEY, text TEXT NOT NULL);
"""
# Releases that had no `charges` table stored the tokens with each reply, and no cost.
_CHARGES_OF_REPLIES = """
SELECT id, item, thread,
    json_extract(usage, '$.input_tokens') AS input_tokens,
    json_extract(usage, '$.output_tokens') AS output_tokens,
    NULL AS cost, confirmed
FROM (
    SELECT *, coalesce(json_extract(body, iif(confirmed, '$.reply.usage', '$.reply.most_usage')),
        json_extract(body, '$.reply.usage')) AS usage
    FROM (
        SELECT 'reply ' || sequence AS id, item, body, json_extract(body, '$.thread') AS thread,
            json_extract(body, '$.reply.usage.input_tokens') > 0 AS confirmed
        FROM events WHERE json_extract(body, '$.kind') = 'reply' AND json_extract(body, '$.source') = 'judge'
    )
)
"""
_CHARGES = f"""
CREATE TABLE IF NOT EXISTS charges AS {_CHARGES_OF_REPLIES};
CREATE UNIQUE INDEX IF NOT EXISTS charges_by_id ON charges (id);
CREATE INDEX IF NOT EXISTS charges_of_item ON charges (item);
"""
_JOINED = "FROM items JOIN rows USING (id) LEFT JOIN verdicts USING (id)"
# The verdicts that a resumed run keeps: the scored ones, and those where the judge answered `unknown`.
IS_FINAL = "(status = 'scored' OR json_extract(verdicts.body, '$.abstained') IS 1)"
# For readers, an item that the running process is about to try again has no verdict, so it is pending.
_CURRENT_VERDICTS = """
CREATE TEMP VIEW verdicts AS SELECT * FROM main.verdicts WHERE status != 'retrying' OR NOT is_running()
"""
# A tool that answers sooner is cheaper to run again than to commit for.
_SECONDS_WORTH_A_COMMIT = 0.001
_PAGE = 200
# Few enough that a page's objects are freed before they set off the garbage collector.
_RAW_PAGE = 100
_NAME_FIELDS = {"system", "system_a", "system_b", "group"}


def _is_run(path: Path) -> bool:
    with closing(sqlite3.connect(path, timeout=30)) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    return not tables or {"items", "rows", "verdicts", "events"} <= tables


DATABASE_FILE = FileKind("a run's database", _is_run)


def changed_item_error(row: Row, where: str) -> InputError:
    """The error for a row that differs from the one that was scored under its id."""
    return InputError(
        f"{where}: item '{row.id}' has changed since this run scored it. "
        f"Restore it, give it a new id, or choose another {option('out')}."
    )


class RunDatabase:
    """Reads and writes `run.db`.

    An item is `listed` if it is in the run's latest input. The others are left from an earlier input.
    `reads` names the user's own fields that tools read, which count as part of a row's content.
    `outdated` counts the verdicts that were dropped because their files had changed.
    """

    def __init__(self, db: sqlite3.Connection, is_temporary: bool = False) -> None:
        self.db, self.files = db, row_files.RowFileTable(db, is_temporary)
        self.outdated = 0
        self._instruction_keys: dict[str, str] = {}

    @classmethod
    def for_writing(cls, folder: Path | None) -> "RunDatabase":
        """Opens or creates the database. With no folder, it is a temporary file, deleted on closing."""
        db = sqlite3.connect(folder / FILE if folder else "", timeout=30)
        # A commit survives the death of the process without waiting for the disk.
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        db.executescript(f"BEGIN; {_SCHEMA} {_CHARGES} {row_files.SCHEMA} COMMIT")
        return cls(db, is_temporary=folder is None)

    @classmethod
    def for_reading(cls, folder: Path) -> "RunDatabase":
        """Opens the database read-only. The run may still be going."""
        uri = (folder / FILE).resolve().as_uri()
        # In a read-only folder SQLite cannot make the side files that a live run needs.
        for access in ("mode=ro", "immutable=1"):
            try:
                db = sqlite3.connect(f"{uri}?{access}", uri=True, timeout=30, check_same_thread=False)
                db.execute("SELECT 1 FROM items LIMIT 1")
                db.create_function("is_running", 0, cache(partial(is_running, folder)))
                db.execute(_CURRENT_VERDICTS)
                return cls(db)
            except sqlite3.Error as error:
                cause = error
        raise InputError(f"{folder / FILE} cannot be read: {cause}")

    def close(self) -> None:
        """Closes the connection, and discards what is not committed."""
        self.db.close()

    def has_results(self) -> bool:
        """Whether a judge has replied, or checks have scored an item."""
        query = (
            "SELECT 1 FROM verdicts WHERE status = 'scored' "
            "UNION ALL SELECT 1 FROM events WHERE json_extract(body, '$.kind') = 'reply' LIMIT 1"
        )
        return self.db.execute(query).fetchone() is not None

    def charge(self, charge: Charge) -> None:
        """Stores a request's charge and commits, so that it counts even if the process is killed."""
        with self.db:
            self.db.execute("REPLACE INTO charges VALUES (?, ?, ?, ?, ?, ?, ?)", charge)

    def charges(self) -> Iterator[Charge]:
        """The charge of every request, over all attempts at the run."""
        has_table = self.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'charges'").fetchone()
        return map(
            Charge._make, self.db.execute("SELECT * FROM charges" if has_table else _CHARGES_OF_REPLIES)
        )

    def served_models(self, model: str) -> set[tuple[str, str]]:
        """The models and service tiers that the provider has named in its replies for this judge."""
        query = (
            "SELECT DISTINCT coalesce(json_extract(body, '$.reply.served_model'), ''), "
            "coalesce(json_extract(body, '$.reply.service_tier'), '') "
            "FROM events WHERE json_extract(body, '$.model') = ?"
        )
        return set(self.db.execute(query, [model]))

    def begin_listing(self) -> None:
        """Marks every stored row as absent from the input, until it is listed again."""
        self.db.execute("UPDATE items SET listed = 0")

    def list_row(self, row: Row, position: int, where: str, reads: Collection[str] | None) -> None:
        """Stores a row of the input. Raises if its id is taken, or if it changed after being scored."""
        fingerprint = row.fingerprint()
        try:
            query = "SELECT listed, position FROM items WHERE id = ?"
            known = self.db.execute(query, [row.id]).fetchone()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{where}: field 'id' cannot be stored ({error}). Give it another id."
            ) from error
        if known and known[0]:
            raise InputError(f"{where}: field 'id': '{row.id}' is already the id of row {known[1]}.")
        if known and self.differs(row, reads):
            if self._is_scored(row):
                raise changed_item_error(row, where)
            self.db.execute("DELETE FROM verdicts WHERE id = ?", [row.id])
            # What tools found in the earlier row must not answer calls about this one.
            results = "item = ? AND json_extract(body, '$.kind') = 'tool_result'"
            self.db.execute(f"DELETE FROM events WHERE {results}", [row.id])
        if known:
            self._drop_results_of_other_files(row, where)
            row = self._with_earlier_names(row)
        try:
            body = row.model_dump_json(exclude_unset=True, fallback=str)
            self.files.put(row, body)
        except ValueError as error:
            raise InputError(f"{where}: cannot be stored ({error})") from error
        self.db.execute("REPLACE INTO items VALUES (?, ?, 1, ?)", [row.id, position, fingerprint])
        self.db.execute("REPLACE INTO rows VALUES (?, ?)", [row.id, body])

    def _is_scored(self, row: Row) -> bool:
        query = "SELECT 1 FROM verdicts WHERE id = ? AND status = 'scored'"
        return self.db.execute(query, [row.id]).fetchone() is not None

    def _drop_results_of_other_files(self, row: Row, where: str) -> None:
        """Removes the row's verdict and trace if its files have changed, so that it is graded again."""
        if not self.files.have_changed(row):
            return
        if self._is_scored(row):
            if not row.attached:
                raise InputError(
                    f"{where}: item '{row.id}' was scored with files, and has none. "
                    f"Give the same {option('files')} as before, or choose another {option('out')}."
                )
            self.outdated += 1
        self.db.execute("DELETE FROM verdicts WHERE id = ?", [row.id])
        self.db.execute("DELETE FROM events WHERE item = ?", [row.id])

    def differs(self, row: Row, reads: Collection[str] | None) -> bool:
        """Whether the row that is stored under this one's id would be graded another way."""
        known = self.db.execute("SELECT fingerprint FROM items WHERE id = ?", [row.id]).fetchone()
        if not known:
            return False
        if known[0] != row.fingerprint():
            return True
        stored = type(row).model_validate_json(self._stored_row(row.id))
        return digest(own_fields(stored, reads)) != digest(own_fields(row, reads))

    def forget(self, ids: Collection[str | None]) -> None:
        """Removes these rows with their verdicts, traces and charges. None stands for the run's own steps."""
        with self.db:
            columns = dict.fromkeys(["items", "rows", "files", "verdicts"], "id")
            columns |= {"events": "item", "charges": "item"}
            for table, column in columns.items():
                self.db.executemany(f"DELETE FROM {table} WHERE {column} IS ?", ([id_] for id_ in ids))

    def _stored_row(self, id_: str | None) -> str:
        return str(self.db.execute("SELECT body FROM rows WHERE id = ?", [id_]).fetchone()[0])

    def _with_earlier_names(self, row: Row) -> Row:
        """Keeps the stored system and group, if the run is resumed without the mapping that named them."""
        earlier = json.loads(self._stored_row(row.id))
        absent = _NAME_FIELDS - row.model_fields_set
        return row.model_copy(update={field: earlier[field] for field in absent if field in earlier})

    def end_listing(self) -> int:
        """Commits the listing, and returns how many items have a verdict but have left the input."""
        self.db.execute("DELETE FROM items WHERE NOT listed AND id NOT IN (SELECT id FROM verdicts)")
        self.db.commit()
        return int(self.db.execute("SELECT count(*) FROM items WHERE NOT listed").fetchone()[0])

    def mark_retries(self, will_retry: bool) -> None:
        """Notes whether this process will try the unscored items again. Each keeps its cause until then."""
        with self.db:
            status = "iif(? AND (SELECT listed FROM items WHERE id = verdicts.id), 'retrying', 'unscored')"
            self.db.execute(f"UPDATE verdicts SET status = {status} WHERE NOT {IS_FINAL}", [will_retry])

    def progress(self) -> tuple[int, int]:
        """How many items the latest input has, and how many of them have a final verdict."""
        query = f"SELECT count(*), total({IS_FINAL}) FROM items LEFT JOIN verdicts USING (id) WHERE listed"
        total, final = self.db.execute(query).fetchone()
        return total, int(final)

    def listed(self) -> Iterator[tuple[str, str | None]]:
        """Each listed row, with its verdict if that is final. Paged, so writes can go on between rows."""
        position = 0
        while page := self.db.execute(
            f"SELECT position, rows.body, iif({IS_FINAL}, verdicts.body, NULL) {_JOINED} "
            "WHERE listed = 1 AND position > ? ORDER BY position LIMIT ?",
            [position, _PAGE],
        ).fetchall():
            position = page[-1][0]
            yield from (entry[1:] for entry in page)

    def entries(self, item: str | None = None, latest: bool = False) -> Iterator[tuple[str, str | None]]:
        """Every row, those of the `latest` input or the one with this id, with its verdict if it has one."""
        select = f"SELECT rows.body, verdicts.body {_JOINED}"
        if item is None:
            return self.db.execute(f"{select} WHERE listed >= ? ORDER BY listed DESC, position", [latest])
        return self.db.execute(f"{select} WHERE id = ?", [item])

    def raw_pages(self) -> Iterator[list[tuple[bytes, bytes | None]]]:
        """The latest input's rows and verdicts, undecoded, from one moment of the run."""
        bodies = "CAST(rows.body AS BLOB), CAST(verdicts.body AS BLOB)"
        found = self.db.execute(f"SELECT {bodies} {_JOINED} WHERE listed = 1 ORDER BY position")
        while page := found.fetchmany(_RAW_PAGE):
            yield page

    def record(self, event: Event) -> None:
        """Appends an event to the trace, and commits if it would cost money or time to get again.

        Other events are committed with the next of those. A `Decided` event also sets its item's verdict.
        """
        self.append(event)
        is_slow_result = isinstance(event, ToolAnswered) and event.seconds >= _SECONDS_WORTH_A_COMMIT
        if is_slow_result or isinstance(event, Decided | Replied):
            self.db.commit()

    def append(self, event: Event) -> None:
        """Like `record`, but leaves the commit to the caller."""
        if isinstance(event, Prompted):
            event = event.model_copy(
                update={"messages": list(map(self._with_instruction_key, event.messages))}
            )
        body = event.model_dump_json()
        self.db.execute("INSERT INTO events (item, body) VALUES (?, ?)", [event.item, body])
        if isinstance(event, Decided):
            query = "REPLACE INTO verdicts VALUES (?, ?, json_extract(?, '$.verdict'))"
            self.db.execute(query, [event.verdict.id, event.verdict.status, body])

    def _with_instruction_key(self, message: TextMessage) -> TextMessage:
        """Replaces a system message with a key, so that all items share one stored copy."""
        if message.role != "system":
            return message
        if message.content not in self._instruction_keys:
            self._instruction_keys[message.content] = digest(message.content)
        key = self._instruction_keys[message.content]
        # Each time, since an earlier insert may have been rolled back.
        self.db.execute("INSERT OR IGNORE INTO instructions VALUES (?, ?)", [key, message.content])
        return TextMessage(role="system", content=key)

    def events(self, item: str | None) -> Iterator[Event]:
        """The trace of one item, or with None the steps of the run itself."""
        for (body,) in self.db.execute(
            "SELECT body FROM events WHERE item IS ? ORDER BY sequence", [item]
        ).fetchall():
            event = EVENT.validate_json(body)
            for message in event.messages if isinstance(event, Prompted) else ():
                if message.role == "system":
                    query = "SELECT text FROM instructions WHERE key = ?"
                    (message.content,) = self.db.execute(query, [message.content]).fetchone()
            yield event
