"""Sets up each stage of a guaranteed cascade as it was calibrated, and refuses a run that would differ."""

from collections.abc import Mapping

from amicus.agent.engine import setup_of
from amicus.agent.grader import Grader
from amicus.agent.notices import log
from amicus.agent.setup import CalibratedStage, Guarantee, Setup
from amicus.agent.spec import Procedure, Spec
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.compare import CompareTask
from amicus.agent.tasks.score import ScoreTask
from amicus.errors import InputError
from amicus.item import digest
from amicus.options import option
from amicus.rubric import Rubric

_AGAIN = "calibrate again with `amicus cascade`"


def rubric_fingerprint(rubric: Rubric) -> str:
    """Returns a hash of all in a rubric that a judge reads."""
    return digest(rubric.model_dump(mode="json", exclude={"version", "name", "tools"}, exclude_defaults=True))


def fingerprints(setup: Setup) -> dict[str, str]:
    """Returns a hash of each part of a judge's setup that the panel file does not hold itself."""
    stored = setup.model_dump(mode="json")
    parts: dict[str, object] = {"model": setup.judge.model, "parameters": setup.judge.params}
    parts |= {name: stored.get(name) for name in ("tools", "checks", "fit", "prompts")}
    return {name: digest(part)[:12] for name, part in parts.items()}


def task_of(stage: CalibratedStage) -> Task:
    """Returns the task of a stage. Pairs are shown in the orders of the run that it was calibrated on."""
    return CompareTask(stage.pairs) if stage.pairs else ScoreTask()


def member_specs(spec: Spec) -> list[Spec]:
    """Returns the spec of each voting member. Raises `InputError` for a guarantee of another rubric."""
    if not (guarantee := spec.panel.guarantee):
        return [spec for _ in spec.panel.voting]
    _check_rubric(guarantee, spec.rubric)
    return [_stage_spec(spec, guarantee.stages[member.label]) for member in spec.panel.voting]


def _stage_spec(spec: Spec, stage: CalibratedStage) -> Spec:
    """Returns the run's loaded spec with the procedure, the tools and the plan that a stage had."""
    if spec.plan is not None and spec.plan != stage.plan:
        raise InputError(
            f"The panel was calibrated with another plan. Leave out {option('plan')}, or {_AGAIN}."
        )
    for name, value in stage.procedure:
        if getattr(spec, name) not in (value, Procedure.model_fields[name].default):
            log.warning("%s is asked as it was calibrated, so %s does not apply.", stage.judge, option(name))
    tools = {tool.card.name: tool for tool in spec.tools}
    return spec.replace(
        **dict(stage.procedure),
        tools=[tools[name] for name in stage.tools if name in tools],
        file_tools=stage.file_tools,
        plan=stage.plan if stage.plan_given else None,
    )


def _check_rubric(guarantee: Guarantee, rubric: Rubric) -> None:
    if rubric_fingerprint(rubric) != guarantee.rubric_fingerprint:
        criteria = f" ({', '.join(guarantee.criteria)})" * bool(guarantee.criteria)
        raise InputError(
            f"The panel was calibrated for the rubric '{guarantee.rubric}'{criteria}, and this run's rubric "
            f"differs. Give the same rubric, or {_AGAIN}."
        )


def check_judges(guarantee: Guarantee, graders: Mapping[str, Grader]) -> None:
    """Raises `InputError` if a judge is not set up as it was calibrated."""
    for name, stage in guarantee.stages.items():
        found = fingerprints(setup_of(graders[name], task_of(stage)))
        if changed := [part for part, value in found.items() if value != stage.fingerprints.get(part)]:
            tools = f" It had the tools {', '.join(stage.tools) or 'none'}." * ("tools" in changed)
            raise InputError(
                f"The judge '{name}' differs from the one that the panel was calibrated on in its "
                f"{' and '.join(changed)}.{tools} Give the options of that run, or {_AGAIN}."
            )


def check_task(guarantee: Guarantee | None, task: Task) -> None:
    """Raises `InputError` if the guarantee is for scores and the task is about pairs, or the like."""
    calibrated = task_of(next(iter(guarantee.stages.values()))).kind if guarantee else task.kind
    if task.kind != calibrated:
        raise InputError(
            f"The panel was calibrated on runs of `amicus {calibrated}`, and cannot be used to {task.kind}."
        )
