"""Parses a file into a `Document`: text and code as they are, and HTML, docx and PDF as text."""

import codecs
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amicus.errors import InputError
from amicus.text_encoding import UNICODE, open_text
from amicus.tools.files.file_list import FileEntry
from amicus.tools.files.html_text import html_text
from amicus.tools.files.kinds import kind_of, suffix_of

MAX_TEXT_BYTES, MAX_CONVERTED_BYTES, MAX_PAGES = 50 * 2**20, 500 * 2**20, 5000
MAX_SECONDS, MAX_MEMORY = 120, 2 * 2**30

CONVERTED = (".pdf", ".docx")
TEXT_TABLES = (".csv", ".tsv")
HTML = (".html", ".htm", ".xhtml")
_ENCODINGS = (*UNICODE, "cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_JSON_ESCAPES = re.compile(r"(?<!\\)(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")


class Unreadable(Exception):
    """A file gives no text. The message says why, as in "it is encrypted"."""


@dataclass(frozen=True, eq=False)
class Document:
    """A file's text. Only a PDF `has_pages`; any other file is one page, whose places are lines.

    `outline` has a PDF's bookmarks with their pages, and `unread` its pages that are scanned or damaged.
    """

    pages: tuple[str, ...]
    suffix: str
    title: str = ""
    outline: tuple[tuple[str, int], ...] = ()
    unread: tuple[int, ...] = ()

    @property
    def has_pages(self) -> bool:
        """Whether places in it are pages, and not lines."""
        return self.suffix == ".pdf"

    @property
    def size(self) -> int:
        """The number of characters."""
        return sum(map(len, self.pages))

    @property
    def length(self) -> int:
        """The number of pages, or else of lines."""
        return len(self.pages) if self.has_pages else self.pages[0].count("\n") + bool(self.pages[0])


def parse(file: FileEntry) -> Document:
    """Reads a whole file. Raises `Unreadable`."""
    try:
        with file.path.open("rb") as stream:
            start = stream.read(4096)
        suffix = ".pdf" if start.startswith(b"%PDF-") else suffix_of(file.name)
        is_binary = kind_of(file.name) == "other" or (b"\0" in start and not start.startswith(_WIDE_MARKS))
        if is_binary and suffix not in CONVERTED:
            raise Unreadable("it is not text, HTML, docx or PDF")
        if file.size > (limit := MAX_CONVERTED_BYTES if suffix in CONVERTED else MAX_TEXT_BYTES):
            raise Unreadable(f"it is larger than {limit // 2**20} MB")
        if suffix == ".pdf":
            return _pdf(file.path)
        text = _docx_text(file.path) if suffix == ".docx" else _text(file.path, suffix)
        return Document((text.removesuffix("\n"),), suffix)
    except OSError as error:
        raise Unreadable(error.strerror) from None


def _text(path: Path, suffix: str) -> str:
    try:
        with path.open("rb") as stream:
            text = re.sub(r"\r\n?", "\n", open_text(stream, "", _ENCODINGS).read().lstrip("\ufeff"))
    except InputError:
        raise Unreadable("its encoding is unknown or mixed; save it as UTF-8") from None
    if suffix in (".json", ".jsonl", ".ndjson", ".ipynb"):
        # JSON often spells é as an escape, which no query would match.
        return _valid(_JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))
    return html_text(text) if suffix in HTML else text


def _docx_text(path: Path) -> str:
    if text := html_text(_convert("docx", path)["html"]):
        return text
    raise Unreadable("it has no text")


def _pdf(path: Path) -> Document:
    found = _convert("pdf", path)
    return Document(
        pages=tuple(_CONTROLS.sub("", _valid(page)) for page in found["pages"]),
        suffix=".pdf",
        title=_valid(found["title"]),
        outline=tuple((_valid(title), page) for title, page in found["outline"]),
        unread=tuple(found["unread"]),
    )


def _valid(text: str) -> str:
    """Joins surrogate pairs and replaces lone surrogates, which cannot be stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _convert(kind: str, path: Path) -> dict[str, Any]:
    limits = {"seconds": MAX_SECONDS, "memory": MAX_MEMORY, "pages": MAX_PAGES, "characters": MAX_TEXT_BYTES}
    try:
        printed = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("converter.py")],
            input=json.dumps({"kind": kind, "path": str(path), **limits}).encode(),
            capture_output=True,
            # The converter limits its own CPU time. This allows for a busy machine.
            timeout=3 * MAX_SECONDS,
            check=True,
        ).stdout
    except subprocess.SubprocessError:
        raise Unreadable("it is damaged, or takes too much time or memory") from None
    result: dict[str, Any] = json.loads(printed)
    if "error" in result:
        raise Unreadable(result["error"])
    return result
