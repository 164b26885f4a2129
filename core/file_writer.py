"""Writes users' files atomically, and never over a file of another kind."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from uuid import uuid4

from amicus.errors import InputError

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


def read_start(path: Path) -> bytes:
    """Returns the first 4 KB of a file, which is enough to recognise its kind."""
    with path.open("rb") as file:
        return file.read(4096)


@dataclass(frozen=True)
class FileKind:
    """A kind of output file, which is written atomically and replaces only a file of the same kind.

    `recognises` says whether an existing file is of this kind, and may raise if it is not. A device or a pipe
    is written to directly.
    """

    name: str
    recognises: Callable[[Path], object]

    def check(self, path: Path) -> None:
        """Raises `InputError` if the path could not be written. Call it before any work is paid for."""
        with _as_input_error(path):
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
        """Opens the file for writing. If the block fails, an existing file is left unchanged."""
        self.check(path)
        with _as_input_error(path), _open_stream(path) if _is_stream(path) else _atomic_file(path) as file:
            yield file

    def write(self, path: Path, text: str) -> None:
        """Writes the text as UTF-8."""
        with self.open(path) as file:
            file.write(text.encode(errors="backslashreplace"))

    def clear(self, path: Path, text: str = "") -> None:
        """Replaces the file's content with `text`. A pipe is skipped, as closing it would end its input."""
        if not _is_stream(path):
            self.write(path, text)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def _descriptor(path: Path) -> int | None:
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(str(path))


def _is_stream(path: Path) -> bool:
    """Whether the path is appended to and not replaced: a device, a pipe or GitHub's step summary."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return (
        _descriptor(path) is not None
        or bool(summary and os.path.realpath(summary) == os.path.realpath(path))
        or (os.path.exists(path) and not (path.is_file() or path.is_dir()))  # noqa: PTH110 (never raises)
    )


def _open_stream(path: Path) -> AbstractContextManager[IO[bytes]]:
    # Reopening an output that is redirected to a file would overwrite what else was printed there.
    number = _descriptor(path)
    return path.open("ab") if number is None else os.fdopen(os.dup(number), "wb")


@contextmanager
def _atomic_file(path: Path) -> Iterator[IO[bytes]]:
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
