"""Runs whole programs in the sandbox: the judge's own, or the output's on each input of a contest's cases."""

# Importing pathlib would slow every item.
# ruff: noqa: PTH108
from __future__ import annotations

import io
import os
import sys

from amicus.tools.actions.python.harness.job import Job, close_streams, describe, load_solution

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


class _Printed(io.TextIOBase):
    """Reports text as it is printed, up to a limit, so that it is known even if the program is killed."""

    def __init__(self, job: Job, whose: str) -> None:
        self._job, self._whose, self._left = job, whose, job["most"] + 1

    def write(self, text: str) -> int:
        if kept := text[: self._left]:
            self._left -= len(kept)
            self._job.say(**{self._whose: kept})
        return len(text)


def run_program() -> NoReturn:
    """Runs the output's code, if the job has any, and then the judge's program in the same namespace."""
    job = Job()
    close_streams()
    sys.path += job["import_folders"]
    whose = "theirs"
    try:
        sys.stdout = sys.stderr = _Printed(job, whose)
        module = sys.modules["__main__"] = load_solution(job["pieces"])
        whose = "own"
        sys.stdout = sys.stderr = _Printed(job, whose)
        vars(module).update(job["names"], __name__="__main__", _last=None)
        vars(module).setdefault("run_output", lambda stdin="": _run_output(job, stdin))
        exec(compile(job["code"], "program.py", "exec", dont_inherit=True), vars(module))
        job.report(
            status="ended", result="" if module._last is None else repr(module._last)[: job["most"] + 1]
        )
    except BaseException as error:
        step, line = error.__traceback__, 0
        while step:
            line = step.tb_lineno if step.tb_frame.f_code.co_filename == "program.py" else line
            step = step.tb_next
        cause, missing = describe(error)
        job.report(status="stopped", whose=whose, line=line, cause=cause, missing=missing)


def _run_output(job: Job, stdin: str) -> str:
    """Runs the output's script in an interpreter of its own, and returns what it printed."""
    import signal
    import subprocess

    if not job["script"]:
        raise ValueError("the output has no Python script")
    done = subprocess.run(
        [sys.executable, "-c", job["script"]],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        preexec_fn=lambda: signal.setitimer(signal.ITIMER_PROF, job["seconds"]),
    )
    if not done.returncode:
        return done.stdout
    cause = done.stderr.strip().rpartition("\n")[2] or f"it exited with status {done.returncode}"
    if done.returncode == -signal.SIGPROF:
        cause = f"it did not end within {job['seconds']:g} s"
    kind, _, missing = cause.partition(": No module named ")
    if kind == "ModuleNotFoundError":
        raise ModuleNotFoundError(cause, name=missing.strip("'"))
    raise AssertionError(f"the output's script fails on {stdin!r:.120}: {cause}")


def run_cases() -> NoReturn:
    """Runs the output's code once for each input, in a process of its own, until one run fails.

    The expected outputs never enter the sandbox.
    """
    import select

    job = Job()
    close_streams()
    for given in job["inputs"]:
        with _unnamed(given) as stdin, _unnamed("") as stdout, _unnamed("") as errors:
            ended, running = os.pipe()
            if not (pid := os.fork()):
                job._channel.close()
                _run_case(job, stdin.fileno(), stdout.fileno(), errors)
            os.close(running)
            in_time = bool(select.select([ended], [], [], 3 * job["seconds"] + 5)[0])
            if not in_time:
                os.kill(pid, 9)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            os.close(ended)
            stdout.seek(0)
            errors.seek(0)
            if code:
                missing, _, cause = errors.read(1000).partition("\n")
                if not in_time or code == -27:
                    cause = f"it did not end within {job['seconds']:g} s"
                job.report(status="failed", cause=cause or f"it exited with status {code}", missing=missing)
            job.say(output=stdout.read())
    job.report(status="ended")


def _unnamed(text: str) -> Any:
    file = os.fdopen(
        os.open(".stream", os.O_RDWR | os.O_CREAT), "w+", encoding="utf-8", errors="replace", newline=""
    )
    os.unlink(".stream")
    file.write(text)
    file.seek(0)
    return file


def _run_case(job: Job, stdin: int, stdout: int, errors: Any) -> NoReturn:
    """Ends as a script does: the interpreter waits for its threads and flushes its output."""
    import signal

    signal.setitimer(signal.ITIMER_PROF, job["seconds"])
    os.dup2(stdin, 0)
    sys.stdin = sys.__stdin__ = os.fdopen(0, encoding="utf-8", closefd=False)  # type: ignore[misc]
    answer = os.dup(stdout)
    if not job["function"]:
        os.dup2(stdout, 1)
        sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    try:
        if job["function"]:
            _call(job, answer)
        else:
            load_solution(job["pieces"], "__main__")
    except Exception as error:
        cause, missing = describe(error)
        errors.write(f"{missing}\n{cause}")
        errors.flush()
        os._exit(1)
    sys.exit(0)


def _call(job: Job, answer: int) -> None:
    """Calls a function or a method of `Solution`. The arguments on stdin and the result are JSON."""
    import json

    arguments, name = json.load(sys.stdin), job["function"]
    module = load_solution(job["pieces"])
    owner = module.Solution() if hasattr(getattr(module, "Solution", None), name) else module
    os.write(answer, json.dumps(getattr(owner, name)(*arguments)).encode())
