"""Writes a run as a database and as text files, which the judge opens in a chat about the whole run."""

import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing
from pathlib import Path

from amicus.agent.tasks.chat import RunTopic
from amicus.eval_runs.results.failures import FIXED_KINDS, current_kinds, faults, kind_of
from amicus.eval_runs.results.score_values import evidence_of, has_passed
from amicus.eval_runs.results.slices.fields import leaf_fields
from amicus.eval_runs.results.slices.values import values_in
from amicus.eval_runs.store.archive import latest_archived
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.failures import StoredKinds
from amicus.eval_runs.store.run import LatestInput
from amicus.item import Item
from amicus.item_files import ItemFile
from amicus.rubric import Rubric
from amicus.verdict import Verdict

_TABLES = {
    "items": "id TEXT PRIMARY KEY, system TEXT, input_group TEXT, status TEXT, error TEXT, weighted REAL, "
    "failed INTEGER, failure_kind TEXT, first_wrong_step INTEGER, wrong_step_reason TEXT, input TEXT, "
    "output TEXT, file TEXT, first_line INTEGER, last_line INTEGER",
    "scores": "id TEXT, criterion TEXT, score REAL, label TEXT, passed INTEGER, reason TEXT, human REAL",
    "fields": "id TEXT, field TEXT, value TEXT",
    "kinds": "name TEXT, definition TEXT",
}
_FILE_BYTES = 10 * 2**20
_MOST_FIELDS = 50


class RunFiles:
    """The files of one run, in a temporary folder that is deleted with this object."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._scratch = folder, Path(tempfile.mkdtemp(prefix="amicus-run-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._written: tuple[object, RunTopic] | None = None

    def topic(self) -> RunTopic:
        """Returns the files, which are written anew if the run has changed."""
        version = _version(self._folder)
        if not self._written or self._written[0] != version:
            self._written = None
            for path in self._scratch.iterdir():
                path.unlink()
            self._written = version, _write(LatestInput(self._folder), self._scratch)
        return self._written[1]


def _version(folder: Path) -> object:
    """Changes when a verdict or a kind does. Reading a database may leave an empty log beside it."""
    files = {path: path.stat() for pattern in ("*.json", "*.db", "*.db-wal") for path in folder.glob(pattern)}
    return {path: (status.st_mtime_ns, status.st_size) for path, status in files.items() if status.st_size}


def _write(run: LatestInput, scratch: Path) -> RunTopic:
    archived = latest_archived(run.folder)
    previous = LatestInput(archived) if archived else None
    with closing(sqlite3.connect(scratch / "verdicts.sqlite")) as db, db:
        _add_run(db, run, scratch, "")
        if previous:
            _add_run(db, previous, scratch, "previous_")
        common = "SELECT field FROM fields GROUP BY field ORDER BY count(*) DESC, field LIMIT ?"
        fields = [name for (name,) in db.execute(common, [_MOST_FIELDS])]
    return RunTopic(
        files=Item(id="run", output="").with_attached(map(ItemFile.of, sorted(scratch.iterdir()))),
        rubric=run.manifest.rubric,
        fields=fields,
        changes=previous.manifest.changes(run.manifest) if previous else None,
    )


def _add_run(db: sqlite3.Connection, run: LatestInput, scratch: Path, prefix: str) -> None:
    def insert(table: str, rows: list[tuple[object, ...]]) -> None:
        if rows:
            db.executemany(f"INSERT INTO {prefix}{table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    for table, columns in _TABLES.items():
        db.execute(f"CREATE TABLE {prefix}{table} ({columns})")
    rubric, stored = run.manifest.rubric, current_kinds(run)
    insert("kinds", [(kind.name, kind.definition) for kind in (stored.kinds + FIXED_KINDS if stored else ())])
    part, size, line = 1, 0, 1
    for item, verdict in run:
        if size > _FILE_BYTES:
            part, size, line = part + 1, 0, 1
        name, lines = f"{prefix}items-{part}.txt", _item_lines(rubric, item, verdict)
        with (scratch / name).open("ab") as file:
            size += file.write("\n".join([*lines, "", ""]).encode(errors="replace"))
        insert("items", [(*_item_row(rubric, stored, item, verdict), name, line, line + len(lines) - 1)])
        insert("scores", _score_rows(rubric, item, verdict))
        own = leaf_fields({**(item.model_extra or {}), "signals": item.signals})
        insert("fields", [(item.id, field, value) for field, found in own for value in values_in(found)])
        line += len(lines) + 1


def _item_row(rubric: Rubric, stored: StoredKinds | None, item: Item, verdict: Verdict) -> list[object]:
    wrong, reasons = verdict.first_wrong_step, faults(rubric, stored.bounds if stored else {}, item, verdict)
    return [
        item.id,
        item.system,
        item.group_key,
        verdict.status,
        verdict.error,
        verdict.weighted,
        bool(reasons) if verdict.status == "scored" else None,
        kind_of(stored, rubric, item, verdict) if stored else None,
        wrong.step if wrong else None,
        wrong.reason if wrong else None,
        item.input_text,
        item.output_text,
    ]


def _score_rows(rubric: Rubric, item: Item, verdict: Verdict) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for name, criterion in criteria_of(rubric, item).items():
        if score := verdict.scores.get(name):
            human = criterion.scale.value(item.human[name]) if name in item.human else None
            passed = has_passed(criterion, verdict)
            rows.append((item.id, name, score.value, score.label, passed, score.reason, human))
    return rows


def _item_lines(rubric: Rubric, item: Item, verdict: Verdict) -> list[str]:
    """The item as the judge saw it, with its verdict and evidence."""
    shown, sources = rubric.subject(item).shown(), ("input", "context", "reference")
    parts = [f"=== Item {item.id}: {verdict.headline}"]
    parts += [f"{field.title()}: {text}" for field in sources for text in shown.texts(field)]
    parts.append(f"Output: {shown.output}")
    parts += [f"Reason for {name}: {score.reason}" for name, score in verdict.scores.items()]
    parts += [str(verdict.first_wrong_step)] * bool(verdict.first_wrong_step)
    parts += [f"Evidence: {found.describe_call()}" for found in evidence_of(verdict)]
    # A file with a null character would be taken for a binary one.
    return "\n".join(parts).replace("\0", "\\0").splitlines()
