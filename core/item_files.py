"""The files and folders that are attached to a row, and where the row came from."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class ItemFile:
    """A file or folder that an item's tools may open, through `tools.files.file_list.list_files`.

    Attributes:
        name: What the judge and the sandbox call it. No two of an item's files have the same name.
        path: Absolute, with links resolved. It is never shown to the judge.
        excluded: Files that stay unreachable under any name, such as the data file.
        roots: The other folders to which a link inside this one may lead.
        version: Changes whenever a file in it does. It is empty until the file is first listed.
        original: For a copy that a suite's target has worked on, what it was copied from.
    """

    name: str
    path: Path
    is_folder: bool = False
    excluded: tuple[Path, ...] = ()
    roots: tuple[Path, ...] = ()
    version: str = ""
    original: "ItemFile | None" = None

    @classmethod
    def of(cls, path: str | Path) -> Self:
        """The file or folder at a path that is already known to be allowed, under its base name."""
        resolved = Path(path).resolve()
        return cls(resolved.name, resolved, resolved.is_dir())


@dataclass(frozen=True)
class Origin:
    """Where a row came from, if not from the user's own Python.

    Its paths are relative to `folder`, and must stay inside that or the root that the user names. A request
    and another person's run have no folder.
    """

    folder: Path | None = None
    data_file: Path | None = None

    @classmethod
    def of(cls, data_file: Path) -> Self:
        """The origin of a data file's rows. For standard input or a pipe, the folder is the working one."""
        path = Path("/dev/stdin") if str(data_file) == "-" else data_file
        is_stream = str(path).startswith(("/dev/stdin", "/dev/fd/", "/proc/")) or not path.is_file()
        return cls(Path.cwd() if is_stream else path.parent.resolve(), Path(os.path.realpath(path)))


@dataclass(frozen=True)
class RowFiles:
    """What Amicus knows of a row's files. It is no field of the row, so no data file or request can set it.

    `attached` is None until the paths in the row's `files` have been checked.
    """

    origin: Origin | None = field(default=None, compare=False)
    attached: tuple[ItemFile, ...] | None = field(default=None, compare=False)

    def __deepcopy__(self, memo: object) -> Self:
        # Pydantic copies the default for each row, which would take longer than validating the row.
        return self
