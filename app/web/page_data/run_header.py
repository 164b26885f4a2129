"""Finds the runs in a folder, and reads the facts about each that need no pass over its items."""

from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from amicus.app.web.page_data.criteria import (
    CriterionInfo,
    criteria_info,
    fixed_criteria,
    has_overall,
    points_of,
)
from amicus.eval_runs.store import failures, gates, manifest, reviews, suite_attempt
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.outputs import count_calls
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.run_lock import is_running

_COUNTS = """
SELECT (SELECT count(*) FROM items WHERE listed = 1), (SELECT count(*) FROM verdicts),
    (SELECT count(*) FROM items WHERE listed = 0)
"""


class Calls(BaseModel):
    """How many of a suite's calls of its app are made."""

    done: int
    total: int


class RunHeader(BaseModel):
    """A run's name, settings and progress.

    `items` and `decided` count the latest input, and `removed` the rows that only earlier inputs had. `live`
    is true while a process writes to the run. `revision` changes whenever any figure may have changed.
    `calls` is None unless a suite has still to call its app.
    """

    name: str
    manifest: Manifest
    points: dict[str, dict[str, float]]
    criteria: dict[str, CriterionInfo]
    has_overall: bool
    items: int
    decided: int
    removed: int
    live: bool
    calls: Calls | None
    revision: str


def run_folders(root: Path) -> dict[str, Path]:
    """Returns the run folders in `root` by name, or `root` itself if it is a run."""
    if (root / manifest.FILE).is_file():
        return {root.resolve().name: root}
    return {path.parent.name: path.parent for path in root.glob(f"*/{manifest.FILE}")}


def read_calls(run: StoredRun) -> Calls | None:
    """Returns the progress of a suite that has not finished calling its app, and otherwise None."""
    attempt = suite_attempt.attempt_in(run.folder)
    if not (attempt and attempt.calls):
        return None
    return Calls(
        done=min(sum(each.calls for each in count_calls(run.folder)), attempt.calls), total=attempt.calls
    )


def revision(run: StoredRun) -> str:
    """A cache key that changes with anything that is stored in the run, and when the run starts or stops."""
    latest = "SELECT (SELECT max(sequence) FROM events), (SELECT max(position) FROM items WHERE listed = 1)"
    with closing(RunDatabase.for_reading(run.folder)) as store:
        positions = store.db.execute(latest).fetchone()
    # The manifest is saved anew whenever the input is listed, which may bring new labels.
    files = (run.folder / part.FILE for part in (manifest, reviews, failures, gates, suite_attempt))
    written = [file.stat().st_mtime_ns for file in files if file.exists()]
    return "-".join(map(str, [*positions, *written, read_calls(run), is_running(run.folder)]))


def read_header(run: StoredRun) -> RunHeader:
    """Reads a run's header."""
    # Read first, so that it is never newer than the counts.
    current, fixed = revision(run), fixed_criteria(run)
    with closing(RunDatabase.for_reading(run.folder)) as store:
        items, verdicts, removed = store.db.execute(_COUNTS).fetchone()
    return RunHeader(
        name=run.folder.name if run.folder.name not in ("", "..") else run.folder.resolve().name,
        manifest=run.manifest,
        points=points_of(fixed),
        criteria=criteria_info(fixed, run),
        has_overall=has_overall(run),
        items=items,
        # A removed row is kept only for its verdict.
        decided=verdicts - removed,
        removed=removed,
        live=is_running(run.folder),
        calls=read_calls(run),
        revision=current,
    )
