"""Gives each call of a target its own copy of the row's files, and keeps what the target left with the run.

The run's folder `workspaces` has the row's files as each target got them, and a folder for each call.
Nothing in it is changed or deleted later, so the runs in `earlier` keep their files too.
"""

import filecmp
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from amicus.errors import InputError, warn_once
from amicus.eval_runs.store.folder import write_error
from amicus.item import Item, digest
from amicus.item_files import ItemFile
from amicus.tools.files.access import is_hidden
from amicus.tools.files.copies import copy_of, working_folder
from amicus.tools.files.file_list import with_version
from amicus.tools.files.shared_results import SharedResults
from amicus.tools.isolation import in_thread
from amicus.tools.sandbox.launcher import fill
from amicus.tools.sandbox.limits import SandboxError
from amicus.tools.sandbox.runner import Sandbox

# The target's setting, its template's field, and the name of the empty folder that a row without files gets.
WORKSPACE = "workspace"
# In a stored result: the `original` folder, and the folder of each file that was `left`.
RESULT_KEY = "_workspace"

Result = dict[str, Any]


class Workspaces:
    """The copies of one run."""

    def __init__(self, run: Path) -> None:
        self._run, self._folder = run, run.resolve() / "workspaces"
        self._originals = SharedResults[None](0, lambda _: 0)

    async def call(self, row: Item, target: Callable[[Path], Awaitable[Result]]) -> Result:
        """Calls the target with the path of a new copy. The result names what it left, unless it failed."""
        original = self._folder / _original_name(row)
        try:
            await self._originals.get(original, lambda: _keep(row.attached, original))
            # In the run's folder, the target's own git or pytest would find the project around it.
            scratch = Path(tempfile.mkdtemp(prefix="amicus-workspace-")).resolve()
            try:
                await in_thread(shutil.copytree, original, scratch, symlinks=True, dirs_exist_ok=True)
                result = await target(scratch / working_folder(_files_in(scratch)))
                if "target_error" in result:
                    return result
                return result | {RESULT_KEY: await self._keep_changes(scratch, original)}
            finally:
                await in_thread(shutil.rmtree, scratch, ignore_errors=True)
        except OSError as error:
            raise write_error(self._run, error) from error
        except SandboxError as error:
            raise InputError(f"A repository's history is copied in the sandbox. {error}") from None

    async def _keep_changes(self, scratch: Path, original: Path) -> dict[str, Any]:
        files, kept = _files_in(scratch), self._folder / secrets.token_hex(8)
        same = await in_thread(_unchanged, files, original)
        if changed := [file for file in files if file.name not in same]:
            await _keep(changed, kept)
        left = {file.name: original.name if file.name in same else kept.name for file in files}
        return {"original": original.name, "left": left}

    def is_current(self, row: Item, result: Mapping[str, Any]) -> bool:
        """Whether a stored result is of a call on the row's files as they are."""
        return bool(result[RESULT_KEY]["original"] == _original_name(row))

    def files_left(self, stored: Mapping[str, Any]) -> list[ItemFile]:
        """What a call left, each file with its original. `stored` is the result's `RESULT_KEY`."""
        files = []
        for name, folder in stored["left"].items():
            path, before = self._folder / folder / name, self._folder / stored["original"] / name
            # The run may be someone else's, so what it names must lie inside it.
            is_inside = all(each.resolve().parent.parent == self._folder for each in (path, before))
            if not (is_inside and path.exists()):
                raise InputError(
                    f"{path} is missing, which a target left. Run the suite again to call it anew."
                )
            original = ItemFile(name, before, before.is_dir()) if before.exists() else None
            files.append(with_version(ItemFile(name, path, path.is_dir(), original=original)))
        return files


def _original_name(row: Item) -> str:
    return f"original-{digest([(file.name, file.version) for file in row.attached])[:16]}"


def _files_in(folder: Path) -> list[ItemFile]:
    paths = (path for path in sorted(folder.glob("*")) if not (is_hidden(path.name) or path.is_symlink()))
    return [ItemFile(path.name, path, path.is_dir()) for path in paths if path.is_dir() or path.is_file()]


def _unchanged(files: Iterable[ItemFile], original: Path) -> list[str]:
    names = [file for file in files if (original / file.name).is_file()]
    return [file.name for file in names if filecmp.cmp(file.path, original / file.name, shallow=False)]


async def _keep(files: Sequence[ItemFile], folder: Path) -> None:
    """Copies what tools may reach into a new folder, which exists only once it is whole."""
    if folder.exists():
        return
    copy, draft = await copy_of(files, Sandbox(), may_link=False), folder.with_name(f".{folder.name}.part")
    for problem in copy.problems:
        warn_once(problem)
    shutil.rmtree(draft, ignore_errors=True)
    (draft if files else draft / WORKSPACE).mkdir(parents=True)
    await in_thread(fill, draft, copy.files)
    draft.rename(folder)
