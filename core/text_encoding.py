"""Decodes users' files into text. chardet detects the encoding."""

import io
import logging
import re
from collections.abc import Iterable
from typing import IO

import chardet

from amicus.errors import InputError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Legacy encodings can be told apart in a page of prose, but not in a few short cells of a table.
_CODE_PAGES = ("cp874", "cp932", "cp949", "gb18030", "big5", "euc-jp", *(f"cp{n}" for n in range(1250, 1259)))
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def open_text(file: IO[bytes], name: str, allow_cp1252: bool = False) -> IO[str]:
    """Returns a seekable file as a stream of text. It may be UTF-8, UTF-16 or, if allowed, Windows-1252.

    Raises `InputError`, with `name` and the line, if any of the text would be garbled.
    """
    # ASCII is the same in UTF-8 and in Windows-1252, so the sample is the first line that is not ASCII.
    lines = iter(lambda: file.read(16) + file.readline(), b"")
    sample = next((line for line in lines if not line.isascii() or b"\0" in line), b"")
    encoding = _encoding_of(sample, [*_UNICODE, "cp1252"] if allow_cp1252 else _UNICODE)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    if line := _first_garbled_line(text):
        problem = "neither UTF-8 nor Windows-1252, or it mixes the two" if allow_cp1252 else "not UTF-8"
        raise InputError(f"{name}, line {line}: this is {problem}. Save the file as UTF-8.")
    text.seek(0)
    if encoding == "cp1252":
        logging.getLogger("amicus").warning("%s is not UTF-8, so it is read as Windows-1252.", name)
    return text


def decode_document(data: bytes) -> str:
    """Returns prose in any common encoding as text, with \\n for line ends and U+FFFD for invalid bytes."""
    encoding = _encoding_of(data, [*_UNICODE, *_CODE_PAGES])
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def _encoding_of(sample: bytes, candidates: Iterable[str]) -> str:
    found = chardet.detect(
        sample,
        include_encodings=candidates,
        max_bytes=len(sample) + 1,
        no_match_encoding=None,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _first_garbled_line(text: io.TextIOWrapper) -> int | None:
    """Returns the number of the first line that is not in the stream's encoding, if there is one."""
    text.seek(0)
    number = 0
    try:
        for number, line in enumerate(text, 1):
            if line.isascii():
                continue
            if _UNDECODED_BYTE.search(line):
                return number
            # Windows-1252 accepts most bytes, so it would turn UTF-8's é into Ã© with no error.
            if text.encoding == "cp1252" and not line.encode("cp1252").decode(errors="ignore").isascii():
                return number
    except UnicodeError:
        return number + 1
    return None
