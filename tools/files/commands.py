"""Runs a shell command in the sandbox, on a scratch copy of an item's files."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from amicus.item_files import ItemFile
from amicus.tools.files.copies import ORIGINALS, copy_of, working_folder
from amicus.tools.sandbox.launcher import ScratchFile
from amicus.tools.sandbox.limits import Limit, Limits, SandboxError
from amicus.tools.sandbox.runner import Sandbox

_STARTED = "started\n"
_PROGRAM = """
import json, os, shlex, shutil, signal, subprocess, sys, time

job, root = json.load(sys.stdin), os.getcwd()
shell = shutil.which("bash") or shutil.which("sh")
programs = os.path.join(os.environ["HOME"], "bin")
os.mkdir(programs)
for name, arguments in (("python", ""), ("python3", ""), ("pytest", "-m pytest")):
    with open(os.path.join(programs, name), "w") as script:
        script.write(f'#!{shell}\\nexec {shlex.quote(sys.executable)} {arguments} "$@"\\n')
    os.chmod(script.name, 0o755)
os.chdir(job["folder"])
# A Python project's tests expect it to be installed.
if any(map(os.path.exists, ("pyproject.toml", "setup.py", "setup.cfg"))):
    has_src_layout = os.path.isdir("src") and not os.path.exists("src/__init__.py")
    os.environ["PYTHONPATH"] = os.path.abspath("src" if has_src_layout else ".")
os.environ.update(job["variables"], GIT_CEILING_DIRECTORIES=root)
os.environ["PATH"] = programs + os.pathsep + os.environ.get("PATH", os.defpath)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(1, 2)
# Python ignores this signal, and `git log | head` relies on it.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.write(1, job["started"].encode())
# With CDPATH, `cd NAME` works even though the command starts in that folder.
arguments = [os.path.basename(shell), "-c", f"CDPATH=:{shlex.quote(root)}; {job['command']}"]
if not job["stand_ins"]:
    os.execv(shell, arguments)

def read_times():
    paths = {name: os.path.join(root, name) for name in job["stand_ins"]}
    return {name: os.path.exists(path) and os.stat(path).st_atime_ns for name, path in paths.items()}

# A file's first reading sets its time of access, once the clock has moved on.
before = read_times()
time.sleep(0.03)
done = subprocess.run(arguments, executable=shell, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
read = [name for name, at in read_times().items() if at != before[name]]
if not read:
    with open(os.path.join(root, job["stand_ins"][0])) as control:
        control.read()
    # A file system that keeps no such times clears no file.
    read = job["stand_ins"] if read_times() == before else []
print(json.dumps(read))
sys.exit(bool(done.returncode))
"""
_VARIABLES = {
    "CI": "true",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    # Amicus's own plugin cannot be imported in the sandbox if it was installed with `pip install -e`.
    "PYTEST_ADDOPTS": "-p no:amicus",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "sandbox"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "sandbox@localhost"),
}


class CommandResult(NamedTuple):
    """`printed` has stdout and stderr in their order. `withheld` and `problems` are the copy's."""

    printed: str
    exit_code: int
    limit: Limit | None
    withheld: list[str]
    problems: list[str]


async def run_command(
    command: str,
    attached: Sequence[ItemFile],
    sandbox: Sandbox,
    limits: Limits,
    stand_ins: Sequence[str] = (),
) -> CommandResult:
    """Runs a command in the `working_folder` of a new copy. Raises `SandboxError` if it could not start.

    `stand_ins` are blank files to add. With them, all that is printed is a JSON list of those that were read.
    """
    copy = await copy_of(attached, sandbox)
    copy.files |= dict.fromkeys(stand_ins, ScratchFile("bytes", b"\n"))
    # Only a command that names the originals pays for their copy.
    if ORIGINALS in command:
        originals = await copy_of([file.original for file in attached if file.original], None)
        copy.files |= {f"{ORIGINALS}/{name}": entry for name, entry in originals.files.items()}
    job = {
        "command": command,
        "folder": working_folder(attached),
        "variables": _VARIABLES,
        "started": _STARTED,
        "stand_ins": stand_ins,
    }
    result = await sandbox.run(_PROGRAM, limits, files=copy.files, stdin=json.dumps(job))
    if not result.stdout.startswith(_STARTED):
        cause = f"it reached its limit of {result.limit}" if result.limit else result.stderr + result.stdout
        raise SandboxError(f"No shell started in the sandbox: {cause.strip()[-500:]}")
    printed = result.stdout.removeprefix(_STARTED)
    return CommandResult(printed, result.exit_code, result.limit, copy.withheld, copy.problems)
