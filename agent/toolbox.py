"""Runs the judge's tools on one item, each distinct call once."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from amicus.agent.trace import Trace
from amicus.errors import invalid
from amicus.events import Call, ToolAnswered, ToolCalled
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.tools.argument_schemas import parameters_of
from amicus.tools.base import Tool, arguments_for, description_for, suits
from amicus.tools.runner import run_tool
from amicus.tools.timeout import DEFAULT_TOOL_TIMEOUT
from amicus.tools.truncation import truncate_text

Arguments = TypeVar("Arguments", bound=BaseModel)

_parameters = lru_cache(maxsize=1024)(parameters_of)


def definition(tool: Tool, item: Item | None = None) -> dict[str, Any]:
    """Returns the tool as an OpenAI function. The rest of its card is in the system prompt."""
    parameters = _parameters(tool.arguments if item is None else arguments_for(tool, item))
    description = tool.card.measures if item is None else description_for(tool, item)
    function = {"name": tool.card.name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def validated(call: Call, schema: type[Arguments]) -> Arguments:
    """Parses a call's arguments, ignoring empty ones. Raises `ValueError` with a message for the judge."""
    if isinstance(call.arguments, str):
        raise ValueError("the arguments must be a JSON object")
    try:
        return schema.model_validate({k: v for k, v in call.arguments.items() if v not in (None, "")})
    except ValidationError as error:
        raise invalid("bad arguments", error) from error


def _cause(error: Exception) -> str:
    return truncate_text(str(error) or type(error).__name__)


class Tools(Protocol):
    """The tools of one conversation, as the graph calls them."""

    names: list[str]

    @property
    def definitions(self) -> Mapping[str, dict[str, Any]]:
        """The OpenAI function of each of `names`. Items share these, so copy one to change it."""

    @property
    def evidence(self) -> list[Evidence]:
        """The results of the tools that have run."""

    def has_answered(self, call: Call) -> bool:
        """Whether the same call was made before."""

    async def report(self, call: Call, brief: bool) -> str:
        """Runs the call, and returns the text that the judge gets."""

    def status(self, rounds_left: int) -> str:
        """Returns any text that should follow a round's results."""
        return ""


class BlindItem(NamedTuple):
    """An item as tools may see it, with its fingerprint. Toolboxes may share one."""

    item: Item
    fingerprint: str

    @classmethod
    def of(cls, item: Item) -> "BlindItem":
        """Hides the item's labels and its system."""
        blind = item.blind()
        return cls(blind, blind.fingerprint())


class Toolbox(Tools):
    """The tools, bound to one item. A call never raises: a failure is returned as its result.

    `scope` separates its calls from those of another toolbox on the same trace. A check gives `interpret`,
    which turns the tool's result into its own evidence.
    """

    def __init__(
        self,
        tools: Sequence[Tool],
        item: Item | BlindItem,
        trace: Trace,
        cache: bool,
        seconds: float = DEFAULT_TOOL_TIMEOUT,
        scope: str = "",
        interpret: Callable[[Evidence], Evidence] = lambda evidence: evidence,
    ) -> None:
        self.item, fingerprint = item if isinstance(item, BlindItem) else BlindItem.of(item)
        self.names = [tool.card.name for tool in tools if suits(tool, self.item)]
        self._fingerprint = fingerprint + scope
        self._tools = {tool.card.name: tool for tool in tools}
        self.trace, self._cache, self._seconds = trace, cache, seconds
        self._interpret = interpret
        self._valid: set[str] = set()
        # One lock for each distinct call, in the order of the calls.
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._answers: dict[str, ToolAnswered] = {}

    @cached_property
    def definitions(self) -> Mapping[str, dict[str, Any]]:
        return {name: definition(self._tools[name], self.item) for name in self.names}

    @property
    def evidence(self) -> list[Evidence]:
        """The results of the tools that really ran, in the order of their calls."""
        return [a.evidence for a in self._answers_in_order() if a.evidence and not a.evidence.failed]

    @property
    def errors(self) -> dict[str, str]:
        """Why each tool that failed did so. A call that the judge got wrong is no failure of a tool."""
        answers = [answer for answer in self._answers_in_order() if answer.key in self._valid]
        failed = {a.tool: a.evidence.note for a in answers if a.evidence and a.evidence.failed}
        return failed | {answer.tool: answer.error for answer in answers if answer.error}

    def _answers_in_order(self) -> list[ToolAnswered]:
        return [self._answers[key] for key in self._locks if key in self._answers]

    def needs_files(self, name: str) -> bool:
        """Whether the tool of this name serves only items that have files."""
        return name in self._tools and self._tools[name].card.needs_files

    def has_answered(self, call: Call) -> bool:
        return self._key(call, self._parse(call)) in self._locks

    async def consult(self, call: Call) -> ToolAnswered:
        """Runs the call, or returns its earlier result."""
        arguments = self._parse(call)
        key = self._key(call, arguments)
        async with self._locks[key]:
            if key not in self._answers:
                self._answers[key] = await self._answer(call, arguments, key)
        return self._answers[key]

    async def report(self, call: Call, brief: bool) -> str:
        answer = await self.consult(call)
        if not answer.evidence:
            return f"{answer.tool} failed: {answer.error}"
        return answer.evidence.headline if brief else answer.evidence.describe()

    def _key(self, call: Call, arguments: BaseModel | ValueError) -> str:
        if isinstance(arguments, BaseModel):
            return digest(call.name, arguments.model_dump(exclude_defaults=True), self._fingerprint)
        # A call that is refused must not share its key with one that needs no arguments.
        given = call.arguments or (None if call.name in self.names else {})
        return digest(call.name, given, self._fingerprint)

    def _parse(self, call: Call) -> BaseModel | ValueError:
        """Returns the call's arguments, or the reason for refusing it."""
        try:
            return self._arguments(call)
        except ValueError as error:
            return error

    def _arguments(self, call: Call) -> BaseModel:
        if call.name not in self._tools:
            raise ValueError(f"there is no such tool; the tools are: {', '.join(self.names) or 'none'}")
        tool = self._tools[call.name]
        if tool.card.needs_files and call.name not in self.names and self.item.attached:
            raise ValueError(f"it opens none of this item's files; the tools are: {', '.join(self.names)}")
        if call.name not in self.names:
            raise ValueError(f"it needs the item's {' or '.join(tool.card.needs)}, which this item lacks")
        # A judge that uses function calling has seen the schema, so its arguments must match it.
        return validated(call, arguments_for(tool, self.item, by_judge=bool(call.id or call.arguments)))

    async def _answer(self, call: Call, arguments: BaseModel | ValueError, key: str) -> ToolAnswered:
        if isinstance(arguments, BaseModel):
            self._valid.add(key)
        if key in self.trace.results:
            return self.trace.results[key]
        self.trace.emit(ToolCalled(key=key, call=call))
        began, evidence, error = time.monotonic(), None, None
        try:
            if isinstance(arguments, ValueError):
                raise arguments
            evidence = self._interpret(await self._measure(call.name, arguments))
        except Exception as raised:
            error = _cause(raised)
        answer = ToolAnswered(
            key=key, tool=call.name, evidence=evidence, error=error, seconds=time.monotonic() - began
        )
        self.trace.emit(answer)
        return answer

    async def _measure(self, name: str, arguments: BaseModel) -> Evidence:
        try:
            return await run_tool(self._tools[name], self.item, arguments, self._cache, self._seconds)
        except Exception as error:
            self.trace.notices.say(
                f"The tool {name} failed on item {self.item.id}: {_cause(error)}", f"tool {name}"
            )
            raise
