"""Runs an item's tests in the sandbox, and reports how they ended.

The graded code runs in a child process, which is forked before the tests are read and cannot report.
"""

# Importing pathlib would slow every item.
# ruff: noqa: PTH100, PTH109
from __future__ import annotations

import builtins
import os
import sys
import time

from amicus.tools.actions.python.harness.bridge import Bridge
from amicus.tools.actions.python.harness.job import Job, close_streams, describe, load_solution
from amicus.tools.actions.python.harness.progress import Progress, traceback_files
from amicus.tools.actions.python.harness.runners import run_pytest, run_unittest, watch_doctests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_Module = type(sys)
_NICKNAMES = {"np": "numpy", "pd": "pandas"}
_ITIMER_PROF, _SIGPROF = 2, 27
# The share of the time limit that the tests' process may spend on passing calls and values.
_BRIDGE_SHARE = 1 / 3


class _Globals(dict):  # type: ignore[type-arg]
    """The built-ins of the tests. A name that is none of them is looked up in the graded code."""

    find: Callable[[str], Any]

    def __missing__(self, name: str) -> Any:
        try:
            return self.find(name)
        except AttributeError:
            return vars(builtins)[name]


def main(shared: bool) -> None:
    """Runs the job on stdin. With `shared`, the tests need the graded code in their own process."""
    child = None if shared else _fork()
    job = Job()
    progress = Progress(job)
    close_streams()
    # The graded code can write to the working folder, so the tests import nothing from it.
    sys.path[:] = [path for path in sys.path if path and os.path.abspath(path) != os.getcwd()]
    try:
        tests = compile(job["tests"], "tests.py", "exec")
        space, aliases = _prepare(job)
    except BaseException as error:
        progress.end("unusable", describe(error)[0])
    module = sys.modules["__main__"] = _Module("__main__")
    vars(module).update(space, __file__=os.path.abspath("tests.py"), **{job["progress"]: progress})
    try:
        solution = _load_apart(progress, *child) if child else _load_here(job)
        sys.modules.update(dict.fromkeys(aliases, solution))
        hidden = {*job["redefined"], "open", "input", "print"} if shared else job["redefined"]
        names = _Globals({name: value for name, value in job.builtins.items() if name not in hidden})
        names.find = lambda name: getattr(solution if name in job["wanted"] else builtins, name)
        vars(module)["__builtins__"] = names
        if "doctest" in {*job["imports"], *job["unimported"]}:
            watch_doctests(module, solution, progress)
        progress.watch_threads()
        try:
            exec(tests, vars(module))
        except SystemExit as error:
            # A script of tests may end with `sys.exit(0)`.
            if error.code or traceback_files(error)[-1] != "tests.py":
                raise
        if job["runner"]:
            (run_pytest if job["runner"] == "pytest" else run_unittest)(module, progress)
        progress.join_threads()
    except BaseException as error:
        if type(error).__name__ in ("SkipTest", "Skipped") and type(error).__module__ != "solution":
            progress.skipped(error)
            progress.end("unusable", "the tests were skipped")
        progress.fail(error)
    progress.end("passed")


def _prepare(job: Job) -> tuple[dict[str, Any], list[str]]:
    """What the tests are given before any graded code runs, and the module names by which they import it."""
    space: dict[str, Any] = {}
    aliases = ["solution"]
    for name, may_be_solution in job["imports"].items():
        try:
            __import__(name)
        except ModuleNotFoundError:
            if may_be_solution:
                parts = name.split(".")
                aliases += [".".join(parts[: end + 1]) for end in range(len(parts))]
            elif name in job["required"]:
                raise
    for name, attribute in job["unimported"].items():
        if hasattr(module := __import__(_NICKNAMES.get(name, name)), attribute):
            space[name] = module
    if job["runner"] == "pytest":
        __import__("pytest")
    if job["helpers"]:
        stub: dict[str, Any] = {}
        exec(job["stub"], stub)
        space.update({name: stub[name] for name in job["helpers"]})
    return space, aliases


def _fork() -> tuple[int, int, int]:
    """Starts the process of the graded code, and returns its id and the pipes from it and to it."""
    (requests, to_child), (from_child, replies) = os.pipe(), os.pipe()
    if pid := os.fork():
        os.close(requests)
        os.close(replies)
        return pid, from_child, to_child
    try:
        os.close(to_child)
        os.close(from_child)
        close_streams()
        _serve(
            Bridge(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"), lambda: os._exit(0), guarded=False)
        )
    finally:
        os._exit(1)


def _serve(bridge: Bridge) -> NoReturn:
    """Runs the graded code on request. Only the time that it takes itself counts against its limit."""
    from _signal import setitimer  # type: ignore[import-not-found]

    perform, clock, pid = bridge.perform, time.process_time, os.getpid()
    left, depth = 0.0, 0

    def timed(action: str, *arguments: Any) -> Any:
        nonlocal left, depth
        if action == "load":
            left = arguments[1]
        began, depth = clock(), depth + 1
        if depth == 1:
            setitimer(_ITIMER_PROF, max(left, 1e-6))
        try:
            if action == "load":
                return _Handle(load_solution(arguments[0])), sys.getrecursionlimit()
            return perform(action, *arguments)
        finally:
            if os.getpid() != pid:
                os._exit(0)
            depth -= 1
            if not depth:
                setitimer(_ITIMER_PROF, 0)
                left -= clock() - began
                if left < 0:
                    os.kill(pid, _SIGPROF)

    bridge.perform = timed
    bridge.serve()


class _Handle:
    """Holds the graded code's globals. The bridge makes a proxy for it, which it does not for a module."""

    def __init__(self, module: Any) -> None:
        self.__dict__ = vars(module)


def _load_apart(progress: Progress, pid: int, reader: int, writer: int) -> Any:
    """Loads the graded code in the child process, and returns a module that forwards to it."""
    import select

    seconds = progress.job["seconds"]
    too_slow = f"it did not end within {seconds:g} s"

    def lost() -> NoReturn:
        os.kill(pid, 9)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        progress.end("failed", too_slow if code == -_SIGPROF else "the code exited or crashed")

    def wait() -> None:
        if bridge.cpu_seconds() > seconds * _BRIDGE_SHARE:
            progress.end("too_many_calls")
        if not select.select([reader], [], [], 3 * seconds + 5)[0]:
            progress.end("failed", too_slow)

    bridge = Bridge(os.fdopen(reader, "rb"), os.fdopen(writer, "wb"), lost, guarded=True)
    bridge.named, bridge.wait = set(progress.job["named"]), wait
    handle, recursion_limit = bridge.request("load", tuple(progress.job["pieces"]), seconds)
    # In one interpreter, a limit that the code raised would hold for the tests' own helpers too.
    sys.setrecursionlimit(max(recursion_limit, sys.getrecursionlimit()))

    class Solution(_Module):  # type: ignore[valid-type, misc]
        # `from solution import *` must not replace the built-ins. The tests find its names anyway.
        __all__, __path__ = (), ()

        def __getattr__(self, name: str) -> Any:
            return getattr(handle, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(handle, name, value)

    return Solution("solution")


def _load_here(job: Job) -> Any:
    """Loads the graded code, and undoes what that did to the built-ins and to the tests' modules."""
    watched: list[Any] = [
        builtins,
        *filter(None, map(sys.modules.get, [*job["imports"], *job["unimported"]])),
    ]
    if "unittest" in sys.modules:
        watched.append(sys.modules["unittest"].TestCase)
    before = [
        (each, name, value) for each in watched for name, value in vars(each).items() if callable(value)
    ]
    solution = load_solution(job["pieces"])
    for each, name, value in before:
        if vars(each).get(name) is not value:
            setattr(each, name, value)
    solution.__all__, solution.__path__ = (), ()
    return solution
