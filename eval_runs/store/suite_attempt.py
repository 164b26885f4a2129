"""`attempt.json`: how far a suite's latest attempt has come, and where its outputs are from."""

from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import BaseModel

from amicus.eval_runs.store import database, manifest, outputs
from amicus.eval_runs.store.run_lock import lock
from amicus.file_writer import FileKind
from amicus.user_files import read_stored

FILE = "attempt.json"


class Attempt(BaseModel):
    """One pass of a suite over its rows, which may take several processes if it is interrupted.

    It is `superseded` once a new attempt is asked for, until that one has cleared the folder. `regraded` and
    `resumed` count the outputs that the app did not write in the latest process. `code` has a digest of each
    file of the app that was imported. `user_spent` is what the simulated user has spent of its budget.
    `calls` is the number of calls of the app in all, and is 0 once they are made.
    """

    version: int = 1
    finished: bool = False
    superseded: bool = False
    regraded: int = 0
    resumed: int = 0
    calls: int = 0
    code: dict[str, str] = {}
    user_spent: dict[str, float] = {}

    @property
    def is_open(self) -> bool:
        """Whether it may be resumed."""
        return not (self.finished or self.superseded)

    def save(self, folder: Path) -> None:
        """Writes `attempt.json` into the run's folder."""
        _ATTEMPT_FILE.write(folder / FILE, self.model_dump_json(indent=2))


def attempt_in(folder: Path) -> Attempt | None:
    """The folder's latest attempt, or None if no suite made the folder.

    Earlier releases wrote no `attempt.json`. Their attempt counts as finished if every item has a verdict.
    """
    if (folder / FILE).exists():
        return read_stored(Attempt, folder / FILE, "suite's attempt")
    return Attempt(finished=_is_graded(folder)) if (folder / outputs.FILE).exists() else None


def _is_graded(folder: Path) -> bool:
    if not ((folder / manifest.FILE).exists() and (folder / database.FILE).exists()):
        return False
    query = "SELECT count(*), count(status) FROM items LEFT JOIN verdicts USING (id) WHERE listed"
    with closing(database.RunDatabase.for_reading(folder)) as store:
        items, verdicts = store.db.execute(query).fetchone()
    return bool(0 < items == verdicts)


def supersede(folder: Path, even_if_open: bool) -> None:
    """Notes that a new attempt is asked for, so that no gate passes on the last one if this one dies."""
    if attempt_in(folder):
        with ExitStack() as locked:
            lock(folder, locked)
            if (last := attempt_in(folder)) and (last.finished or even_if_open):
                last.model_copy(update={"superseded": True}).save(folder)


def why_unfinished(folder: Path) -> str:
    """Why no gate may pass on this folder. Empty if one may."""
    attempt = attempt_in(folder)
    if attempt and attempt.superseded:
        return "A new run of the suite was begun and did not finish. These verdicts are from the run before."
    return "The suite was interrupted, or is still running." if attempt and attempt.is_open else ""


def attempt_notes(folder: Path) -> list[str]:
    """Notes for a report: whether the attempt is unfinished, and how many stored outputs it reused."""
    attempt = attempt_in(folder) or Attempt()
    notes = [why_unfinished(folder)]
    if attempt.regraded:
        notes.append(f"The app was not called: {attempt.regraded:,} stored outputs were graded anew.")
    if attempt.resumed:
        notes.append(f"An interrupted run was resumed, with {attempt.resumed:,} stored outputs.")
    return list(filter(None, notes))


_ATTEMPT_FILE = FileKind("a suite's attempt", lambda path: attempt_in(path.parent))
