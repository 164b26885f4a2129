"""The `.git` folder of a copy. Git runs only in the sandbox, as a repository's settings can run programs."""

import base64
import inspect
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from amicus.item import digest
from amicus.tools.files import git_export
from amicus.tools.files.shared_results import SharedResults
from amicus.tools.isolation import in_thread
from amicus.tools.sandbox.limits import Limits
from amicus.tools.sandbox.runner import Content, Sandbox, read_only_if_large
from amicus.tools.timeout import timeout_paused

_LIMITS = Limits(seconds=120, megabytes=4096, output_bytes=128 << 20, disk_megabytes=1024)
_OWN_FILES = ("HEAD", "index", "sharedindex.*")
_SHARED_FILES = ("packed-refs", "shallow", "refs/**/*", "reftable/*", "objects/??/*", "objects/pack/*")
_MAX_POINTER_BYTES = 4096


class History(NamedTuple):
    """The files of a `.git` folder, or else the `problem` that kept them from being copied."""

    files: Mapping[str, bytes]
    problem: str = ""


_histories = SharedResults[History](256 << 20, lambda history: sum(map(len, history.files.values())))


async def history_of(folder: Path, job: dict[str, Any], sandbox: Sandbox) -> History:
    """A folder's recent history without what `job` withholds. It is empty unless there is a repository."""
    given, stamps = await in_thread(_repository_files, folder)
    if not given:
        return History(
            {}, "its .git is a link, or leads elsewhere" if os.path.lexists(folder / ".git") else ""
        )
    # Waiting for another item's copy of the same repository is not this call's time.
    with timeout_paused():
        key = digest(str(folder), stamps, json.dumps(job), sandbox.command)
        return await _histories.get(key, lambda: _export(given, job, sandbox))


async def _export(given: Mapping[str, Content], job: dict[str, Any], sandbox: Sandbox) -> History:
    result = await sandbox.run(inspect.getsource(git_export), _LIMITS, files=given, stdin=json.dumps(job))
    if result.limit:
        return History({}, "its recent history is too large to copy")
    if result.exit_code:
        cause = result.stderr.strip().rpartition("\n")[2][:200]
        return History({}, "git is not installed" if cause.endswith("directory: 'git'") else cause)
    return History({name: base64.b64decode(text) for name, text in json.loads(result.stdout).items()})


def _repository_files(folder: Path) -> tuple[dict[str, Content], list[tuple[int, int]]]:
    """What `git_export` reads of a repository, and a stamp of each file. No link is followed."""
    if not (git_folders := _git_folders(folder)):
        return {}, []
    own, shared = git_folders
    paths = {"settings": shared / "config"}
    for root, patterns in ((own, _OWN_FILES), (shared, _SHARED_FILES)):
        found = (path for pattern in patterns for path in root.glob(pattern))
        paths |= {f"given/{path.relative_to(root).as_posix()}": path for path in found}
    regular = {
        name: path for name, path in sorted(paths.items()) if path.is_file() and path == path.resolve()
    }
    files = {name: read_only_if_large(path) for name, path in regular.items()}
    stamps = [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, regular.values())]
    return {"settings": b"", **files}, stamps


def _git_folders(folder: Path) -> tuple[Path, Path] | None:
    """Where git keeps this working tree's own files, and those that all working trees share."""
    marker = folder / ".git"
    if marker.is_symlink():
        return None
    if marker.is_dir():
        return marker, marker
    # Anyone can write a `.git` file. Only `git worktree add` makes the repository point back to it.
    own = _pointed_to(marker)
    is_worktree = own and own.parent.name == "worktrees" and _pointed_to(own / "gitdir") == marker
    return (own, own.parent.parent) if own and is_worktree else None


def _pointed_to(file: Path) -> Path | None:
    try:
        if not file.is_file() or file.stat().st_size > _MAX_POINTER_BYTES:
            return None
        return Path(os.path.realpath(file.parent / file.read_text("utf-8").removeprefix("gitdir:").strip()))
    except (OSError, ValueError):
        return None
