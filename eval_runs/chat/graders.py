"""The graders of a chat: for its item, for a rubric that the user has edited, and for a whole run."""

from amicus.agent.build import build, rebuild, single_grader
from amicus.agent.engine import Engine
from amicus.agent.grader import Grader
from amicus.agent.notices import log
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import FittedWeights
from amicus.errors import InputError
from amicus.prompts.rubric_files import GENERAL, inline_rubric
from amicus.rubric import Rubric

_KEPT_IN_REWORDING = ("weight", "better", "optional", "required", "points", "each")


def chat_grader(engine: Engine, spec: Spec) -> Grader:
    """The grader for a chat. With no rubric, the judge `local` grades faithfulness and not quality."""
    grader = single_grader(engine, "A chat")
    if grader.rubric is not GENERAL or not grader.by_tools:
        return grader
    log.warning("With no rubric, the embedded judge grades how faithful an output is to its source.")
    return rebuild(grader, rubric="faithfulness", tools=spec.tools)


def run_grader(grader: Grader) -> Grader:
    """The same model with only the tools for files, whatever the mode and the rubric of the run were."""
    spec = grader.spec.replace(
        rubric=GENERAL, mode="agent", tools="none", file_tools=True, plan=None, fit=None, with_runs=()
    )
    # A rubric that has only checks is connected to no model.
    return build(spec, [grader.client] if grader.rubric.needs_judge else None).graders[0]


def with_criterion(rubric: Rubric, written: str) -> Rubric:
    """Adds the criterion "NAME: MEANING". If the name exists, it is reworded and keeps its settings."""
    [added] = inline_rubric([written]).criteria
    criteria = {criterion.name.lower(): criterion for criterion in rubric.criteria}
    if not rubric.needs_judge:
        raise InputError("This rubric has only checks, so there is no judge to score a criterion.")
    if old := criteria.get(added.name.lower()):
        if old.check:
            raise InputError(f"A check decides {old.name}, whatever its wording. Choose another name.")
        added = added.model_copy(update={field: getattr(old, field) for field in _KEPT_IN_REWORDING})
    return rubric.having((criteria | {added.name.lower(): added}).values())


def with_rubric(grader: Grader, rubric: Rubric, trace: Trace) -> Grader:
    """The same model with another rubric. A user's fit is dropped, with a notice."""
    if rubric == grader.rubric:
        return grader
    if fitted := isinstance(grader.weights, FittedWeights):
        trace.notices.say("The fit was made for other criteria, so it does not apply to these scores.")
    return rebuild(grader, rubric=rubric, plan=None, with_runs=(), fit=None if fitted else grader.spec.fit)
