"""Reads an item's actual and expected tool calls into records that can be compared."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from amicus.evidence import Finding
from amicus.field_types import plain_data
from amicus.item import Item
from amicus.messages.model import (
    Exchange,
    Message,
    Text,
    ToolCall,
    ToolResult,
    as_json,
    exchanges,
    json_or_text,
)
from amicus.messages.parser import read_messages
from amicus.messages.transcript import signature
from amicus.tools.text.json_values import JsonPath, brief, values_in
from amicus.tools.text.unicode import normalize_data

NAME_KEYS = ("name", "tool", "tool_name")
ARGUMENT_KEYS = (
    *("arguments", "args", "kwargs", "input_parameters", "inputParameters"),
    *("parameters", "input", "tool_input"),
)
_NOT_ARGUMENTS = ("output", "result", "metadata")
_PATTERN_SECONDS = 2


@dataclass(frozen=True)
class ExpectedCall:
    """A call that the run should make. If `arguments` is None, any arguments match."""

    name: str
    arguments: Any = None

    @cached_property
    def values(self) -> dict[JsonPath, Any]:
        return {} if self.arguments is None else dict(values_in(normalize_data(self.arguments)))

    def __str__(self) -> str:
        return self.name if self.arguments is None else brief(signature(ToolCall(self.name, self.arguments)))


@dataclass(frozen=True, eq=False)
class ActualCall:
    """A call of the run. `step` counts the output's messages from 1, as the judge sees them.

    Calls that were made in parallel have the same `batch`.
    """

    call: ToolCall
    step: int
    result: ToolResult | None
    failed: bool
    batch: int

    @cached_property
    def values(self) -> dict[JsonPath, Any]:
        arguments, positional = self.call.arguments, self.call.positional
        if len(positional) == 1 and not arguments["kwargs"]:
            # A function's only argument is often the object that the model wrote.
            arguments = positional[0]
        return dict(values_in(normalize_data(arguments)))

    @cached_property
    def text(self) -> str:
        return signature(self.call)

    def finding(self, note: str, doubt: bool = False) -> Finding:
        return Finding.at_step(self.step, note, self.text, doubt)


def calls_made(run: Item, failed: str) -> list[ActualCall]:
    """The output's calls. One failed if its result is marked as an error, or matches the pattern `failed`."""

    def is_failure(result: ToolResult) -> bool:
        return result.error or bool(failed and regex.search(failed, result.text, timeout=_PATTERN_SECONDS))

    before, messages = len(run.input_messages), run.messages
    found = [each for each in exchanges(messages) if each.step >= before]
    return [
        ActualCall(
            each.call,
            each.step - before + 1,
            each.result,
            bool(each.result and is_failure(each.result)),
            batch,
        )
        for each, batch in zip(found, _batches(found, messages), strict=True)
    ]


def _batches(found: Sequence[Exchange], messages: Sequence[Message]) -> Iterator[int]:
    """A number for each call, which it shares with those that were made in parallel with it."""
    parts = [(message.role, part) for message in messages for part in message.parts]
    places = {id(part): at for at, (_, part) in enumerate(parts)}
    spoke = [at for at, (role, part) in enumerate(parts) if role == "assistant" and isinstance(part, Text)]

    def are_parallel(first: Exchange, second: Exchange) -> bool:
        start, end = places[id(first.call)], places[id(second.call)]
        if any(role == "user" or isinstance(part, ToolResult) for role, part in parts[start:end]):
            return False
        # Calls with neither ids nor results, ahead of the answer, are a list of what was done in turn.
        is_listed = not first.call.id and max(spoke[-1:], default=0) > end
        return bool(first.result) or (first.step == second.step and not is_listed)

    batch = 0
    for at, each in enumerate(found):
        batch += not (at and are_parallel(found[at - 1], each))
        yield batch


def has_expectation(item: Item) -> bool:
    """Whether the item lists expected calls. An empty list expects no call; a blank cell is no list."""
    given = plain_data((item.model_extra or {}).get("expected_tools"))
    return (
        bool(given.strip()) and json_or_text(given) is not None
        if isinstance(given, str)
        else given is not None
    )


def calls_expected(item: Item) -> list[ExpectedCall]:
    """Parses the item's `expected_tools`. Raises `ValueError` for an entry that cannot be read."""
    given = json_or_text(plain_data((item.model_extra or {})["expected_tools"]))
    if isinstance(given, str):
        given = [name.strip() for name in re.split(r"[,;\n]", given) if name.strip()]
    return [call for entry in (given if isinstance(given, list) else [given]) for call in _expected(entry)]


def _expected(entry: object) -> list[ExpectedCall]:
    match json_or_text(entry):
        case str(name) if re.fullmatch(r"[\w./: -]+", name):
            return [ExpectedCall(name)]
        case dict(message) if {"role", "tool_calls"} & message.keys():
            parts = (part for said in read_messages([message], "assistant") or () for part in said.parts)
            return [ExpectedCall(part.name, part.arguments) for part in parts if isinstance(part, ToolCall)]
        case {"function": dict(inner)}:
            return _expected(inner)
        case dict(call) if name := next((call[k] for k in NAME_KEYS if isinstance(call.get(k), str)), ""):
            arguments = next((call[key] for key in ARGUMENT_KEYS if call.get(key) not in (None, "")), None)
            unread = [k for k, v in call.items() if v and isinstance(v, dict) and k not in _NOT_ARGUMENTS]
            if arguments is None and unread:
                raise ValueError(f"in expected_tools, put the arguments of {name} under 'arguments'")
            return [ExpectedCall(name, json_or_text(arguments))]
    raise ValueError(
        f"expected_tools has {brief(as_json(entry))}, which is neither a tool's name nor an object with one"
    )
