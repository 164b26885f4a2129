"""A person goes through a drafted rubric in the terminal: approve, edit, delete, add."""

from collections.abc import Sequence

from pydantic import ValidationError

from amicus.app.cli.commands.rubric import show_criterion
from amicus.app.cli.terminal import ask, choose, warn
from amicus.criterion import Criterion
from amicus.errors import InputError, invalid, unknown
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.tools import tool_names

_MOST_LEVELS_ASKED = 7


def revise(draft: Rubric) -> Rubric:
    kept: list[Criterion] = []
    for number, criterion in enumerate(draft.criteria, 1):
        show_criterion(criterion, f"{number} of {len(draft.criteria)}: ")
        action = choose("This criterion:", ["approve", "edit", "delete"])
        if action == "edit":
            kept.append(_written(criterion, [*kept, *draft.criteria[number:]]))
        elif action == "approve":
            kept.append(criterion)
    while choose("Add a criterion of your own?", ["no", "yes"]) == "yes":
        kept.append(_written(None, kept))
    if not (kept or draft.criteria_from):
        raise InputError("Every criterion was deleted, so no rubric was written.")
    return draft.model_copy(update={"criteria": kept})


def _written(old: Criterion | None, others: Sequence[Criterion]) -> Criterion:
    """Each answer is checked at once, so a slip costs one line and not the whole criterion."""
    criterion = old or Criterion(name="new", definition="new")
    taken = {other.name.lower() for other in others}
    for field in ("name", "definition", "scale", "tools"):
        shown = {"scale": str(criterion.scale), "tools": ", ".join(criterion.tools) or "none"}.get(
            field, getattr(old, field, "")
        )
        while (answer := ask(_question(field.capitalize(), shown))) or not shown:
            try:
                criterion = _changed(criterion, field, answer, taken)
                break
            except ValidationError as error:
                warn(invalid("That cannot be used", error))
            except InputError as error:
                warn(error)
    return criterion if criterion.check else criterion.model_copy(update={"levels": _levels(criterion)})


def _changed(criterion: Criterion, field: str, answer: str, taken: set[str]) -> Criterion:
    change: dict[str, object] = {field: answer}
    if field == "name" and answer.lower() in taken:
        raise InputError(f"There is already a criterion '{answer}'.")
    if field == "scale" and Scale.model_validate(answer) != criterion.scale:
        change["levels"] = {}
    if field == "tools":
        change["tools"] = names = [] if answer == "none" else answer.replace(",", " ").split()
        for name in names:
            if name.partition(":")[0] not in tool_names():
                raise unknown("tool", name, tool_names())
    return Criterion.model_validate(criterion.model_dump() | change)


def _levels(criterion: Criterion) -> dict[str, str]:
    points, levels = list(criterion.scale.points), {}
    if len(points) > _MOST_LEVELS_ASKED:
        points = [points[0], points[len(points) // 2], points[-1]]
    for point in criterion.levels or points:
        old = criterion.levels.get(point, "")
        if (text := ask(_question(f"Level {point}", old or "none")) or old) not in ("", "none"):
            levels[point] = text
    return levels


def _question(label: str, default: str) -> str:
    return f"{label} (Enter: {default}):" if default else f"{label}:"
