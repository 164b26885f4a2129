"""What a page shows about criteria: their definitions, their scales, and which ones failed."""

from collections.abc import Mapping

from pydantic import BaseModel

from amicus.criterion import Criterion
from amicus.eval_runs.results.score_values import has_passed
from amicus.eval_runs.store.criteria import traits
from amicus.eval_runs.store.run import StoredRun
from amicus.verdict import PartVerdict, Verdict


class CriterionInfo(BaseModel):
    """The description of a criterion. `own` is true if it came with the item and not with the rubric."""

    definition: str
    traits: list[str]
    better: str
    own: bool


def fixed_criteria(run: StoredRun) -> dict[str, Criterion]:
    """Returns the criteria that every item of the run is scored on."""
    return {criterion.name: criterion for criterion in run.manifest.criteria}


def has_overall(run: StoredRun) -> bool:
    """Whether the weighted score is worth showing, which it is not for a single criterion."""
    rubric = run.manifest.rubric
    return run.manifest.task.scores_criteria and bool(rubric.criteria_from or len(rubric.criteria) > 1)


def criteria_info(criteria: Mapping[str, Criterion], run: StoredRun) -> dict[str, CriterionInfo]:
    """Returns the description of each criterion."""
    fixed = fixed_criteria(run)
    return {
        name: CriterionInfo(definition=c.definition, traits=traits(c), better=c.better, own=name not in fixed)
        for name, c in criteria.items()
    }


def points_of(criteria: Mapping[str, Criterion]) -> dict[str, dict[str, float]]:
    """Returns the labels and values of each criterion's scale."""
    return {name: criterion.scale.points for name, criterion in criteria.items()}


def failed(graded: Verdict | PartVerdict, criteria: Mapping[str, Criterion]) -> list[str]:
    """Returns the names of the criteria that have a score which does not pass."""
    return [name for name, c in criteria.items() if name in graded.scores and not has_passed(c, graded)]
