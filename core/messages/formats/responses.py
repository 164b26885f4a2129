"""The items of OpenAI's Responses API."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Image, Part, Text, Thinking, ToolCall, ToolResult, as_json

# The built-in tools by their items' types. Each has the name under which a request offers it.
_TOOLS = {
    f"{name}_call": name
    for name in (
        "web_search",
        "file_search",
        "code_interpreter",
        "image_generation",
        "computer",
        "shell",
        "local_shell",
        "apply_patch",
        "tool_search",
    )
}
_OUTPUTS = {*(f"{kind}_output" for kind in _TOOLS), "tool_search_output"}
_ITEMS = {*_TOOLS, "message", "reasoning", "function_call", "custom_tool_call", "mcp_call", "mcp_list_tools"}


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the items in a request or a response."""
    match raw:
        case {"output": [{"type": str(kind)}, *_] as items} if kind in _ITEMS:
            return list(items)
        case {"object": "response", "output": list(items)}:
            return items
        case {"input": list() | str() as items} if raw.keys() & {"model", "instructions"}:
            system = [{"role": "system", "content": raw["instructions"]}] if raw.get("instructions") else []
            return system + ([{"role": "user", "content": items}] if isinstance(items, str) else items)
    return None


def message(raw: dict[str, Any]) -> dict[str, Any] | None:
    """Converts one input or output item."""
    match raw:
        case {"type": "function_call" | "custom_tool_call" | "mcp_call", "name": _}:
            call = raw | {"id": raw.get("call_id") or raw.get("id")}
            return {"role": "assistant", "tool_calls": [call]}
        case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
            return {"role": "tool", "tool_call_id": raw.get("call_id"), "content": output}
        case {"type": "reasoning", "summary": _}:
            return {"role": "assistant", "content": [raw]}
        case {"type": str(kind)} if kind in _TOOLS:
            return {"role": "assistant", "content": [raw]}
        case {"type": str(kind)} if kind in _OUTPUTS:
            content = raw.get("output", raw.get("tools"))
            return {"role": "tool", "tool_call_id": raw.get("call_id") or raw.get("id"), "content": content}
        case {"type": "mcp_list_tools"}:
            return {"role": "system", "content": as_json(raw)}
        case {"type": "compaction", "encrypted_content": _}:
            return {"role": "system", "content": "(Earlier turns were compacted.)"}
    return None


def part(raw: dict[str, Any], parts: PartParser) -> Part | list[Part] | None:
    """Parses a content part, a reasoning item or a built-in tool's call."""
    match raw:
        case {"type": str(kind)} if kind in _TOOLS:
            return _built_in(raw, parts)
        case {"type": "input_text" | "output_text" | "summary_text" | "reasoning_text", "text": str(text)}:
            return Text(text)
        case {"type": "input_image" | "computer_screenshot"}:
            return Image(str(raw.get("image_url") or raw.get("file_id")))
        case {"type": "reasoning", "summary": list(summary)}:
            pieces = [*parts(summary), *parts(raw.get("content"))]
            return Thinking("\n".join(piece.text for piece in pieces if isinstance(piece, Text)))
    return None


def _built_in(item: dict[str, Any], parts: PartParser) -> list[Part]:
    """The call of a built-in tool, and its result if the item holds one."""
    given = {key: value for key, value in item.items() if value is not None}
    arguments = next((given[key] for key in ("action", "operation", "arguments") if key in given), None)
    returned = given.get("results") or given.get("outputs") or given.get("error")
    if isinstance(arguments, dict):
        arguments = {key: value for key, value in arguments.items() if value is not None}
        # A web search lists what it found within its action.
        sources = arguments.pop("sources", None)
        returned = returned or sources
    else:
        keys = ("query", "queries", "code", "actions", "revised_prompt")
        arguments = {key: given[key] for key in keys if key in given} or arguments
    call = ToolCall.of(_TOOLS[item["type"]], arguments, given.get("call_id") or given.get("id"))
    found: list[Part] = [call]
    if (failed := given.get("status") == "failed") or returned:
        found.append(ToolResult.of(parts(returned), call.id, call.name, failed))
    if isinstance(given.get("result"), str):
        found.append(Image.of(f"image/{given.get('output_format', 'png')}", given["result"]))
    return found
