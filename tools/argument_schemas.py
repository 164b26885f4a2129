"""Builds the compact, self-contained JSON Schema of a tool's arguments that a judge is sent."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, model_validator

from amicus.tools.json_schema import NAMED_SCHEMAS, NESTED_SCHEMAS, Validator

Schema = dict[str, Any]

_UNREAD = ("title", "$schema", "$id", "$defs", "definitions", "discriminator")


class SchemaArguments(BaseModel):
    """Arguments that are validated against a given JSON Schema, such as an MCP server's."""

    model_config = ConfigDict(extra="allow")
    written: ClassVar[Schema]

    @model_validator(mode="after")
    def _validate(self) -> Self:
        try:
            validator = Validator(self.written)
        except ValueError:
            # The schema is invalid, so the tool itself must check the call.
            return self
        if found := next(validator.violations(self.model_extra), None):
            raise ValueError(": ".join([*map(str, found.path), found.message]))
        return self


def arguments_from(schema: Mapping[str, Any]) -> type[BaseModel]:
    """An arguments model that validates against this JSON Schema."""
    return type("Arguments", (SchemaArguments,), {"written": dict(schema), "__module__": __name__})


def inline_references(schema: Schema) -> Schema:
    """The same schema without titles, and with its references written out."""
    return _Inliner(schema, terse=False).whole()


def parameters_of(arguments: type[BaseModel]) -> Schema:
    """The JSON Schema of an arguments model, as it is sent to the judge."""
    if issubclass(arguments, SchemaArguments):
        schema = inline_references(arguments.written)
    else:
        schema = _Inliner(arguments.model_json_schema(), terse=True).whole()
        schema.pop("description", None)
    return {"type": "object", "properties": {}} | schema


class _Inliner:
    """Inlines each `$ref`, which many providers do not follow. Only a recursive type keeps one.

    `terse` also drops defaults, and null from the types of optional properties.
    """

    def __init__(self, root: Schema, terse: bool) -> None:
        self._root, self._terse = root, terse
        self._unread = (*_UNREAD, "default") if terse else _UNREAD
        self._circular: list[str] = []

    def whole(self) -> Schema:
        schema: Schema = self._tidy(self._root, ())
        # The list may grow while it is read.
        shared = {f"d{n}": self._tidy(self._target(ref), (ref,)) for n, ref in enumerate(self._circular)}
        return schema | ({"$defs": shared} if shared else {})

    def _target(self, ref: str) -> Schema:
        found: Any = self._root if ref == "#" or ref.startswith("#/") else None
        for step in ref.split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def _tidy(self, node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self._tidy(entry, within) for entry in node]
        if not isinstance(node, dict):
            return node
        tidy = {key: value for key, value in node.items() if key not in self._unread}
        tidy |= {key: self._tidy(tidy[key], within) for key in NESTED_SCHEMAS if key in tidy}
        for key in NAMED_SCHEMAS:
            if isinstance(tidy.get(key), dict):
                tidy[key] = {name: self._tidy(entry, within) for name, entry in tidy[key].items()}
        if isinstance(tidy.get("enum"), list) and "" in tidy["enum"]:
            tidy = _in_words(tidy)
        if self._terse and "properties" in tidy:
            for name in tidy["properties"].keys() - tidy.get("required", ()):
                tidy["properties"][name] = _without_null(tidy["properties"][name])
        if not isinstance(ref := tidy.pop("$ref", None), str):
            return tidy
        if ref not in within:
            return self._tidy(self._target(ref), (*within, ref)) | tidy
        if ref not in self._circular:
            self._circular.append(ref)
        return tidy | {"$ref": f"#/$defs/d{self._circular.index(ref)}"}


def _in_words(schema: Schema) -> Schema:
    """Moves an enum into the description, because Gemini refuses an enum with an empty string."""
    choices = schema["enum"]
    listed = ", ".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    kind = {"type": "string"} if all(isinstance(choice, str) for choice in choices) else {}
    rest = {key: value for key, value in schema.items() if key != "enum"}
    return kind | rest | {"description": f"{schema.get('description', '')} One of: {listed}.".strip()}


def _without_null(schema: Schema) -> Schema:
    kinds = [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf"}
    return (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | rest if kinds else schema
