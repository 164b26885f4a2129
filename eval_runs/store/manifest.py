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
from amicus.agent.tasks.compare import CompareTask
from amicus.agent.tasks.rank import RankTask
from amicus.agent.tasks.score import ScoreTask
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

_TASKS: dict[str, type[Task]] = {task.kind: task for task in (ScoreTask, CompareTask, RankTask)}
_PACKAGES = ("amicus-eval", "langgraph", "langchain-openai", "openai", "torch", "transformers")


def _versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}


class Manifest(Setup):
    """A run's setup, with its date, its package versions and the judge's price.

    `price` applies to requests that were stored without a cost. A panel has `prices` instead, by member.
    `price_given` is true if the user stated the price.
    """

    version: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    price: Price | None = None
    price_given: bool = optional_field(False)
    prices: dict[str, Price] = optional_field({})
    packages: dict[str, str] = Field(default_factory=_versions)

    @cached_property
    def task(self) -> Task:
        """The task that graded each row: scoring, comparing or ranking."""
        if self.kind not in _TASKS:
            raise InputError(f"This Amicus does not know runs of the kind '{self.kind}'. Upgrade Amicus.")
        return _TASKS[self.kind].of(self)

    @property
    def criteria(self) -> list[Criterion]:
        """The criteria that each verdict has a score for. Empty for pairs and rankings."""
        return self.rubric.criteria if self.task.scores_criteria else []

    def priced(self, charge: Charge) -> Charge:
        """The charge with a cost, if it had none and its judge's price is known."""
        if charge.cost is not None:
            return charge
        price = self.prices.get(self.panel.member_of(charge.thread)) if self.panel else self.price
        return charge._replace(cost=price.of(charge.input_tokens, charge.output_tokens)) if price else charge

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        """Reads a run's manifest. Raises `InputError` if the folder is not a run."""
        if not (folder / FILE).is_file():
            raise InputError(f"{folder} is not a run: it has no {FILE}.")
        return read_stored(cls, folder / FILE, "manifest")

    def save(self, folder: Path) -> None:
        """Writes the manifest into the run's folder."""
        MANIFEST_FILE.write(folder / FILE, self.model_dump_json(indent=2))

    def changes(self, setup: Setup) -> list[str]:
        """The names of the settings that differ in `setup`, and so keep the run from being resumed."""
        changed_by_upgrade = upgraded(self, setup)
        return [name for name in self._differences(setup) if name not in changed_by_upgrade]

    def _differences(self, setup: Setup) -> list[str]:
        """The settings that differ. A setup without a plan accepts the stored plan."""
        return [name for name in self.differences(setup) if name != "plan" or setup.plan is not None]

    def check_same(self, setup: Setup, folder: Path) -> None:
        """Raises `InputError` if the run cannot be resumed with `setup`."""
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
