"""Lists an item's files. Tools open only what is listed here, so this decides what they may reach."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from amicus.disk_cache import cache_folder, data_folder
from amicus.errors import InputError, warn_once
from amicus.item import digest
from amicus.item_files import ItemFile
from amicus.options import option

MAX_FILES, MAX_BYTES = 100_000, 20 * 10**9

Kind = Literal["database", "table", "document", "other"]

_SUFFIXES: dict[Kind, str] = {
    "database": "db db3 s3db sqlite sqlite3 duckdb ddb",
    "table": "csv tsv parquet xlsx xlsm",
    "other": "png jpg jpeg gif webp bmp ico tif tiff heic mp3 wav flac ogg mp4 mov avi mkv webm "
    "ttf otf woff woff2 zip gz tgz bz2 xz zst 7z rar tar jar whl exe dll so dylib o a class pyc wasm bin "
    "pkl pickle npy npz pt pth onnx safetensors h5 feather arrow doc xls ppt pptx odt ods "
    "wal db-wal db-shm sqlite-wal sqlite-shm sqlite3-wal sqlite3-shm",
}
_KIND_OF = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# The settings may hold a key. Python's bytecode changes whenever the code is run.
HIDDEN_NAMES = ("amicus.toml", "__pycache__")
# Where SQLite and DuckDB keep the changes that are not yet in the database's own file.
_LOG_SUFFIXES = ("-wal", ".wal")


class FileEntry(NamedTuple):
    """A regular file that tools may open.

    `name` is the attached file's name, followed for a folder by the path inside it: `repo/src/app.py`.
    `stamp` changes whenever the content does, so what is cached by entry is never out of date.
    """

    name: str
    path: Path
    size: int
    stamp: str


class Withheld:
    """Recognises the files that are kept from tools under any name, in or beside one attached file."""

    def __init__(self, file: ItemFile) -> None:
        self._file, self._excluded = file, _identities(file.excluded)

    def includes(self, path: Path, status: os.stat_result) -> bool:
        """Whether this is an excluded file, or a hard link to a hidden file or to one of a run."""
        if (status.st_dev, status.st_ino) in self._excluded:
            return True
        if status.st_nlink == 1:
            return False
        # One .gitignore may be linked into several folders.
        others = [p for p in self._hidden.get(status.st_ino, ()) if p.name != path.name or p.name[0] != "."]
        if is_link := (status.st_dev, status.st_ino) in _identities(set(others) - {path}):
            warn_once(f"Tools do not open the hard links to hidden files in {self._file.path}. Use copies.")
        return is_link

    @cached_property
    def _hidden(self) -> dict[int, list[Path]]:
        """The hidden files by inode: all in the folder, and those of the folders above it up to its roots."""
        file, found = self._file, dict[int, list[Path]]()
        above = [folder for folder in file.path.parents if any(map(folder.is_relative_to, file.roots))]
        waiting = [(folder, False) for folder in [*above, *[file.path] * file.is_folder]]
        while waiting:
            folder, is_in_hidden = waiting.pop()
            with suppress(OSError), os.scandir(folder) as children:
                for child in children:
                    hidden = is_in_hidden or is_hidden(child.name)
                    if not child.is_dir(follow_symlinks=False):
                        if hidden:
                            found.setdefault(child.inode(), []).append(Path(child))
                    elif not file.path.is_relative_to(child):
                        hidden = hidden or (os.access(child, os.X_OK) and is_run_folder(Path(child)))
                        if hidden or folder not in above:
                            waiting.append((Path(child), hidden))
        return found


def kind_of(name: str) -> Kind:
    """What a file is, by its suffix. Text and code have too many to list, so an unknown one is a document."""
    return _KIND_OF.get(PurePosixPath(name).suffix.lower(), "document")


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
    """Reads all that tools may open of it, and returns a hash that is the same for a copy."""
    # Only reading a database may create files beside it.
    entries = [entry for entry in _entries(file) if not entry.name.endswith((*_LOG_SUFFIXES, "-shm"))]
    return digest([(entry.name, _hashes(entry)) for entry in entries])


def _hashes(entry: FileEntry) -> list[str]:
    hashes = []
    for path in (entry.path, *(change_logs(entry.path) if kind_of(entry.name) == "database" else ())):
        with suppress(OSError), path.open("rb") as content:
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest())
    return hashes


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is kept from tools."""
    return name.startswith(".") or name.lower() in HIDDEN_NAMES


def is_run_folder(folder: Path) -> bool:
    """Whether a run is stored in this folder, or is being started there."""
    has = {name: Path(folder / name).exists() for name in ("run.lock", "run.db", "manifest.json")}
    return has["run.lock"] or (has["run.db"] and has["manifest.json"])


def why_unreachable(path: Path, roots: Iterable[Path], excluded: Iterable[Path]) -> str:
    """Says why tools may not open a resolved path, or returns an empty text if they may."""
    inside = [root for root in roots if path.is_relative_to(root)]
    if not inside:
        return "is outside the folders that may be read"
    root = max(inside, key=lambda folder: len(folder.parts))
    if any(map(is_hidden, path.relative_to(root).parts)):
        return "is hidden, and tools never open hidden files or settings"
    folders, own = [folder for folder in (path, *path.parents) if folder.is_relative_to(root)], _own_paths()
    if any(map(is_run_folder, folders)) or any(folder in own for folder in folders if folder != root):
        return "is where Amicus stores results, which tools never open"
    if _identities([path]) & _identities(excluded):
        return "is the data file, which tools never open"
    return ""


def change_logs(path: Path) -> list[Path]:
    """The files beside a database that hold its latest changes."""
    logs = (path.with_name(path.name + suffix) for suffix in _LOG_SUFFIXES)
    return [log for log in logs if log.is_file() and not log.is_symlink() and log.stat().st_size]


def _entries(file: ItemFile) -> tuple[FileEntry, ...]:
    return _cached_scan(file) if file.is_folder and file.version else _scan(file)


def _scan(file: ItemFile) -> tuple[FileEntry, ...]:
    entries, size, withheld = [], 0, Withheld(file)
    try:
        for count, (name, path) in enumerate(_walk(file) if file.is_folder else [(file.name, file.path)], 1):
            status = path.stat()
            if stat.S_ISREG(status.st_mode) and not withheld.includes(path, status):
                logs = change_logs(path) if kind_of(name) == "database" else []
                stamp = " ".join(map(_stamp, [status, *(log.stat() for log in logs)]))
                entries.append(FileEntry(name, path, status.st_size, stamp))
                size += status.st_size
            check_limits(f"'{file.name}'", count, size)
    except OSError as error:
        raise InputError(f"'{file.name}' cannot be read: {error.strerror}.") from None
    return tuple(sorted(entries))


_cached_scan = lru_cache(maxsize=64)(_scan)


def check_limits(what: str, count: int, size: int) -> None:
    """Raises `InputError` if this many files or bytes are more than an item may have."""
    if count > MAX_FILES or size > MAX_BYTES:
        limit = f"{MAX_FILES:,} files" if count > MAX_FILES else f"{MAX_BYTES / 10**9:g} GB"
        raise InputError(f"There is more than {limit} in {what}. Name only what the judge needs.")


def _walk(folder: ItemFile) -> Iterator[tuple[str, Path]]:
    """Yields the name and the resolved path of all that is reachable below a folder."""
    waiting, seen, own = [(folder.name, folder.path)], set[Path](), _own_paths()
    while waiting:
        prefix, parent = waiting.pop()
        with os.scandir(parent) as children:
            # One more than the limit is enough to refuse a folder of any size.
            visible = list(islice((child for child in children if not is_hidden(child.name)), MAX_FILES + 1))
        for child in sorted(visible, key=lambda child: child.name):
            path = _link_target(Path(child), folder) if child.is_symlink() else parent / child.name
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


def _link_target(link: Path, folder: ItemFile) -> Path | None:
    """Where a link leads, or None if it is not followed."""
    target, roots = Path(os.path.realpath(link)), (folder.path, *folder.roots)
    if not any(map(target.is_relative_to, roots)):
        warn_once(
            f"Tools do not follow the links that lead out of {folder.path}. "
            f"{option('files_root', 'FOLDER')} allows those that lead into that folder."
        )
        return None
    is_repeat = Path(target).is_dir() and (
        target.is_relative_to(folder.path) or folder.path.is_relative_to(target)
    )
    return None if is_repeat or not Path(target).exists() or why_unreachable(target, roots, ()) else target


def _stamp(status: os.stat_result) -> str:
    # A program can set the time of modification back, but not the time of the last change of status.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """The device and inode of each path that exists, by which a hard link is recognised too."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found


def _own_paths() -> set[Path]:
    """Where Amicus keeps its caches and the user's chats."""
    return {cache_folder().resolve(), data_folder().resolve() / "sessions.sqlite"}
