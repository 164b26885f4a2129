"""Finds mistakes that make a valid JSON Schema accept more than its author meant."""

import re
from difflib import get_close_matches
from typing import Any

from amicus.tools.json_schema import NAMED_SCHEMAS, NESTED_SCHEMAS, subschemas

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


def schema_mistake(schema: dict[str, Any]) -> str:
    """Why a valid schema would not test what it seems to, or an empty string.

    JSON Schema ignores a keyword that it does not know, so a misspelt one lets everything through.
    """
    for part in subschemas(schema):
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
