"""Decides where each argument of a user's function comes from: the item, the judge or the output."""

import re
import typing
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, create_model
from pydantic.fields import FieldInfo

from amicus.evidence import Evidence
from amicus.item import Item

FIELDS = ("output", "input", "context", "reference", "item")

_OUTPUT_NAME = re.compile(
    r"(?!query|code)(?:\w*_)?(?:text|answer|response|reply|completion|prediction|summary|output)"
)
_SCORE_TYPES = {int, float, bool, tuple, Evidence}


class Parameters:
    """A function's parameters other than the item's standard fields, and the judge's schema for them.

    Attributes:
        required: The names of those without a default.
        output: The one that gets the output in a call without arguments, if any.
    """

    def __init__(self, fields: Mapping[str, FieldInfo], returns: object, alone: Collection[str] | None):
        self._fields = {name: field for name, field in fields.items() if name not in FIELDS}
        self.required = [name for name, field in self._fields.items() if field.is_required()]
        self.output = _output_parameter(fields, returns, alone)
        self._models: dict[tuple[object, ...], type[BaseModel]] = {}

    def values_in(self, item: Item) -> dict[str, Any]:
        """The item's values for these parameters. A blank value does not fill a required one."""
        extra = (item.model_extra or {}).items()
        return {
            n: v for n, v in extra if n in self._fields and (n not in self.required or v not in (None, ""))
        }

    def for_any_item(self) -> type[BaseModel]:
        """The model of the arguments, with all of them optional."""
        return self._model(required=(), held=())

    def for_item(self, item: Item, by_judge: bool) -> type[BaseModel]:
        """The model of the arguments that this item does not fill."""
        held = tuple(filter(self.values_in(item).__contains__, self.required))
        spared = self.output if not by_judge or _OUTPUT_NAME.fullmatch(self.output or "") else None
        return self._model(tuple(name for name in self.required if name not in (*held, spared)), held)

    def _model(self, required: tuple[str, ...], held: tuple[str, ...]) -> type[BaseModel]:
        if (required, held) not in self._models:
            fields: dict[str, Any] = {}
            for name, field in self._fields.items():
                if name in held:
                    continue
                kind = field.annotation if _has_schema(field.annotation) else Any
                default = {"default": None} if name in self.required and name not in required else {}
                said: dict[str, Any] = field.asdict()["attributes"] | default
                said |= {"alias": name, "validation_alias": name, "serialization_alias": name}
                if default and name == self.output:
                    said["description"] = f"{field.description or ''} Default: the output.".strip()
                # Pydantic keeps some names for itself, such as `schema` and `_private`.
                is_free = not (hasattr(BaseModel, name) or name.startswith(("_", "model_")))
                fields[name if is_free else f"x_{name}"] = Annotated[kind, *field.metadata, Field(**said)]
            config = ConfigDict(serialize_by_alias=True, coerce_numbers_to_str=True)
            self._models[required, held] = create_model("Arguments", __config__=config, **fields)
        return self._models[required, held]

    def convert(self, name: str, value: object) -> object:
        """An item's value as the enum, model or dataclass that is asked for. Others stay as they are."""
        annotation: Any = self._fields[name].annotation
        return TypeAdapter(annotation).validate_python(value) if _is_built(annotation) else value


def _output_parameter(
    fields: Mapping[str, FieldInfo], returns: object, alone: Collection[str] | None
) -> str | None:
    """The required text parameter that is named for the output, or else the first, if a score is returned."""
    if {"output", "item"} & fields.keys() or (alone is not None and "output" not in alone):
        return None
    required = {name: field for name, field in fields.items() if field.is_required() and name not in FIELDS}
    texts = [name for name, field in required.items() if field.annotation in (str, Any)]
    parts = typing.get_args(returns)
    kinds = {typing.get_origin(kind) or kind for kind in (parts if type(None) in parts else [returns])}
    if named := list(filter(_OUTPUT_NAME.fullmatch, texts)):
        return named[0]
    return texts[0] if texts and (alone or kinds & _SCORE_TYPES) else None


def _is_built(annotation: object) -> bool:
    marks = ("__members__", "__pydantic_fields__", "__dataclass_fields__")
    return any(hasattr(annotation, m) for m in marks) or any(map(_is_built, typing.get_args(annotation)))


def _has_schema(annotation: Any) -> bool:
    try:
        TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return False
    return True
