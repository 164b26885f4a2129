"""The criteria on which a stored item was graded."""

from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.item import Row
from amicus.rubric import Rubric

# Stands for all the items' own criteria together. No criterion has brackets in its name.
OWN_CRITERIA = "[own criteria]"


def criteria_of(rubric: Rubric, row: Row) -> dict[str, Criterion]:
    """The rubric's criteria and the row's own, by name. Invalid ones of the row are left out."""
    try:
        return rubric.for_item(row).by_name
    except Unscorable:
        return rubric.by_name


def pooled(rubric: Rubric, row: Row) -> dict[str, list[Criterion]]:
    """Groups a row's criteria for statistics: the rubric's by name, and its own under `OWN_CRITERIA`."""
    fixed = {criterion.name: [criterion] for criterion in rubric.criteria}
    if not rubric.criteria_from:
        return fixed
    return fixed | {OWN_CRITERIA: [c for name, c in criteria_of(rubric, row).items() if name not in fixed]}


def pooled_names(rubric: Rubric) -> list[str]:
    """The keys of `pooled`."""
    return [*rubric.by_name, *[OWN_CRITERIA] * bool(rubric.criteria_from)]


def traits(criterion: Criterion) -> list[str]:
    """Short labels for a criterion's settings, such as "lower is better" and "optional"."""
    check, points = criterion.check, criterion.points or 0
    found = {
        "lower is better": criterion.better == "lower",
        "optional": criterion.optional,
        "required": criterion.required,
        f"checked by {check and (check.tool or check.signal)}": check,
        f"{points:+g} point{'s' * (abs(points) != 1)}": points,
        "each passage": criterion.each,
    }
    return [words for words, holds in found.items() if holds]
