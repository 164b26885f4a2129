"""Turns users' files into text, in the encoding that chardet detects."""

import io
from typing import IO

import chardet

from amicus.errors import InputError

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


def open_text(file: IO[bytes], name: str, encodings: tuple[str, ...] = UNICODE) -> io.TextIOWrapper:
    """Returns a seekable file as a stream of text. Raises `InputError` unless it is all in one encoding."""
    # The file may not fit in memory, so chardet gets the first line that is not plain ASCII.
    lines = iter(lambda: file.read(16) + file.readline(), b"")
    sample = next((line for line in lines if not line.isascii() or b"\0" in line), b"")
    sample += file.read(-len(sample) % 4)  # UTF-16 and UTF-32 must not be cut inside a character.
    found = chardet.detect(
        sample,
        include_encodings=encodings,
        max_bytes=len(sample) + 1,
        no_match_encoding=None,
        compat_names=False,
    )
    file.seek(0)
    text = io.TextIOWrapper(file, found["encoding"] or "utf-8", newline="")
    number = 1
    try:
        for line in text:
            # Windows-1252 raises no error for UTF-8's é, and would read it as Ã©.
            if text.encoding == "cp1252" and not line.encode("cp1252").decode(errors="ignore").isascii():
                break
            number += 1
        else:
            text.seek(0)
            return text
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
    problem = "neither UTF-8 nor Windows-1252, or it mixes the two" if "cp1252" in encodings else "not UTF-8"
    raise InputError(f"{name}, line {number}: this is {problem}. Save the file as UTF-8.")
