"""The sandbox's guards, tried on files, listeners and processes that these tests set up."""

import asyncio
import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import psutil
import pytest

from amicus.tools.sandbox import interpreter, runner, self_test
from amicus.tools.sandbox.command import Command, split
from amicus.tools.sandbox.limits import Limits, SandboxError, SandboxResult
from amicus.tools.sandbox.runner import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are tested on Linux.")

UNCONFINED = shlex.join([sys.executable, "-"])


def run(program, sandbox=None, files=None, stdin="", **limits):
    sandbox = sandbox or Sandbox("", "")
    return asyncio.run(sandbox.run(program, Limits(**limits), files=files or {}, stdin=stdin))


def allowed(*statements):
    """Those of the statements that the sandbox lets through."""
    result = run(
        "import fcntl, os, resource, socket\n"
        f"for statement in {statements!r}:\n"
        "    try: exec(statement)\n"
        "    except OSError: continue\n"
        "    print(statement)"
    )
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout.splitlines()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(params=["native", "command"])
def sandbox(request, monkeypatch):
    if request.param == "native":
        return Sandbox("", "")
    # Only the programs of this file run through it, to test the launcher without Docker.
    monkeypatch.setattr(runner, "_proven", {Command(UNCONFINED)})
    return Sandbox(UNCONFINED)


def test_a_program_gets_its_files_and_stdin(sandbox, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\ncat a/b.txt; echo changed > run.sh.out; cat; echo no >&2; exit 3", "utf-8")
    script.chmod(0o755)
    files = {"a/b.txt": "é ", "run.sh": script}
    result = run("import os; os.execv('./run.sh', ['run.sh'])", sandbox, files, "in")
    assert result == SandboxResult("é in", "no\n", 3)
    assert list(tmp_path.iterdir()) == [script]


@pytest.mark.parametrize("name", ["/tmp/x", "../x", "a/../../x", ""])
def test_a_file_name_must_stay_in_the_scratch_folder(name):
    with pytest.raises(ValueError, match="relative name"):
        run("", files={name: ""})


def test_outside_files_cannot_be_read_or_changed(tmp_path):
    file = tmp_path / "file"
    file.write_text("secret", "utf-8")
    if os.geteuid() == 0:
        os.chown(file, int(run("import os; print(os.getuid())").stdout), -1)
    before = file.stat()
    path = repr(str(file))
    assert allowed(
        f"os.symlink({path}, 'link')",
        *(f"open({name}, {mode!r})" for name in (path, "'link'") for mode in ("r", "a", "r+")),
        *(f"os.{call}({name}, 0)" for name in (path, "'link'") for call in ("chmod", "truncate")),
        f"os.chmod('/proc/self/fd/%d' % os.open({path}, os.O_PATH), 0)",
        f"os.utime({path}, (0, 0))",
        f"os.chown({path}, -1, os.getgid())",
        f"os.setxattr({path}, 'user.x', b'x')",
        f"os.link({path}, 'hard')",
        f"os.rename({path}, 'moved')",
        f"os.unlink({path})",
        f"os.listdir({str(tmp_path)!r})",
        f"open({__file__!r})",
        f"open('/proc/{os.getpid()}/environ')",
        f"open('/proc/{os.getpid()}/cmdline')",
        "open(f'/proc/{os.getppid()}/mem')",
        "open('/proc/self/mem')",
    ) == [f"os.symlink({path}, 'link')"]
    assert (file.stat().st_ctime_ns, file.read_text("utf-8")) == (before.st_ctime_ns, "secret")


def test_the_hosts_shared_memory_is_not_shared():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        name = repr(file.name)
        assert not allowed(f"open({name})", f"open({name}, 'r+')", f"open({name}, 'w')", f"os.unlink({name})")


def test_no_variable_of_the_user_is_passed_on(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    interpreter.find.cache_clear()
    printed = run("import os; print(os.environ)").stdout
    assert "PYTHONHASHSEED" in printed and "secret" not in printed


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize("where", ["loopback", "path", "abstract"])
def test_no_socket_of_the_host_can_be_reached(kind, where):
    with tempfile.TemporaryDirectory() as folder:
        family = socket.AF_INET if where == "loopback" else socket.AF_UNIX
        address = {"loopback": ("127.0.0.1", 0), "path": f"{folder}/s", "abstract": f"\0{folder}"}[where]
        with socket.socket(family, kind) as listener:
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            to = repr(listener.getsockname())
            assert not allowed(
                f"socket.socket({family:d}, {kind:d}).connect({to})",
                f"socket.socketpair({family:d}, {kind:d})[0].connect({to})",
                f"os.symlink('{folder}/s', 's'); socket.socket(1, {kind:d}).connect('s')",
            )
            assert not select.select([listener], [], [], 0)[0]


def test_another_calls_process_cannot_be_signalled_or_changed():
    # It has the same user as the program, so only the sandbox stands between them.
    user = int(run("import os; print(os.getuid())").stdout)
    with subprocess.Popen(["sleep", "60"], user=user, start_new_session=True) as other:
        try:
            assert not allowed(
                f"os.kill({other.pid}, 15)",
                f"os.killpg({other.pid}, 15)",
                f"import signal; signal.pidfd_send_signal(os.pidfd_open({other.pid}), 15)",
                f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {other.pid})",
                f"resource.prlimit({other.pid}, resource.RLIMIT_NOFILE, (1, 1))",
                f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)",
                f"os.sched_setaffinity({other.pid}, os.sched_getaffinity(0))",
                "os.kill(os.getppid(), 0)",
            )
            assert other.poll() is None
        finally:
            other.kill()


ORDINARY = {
    "threads": """
import asyncio, threading
barrier = threading.Barrier(101)
for _ in range(100): threading.Thread(target=barrier.wait).start()
barrier.wait()
assert asyncio.run(asyncio.to_thread(abs, -1)) == 1
""",
    "multiprocessing": """
import multiprocessing as mp
from multiprocessing.shared_memory import SharedMemory
for method in ("fork", "spawn", "forkserver"):
    with mp.get_context(method).Pool(1) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
with mp.Manager() as manager:
    assert manager.list([1])[0] == 1
SharedMemory(create=True, size=10).unlink()
""",
    "processes": """
import os, subprocess
assert subprocess.check_output("echo a | cat | cat /dev/stdin", shell=True) == b"a\\n"
for end in (os.kill, os.killpg):
    child = subprocess.Popen(["sleep", "9"], start_new_session=True)
    end(child.pid, 15)
    assert child.wait() == -15
""",
    "files": """
import mimetypes, os, shutil, sqlite3, tempfile
with tempfile.TemporaryDirectory() as folder:
    open("a", "w").write("abc")
    os.chmod("a", 0o750); os.truncate("a", 1); os.utime("a", (5, 7))
    copy = os.stat(shutil.copy2("a", folder))
    assert (copy.st_mode & 0o777, copy.st_size, copy.st_mtime) == (0o750, 1, 7)
    os.symlink("a", "b"); os.utime("b", (1, 2), follow_symlinks=False)
    assert (os.lstat("b").st_mtime, os.stat("b").st_mtime) == (2, 7)
    os.rename("a", folder + "/moved")
sqlite3.connect("db").execute("create table t (a)")
assert mimetypes.guess_type("a.html")[0] == "text/html"
""",
    "packages": """
import numpy, os, pytest
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
open("test_a.py", "w").write("def test_a(tmp_path, capfd): assert tmp_path.is_dir()")
assert numpy.linalg.det(numpy.eye(2)) == 1 and pytest.main(["-q"]) == 0
""",
    "git": """
import os
assert not os.system("git init -q . && touch a && git add a")
assert not os.system("git -c user.name=a -c user.email=a@b commit -m a")
""",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_programs_work(name):
    if name == "git" and not shutil.which("git", path="/usr/bin"):
        pytest.skip("Git is not installed.")
    result = run(ORDINARY[name], seconds=30)
    assert (result.exit_code, result.limit) == (0, None), result.stdout + result.stderr


FORK = """
import os, time
for _ in range({}):
    if not os.fork():
        {}
        break
time.sleep(60)
"""


@pytest.mark.parametrize(
    ("program", "limits", "limit"),
    [
        (FORK.format(2, "while True: pass"), {"seconds": 0.3}, "time"),
        ("x = b'x' * (120 << 20)", {"megabytes": 64}, "memory"),
        (FORK.format(3, "x = b'x' * (30 << 20)"), {"megabytes": 64}, "memory"),
        (FORK.format(8, "os.setsid()"), {"processes": 4}, "processes"),
        ("open('a', 'wb').write(bytes(2 << 20))", {"disk_megabytes": 1}, "disk"),
        ("for i in range(400): open(str(i), 'w')", {"disk_megabytes": 1}, "disk"),
        (
            FORK.format(3, "import tempfile; f = tempfile.TemporaryFile(); f.write(bytes(600_000))"),
            {"disk_megabytes": 1},
            "disk",
        ),
    ],
)
def test_limits_hold_for_all_processes_together(program, limits, limit):
    assert run(program, **limits).limit == limit


def test_the_kernel_bounds_processes_for_root_too():
    printed = run("import os, resource as r; print(os.getuid(), r.getrlimit(r.RLIMIT_NPROC)[1])").stdout
    assert all(int(number) > 0 for number in printed.split()) and printed


def test_output_and_time_are_bounded(sandbox):
    result = run("while True: print('x' * 99)", sandbox, output_bytes=1000)
    assert (result.limit, len(result.stdout)) == ("output", 1000)
    assert run("while True: pass", sandbox, seconds=0.2).limit == "time"


def test_a_call_inherits_nothing_from_the_one_before():
    assert run("x = b'x' * (120 << 20); open('a', 'w')", megabytes=64, disk_megabytes=1).limit == "memory"
    program = """
import os
open("big", "wb").write(bytes(2 << 20))
print(os.listdir(), [n for n in range(3, 99) if os.path.exists(f"/proc/self/fd/{n}")])
"""
    assert run(program, megabytes=64) == SandboxResult("['big'] []\n", "", 0)


def test_given_files_do_not_count_as_disk_use():
    result = run("open('table', 'ab').write(b'x')", files={"table": bytes(3 << 20)}, disk_megabytes=1)
    assert result == SandboxResult("", "", 0)


DETACHED = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        open("new", "w").write(str(os.getpid()))
        os.rename("new", "pid")
        time.sleep(60)
    os._exit(0)
while not os.path.exists("pid"): time.sleep(0.01)
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    run("")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def detached_pid(scratch):
    until(lambda: any(scratch.glob("*/scratch/work/pid")))
    return int(next(scratch.glob("*/scratch/work/pid")).read_text("utf-8"))


def test_nothing_outlives_a_call(scratch):
    result = run(f"{DETACHED}\nprint(open('pid').read()); os.makedirs('a/b'); os.chmod('a', 0)")
    assert not psutil.pid_exists(int(result.stdout))
    assert not any(scratch.iterdir())


def test_nothing_outlives_a_cancelled_call(scratch):
    async def cancel():
        call = asyncio.create_task(Sandbox("", "").run(f"{DETACHED}\ntime.sleep(60)", Limits(seconds=60)))
        pid = await asyncio.to_thread(detached_pid, scratch)
        call.cancel()
        return pid

    pid = asyncio.run(cancel())
    until(lambda: not psutil.pid_exists(pid) and not any(scratch.iterdir()))


def test_nothing_outlives_amicus(tmp_path):
    caller = (
        "import asyncio; from amicus.tools.sandbox.runner import Limits, Sandbox\n"
        f"asyncio.run(Sandbox('', '').run({DETACHED + 'time.sleep(60)'!r}, Limits(seconds=60)))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", caller], env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as amicus:
        try:
            pid = detached_pid(tmp_path)
        finally:
            amicus.kill()
    until(lambda: not psutil.pid_exists(pid) and not any(tmp_path.iterdir()))


def test_a_command_that_does_not_confine_runs_no_code(tmp_path):
    with pytest.raises(
        SandboxError, match=r"no code was run: it can reach this machine's files.*AMICUS_SANDBOX"
    ):
        run(f"open({str(tmp_path / 'ran')!r}, 'w')", Sandbox(UNCONFINED))
    assert not any(tmp_path.iterdir())


def test_the_proof_finds_an_open_network():
    def without_files(program):
        hidden = f"def open(*arguments): raise PermissionError\n{program}"
        return SandboxResult(subprocess.check_output([sys.executable, "-c", hidden], text=True), "", 0)

    assert self_test.fault(without_files) == "it can reach this machine's network"


@pytest.mark.parametrize("command", ["no-such-program-here", "true", "unclosed 'quote"])
def test_a_broken_command_is_the_sandboxs_trouble(command):
    with pytest.raises(SandboxError, match="AMICUS_SANDBOX"):
        run("", Sandbox(command))


def test_a_system_without_a_sandbox_runs_no_code(monkeypatch):
    monkeypatch.setattr("amicus.tools.sandbox.native.sys", type("sys", (), {"platform": "win32"}))
    with pytest.raises(SandboxError, match=r"no code was run.*AMICUS_SANDBOX"):
        run("")


def test_a_windows_command_keeps_its_backslashes():
    command = r'"C:\Program Files\docker.exe" run -v C:\a#b'
    assert split(command, windows=True) == [r"C:\Program Files\docker.exe", "run", "-v", r"C:\a#b"]
    assert split(r"a\ b c", windows=False) == ["a b", "c"]


def test_the_chosen_python_has_its_packages_but_not_its_project(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    packages = next(tmp_path.glob("lib/*/site-packages"))
    (tmp_path / "linked.py").write_text("value = 7", "utf-8")
    (packages / "linked.py").symlink_to(tmp_path / "linked.py")
    (packages / "mine.py").write_text("from linked import value", "utf-8")
    (packages / "project.pth").write_text(str(tmp_path), "utf-8")
    (tmp_path / ".env").write_text("secret", "utf-8")
    monkeypatch.setenv("AMICUS_PYTHON", str(tmp_path / "bin/python"))
    result = run(f"import mine; print(mine.value); open({str(tmp_path / '.env')!r})", Sandbox(""))
    assert result.stdout == "7\n" and "PermissionError" in result.stderr


def test_a_project_inside_an_allowed_folder_is_left_out(tmp_path):
    for name in ("a/project", "a/other", "b"):
        (tmp_path / name).mkdir(parents=True)
    kept = set(interpreter._without(tmp_path, [tmp_path / "a/project"]))
    assert kept == {tmp_path / "a/other", tmp_path / "b"}


@pytest.mark.parametrize("python", ["/no/such/python", "true"])
def test_a_wrong_python_is_named(python):
    with pytest.raises(SandboxError, match=f"{Path(python).name}.*AMICUS_PYTHON"):
        run("", Sandbox("", python))
