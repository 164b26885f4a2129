"""What `find` and `read` share: the files that they open, which may include a folder given as a tool."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from amicus.errors import InputError, warn_once
from amicus.item import Item, digest
from amicus.item_files import ItemFile
from amicus.tools.files.file_list import FileEntry, list_files, with_version
from amicus.tools.files.kinds import kind_of, suffix_of
from amicus.tools.files.parsers import CONVERTED, TEXT_TABLES

# The most text in one search, and the most files in PDF or docx.
MAX_SEARCHED, MAX_CONVERTED = 100 * 2**20, 1000


@dataclass(frozen=True)
class DocumentFolder:
    """A folder of documents for all of a judge's items. `contents` is a digest of its files."""

    file: ItemFile
    contents: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """Lists the folder at once, so that a wrong one is refused before any item is graded."""
        folder = with_version(ItemFile.of(path))
        files = list_files([folder])
        documents = [file for file in files if _is_document(file)]
        if not documents:
            raise InputError(f"{folder.path} has no text files, PDF or docx to search.")
        texts = [file for file in documents if suffix_of(file.name) not in CONVERTED]
        if sum(file.size for file in texts) > MAX_SEARCHED or len(documents) - len(texts) > MAX_CONVERTED:
            raise InputError(
                f"{folder.path} is too large to search: the limits are {MAX_SEARCHED // 2**20} MB of text "
                f"and {MAX_CONVERTED:,} PDF or docx files. "
                "Give a smaller folder, or a search tool of your own."
            )
        if others := [file.name for file in files if not _is_document(file)]:
            warn_once(
                f"`find` leaves out what is not a document, such as {others[0]} ({len(others)} in all)."
            )
        return cls(folder, digest({file.name.partition("/")[2]: _sha256(file.path) for file in documents}))


class DocumentTool:
    """A tool that opens the item's documents, and those of `folder`.

    The folder is not an option, because options are read from rubrics and runs, which may come from anyone.
    """

    def __init__(self, folder: DocumentFolder | None = None) -> None:
        self._folder = folder
        self._needs = () if folder else ("files",)
        self.captured = folder.contents if folder else ""

    def suits(self, item: Item) -> bool:
        """Whether there may be a document to open."""
        return bool(self._folder) or any(f.is_folder or kind_of(f.name) == "document" for f in item.attached)

    def _folder_files(self, item: Item) -> list[FileEntry]:
        """The files of the judge's own folder, without the data file, under a name of its own."""
        if not self._folder or any(file.path == self._folder.file.path for file in item.attached):
            return []
        data_file = item.origin and item.origin.data_file
        folder = replace(self._folder.file, excluded=(data_file,) if data_file else ())
        while any(file.name == folder.name for file in item.attached):
            folder = replace(folder, name=f"{folder.name}_")
        return list_files([folder])


def _is_document(file: FileEntry) -> bool:
    """Whether the file's name is one of text, code, HTML, docx or PDF."""
    return kind_of(file.name) == "document" or suffix_of(file.name) in TEXT_TABLES


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
