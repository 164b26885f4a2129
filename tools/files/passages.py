"""Cuts a document into the passages that are searched, and finds its headings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from amicus.evidence import Excerpt
from amicus.tools.files.parsers import HTML, TEXT_TABLES, Document

PASSAGE_CHARACTERS = 900

_MARKDOWN = (".md", ".mdx", ".markdown", ".docx", *HTML)
_PROSE = (*_MARKDOWN, ".txt", ".rst")
_HEADING = re.compile(r"#{1,6} +\S")
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|public|private|protected|static|abstract|final|async|pub) )*"
    r"(?:def|class|function|func(?: \([^()\n]{0,80}\))?|fn|struct|interface|enum|trait|type) (\w+)"
    r"|^(?:export )?(?:const |let |var |#define )?([A-Z][A-Z\d_]+)\b",
    re.MULTILINE,
)
# A line that is cut ends after a sentence or a record if it can, and else after a word.
_BREAKS = (re.compile(r"(?s).*(?:[.!?]\s|[。！？]|\},)"), re.compile(r"(?s).*[\s,，、]"))
_MAX_HEADING = 100


class Passage(NamedTuple):
    """Characters `start` to `end` of the page with this index.

    `context` are the offsets of earlier lines that it is read with: its heading, and its table's header.
    """

    page: int
    start: int
    end: int
    context: tuple[int, ...] = ()


def passages(document: Document) -> list[Passage]:
    """The units of search. A PDF's page is one, because a table means little without its title and years."""
    if document.has_pages:
        return [Passage(page, 0, len(text)) for page, text in enumerate(document.pages) if text]
    return list(split(document.pages[0], document.suffix))


def split(text: str, suffix: str, page: int = 0, size: int = PASSAGE_CHARACTERS) -> Iterator[Passage]:
    """Cuts a text into passages of whole lines, which start at a heading or a definition if there is one."""
    start = end = 0
    heading: tuple[int, ...] = ()
    header: tuple[int, ...] = (0,) if suffix in TEXT_TABLES else ()
    context: tuple[int, ...] = ()
    for at, line, is_heading in _lines(text, suffix, size):
        is_late = end - start > size / 2
        is_break = is_late and (at > end + 1 or (suffix not in _PROSE and _DEFINITION.match(line)))
        if end > start and (is_heading or is_break or at + len(line) - start > size):
            yield Passage(page, start, end, context)
            start = end
        if is_heading:
            heading = (at,)
        if suffix in _MARKDOWN:
            header = (header if header and at <= end + 1 else (at,)) if line.startswith("|") else ()
        if start == end:
            start, context = at, tuple(offset for offset in (*heading, *header) if offset < at)
        end = at + len(line)
    if end > start:
        yield Passage(page, start, end, context)


def line_at(text: str, offset: int, most: int = 400) -> str:
    """The line that starts at an offset, cut to `most` characters."""
    return text[offset : offset + most].partition("\n")[0]


def headings(document: Document) -> list[int]:
    """The offsets of the headings of a Markdown, HTML or docx file."""
    text = document.pages[0] if document.suffix in _MARKDOWN else ""
    return [at for at, _, is_heading in _lines(text, document.suffix, PASSAGE_CHARACTERS) if is_heading]


def excerpt_of(name: str, document: Document, passage: Passage) -> Excerpt:
    """A passage's text, with its page or its lines."""
    page = document.pages[passage.page]
    text = page[passage.start : passage.end]
    if document.has_pages:
        return Excerpt(file=name, page=passage.page + 1, text=text)
    first = page.count("\n", 0, passage.start) + 1
    return Excerpt(file=name, first_line=first, last_line=first + text.count("\n"), text=text)


def heading_text(document: Document, passage: Passage) -> str:
    """The words that say what a passage is about: its headings, or the names that its code defines."""
    page = document.pages[passage.page]
    text = page[passage.start : passage.end]
    if document.has_pages:
        return "\n".join(line for line in map(str.strip, text.split("\n")) if _is_title(line))
    if document.suffix in _MARKDOWN:
        lines = (line_at(page, offset) for offset in (*passage.context, passage.start))
        return "\n".join(filter(_HEADING.match, lines))
    return "" if document.suffix in _PROSE else " ".join(map("".join, _DEFINITION.findall(text)))


def _is_title(line: str) -> bool:
    """Whether a line of a PDF is short, stands alone and is in capitals or title case."""
    if not 0 < len(line) <= _MAX_HEADING or "  " in line or line.endswith((".", ",", ";", "。", "，")):
        return False
    words = [word for word in line.split() if len(word) > 3 and word[0].isalpha()]
    return 0 < len(words) < 2 * sum(word[0].isupper() for word in words)


def _lines(text: str, suffix: str, size: int) -> Iterator[tuple[int, str, bool]]:
    """Yields each line that is not blank with its offset, a long one in pieces, and if it is a heading."""
    in_code = False
    for found in re.finditer(r".+", text):
        at, end = found.span()
        in_code ^= text.startswith(("```", "~~~"), at)
        is_heading = suffix in _MARKDOWN and not in_code and bool(_HEADING.match(text, at))
        while at < end:
            cut = end
            if end - at > size:
                breaks = (kind.match(text, at + size // 2, at + size) for kind in _BREAKS)
                cut = next((found.end() for found in breaks if found), at + size)
            if not text[at:cut].isspace():
                yield at, text[at:cut], is_heading
            at, is_heading = cut, False
