"""What the fields of a row accept, and how each value is kept."""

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
_PASSAGE = (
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
_ABOUT_A_PASSAGE = ("metadata", "meta", "extra_info")
_ID = ("id", "id_", "_id", "doc_id", "document_id", "chunk_id")
_OF_A_DOCUMENT = ("page_content", "pageContent", "role", *_ABOUT_A_PASSAGE)
_NOT_FOR_READING = ("embedding", "vector", "type", "id", "id_", "score", "distance", "relationships")


class FloatLiteral(float):
    """A number that a file spells in its own way, such as 1.10, and which may have been meant as text."""

    written: str

    @classmethod
    def of(cls, number: float, written: str) -> "FloatLiteral":
        numeral = cls(number)
        numeral.written = written
        return numeral


def as_written(value: object) -> object:
    return value.written if isinstance(value, FloatLiteral) else as_text(value)


def check_spelling(value: object) -> object:
    """For a text that is stored as it was read, where 1.10 would become 1.1."""
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, FloatLiteral):
            raise ValueError(f"{entry.written} is read as the number {float(entry)}; put it in quotes")
    return value


def as_text(value: object) -> object:
    """A number is a fine answer or id, though spreadsheets and JSON do not type it as text."""
    if isinstance(value, float) and value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    value = _decoded(value)
    return str(value) if isinstance(value, int | float) else value


def _decoded(value: object) -> object:
    """Text in bytes, as some writers of Parquet and some database drivers give it."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value


def as_label(value: object) -> object:
    """A label may be a number written as text, with a decimal point or comma, or a word for none."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).strip()
    if re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", text):
        return as_number(text)
    return None if text.lower() in NO_LABEL else text


def as_number(text: str) -> float:
    """A comma is a decimal comma, and is refused where it could also separate thousands."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text} could be {whole} or {decimal}; write the one that you mean")
    return float(text.replace(",", "."))


def plain_data(value: object) -> Any:
    """An SDK's objects, arrays and bytes, as JSON holds them."""
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=_unknown)


def _unknown(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_messages(value: object, role: str) -> list[dict[str, Any]] | None:
    """The messages that a value holds in any dialect, if it does. `role` is that of a message that has none.

    Messages that each have a `role` are kept as given, and any others as `Message.written` has them.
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
    """Data that holds no messages, such as a structured answer, becomes its JSON."""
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
    """A reference may be a structured answer, which keeps all its keys though one of them is `text`."""
    if value is None or isinstance(value, str | bytes):
        return _passages(value)
    data = plain_data(list(map(_decoded, value)) if isinstance(value, list) else value)
    if not isinstance(data, list):
        return _passages(as_json(data) if _may_be_an_answer(data) else data)
    usual = {*_PASSAGE, *_ID, "title", "source", "url"}
    return _passages([as_json(e) if _may_be_an_answer(e) and e.keys() - usual else e for e in data])


def _may_be_an_answer(entry: object) -> bool:
    return isinstance(entry, dict) and _unwrapped(entry) is entry and not entry.keys() & set(_OF_A_DOCUMENT)


def _unwrapped(entry: object) -> object:
    """The document inside what a retriever returns."""
    match entry:
        case {"kwargs": dict(inner), "lc": 1} | {"node": dict(inner)} | {"document": dict(inner)}:
            return _unwrapped(inner)
        case [dict(document), int() | float()]:
            return _unwrapped(document)
        case dict() if "document.content" in entry:
            return {name.removeprefix("document."): value for name, value in entry.items()}
    return entry


def document_ids(context: object) -> list[object] | None:
    """The id of each document, which its passage does not keep. None unless all have one."""
    data = plain_data(context)
    ids = []
    for document in map(_unwrapped, data if isinstance(data, list) else [data]):
        places = [document, *map(document.get, _ABOUT_A_PASSAGE)] if isinstance(document, dict) else []
        given = (place.get(key) for place in places if isinstance(place, dict) for key in _ID)
        ids.append(next((found for found in given if found not in (None, "")), None))
    return None if None in ids else ids


def as_passage(entry: object) -> object:
    """A document's text, then what is known of it, since an answer may cite its title or its source."""
    match entry := _unwrapped(entry):
        case dict() if key := next((key for key in _PASSAGE if isinstance(entry.get(key), str)), None):
            about = {name: value for name, value in entry.items() if name not in (key, *_NOT_FOR_READING)}
            for name in _ABOUT_A_PASSAGE:
                about |= about.pop(name) if isinstance(about.get(name), dict) else {}
            about = {name: value for name, value in about.items() if value not in (None, "", [], {})}
            return f"{entry[key]}\n{as_json(about)}" if about else entry[key]
    return as_json(entry) if isinstance(entry, dict | list) else as_text(entry)


TextField = Annotated[str, BeforeValidator(as_text)]
WrittenText = Annotated[str, BeforeValidator(as_written)]
OptionalText = Annotated[str | None, BeforeValidator(as_text)]
Passages = Annotated[str | list[str], BeforeValidator(_passages)]
References = Annotated[str | list[str], BeforeValidator(_references)]
Input = Annotated[str | list[dict[str, Any]], BeforeValidator(lambda v: text_or_messages(v, "user") or "")]
Output = Annotated[str | list[dict[str, Any]], BeforeValidator(partial(text_or_messages, role="assistant"))]
