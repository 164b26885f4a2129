"""Tracks the tests as they run, and reports how they ended."""

from __future__ import annotations

import os
import sys
from _thread import get_ident

from amicus.tools.actions.python.harness.job import Job, describe
from amicus.tools.actions.python.harness.proxies import decoy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


class Progress:
    """The statement that the tests have reached, and the number of checks that they have made.

    The instrumented tests call `at`, `same`, `finish` and `raised`.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.statement, self.checks, self.values = job, -1, 0, ""
        self._main_thread = os.getpid(), get_ident()

    def at(self, statement: int, checks: int) -> None:
        """Notes that a statement is about to run, and whether it checks something."""
        self.statement, self.values = statement, ""
        self.checks += checks

    def same(self, left: Any, right: Any) -> Any:
        """`left == right`, with a note of the values if they differ."""
        same = left == right
        if same is False:
            self.values = f"{left!r:.200} != {right!r:.200}"
        elif self.job["shared"] and (_equals_anything(left, right) or _equals_anything(right, left)):
            self.values = "the result claims to equal anything"
            return False
        return same

    def finish(self, result: Any) -> None:
        """Takes the unused result of a call. If the call was of an async test, this runs the test."""
        kind = type(result).__name__
        if kind == "coroutine" and _is_from_tests(result, "cr_code"):
            import asyncio

            if asyncio._get_running_loop():
                self.end("unusable", f"the tests call `{result.__name__}` without `await`")
            asyncio.run(result)
        elif kind == "generator" and _is_from_tests(result, "gi_code") and result.__name__.startswith("test"):
            self.end("unusable", f"`{result.__name__}` has a `yield`, so calling it runs nothing")

    def raised(self) -> None:
        """Called when an exception ends a function that has assertions.

        A thread, a child process or an asyncio task does not pass it on, so there it fails the tests at once.
        """
        error: Any = sys.exc_info()[1]
        is_assertion = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
        if (os.getpid(), get_ident()) != self._main_thread:
            if is_assertion or (isinstance(error, Exception) and type(error).__name__ != "SkipTest"):
                self.fail(error)
        # A test's own task is awaited by its runner, which may expect it to fail.
        elif is_assertion and not sys._getframe(1).f_code.co_name.startswith("test"):
            caller = sys._getframe(1).f_back
            if caller and caller.f_globals.get("__name__") == "asyncio.events":
                self.fail(error)

    def watch_threads(self) -> None:
        """Fails the tests if an assertion ends a thread whose target is a lambda or an `assert*` method."""

        def hook(ended: Any) -> None:
            if isinstance(error := ended.exc_value, AssertionError):
                files = traceback_files(error)
                if "tests.py" in files or "solution.py" not in files:
                    self.fail(error)

        if threading := sys.modules.get("threading"):
            vars(threading)["excepthook"] = hook

    def join_threads(self) -> None:
        """Waits for the threads that run a function of the tests, as Python does before it exits."""
        threading = sys.modules.get("threading")
        for thread in threading.enumerate() if threading else ():
            code = getattr(getattr(thread, "_target", None), "__code__", None)
            if code and code.co_filename == "tests.py" and not thread.daemon:
                thread.join()

    def end(self, status: str, cause: str = "", missing: str = "") -> NoReturn:
        """Reports a status and ends the process, so that no test can catch it.

        The status is `passed`, `failed`, `unusable`, or `too_many_calls` to ask for a run in one process.
        """
        self.job.report(
            status=status, cause=cause, missing=missing, statement=self.statement, checks=self.checks
        )

    def fail(self, error: BaseException) -> NoReturn:
        """Ends with an exception that the tests did not expect."""
        cause, missing = describe(error)
        self.end(
            "failed", self.values if self.values and isinstance(error, AssertionError) else cause, missing
        )

    def skipped(self, error: BaseException | None) -> None:
        """Fails if it was the graded code that skipped a test."""
        if error and "solution.py" in traceback_files(error):
            self.end("failed", "the code skipped the test")


def _is_from_tests(result: Any, attribute: str) -> bool:
    # A proxy has the name of the type that it stands for, but not its module.
    return type(result).__module__ == "builtins" and getattr(result, attribute).co_filename == "tests.py"


def _equals_anything(result: Any, expected: Any) -> bool:
    try:
        other = decoy(expected, 1)
        return (other == expected) is False and (result == other) is True
    except Exception:
        return False


def traceback_files(error: BaseException) -> list[str]:
    """The file of each frame that an exception passed through, outermost first."""
    files, step = [], error.__traceback__
    while step:
        files.append(step.tb_frame.f_code.co_filename)
        step = step.tb_next
    return files
