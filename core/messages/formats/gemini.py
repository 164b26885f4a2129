"""Gemini's contents and the events of Google's ADK, in the REST API's spelling or the Python SDK's."""

from typing import Any

from pydantic.alias_generators import to_snake

from amicus.messages.formats import PartParser, SeveralAnswers
from amicus.messages.model import Image, Part, Text, Thinking, ToolCall, ToolResult


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the messages in a request, a response or an ADK session."""
    match fields := _fields(raw):
        case {"contents": [{"parts": _}, *_] as contents}:
            given = fields.get("system_instruction") or _fields(fields.get("config")).get(
                "system_instruction"
            )
            system = given.get("parts") if isinstance(given, dict) else given
            return [{"role": "system", "content": system}, *contents] if system else list(contents)
        case {"candidates": [{"content": dict()}, _, *_]}:
            raise SeveralAnswers(
                "holds several candidates; name one by its path, such as candidates.0.content"
            )
        case {"candidates": [{"content": dict(content)}]}:
            return [{"parts": [], **content, "role": "model"}]
        case {"events": [dict(first), *_] as events} if messages(first) is not None:
            return list(events)
    return None


def messages(raw: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Converts an ADK event. One that only changes state, or is a chunk of a stream, gives no message."""
    if "role" in raw or not raw.keys() & {"content", "author"}:
        return None
    match fields := _fields(raw):
        case {"content": {"parts": list()}, "partial": True}:
            return []
        case {"content": {"parts": list(parts)} as content} if content.get("role") or "author" in fields:
            role = content.get("role") or ("user" if fields["author"] == "user" else "model")
            return [{"role": role, "parts": parts}]
        case {"author": _, "invocation_id": _} | {"author": _, "actions": dict()}:
            error = fields.get("error_message") or fields.get("error_code")
            return [{"role": "system", "content": f"The run failed: {error}"}] if error else []
    return None


def message(raw: dict[str, Any]) -> dict[str, Any] | None:
    """Adds the role to a user's message, where Gemini lets it be left out."""
    match raw:
        case {"parts": [{"text": _}, *_]} if not raw.get("role") and raw.keys() <= {"parts", "role"}:
            return raw | {"role": "user"}
    return None


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one part of a content."""
    match fields := {} if "type" in raw else _fields(raw):
        case {"text": str(text)} if fields.keys() <= {
            "text",
            "thought",
            "thought_signature",
            "part_metadata",
        }:
            return Thinking(text) if fields.get("thought") else Text(text)
        case {"thought_signature": _} if fields.keys() <= {"thought", "thought_signature"}:
            return Thinking("")
        case {"executable_code": dict(code)}:
            return ToolCall.of("code_execution", {"code": code.get("code")}, code.get("id"))
        case {"code_execution_result": dict(result)}:
            error = result.get("outcome") not in (None, "OUTCOME_OK")
            return ToolResult.of(parts(result.get("output")), result.get("id"), "code_execution", error)
        case {"tool_call": dict(given)} if "tool_type" in (call := _fields(given)):
            return ToolCall.of(call.get("tool_name") or call["tool_type"], call.get("args"), call.get("id"))
        case {"tool_response": dict(given)} if "tool_type" in (result := _fields(given)):
            return ToolResult.of(parts(result.get("response")), result.get("id"))
        case {"function_call": {"name": name} as call}:
            return ToolCall.of(name, call.get("args"), call.get("id"))
        case {"function_response": {"name": name} as result}:
            response = result.get("response")
            failed = isinstance(response, dict) and response.get("error")
            return ToolResult.of(parts(response), result.get("id"), name, failed)
        case {"inline_data": dict(media)} | {"file_data": dict(media)}:
            media = _fields(media)
            if str(kind := media.get("mime_type")).startswith("image/"):
                return Image.of(kind, media["data"]) if "data" in media else Image(str(media.get("file_uri")))
    return None


def _fields(raw: object) -> dict[str, Any]:
    """Returns the fields in snake case, without the nulls that the SDK writes for unset ones."""
    entries = raw.items() if isinstance(raw, dict) else ()
    return {to_snake(key): value for key, value in entries if value is not None}
