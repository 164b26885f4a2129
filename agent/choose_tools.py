"""Which tools a judge gets: those that the user names, or else those that suit the rubric."""

from collections.abc import Sequence

from amicus.agent.notices import log
from amicus.errors import InputError, needs_extra
from amicus.rubric import Rubric
from amicus.tools import Tool, find_tool

# For a rubric that names no tools.
GENERAL_TOOLS = ("nli", "overlap")


def choose_tools(wanted: str | Sequence[str | Tool] | None, rubric: Rubric | None = None) -> list[Tool]:
    options = rubric.tools if rubric else {}
    if wanted is None:
        suited = [find_tool(name, options) for name in (rubric and rubric.tool_names) or GENERAL_TOOLS]
        if missing := [tool.card.name for tool in suited if not tool.card.installed]:
            log.warning(
                "Going on without %s. %s", ", ".join(missing), needs_extra("A tool with a model", "local")
            )
        return [tool for tool in suited if tool.card.installed]
    if isinstance(wanted, str):
        wanted = [] if wanted.strip() == "none" else [name for name in wanted.split(",") if name.strip()]
    tools = [find_tool(entry, options) if isinstance(entry, str) else entry for entry in wanted]
    names = [tool.card.name for tool in tools]
    for tool in tools:
        if not tool.card.installed:
            raise needs_extra(f"The tool {tool.card.name}", "local")
        if names.count(tool.card.name) > 1:
            raise InputError(f"The tool {tool.card.name} is listed twice.")
    return tools
