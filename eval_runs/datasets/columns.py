"""Flattens a record into columns, including those that exports nest in `inputs`, `outputs` and the like."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.field_names import FIELD_OF, normalise_name
from amicus.eval_runs.datasets.images import holds_images
from amicus.eval_runs.datasets.langfuse import is_export, unquoted
from amicus.eval_runs.datasets.spans import split_span
from amicus.field_types import as_messages
from amicus.messages.formats import SeveralAnswers
from amicus.messages.parser import read_messages

# These always wrap their fields. `input` and `output` may be a structured prompt or answer in themselves.
_WRAPPERS = {"inputs": "input", "request": "input", "outputs": "output", "reference_outputs": "reference"}
_FIELD_OF_CONTAINER = _WRAPPERS | {"input": "input", "output": "output", "response": "output"}
_VALUE_KEYS = ("output", "answer", "result", "text", "content", "output_text")
_CONVERSATIONS: tuple[str, ...] = (
    "conversations",
    "conversation",
    "contents",
    "turns",
    "chat",
    "dialogue",
    "trajectory",
)
_CONVERSATIONS += ("events", "all_messages")
_ENVELOPE_KEYS = {"messages", "system", "contents", "system_instruction", "config", "input", "instructions"}
_ENVELOPE_KEYS |= {"choices", "candidates", "output", "object", "message", "generations", "body", "model"}
_ENVELOPE_KEYS |= {"input_body_json", "output_body_json", "events"}
# What the batch files of OpenAI and Anthropic call a request.
_REQUESTS = ("body", "params")


class RecordColumn(NamedTuple):
    """One value of a record. `name` is the normalised name by which it is matched to an item's field."""

    name: str
    value: Any


def columns_of(record: Mapping[str, Any], is_text: bool) -> dict[str, RecordColumn]:
    """Returns a record's columns by their paths. `is_text` says that its values are a table's cells."""
    rest, attributes = split_span(record)
    rest |= _parsed_input_and_output(rest)
    columns: dict[str, Any] = {}
    for path, value in rest.items():
        columns |= _flatten(path, _parse_cell(normalise_name(path), value, is_text), rest)
    for field, path, value in attributes:
        opened = _flatten(field, value, rest)
        columns |= {path + inner.removeprefix(field): column for inner, column in opened}
    return columns


def _parsed_input_and_output(record: Mapping[str, Any]) -> dict[str, Any]:
    """Parses the input and the output of a log that stores them as JSON text.

    An answer may itself be JSON, so it stays text unless it holds messages or fields to extract.
    """
    sides = {
        side: unquoted(record[side]) for side in ("input", "output") if isinstance(record.get(side), str)
    }
    is_log = is_export(record)
    if not is_log and not _holds_messages(sides.get("input")):
        return {}
    found: dict[str, Any] = {}
    for side, value in sides.items():
        if isinstance(value, str):
            # Where the input is JSON, quotes around the output are JSON's too.
            is_decoded = is_log and sides.get("input") not in (None, record.get("input"))
        elif _holds_messages(value):
            is_decoded = side == "input" or _holds_answer(value)
        else:
            is_decoded = is_log and [path for path, _ in _flatten(side, value, {**record, **sides})] != [side]
        found |= {side: value} if is_decoded else {}
    return found


def _holds_answer(value: object) -> bool:
    try:
        return any(message.role == "assistant" for message in read_messages(value, "assistant") or ())
    except SeveralAnswers:
        return True


def _parse_cell(name: str, value: Any, is_text: bool) -> Any:
    may_nest = name in (*_WRAPPERS, *_CONVERSATIONS, *_REQUESTS, "choices", "candidates")
    structure = parse_literal(value) if may_nest and is_text else None
    is_other = name in _REQUESTS and not _holds_messages(structure)
    return value if structure is None or is_other else structure


def _flatten(path: str, value: Any, record: Mapping[str, Any]) -> Iterator[tuple[str, RecordColumn]]:
    name, (container, _, inner) = normalise_name(path), path.partition(".")
    if name in _FIELD_OF_CONTAINER and isinstance(value, dict):
        yield from _flatten_container(path, {str(key): entry for key, entry in value.items()}, record)
    elif name in _REQUESTS and isinstance(value, dict) and _holds_messages(value):
        for found, column in _flatten_container("request", value, record):
            yield path + found.removeprefix("request"), column
    elif name in ("image", "images"):
        # A file name or a URL may be only a note on the row, so it is sent only if `Mapped` names it.
        yield path, RecordColumn("input_images" if holds_images(value) else "", value)
    elif name in _CONVERSATIONS and _holds_messages(value):
        yield path, RecordColumn("messages", value)
    elif name in ("choices", "candidates") and _holds_messages({name: value}):
        yield path, RecordColumn("outputs", {name: value})
    elif name in ("retrieval_context", "history", "tools_called") and value in (None, "", []):
        yield path, RecordColumn("", value)
    else:
        # A table has the wrappers' fields in columns of their own.
        yield (
            path,
            RecordColumn(
                _nested_name(container, inner) if normalise_name(container) in _WRAPPERS and inner else name,
                value,
            ),
        )


def _nested_name(container: str, key: str) -> str:
    side, field = _FIELD_OF_CONTAINER[normalise_name(container)], FIELD_OF.get(normalise_name(key))
    if normalise_name(key) in _VALUE_KEYS or field == side:
        return {"input": "inputs", "output": "outputs", "reference": "reference_outputs"}[side]
    is_source = field in ("context", "reference", "history", "system_prompt", "tools")
    return normalise_name(key) if is_source and side != "reference" else ""


def _flatten_container(
    path: str, fields: dict[str, Any], record: Mapping[str, Any]
) -> Iterator[tuple[str, RecordColumn]]:
    name, side = normalise_name(path), _FIELD_OF_CONTAINER[normalise_name(path)]
    if _holds_messages([fields]):
        yield path, RecordColumn(name, fields)
        return
    if _holds_messages(fields):
        kept = {key: value for key, value in fields.items() if normalise_name(key) in _ENVELOPE_KEYS}
        extracted = {key: value for key, value in fields.items() if key not in kept}
    else:
        names = {key: _nested_name(path, key) for key in fields}
        main = [key for key in fields if FIELD_OF.get(names[key]) == side]
        extracted = {key: fields[key] for key in fields if names[key] and key not in main}
        if name not in _WRAPPERS and not (main and (extracted or side == "input")):
            yield path, RecordColumn(name, fields)
            return
        # A chain returns its inputs with its answer.
        inputs = record.get("inputs") or record.get("input") if side == "output" else None
        echoed = [key for key in fields if isinstance(inputs, dict) and inputs.get(key, ...) == fields[key]]
        extracted = {key: value for key, value in extracted.items() if key not in echoed}
        kept = {key: value for key, value in fields.items() if key not in extracted and key not in echoed}
        if len(kept) == 1 and (only := next(iter(kept))) in main:
            path, kept = f"{path}.{only}", fields[only]
    yield path, RecordColumn(name, kept)
    for key, value in extracted.items():
        inner = _nested_name(name, key)
        # The output's side may supply only context, and never the reference that it is graded against.
        usable = FIELD_OF.get(inner) in (("context",) if side == "output" else FIELD_OF.values())
        yield f"{path.partition('.')[0]}.{key}", RecordColumn(inner if usable and value else "", value)


def _holds_messages(value: object) -> bool:
    try:
        return as_messages(value, "user") is not None
    except SeveralAnswers:
        # This raises an error later, unless `Mapped` has picked one of the answers.
        return True
