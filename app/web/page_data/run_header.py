"""Finds runs, and tells what is quick to know of each."""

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
from amicus.eval_runs.store import manifest, reviews
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.run_lock import is_running

_COUNTS = """
SELECT (SELECT count(*) FROM items WHERE listed = 1), (SELECT count(*) FROM verdicts),
    (SELECT count(*) FROM items WHERE listed = 0)
"""


class RunHeader(BaseModel):
    """`items` and `decided` count the latest input, and `removed` the rows that earlier ones left.

    `live` says that a process is at work on the run. `revision` changes whenever a figure may have.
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
    revision: str


def run_folders(root: Path) -> dict[str, Path]:
    """The runs in a folder by name, or the folder itself if it is one."""
    if (root / manifest.FILE).is_file():
        return {root.resolve().name: root}
    return {path.parent.name: path.parent for path in root.glob(f"*/{manifest.FILE}")}


def revision(run: StoredRun) -> str:
    """A text that changes when the run gains an event, a row or a review, and when it starts or stops."""
    latest = "SELECT (SELECT max(sequence) FROM events), (SELECT max(position) FROM items WHERE listed = 1)"
    with closing(RunDatabase.for_reading(run.folder)) as store:
        marks = store.db.execute(latest).fetchone()
    # The manifest is saved anew whenever the input is listed, which may bring new labels.
    files = (run.folder / name for name in (manifest.FILE, reviews.FILE))
    written = [file.stat().st_mtime_ns for file in files if file.exists()]
    return "-".join(map(str, [*marks, *written, is_running(run.folder)]))


def heading(run: StoredRun) -> RunHeader:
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
        revision=current,
    )
