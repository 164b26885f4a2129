"""`manifest.json`: what produced a run's verdicts."""

from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from amicus._stored import read_stored
from amicus.errors import InputError
from amicus.item import Item, Row
from amicus.pair import Lineup, Pair
from amicus.rubric import Rubric

FORMAT_VERSION = 1
FILE = "manifest.json"

_PACKAGES = ("amicus-eval", "langgraph", "langchain-openai", "openai", "torch", "transformers")


def _versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}


class Manifest(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: Literal["score", "compare", "rank"] = "score"
    judge: dict[str, Any]
    mode: str
    rubric: Rubric
    plan: str | None = None
    price: tuple[float, float] | None = None
    packages: dict[str, str] = Field(default_factory=_versions)

    @property
    def row_type(self) -> type[Row]:
        kinds: dict[str, type[Row]] = {"score": Item, "compare": Pair, "rank": Lineup}
        return kinds[self.kind]

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / FILE).is_file():
            raise InputError(f"{folder} is not a run: it has no {FILE}.")
        return read_stored(cls, folder / FILE, "manifest")

    def save(self, folder: Path) -> None:
        draft = folder / f"{FILE}.part"
        draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(folder / FILE)

    def check_same(self, setup: dict[str, Any], folder: Path) -> None:
        """Refuse to add verdicts that were made another way."""
        stored, wanted = self.model_dump(mode="json"), Manifest(**setup).model_dump(mode="json")
        if changed := [name for name in setup if stored.get(name) != wanted[name]]:
            raise InputError(
                f"{folder} holds a run with a different {' and '.join(changed)}. "
                f"To resume it, use what its {FILE} lists; otherwise choose another --out."
            )
