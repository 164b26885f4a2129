"""`failures.json`: a run's kinds of failure, and the kind of each failed item."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from amicus.errors import InputError
from amicus.file_writer import FileKind
from amicus.item import Item, digest
from amicus.usage import Charge
from amicus.user_files import read_stored
from amicus.verdict import Verdict, optional_field

FORMAT_VERSION = 1
FILE = "failures.json"
MOST_KINDS = 8
# The kinds that every run has, beside those that the judge names.
APP_ERROR, OTHER = "app error", "other"

# The criteria that count, each with its worst passing score or else None. Empty if all count.
Bounds = dict[str, float | None]


class Kind(BaseModel):
    """A kind of failure. Its name is one line in lower case, and can be part of a criterion's name."""

    name: str = Field(min_length=1, max_length=60, pattern=r"^[^\[\]]*$")
    definition: str = Field(min_length=1, max_length=600)

    @field_validator("name", mode="before")
    @classmethod
    def _normalise(cls, name: object) -> object:
        return kind_name(name) if isinstance(name, str) else name


class Assignment(BaseModel):
    """A failed item's kind or, if it has none, the `cause`. `verdict` is the digest of its verdict.

    An item with several faults has the gravest as its `kind`, and the others in `also`.
    """

    verdict: str
    kind: str | None = optional_field()
    also: list[str] = optional_field([])
    cause: str = optional_field("")


class StoredKinds(BaseModel):
    """The kinds, the assignments by item id, and the charges of the requests that made them by their id."""

    version: int = FORMAT_VERSION
    kinds: list[Kind]
    most: int = MOST_KINDS
    bounds: Bounds = {}
    items: dict[str, Assignment] = {}
    charges: dict[str, Charge] = {}

    @model_validator(mode="after")
    def _check_assignments(self) -> Self:
        known = {None, APP_ERROR, OTHER, *(kind.name for kind in self.kinds)}
        for id_, assignment in self.items.items():
            if assignment.kind not in known:
                raise ValueError(f"item '{id_}' has the kind '{assignment.kind}', which is not listed")
        return self

    @classmethod
    def load(cls, folder: Path) -> "StoredKinds | None":
        """Reads a run's file, if it has one. Its verdicts may have changed since."""
        path = folder / FILE
        try:
            return read_stored(cls, path, "list of kinds of failure") if path.is_file() else None
        except InputError as error:
            error.add_note("The run opens without this file, and `amicus failures` makes a new one.")
            raise

    def save(self, folder: Path) -> None:
        """Writes the file into the run's folder."""
        KINDS_FILE.write(folder / FILE, self.model_dump_json())

    def assignment(self, item: Item, verdict: Verdict) -> Assignment | None:
        """The item's assignment, unless the item or its verdict has changed since."""
        stored = self.items.get(verdict.id)
        return stored if stored and stored.verdict == verdict_digest(item, verdict) else None


KINDS_FILE = FileKind("a run's kinds of failure", lambda path: StoredKinds.load(path.parent))


def kind_name(written: str) -> str:
    """Normalises a kind's name, so that case and spacing do not matter."""
    return " ".join(written.replace("_", " ").lower().split())


def verdict_digest(item: Item, verdict: Verdict) -> str:
    """A hash of an item's texts and of what the judge made of them."""
    judged = verdict.model_dump(mode="json", exclude={"usage"}, exclude_defaults=True)
    return digest(item.fingerprint(), judged)
