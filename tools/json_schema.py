"""Validates JSON data against a JSON Schema, and finds misspelt keywords in a schema."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

import jsonschema_rs

from amicus.tools.text.json_values import JsonPath

# The keywords that hold schemas: by name, or else as one schema or a list of them.
NAMED_SCHEMAS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
)
NESTED_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
# Keywords that are valid, and test nothing by themselves.
_PASSIVE = {
    *("$schema", "$id", "id", "$defs", "definitions", "$comment", "title", "description", "default"),
    *("examples", "then", "else", "minContains", "maxContains"),
}
_KEYWORDS = {
    *NAMED_SCHEMAS,
    *NESTED_SCHEMAS,
    *("$ref", "$dynamicRef", "type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems"),
    *("required", "dependentRequired", "minProperties", "maxProperties"),
} - _PASSIVE
_MIN_SIMILARITY = 0.85
# The formats that OpenAPI adds to the standard's, as schemas.
_OPENAPI: dict[str, dict[str, Any]] = {
    **{f"int{n}": {"minimum": -(2 ** (n - 1)), "maximum": 2 ** (n - 1) - 1} for n in (32, 64)},
    **{name: {} for name in ("float", "double", "password")},
}


class Violation(NamedTuple):
    """Where a value breaks a schema, and how."""

    path: JsonPath
    message: str


class Validator:
    """A compiled schema. It never fetches a `$ref`.

    Raises:
        ValueError: The schema is not valid, or `check_formats` is set and it has an unknown format.
    """

    def __init__(self, schema: dict[str, Any], check_formats: bool = False) -> None:
        schema, formats = _builtin(schema), {}
        for part in _subschemas(schema) if check_formats else ():
            if not isinstance(name := part.get("format"), str):
                continue
            if name in _OPENAPI:
                part["allOf"] = [*part.get("allOf", ()), _OPENAPI[part.pop("format")]]
            else:
                formats[name] = _format_validator(name).is_valid
        try:
            self._compiled = jsonschema_rs.validator_for(
                schema, formats=formats, validate_formats=check_formats, offline=True
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(str(error).partition("\n")[0]) from error

    def violations(self, value: object) -> Iterator[Violation]:
        """Each way in which the value breaks the schema."""
        for error in self._compiled.iter_errors(_builtin(value)):
            yield Violation(tuple(error.instance_path), error.message)


def schema_mistake(schema: dict[str, Any]) -> str:
    """Why a valid schema would not test what it seems to, or an empty string.

    JSON Schema ignores a keyword that it does not know, so a misspelt one lets everything through.
    """
    for part in _subschemas(schema):
        for word in sorted(map(str, part.keys() - _KEYWORDS - _PASSIVE)):
            camel = re.sub(r"_(\w)", lambda found: found[1].upper(), word)
            near = get_close_matches(camel, _KEYWORDS, 1, _MIN_SIMILARITY)
            if near and not word.startswith("x-"):
                return (
                    f"JSON Schema has no keyword '{word}', and would pass over it. Did you mean '{near[0]}'?"
                )
    if schema and not schema.keys() & _KEYWORDS:
        return (
            f"any JSON meets a schema that has only {', '.join(map(str, schema))}. "
            "Give the schema itself, as in {type: object, required: [name]}."
        )
    return ""


def _subschemas(schema: object) -> Iterator[dict[Any, Any]]:
    """The schema and all the schemas inside it."""
    if isinstance(schema, list):
        for entry in schema:
            yield from _subschemas(entry)
    elif isinstance(schema, dict):
        yield schema
        named = [list(schema[key].values()) for key in NAMED_SCHEMAS if isinstance(schema.get(key), dict)]
        yield from _subschemas([*named, *map(schema.get, NESTED_SCHEMAS)])


def _format_validator(name: str) -> jsonschema_rs.Draft202012Validator:
    """The latest draft's check of a format. An earlier draft would ignore formats such as `uuid`."""
    try:
        return jsonschema_rs.Draft202012Validator(
            {"format": name}, validate_formats=True, ignore_unknown_formats=False
        )
    except ValueError:
        raise ValueError(
            f"the schema's format '{name}' cannot be checked. Use one of JSON Schema's, such as date, "
            "date-time, email, uri or uuid, or put a `pattern` in its place"
        ) from None


def _builtin(value: Any) -> Any:
    """A copy in the types that the library takes: no subclass of float, and no lone surrogate."""
    match value:
        case dict():
            return {_builtin(str(key)): _builtin(entry) for key, entry in value.items()}
        case list() | tuple():
            return [_builtin(entry) for entry in value]
        case float():
            return float(value)
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value
