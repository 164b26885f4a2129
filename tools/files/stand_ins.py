"""Tells whether a command that failed may have needed a file that is kept from tools.

The command is run again with a blank stand-in for each such file. If it then reads none of them and still
fails, the failure is its own.
"""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from amicus.item_files import ItemFile
from amicus.tools.files.access import is_run_folder
from amicus.tools.files.commands import run_command
from amicus.tools.isolation import in_thread
from amicus.tools.sandbox.limits import Limits
from amicus.tools.sandbox.runner import Sandbox

_MAX_PER_FOLDER = 200
# What git, Python and test runners make for themselves. A blank one would only confuse them.
_GENERATED = re.compile(r"__pycache__|\.(git|hg|svn|venv|tox|nox|eggs|bin|hypothesis|coverage|(\w+_)?cache)")


async def needed_file(
    command: str, attached: Sequence[ItemFile], withheld: Sequence[str], sandbox: Sandbox, limits: Limits
) -> str:
    """Returns one of the copy's `withheld` paths that the command may need, or nothing."""
    stand_ins = await in_thread(_stand_ins, attached, withheld)
    if not stand_ins:
        return ""
    result = await run_command(command, attached, sandbox, limits, list(stand_ins))
    if result.exit_code and not result.limit:
        try:
            return next((stand_ins[name] for name in json.loads(result.printed)), "")
        except (ValueError, LookupError, TypeError):
            pass
    return " or ".join(sorted(set(stand_ins.values()))[:3])


def _stand_ins(attached: Sequence[ItemFile], withheld: Sequence[str]) -> dict[str, str]:
    """Maps the name of each stand-in to the withheld file or folder that it belongs to."""
    folders, found = {file.name: file.path for file in attached}, dict[str, str]()
    for name in withheld:
        folder, _, inside = name.partition("/")
        path = folders[folder] / inside
        if not _GENERATED.fullmatch(path.name):
            below = itertools.islice(_files_below(path), _MAX_PER_FOLDER)
            found |= {Path(name, each).as_posix(): name for each in below}
    return found


def _files_below(path: Path) -> Iterator[Path]:
    """The paths of a folder's files, relative to it. A file or a link stands for itself."""
    if path.is_symlink() or not path.is_dir():
        yield Path()
    elif os.access(path, os.R_OK | os.X_OK) and not is_run_folder(path):
        for parent, _, names in os.walk(path):
            yield from (Path(parent, name).relative_to(path) for name in sorted(names))
