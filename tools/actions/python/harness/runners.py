"""Runs the tests of a module with unittest or pytest. Each stops at the first failure."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from amicus.tools.actions.python.harness.tester import Record


def run_unittest(module: Any, record: Record) -> None:
    """Returns only if at least one test passed and none failed."""
    import unittest

    class Result(unittest.TestResult):
        passed = 0

        def addSuccess(self, test: Any) -> None:
            self.passed += 1

        def addError(self, test: Any, err: Any) -> None:
            record.fail(err[1])

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                record.fail(err[1])

        def addSkip(self, test: Any, reason: str) -> None:
            record.skipped(sys.exc_info()[1])

        def addUnexpectedSuccess(self, test: Any) -> None:
            record.end("failed", f"{test} was expected to fail")

    _guard_equality(record)
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result := Result())
    if not result.passed:
        record.end("unusable", "every test was skipped, or none was found")


def run_pytest(module: Any, record: Record) -> None:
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
            return [] if name in record.job["called"] else None

        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
                return None
            wanted = inspect.signature(test).parameters
            given = {name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}
            __import__("asyncio").run(test(**given))
            return True

        def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
            error = call.excinfo and call.excinfo.value
            if error is None:
                if call.when == "call":
                    passed.append(item)
            elif isinstance(error, pytest.FixtureLookupError):
                record.end("unusable", f"there is no fixture '{error.argname}'")
            elif isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)):
                record.skipped(error)
            elif not item.get_closest_marker("xfail"):
                record.fail(error)

    _guard_equality(record)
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
        status == pytest.ExitCode.INTERRUPTED and record.statement >= 0
    ):
        record.end("failed", "pytest reports a failure, or was interrupted")
    if status or not passed:
        record.end("unusable", "every test was skipped, or none was collected")


def _guard_equality(record: Record) -> None:
    """Where the graded code shares this process, `assertEqual` refuses an object that equals anything."""
    case = sys.modules["unittest"].TestCase
    plain = case.assertEqual

    def assert_equal(self: Any, first: Any, second: Any, msg: Any = None) -> None:
        plain(self, first, second, msg)
        self.assertTrue(record.same(first, second))

    if record.job["shared"]:
        case.assertEqual = assert_equal
