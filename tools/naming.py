"""What an entry of `tools` stands for.

Only what the user gives as `tools` comes here. A name in a rubric, a manifest or a fit goes to `find_tool`,
which runs no file and starts no server.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from amicus.errors import InputError
from amicus.options import option
from amicus.tools.actions import functions
from amicus.tools.actions.addresses import addresses_in
from amicus.tools.actions.find import Find
from amicus.tools.actions.served import served_tools
from amicus.tools.base import Tool
from amicus.tools.registry import as_tool, find_tool, tool_names, tools_in_file

# A comma in quotes belongs to a server's command.
_ENTRY = re.compile(r"""\s*mcp:(?:'[^']*'|"[^"]*"|[^,])*|[^,]+""")


def entries(wanted: str | Path | Sequence[object] | None) -> Sequence[object]:
    if isinstance(wanted, str):
        return [] if wanted.strip() == "none" else list(filter(None, map(str.strip, _ENTRY.findall(wanted))))
    return [wanted] if isinstance(wanted, Path) else wanted or ()


def tools_from(entry: object, options: Mapping[str, Mapping[str, Any]] | None) -> list[Tool]:
    if not isinstance(entry, str | Path):
        return [as_tool(entry)]
    text = str(entry)
    if addresses := addresses_in(text):
        return served_tools(addresses)
    if text.endswith(".py"):
        return tools_in_file(Path(text))
    # A folder that happens to be called `format` does not replace that tool.
    if isinstance(entry, Path) or text.partition(":")[0].strip() not in (
        *tool_names(),
        *functions.registered,
    ):
        if text and (folder := Path(text).expanduser()).is_dir():
            return [Find(folder)]
        if isinstance(entry, Path) or ("/" in text and ":" not in text):
            raise InputError(
                f"There is no folder {text}. A path in {option('tools')} is a folder, or a .py or .json file."
            )
    return [find_tool(text, options)]
