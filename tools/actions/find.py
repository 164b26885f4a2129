"""`find`: the judge searches documents and code."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Excerpt
from amicus.item import Item
from amicus.tools.actions.document_tool import MAX_CONVERTED, MAX_SEARCHED, DocumentTool
from amicus.tools.base import Card
from amicus.tools.files.document_cache import CachedDocument, cached
from amicus.tools.files.documents import first_few, page_ranges
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.kinds import kind_of, suffix_of
from amicus.tools.files.parsers import CONVERTED, TEXT_TABLES, Document, Unreadable
from amicus.tools.files.passages import Passage, excerpt_of, line_at, split
from amicus.tools.files.search_index import SearchIndex, search
from amicus.tools.isolation import in_thread
from amicus.tools.timeout import timeout_paused

_RESULTS = 4
# The best page of a PDF is shown whole up to this size, which spares the judge a round to read it.
_WHOLE_PAGE, _PART_OF_PAGE = 8000, 1100
# `sql` serves an item's larger tables.
_MAX_TABLE_BYTES = 2**20
_INSTALLED = re.compile(r"/(?:node_modules|site-packages)/")


class Query(BaseModel):
    """The arguments of `find`."""

    query: str = Field(description="Words that the passage would contain: a heading, a name or a figure.")
    path: str = Field("", description="Search only the files whose path contains this.")


class Find(DocumentTool):
    """Searches by words, and returns the best passages with their places."""

    arguments = Query

    @property
    def card(self) -> Card:
        return Card(
            name="find",
            measures="Searches the documents and code, and returns the best passages with their places.",
            reading="Use the document's own words, and one query for each fact. `read` shows more.",
            blind_spots="it matches words, not meaning: finding nothing does not make a claim false.",
            cost="free",
            needs=self._needs,
            reads=(),
            alone=(),
            version=2,
        )

    async def measure(self, item: Item, arguments: Query) -> Evidence:
        # Parsing has limits of its own, and is done once for all items.
        with timeout_paused():
            return await in_thread(self._find, item, arguments)

    def _find(self, item: Item, arguments: Query) -> Evidence:
        files = [*filter(_is_searched, list_files(item.attached)), *self._folder_files(item)]
        within = arguments.path.removeprefix("./").casefold() if arguments.path != "." else ""
        if within and not (files := [file for file in files if within in file.name.casefold()]):
            return Evidence(note=f"No document's path contains '{arguments.path}'.", failed=True)
        opened, left_out = _open(files)
        hits = search([entry.index()[1] for _, entry in opened], arguments.query, _RESULTS)
        excerpts: list[Excerpt] = []
        for rank, (position, number) in enumerate(hits):
            name, entry = opened[position]
            for part in _shown(entry.document(), entry.index()[0][number], arguments.query, rank == 0):
                if (excerpt := excerpt_of(name, entry.document(), part)) not in excerpts:
                    excerpts.append(excerpt)
        notes = [f"Not searched, as {reason}: {first_few(names, 3)}." for reason, names in left_out.items()]
        if not opened:
            return Evidence(note=" ".join(["No document can be searched.", *notes]), failed=True)
        found = "Best passages first." if hits else "No passage has any of these words."
        return Evidence(note=" ".join([found, *notes]), excerpts=excerpts)


def _is_searched(file: FileEntry) -> bool:
    if kind_of(file.name) in ("database", "table"):
        return suffix_of(file.name) in TEXT_TABLES and file.size <= _MAX_TABLE_BYTES
    return True


def _open(files: Sequence[FileEntry]) -> tuple[list[tuple[str, CachedDocument]], dict[str, list[str]]]:
    """Returns the files that can be searched with their names, and the names of the others by reason."""
    opened, left_out, size, converted = [], defaultdict(list), 0, 0
    # A project's installed packages must not use up the limit, or crowd out its own code.
    own = [file for file in files if not _INSTALLED.search(file.name)] or files
    if installed := len(files) - len(own):
        left_out["they are installed packages; give a `path`"].append(f"{installed:,} files")
    for file in own:
        converted += suffix_of(file.name) in CONVERTED
        if size > MAX_SEARCHED or converted > MAX_CONVERTED:
            left_out["there is too much for one search; give a `path`"].append(file.name)
            continue
        try:
            document = (entry := cached(file)).document()
        except Unreadable as reason:
            left_out[str(reason)].append(file.name)
            continue
        opened.append((file.name, entry))
        size += document.size
        if document.unread:
            left_out["they are scanned or damaged"].append(f"{file.name} ({page_ranges(document.unread)})")
    return opened, left_out


def _shown(document: Document, passage: Passage, query: str, is_best: bool) -> Iterator[Passage]:
    """What is shown of a hit: a passage after its heading and header, or a page or its best part."""
    text = document.pages[passage.page]
    if not document.has_pages:
        yield from (Passage(0, at, at + len(line_at(text, at))) for at in passage.context)
        yield passage
    elif len(text) <= (_WHOLE_PAGE if is_best else _PART_OF_PAGE):
        yield passage
    else:
        parts = list(split(text, ".txt", passage.page, _WHOLE_PAGE if is_best else _PART_OF_PAGE))
        best = search([SearchIndex((text[part.start : part.end], "") for part in parts)], query, 1)
        yield parts[best[0][1] if best else 0]
