"""Builds the engine that a spec describes: loads its rubric, tools and weights, and connects its models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amicus.agent.checks import mandatory_tools, mandatory_tools_for
from amicus.agent.engine import Engine
from amicus.agent.grader import Grader
from amicus.agent.models.client import Client
from amicus.agent.models.connect import connect
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.local_model import BY_TOOLS, DEFAULT_MODEL
from amicus.agent.notices import log
from amicus.agent.panels.guarantee import member_specs
from amicus.agent.panels.panel_engine import PanelEngine
from amicus.agent.panels.panel_file import Panel
from amicus.agent.spec import Spec
from amicus.agent.weights.fit_file import Fit
from amicus.agent.weights.fitted import FittedWeights, OtherScores, Weights
from amicus.errors import InputError
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.prompts.rubric_files import GENERAL, inline_rubric, load_rubric
from amicus.rubric import Rubric
from amicus.tools.base import Tool
from amicus.tools.registry import is_built_in
from amicus.tools.selection import choose_tools, tool_entries


def build(spec: Spec, clients: Sequence[Client] | None = None) -> Engine:
    """Returns the engine of one judge, or of a panel that shares the rubric, tools, prompts and budget.

    `clients` replace new connections, one for each of `Engine.graders`. Raises `InputError`.
    """
    spec = load(spec)
    specs = member_specs(spec) if spec.panel else [spec]
    if clients is None:
        members = zip(spec.panel.voting, specs, strict=True) if spec.panel else ()
        clients = [connect(member.spec(own)) for member, own in members] or [connect(spec)]
        for caveat in filter(None, (client.backend.capabilities.caveat for client in clients)):
            log.warning("%s", caveat)
        for check in set(mandatory_tools_for(spec.rubric, spec.rubric.judged.by_name)) - set(
            mandatory_tools(spec.tools)
        ):
            log.warning("The rubric's %s check will not run: the mode or the tools leave it out.", check)
    graders = [Grader(own, client, _weights(own, client)) for own, client in zip(specs, clients, strict=True)]
    # Without a rubric, a chat chooses one that suits the judge.
    if spec.rubric is not GENERAL:
        for grader in graders:
            grader.check_rubric()
    return PanelEngine(spec, graders) if spec.panel else Engine(spec, graders)


def load(spec: Spec) -> Spec:
    """Returns the spec with objects in place of names and paths. Loading it again changes nothing."""
    rubric = _rubric(spec)
    offered, check_tools = _tools(spec, rubric)
    wants_tools = spec.tools is None or bool(tool_entries(spec.tools))
    prompts = (
        spec.prompts
        if isinstance(spec.prompts, Prompts)
        else Prompts(Path(spec.prompts) if spec.prompts else None)
    )
    return spec.replace(
        rubric=rubric,
        criteria=(),
        scale=None,
        criteria_from=None,
        tools=offered,
        file_tools=wants_tools if spec.file_tools is None else spec.file_tools,
        check_tools=check_tools,
        panel=Panel.of(spec.panel) if spec.panel and rubric.needs_judge else None,
        prompts=prompts,
        fit=spec.fit if isinstance(spec.fit, Fit) or spec.fit in (None, "none") else Fit.load(Path(spec.fit)),
        with_runs=spec.with_runs or OtherScores(),
        budget=Budget.of(spec.budget),
    )


def single_grader(engine: Engine, work: str) -> Grader:
    """Returns the engine's only grader. Raises `InputError` for a panel, naming the `work` that needs one."""
    if engine.spec.panel:
        raise InputError(f"{work} takes one judge, not a panel. Name one with {option('model')}.")
    return engine.graders[0]


def rebuild(grader: Grader, **changes: Any) -> Grader:
    """Returns a grader with the same model, limits and budget, and with these fields of the spec changed."""
    return build(grader.spec.replace(**changes), [grader.client]).graders[0]


def shared_budget(given: float | str | Budget | None) -> Budget | None:
    """Returns the given budget, or else that of the settings, for several judges to share."""
    return Budget.of(Spec.layered(budget=given)[0].budget)


def _tools(spec: Spec, rubric: Rubric) -> tuple[list[Tool], list[Tool]]:
    """Returns the tools that the judge is offered, and the user's own tools that checks name."""
    checked = {criterion.check.tool for criterion in rubric.criteria if criterion.check}
    is_used = spec.mode != "plain" and rubric.needs_judge
    tools = _named_tools(spec, rubric.judged) if is_used or (checked and spec.tools) else []
    own = [tool for tool in tools if tool.card.name in checked and not is_built_in(tool)]
    unwanted = {tool.card.name for tool in own} - set(rubric.judged.tool_names)
    offered = [tool for tool in tools if is_used and tool.card.name not in unwanted]
    return offered, list({tool.card.name: tool for tool in (*spec.check_tools, *own)}.values())


def _named_tools(spec: Spec, rubric: Rubric) -> list[Tool]:
    """Returns the tools of the spec: by default the rubric's, and for `local` those that its weights use."""
    judges = [member.judge for member in Panel.of(spec.panel).voting] if spec.panel else [spec.judge]
    weighs = spec.chat_model is None and BY_TOOLS in judges
    if spec.tools is None and weighs:
        from amicus.agent.weights.built_in import weighed_tools

        rubric = rubric.model_copy(
            update={"tools": {name: {} for name in weighed_tools(rubric)} | rubric.tools}
        )
    return choose_tools(spec.tools, rubric)


def _weights(spec: Spec, client: Client) -> Weights | None:
    backend = client.backend
    needed = spec.fit.others if isinstance(spec.fit, Fit) else []
    if sorted(spec.with_runs.judges) != sorted(needed):
        raise InputError(
            f"{option('with_runs')} takes the runs of the judges that the fit uses: "
            f"{', '.join(needed) or 'none'}."
        )
    is_by_tools = backend.name == BY_TOOLS
    if isinstance(spec.fit, Fit):
        name = client.spec.stored_name(backend.name)
        # For such a fit, `local` asks the default model.
        if is_by_tools and spec.fit.judge == f"local:{DEFAULT_MODEL}":
            name = spec.fit.judge
        return FittedWeights(spec.fit, name, spec.rubric, spec.tools, spec.with_runs)
    if spec.fit or not is_by_tools:
        return None
    # The text analysis behind these weights is slow to import, and only the judge `local` needs it.
    from amicus.agent.weights.built_in import BuiltInWeights

    return BuiltInWeights(spec.rubric.judged, spec.tools)


def _rubric(spec: Spec) -> Rubric:
    rubric, criteria = spec.rubric, [spec.criteria] if isinstance(spec.criteria, str) else spec.criteria
    if rubric is not None and criteria:
        raise InputError("Give either a rubric or criteria, not both.")
    if spec.scale and not criteria:
        raise InputError("A scale goes with criteria that are written inline. A rubric has its own scales.")
    if not (rubric or criteria):
        return Rubric(criteria_from=spec.criteria_from) if spec.criteria_from else GENERAL
    if not isinstance(rubric, Rubric):
        rubric = inline_rubric(criteria, spec.scale) if criteria else load_rubric(rubric)
    return rubric.model_copy(update={"criteria_from": spec.criteria_from}) if spec.criteria_from else rubric
