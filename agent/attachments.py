"""What an item's files bring to the judge: their tools, an overview for the prompt, and more rounds."""

from collections.abc import Collection, Sequence

from amicus.errors import InputError, Unscorable
from amicus.event_loop import gather
from amicus.item import Item, Row
from amicus.rubric import Rubric
from amicus.tools.base import Tool
from amicus.tools.registry import find_tool

FILE_TOOLS = ("sql", "find", "read", "python", "shell")
_ROUNDS, _ROUNDS_WITH_FILES, _ROUNDS_WITH_A_FOLDER = 3, 8, 20


def file_tools(rubric: Rubric, taken: Collection[str]) -> list[Tool]:
    """Builds the tools that open files, with the rubric's options, except where a name is `taken`."""
    return [find_tool(name, rubric.tools) for name in FILE_TOOLS if name not in taken]


def can_open_files(row: Row, tool_names: Collection[str]) -> bool:
    """Whether the row has files, and any of these tools opens files."""
    return bool(row.attached) and any(name in tool_names for name in FILE_TOOLS)


def needs_other_source(tool: Tool, item: Item) -> bool:
    """Whether the tool compares the output with the prompt's texts, though the item's source is its files.

    Such a tool would find fault with every claim that comes from the files.
    """
    return "context" in tool.card.needs and not (item.has("context") or item.has("reference"))


def default_rounds(row: Row) -> int:
    """Returns the most rounds of tool calls for a row, if the user sets no `max_steps`."""
    if any(file.is_folder for file in row.attached):
        return _ROUNDS_WITH_A_FOLDER
    return _ROUNDS_WITH_FILES if row.attached else _ROUNDS


async def describe_files(items: Sequence[Item]) -> str:
    """Returns the overview of the files that these items share. Raises `Unscorable` if one is gone."""
    item = items[0]
    if not item.attached:
        return ""
    if len(items) > 1:
        # Of many tables, those that the output names are described first. That must not favour one output.
        item = item.model_copy(update={"output": "\n".join(sorted(each.output_text for each in items))})
    # Imported here, so that a run without files loads none of their readers.
    from amicus.tools.files.documents import describe_documents
    from amicus.tools.files.folders import describe_folders
    from amicus.tools.files.tables import describe_tables

    try:
        parts = await gather(
            describe(item) for describe in (describe_tables, describe_documents, describe_folders)
        )
    except (InputError, OSError) as error:
        raise Unscorable(f"its files cannot be opened: {error}") from error
    return "\n\n".join(filter(None, parts)) or ", ".join(file.name for file in item.attached)
