"""Files that users keep: read with a check of their format version, and written in one step."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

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
    try:
        fields = json.loads(read_bytes(path))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a {what}: it is not JSON ({error}).") from error
    if not isinstance(fields, dict) or "version" not in fields:
        raise InputError(f"{path} is not a {what}: it has no 'version'.")
    return from_stored(model, fields, f"The {what} {path}")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes."""
    raw = read_bytes(path)
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n")
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def replace_text(path: Path, text: str) -> None:
    """A failure leaves the old file whole. A device or a pipe, such as /dev/stdout, is only written to."""
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f"{target.name}.{uuid4().hex}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def protect(path: Path, is_ours: Callable[[Path], object], what: str) -> None:
    """A slip in a file's name must not cost the user their data. An earlier result may be replaced."""
    with suppress(InputError):
        if not path.is_file() or not path.stat().st_size or is_ours(path):
            return
    raise InputError(f"{path} exists, and is not {what}. Name another file, or delete it.")


def write_text(path: Path, text: str) -> None:
    """For a path that the user named."""
    try:
        replace_text(path, text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Name another file.") from error
