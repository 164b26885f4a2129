"""Parses tool calls that an export lists in a column of their own, outside the messages."""

import re
from typing import Any

from amicus.eval_runs.datasets.cells import parse_literal
from amicus.field_types import plain_data
from amicus.messages.formats.chat import tool_call

# Other names for `tools_called`. They are less reliable: the column may hold a count, or repeat the messages.
OTHER_NAMES = ("tool_calls", "actual_tool_calls", "called_tools", "tools_used", "intermediate_steps")

_NAME = re.compile(r"[^\W\d][\w./:-]*")
_NONE = ("none", "na", "n/a", "null", "nan")


def listed_calls(given: object) -> list[Any]:
    """Converts a list or a cell to a message's `tool_calls`. An entry that is not a call is unchanged."""
    if isinstance(given, str) and (structure := parse_literal(given)) is not None:
        given = structure
    elif isinstance(given, str):
        names = [name.strip() for name in re.split(r"[,;\n]", given)]
        names = [name for name in names if name and name.lower() not in _NONE]
        given = names if all(map(_NAME.fullmatch, names)) else given
    data = plain_data(given) or []
    return [_call(entry) for entry in (data if isinstance(data, list) else [data])]


def are_calls(entries: list[Any]) -> bool:
    """Whether any of the entries is a tool call."""
    return any(map(tool_call, entries))


def _call(entry: object) -> object:
    match entry:
        case str() if _NAME.fullmatch(entry):
            return {"name": entry}
        case [dict(action), result] if isinstance(call := _call(action), dict) and tool_call(call):
            # LangChain's action, with its observation.
            return call | {"output": result}
        case {"lc": 1, "kwargs": dict(inner)}:
            return _call(inner)
        case {"tool": str(name), **rest} | {"tool_name": str(name), **rest} if "name" not in rest:
            return {"name": name, **{"input" if key == "tool_input" else key: v for key, v in rest.items()}}
    return entry
