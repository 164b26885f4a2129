"""`read`: the judge reads a document by page, or a file by lines."""

import posixpath
import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice

from pydantic import AliasChoices, BaseModel, Field

from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.actions.document_tool import DocumentTool
from amicus.tools.base import Card
from amicus.tools.files.document_cache import cached
from amicus.tools.files.documents import first_few, length_of, page_ranges
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.kinds import kind_of
from amicus.tools.files.parsers import Document, Unreadable
from amicus.tools.files.passages import Passage, excerpt_of
from amicus.tools.isolation import in_thread
from amicus.tools.text.unicode import compose
from amicus.tools.timeout import timeout_paused

_CHARACTERS, _LINES, _PAGES, _NAMES = 12_000, 400, 10, 100


class Place(BaseModel):
    """The arguments of `read`."""

    path: str = Field("", description="A file, or a folder to list. Optional if there is one document.")
    page: int | None = Field(None, ge=1, description="In a PDF, its position from 1, not the printed number.")
    last_page: int | None = Field(None, ge=1)
    first_line: int = Field(
        1,
        ge=1,
        description="In other files.",
        validation_alias=AliasChoices("first_line", "start_line", "line"),
    )
    last_line: int | None = Field(None, ge=1, validation_alias=AliasChoices("last_line", "end_line"))
    skip: int = Field(0, ge=0, description="Characters to skip, when a result says so.")


class _Mistake(Exception):
    """The judge named a file or a place that does not exist."""


class Read(DocumentTool):
    """Returns pages or lines of one file, and says how to read on."""

    arguments = Place

    @property
    def card(self) -> Card:
        return Card(
            name="read",
            measures="Returns pages of a PDF, or lines of text, code, HTML or docx.",
            reading="In a long file, use `find` first. A result says how to read on.",
            blind_spots="pictures, charts and scanned pages.",
            cost="free",
            needs=self._needs,
            reads=(),
            alone=(),
        )

    async def measure(self, item: Item, arguments: Place) -> Evidence:
        # Parsing has limits of its own, and is done once for all items.
        with timeout_paused():
            try:
                return await in_thread(self._read, item, arguments)
            except _Mistake as mistake:
                return Evidence(note=str(mistake), failed=True)

    def _read(self, item: Item, place: Place) -> Evidence:
        files = [*list_files(item.attached), *self._folder_files(item)]
        path = posixpath.normpath(compose(place.path).replace("\\", "/"))
        if not (file := _only_document(files) if path == "." else _file_named(path, files)):
            return Evidence(note=_folder_listing(path, files))
        try:
            document = cached(file).document()
        except Unreadable as reason:
            return Evidence(note=f"{file.name} cannot be read, as {reason}.", failed=True)
        shown, notes = (_pages if document.has_pages else _lines)(file.name, document, place)
        return Evidence(
            note=" ".join([f"{file.name} has {length_of(document)}.", *notes]),
            excerpts=[excerpt_of(file.name, document, part) for part in shown if part.end > part.start],
        )


def _only_document(files: Sequence[FileEntry]) -> FileEntry | None:
    documents = [file for file in files if kind_of(file.name) == "document"] or files
    return documents[0] if len(documents) == 1 else None


def _file_named(path: str, files: Sequence[FileEntry]) -> FileEntry | None:
    """The file with this name, with this path inside an attached folder, or whose path ends so."""
    named = [(compose(file.name), file) for file in files]
    found = (
        [file for name, file in named if name == path]
        or [file for name, file in named if name.partition("/")[2] == path]
        or [file for name, file in named if name.endswith(f"/{path}")]
    )
    if len(found) > 1:
        raise _Mistake(f"'{path}' may be {first_few([file.name for file in found], 10)}. Name one.")
    return found[0] if found else None


def _folder_listing(path: str, files: Sequence[FileEntry]) -> str:
    inside = re.compile("^" if path == "." else f"(?:^|/){re.escape(path)}/")
    names = [compose(file.name) for file in files]
    below = (re.match(r"[^/]*/?", name[found.end() :]) for name in names if (found := inside.search(name)))
    if entries := list(dict.fromkeys(entry[0] for entry in below if entry)):
        opening = "Give a `path`. There are" if path == "." else f"The folder {path} has"
        return f"{opening}: {first_few(entries, _NAMES)}"
    by_base = {posixpath.basename(name): name for name in reversed(names[:10_000])}
    close = [by_base[base] for base in get_close_matches(posixpath.basename(path), by_base)]
    hint = f"Similar names: {', '.join(close)}." if close else f"The files: {first_few(names, 10)}."
    raise _Mistake(f"There is no file '{path}' that can be opened; hidden files never can. {hint}")


def _pages(name: str, document: Document, place: Place) -> tuple[list[Passage], list[str]]:
    first = place.page or 1
    last = min(place.last_page or place.page or document.length, document.length)
    if first > last:
        raise _Mistake(f"{name} has {length_of(document)}. Give a `page` among them, up to `last_page`.")
    text = document.pages[first - 1]
    end = _cut(text, place.skip, len(text))
    shown, size = [Passage(first - 1, place.skip, end)], end - place.skip
    if end < len(text):
        following = end + (text[end] == "\n")
        return shown, [f"The page goes on: page={first}, skip={following}."]
    for index in range(first, min(last, first - 1 + _PAGES)):
        if (size := size + len(document.pages[index])) > _CHARACTERS:
            break
        shown.append(Passage(index, 0, len(document.pages[index])))
    numbers, notes = [part.page + 1 for part in shown], []
    if unread := [number for number in numbers if number in document.unread]:
        notes.append(f"Cannot be read, as scanned or damaged: {page_ranges(unread)}.")
    elif not any(document.pages[part.page] for part in shown):
        notes.append(f"There is no text on {page_ranges(numbers)}.")
    return shown, [
        *notes,
        f"Next: page={numbers[-1] + 1}." if numbers[-1] < document.length else "This is the end.",
    ]


def _lines(name: str, document: Document, place: Place) -> tuple[list[Passage], list[str]]:
    text, first = document.pages[0], place.first_line
    if (place.page or 1) > 1:
        raise _Mistake(f"{name} has no pages, but {length_of(document)}. Give a `first_line`.")
    last = min(place.last_line or document.length, document.length, first + _LINES - 1)
    if text and first > last:
        raise _Mistake(
            f"{name} has {length_of(document)}. Give a `first_line` among them, up to `last_line`."
        )
    lines = [line.span() for line in islice(re.finditer(r"(?m)^.*", text), first - 1, last)] or [(0, 0)]
    start = min(lines[0][0] + place.skip, lines[0][1])
    end = _cut(text, start, lines[-1][1])
    following = first + text.count("\n", start, end) + 1
    if end < lines[0][1]:
        note = f"The line goes on: first_line={first}, skip={end - lines[0][0]}."
    else:
        note = f"Next: first_line={following}." if following <= document.length else "This is the end."
    return [Passage(0, start, end)], [note]


def _cut(text: str, start: int, end: int) -> int:
    """Where a result ends: at `end` if that fits, or else after the last whole line that does."""
    if end - start <= _CHARACTERS:
        return end
    line_end = text.rfind("\n", start, start + _CHARACTERS)
    return line_end if line_end >= 0 else start + _CHARACTERS
