"""The rules for what tools may not open: hidden files, the data file, runs, and links to any of them."""

# Unlike those of `Path`, the tests in `os.path` do not raise inside a folder that may not be entered.
# ruff: noqa: PTH110, PTH112

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from amicus.disk_cache import cache_folder, data_folder
from amicus.errors import warn_once
from amicus.item_files import ItemFile
from amicus.options import option

# The settings may hold a key. Python's bytecode changes whenever the code is run.
HIDDEN_NAMES = ("amicus.toml", "__pycache__")


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is kept from tools."""
    return name.startswith(".") or name.lower() in HIDDEN_NAMES


def is_run_folder(folder: Path) -> bool:
    """Whether a run is stored in this folder, or is being started there."""
    has = {name: os.path.exists(folder / name) for name in ("run.lock", "run.db", "manifest.json")}
    return has["run.lock"] or (has["run.db"] and has["manifest.json"])


def amicus_paths() -> set[Path]:
    """Where Amicus keeps its caches and the user's chats."""
    return {cache_folder().resolve(), data_folder().resolve() / "sessions.sqlite"}


def why_unreachable(path: Path, roots: Iterable[Path], excluded: Iterable[Path]) -> str:
    """Says why tools may not open a resolved path, or returns an empty text if they may."""
    inside = [root for root in roots if path.is_relative_to(root)]
    if not inside:
        return "is outside the folders that may be read"
    root = max(inside, key=lambda folder: len(folder.parts))
    if any(map(is_hidden, path.relative_to(root).parts)):
        return "is hidden, and tools never open hidden files or settings"
    folders, own = [folder for folder in (path, *path.parents) if folder.is_relative_to(root)], amicus_paths()
    if any(map(is_run_folder, folders)) or any(folder in own for folder in folders if folder != root):
        return "is where Amicus stores results, which tools never open"
    if _inodes([path]) & _inodes(excluded):
        return "is the data file, which tools never open"
    return ""


def link_target(link: Path, folder: ItemFile) -> Path | None:
    """Where a symbolic link in an attached folder leads, or None if tools do not follow it."""
    target, roots = Path(os.path.realpath(link)), (folder.path, *folder.roots)
    if not any(map(target.is_relative_to, roots)):
        warn_once(
            f"Tools do not follow the links that lead out of {folder.path}. "
            f"{option('files_root', 'FOLDER')} allows those that lead into that folder."
        )
        return None
    # A link to a folder inside this one, or above it, would list the same files again.
    is_repeat = os.path.isdir(target) and (
        target.is_relative_to(folder.path) or folder.path.is_relative_to(target)
    )
    return None if is_repeat or not os.path.exists(target) or why_unreachable(target, roots, ()) else target


class InodeFilter:
    """Recognises by their inodes the files that tools may not open, so that a hard link to one is refused.

    These are the attached file's `excluded` files, hidden files, and the files of runs.
    """

    def __init__(self, file: ItemFile) -> None:
        self._file, self._excluded = file, _inodes(file.excluded)

    def refuses(self, path: Path, status: os.stat_result) -> bool:
        """Whether this is an excluded file, or a hard link to a hidden file or to one of a run."""
        if (status.st_dev, status.st_ino) in self._excluded:
            return True
        if status.st_nlink == 1:
            return False
        # One .gitignore may be linked into several folders.
        others = [p for p in self._hidden.get(status.st_ino, ()) if p.name != path.name or p.name[0] != "."]
        if is_link := (status.st_dev, status.st_ino) in _inodes(set(others) - {path}):
            warn_once(f"Tools do not open the hard links to hidden files in {self._file.path}. Use copies.")
        return is_link

    @cached_property
    def _hidden(self) -> dict[int, list[Path]]:
        """The hidden files and runs' files by inode, in the attached folder and in those above it."""
        file, found = self._file, dict[int, list[Path]]()
        above = [folder for folder in file.path.parents if any(map(folder.is_relative_to, file.roots))]
        waiting = [(folder, False) for folder in ([*above, file.path] if file.is_folder else above)]
        while waiting:
            folder, is_in_hidden = waiting.pop()
            with suppress(OSError), os.scandir(folder) as children:
                for child in children:
                    hidden = is_in_hidden or is_hidden(child.name)
                    if not child.is_dir(follow_symlinks=False):
                        if hidden:
                            found.setdefault(child.inode(), []).append(Path(child))
                    elif not file.path.is_relative_to(child):
                        hidden = hidden or is_run_folder(Path(child))
                        if hidden or folder not in above:
                            waiting.append((Path(child), hidden))
        return found


def _inodes(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """The device and inode of each path that exists, by which a hard link is recognised too."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found
