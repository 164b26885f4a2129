"""Who fills each parameter of a user's function: the item, the judge, or the output as a stand-in."""

import typing
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, create_model
from pydantic.fields import FieldInfo

from amicus.evidence import Evidence
from amicus.item import Item

FIELDS = ("output", "input", "context", "reference", "item")

_THE_OUTPUT = ("text", "answer", "response", "reply", "completion", "prediction", "summary", "output")
_REQUESTS = ("query", "code")


class Parameters:
    """`own` are the required ones that an item may have as fields of its own.

    A function that takes neither `output` nor `item` may mean the output by its first required text. That
    is the `stand_in`, which gets the output in a call without arguments. `alone` says so outright.
    """

    def __init__(self, fields: Mapping[str, FieldInfo], returns: object, alone: Collection[str] | None):
        self._fields = {name: field for name, field in fields.items() if name not in FIELDS}
        self.own = [name for name, field in self._fields.items() if field.is_required()]
        self.stand_in: str | None = None
        texts = [name for name in self.own if fields[name].annotation in (str, Any)]
        if texts and not {"output", "item"} & fields.keys():
            first = next(filter(_names_the_output, texts), texts[0])
            if _is_measured(first, returns) if alone is None else "output" in alone:
                self.stand_in = first
        self._models: dict[tuple[object, ...], type[BaseModel]] = {}

    def held(self, item: Item) -> dict[str, Any]:
        """The item's values. A blank cell in a table is none, where a value is required."""
        extra = (item.model_extra or {}).items()
        return {n: v for n, v in extra if n in self._fields and (n not in self.own or v not in (None, ""))}

    def for_any_item(self) -> type[BaseModel]:
        return self._model(required=(), held=())

    def for_item(self, item: Item, by_judge: bool) -> type[BaseModel]:
        held = tuple(filter(self.held(item).__contains__, self.own))
        spared = self.stand_in if not by_judge or _names_the_output(self.stand_in or "") else None
        return self._model(tuple(name for name in self.own if name not in (*held, spared)), held)

    def _model(self, required: tuple[str, ...], held: tuple[str, ...]) -> type[BaseModel]:
        if (required, held) not in self._models:
            fields: dict[str, Any] = {}
            for name, field in self._fields.items():
                if name in held:
                    continue
                kind = field.annotation if _has_schema(field.annotation) else Any
                default = {"default": None} if name in self.own and name not in required else {}
                said: dict[str, Any] = field.asdict()["attributes"] | default
                said |= {"alias": name, "validation_alias": name, "serialization_alias": name}
                if default and name == self.stand_in:
                    said["description"] = f"{field.description or ''} Default: the output.".strip()
                # Pydantic keeps some names for itself, such as `schema` and `_private`.
                is_free = not (hasattr(BaseModel, name) or name.startswith(("_", "model_")))
                fields[name if is_free else f"x_{name}"] = Annotated[kind, *field.metadata, Field(**said)]
            config = ConfigDict(serialize_by_alias=True, coerce_numbers_to_str=True)
            self._models[required, held] = create_model("Arguments", __config__=config, **fields)
        return self._models[required, held]

    def typed(self, name: str, value: object) -> object:
        """An item's value as the enum, model or dataclass that is asked for. Others stay as they are."""
        annotation: Any = self._fields[name].annotation
        return TypeAdapter(annotation).validate_python(value) if _is_built(annotation) else value


def _names_the_output(name: str) -> bool:
    return name.rpartition("_")[2] in _THE_OUTPUT and not name.startswith(_REQUESTS)


def _is_measured(name: str, returns: object) -> bool:
    """A function that scores a text measures it. One that answers in text or a list looks something up."""
    kinds = {typing.get_origin(kind) or kind for kind in _alternatives(returns)}
    if _names_the_output(name) or kinds & {int, float, bool, tuple, Evidence}:
        return True
    return not kinds & {str, list, Sequence} and name.rpartition("_")[2] not in _REQUESTS


def _alternatives(annotation: object) -> tuple[object, ...]:
    parts = typing.get_args(annotation)
    return parts if type(None) in parts else (annotation,)


def _is_built(annotation: object) -> bool:
    marks = ("__members__", "__pydantic_fields__", "__dataclass_fields__")
    return any(hasattr(annotation, m) for m in marks) or any(map(_is_built, typing.get_args(annotation)))


def _has_schema(annotation: Any) -> bool:
    try:
        TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return False
    return True
