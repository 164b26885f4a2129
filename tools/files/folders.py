"""Describes an item's folders for the prompt: each one's tree, and what changed in it."""

import filecmp
import os
from collections import Counter
from collections.abc import Sequence

from amicus.item import Item
from amicus.item_files import ItemFile
from amicus.tools.files.commands import run_command
from amicus.tools.files.copies import ORIGINALS, working_folder
from amicus.tools.files.file_list import list_files, with_version
from amicus.tools.files.shared_results import SharedResults
from amicus.tools.isolation import in_thread
from amicus.tools.sandbox.limits import Limits, SandboxError
from amicus.tools.sandbox.runner import Sandbox
from amicus.tools.truncation import truncate_text

_MAX_FOLDERS, _MAX_NAMES, _MAX_LINES, _MAX_LINE = 5, 80, 25, 600
_GIT_LIMITS = Limits(seconds=60, megabytes=2048)
# Each command's output is one part of the description.
_GIT_COMMANDS = {
    "Uncommitted changes (git status)": "git status --short --untracked-files=all",
    "Their size (git diff HEAD --stat)": "git diff HEAD --stat=100 --stat-count=15",
    "Latest commits (git log)": "git log -5 --format='%h %<(100,trunc)%s'",
    "The last commit changed": "git diff HEAD~ HEAD --stat=100 --stat-count=15",
}

_descriptions = SharedResults[str](4 << 20, len)


async def describe_folders(item: Item) -> str:
    """The tree of each of the item's folders and what changed in it, or an empty text if it has none."""
    folders = [file for file in item.attached if file.is_folder]
    parts = [await _describe(folder) for folder in folders[:_MAX_FOLDERS]]
    if others := [folder.name for folder in folders[_MAX_FOLDERS:]]:
        parts.append(f"Other folders: {_listed(others, _MAX_LINES)}")
    if any(folder.original for folder in folders):
        up = "" if working_folder(item.attached) == "." else "../"
        name = folders[0].name if up else "NAME"
        parts.append(
            f"In shell, the files as they were before the system worked are in {up}{ORIGINALS}: "
            f"`diff -ruN -x .git {up}{ORIGINALS}/{name} {'.' if up else name}` shows its changes."
        )
    return "\n\n".join(parts)


async def _describe(folder: ItemFile) -> str:
    async def describe() -> str:
        parts = [await in_thread(_tree, folder)]
        if folder.original:
            parts.append(await in_thread(_changes, folder.original, folder))
        if os.path.lexists(folder.path / ".git"):
            parts.append(await _git_changes(folder))
        elif not folder.original:
            parts.append("It has no git history.")
        return "\n".join(parts)

    key = folder if folder.version else await in_thread(with_version, folder)
    return await _descriptions.get((key, _git_stamp(folder)), describe)


def _git_stamp(folder: ItemFile) -> int:
    """Changes with a commit, which leaves the folder's version as it is."""
    marker = folder.path / ".git"
    return marker.lstat().st_mtime_ns if os.path.lexists(marker) else 0


def _tree(folder: ItemFile) -> str:
    """One line for each folder, to the greatest depth that fits. Deeper files are counted."""
    paths = [entry.name.removeprefix(f"{folder.name}/").split("/") for entry in list_files([folder])]
    tree = _levels(paths, 1)
    for depth in range(2, max(map(len, paths), default=0) + 1):
        deeper = _levels(paths, depth)
        if len(deeper) > _MAX_LINES or sum(map(len, deeper.values())) > _MAX_NAMES:
            break
        tree = deeper
    lines = [
        f"  {folder.name}/{parent}: {_listed(names, _MAX_NAMES)}" for parent, names in sorted(tree.items())
    ]
    return "\n".join([f"Folder {folder.name}, with {_files(len(paths))}:", *lines])


def _levels(paths: Sequence[list[str]], depth: int) -> dict[str, list[str]]:
    """The names in each folder down to `depth`. The folders at that depth come first, with their sizes."""
    tree: dict[str, list[str]] = {}
    deeper = Counter(tuple(parts[:depth]) for parts in paths if len(parts) > depth)
    named = [(parts[:-1], f"{parts[-1]}/ ({_files(count)})") for parts, count in deeper.items()]
    for parents, name in [*named, *((parts[:-1], parts[-1]) for parts in paths if len(parts) <= depth)]:
        tree.setdefault("".join(f"{parent}/" for parent in parents), []).append(name)
    return tree


def _changes(original: ItemFile, copy: ItemFile) -> str:
    before, after = ({entry.name: entry.path for entry in list_files([each])} for each in (original, copy))
    kept = [name for name in after if name in before]
    changes = {
        "changed": [name for name in kept if not filecmp.cmp(before[name], after[name], shallow=False)],
        "added": [name for name in after if name not in before],
        "deleted": [name for name in before if name not in after],
    }
    lines = [f"The system {verb}: {_listed(names, _MAX_LINES)}" for verb, names in changes.items() if names]
    return "\n".join(lines) or "The system changed none of these files."


async def _git_changes(folder: ItemFile) -> str:
    command = "".join(f"{each} 2>/dev/null | head -500; printf '\\0'; " for each in _GIT_COMMANDS.values())
    try:
        result = await run_command(command, [folder], Sandbox(), _GIT_LIMITS)
    except SandboxError as error:
        return f"Its git history could not be read. {error}"
    if result.problems or result.limit:
        return " ".join(result.problems) or f"Git reached the sandbox's limit of {result.limit}."
    outputs = [output.splitlines() for output in result.printed.split("\0")]
    lines = [] if outputs[0] else ["It is a git repository with no uncommitted changes."]
    for title, output in zip(_GIT_COMMANDS, outputs, strict=False):
        shown = [f"  {truncate_text(line.rstrip(), _MAX_LINE)}" for line in output[:_MAX_LINES]]
        lines += [f"{title}:", *shown, *["  and more"] * (len(output) > _MAX_LINES)] if output else []
    return "\n".join(lines)


def _listed(names: Sequence[str], most: int) -> str:
    # A name may hold a line break, which would read as another line of the description.
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:most])
    return shown + f", and {len(names) - most:,} more" * (len(names) > most)


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"
