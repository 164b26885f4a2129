"""Reads users' text and JSON files, and checks the format version of files that Amicus saved."""

import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from amicus.errors import InputError, invalid
from amicus.text_encoding import open_text

M = TypeVar("M", bound=BaseModel)


def check_version(where: object, found: object, newest: int) -> None:
    """Raises `InputError` if a file's format version is newer than this release can read."""
    if isinstance(found, int | float) and found > newest:
        raise InputError(
            f"{where} has format version {found}, and this Amicus reads up to {newest}. Upgrade Amicus."
        )


def from_stored(model: type[M], fields: dict[str, Any], where: object) -> M:
    """Validates a saved file's fields as `model`.

    The default of the model's `version` field is the newest version that can be read.
    """
    check_version(where, fields.get("version"), model.model_fields["version"].default)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid(str(where), error) from None


def read_stored(model: type[M], path: Path, what: str) -> M:
    """Reads a versioned JSON file as `model`. `what` names the kind of file in errors."""
    fields = read_json(path, what)
    if not isinstance(fields, dict) or "version" not in fields:
        raise InputError(f"{path} is not a {what}: it has no 'version'.")
    return from_stored(model, fields, f"The {what} {path}")


def read_json(path: Path, what: str) -> Any:
    """Reads a JSON file. Raises `InputError` if it is not valid JSON or an object repeats a key."""
    try:
        return json.loads(read_text(path), object_pairs_hook=dict_of_unique_keys)
    except InputError:
        raise
    except DuplicateKey as key:
        raise InputError(f"{path}: the key '{key}' appears twice in one object.") from None
    except (ValueError, RecursionError) as error:
        line = f"line {error.lineno}: " if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is not a {what}: it is not JSON ({line}{json_fault(error)}).") from None


class DuplicateKey(ValueError):
    """A JSON object has a key twice. The message is the key."""


def dict_of_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the pairs as a dict. Raises `DuplicateKey` where `dict` would drop a value."""
    if len(fields := dict(pairs)) < len(pairs):
        raise DuplicateKey(next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1))
    return fields


def json_fault(error: Exception) -> str:
    """Describes a JSON error. It quotes the character found, as a curly quote looks like a straight one."""
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply, or a number is too long"
    found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "the end"
    return f"{error.msg}, found {found}" if error.msg.startswith("Expecting") else error.msg


def read_bytes(path: Path) -> bytes:
    """Reads a whole file. Raises `InputError` if it cannot be read."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """Reads a UTF-8 or UTF-16 file, without its byte order mark and with \\n for line ends."""
    text = open_text(io.BytesIO(read_bytes(path)), str(path)).read()
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
