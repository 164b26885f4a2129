"""Which tools a judge gets: those that the user names, or else those that suit the rubric."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from amicus.criterion import Criterion
from amicus.errors import InputError, needs_extra
from amicus.options import option
from amicus.rubric import Rubric
from amicus.tools.actions import custom
from amicus.tools.actions.mcp import mcp_tools
from amicus.tools.actions.mcp.config import servers_in
from amicus.tools.base import Card, Tool
from amicus.tools.registry import as_tool, find_tool, is_built_in, tool_names, tools_in_file

# A comma in quotes belongs to a server's command.
_ENTRY = re.compile(r"""\s*mcp:(?:'[^']*'|"[^"]*"|[^,])*|[^,]+""")


def tool_entries(wanted: str | Path | Sequence[object] | None) -> Sequence[object]:
    if isinstance(wanted, str):
        return [] if wanted.strip() == "none" else list(filter(None, map(str.strip, _ENTRY.findall(wanted))))
    return [wanted] if isinstance(wanted, Path) else wanted or ()


def tools_from(entry: object, options: Mapping[str, Mapping[str, Any]] | None) -> list[Tool]:
    if not isinstance(entry, str | Path):
        return [as_tool(entry)]
    text = str(entry)
    if addresses := servers_in(text):
        return mcp_tools(addresses)
    if text.endswith(".py"):
        return tools_in_file(Path(text))
    # A folder that happens to be called `format` does not replace that tool.
    if isinstance(entry, Path) or text.partition(":")[0].strip() not in (
        *tool_names(),
        *custom.registered,
    ):
        if text and (folder := Path(text).expanduser()).is_dir():
            return _document_tools(folder)
        if isinstance(entry, Path) or ("/" in text and ":" not in text):
            raise InputError(
                f"There is no folder {text}. A path in {option('tools')} is a folder, or a .py or .json file."
            )
    return [find_tool(text, options)]


def _document_tools(folder: Path) -> list[Tool]:
    # The parsers and the search index are slow to import, and most runs have no documents.
    from amicus.tools.actions.document_tool import DocumentFolder
    from amicus.tools.actions.find import Find
    from amicus.tools.actions.read import Read

    documents = DocumentFolder.of(folder)
    return [Find(documents), Read(documents)]


log = logging.getLogger("amicus")

# For a rubric that names no tools, beside those whose topics its criteria mention.
_GENERAL = ("python", "nli")


def informs(card: Card, criterion: Criterion) -> bool:
    """Whether a tool is relevant to a criterion: by the criterion's list of tools, or else by its topics."""
    if criterion.tools:
        return card.name in (spec.partition(":")[0] for spec in criterion.tools)
    text = f"{criterion.name} {criterion.definition}".replace("_", " ")
    return any(re.search(rf"\b{topic}", text, re.IGNORECASE) for topic in card.topics)


def choose_tools(wanted: str | Path | Sequence[object] | None, rubric: Rubric | None = None) -> list[Tool]:
    if wanted is None and rubric:
        return _suited(rubric)
    tools = [
        tool for entry in tool_entries(wanted) for tool in tools_from(entry, rubric.tools if rubric else None)
    ]
    if any(tool.card.name == "read" and not is_built_in(tool) for tool in tools):
        # The user's own takes the place of the one that a folder brings.
        tools = [tool for tool in tools if tool.card.name != "read" or not is_built_in(tool)]
    names = [tool.card.name for tool in tools]
    for tool in tools:
        if not tool.card.installed:
            raise needs_extra(f"The tool {tool.card.name}", "local")
        if names.count(tool.card.name) > 1:
            raise InputError(f"The tool {tool.card.name} is listed twice.")
    return tools


def _suited(rubric: Rubric) -> list[Tool]:
    tools = [find_tool(name, rubric.tools) for name in rubric.tool_names]
    if not (tools or any(criterion.tools for criterion in rubric.criteria)):
        tools = [
            tool
            for tool in every_tool()
            # An item's files bring the tools that need them.
            if not tool.card.needs_files
            and (tool.card.name in _GENERAL or any(informs(tool.card, c) for c in rubric.criteria))
        ]
    if missing := [tool.card.name for tool in tools if not tool.card.installed]:
        log.warning(
            "Going on without %s. %s", ", ".join(missing), needs_extra("A tool with a model", "local")
        )
    return list({tool.card.name: tool for tool in reversed(tools) if tool.card.installed}.values())[::-1]


def every_tool() -> list[Tool]:
    """Builds all installed tools. A plugin that fails to load is reported and skipped."""
    tools = []
    for name in tool_names():
        try:
            tools.append(find_tool(name))
        except InputError as error:
            log.warning("%s", error)
    return tools
