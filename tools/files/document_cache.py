"""Keeps parsed and indexed documents in memory, so that each file is read once however many items name it."""

import os
import threading
from collections import OrderedDict

from amicus.errors import warn_once
from amicus.tools.files.file_list import FileEntry
from amicus.tools.files.kinds import suffix_of
from amicus.tools.files.parsers import CONVERTED, Document, Unreadable, parse
from amicus.tools.files.passages import Passage, heading_text, passages
from amicus.tools.files.search_index import SearchIndex

MAX_CACHED_CHARACTERS = 150 * 2**20
# What an entry takes besides its text, in the same unit.
_OVERHEAD = 300


class CachedDocument:
    """One version of a file. Whoever asks first does the work, and the others wait for it."""

    def __init__(self, file: FileEntry) -> None:
        self._file, self._lock = file, threading.RLock()
        self._parsed: Document | str | None = None
        self._indexed: tuple[list[Passage], SearchIndex] | None = None

    def document(self) -> Document:
        """The file's text. Raises `Unreadable`."""
        with self._lock:
            if self._parsed is None:
                try:
                    self._parsed = parse(self._file)
                    _cache().charge(self._file, self._parsed.size)
                except Unreadable as reason:
                    self._parsed = str(reason)
                    if suffix_of(self._file.name) in CONVERTED:
                        warn_once(f"{self._file.path} cannot be read: {reason}. The judge is told so.")
        if isinstance(self._parsed, str):
            raise Unreadable(self._parsed)
        return self._parsed

    def index(self) -> tuple[list[Passage], SearchIndex]:
        """The file's passages, and their index. Raises `Unreadable`."""
        with self._lock:
            if self._indexed is None:
                document = self.document()
                found = passages(document)
                texts = (
                    (document.pages[each.page][each.start : each.end], self._heading(document, each))
                    for each in found
                )
                self._indexed = found, SearchIndex(texts)
            return self._indexed

    def _heading(self, document: Document, passage: Passage) -> str:
        return f"{self._file.name}\n{heading_text(document, passage)}"


class _Cache:
    """Drops the documents that were used least recently."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._documents = OrderedDict[FileEntry, CachedDocument]()
        self._sizes: dict[FileEntry, int] = {}
        self._size = 0

    def get(self, file: FileEntry) -> CachedDocument:
        with self._lock:
            if file not in self._documents:
                self._documents[file], self._sizes[file] = CachedDocument(file), _OVERHEAD
                self._size += _OVERHEAD
            self._documents.move_to_end(file)
            while self._size > MAX_CACHED_CHARACTERS and len(self._documents) > 1:
                self._size -= self._sizes.pop(self._documents.popitem(last=False)[0])
            return self._documents[file]

    def charge(self, file: FileEntry, characters: int) -> None:
        with self._lock:
            if file in self._sizes:
                self._sizes[file] += characters
                self._size += characters


_caches: dict[int, _Cache] = {}


def _cache() -> _Cache:
    """A forked child gets locks of its own, and threads that come at once get the same cache."""
    return _caches.get(os.getpid()) or _caches.setdefault(os.getpid(), _Cache())


def cached(file: FileEntry) -> CachedDocument:
    """The file's entry in this process's cache."""
    return _cache().get(file)
