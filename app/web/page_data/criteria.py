"""Criteria, as a page names and colours them."""

from collections.abc import Mapping

from pydantic import BaseModel

from amicus.criterion import Criterion
from amicus.eval_runs.store.criteria import traits
from amicus.eval_runs.store.run import StoredRun
from amicus.verdict import PartVerdict, Verdict


class CriterionInfo(BaseModel):
    """A criterion. `own` marks one that came with the item."""

    definition: str
    traits: list[str]
    better: str
    own: bool


def fixed_criteria(run: StoredRun) -> dict[str, Criterion]:
    """Those that every item of the run is scored on."""
    return {criterion.name: criterion for criterion in run.manifest.criteria}


def has_overall(run: StoredRun) -> bool:
    """Whether `weighted` tells more than any one criterion."""
    rubric = run.manifest.rubric
    return run.manifest.task.scores_criteria and bool(rubric.criteria_from or len(rubric.criteria) > 1)


def criteria_info(criteria: Mapping[str, Criterion], run: StoredRun) -> dict[str, CriterionInfo]:
    fixed = fixed_criteria(run)
    return {
        name: CriterionInfo(definition=c.definition, traits=traits(c), better=c.better, own=name not in fixed)
        for name, c in criteria.items()
    }


def points_of(criteria: Mapping[str, Criterion]) -> dict[str, dict[str, float]]:
    return {name: criterion.scale.points for name, criterion in criteria.items()}


def failed(graded: Verdict | PartVerdict, criteria: Mapping[str, Criterion]) -> list[str]:
    """The criteria whose scores are on the worse half of the scale, whichever that is."""
    scores = graded.scores
    return [name for name, c in criteria.items() if name in scores and not c.passes(scores[name].value)]
