"""A rubric: the criteria that an item is graded on, and how their scores are weighted."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from amicus.criterion import Criterion, GivenScore, StrictModel
from amicus.errors import Unscorable
from amicus.item import Item, Row
from amicus.item_criteria import own_criteria
from amicus.verdict import optional_field

FORMAT_VERSION = 1


class Rubric(StrictModel):
    """The criteria for one task. `tools` holds options for tools, by tool name.

    `criteria_from` names the field in which each item has further criteria of its own. With
    `first_wrong_step`, a whole agent run or conversation is graded, and the judge says where it first went
    wrong. If `needs_output` is false, as in a test of retrieval, an item may have no output.
    """

    version: int = FORMAT_VERSION
    name: str = "custom"
    task: str = ""
    criteria: list[Criterion] = Field(default_factory=list)
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    criteria_from: str = optional_field("")
    first_wrong_step: bool = optional_field(False)
    needs_output: bool = optional_field(True)

    @model_validator(mode="after")
    def _check_criteria(self) -> Self:
        if repeated := _duplicate_name(self.criteria):
            raise ValueError(f"the criterion '{repeated}' appears twice")
        if not self.criteria_from and not self.criteria:
            raise ValueError("it needs 'criteria': a list with at least 1 item")
        if not self.criteria_from and not any(criterion.weight for criterion in self.criteria):
            raise ValueError("at least one criterion needs a weight above 0")
        return self

    @property
    def by_name(self) -> dict[str, Criterion]:
        """The criteria by name, in the rubric's order."""
        return {criterion.name: criterion for criterion in self.criteria}

    @property
    def tool_names(self) -> list[str]:
        """Each tool that a criterion names or that has options here, once."""
        named = [*(name for criterion in self.criteria for name in criterion.tools), *self.tools]
        return [name for name in dict.fromkeys(named) if name != "none"]

    @property
    def judged(self) -> Self:
        """The rubric without its checks."""
        return self.having(criterion for criterion in self.criteria if not criterion.check)

    @property
    def needs_judge(self) -> bool:
        """False if checks decide everything."""
        return bool(self.criteria_from or self.judged.criteria)

    @property
    def reads_output(self) -> bool:
        """Whether items need an output. They do not if it is turned off, or only retrieved ids are ranked."""
        only_ranks = {criterion.check and criterion.check.tool for criterion in self.criteria} == {"ranks"}
        return self.needs_output and (bool(self.criteria_from) or not only_ranks)

    @property
    def varies(self) -> bool:
        """Whether the scores that the judge is asked for differ from item to item."""
        return bool(self.criteria_from) or any(criterion.each for criterion in self.criteria)

    def having(self, criteria: Iterable[Criterion]) -> Self:
        """Returns a copy of the rubric with these criteria in place of its own."""
        return self.model_copy(update={"criteria": list(criteria)})

    def for_item(self, row: Row) -> Self:
        """Returns the rubric with the row's own criteria added. Raises `Unscorable` if they are invalid."""
        if not self.criteria_from:
            return self
        criteria = [*self.criteria, *own_criteria(row, self.criteria_from)]
        if not criteria:
            fields = ", ".join(row.model_extra or ()) or "none"
            raise Unscorable(f"it has no criteria in '{self.criteria_from}' (its own fields: {fields})")
        if repeated := _duplicate_name(criteria):
            raise Unscorable(f"the criterion '{repeated}' appears twice")
        return self.model_copy(update={"criteria": criteria, "criteria_from": ""})

    def subject(self, item: Item) -> Item:
        """Returns the item as it is graded, which is what a verdict's steps and findings refer to."""
        return item.as_run() if self.first_wrong_step else item

    def check_sources(self, item: Item) -> None:
        """Raises `Unscorable` if a criterion would be judged against a source that the item lacks."""
        for criterion in self.criteria:
            if not (criterion.optional or criterion.has_sources(item)):
                needs = " or ".join(criterion.sources)
                raise Unscorable(
                    f"the criterion '{criterion.name}' needs the item's {needs}, and it has none"
                )

    def failed_required(self, scores: Mapping[str, GivenScore | float]) -> list[str]:
        """The required criteria that fail with these scores."""
        required = (c for c in self.criteria if c.required and c.name in scores)
        return [criterion.name for criterion in required if not criterion.passes(scores[criterion.name])]

    def weighted(
        self, scores: Mapping[str, GivenScore | float], unjudged: Collection[str] = ()
    ) -> float | None:
        """Returns the weighted mean of the criteria that have a value, each rescaled to run from 0 to 1.

        A penalty that is met subtracts its points, down to 0. The result is 0 if a required criterion fails.
        It is None if no criterion with weight applies, or if it depends on a criterion that is `unjudged`.
        """
        values = {name: s if isinstance(s, int | float) else s.value for name, s in scores.items()}
        scored = [(c, c.merit(values[c.name])) for c in self.criteria if c.name in values]
        if self.failed_required(scores):
            return 0.0
        if any(c.weight or c.required for c in self.criteria if c.name in unjudged):
            return None
        possible = sum(c.weight for c, _ in scored if not c.is_penalty)
        earned = sum(c.weight * (merit - c.is_penalty) for c, merit in scored)
        if possible:
            return max(earned / possible, 0.0)
        penalties = sum(c.weight for c, _ in scored)
        return 1 + earned / penalties if penalties else None


def _duplicate_name(criteria: list[Criterion]) -> str | None:
    names = [criterion.name.lower() for criterion in criteria]
    return min((name for name in names if names.count(name) > 1), default=None)
