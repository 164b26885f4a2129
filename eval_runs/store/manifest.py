"""`manifest.json`: what produced a run's verdicts."""

from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path

from pydantic import Field

from amicus.agent.models.limits.prices import Price
from amicus.agent.notices import log
from amicus.agent.setup import Setup
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.registry import TASKS
from amicus.agent.upgrades import upgraded
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.file_writer import FileKind
from amicus.options import option
from amicus.usage import Charge
from amicus.user_files import read_stored
from amicus.verdict import optional_field

FORMAT_VERSION = 1
FILE = "manifest.json"

_PACKAGES = ("amicus-eval", "langgraph", "langchain-openai", "openai", "torch", "transformers")


def _versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}


class Manifest(Setup):
    """`price` is the first that was known, and holds for requests that were stored without a cost.

    A panel has no one `price`. `prices` has those of its members that are known, by name.
    """

    version: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    price: Price | None = None
    prices: dict[str, Price] = optional_field({})
    packages: dict[str, str] = Field(default_factory=_versions)

    @cached_property
    def task(self) -> Task:
        """What was done with each row."""
        if self.kind not in TASKS:
            raise InputError(f"This Amicus does not know runs of the kind '{self.kind}'. Upgrade Amicus.")
        return TASKS[self.kind].of(self)

    @property
    def criteria(self) -> list[Criterion]:
        """Those that each verdict has a score for."""
        return self.rubric.criteria if self.task.scores_criteria else []

    def priced(self, charge: Charge) -> Charge:
        """The charge with a cost, if it had none and its judge's price is known."""
        if charge.cost is not None:
            return charge
        price = self.price
        if self.panel:
            # A thread begins with its member's name, and one name may begin another.
            names = (m.name for m in self.panel.members if f"{charge.thread}/".startswith(f"{m.name}/"))
            price = self.prices.get(max(names, key=len, default=""))
        return charge._replace(cost=price.of(charge.input_tokens, charge.output_tokens)) if price else charge

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / FILE).is_file():
            raise InputError(f"{folder} is not a run: it has no {FILE}.")
        return read_stored(cls, folder / FILE, "manifest")

    def save(self, folder: Path) -> None:
        MANIFEST_FILE.write(folder / FILE, self.model_dump_json(indent=2))

    def changes(self, setup: Setup) -> list[str]:
        """What keeps this run from going on under `setup`."""
        excused = upgraded(self, setup)
        return [name for name in self._differences(setup) if name not in excused]

    def _differences(self, setup: Setup) -> list[str]:
        """With no plan given, the stored one stands."""
        return [name for name in self.differences(setup) if name != "plan" or setup.plan is not None]

    def check_same(self, setup: Setup, folder: Path) -> None:
        """Refuse to add verdicts that were made another way."""
        if changed := self.changes(setup):
            raise InputError(
                f"{folder} holds a run with a different {' and '.join(changed)}. "
                f"To resume it, use what its {FILE} lists; otherwise choose another {option('out')}."
            )
        if differences := self._differences(setup):
            log.warning(
                "%s was begun by an earlier Amicus. Its verdicts are kept, and new ones use today's %s.",
                folder,
                " and ".join(differences),
            )


MANIFEST_FILE = FileKind("a run's manifest", lambda path: Manifest.load(path.parent))
