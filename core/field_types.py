"""The pydantic types of an item's fields, which convert what users supply to text, passages or messages."""

import re
import unicodedata
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator
from pydantic_core import to_jsonable_python

from amicus.messages.model import Message, as_json
from amicus.messages.model import Text as TextPart
from amicus.messages.parser import read_messages

NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", "-", "–")
_TEXT_KEYS = (
    "page_content",
    "pageContent",
    "text",
    "content",
    "contents",
    "body",
    "snippet",
    "passage",
    "chunk",
)
_METADATA_KEYS = ("metadata", "meta", "extra_info")
_ID_KEYS = ("id", "id_", "_id", "doc_id", "document_id", "chunk_id")
_DOCUMENT_KEYS = ("page_content", "pageContent", "role", *_METADATA_KEYS)
_HIDDEN_KEYS = ("embedding", "vector", "type", "id", "id_", "score", "distance", "relationships")


class FloatLiteral(float):
    """A float that remembers how a file wrote it, such as 1.10, in case it was meant as text."""

    written: str

    @classmethod
    def of(cls, number: float, written: str) -> "FloatLiteral":
        """Returns `number` with its `written` form attached."""
        literal = cls(number)
        literal.written = written
        return literal


def as_written(value: object) -> object:
    """Converts a number to text as `as_text` does, but keeps a `FloatLiteral`'s written form."""
    return value.written if isinstance(value, FloatLiteral) else as_text(value)


def check_spelling(value: object) -> object:
    """Raises `ValueError` for a number that would change as text, as 1.10 would become 1.1."""
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, FloatLiteral):
            raise ValueError(f"{entry.written} is read as the number {float(entry)}; put it in quotes")
    return value


def as_text(value: object) -> object:
    """Converts a number, a boolean or UTF-8 bytes to text, and NaN to None. Other values are unchanged."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    value = _decoded(value)
    return str(value) if isinstance(value, int | float) else value


def _decoded(value: object) -> object:
    """Decodes UTF-8 bytes, which is how some Parquet writers and database drivers give text."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value


def as_label(value: object) -> object:
    """Parses a human label: a number with a decimal point or comma, None for NA and the like, or text."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).strip()
    if re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", text):
        return as_number(text)
    return None if text.lower() in NO_LABEL else text


def as_number(text: str) -> float:
    """Parses a number that may have a decimal comma. Raises `ValueError` if it is ambiguous, as 1,200 is."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text} could be {whole} or {decimal}; write the one that you mean")
    return float(text.replace(",", "."))


def plain_data(value: object) -> Any:
    """Converts SDK objects, arrays and bytes to JSON-compatible data."""
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=_list_or_text)


def _list_or_text(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_messages(value: object, role: str) -> list[dict[str, Any]] | None:
    """Returns the messages that a value holds in any format, or None. `role` is the default role.

    Messages that each have a `role` are kept as given. Others are serialised by `Message.written`.
    """
    if (
        value is None
        or isinstance(value, str)
        or not (messages := read_messages(data := plain_data(value), role))
    ):
        return None
    is_kept = isinstance(data, list) and all(isinstance(entry, dict) and "role" in entry for entry in data)
    return data if is_kept else [message.written() for message in messages]


def text_or_messages(value: object, role: str) -> object:
    """Converts an input or an output to text or messages. Any other structure becomes JSON text."""
    if (value := as_text(value)) is None or isinstance(value, str):
        return value
    if not (listed := as_messages(value, role)):
        data = plain_data(value)
        return data if isinstance(data, str) else as_json(data) if data or role == "assistant" else ""
    match read_messages(listed, role) if role == "assistant" and len(listed) == 1 else None:
        case [Message("assistant", parts) as only] if all(isinstance(part, TextPart) for part in parts):
            return only.text
    return listed


def _passages(value: object) -> object:
    if (value := _decoded(value)) is None or isinstance(value, str):
        return [value] if value else []
    data = plain_data(list(map(_decoded, value)) if isinstance(value, list) else value)
    return [text for text in map(as_passage, data if isinstance(data, list) else [data]) if text]


def _references(value: object) -> object:
    """Converts references to passages. A structured answer keeps all its keys, even if one is `text`."""
    if value is None or isinstance(value, str | bytes):
        return _passages(value)
    if isinstance(value, list) and all(type(entry) is str for entry in value):
        return list(filter(None, value))
    data = plain_data(list(map(_decoded, value)) if isinstance(value, list) else value)
    if not isinstance(data, list):
        return _passages(as_json(data) if _may_be_an_answer(data) else data)
    usual = {*_TEXT_KEYS, *_ID_KEYS, "title", "source", "url"}
    return _passages([as_json(e) if _may_be_an_answer(e) and e.keys() - usual else e for e in data])


def _may_be_an_answer(entry: object) -> bool:
    return isinstance(entry, dict) and _unwrapped(entry) is entry and not entry.keys() & set(_DOCUMENT_KEYS)


def _unwrapped(entry: object) -> object:
    """Returns the document inside a retriever's result."""
    match entry:
        case {"kwargs": dict(inner), "lc": 1} | {"node": dict(inner)} | {"document": dict(inner)}:
            return _unwrapped(inner)
        case [dict(document), int() | float()]:
            return _unwrapped(document)
        case dict() if "document.content" in entry:
            return {name.removeprefix("document."): value for name, value in entry.items()}
    return entry


def document_ids(context: object) -> list[object] | None:
    """Returns the id of each document in a context, or None unless all have one."""
    data = plain_data(context)
    ids = []
    for document in map(_unwrapped, data if isinstance(data, list) else [data]):
        places = [document, *map(document.get, _METADATA_KEYS)] if isinstance(document, dict) else []
        given = (place.get(key) for place in places if isinstance(place, dict) for key in _ID_KEYS)
        ids.append(next((found for found in given if found not in (None, "")), None))
    return None if None in ids else ids


def as_passage(entry: object) -> object:
    """Converts a document to its text followed by its metadata, since an answer may cite the metadata."""
    match entry := _unwrapped(entry):
        case dict() if key := next((key for key in _TEXT_KEYS if isinstance(entry.get(key), str)), None):
            metadata = {name: value for name, value in entry.items() if name not in (key, *_HIDDEN_KEYS)}
            for name in _METADATA_KEYS:
                metadata |= metadata.pop(name) if isinstance(metadata.get(name), dict) else {}
            metadata = {name: value for name, value in metadata.items() if value not in (None, "", [], {})}
            return f"{entry[key]}\n{as_json(metadata)}" if metadata else entry[key]
    return as_json(entry) if isinstance(entry, dict | list) else as_text(entry)


TextField = Annotated[str, BeforeValidator(as_text)]
WrittenText = Annotated[str, BeforeValidator(as_written)]
OptionalText = Annotated[str | None, BeforeValidator(as_text)]
Passages = Annotated[str | list[str], BeforeValidator(_passages)]
References = Annotated[str | list[str], BeforeValidator(_references)]
Input = Annotated[str | list[dict[str, Any]], BeforeValidator(lambda v: text_or_messages(v, "user") or "")]
Output = Annotated[str | list[dict[str, Any]], BeforeValidator(partial(text_or_messages, role="assistant"))]
