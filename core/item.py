"""An item: one output to grade, with its input, context and reference."""

import hashlib
import json
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from amicus.field_types import (
    Input,
    OptionalText,
    Output,
    Passages,
    References,
    as_label,
    as_text,
    document_ids,
)
from amicus.item_files import ItemFile, Origin, RowFiles
from amicus.messages.model import Image, Message, Text, Thinking, ToolResult, as_json, every_part
from amicus.messages.parser import read_messages, text_message
from amicus.messages.transcript import body, transcript, turns

# The signals that a suite measures. Only checks read them, so that they cannot bias the judge.
MEASURED = ("latency", "cost")
# The fields that give each turn of a conversation its own value of another field.
BY_TURN = {"reference": "turn_references", "expected_tools": "turn_expected_tools"}
# The field that marks an item as one turn of a conversation, so that earlier turns count as its input.
ONE_TURN = "amicus_turn"


class Ending(StrEnum):
    """Why a conversation with a simulated user ended. An item has it in the field `ended`."""

    GOAL_MET = "goal_met"
    GAVE_UP = "gave_up"
    MAX_TURNS = "max_turns"
    APP_FAILED = "app_failed"
    SIMULATOR_FAILED = "simulator_failed"


_canonical_json = json.JSONEncoder(sort_keys=True, default=str).encode


def digest(*parts: object) -> str:
    """Returns a stable hash of JSON-like values."""
    return hashlib.sha256(_canonical_json(parts).encode()).hexdigest()[:32]


def _messages(value: str | list[dict[str, Any]], role: str) -> list[Message]:
    if isinstance(value, str):
        return [text_message(value, role)]
    return read_messages(value, role) or [text_message(as_json(value), role)]


class Row(BaseModel):
    """The fields that an item and a pair share. Unknown fields are kept, and appear in exports."""

    model_config = ConfigDict(extra="allow", frozen=True)

    id: OptionalText = None
    input: Input = ""
    context: Passages = Field(default_factory=list)
    reference: References = Field(default_factory=list)
    group: OptionalText = None

    _files: RowFiles = RowFiles()

    @model_validator(mode="before")
    @classmethod
    def _with_retrieved_ids(cls, given: Any) -> Any:
        """Fills `retrieved_ids` from the context's documents, whose ids are lost when they become text."""
        if isinstance(given, dict) and "relevant_ids" in given and given.get("retrieved_ids") in (None, ""):
            ids = document_ids(given.get("context"))
            return given if ids is None else given | {"retrieved_ids": ids}
        return given

    @property
    def input_messages(self) -> list[Message]:
        """The input as messages. Plain text is one message by the user."""
        return _messages(self.input, "user") if self.input else []

    @property
    def input_text(self) -> str:
        """The input as text: a conversation has a line for each turn, which begins with its role."""
        return self.input if isinstance(self.input, str) else transcript(self.input_messages)

    @property
    def offered_tools(self) -> list[dict[str, Any]]:
        """The definitions of the tools that the graded assistant could call, from the field `tools`."""
        tools = (self.model_extra or {}).get("tools")
        is_conversation = isinstance(self.input, list) or isinstance(getattr(self, "output", ""), list)
        return (
            tools
            if is_conversation and isinstance(tools, list) and all(isinstance(t, dict) for t in tools)
            else []
        )

    @property
    def ending(self) -> Ending | None:
        """Why the conversation ended, or None unless it was held with a simulated user."""
        own = self.model_extra or {}
        is_simulated = "goal" in own and "conversation_id" in own and own.get("ended") in list(Ending)
        return Ending(own["ended"]) if is_simulated else None

    @property
    def user_goal(self) -> str:
        """What the simulated user wanted, which the judge is shown and the app was not. Else empty."""
        return str((self.model_extra or {})["goal"]) if self.ending else ""

    @property
    def group_key(self) -> str:
        """The row's `group`, or else a hash of its input, of its context or, lacking both, of its id."""
        return self.group or digest(self.input or self.context or ["id", self.id])[:12]

    @property
    def attached(self) -> tuple[ItemFile, ...]:
        """The files and folders that tools may open. A judge attaches those in `files`, and its own."""
        return self._row_files.attached or ()

    @property
    def unchecked_files(self) -> object:
        """The field `files`, in any case, as it was written. None once its paths have been checked."""
        own = self.model_extra or {}
        name = "files" if "files" in own else next((n for n in own if n.strip().lower() == "files"), None)
        return own[name] if name and not self.has_checked_files else None

    @property
    def has_checked_files(self) -> bool:
        """Whether `attached` is final, even if it is empty."""
        return self._row_files.attached is not None

    @property
    def origin(self) -> Origin | None:
        """Where the row came from, or None if the user's own Python made it."""
        return self._row_files.origin

    def with_attached(self, files: Iterable[ItemFile], origin: Origin | None = None) -> Self:
        """Returns a copy whose tools may open these files and no others. By default it keeps its origin."""
        return self._with_files(RowFiles(origin or self.origin, tuple(files)))

    def with_origin(self, origin: Origin | None) -> Self:
        """Returns a copy that came from `origin`, and whose `files` are yet to be checked."""
        return self._with_files(RowFiles(origin))

    def with_files_of(self, row: "Row") -> Self:
        """Returns a copy with the origin and the attached files of the row that this one was made from."""
        return self._with_files(row._row_files)

    @property
    def _row_files(self) -> RowFiles:
        """Reads `_files` without pydantic's `__getattr__`, which takes twenty times as long."""
        files: RowFiles = (self.__pydantic_private__ or {})["_files"]
        return files

    def _with_files(self, files: RowFiles) -> Self:
        copy = self.model_copy()
        copy._files = files
        return copy

    def texts(self, field: str) -> list[str]:
        """The texts in a field. A span's `index` counts into this list."""
        if field == "input":
            return [self.input_text] if self.input else []
        value = getattr(self, field)
        return list(value) if isinstance(value, list) else [value]

    def sides(self) -> "dict[str, Item]":
        """Each of the row's outputs as an item of its own, by its name in the row."""
        raise NotImplementedError

    def blind(self) -> Self:
        """Returns the row as judges and tools may see it, without human labels or system names."""
        hidden = {"human", "ratings", "system", "system_a", "system_b"}
        copy = self.model_validate(self.model_dump(exclude=hidden, exclude_defaults=True))
        copy._files = self._row_files
        return copy

    def fingerprint(self) -> str:
        """Returns a hash of the fields that the judge reads. Adding labels does not change it."""
        read = {"input", "output", "output_a", "output_b", "outputs", "context", "reference", "signals"}
        read |= {*BY_TURN.values(), *["tools"] * bool(self.offered_tools), *["goal"] * bool(self.ending)}
        return digest(self.model_dump(include=read, exclude_defaults=True))


class Item(Row):
    """One output to grade. Only `output` is required.

    `input` and `output` are each text, or messages in any format that Amicus reads. Any other structure is
    converted to JSON text. `context` and `reference` take texts or documents.
    """

    output: Output
    system: OptionalText = None
    signals: dict[str, FiniteFloat] = Field(default_factory=dict)
    human: dict[str, FiniteFloat | str] = Field(default_factory=dict)
    ratings: dict[str, list[FiniteFloat | None]] = Field(default_factory=dict)

    @field_validator("signals", "human", "ratings", mode="before")
    @classmethod
    def _drop_empty_values(cls, value: object) -> object:
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise ValueError('must map names to values, such as {"coherence": 4}')
        numbers = {name: as_label(entry) for name, entry in value.items()}
        return {name: entry for name, entry in numbers.items() if as_text(entry) not in (None, "")}

    @property
    def output_messages(self) -> list[Message]:
        """The output as messages. Plain text is one message by the assistant."""
        return _messages(self.output, "assistant")

    @property
    def messages(self) -> list[Message]:
        """The whole conversation: the input, then the output."""
        return self.input_messages + self.output_messages

    @property
    def output_text(self) -> str:
        """The final answer, which is what tools measure: the assistant's last text, without thinking."""
        if isinstance(self.output, str) and "<" not in self.output:
            return self.output
        texts = (message.text for message in reversed(self.output_messages) if message.role == "assistant")
        return next(filter(None, texts), "")

    @property
    def earlier_texts(self) -> dict[int, str]:
        """The assistant's texts before its final answer, by the index of their message in `steps`."""
        if isinstance(self.output, str):
            return {}
        messages = enumerate(self.output_messages)
        texts_by_index = [(at, m.text) for at, m in messages if m.role == "assistant" and m.text]
        return dict(texts_by_index[:-1])

    @property
    def trial(self) -> tuple[str, str] | None:
        """The `row_id` and the `repeat` of the suite call that produced this item, or None."""
        own = self.model_extra or {}
        return (str(own["row_id"]), str(own["repeat"])) if own.keys() >= {"row_id", "repeat"} else None

    @property
    def failure(self) -> str:
        """Why the app gave no output, from the field `target_error`. Empty if it gave one."""
        return "" if self.output else str((self.model_extra or {}).get("target_error") or "")

    @property
    def images(self) -> list[Image]:
        """The distinct images of the input and the output, in order."""
        return list(dict.fromkeys(part for part in every_part(self.messages) if isinstance(part, Image)))

    def texts(self, field: str) -> list[str]:
        """The texts in `field`, which may be `steps` (an output's messages, if several) or `thinking`."""
        if field == "output":
            return [self.output_text]
        if field == "steps":
            steps = turns(self.messages, len(self.input_messages)) if isinstance(self.output, list) else []
            return list(map(str, steps))
        if field == "thinking":
            return [p.text for p in every_part(self.output_messages) if isinstance(p, Thinking) and p.text]
        return super().texts(field)

    def sides(self) -> "dict[str, Item]":
        """This item as its only side, whose name is empty."""
        return {"": self}

    def has(self, field: str) -> bool:
        """Whether a field has content. Tool results in the conversation count as context."""
        if field == "context" and any(isinstance(part, ToolResult) for part in every_part(self.messages)):
            return True
        if field == "files":
            return bool(self.attached)
        if field in ("input", "context", "reference"):
            return any(text.strip() for text in self.texts(field))
        return getattr(self, field, None) not in (None, "", [])

    def shown(self, thinking: bool = False) -> "Item":
        """Returns a copy whose input and output are the text that a judge reads."""
        before, written = self.input_messages, self.output_messages
        is_only_text = all(isinstance(part, Text | Thinking) for part in written[0].parts)
        if len(written) == 1 and written[0].role == "assistant" and is_only_text:
            output = body(written[0], thinking)
        else:
            output = transcript(before + written, len(before), numbered=len(written) > 1, thinking=thinking)
        prompt = self.input if isinstance(self.input, str) else transcript(before, thinking=thinking)
        if tools := self.offered_tools:
            prompt = f"[the tools that the assistant could call] {as_json(tools)}\n{prompt}"
        if goal := self.user_goal:
            prompt = f"[the user's goal, which the assistant was not shown] {as_json(goal)}\n{prompt}"
        return self.model_copy(update={"input": prompt, "output": output})

    def as_run(self) -> "Item":
        """Returns a copy whose output starts at the assistant's first message, and not at its last."""
        messages = self.messages
        first = next((at for at, message in enumerate(messages) if message.role == "assistant"), None)
        # A log may end with a tool's result or the user's goodbye, after that last message.
        by_assistant = sum(message.role == "assistant" for message in self.output_messages)
        if first is None or first >= len(self.input_messages) or by_assistant > 1 or self.has(ONE_TURN):
            return self
        return self.split(first, len(messages))

    def split(self, start: int, end: int) -> "Item":
        """Returns a copy with `messages[start:end]` as the output, and the messages before as the input."""
        written = [message.written() for message in self.messages[:end]]
        return self.model_copy(update={"input": written[:start] or "", "output": written[start:]})

    def with_output_text(self, text: str) -> "Item":
        """Returns a copy with another final answer, and the same steps before it."""
        if isinstance(self.output, str):
            return self.model_copy(update={"output": text})
        messages = self.output_messages
        by_assistant = [
            at for at, message in enumerate(messages) if message.role == "assistant" and message.text
        ]
        at = by_assistant[-1] if by_assistant else len(messages)
        rest = [part for part in messages[at].parts if not isinstance(part, Text)] if by_assistant else []
        messages[at : at + 1] = [Message("assistant", [Text(text), *rest])]
        return self.model_copy(update={"output": [message.written() for message in messages]})

    def labelled_as(self, criteria: Iterable[str]) -> "Item":
        """Returns a copy whose labels are renamed to the criteria that they match but for case or spacing."""
        if not (self.human or self.ratings):
            return self
        spelled = {_normalise_name(name): name for name in criteria}
        fields = {field: getattr(self, field) for field in ("human", "ratings") if getattr(self, field)}
        return self.model_copy(
            update={
                field: {spelled.get(_normalise_name(name), name): label for name, label in labels.items()}
                for field, labels in fields.items()
            }
        )


def _normalise_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
