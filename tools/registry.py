"""Finds tools by name. Built-in tools register as entry points, as plugins do."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import TypeAdapter, ValidationError

from amicus.errors import InputError, invalid, unknown
from amicus.tools.base import Tool


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="amicus.tools")}


def tool_names() -> list[str]:
    return sorted(_entry_points())


def find_tool(spec: str, options: Mapping[str, Mapping[str, Any]] | None = None) -> Tool:
    """The tool `name` or `name:model`, set up with its entry in `options`."""
    name, _, model = (part.strip() for part in spec.partition(":"))
    if name not in _entry_points():
        raise unknown("tool", name, tool_names())
    found = _entry_points()[name].load()
    chosen = {**(options or {}).get(name, {}), **({"model": model} if model else {})}
    if extra := set(chosen) - set(getattr(found, "__dataclass_fields__", ())):
        raise InputError(f"The tool {name} has no option '{min(extra)}'.")
    try:
        tool: Tool = TypeAdapter(found).validate_python(chosen)
    except ValidationError as error:
        raise invalid(f"The options of {name}", error) from error
    return tool
