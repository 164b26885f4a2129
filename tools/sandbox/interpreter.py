"""Finds the chosen Python, and the files that it and the system's programs need to read."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from amicus.tools.sandbox.limits import SandboxError

# An installation's folders are named one by one, as its root may be a project, a home folder or /usr.
_INSTALLED = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "pyvenv.cfg", "share/zoneinfo")
_SYSTEM_PREFIXES = ("/", "/usr", "/usr/local", "/opt/homebrew", "/opt/local", "/home/linuxbrew/.linuxbrew")
_SYSTEM_FOLDERS = (*_INSTALLED, "share", "include", "Cellar", "Frameworks")
_SYSTEM_FILES = (
    *(
        "/dev/zero",
        "/dev/random",
        "/dev/urandom",
        "/proc/cpuinfo",
        "/proc/meminfo",
        "/sys/devices/system/cpu",
    ),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/fonts"),
    *("/etc/os-release", "/etc/mime.types", "/etc/ssl/openssl.cnf", "/etc/apache2/mime.types", "/nix/store"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/var/db/timezone"),
    *("/var/select", "/Library/Frameworks", "/Library/Developer/CommandLineTools", "/Applications/Xcode.app"),
)
_PROGRAMS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin")
# Folders that a .pth file or PYTHONPATH adds are left out: they are usually projects.
_QUESTION = """
import sys
del sys.path[0]
import json, os, site
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
packages = [os.path.dirname(os.__file__)] + site.getsitepackages() + user
base = site.getuserbase() if user else ""
print("\\n" + json.dumps([sys.executable, [sys.prefix, sys.base_prefix], packages, base]))
"""
_ADVICE = "Set AMICUS_PYTHON or `python=` to the path of a Python interpreter, such as .venv/bin/python."


@dataclass(frozen=True)
class Interpreter:
    """A Python, what the sandbox lets it read, and the variables that let it find its packages."""

    executable: str
    readable: list[str]
    environment: dict[str, str]


def library_path() -> dict[str, str]:
    """`LD_LIBRARY_PATH`, if set. It is passed on because some builds of Python cannot start without it."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


@cache
def find(python: str, project: Path) -> Interpreter:
    """Asks `python`, or else this process's own, where it is installed. No graded code runs here."""
    if not (found := shutil.which(Path(python).expanduser() if python else sys.executable)):
        raise SandboxError(f"The Python {python!r} was not found, or is not a program. {_ADVICE}")
    # The user's variables let a version manager choose, but must not move the packages.
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONSAFEPATH")
    }
    try:
        said = subprocess.run(
            [found, "-c", _QUESTION], stdin=subprocess.DEVNULL, capture_output=True, env=variables, timeout=60
        )
        executable, prefixes, packages, user_base = json.loads(said.stdout.splitlines()[-1])
    except (OSError, ValueError, TypeError, IndexError, subprocess.TimeoutExpired) as error:
        raise SandboxError(f"{found} did not answer as Python does. {_ADVICE}") from error
    paths = [
        *(Path(prefix, name) for prefix in _SYSTEM_PREFIXES for name in _SYSTEM_FOLDERS),
        *(Path(prefix, name) for prefix in prefixes for name in _INSTALLED),
        *map(Path, (*_SYSTEM_FILES, *packages, executable)),
        # Some installers link packages into place.
        *(entry for folder in packages for entry in Path(folder).glob("*") if entry.is_symlink()),
    ]
    private = [project.resolve(), Path(os.environ.get("HOME", project)).resolve()]
    allowed = {part for path in paths if os.access(path, os.R_OK) for part in _without(path, private)}
    if sys.platform == "linux":
        # Landlock goes by the file and not by its name, and each rule costs time at every start.
        allowed = {path.resolve() for path in allowed}
        allowed = {path for path in allowed if allowed.isdisjoint(path.parents)}
    environment = {"PATH": os.pathsep.join([str(Path(executable).parent), *_PROGRAMS])} | library_path()
    environment |= {"PYTHONUSERBASE": user_base} if user_base else {}
    return Interpreter(executable, sorted(map(str, allowed)), environment)


def _without(path: Path, private: list[Path]) -> Iterator[Path]:
    """`path`, or if a private folder lies within it, the rest of what it holds."""
    real = path.resolve()
    if not any(real in folder.parents for folder in private):
        yield path
        return
    for child in real.iterdir():
        if child not in private and not child.is_symlink():
            yield from _without(child, private)
