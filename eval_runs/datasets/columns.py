"""A record's columns, with those that nested exports keep inside `inputs`, `outputs` and the like."""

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
_HOLDERS = _WRAPPERS | {"input": "input", "output": "output", "response": "output"}
_WRAPPED = ("output", "answer", "result", "text", "content", "output_text")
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
_OF_AN_ENVELOPE = {"messages", "system", "contents", "system_instruction", "config", "input", "instructions"}
_OF_AN_ENVELOPE |= {"choices", "candidates", "output", "object", "message", "generations", "body", "model"}
_OF_AN_ENVELOPE |= {"input_body_json", "output_body_json", "events"}
# What the batch files of OpenAI and Anthropic call a request.
_REQUESTS = ("body", "params")


class RecordColumn(NamedTuple):
    """`name` is what the column is taken to be called, when it is matched to a field."""

    name: str
    value: Any


def columns_of(record: Mapping[str, Any], is_text: bool) -> dict[str, RecordColumn]:
    """By path. `is_text` says that the values are a table's cells."""
    rest, attributes = split_span(record)
    rest |= _decoded_sides(rest)
    columns: dict[str, Any] = {}
    for path, value in rest.items():
        columns |= _opened(path, _structured(normalise_name(path), value, is_text), rest)
    for field, path, value in attributes:
        opened = _opened(field, value, rest)
        columns |= {path + inner.removeprefix(field): column for inner, column in opened}
    return columns


def _decoded_sides(record: Mapping[str, Any]) -> dict[str, Any]:
    """The input and the output, where a log keeps them as JSON text.

    An answer may be JSON in itself, so the text stays unless it holds a conversation or fields to take apart.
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
            is_decoded = is_log and [path for path, _ in _opened(side, value, {**record, **sides})] != [side]
        found |= {side: value} if is_decoded else {}
    return found


def _holds_answer(value: object) -> bool:
    try:
        return any(message.role == "assistant" for message in read_messages(value, "assistant") or ())
    except SeveralAnswers:
        return True


def _structured(name: str, value: Any, is_text: bool) -> Any:
    may_nest = name in (*_WRAPPERS, *_CONVERSATIONS, *_REQUESTS, "choices", "candidates")
    structure = parse_literal(value) if may_nest and is_text else None
    is_other = name in _REQUESTS and not _holds_messages(structure)
    return value if structure is None or is_other else structure


def _opened(path: str, value: Any, record: Mapping[str, Any]) -> Iterator[tuple[str, RecordColumn]]:
    name, (holder, _, inner) = normalise_name(path), path.partition(".")
    if name in _HOLDERS and isinstance(value, dict):
        yield from _inside(path, {str(key): entry for key, entry in value.items()}, record)
    elif name in _REQUESTS and isinstance(value, dict) and _holds_messages(value):
        for found, column in _inside("request", value, record):
            yield path + found.removeprefix("request"), column
    elif name in ("image", "images"):
        # A name or an address may be a mere note on the row, so it takes `Mapped`.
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
                _name_inside(holder, inner) if normalise_name(holder) in _WRAPPERS and inner else name, value
            ),
        )


def _name_inside(holder: str, key: str) -> str:
    side, field = _HOLDERS[normalise_name(holder)], FIELD_OF.get(normalise_name(key))
    if normalise_name(key) in _WRAPPED or field == side:
        return {"input": "inputs", "output": "outputs", "reference": "reference_outputs"}[side]
    is_source = field in ("context", "reference", "history", "system_prompt", "tools")
    return normalise_name(key) if is_source and side != "reference" else ""


def _inside(
    path: str, fields: dict[str, Any], record: Mapping[str, Any]
) -> Iterator[tuple[str, RecordColumn]]:
    name, side = normalise_name(path), _HOLDERS[normalise_name(path)]
    if _holds_messages([fields]):
        yield path, RecordColumn(name, fields)
        return
    if _holds_messages(fields):
        kept = {key: value for key, value in fields.items() if normalise_name(key) in _OF_AN_ENVELOPE}
        apart = {key: value for key, value in fields.items() if key not in kept}
    else:
        names = {key: _name_inside(path, key) for key in fields}
        main = [key for key in fields if FIELD_OF.get(names[key]) == side]
        apart = {key: fields[key] for key in fields if names[key] and key not in main}
        if name not in _WRAPPERS and not (main and (apart or side == "input")):
            yield path, RecordColumn(name, fields)
            return
        # A chain returns its inputs with its answer.
        asked = record.get("inputs") or record.get("input") if side == "output" else None
        echoed = [key for key in fields if isinstance(asked, dict) and asked.get(key, ...) == fields[key]]
        apart = {key: value for key, value in apart.items() if key not in echoed}
        kept = {key: value for key, value in fields.items() if key not in apart and key not in echoed}
        if len(kept) == 1 and (only := next(iter(kept))) in main:
            path, kept = f"{path}.{only}", fields[only]
    yield path, RecordColumn(name, kept)
    for key, value in apart.items():
        inner = _name_inside(name, key)
        # What an answer is held to cannot come from the writer's own side.
        usable = FIELD_OF.get(inner) in (("context",) if side == "output" else FIELD_OF.values())
        yield f"{path.partition('.')[0]}.{key}", RecordColumn(inner if usable and value else "", value)


def _holds_messages(value: object) -> bool:
    try:
        return as_messages(value, "user") is not None
    except SeveralAnswers:
        # It is refused later, unless `Mapped` has picked one.
        return True
