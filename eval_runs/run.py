"""A stored run, for reading. It may still be going."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from amicus.errors import InputError
from amicus.eval_runs.manifest import Manifest
from amicus.eval_runs.store import Store
from amicus.events import Event
from amicus.item import Item
from amicus.verdict import Verdict

NOT_REACHED = "not reached: the run stopped before this item"


class Run:
    """Iterating gives each item with its verdict, in input order."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.load(self.folder)

    def __iter__(self) -> Iterator[tuple[Item, Verdict]]:
        return self._entries(None)

    def __getitem__(self, item_id: str) -> tuple[Item, Verdict]:
        for entry in self._entries(item_id):
            return entry
        raise InputError(f"{self.folder} has no item '{item_id}'.")

    def events(self, item_id: str | None = None) -> list[Event]:
        """The trace of an item or, with no id, of the run's own steps, such as writing the plan."""
        with closing(Store.for_reading(self.folder)) as store:
            return list(store.events(item_id))

    def _entries(self, item_id: str | None) -> Iterator[tuple[Item, Verdict]]:
        with closing(Store.for_reading(self.folder)) as store:
            for row, stored in store.entries(item_id):
                item = Item.model_validate_json(row)
                if stored:
                    yield item, Verdict.model_validate_json(stored)
                else:
                    yield item, Verdict(id=item.id or "", status="unscored", error=NOT_REACHED)
