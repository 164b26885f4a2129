"""The tools of MCP servers. The judge writes all their arguments, and they get nothing else of the item."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import BaseModel

from amicus.errors import InputError, needs_extra
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.options import option
from amicus.tools.actions.mcp.config import ServerConfig
from amicus.tools.actions.results import as_evidence
from amicus.tools.argument_schemas import arguments_from
from amicus.tools.base import Card, Tool

if TYPE_CHECKING:
    from mcp import types


class McpTool:
    """One tool of an MCP server. Its identity omits the server's address, so runs store no secret."""

    def __init__(self, address: ServerConfig, listed: "types.Tool", name: str) -> None:
        self._address, self._name = address, listed.name
        measures = address.scrubbed(" ".join((listed.description or listed.title or listed.name).split()))
        schema = listed.input_schema
        self.card = Card(
            name=re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64], measures=measures, reads=(), alone=()
        )
        self.arguments = arguments_from(schema)
        self.captured = digest(listed.name, measures, schema)

    async def measure(self, item: Item, arguments: BaseModel) -> Evidence:
        from amicus.tools.actions.mcp.sessions import session, submit

        call = session(self._address).call(self._name, arguments.model_dump(mode="json"))
        result = await asyncio.wrap_future(submit(call))
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        text = self._address.scrubbed(text)
        if result.is_error:
            raise RuntimeError(text or "the server gave no reason")
        return as_evidence(text or "It returned nothing.")


def _text(block: "types.ContentBlock") -> str:
    inner = getattr(block, "resource", block)
    return str(getattr(inner, "text", getattr(inner, "uri", f"[{block.type}, not shown]")))


def mcp_tools(addresses: Sequence[ServerConfig]) -> list[Tool]:
    """Lists the tools of these servers. A name that two servers use is prefixed with the server's name."""
    if not find_spec("mcp"):
        raise needs_extra(f"An MCP server in {option('tools')}", "mcp")
    from amicus.tools.actions.mcp.sessions import session, submit

    found = []
    for address, listing in [(address, submit(session(address).tools())) for address in addresses]:
        try:
            listed = listing.result()
        except RuntimeError as error:
            raise InputError(f"No tools could be listed: {error}") from None
        found += [(address, tool) for tool in listed]
    if not found:
        raise InputError(f"The MCP server {addresses[0].name} has no tools.")
    uses = Counter(tool.name for _, tool in found)
    return [
        McpTool(address, tool, tool.name if uses[tool.name] == 1 else f"{address.name}_{tool.name}")
        for address, tool in found
    ]
