"""Loads the Python code that a suite's targets name, and notices when it has changed."""

import hashlib
import inspect
import os
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from amicus.errors import InputError
from amicus.eval_runs.suites.templates import without_secrets
from amicus.item import digest
from amicus.user_files import read_bytes


class ModuleLoader:
    """Imports targets' code, each file once. A file can import its neighbours, as it could as a script."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._loaded = folder.resolve(), dict[str, ModuleType]()
        self._folders_by_module: dict[str, set[Path]] = defaultdict(set)

    def load(self, source: str) -> ModuleType:
        """Imports `source`, which is a file's path or a module's name."""
        if source not in self._loaded:
            try:
                self._loaded[source] = self._import(source)
            finally:
                # Also after a failure, which the other folder's module may have caused.
                self.check_name_clashes()
        return self._loaded[source]

    def check_name_clashes(self) -> None:
        """Raises `InputError` if a module was imported whose name exists in the folders of two targets.

        A process has one module of each name, so one version of an app would be graded as the other.
        """
        for name, folders in self._folders_by_module.items():
            if len(folders) > 1 and folders & _imported_from(name):
                raise InputError(
                    f"{' and '.join(sorted(map(str, folders)))} each have a module '{name}', and their "
                    "targets would all get the same one. Rename one, reach one app over http, or give "
                    "each a suite of its own and diff the runs."
                )

    def _import(self, source: str) -> ModuleType:
        path = self._folder / source if source.endswith(".py") else None
        code = read_bytes(path) if path else b""
        self._add_to_path(path.parent.resolve() if path else self._folder)
        try:
            if not path:
                return import_module(source)
            # Under a name of its own, since two targets may each have an app.py.
            module = ModuleType(f"{path.stem}_{digest(path)[:8]}")
            module.__file__, sys.modules[module.__name__] = str(path), module
            exec(compile(code, path, "exec"), vars(module))
            return module
        except (Exception, SystemExit) as error:
            cause = without_secrets(f"{type(error).__name__}: {error}")
            raise InputError(f"{source} cannot be imported: {cause}") from error

    def _add_to_path(self, directory: Path) -> None:
        if str(directory) not in sys.path:
            sys.path.insert(0, str(directory))
        for entry in directory.glob("*"):
            if entry.suffix == ".py" or (not entry.suffix and entry.is_dir()):
                self._folders_by_module[entry.stem].add(directory)


class AppCode:
    """Tracks hashes of the app's source files, to detect a change before an interrupted run is resumed.

    It covers every imported file outside Python, Amicus and installed libraries, and also the package of each
    module in `targets`. `digests` is keyed by path from the suite's `folder`.
    """

    def __init__(self, folder: Path, digests: dict[str, str], targets: Iterable[str] = ()) -> None:
        self._folder, self._digests, self._seen = folder.resolve(), digests, set[str]()
        self._packages = {target.partition(":")[0].partition(".")[0] for target in targets}
        libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
        self._libraries = tuple(f"{Path(path)}{os.sep}" for path in libraries)

    def note_imports(self) -> bool:
        """Hashes newly imported files, and returns whether there were any. An app may import in any call."""
        modules, known = sys.modules.copy(), len(self._digests)
        for name in modules.keys() - self._seen:
            # A lazy module would load itself for `getattr`.
            file, package = inspect.getattr_static(modules[name], "__file__", None), name.partition(".")[0]
            if not isinstance(file, str) or package in ("amicus", "__main__", "__mp_main__"):
                continue
            if package in self._packages or not file.startswith(self._libraries):
                is_near = Path(file).anchor == self._folder.anchor
                path = os.path.relpath(file, self._folder) if is_near else file
                self._digests.setdefault(path, self._digest(path))
        self._seen.update(modules)
        return len(self._digests) > known

    def changed(self) -> list[str]:
        """Returns the files whose content no longer matches their hash."""
        return [path for path, recorded in self._digests.items() if self._digest(path) != recorded]

    def _digest(self, path: str) -> str:
        try:
            return hashlib.sha256((self._folder / path).read_bytes()).hexdigest()[:32]
        except OSError:
            return ""


def _imported_from(name: str) -> set[Path]:
    """The folders in which the module or package of this name was found, if it has been imported."""
    if not (spec := getattr(sys.modules.get(name), "__spec__", None)):
        return set()
    places = spec.submodule_search_locations or [spec.origin]
    return {Path(place).parent.resolve() for place in places if place}
