"""A stored run, for reading. It may still be going."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from amicus.errors import InputError
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.eval_runs.store.run_lock import is_running
from amicus.events import Event
from amicus.verdict import Verdict

NOT_REACHED = "not reached: the run stopped before this item"
PENDING = "pending: the run is still going"


class StoredRun:
    """A run's folder. Iterating gives each item, pair or lineup with its verdict, in input order."""

    _latest = False

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.load(self.folder)

    def __iter__(self) -> Iterator[tuple[Any, Verdict]]:
        return self._entries(None)

    def __getitem__(self, item_id: str) -> tuple[Any, Verdict]:
        for entry in self._entries(item_id):
            return entry
        raise InputError(f"{self.folder} has no item '{item_id}'.")

    def of_items(self) -> Self:
        """This run, if it scored items. Raises `InputError` if it compared or ranked them."""
        if not self.manifest.task.scores_criteria:
            raise InputError(f"{self.folder} was made by `{self.manifest.kind}`, and holds no scores.")
        return self

    def events(self, item_id: str | None = None) -> list[Event]:
        """The trace of an item or, with no id, of the run's own steps, such as writing the plan."""
        with closing(RunDatabase.for_reading(self.folder)) as store:
            return list(store.events(item_id))

    def _entries(self, item_id: str | None) -> Iterator[tuple[Any, Verdict]]:
        cause = cache(partial(why_undecided, self.folder))
        with closing(RunDatabase.for_reading(self.folder)) as store:
            for row, stored in store.entries(item_id, self._latest):
                item = store.files.parse(self.manifest.task.row, row)
                if stored:
                    yield item, Verdict.model_validate_json(stored)
                else:
                    yield item, Verdict(id=item.id or "", status="unscored", error=cause())


class LatestInput(StoredRun):
    """A run with only the rows of its latest input. Statistics leave out those of earlier inputs."""

    _latest = True

    @classmethod
    def of(cls, run: StoredRun) -> "LatestInput":
        """The same run, limited to its latest input."""
        return run if isinstance(run, cls) else cls(run.folder)


def why_undecided(folder: Path) -> str:
    """The error to show for an item without a verdict: the run is still going, or it stopped."""
    return PENDING if is_running(folder) else NOT_REACHED
