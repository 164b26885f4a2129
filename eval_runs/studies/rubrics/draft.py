"""`amicus rubric draft`: has the judge draft criteria for a task, which people then edit (CoEval)."""

from collections.abc import Sequence
from typing import Any

from amicus import event_loop
from amicus.errors import InputError, Unscorable
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list, excerpts, writing_client
from amicus.item import Item
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.tools.selection import every_tool

ITEMS_SHOWN = 5
_ALLOWED_FIELDS = (
    "name",
    "definition",
    "scale",
    "levels",
    "better",
    "optional",
    "required",
    "points",
    "each",
)


async def draft_rubric(task: str, items: Sequence[Item], **judge_settings: Any) -> Rubric:
    """Drafts a rubric from a task and the first few items. `judge_settings` are arguments of `Judge`."""
    if not task.strip():
        raise InputError("Say what the task is, as in 'Answer a customer's question from our help pages'.")
    try:
        return await event_loop.arun(_draft(task.strip(), items[:ITEMS_SHOWN], judge_settings))
    except Unscorable as error:
        raise InputError(
            f"No rubric was drafted: {error}. Name a stronger model with {option('model', 'MODEL')}, "
            "or start from a built-in rubric: `amicus rubric show` lists them."
        ) from error


async def _draft(task: str, items: Sequence[Item], settings: dict[str, Any]) -> Rubric:
    client = writing_client(**settings)
    cards = [tool.card for tool in every_tool() if tool.card.installed]
    cards = [card for card in cards if not items or any(map(card.suits, items))]
    names = [card.name for card in cards]

    def read(entries: list[Any]) -> Rubric:
        rubric = Rubric.model_validate(
            {"task": task, "criteria": [_without_unknown_fields(e, names) for e in entries]}
        )
        for criterion in rubric.criteria:
            if len(criterion.levels) < 2:
                raise ValueError(f"'{criterion.name}' must describe at least its worst and best levels")
            if criterion.definition.startswith("<"):
                raise ValueError(f"'{criterion.name}' repeats the form in place of filling it in")
        return rubric

    prompt = Prompts().render("draft", task=task, items=excerpts(items), cards=cards)
    return await ask_for_list(client, prompt, "criteria", read)


def _without_unknown_fields(entry: object, tools: Sequence[str]) -> object:
    """Drops fields and tools that the model invented, which is cheaper than asking again."""
    if not isinstance(entry, dict):
        return entry
    kept = {name: entry[name] for name in _ALLOWED_FIELDS if entry.get(name)}
    named = entry.get("tools")
    return kept | {"tools": [name for name in tools if isinstance(named, list) and name in named]}
