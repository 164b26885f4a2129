"""Decides what a copy of an item's files holds, for the sandbox or for a suite's target."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from amicus.item_files import ItemFile
from amicus.tools.files.access import HIDDEN_NAMES, InodeFilter, is_hidden, is_run_folder
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.git_history import history_of
from amicus.tools.files.kinds import change_logs, kind_of
from amicus.tools.isolation import in_thread
from amicus.tools.sandbox.launcher import ScratchFile
from amicus.tools.sandbox.runner import Sandbox, read_only_if_large

# Where the sandbox has the files as they were before a suite's target worked on them.
ORIGINALS = ".original"

# The hidden files that git, tests and linters need, and that are no place for a secret.
_PROJECT_FILE = re.compile(
    r"(?:[^./][^/]*/)*\.(?:gitignore|gitattributes|gitkeep|keep|editorconfig|coveragerc|flake8|pylintrc|rspec"
    r"|(?:pytest|mypy|ruff|isort|rubocop|golangci)\.(?:ini|toml|cfg|ya?ml)"
    r"|(?:babel|eslint|mocha|prettier|swc)rc(?:\.(?:c?js|json|ya?ml))?)"
    r"|\.github/workflows/[^./][^/]*\.ya?ml"
)
_WORKFLOW_FOLDERS = (".github", ".github/workflows")
# Database engines write beside a file even to read it, so a database is copied up to a larger size.
_MAX_COPIED_DATABASE = 1 << 30


@dataclass
class Copy:
    """The entries of a copy by name, the paths that it leaves out, and its `problems`, in sentences."""

    files: dict[str, ScratchFile] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def working_folder(attached: Sequence[ItemFile]) -> str:
    """Where in a copy a command starts: in the item's only folder, or else beside all its files."""
    folders = [file.name for file in attached if file.is_folder]
    return folders[0] if len(folders) == 1 else "."


async def copy_of(attached: Sequence[ItemFile], git_sandbox: Sandbox | None, may_link: bool = True) -> Copy:
    """The files that tools may open, by their names, with what a project needs besides.

    With `git_sandbox`, a repository has its recent history. With `may_link`, large files are read-only links.
    """
    copy = Copy()
    for file in attached:
        entries, withheld = await in_thread(_contents, file, may_link)
        copy.files |= entries
        copy.withheld += [path for name in withheld if (path := f"{file.name}/{name}") not in entries]
        if not (file.is_folder and git_sandbox):
            continue
        job = {
            "withheld": sorted(withheld),
            "present": sorted(name.removeprefix(f"{file.name}/") for name in entries),
            "hidden_names": HIDDEN_NAMES,
            "project_file": _PROJECT_FILE.pattern,
        }
        history = await history_of(file.path, job, git_sandbox)
        if history.problem:
            copy.problems.append(f"Git does not work in {file.name}: {history.problem.rstrip('.')}.")
        elif history.files:
            git = f"{file.name}/.git"
            copy.files[f"{git}/refs"] = ScratchFile("folder")
            copy.files |= {
                f"{git}/{name}": ScratchFile("bytes", data) for name, data in history.files.items()
            }
    return copy


def _contents(file: ItemFile, may_link: bool) -> tuple[dict[str, ScratchFile], list[str]]:
    """The entries of the copy of one attached file, and the paths in a folder that git must not compare."""
    listed = list_files([file])
    if not file.is_folder:
        logs = change_logs(file.path) if kind_of(file.name) == "database" else []
        entries = {
            file.name + log.name.removeprefix(file.path.name): ScratchFile("copy", log) for log in logs
        }
        return entries | {entry.name: _source(entry, may_link) for entry in listed}, []
    entries, withheld = _walk(file, {str(entry.path): _source(entry, may_link) for entry in listed})
    # The files behind a link to another allowed folder are copied in its place.
    for entry in listed:
        if not entry.path.is_relative_to(file.path) and os.access(entry.path, os.R_OK):
            parents = map(str, PurePosixPath(entry.name).parents[:-1])
            entries |= dict.fromkeys(parents, ScratchFile("folder")) | {entry.name: _source(entry, may_link)}
    return entries, withheld


def _source(entry: FileEntry, may_link: bool) -> ScratchFile:
    is_small_database = kind_of(entry.name) == "database" and entry.size <= _MAX_COPIED_DATABASE
    return (
        read_only_if_large(entry.path)
        if may_link and not is_small_database
        else ScratchFile("copy", entry.path)
    )


def _walk(folder: ItemFile, listed: dict[str, ScratchFile]) -> tuple[dict[str, ScratchFile], list[str]]:
    """Adds the project's own hidden files, its empty folders and its links to the files that are `listed`."""
    entries, withheld, waiting = {folder.name: ScratchFile("folder")}, [], [""]
    inodes = InodeFilter(folder)
    while waiting:
        prefix = waiting.pop()
        with os.scandir(folder.path / prefix) as children:
            for child in children:
                name = prefix + child.name
                entry = _entry(child, name, folder, listed, inodes)
                if entry:
                    entries[f"{folder.name}/{name}"] = entry
                if not entry or entry.kind == "read_only":
                    withheld.append(name)
                elif entry.kind == "folder":
                    waiting.append(f"{name}/")
    return entries, withheld


def _entry(
    child: os.DirEntry[str], name: str, folder: ItemFile, listed: dict[str, ScratchFile], inodes: InodeFilter
) -> ScratchFile | None:
    """What the copy has for one name in a folder, or None if that is withheld."""
    if child.is_symlink():
        target = os.readlink(child)  # noqa: PTH115
        is_inside = not os.path.isabs(target) and Path(os.path.realpath(child)).is_relative_to(folder.path)  # noqa: PTH117
        return ScratchFile("link", target) if is_inside and not is_hidden(child.name) else None
    if not os.access(child, os.R_OK):
        return None
    if child.is_dir():
        is_visible = name in _WORKFLOW_FOLDERS or not (is_hidden(child.name) or name.startswith("."))
        is_open = os.access(child, os.X_OK) and not is_run_folder(Path(child))
        return ScratchFile("folder") if is_visible and is_open else None
    if child.is_file() and _PROJECT_FILE.fullmatch(name) and not inodes.refuses(Path(child), child.stat()):
        return ScratchFile("copy", Path(child))
    return listed.get(child.path)
