"""Runs tests with unittest, pytest or doctest. Each stops at the first failure."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from amicus.tools.actions.python.harness.progress import Progress


def run_unittest(module: Any, progress: Progress) -> None:
    """Returns only if at least one test passed and none failed."""
    import unittest

    class Result(unittest.TestResult):
        passed = 0

        def addSuccess(self, test: Any) -> None:
            self.passed += 1

        def addError(self, test: Any, err: Any) -> None:
            progress.fail(err[1])

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                progress.fail(err[1])

        def addSkip(self, test: Any, reason: str) -> None:
            progress.skipped(sys.exc_info()[1])

        def addUnexpectedSuccess(self, test: Any) -> None:
            progress.end("failed", f"{test} was expected to fail")

    _patch_test_case(module, progress)
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result := Result())
    if not result.passed:
        progress.end("unusable", "every test was skipped, or none was found")


def run_pytest(module: Any, progress: Progress) -> None:
    """Returns only if at least one test passed and none failed."""
    import inspect
    import unittest

    import pytest

    passed = []

    class InMemory(pytest.Module):
        def _getobj(self) -> Any:
            return module

    class Plugin:
        @pytest.hookimpl(optionalhook=True)
        def pytest_collect_directory(self, path: Any, parent: Any) -> Any:
            # In a package, pytest would run `__init__.py`, which the graded code may have written.
            return pytest.Dir.from_parent(parent, path=path)

        def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
            return InMemory.from_parent(parent, path=module_path)

        def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
            return [] if name in progress.job["called"] else None

        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
                return None
            wanted = inspect.signature(test).parameters
            given = {name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}
            progress.finish(test(**given))
            return True

        def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
            error = call.excinfo and call.excinfo.value
            if error is None:
                if call.when == "call":
                    passed.append(item)
            elif isinstance(error, pytest.FixtureLookupError):
                progress.end("unusable", f"there is no fixture '{error.argname}'")
            elif isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)):
                progress.skipped(error)
            elif not item.get_closest_marker("xfail"):
                progress.fail(error)

    _patch_test_case(module, progress)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # The file stays empty, since the graded code could read it. No configuration is read from the folder.
    os.close(os.open("tests.py", os.O_CREAT | os.O_WRONLY))
    options = [
        "-c",
        os.devnull,
        "--rootdir=.",
        "--confcutdir=.",
        "--noconftest",
        "--assert=plain",
        "--capture=sys",
        "--tb=no",
    ]
    plugins = ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
    status = pytest.main([*options, *plugins, "tests.py"], [Plugin()])
    if status == pytest.ExitCode.TESTS_FAILED or (
        status == pytest.ExitCode.INTERRUPTED and progress.statement >= 0
    ):
        progress.end("failed", "pytest reports a failure, or was interrupted")
    if status or not passed:
        progress.end("unusable", "every test was skipped, or none was collected")


def watch_doctests(module: Any, solution: Any, progress: Progress) -> None:
    """Makes each doctest example a check, since doctest itself only prints a failure.

    A search of the tests' module also finds the examples in the graded code and in the input.
    """
    import doctest

    plain_find = doctest.DocTestFinder.find

    def find(finder: Any, target: Any, *arguments: Any, **keywords: Any) -> list[Any]:
        found = plain_find(finder, target, *arguments, **keywords)
        if target is module:
            found += plain_find(finder, solution)
        if target is module or target is solution:
            parse = doctest.DocTestParser().get_doctest
            found += [parse(text, vars(solution), "input", None, 0) for text in progress.job["docstrings"]]
        if not any(test.examples for test in found) and progress.job["named"].isdisjoint(defined):
            progress.end("unusable", "doctest found no examples")
        return found

    def passed(*_: Any) -> None:
        progress.checks += 1

    def failed(runner: Any, out: Any, test: Any, example: Any, got: Any) -> None:
        given = got.strip() if isinstance(got, str) else got[1]
        source, expected = example.source.strip(), example.want.strip()
        progress.end("failed", f"`{source:.200}` gave {given!r:.200}, and not {expected!r:.200}")

    defined = [name for name, value in vars(solution).items() if type(value) is not type(sys)]
    runner: Any = doctest.DocTestRunner
    runner.report_success = passed
    runner.report_failure = runner.report_unexpected_exception = failed
    doctest.DocTestFinder.find = find  # type: ignore[method-assign, assignment]


def _patch_test_case(module: Any, progress: Progress) -> None:
    """Makes any `TestCase` await its async tests, and `assertEqual` refuse an object that equals anything."""
    unittest = sys.modules["unittest"]
    case = unittest.TestCase
    plain = case.assertEqual

    def assert_equal(self: Any, first: Any, second: Any, msg: Any = None) -> None:
        plain(self, first, second, msg)
        self.assertTrue(progress.same(first, second))

    # With two processes, the proxies already refuse such an object.
    if progress.job["shared"]:
        case.assertEqual = assert_equal
    case._callTestMethod = lambda _, method: progress.finish(method())
    for each in list(vars(module).values()):
        is_own = type(each) is type and each.__module__ == module.__name__
        if is_own and each.__bases__ == (case,) and "asyncSetUp" in vars(each):
            each.__bases__ = (unittest.IsolatedAsyncioTestCase,)
