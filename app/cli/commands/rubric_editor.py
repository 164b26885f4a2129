"""The terminal dialogue in which a person revises a drafted rubric."""

from collections.abc import Sequence

from pydantic import ValidationError

from amicus.app.cli.terminal import ask, choose, say, warn
from amicus.criterion import Criterion
from amicus.errors import InputError, invalid, unknown
from amicus.eval_runs.store.criteria import traits
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.tools.registry import tool_names

_MAX_LEVELS_ASKED = 7


def revise(draft: Rubric) -> Rubric:
    """Asks whether to approve, edit or delete each criterion, and for new ones. Returns the result."""
    kept: list[Criterion] = []
    for number, criterion in enumerate(draft.criteria, 1):
        show_criterion(criterion, f"{number} of {len(draft.criteria)}: ")
        action = choose("This criterion:", ["approve", "edit", "delete"])
        if action == "edit":
            kept.append(_ask_criterion(criterion, [*kept, *draft.criteria[number:]]))
        elif action == "approve":
            kept.append(criterion)
    while choose("Add a criterion of your own?", ["no", "yes"]) == "yes":
        kept.append(_ask_criterion(None, kept))
    if not (kept or draft.criteria_from):
        raise InputError("Every criterion was deleted, so no rubric was written.")
    return draft.model_copy(update={"criteria": kept})


def show_criterion(criterion: Criterion, lead: str = "") -> None:
    """Prints a criterion with its scale, levels and tools. `lead` goes before its name."""
    say(f"\n{lead}{criterion.name} ({'; '.join([str(criterion.scale), *traits(criterion)])})", "bold")
    say(criterion.definition)
    for level, description in criterion.levels.items():
        say(f"  {level}: {description}")
    if criterion.tools:
        say(f"  Tools: {', '.join(criterion.tools)}", "dim")


def _ask_criterion(old: Criterion | None, others: Sequence[Criterion]) -> Criterion:
    """Asks for each field of a criterion, and asks again at once if an answer is not valid."""
    criterion = old or Criterion(name="new", definition="new")
    taken = {other.name.lower() for other in others}
    for field in ("name", "definition", "scale", "tools"):
        shown = {"scale": str(criterion.scale), "tools": ", ".join(criterion.tools) or "none"}.get(
            field, getattr(old, field, "")
        )
        while (answer := ask(_question(field.capitalize(), shown))) or not shown:
            try:
                criterion = _with_answer(criterion, field, answer, taken)
                break
            except ValidationError as error:
                warn(invalid("That cannot be used", error))
            except InputError as error:
                warn(error)
    return criterion if criterion.check else criterion.model_copy(update={"levels": _ask_levels(criterion)})


def _with_answer(criterion: Criterion, field: str, answer: str, taken: set[str]) -> Criterion:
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


def _ask_levels(criterion: Criterion) -> dict[str, str]:
    points, levels = list(criterion.scale.points), {}
    if len(points) > _MAX_LEVELS_ASKED:
        points = [points[0], points[len(points) // 2], points[-1]]
    for point in criterion.levels or points:
        old = criterion.levels.get(point, "")
        if (text := ask(_question(f"Level {point}", old or "none")) or old) not in ("", "none"):
            levels[point] = text
    return levels


def _question(label: str, default: str) -> str:
    return f"{label} (Enter: {default}):" if default else f"{label}:"
