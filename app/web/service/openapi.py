"""The models of the service's responses, and its OpenAPI description, whose schemas pydantic generates."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

import amicus
from amicus.app.web.service.limits import ServiceLimits
from amicus.errors import counted
from amicus.item import Item
from amicus.verdict import Verdict

Json = dict[str, Any]


class Pending(BaseModel):
    """An item that is stored, and has no verdict yet."""

    id: str
    status: Literal["pending"]


class Health(BaseModel):
    """Whether the service accepts items, and how many have no verdict yet."""

    status: Literal["ok", "unavailable"]
    pending: int


class Problem(BaseModel):
    """Why the item at `index` in the request cannot be read."""

    index: int
    error: str


class Error(BaseModel):
    """Why a request failed. A 422 has `problems`, and a 503 lists the stored items in `accepted`."""

    error: str
    problems: list[Problem] = []
    accepted: list[Verdict | Pending] = []


_BODIES: dict[str, Any] = {
    "items": Item | list[Item],
    "verdict": Verdict,
    "verdicts": Verdict | list[Verdict],
    "pending": Pending,
    "partial": Verdict | Pending | list[Verdict | Pending],
    "health": Health,
    "error": Error,
}


@cache
def openapi_document(limits: ServiceLimits) -> Json:
    """Returns the OpenAPI 3.1 description of a service with these limits."""
    schemas, models = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(kind)) for name, kind in _BODIES.items()],
        ref_template="#/components/schemas/{model}",
    )

    def body(name: str, description: str) -> Json:
        schema = schemas[name, "validation"]
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    def wait(default: float) -> Json:
        schema = {"type": "number", "minimum": 0, "default": default}
        description = f"Seconds to wait, up to {limits.wait:g}."
        return {"name": "wait", "in": "query", "description": description, "schema": schema}

    retry = {"headers": {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}}
    errors = {
        "400": body("error", "The body is not JSON, or `wait` is not a number."),
        "401": body("error", "The token is missing or wrong."),
        "429": body("error", "The queue is full, or too many requests are open.") | retry,
        "503": body("error", "No item can be graded now. Those in `accepted` are stored.") | retry,
    }
    score = {
        "operationId": "score",
        "summary": "Grade an item, or a list of items. A list is accepted whole or not at all.",
        "parameters": [wait(limits.wait)],
        "requestBody": body("items", "Other usual names of the fields are read too.") | {"required": True},
        "responses": {
            "200": body("verdicts", "The verdict, or the verdicts in the list's order."),
            "202": body("partial", "Stored, but not all graded within the wait."),
            "408": body("error", "The body came too slowly."),
            "409": body("error", "An id belongs to an item with other content."),
            "413": body("error", f"Over {limits.body:,} bytes, or {counted(limits.items, 'item')}."),
            "422": body("error", "`problems` names each item that cannot be read."),
            **errors,
        },
    }
    verdict = {
        "operationId": "verdict",
        "summary": "The verdict of an item that was accepted.",
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}, wait(0)],
        "responses": {
            "200": body("verdict", "The verdict."),
            "202": body("pending", "Not graded yet."),
            "404": body("error", "The run has no such item."),
            **errors,
        },
    }
    health = {
        "operationId": "health",
        "summary": "Whether items are accepted.",
        "security": [],
        "responses": {"200": body("health", "They are."), "503": body("health", "Not now.")},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Amicus", "version": amicus.__version__},
        "security": [{"token": []}],
        "paths": {
            "/v1/score": {"post": score},
            "/v1/verdicts/{id}": {"get": verdict},
            "/healthz": {"get": health},
        },
        "components": {
            "schemas": models["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
