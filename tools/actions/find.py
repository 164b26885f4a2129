"""`find`: the judge searches a folder of the user's documents."""

import hashlib
import logging
import sqlite3
import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex
from pydantic import BaseModel, Field

from amicus.errors import InputError
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.tools.actions.documents import Passage, documents, passages
from amicus.tools.base import Card
from amicus.tools.isolation import in_thread
from amicus.tools.timeout import timeout_paused

log = logging.getLogger("amicus")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_BEST = 4
# A longer note would be cut in the middle of a passage.
_CHARACTERS = 3900
_TERMS = 200


class Query(BaseModel):
    query: str = Field(description="Words that the passage would contain.")


class Find:
    """The folder is listed at once, so that a wrong one is refused before any item is graded."""

    arguments = Query

    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.resolve()
        texts, others = documents(folder)
        self._files = {self._name(path): path for path in texts}
        if not self._files:
            raise InputError(f"{folder} has no text files to search. Convert PDF and Office files to text.")
        if others:
            log.warning(
                "`find` leaves out what is not text, such as %s (%d in all).", others[0].name, len(others)
            )
        self.captured = digest(
            {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in self._files.items()}
        )
        self.card = Card(
            name="find",
            measures="Searches the user's documents, and returns the best passages with file and line.",
            reading="Use it to check a claim that the item's own sources do not settle.",
            blind_spots="it matches words, not meaning: finding nothing does not make a claim false.",
            cost="free",
            reads=(),
            alone=(),
        )
        self._index = _Index()

    async def measure(self, item: Item, arguments: Query) -> Evidence:
        with timeout_paused():
            await in_thread(self._index.build, self._files)
        note = ""
        for found in await in_thread(self._index.search, arguments.query):
            lines = (
                f"line {found.first}" if found.first == found.last else f"lines {found.first}-{found.last}"
            )
            under = f", under “{found.heading}”" if found.heading not in found.text else ""
            shown = f"\n[{found.file}, {lines}{under}]\n{found.text}"
            note += shown if len(note + shown) <= _CHARACTERS else ""
        return Evidence(note=f"Best passages first:{note}" if note else "No passage has any of these words.")

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix().encode(errors="replace").decode()


class _Index:
    """SQLite's FTS5, in memory, ranked by BM25."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._passages: list[Passage] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds its own."""
        return _Index, ()

    def build(self, files: dict[str, Path]) -> None:
        with self._lock:
            if self._database:
                return
            found = [passage for name, path in files.items() for passage in passages(path, name)]
            database = sqlite3.connect(":memory:", check_same_thread=False)
            database.execute(
                "CREATE VIRTUAL TABLE passages USING fts5(words, content='', "
                "tokenize=\"porter unicode61 remove_diacritics 2 categories 'L* N* M*'\")"
            )
            words = (" ".join(_terms(f"{p.file} {p.heading} {p.text}")) for p in found)
            database.executemany("INSERT INTO passages(rowid, words) VALUES (?, ?)", enumerate(words))
            self._passages, self._database = found, database

    def search(self, query: str) -> Sequence[Passage]:
        # In quotes, a word such as NOT is no operator. A term has only letters and digits.
        match = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(_terms(query)))[:_TERMS])
        if not match or not self._database:
            return []
        with self._lock:
            rows = self._database.execute(
                "SELECT rowid, rank FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?",
                (match, _BEST),
            ).fetchall()
        # Ranks are negative. A passage far behind the best shares only common words, and costs tokens.
        return [self._passages[row] for row, rank in rows if rank <= rows[0][1] / 4]


def _terms(text: str) -> list[str]:
    """FTS5 splits at spaces, so a script without them is indexed by characters and pairs of them."""
    terms = []
    for word in _WORD.finditer(unicodedata.normalize("NFKC", text)):
        run = word[1]
        terms += [*run, *(run[at : at + 2] for at in range(len(run) - 1))] if run else [word[0]]
    return terms
