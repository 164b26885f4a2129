"""The interface through which `Judge` and the runners grade rows, with one judge or with a panel."""

from collections.abc import Sequence
from typing import Any

from amicus.agent.grader import Grader
from amicus.agent.setup import REVISION, CalibratedStage, ModelRef, Setup
from amicus.agent.spec import Procedure, Spec
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Trace
from amicus.item import Row
from amicus.tools.base import Tool, fields_named, fields_read, identity
from amicus.verdict import Verdict

_TEMPLATES = (
    "score",
    "criteria",
    "criterion",
    "consulting",
    "consulted",
    "cards",
    "item",
    "sources",
    "files",
    "cannot_tell",
    "plan",
    "decide",
    "more_criteria",
    "outline",
    "outlined",
    "outline_round",
)


class Engine:
    """Runs tasks with one judge. `PanelEngine` runs them with several.

    `graders` has one grader for each model. `spec` is loaded, so the engine can be built again anywhere.
    """

    def __init__(self, spec: Spec, graders: Sequence[Grader]) -> None:
        self.spec, self.graders = spec, graders

    @property
    def name(self) -> str:
        """The judge's name, as a run stores it."""
        client = self.graders[0].client
        return client.spec.stored_name(client.backend.name)

    def calibrated_stages(self, task: Task) -> Sequence[CalibratedStage]:
        """Returns the stage of each grader if they are a cascade with a guarantee, and else nothing."""
        return ()

    async def plan(self, trace: Trace) -> str:
        """Returns the plan for using the tools: the spec's, or one that the judge writes once."""
        return await self.graders[0].plan(trace)

    def uses_plan(self, row: Row) -> bool:
        """Whether the plan is needed to grade this row."""
        return self.graders[0].uses_plan(row)

    async def grade(self, task: Task, row: Any, plan: str, trace: Trace) -> Verdict:
        """Returns the verdict on one row. It is unscored if the row cannot be graded."""
        return await task.decide(row, self.graders[0], plan, trace)

    def describe(self, task: Task) -> Setup:
        """Returns everything that shapes this task's verdicts, for a run's manifest."""
        return setup_of(self.graders[0], task)


def setup_of(grader: Grader, task: Task) -> Setup:
    """Describes one judge on a task. Raises `InputError` if it could give no verdict on any row."""
    grader.check_rubric(side_by_side=not task.scores_criteria)
    backend = grader.client.backend
    setup = Setup(
        **grader.spec.model_dump(include=set(Procedure.model_fields)),
        kind=task.kind,
        judge=ModelRef(
            model=grader.client.spec.stored_name(backend.name),
            base_url=backend.url or None,
            **grader.client.spec.public(),
        ),
        rubric=grader.rubric,
        tools={tool.card.name: identity(tool) for tool in grader.spec.tools},
        checks={name: identity(checker.tool) for name, checker in grader.checkers.items()},
        file_tools=grader.opens_files or grader.spec.mode != "agent",
        plan=grader.spec.plan,
        plan_given=grader.spec.plan is not None,
        revision=REVISION,
        fit=grader.weights.describe() if grader.weights else None,
        prompts=grader.prompts.sources(*_TEMPLATES, *task.templates),
    )
    return setup.model_copy(update=task.options())


def concurrency_of(engine: Engine) -> int:
    """Returns how many rows must be in flight to keep the model with the highest concurrency busy."""
    return max(grader.client.admission.concurrency for grader in engine.graders)


def fields_read_by(engine: Engine) -> set[str] | None:
    """Returns the custom fields of an item that can change its verdict, or None if any can."""
    return None if fields_read(_all_tools(engine)) is None else fields_named_by(engine)


def fields_named_by(engine: Engine) -> set[str]:
    """Returns the fields that the tools, checks and rubric name. A loader must not rename these."""
    path = engine.spec.rubric.criteria_from
    return fields_named(_all_tools(engine)) | ({path, path.partition(".")[0]} if path else set())


def _all_tools(engine: Engine) -> list[Tool]:
    checks = [checker.tool for checker in engine.graders[0].checkers.values()]
    return [*checks, *(tool for grader in engine.graders for tool in grader.tools)]
