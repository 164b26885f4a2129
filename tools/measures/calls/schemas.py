"""Validates tool calls against the schemas of the tools that the graded model was offered."""

from collections.abc import Iterator, Sequence
from typing import Any

from amicus.messages.model import json_or_text
from amicus.tools.json_schema import Validator
from amicus.tools.measures.calls.faults import CallFinding
from amicus.tools.measures.calls.records import ActualCall
from amicus.tools.text.json_values import brief, format_path, values_in

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def schema_violations(made: Sequence[ActualCall], offered: Sequence[dict[str, Any]]) -> Iterator[CallFinding]:
    """Reports calls that break their tool's schema. An invalid schema is one doubt for its tool."""
    schemas, unusable = schemas_of(offered), set()
    # A provider's own tool is offered by its type, and may be called by any name.
    knows_all = bool(schemas) and all(schemas)
    for call in made:
        name, arguments = call.call.name, call.call.arguments
        if knows_all and name not in schemas:
            yield call, call.finding(f"no tool named {brief(name)} was offered")
        elif isinstance(arguments, str) and arguments.lstrip().startswith('{"'):
            yield call, call.finding(f"the arguments of {name} are not valid JSON")
        elif schemas.get(name) and name not in unusable and not call.call.positional:
            try:
                if violation := _first_violation(arguments, schemas[name]):
                    yield call, call.finding(f"{name} breaks its schema at {violation}")
            except (ValueError, RecursionError):
                unusable.add(name)
                yield call, call.finding(f"the schema of {name} cannot be applied", doubt=True)


def schemas_of(offered: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each offered tool's schema, by its name. A provider's built-in tool has an empty name."""
    return dict(pair for tool in offered for pair in _definitions(tool))


def declares(schema: Any, names: Sequence[str]) -> bool:
    """Whether a tool's schema has a property of each name, at any depth, as `$ref` may put it anywhere."""
    declared = {path[-1] for path, _ in values_in(schema) if path[-2:-1] == ("properties",)}
    return all(name in declared or name == "*" or name.isdigit() for name in names)


def _definitions(tool: Any) -> list[tuple[str, Any]]:
    """Names and schemas, as OpenAI, Anthropic, Bedrock, Gemini and MCP write them."""
    match tool:
        case {"function": dict(inner)} | {"toolSpec": dict(inner)} | {"custom": dict(inner)}:
            return _definitions(inner)
        case {"functionDeclarations": list(several)} | {"function_declarations": list(several)}:
            return [pair for one in several for pair in _definitions(one)]
        case {"name": str(name), "inputSchema": {"json": schema}}:
            return [(name, _standard(json_or_text(schema)))]
        case {"name": str(name)}:
            return [(name, _standard(json_or_text(next(filter(None, map(tool.get, _SCHEMA_KEYS)), None))))]
    return [("", None)]


def _standard(node: Any) -> Any:
    """Converts a schema to standard JSON Schema: lower-case types, no `nullable`, no null keywords."""
    if not isinstance(node, dict):
        return node
    schema = {key: value for key, value in node.items() if value is not None or key == "const"}
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].lower()
    if isinstance(schema.get("properties"), dict):
        schema["properties"] = {k: _standard(v) for k, v in schema["properties"].items() if v is not None}
    if "items" in schema:
        schema["items"] = _standard(schema["items"])
    return {"if": {"type": "null"}, "else": schema} if schema.get("nullable") is True else schema


def _first_violation(arguments: object, schema: dict[str, Any]) -> str:
    found = next(Validator(schema).violations(arguments), None)
    return f"{format_path(found.path)}: {brief(found.message)}" if found else ""
