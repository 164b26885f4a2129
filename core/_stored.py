"""Files that users keep: read with a check of their format version, and written in one step."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from amicus.errors import InputError, invalid

M = TypeVar("M", bound=BaseModel)

_STANDARD = {"/dev/stdout": 1, "/dev/stderr": 2}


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


def read_start(path: Path) -> bytes:
    """Enough of a file to tell its kind."""
    with path.open("rb") as file:
        return file.read(4096)


@dataclass(frozen=True)
class FileKind:
    """The one way to write a file: in one step, and over nothing but an earlier file of the same kind.

    `recognises` may raise on a file of another kind. A device or a pipe is only written to.
    """

    name: str
    recognises: Callable[[Path], object]

    def check(self, path: Path) -> None:
        """Refuses what writing would refuse, so call it before the work is paid for."""
        with _explained(path):
            if _is_stream(path):
                return
            nearest = next(place for place in (path.resolve(), *path.resolve().parents) if place.exists())
            if path.is_dir():
                raise InputError(f"{path} is a folder. Name a file.")
            if not os.access(nearest, os.W_OK) or not (path.exists() or nearest.is_dir()):
                raise InputError(f"{path} cannot be written. Name another file.")
            if not path.exists() or not path.stat().st_size:
                return
        with suppress(Exception):
            if self.recognises(path):
                return
        raise InputError(f"{path} exists, and is not {self.name}. Name another file, or delete it.")

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[bytes]]:
        """If the block fails, an earlier file is left whole."""
        self.check(path)
        with _explained(path), _stream(path) if _is_stream(path) else _replacing(path) as file:
            yield file

    def write(self, path: Path, text: str) -> None:
        with self.open(path) as file:
            file.write(text.encode(errors="backslashreplace"))

    def clear(self, path: Path, text: str = "") -> None:
        """Leaves only `text`. A pipe is not opened, since closing it would end its reader's input."""
        if not _is_stream(path):
            self.write(path, text)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def _descriptor(path: Path) -> int | None:
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    return int(numbered[1]) if numbered else _STANDARD.get(str(path))


def _is_stream(path: Path) -> bool:
    """GitHub's step summary is a plain file, to which every command of a step adds."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return (
        _descriptor(path) is not None
        or bool(summary and os.path.realpath(summary) == os.path.realpath(path))
        or (os.path.exists(path) and not (path.is_file() or path.is_dir()))  # noqa: PTH110 (never raises)
    )


def _stream(path: Path) -> AbstractContextManager[IO[bytes]]:
    # Opened anew, an output that is redirected to a file would overwrite what else is printed there.
    number = _descriptor(path)
    return path.open("ab") if number is None else os.fdopen(os.dup(number), "wb")


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = path.resolve()
    draft = target.with_name(f".amicus-{uuid4().hex}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
