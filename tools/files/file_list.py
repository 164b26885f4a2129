"""Lists the files of an item that tools may open, and notices when they change.

Tools open only what `list_files` returns. The rules for what it leaves out are in `access.py`.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from amicus.errors import InputError, warn_once
from amicus.item import digest
from amicus.item_files import ItemFile
from amicus.tools.files.access import InodeFilter, amicus_paths, is_hidden, is_run_folder, link_target
from amicus.tools.files.kinds import LOG_SUFFIXES, change_logs, kind_of

MAX_FILES, MAX_BYTES = 100_000, 20 * 10**9


class FileEntry(NamedTuple):
    """A regular file that tools may open.

    `name` is the attached file's name, followed for a folder by the path inside it: `repo/src/app.py`.
    `stamp` changes whenever the content does, so what is cached by entry is never out of date.
    """

    name: str
    path: Path
    size: int
    stamp: str


def list_files(attached: Iterable[ItemFile]) -> list[FileEntry]:
    """Every file that tools may open, in the order attached and then by name.

    Left out are hidden files and hard links to them, links that lead out of the roots, excluded files and
    runs' folders. Raises `InputError` if a file is gone, or beyond `MAX_FILES` or `MAX_BYTES`.
    """
    return [entry for file in attached for entry in _entries(file)]


def with_version(file: ItemFile) -> ItemFile:
    """Looks at the disk, and returns the file with its present version. Raises as `list_files` does."""
    return replace(file, version=digest([(entry.name, entry.stamp) for entry in _scan(file)]))


def content_hash(file: ItemFile) -> str:
    """A hash of the entries' names and contents. Unlike the version, it is the same for a copy."""
    # Even reading a database may create these files. A log that holds changes is hashed with its database.
    entries = [entry for entry in _entries(file) if not entry.name.endswith((*LOG_SUFFIXES, "-shm"))]
    return digest([(entry.name, _hashes(entry)) for entry in entries])


def _hashes(entry: FileEntry) -> list[str]:
    hashes = []
    for path in (entry.path, *(change_logs(entry.path) if kind_of(entry.name) == "database" else ())):
        with suppress(OSError), path.open("rb") as content:
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest())
    return hashes


def check_limits(what: str, count: int, size: int) -> None:
    """Raises `InputError` if this many files or bytes are more than an item may have."""
    if count > MAX_FILES or size > MAX_BYTES:
        limit = f"{MAX_FILES:,} files" if count > MAX_FILES else f"{MAX_BYTES / 10**9:g} GB"
        raise InputError(f"There is more than {limit} in {what}. Name only what the judge needs.")


def _entries(file: ItemFile) -> tuple[FileEntry, ...]:
    """A folder is scanned once for each of its versions, and a single file every time."""
    return _cached_scan(file) if file.is_folder and file.version else _scan(file)


def _scan(file: ItemFile) -> tuple[FileEntry, ...]:
    entries, size, inodes = [], 0, InodeFilter(file)
    try:
        for count, (name, path) in enumerate(_walk(file) if file.is_folder else [(file.name, file.path)], 1):
            status = path.stat()
            if stat.S_ISREG(status.st_mode) and not inodes.refuses(path, status):
                logs = change_logs(path) if kind_of(name) == "database" else []
                stamp = " ".join(map(_stamp, [status, *(log.stat() for log in logs)]))
                entries.append(FileEntry(name, path, status.st_size, stamp))
                size += status.st_size
            check_limits(f"'{file.name}'", count, size)
    except OSError as error:
        raise InputError(f"'{file.name}' cannot be read: {error.strerror}.") from None
    return tuple(sorted(entries))


_cached_scan = lru_cache(maxsize=64)(_scan)


def _walk(folder: ItemFile) -> Iterator[tuple[str, Path]]:
    """Yields the name and the resolved path of all that is reachable below a folder."""
    waiting, seen, own = [(folder.name, folder.path)], set[Path](), amicus_paths()
    while waiting:
        prefix, parent = waiting.pop()
        with os.scandir(parent) as children:
            # One more than the limit is enough to refuse a folder of any size.
            visible = list(islice((child for child in children if not is_hidden(child.name)), MAX_FILES + 1))
        for child in sorted(visible, key=lambda child: child.name):
            path = link_target(Path(child), folder) if child.is_symlink() else parent / child.name
            if path is None or path in own:
                continue
            # A name that is not UTF-8 could be neither stored nor sent.
            shown = f"{prefix}/{child.name.encode(errors='replace').decode()}"
            yield shown, path
            if child.is_dir() and path not in seen and not is_run_folder(path):
                seen.add(path)
                if os.access(path, os.R_OK | os.X_OK):
                    waiting.append((shown, path))
                else:
                    warn_once(f"The folder {path} cannot be read, so tools do not see it.")


def _stamp(status: os.stat_result) -> str:
    # A program can set the time of modification back, but not the time of the last change of status.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
