"""What every tool has: a card, optional arguments and a `measure` method."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping
from importlib.util import find_spec
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from amicus.errors import InputError
from amicus.evidence import Evidence
from amicus.item import Item, Row, digest
from amicus.tools.fingerprint import fingerprint

# An option that takes a list of texts, or just one.
Texts = Annotated[list[str], BeforeValidator(lambda texts: [texts] if isinstance(texts, str) else texts)]
# Marks an option that a released tool gained. At its default it is no part of the tool's identity, so stored
# weights and runs still apply.
ADDED = {"added": True}
SHORT_CHARACTERS = 4000


class Card(BaseModel):
    """What the judge is told about a tool.

    `reading` gives the range and direction, and what low and high look like. `needs` lists fields
    of which the item must have at least one. `poor` and `good` are the worst and the best value,
    and a pass/fail check passes at `good`. `topics` are patterns for the words of criteria that the tool
    bears on. Raise `version` when the tool's results change.

    `reads` names the item's own fields that the tool reads; with None, it may read any of them.
    `timeout` is its own time limit in seconds, in place of the judge's `tool_timeout`.

    `alone` lists fields of which the item must have one for a call with no arguments to mean anything; with
    none listed, no such call does. A tool that is `exact` is free and certain when it is called that way,
    so the judge is shown its faults unasked.
    """

    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    measures: str
    reading: str = ""
    blind_spots: str = "not known."
    cost: str = "not known"
    needs: tuple[str, ...] = ()
    reads: tuple[str, ...] | None = None
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)
    alone: tuple[str, ...] = ("output",)
    exact: bool = False
    uses_model: bool = False
    poor: float | None = None
    good: float | None = None
    topics: tuple[str, ...] = ()
    version: int = 1

    @property
    def installed(self) -> bool:
        """Whether the packages that the tool needs are installed."""
        return not self.uses_model or models_installed()

    @property
    def needs_files(self) -> bool:
        """Whether the tool serves only items that have files."""
        return self.needs == ("files",)

    def suits(self, item: Item) -> bool:
        """Whether the item has a field that the tool needs."""
        return not self.needs or any(map(item.has, self.needs))

    def runs_alone(self, item: Item) -> bool:
        """Whether it can measure this item without arguments from the judge. An empty output counts."""
        return self.suits(item) and any(field == "output" or item.has(field) for field in self.alone)


class NoArguments(BaseModel):
    """The arguments of a tool that needs only the item."""


@runtime_checkable
class Tool(Protocol):
    """The interface of a tool. It is usually a frozen dataclass, whose fields are its options.

    For use as a check it may have `flags`, the names of its pass/fail details, and `option_error`, which
    describes a mistake in its options. With the methods `suits(item)` and `runs_alone(item)`, it narrows what
    its card says, as `sql` does to items with tables. With `measure_at_once(item, arguments)`, it answers on
    the event loop what takes less time than starting a thread, and returns None for the rest.
    """

    @property
    def card(self) -> Card: ...

    @property
    def arguments(self) -> type[BaseModel]: ...

    async def measure(self, item: Item, arguments: Any) -> Evidence: ...


def arguments_for(tool: Tool, item: Item, by_judge: bool = True) -> type[BaseModel]:
    """The tool's arguments model for this item, from its own `arguments_for` method if it has one."""
    method = getattr(tool, "arguments_for", None)
    arguments: type[BaseModel] = method(item, by_judge) if method else tool.arguments
    return arguments


def description_for(tool: Tool, item: Item) -> str:
    """What the judge is told that the tool does, from its own `description_for` method if it has one."""
    return str(tool.description_for(item)) if hasattr(tool, "description_for") else tool.card.measures


def suits(tool: Tool, item: Item) -> bool:
    """Whether the tool serves this item, by its card and by its own `suits` method if it has one."""
    try:
        return tool.card.suits(item) and (not hasattr(tool, "suits") or tool.suits(item))
    except InputError:
        # A file is gone, which the overview of the files reports.
        return False


def runs_alone(tool: Tool, item: Item) -> bool:
    """Whether a call without arguments is worth making before the judge is asked."""
    return tool.card.runs_alone(item) and (not hasattr(tool, "runs_alone") or tool.runs_alone(item))


def is_short(item: Item) -> bool:
    """Whether the output is a text so short that a tool can go through it without leaving the event loop."""
    return isinstance(item.output, str) and len(item.output) <= SHORT_CHARACTERS


def models_installed() -> bool:
    """Whether the packages that run local models are installed."""
    return all(find_spec(package) for package in ("torch", "transformers"))


def models_of(tool: Tool) -> list[str]:
    """The names of the local models in the tool's options."""
    return [value for name, value in _options(tool).items() if name.endswith("model")]


def identity(tool: Tool) -> dict[str, Any]:
    """All that decides a tool's results, besides the item and the arguments."""
    is_ours = type(tool).__module__.startswith("amicus.")
    state = getattr(tool, "captured", None) if is_ours else fingerprint(tool)
    return _options(tool) | ({"captured": state} if state else {})


def is_same_identity(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two identities agree. Captured values count only if both have a fingerprint of one scheme."""
    schemes = [each["captured"].rpartition(":")[0] for each in (one, other) if "captured" in each]
    unknown = {} if len(schemes) == 2 and schemes[0] == schemes[1] else {"captured": None}
    return digest({**one, **unknown}) == digest({**other, **unknown})


def fields_named(tools: Iterable[Tool]) -> set[str]:
    """The fields that these tools' cards name."""
    return {name for tool in tools for name in (*(tool.card.reads or ()), *tool.card.needs)}


def fields_read(tools: Collection[Tool]) -> set[str] | None:
    """The own fields of an item that these tools read, or None if one of them may read any."""
    return None if any(tool.card.reads is None for tool in tools) else fields_named(tools)


def own_fields(row: Row, names: Collection[str] | None) -> dict[str, Any]:
    """The row's extra fields with these `names`, or all of them with None, as JSON data."""
    chosen = {name for name in row.model_extra or {} if names is None or name in names}
    return json.loads(row.model_dump_json(include=chosen, fallback=str)) if chosen else {}


def _options(tool: Tool) -> dict[str, Any]:
    kept = {
        name: getattr(tool, field.name)
        for name, field in option_fields(tool).items()
        if field.compare and not (field.metadata == ADDED and getattr(tool, field.name) == field.default)
    }
    return {"version": tool.card.version} | kept


def option_fields(tool: Any) -> "dict[str, dataclasses.Field[Any]]":
    """The fields of a tool or its class, by option. The option `arguments` is the field `arguments_`."""
    fields = dataclasses.fields(tool) if dataclasses.is_dataclass(tool) else ()
    return {"arguments" if field.name == "arguments_" else field.name: field for field in fields}
