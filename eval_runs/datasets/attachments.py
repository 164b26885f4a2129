"""Checks the paths in a row's `files`, and attaches what they name to the row."""

# Unlike those of `Path`, the tests in `os.path` do not raise for a name that is too long or not permitted.
# ruff: noqa: PTH110, PTH111, PTH112

import asyncio
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Self, TypeVar

from amicus.errors import InputError, warn_once
from amicus.eval_runs.datasets.cells import parse_literal
from amicus.field_types import as_text
from amicus.item import Row
from amicus.item_files import ItemFile, Origin
from amicus.options import option
from amicus.tools.files.access import why_unreachable
from amicus.tools.files.file_list import check_limits, list_files, with_version

MAX_PATHS = 1000
_LONGEST_PATH = 4096

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Attacher:
    """Attaches files to rows. It looks at each path once, so take a `fresh` one to notice changes.

    Attributes:
        shared: The paths that the user gives every row.
        root: A folder in which any row may name files.
        ignores_column: Whether a row's `files` means something else.
        notice: A warning for the first row whose `files` is ignored.
    """

    shared: tuple[Path, ...] = ()
    root: Path | None = None
    ignores_column: bool = False
    notice: str = ""
    _located: dict[tuple[str, Origin | None], ItemFile] = field(default_factory=dict, init=False)
    _shared: dict[Path | None, list[ItemFile]] = field(default_factory=dict, init=False)
    _listed: dict[ItemFile, tuple[ItemFile, int, int]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, files: Sequence[str], root: Path | None) -> Self:
        """The attacher for a judge's `files` and `files_root`. Raises `InputError` if one is wrong."""
        if root and not os.path.isdir(root := Path(os.path.realpath(root.expanduser()))):
            raise InputError(f"{option('files_root')}: {root} is not a folder.")
        shared = tuple(Path(path).expanduser().absolute() for path in files if path != "none")
        attacher = cls(shared, root, ignores_column="none" in files)
        attacher._shared_files(None)
        return attacher

    def fresh(self) -> Self:
        """A copy that looks at the disk again."""
        return replace(self)

    def attach(self, row: R, where: str) -> R:
        """Returns the row with its own files and the shared ones, beside any that it already has.

        Raises an `InputError` that begins with `where` if a path is missing or not allowed.
        """
        if not self._concerns(row):
            return row
        try:
            files = [*row.attached, *self._own_files(row.unchecked_files, row.origin)]
            # A suite's copy stands for its original.
            had = {file.original.path for file in files if file.original}
            files += [file for file in self._shared_files(row.origin) if file.path not in had]
            listed = [self._list(file) for file in _with_unique_names(files)]
            check_limits("its files", sum(entry[1] for entry in listed), sum(entry[2] for entry in listed))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        return row.with_attached(file for file, _, _ in listed)

    async def attach_in_thread(self, row: R, where: str) -> R:
        """Like `attach` on a `fresh` copy, without blocking the event loop."""
        return await asyncio.to_thread(self.fresh().attach, row, where) if self._concerns(row) else row

    def attach_typed(self, row: R, written: str, where: str) -> R:
        """Like `attach`, for paths that the user typed, which are no field of the row."""
        try:
            files = self._locate_all(written, None)
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
        return self.attach(row.with_attached(files), where)

    def attach_stored(self, row: R) -> R:
        """Like `attach`, for a stored run's row. If its files are out of reach, it warns and goes on."""
        cause = "Its run was made by another user or on another machine."
        in_root = row.with_origin(Origin(None, row.origin.data_file if row.origin else None))
        for candidate in (row, in_root) if self.root and row.attached else (row,):
            try:
                opened = self.attach(candidate, f"Item '{row.id}'")
            except InputError as error:
                cause = str(error) if row.attached or self.root else cause
                continue
            if opened.attached or (row.has_checked_files and not row.attached):
                return opened
        warn_once(
            f"Going on without the item's own files. {cause} "
            f"Name their folder with {option('files_root', 'FOLDER')}, or name them with {option('files')}."
        )
        return self.attach(row.with_attached(()), f"Item '{row.id}'")

    def _concerns(self, row: Row) -> bool:
        return bool(self.shared or row.attached) or row.unchecked_files is not None

    def _list(self, file: ItemFile) -> tuple[ItemFile, int, int]:
        """Returns the file with its version, and how many files and bytes it has."""
        if file not in self._listed:
            entries = list_files([current := with_version(replace(file, version=""))])
            self._listed[file] = current, len(entries), sum(entry.size for entry in entries)
        return self._listed[file]

    def _shared_files(self, origin: Origin | None) -> list[ItemFile]:
        data_file = origin.data_file if origin else None
        if data_file not in self._shared:
            try:
                self._shared[data_file] = [self._named_directly(path, data_file) for path in self.shared]
            except ValueError as error:
                raise InputError(f"{option('files')}: {error}.") from None
        return self._shared[data_file]

    def _own_files(self, written: object, origin: Origin | None) -> list[ItemFile]:
        if written is None or self.ignores_column:
            if written and self.notice:
                warn_once(self.notice)
            return []
        try:
            return self._locate_all(written, origin)
        except ValueError as error:
            raise InputError(
                f"field 'files': {error}. "
                f"If this field does not name files, {option('files', 'none')} keeps it as plain data."
            ) from None

    def _locate_all(self, written: object, origin: Origin | None) -> list[ItemFile]:
        problems = []
        for paths in _readings(written):
            found: list[ItemFile] = []
            try:
                found.extend(self._locate(path, origin) for path in _checked(paths))
                return found
            except ValueError as error:
                problems.append((len(found), len(paths), str(error)))
        # The reading that got furthest is the one that the user meant.
        raise ValueError(max(problems)[2])

    def _locate(self, path: str, origin: Origin | None) -> ItemFile:
        if (path, origin) not in self._located:
            self._located[path, origin] = (
                self._named_directly(Path(os.path.expanduser(path)), None)
                if origin is None and self.root is None
                else self._inside_roots(Path(path), origin)
            )
        return self._located[path, origin]

    def _named_directly(self, path: Path, data_file: Path | None) -> ItemFile:
        resolved = Path(os.path.realpath(path))
        own = resolved if os.path.isdir(resolved) else resolved.parent
        return _item_file(path, resolved, (own, *filter(None, [self.root])), data_file)

    def _inside_roots(self, path: Path, origin: Origin | None) -> ItemFile:
        folder = origin.folder if origin else Path.cwd()
        roots = tuple(filter(None, [origin.folder if origin else None, self.root]))
        if not roots:
            raise ValueError(f"no path is taken here without {option('files_root', 'FOLDER')}")
        places = [Path(os.path.realpath(base / path)) for base in (folder, self.root) if base]
        # Nothing is said of a path outside, not even whether it exists.
        if not (inside := [place for place in places if any(map(place.is_relative_to, roots))]):
            if folder is None:
                raise ValueError(f"{_quoted(path)} leads out of the folder that files may be in")
            raise ValueError(
                f"{_quoted(path)} leads out of {' and '.join(map(str, roots))}. "
                f"Allow the folder that it is in with {option('files_root', 'FOLDER')}"
            )
        if not (resolved := next(filter(os.path.exists, inside), None)):
            raise ValueError(f"there is no {_quoted(path)}" + (f" in {folder}" if folder else ""))
        return _item_file(path, resolved, roots, origin.data_file if origin else None)


def _item_file(written: Path, resolved: Path, roots: tuple[Path, ...], data_file: Path | None) -> ItemFile:
    excluded = (data_file,) if data_file else ()
    if not os.path.exists(resolved):
        raise ValueError(f"there is no {_quoted(written)}")
    if not (resolved.is_file() or resolved.is_dir()):
        raise ValueError(f"{_quoted(written)} is neither a regular file nor a folder")
    if cause := why_unreachable(resolved, roots, excluded):
        raise ValueError(f"{_quoted(written)} {cause}")
    name = written.name.lstrip(".") or resolved.name.lstrip(".") or "files"
    return ItemFile(name, resolved, resolved.is_dir(), excluded, roots)


def _quoted(path: object) -> str:
    return repr(str(path)[:200])


def _readings(written: object) -> Iterator[Sequence[object]]:
    """Yields the lists that a value may mean. A text is one path or, failing that, a list in a cell."""
    if not isinstance(written, str):
        yield written if isinstance(written, list | tuple) else [written]
        return
    listed = parse_literal(written)
    if listed != []:
        yield [written]
    if isinstance(listed, list):
        yield listed
    for separator in r"\n", r"[\n;|]", r"[\n;|,]":
        yield [part.strip().strip("\"'“”‘’") for part in re.split(separator, written.strip().strip("[]"))]


def _checked(paths: Sequence[object]) -> list[str]:
    """Returns the paths that are not blank, with Windows' separators replaced."""
    given = [path for path in paths if as_text(path) is not None]
    if len(given) > MAX_PATHS:
        raise ValueError(f"an item may name {MAX_PATHS:,} paths. Name their folder")
    for path in given:
        if not isinstance(path, str | PurePath) or "\0" in str(path) or len(str(path)) > _LONGEST_PATH:
            raise ValueError("must be a path or a list of paths")
    return [text.replace("\\", "/") for path in given if (text := str(path).strip())]


def _with_unique_names(files: Sequence[ItemFile]) -> list[ItemFile]:
    """Drops repeats. Files of one name get their folder's name before it, as in 2024_sales.csv."""
    by_name: dict[str, list[ItemFile]] = {}
    for file in {file.path: file for file in reversed(files)}.values():
        by_name.setdefault(file.name.casefold(), []).append(file)
    taken, named = set(by_name), {}
    for same in by_name.values():
        for file in reversed(same):
            prefix = file.path.parent.name.lstrip(".")
            names = (f"{prefix}{number if number > 1 else ''}_{file.name}" for number in itertools.count(1))
            name = file.name if len(same) == 1 else next(n for n in names if n.casefold() not in taken)
            taken.add(name.casefold())
            named[file.path] = replace(file, name=name)
    return [named[path] for path in dict.fromkeys(file.path for file in files)]
