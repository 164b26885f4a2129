"""The passages of a folder's documents, in an order that spreads questions over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from amicus.errors import InputError
from amicus.evidence import Excerpt
from amicus.item import digest
from amicus.item_files import ItemFile
from amicus.tools.actions.document_tool import MAX_CONVERTED, MAX_SEARCHED
from amicus.tools.files.documents import first_few, page_ranges
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.kinds import kind_of, suffix_of
from amicus.tools.files.parsers import CONVERTED, TEXT_TABLES, Document, Unreadable, parse
from amicus.tools.files.passages import Passage, excerpt_of, heading_text, line_at, passages, split
from amicus.tools.files.search_index import SearchIndex, search
from amicus.tools.text.segments import count_words

# Files that come with saved web pages, and say nothing to a reader.
_ASSETS = (".css", ".js", ".map", ".svg")
_PART_OF_PAGE = 2500
_FEWEST_WORDS = 6
# Documents of up to this many characters in all are shown whole, in place of a search.
_SHOWN_WHOLE = 20_000
_HITS = 4
# Its multiples fill the interval from 0 to 1 evenly, however few are taken.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Source:
    """A passage of a document."""

    file: str
    document: Document
    passage: Passage

    @property
    def text(self) -> str:
        """The passage as it is written."""
        return self.document.pages[self.passage.page][self.passage.start : self.passage.end]

    @cached_property
    def excerpt(self) -> Excerpt:
        """The text with its place."""
        return excerpt_of(self.file, self.document, self.passage)

    @property
    def shown(self) -> str:
        """What a model reads: the file's name, the heading and table header above the text, and the text."""
        page = self.document.pages[self.passage.page]
        return "\n".join([f"[{self.file}]", *(line_at(page, at) for at in self.passage.context), self.text])


class Corpus:
    """The documents at a path. Files that are `is_output` are passed over.

    `spread` has the passages to ask about, of which any first few cover the documents evenly. `left_out` says
    why a file, or a part of it, is not used. Raises `InputError` if there is too much text, or none.
    """

    def __init__(self, path: Path, is_output: Callable[[Path], bool]) -> None:
        self.left_out: dict[str, str] = {}
        by_file = [self._read(file, path) for file in _files(path) if not is_output(file.path)]
        self.sources = [source for sources in by_file for source in sources]
        self.spread = _spread(by_file)
        if not self.spread:
            causes = first_few([f"{name}: {cause}" for name, cause in self.left_out.items()], 3)
            raise InputError(
                f"{path} has no text to ask about{f' ({causes})' * bool(causes)}. "
                "Name a folder of text, Markdown, HTML, PDF or docx files."
            )
        self._is_short = sum(len(source.text) for source in self.sources) <= _SHOWN_WHOLE
        self._index = SearchIndex(
            (source.text, f"{source.file}\n{heading_text(source.document, source.passage)}")
            for source in self.sources
        )

    def partner(self, source: Source) -> Source:
        """The passage that has most in common with this one, from another document if there is one."""
        others = [s for s in self._search(source.text, 20) if s.text != source.text and _has_content(s)]
        others = others or [other for other in self.spread[:2] if other is not source]
        return next((other for other in others if other.file != source.file), others[0])

    def possible_answers(self, queries: Sequence[str]) -> list[Source]:
        """The passages in which to look for an answer: all if they are few, or else each query's best."""
        return self.sources if self._is_short else [s for q in queries for s in self._search(q, _HITS)]

    def _search(self, query: str, most: int) -> list[Source]:
        return [self.sources[number] for _, number in search([self._index], query, most)]

    def _read(self, file: FileEntry, root: Path) -> list[Source]:
        name = file.name.partition("/")[2] if root.is_dir() else file.name
        try:
            if not _is_document(file):
                raise Unreadable("it is not a document")
            document = parse(file)
        except Unreadable as reason:
            self.left_out[name] = str(reason)
            return []
        if document.unread:
            self.left_out[f"{name} ({page_ranges(document.unread)})"] = "it is scanned or damaged"
        return [Source(name, document, passage) for passage in _passages(document)]


def _files(path: Path) -> list[FileEntry]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a folder of documents.")
    files = list_files([ItemFile.of(path)])
    documents = list(filter(_is_document, files))
    texts = [file.size for file in documents if suffix_of(file.name) not in CONVERTED]
    if sum(texts) > MAX_SEARCHED or len(documents) - len(texts) > MAX_CONVERTED:
        raise InputError(
            f"{path} has more than {MAX_SEARCHED // 2**20} MB of text or {MAX_CONVERTED:,} PDF and docx "
            "files. Name a smaller folder."
        )
    return files


def _is_document(file: FileEntry) -> bool:
    suffix = suffix_of(file.name)
    return suffix in TEXT_TABLES or (kind_of(file.name) == "document" and suffix not in _ASSETS)


def _passages(document: Document) -> Iterator[Passage]:
    """Cuts a PDF's pages too, since several passages share one prompt."""
    if not document.has_pages:
        return iter(passages(document))
    return (part for n, text in enumerate(document.pages) for part in split(text, ".txt", n, _PART_OF_PAGE))


def _has_content(source: Source) -> bool:
    return count_words(source.text) >= _FEWEST_WORDS


def _spread(by_file: Sequence[Sequence[Source]]) -> list[Source]:
    """Orders the passages: one of each document, and then each document's in proportion to its length.

    A text that occurs several times, such as a footer, is taken once.
    """
    ranked, seen = [], set[str]()
    for sources in by_file:
        own = list({s.text: s for s in sources if s.text not in seen and _has_content(s)}.values())
        seen.update(source.text for source in own)
        order = sorted(range(len(own)), key=lambda at: (0.5 + at * _GOLDEN_RATIO) % 1)
        ranked += [((turn / len(own), digest(own[at].file)), own[at]) for turn, at in enumerate(order)]
    return [source for _, source in sorted(ranked, key=lambda entry: entry[0])]
