"""Runs a tool on an item with a timeout, and caches the results of tools that use a model."""

import asyncio

from pydantic import BaseModel

from amicus.disk_cache import open_cache
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.tools.base import Tool, fields_read, identity, models_of, own_fields
from amicus.tools.files.file_list import with_version
from amicus.tools.isolation import DaemonExecutor, catch_exits
from amicus.tools.models.precision import model_stamp
from amicus.tools.timeout import DEFAULT_TOOL_TIMEOUT, with_timeout
from amicus.tools.truncation import truncate_evidence


async def run_tool(
    tool: Tool, item: Item, arguments: BaseModel, cache: bool, seconds: float = DEFAULT_TOOL_TIMEOUT
) -> Evidence:
    """Runs a tool, or returns its cached result. A failure is raised as an `Exception` and not cached."""
    given = arguments.model_dump(mode="json", exclude_defaults=True)
    key = _key(tool, item, given) if cache and tool.card.uses_model else None
    if key and (kept := open_cache("tools").get(key)):
        return Evidence.model_validate_json(kept)
    evidence = await measure_with_timeout(seconds, tool, item, arguments)
    evidence = evidence.model_copy(update={"tool": tool.card.name, "arguments": given})
    if key:
        open_cache("tools").put(key, evidence.model_dump_json())
    return evidence


async def measure_with_timeout(seconds: float, tool: Tool, item: Item, arguments: BaseModel) -> Evidence:
    """The tool's result, in its own time limit or else in `seconds`, and cut to size."""
    if hasattr(tool, "measure_at_once") and (evidence := tool.measure_at_once(item, arguments)):
        return truncate_evidence(evidence)
    # A tool's own `asyncio.to_thread` must not hold up the exit either.
    asyncio.get_running_loop().set_default_executor(DaemonExecutor())
    return await with_timeout(tool.card.timeout or seconds, catch_exits(_measure(tool, item, arguments)))


async def _measure(tool: Tool, item: Item, arguments: BaseModel) -> Evidence:
    return truncate_evidence(await tool.measure(item, arguments))


def _key(tool: Tool, item: Item, arguments: object) -> str:
    read = own_fields(item, fields_read([tool]))
    return digest(
        tool.card.name,
        identity(tool),
        [model_stamp(model) for model in models_of(tool)],
        item.fingerprint(),
        (arguments, read) if read else arguments,
        *(file.version or with_version(file).version for file in item.attached),
    )
