"""Finds tools by name. Built-in tools register as entry points, as plugins do."""

import dataclasses
import runpy
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from amicus.errors import InputError, invalid, unknown
from amicus.tools.actions import custom
from amicus.tools.base import Tool, option_fields

_ALIKE = 0.75


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="amicus.tools")}


def tool_names() -> list[str]:
    """The installed tools, which any judge may be offered."""
    return sorted(_entry_points())


def is_built_in(tool: Tool) -> bool:
    """Whether the tool is one of Amicus's own, and so can be rebuilt from its name and options."""
    point = _entry_points().get(tool.card.name)
    return point is not None and type(tool) is point.load()


def find_tool(spec: str, options: Mapping[str, Mapping[str, Any]] | None = None) -> Tool:
    """The tool `name` or `name:model`, set up with its entry in `options`.

    A function under `@tool` is found by a name that no installed tool has. To replace one, give a judge the
    function itself.
    """
    name, _, model = (part.strip() for part in spec.partition(":"))
    if name not in (known := {*_entry_points(), *custom.registered}):
        raise InputError(f"{unknown('tool', name, known)}{_option_elsewhere(name)}")
    try:
        found: Any = _entry_points()[name].load() if name in _entry_points() else custom.registered[name]
    except Exception as error:
        raise InputError(f"The tool {name} cannot be loaded: {error!r}") from error
    chosen = {**(options or {}).get(name, {}), **({"model": model} if model else {})}
    configurable = isinstance(found, type) and dataclasses.is_dataclass(found)
    own = list(option_fields(found)) if configurable else []
    if extra := min(chosen.keys() - set(own), default=""):
        guess = "".join(f" Did you mean '{near}'?" for near in get_close_matches(extra, own, 1, _ALIKE))
        listed = f" Its options: {', '.join(own)}." * bool(own)
        raise InputError(
            f"The tool {name} has no option '{extra}'.{guess or _option_elsewhere(extra)}{listed}"
        )
    try:
        return as_tool(TypeAdapter(found).validate_python(chosen) if configurable else found)
    except ValidationError as error:
        raise invalid(f"The options of {name}", error) from error


def _option_elsewhere(word: str) -> str:
    """Says which built-in tools have an option of about this name, if any does."""
    owners: dict[str, list[str]] = {}
    for name, point in _entry_points().items():
        for option in option_fields(point.load()) if point.module.startswith("amicus.") else ():
            owners.setdefault(option, []).append(name)
    near = get_close_matches(word, owners, 1, _ALIKE)
    return "".join(f" '{option}' is an option of the tool {' or '.join(owners[option])}." for option in near)


def as_tool(thing: Any) -> Tool:
    thing = thing() if isinstance(thing, type) else thing
    if isinstance(thing, Tool):
        return thing
    if hasattr(thing, "ainvoke") and hasattr(thing, "description"):
        return custom.from_langchain(thing)
    if callable(thing):
        return custom.from_function(thing)
    raise InputError(f"{thing!r} is no tool. Give a tool's name, a function or a LangChain tool.")


def tools_in_file(path: Path) -> list[Tool]:
    """Runs a user's Python file, and returns the tools that it defines with `@tool`."""
    try:
        names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be run: {error!r}") from error
    if found := [value for value in names.values() if isinstance(value, custom.FunctionTool)]:
        return list(found)
    raise InputError(f"{path} has no function with @amicus.tool.")
