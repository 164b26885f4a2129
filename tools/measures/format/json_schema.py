"""JSON Schema as `format` applies it: with formats, exact multiples and normalised strings."""

import math
import re
from collections.abc import Iterator
from difflib import get_close_matches
from fractions import Fraction
from functools import cache
from typing import Any

from amicus.field_types import as_written
from amicus.tools.text.unicode import find_pattern, normalize_data

# These are valid, and test nothing by themselves.
_OTHERS = {"$schema", "$id", "id", "$defs", "definitions", "$comment", "title", "description", "default"}
_OTHERS |= {"examples", "then", "else", "minContains", "maxContains"}
_ALIKE = 0.85
# What OpenAPI adds to the standard's formats, as schemas.
_OPENAPI: dict[str, dict[str, Any]] = {
    **{f"int{n}": {"minimum": -(2 ** (n - 1)), "maximum": 2 ** (n - 1) - 1} for n in (32, 64)},
    **{name: {} for name in ("float", "double", "password")},
}


def check_schema(schema: dict[str, Any]) -> None:
    """Raises `ValueError` if the schema is not valid, or has a format that cannot be checked."""
    import jsonschema

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(str(error).partition("\n")[0]) from error
    for part in _parts(schema):
        if "format" in part and part["format"] not in _OPENAPI:
            _format_checker(part["format"])


def schema_errors(schema: dict[str, Any], value: object) -> Iterator[Any]:
    """jsonschema's errors for a value."""
    from jsonschema import validators
    from referencing import Registry

    keywords = {
        "format": _format,
        "multipleOf": _multiple,
        "pattern": _pattern,
        "enum": _enum,
        "const": _const,
    }
    draft = validators.validator_for(schema)
    ours = validators.extend(draft, {name: keywords[name] for name in keywords.keys() & draft.VALIDATORS})
    # A `$ref` that led back to `$schema` would switch to the draft's own keywords.
    rest = {name: part for name, part in schema.items() if name != "$schema"}
    # An empty registry keeps a `$ref` from fetching anything.
    yield from ours(rest, registry=Registry()).iter_errors(value)


@cache
def _format_checker(name: str) -> Any:
    """jsonschema's own checkers need a package for each format, and take "@" for an email address."""
    import jsonschema_rs

    try:
        return jsonschema_rs.Draft202012Validator(
            {"format": name}, validate_formats=True, ignore_unknown_formats=False
        )
    except ValueError:
        raise ValueError(
            f"the schema's format '{name}' cannot be checked. Use one of JSON Schema's, such as date, "
            "date-time, email, uri or uuid, or put a `pattern` in its place"
        ) from None


def _unless(holds: object, message: str) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if not holds:
        yield ValidationError(message)


def _format(validator: Any, name: str, value: object, _schema: object) -> Iterator[Exception]:
    if name in _OPENAPI:
        yield from validator.descend(value, _OPENAPI[name])
    elif isinstance(value, str):
        # A lone surrogate is in no format, and the checker takes only valid Unicode.
        is_valid = not re.search("[\ud800-\udfff]", value) and _format_checker(name).is_valid(value)
        yield from _unless(is_valid, f"{value!r} is not a valid {name}")


def _multiple(validator: Any, step: float, value: Any, _schema: object) -> Iterator[Exception]:
    if validator.is_type(value, "number"):
        written = str(as_written(value))
        if isinstance(value, float) and (math.isinf(value) or re.search(r"[eE][-+]?0*[1-9]\d{3}", written)):
            raise ValueError(f"{written[:40]} is out of the range in which `multipleOf` can be checked")
        yield from _unless(
            not Fraction(written) % Fraction(str(step)), f"{written} is not a multiple of {step}"
        )


def _pattern(_validator: Any, pattern: str, value: object, _schema: object) -> Iterator[Exception]:
    if isinstance(value, str):
        yield from _unless(next(find_pattern(pattern, value), None), f"{value!r} does not match {pattern!r}")


def _enum(validator: Any, allowed: list[Any], value: object, schema: object) -> Iterator[Exception]:
    from jsonschema import Draft202012Validator

    errors = Draft202012Validator.VALIDATORS["enum"](
        validator, normalize_data(allowed), normalize_data(value), schema
    )
    yield from _unless(not list(errors), f"{value!r} is not one of {allowed!r}")


def _const(validator: Any, wanted: object, value: object, schema: object) -> Iterator[Exception]:
    yield from _unless(not list(_enum(validator, [wanted], value, schema)), f"{wanted!r} was expected")


def schema_mistake(schema: dict[str, Any]) -> str:
    """Why a valid schema would not test what it seems to. Empty if it would. Extensions are let be.

    JSON Schema passes over a keyword that it does not know, so a misspelt one lets everything through.
    """
    import jsonschema

    keywords = {*jsonschema.Draft7Validator.VALIDATORS, *jsonschema.Draft202012Validator.VALIDATORS}
    for part in _parts(schema):
        for word in sorted(map(str, part.keys() - keywords - _OTHERS)):
            camel = re.sub(r"_(\w)", lambda found: found[1].upper(), word)
            if not word.startswith("x-") and (near := get_close_matches(camel, keywords, 1, _ALIKE)):
                return (
                    f"JSON Schema has no keyword '{word}', and would pass over it. Did you mean '{near[0]}'?"
                )
    if schema and not schema.keys() & keywords:
        return (
            f"any JSON meets a schema that has only {', '.join(map(str, schema))}. "
            "Give the schema itself, as in {type: object, required: [name]}."
        )
    return ""


def _parts(schema: dict[str, Any]) -> Iterator[dict[Any, Any]]:
    """The schema and all the schemas inside it."""
    from referencing.jsonschema import DRAFT202012, specification_with

    draft = specification_with(schema.get("$schema", ""), default=DRAFT202012)
    waiting: list[Any] = [schema]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            yield part
            waiting += draft.subresources_of(part)
