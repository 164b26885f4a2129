"""Files that users keep: read with a check of their format version, and written in one step."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from amicus.errors import InputError, invalid

M = TypeVar("M", bound=BaseModel)


def check_version(where: object, found: object, newest: int) -> None:
    if isinstance(found, int | float) and found > newest:
        raise InputError(
            f"{where} has format version {found}, and this Amicus reads up to {newest}. Upgrade Amicus."
        )


def from_stored(model: type[M], fields: dict[str, Any], where: object) -> M:
    """The newest version that can be read is the default of the model's `version` field."""
    check_version(where, fields.get("version"), model.model_fields["version"].default)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid(str(where), error) from None


def read_stored(model: type[M], path: Path, what: str) -> M:
    fields = read_json(path, what)
    if not isinstance(fields, dict) or "version" not in fields:
        raise InputError(f"{path} is not a {what}: it has no 'version'.")
    return from_stored(model, fields, f"The {what} {path}")


def read_json(path: Path, what: str) -> Any:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if (twice := repeated_key(pairs)) is not None:
            raise InputError(f"{path}: the key '{twice}' appears twice in one object.")
        return dict(pairs)

    try:
        return json.loads(read_text(path), object_pairs_hook=distinct)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        line = f"line {error.lineno}: " if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is not a {what}: it is not JSON ({line}{json_fault(error)}).") from None


def repeated_key(pairs: list[tuple[str, Any]]) -> str | None:
    return next((key for key, count in Counter(key for key, _ in pairs).items() if count > 1), None)


def json_fault(error: Exception) -> str:
    """With the character that was found, since a curly quote looks like a straight one."""
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply, or a number is too long"
    found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "the end"
    return f"{error.msg}, found {found}" if error.msg.startswith("Expecting") else error.msg


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes."""
    raw = read_bytes(path)
    try:
        return re.sub(r"\r\n?", "\n", raw.decode(json.detect_encoding(raw)).lstrip("\ufeff"))
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
