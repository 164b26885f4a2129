"""Runs a tool on an item. What a model worked out is kept on disk, by content."""

from pydantic import BaseModel

from amicus._cache import open_cache
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.tools.base import Tool, identity, models_of
from amicus.tools.custom import FunctionTool
from amicus.tools.runtime.precision import stamp


async def run_tool(tool: Tool, item: Item, arguments: BaseModel, cache: bool) -> Evidence:
    given = arguments.model_dump(mode="json", exclude_defaults=True)
    key = _key(tool, item, given) if cache and tool.card.uses_model else None
    if key and (kept := open_cache("tools").get(key)):
        return Evidence.model_validate_json(kept)
    evidence = await tool.measure(item, arguments)
    evidence = evidence.model_copy(update={"tool": tool.card.name, "arguments": given})
    if key:
        open_cache("tools").put(key, evidence.model_dump_json())
    return evidence


def _key(tool: Tool, item: Item, arguments: object) -> str:
    # Built-in tools never read an item's own fields, but a user's tool may.
    if not type(tool).__module__.startswith("amicus.tools") or isinstance(tool, FunctionTool):
        arguments = arguments, item.model_extra
    return digest(
        tool.card.name,
        identity(tool),
        [stamp(model) for model in models_of(tool)],
        item.fingerprint(),
        arguments,
    )
