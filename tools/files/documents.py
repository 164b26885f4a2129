"""Describes an item's documents for the judge."""

from collections.abc import Sequence
from itertools import groupby
from weakref import WeakKeyDictionary

from amicus.item import Item
from amicus.item_files import ItemFile
from amicus.tools.files.document_cache import cached
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.kinds import kind_of, suffix_of
from amicus.tools.files.parsers import CONVERTED, Document, Unreadable
from amicus.tools.files.passages import headings, line_at
from amicus.tools.isolation import in_thread
from amicus.tools.timeout import timeout_paused

_MAX_DESCRIBED = 20
# The documents of one overview share this many characters for their outlines.
_OUTLINES, _MAX_OUTLINE = 2400, 600
_MAX_TITLE = 100

_outlines = WeakKeyDictionary[Document, list[str]]()


async def describe_documents(item: Item) -> str:
    """A line for each document, with its length and its title or outline, or why it cannot be read.

    Of a folder's files only those in PDF and docx are described, since its tree shows the others.
    """
    with timeout_paused():
        return await in_thread(_overview, item.attached) if item.attached else ""


def length_of(document: Document) -> str:
    """Such as "12 pages" or "1 line"."""
    return f"{document.length:,} {'page' if document.has_pages else 'line'}{'s' * (document.length != 1)}"


def page_ranges(pages: Sequence[int]) -> str:
    """Names pages, as in "pages 2-4, 9"."""
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda at: at[1] - at[0])]
    named = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"page{'s' * (len(pages) > 1)} {first_few(named, 10)}"


def first_few(names: Sequence[str], most: int) -> str:
    """Lists at most `most` names, and counts the rest."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _overview(attached: Sequence[ItemFile]) -> str:
    files = [
        *list_files(f for f in attached if not f.is_folder and kind_of(f.name) in ("document", "other")),
        *(f for f in list_files(f for f in attached if f.is_folder) if suffix_of(f.name) in CONVERTED),
    ]
    shown, rest = files[:_MAX_DESCRIBED], files[_MAX_DESCRIBED:]
    lines = [f"{file.name}: {_describe(file, min(_OUTLINES // len(shown), _MAX_OUTLINE))}" for file in shown]
    return "\n".join([*lines, *[f"Also {first_few([file.name for file in rest], 10)}."] * bool(rest)])


def _describe(file: FileEntry, room: int) -> str:
    try:
        document = cached(file).document()
    except Unreadable as reason:
        return f"cannot be read, as {reason}."
    parts = [length_of(document)]
    if document.unread:
        parts.append(f"Cannot be read, as scanned or damaged: {page_ranges(document.unread)}")
    if document.title.strip():
        parts.append(f"Title: {_brief(document.title)}")
    if (outline := _outlines.get(document)) is None:
        outline = _outlines[document] = _outline(document)
    if len(outline) < 2 and (opening := _brief(next(filter(None, document.pages), "")[:5000], room // 3)):
        parts.append(f"Starts: “{opening}”")
    elif outline:
        fitting = max(room * len(outline) // sum(len(entry) + 2 for entry in outline), 1)
        parts.append(f"Outline: {first_few(outline, fitting)}")
    return ". ".join(parts) + "."


def _outline(document: Document) -> list[str]:
    """The bookmarks, or the headings of the top two levels, each with its place."""
    if document.has_pages:
        return [f"{_brief(title)} (page {page})" for title, page in document.outline]
    text, found = document.pages[0], headings(document)
    levels = sorted({len(line_at(text, offset).split()[0]) for offset in found})[:2]
    entries, number, counted = [], 1, 0
    for offset in found:
        marks, _, title = line_at(text, offset).partition(" ")
        number, counted = number + text.count("\n", counted, offset), offset
        entries += [f"{_brief(title)} (line {number})"] * (len(marks) in levels)
    return entries


def _brief(text: str, most: int = _MAX_TITLE) -> str:
    words = " ".join(text.split())
    return words if len(words) <= most else f"{words[:most]}…"
