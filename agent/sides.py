"""The tools, for a judge that sees several outputs under letters."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from amicus._loop import gather
from amicus.agent.toolbox import Toolbox
from amicus.events import Call
from amicus.evidence import Evidence

_ARGUMENT = "answer"


def with_side(definition: dict[str, Any]) -> dict[str, Any]:
    widened = deepcopy(definition)
    argument = {"type": "string", "description": "The letter of one output. Default: all of them."}
    widened["function"]["parameters"]["properties"][_ARGUMENT] = argument
    return widened


class Sides:
    """Every arrangement shares the outputs' toolboxes, so a tool runs once however they are shown."""

    def __init__(self, toolboxes: Mapping[str, Toolbox]) -> None:
        self._toolboxes = toolboxes
        self._made: set[str] = set()
        self._used: set[str] = set()
        self.names = next(iter(toolboxes.values())).names

    @property
    def evidence(self) -> list[Evidence]:
        """Only what this conversation has seen."""
        return [
            entry for box in self._toolboxes.values() for entry in box.evidence if entry.tool in self._used
        ]

    def has_answered(self, call: Call) -> bool:
        return call.model_dump_json(exclude={"id"}) in self._made

    async def report(self, call: Call, brief: bool) -> str:
        self._made.add(call.model_dump_json(exclude={"id"}))
        self._used.add(call.name)
        letters = list(self._toolboxes)
        if isinstance(call.arguments, dict):
            rest = dict(call.arguments)
            letter = str(rest.pop(_ARGUMENT, "")).strip().upper()
            call, letters = Call(name=call.name, arguments=rest), [letter] if letter in letters else letters
        reports = await gather(self._toolboxes[letter].report(call, brief) for letter in letters)
        return "\n".join(
            f"Output {letter}, {report}" for letter, report in zip(letters, reports, strict=True)
        )
