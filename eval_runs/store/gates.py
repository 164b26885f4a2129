"""`gates.json`: the gates that a run was last started with, as the user wrote them."""

from pathlib import Path

from pydantic import BaseModel

from amicus.file_writer import FileKind
from amicus.user_files import read_stored

FILE = "gates.json"


class StoredGates(BaseModel):
    """A run's gates. Their results are not stored, since a review or a resumed run changes them."""

    version: int = 1
    gates: list[str]
    fail_under: list[str]


def gates_in(folder: Path) -> StoredGates:
    """Returns the run's gates, which are empty if it has none."""
    if not (folder / FILE).is_file():
        return StoredGates(gates=[], fail_under=[])
    return read_stored(StoredGates, folder / FILE, "list of gates")


def store_gates(folder: Path, gates: list[str], fail_under: list[str]) -> None:
    """Replaces the run's gates."""
    if gates or fail_under or (folder / FILE).exists():
        stored = StoredGates(gates=gates, fail_under=fail_under)
        _GATES_FILE.write(folder / FILE, stored.model_dump_json(indent=2))


_GATES_FILE = FileKind("a run's list of gates", lambda path: gates_in(path.parent))
