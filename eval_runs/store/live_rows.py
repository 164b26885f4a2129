"""Adds rows to a live run one at a time, without changing the text of those that it already has."""

from collections.abc import Collection

from amicus.errors import InputError
from amicus.eval_runs.store.database import IS_FINAL, RunDatabase
from amicus.item import Row


class IdConflict(InputError):
    """A new row has the id of a stored row with other content."""


def add_row(store: RunDatabase, row: Row, where: str, reads: Collection[str] | None) -> bool:
    """Stores the row, and returns whether it still needs grading. The caller commits or rolls back."""
    db = store.db
    if store.differs(row, reads):
        raise IdConflict(
            f"{where}: the id '{row.id}' belongs to an item with other content. Give it a new id."
        )
    listed = db.execute("SELECT position FROM items WHERE id = ? AND listed", [row.id]).fetchone()
    if not listed:
        (last,) = db.execute("SELECT max(position) FROM items WHERE listed = 1").fetchone()
        store.list_row(row, (last or 0) + 1, where, reads)
    elif row.attached or store.files.have_changed(row):
        db.execute("UPDATE items SET listed = 0 WHERE id = ?", [row.id])
        store.list_row(row, listed[0], where, reads)
    # As when a batch resumes, a row that ended unscored gets another try, unless the judge abstained.
    db.execute(f"DELETE FROM verdicts WHERE id = ? AND NOT {IS_FINAL}", [row.id])
    return db.execute("SELECT 1 FROM verdicts WHERE id = ?", [row.id]).fetchone() is None


def unfinished(store: RunDatabase) -> list[str]:
    """The ids of the rows that have no verdict, oldest first."""
    query = "SELECT id FROM items WHERE listed = 1 AND id NOT IN (SELECT id FROM verdicts) ORDER BY position"
    return [item for (item,) in store.db.execute(query)]
