"""The service's OpenAPI description. The schemas of items and verdicts come from their models."""

from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

import amicus
from amicus.app.web.service.limits import ServiceLimits
from amicus.item import Item
from amicus.verdict import Verdict

Schema = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_TEXT, _COUNT = {"type": "string"}, {"type": "integer"}


def _named(name: str) -> Schema:
    return {"$ref": _SCHEMAS + name}


def _list(schema: Schema) -> Schema:
    return {"type": "array", "items": schema}


def _one_or_list(schema: Schema) -> Schema:
    return {"anyOf": [schema, _list(schema)]}


def _object(required: Schema, **optional: Schema) -> Schema:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _error(description: str, retry: bool = False) -> Schema:
    headers = {"headers": {"Retry-After": {"description": "Seconds.", "schema": _COUNT}}} if retry else {}
    return _json(description, _named("Error")) | headers


def _wait(default: float, most: float) -> Schema:
    schema = {"type": "number", "minimum": 0, "default": default}
    return {
        "name": "wait",
        "in": "query",
        "description": f"Seconds to wait, up to {most:g}.",
        "schema": schema,
    }


@cache
def describe(bounds: ServiceLimits) -> Schema:
    """An OpenAPI 3.1 document."""
    _, models = models_json_schema(
        [(Item, "validation"), (Verdict, "validation")], ref_template=_SCHEMAS + "{model}"
    )
    verdict, pending = _named("Verdict"), _named("Pending")
    either = {"anyOf": [verdict, pending]}
    schemas = models["$defs"] | {
        "Pending": _object({"id": _TEXT, "status": {"const": "pending"}}),
        "Health": _object({"status": {"enum": ["ok", "unavailable"]}, "pending": _COUNT}),
        "Error": _object(
            {"error": _TEXT},
            problems=_list(_object({"index": _COUNT, "error": _TEXT})),
            accepted=_list(either),
        ),
    }
    refusals = {
        "400": _error("The body is not JSON, or `wait` is not a number."),
        "401": _error("The token is missing or wrong."),
        "429": _error("The queue is full, or too many requests are open.", retry=True),
        "503": _error("No item can be graded now. Those in `accepted` are stored.", retry=True),
    }
    score = {
        "operationId": "score",
        "summary": "Grade an item, or a list of items. A list is accepted whole or not at all.",
        "parameters": [_wait(bounds.wait, bounds.wait)],
        "requestBody": _json("Other usual names of the fields are read too.", _one_or_list(_named("Item")))
        | {"required": True},
        "responses": refusals
        | {
            "200": _json("The verdict, or the verdicts in the list's order.", _one_or_list(verdict)),
            "202": _json("Stored, but not all graded within the wait.", _one_or_list(either)),
            "408": _error("The body came too slowly."),
            "409": _error("An id belongs to an item with other content."),
            "413": _error(f"Over {bounds.body:,} bytes, or {bounds.items:,} items."),
            "422": _error("`problems` names each item that cannot be read."),
        },
    }
    fetch = {
        "operationId": "verdict",
        "summary": "The verdict of an item that was accepted.",
        "parameters": [
            {"name": "id", "in": "path", "required": True, "schema": _TEXT},
            _wait(0, bounds.wait),
        ],
        "responses": refusals
        | {
            "200": _json("The verdict.", verdict),
            "202": _json("Not graded yet.", pending),
            "404": _error("The run has no such item."),
        },
    }
    health = {
        "operationId": "health",
        "summary": "Whether items are taken.",
        "security": [],
        "responses": {
            "200": _json("They are.", _named("Health")),
            "503": _json("Not now.", _named("Health")),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Amicus", "version": amicus.__version__},
        "security": [{"token": []}],
        "paths": {
            "/v1/score": {"post": score},
            "/v1/verdicts/{id}": {"get": fetch},
            "/healthz": {"get": health},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
