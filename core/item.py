"""The text under judgment, with what it was written from."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, field_validator

NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", "-", "–")


def digest(*parts: object) -> str:
    """A stable fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _text(value: object) -> object:
    """A number is a fine answer or id, though spreadsheets and JSON do not type it as text."""
    if isinstance(value, float) and value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _texts(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [text for text in map(_text, values) if text not in (None, "")]


def _number(value: object) -> object:
    """A label may be a number written as text, with a decimal point or comma, or a word for none."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).strip()
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text):
        return float(text.replace(",", "."))
    return None if text.lower() in NO_LABEL else text


Text = Annotated[str, BeforeValidator(_text)]
OptionalText = Annotated[str | None, BeforeValidator(_text)]
Texts = Annotated[str | list[str], BeforeValidator(_texts)]


def message_text(message: dict[str, Any]) -> str:
    """What a chat message says, with its tool calls written out."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(
            str(part.get("text", f"[{part.get('type', 'attachment')}]") if isinstance(part, dict) else part)
            for part in content
        )
    lines = [str(content)] if content else []
    for call in message.get("tool_calls") or []:
        function = call.get("function", call)
        arguments = function.get("arguments", function.get("args", {}))
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        lines.append(f"[calls {function.get('name')}({written})]")
    return "\n".join(lines)


class Row(BaseModel):
    """What an item and a pair have in common. Unknown fields are kept for the export."""

    model_config = ConfigDict(extra="allow", frozen=True)

    id: OptionalText = None
    input: str | list[dict[str, Any]] = ""
    context: Texts = []
    reference: Texts = []
    group: OptionalText = None

    @field_validator("input", mode="before")
    @classmethod
    def _text_or_messages(cls, value: object) -> object:
        value = _text(value)
        if value is None or isinstance(value, str):
            return value or ""
        if not isinstance(value, list) or not all(isinstance(m, dict) and "role" in m for m in value):
            raise ValueError("must be text, or a list of chat messages that each have a 'role'")
        for message in value:
            calls = message.get("tool_calls") or []
            if not all(isinstance(c, dict) and isinstance(c.get("function", c), dict) for c in calls):
                raise ValueError("has a message whose 'tool_calls' is not a list of calls")
        return value

    @field_validator("context", "reference", mode="before")
    @classmethod
    def _only_texts(cls, value: object) -> object:
        values = value if isinstance(value, list | tuple) else [value]
        if any(isinstance(part, dict | list) for part in values):
            raise ValueError("must be text or a list of texts")
        return value

    @property
    def input_text(self) -> str:
        if isinstance(self.input, str):
            return self.input
        return "\n".join(f"{message['role']}: {message_text(message)}" for message in self.input)

    @property
    def group_key(self) -> str:
        """Rows that share an input share a group. A row without either is a group of its own."""
        return self.group or digest(self.input or self.context or ["id", self.id])[:12]

    def texts(self, field: str) -> list[str]:
        """The texts in a field. A span's `index` counts into this list."""
        if field == "input":
            return [self.input_text] if self.input else []
        value = getattr(self, field)
        return list(value) if isinstance(value, list) else [value]

    def blind(self) -> Self:
        """The row as judges and tools may see it: without people's ratings or its author."""
        hidden = {"human", "ratings", "system", "system_a", "system_b"}
        return self.model_validate(self.model_dump(exclude=hidden, exclude_defaults=True))

    def fingerprint(self) -> str:
        """Changes when something that the judge reads changes, and not when labels are added."""
        read = {"input", "output", "output_a", "output_b", "outputs", "context", "reference", "signals"}
        return digest(self.model_dump(include=read, exclude_defaults=True))


class Item(Row):
    """One output to grade. Only `output` is required."""

    output: Text
    system: OptionalText = None
    signals: dict[str, FiniteFloat] = {}
    human: dict[str, FiniteFloat | str] = {}
    ratings: dict[str, list[FiniteFloat | None]] = {}

    @field_validator("signals", "human", "ratings", mode="before")
    @classmethod
    def _without_gaps(cls, value: object) -> object:
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise ValueError('must map names to values, such as {"coherence": 4}')
        numbers = {name: _number(entry) for name, entry in value.items()}
        return {name: entry for name, entry in numbers.items() if _text(entry) not in (None, "")}

    def labelled_as(self, criteria: Iterable[str]) -> "Item":
        """With its labels under the criteria's own spelling, where they differ in case or spacing."""
        if not (self.human or self.ratings):
            return self
        spelled = {_loosely(name): name for name in criteria}
        fields = {field: getattr(self, field) for field in ("human", "ratings") if getattr(self, field)}
        return self.model_copy(
            update={
                field: {spelled.get(_loosely(name), name): label for name, label in labels.items()}
                for field, labels in fields.items()
            }
        )


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
