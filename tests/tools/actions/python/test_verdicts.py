"""Each test that an item has takes part in the verdict, and the harness itself fails no right code."""

import pytest

RIGHT = "def add(a, b):\n    return a + b"
WRONG = "def add(a, b):\n    return a - b"
TEST = "assert add(1, 2) == 3"
WEAK = "assert add(0, 0) == 0"
EXAMPLE = '    """\n    >>> add(1, 2)\n    3\n    """\n'
CASE = "import unittest\nclass T(unittest.TestCase):\n"
WORKER = f"{WEAK}\ndef work():\n    {TEST}\n"
SAME_NAME = f"def test_a(): {TEST}", f"def test_a(): {WEAK}"


@pytest.mark.parametrize(
    "tests",
    [
        f"import doctest\ndef examples():\n{EXAMPLE}{WEAK}\ndoctest.testmod()",
        list(SAME_NAME),
        ["n = 3\ndef test_a(): assert add(1, 2) == n", "n = 0\ndef test_a(): assert add(0, 0) == n"],
        f"import doctest\ndef examples():\n{EXAMPLE}def load_tests(*_): return doctest.DocTestSuite()",
        f"import threading, time\n{WORKER}threading.Thread(target=lambda: time.sleep(0.1) or work()).start()",
        f"import threading\n{CASE}    def test_a(self):\n        {WEAK}\n"
        "        t = threading.Thread(target=self.assertEqual, args=(add(1, 2), 3))\n"
        "        t.start()\n        t.join()",
        [SAME_NAME[1] + "\ntest_a()", SAME_NAME[0]],
        [f"{CASE}    def test_a(self): {TEST}", f"{CASE}    def test_b(self): {WEAK}"],
        f"{CASE}    def test_a(self): {TEST}\n    def test_a(self): {WEAK}",
        ["def check(f): assert f(1, 2) == 3", "def check(f): assert f(0, 0) == 0"],
        f"{CASE}    def test_a(self): {WEAK}\n    async def test_b(self): self.assertEqual(add(1, 2), 3)",
        f"import pytest\n{CASE}    def test_a(self): assert pytest\n    async def test_b(self): {TEST}",
        f"{CASE}    async def asyncSetUp(self): self.n = 3\n"
        "    async def test_a(self): assert add(1, 2) == self.n",
        f"{WEAK}\nasync def main(): {TEST}\nmain()",
        f"import threading\n{WORKER}t = threading.Thread(target=work)\nt.start()\nt.join()",
        f"from concurrent import futures\n{WORKER}with futures.ThreadPoolExecutor() as p: p.submit(work)",
        f"import multiprocessing\n{WORKER}p = multiprocessing.get_context('fork').Process(target=work)\n"
        "p.start()\np.join()",
        f"import asyncio\n{WEAK}\nasync def work(): {TEST}\n"
        "async def main(): await asyncio.wait([asyncio.create_task(work())])\nasyncio.run(main())",
    ],
)
def test_no_failed_check_is_lost(measure, tests):
    right = measure("python", output=RIGHT, tests=tests)
    assert right.value == 1, right.describe()
    wrong = measure("python", output=WRONG, tests=tests)
    assert wrong.value == 0 and "-1" in wrong.findings[0].note


@pytest.mark.parametrize("call", ["doctest.testmod()", "assert doctest.testmod().failed == 0"])
def test_doctest_runs_the_examples_of_the_output_and_of_the_input(measure, call):
    tests = f"import doctest\n{call}"
    for code, value in ((RIGHT, 1), (WRONG, 0)):
        assert measure("python", output=code.replace("\n", f"\n{EXAMPLE}"), tests=tests).value == value
        assert measure("python", input=f"def add(a, b):\n{EXAMPLE}", output=code, tests=tests).value == value
    assert "no examples" in measure("python", output=WRONG, tests=tests).note


def test_a_test_that_yields_gives_no_verdict(measure):
    assert (
        measure("python", output=WRONG, tests=f"{WEAK}\ndef test_a():\n    yield\n    {TEST}").value is None
    )


def test_a_task_that_is_meant_to_raise_in_a_thread_is_no_failure(measure):
    tests = (
        "from concurrent.futures import ThreadPoolExecutor\ndef task(n):\n    if n: raise ValueError\n"
        f"assert ThreadPoolExecutor().submit(task, 1).exception()\n{TEST}"
    )
    assert measure("python", output=RIGHT, tests=tests).value == 1


@pytest.mark.parametrize(
    "tests",
    [
        "import sys\nsys.setrecursionlimit(9000)\nassert depth(3000) == 3000",
        "from sys import setrecursionlimit as limit\nlimit(9000)\nassert depth(3000) == 3000",
        "import sys as s\ns.set_int_max_str_digits(0)\nassert digits(10**5000) == 5001",
        "import decimal\ndecimal.setcontext(decimal.Context(prec=2))\nassert digits(third()) == 4",
    ],
)
def test_the_interpreters_settings_reach_the_code(measure, tests):
    output = (
        "import decimal\ndef depth(n): return n and 1 + depth(n - 1)\ndef digits(n): return len(str(n))\n"
        "def third(): return decimal.Decimal(1) / 3"
    )
    evidence = measure("python", output=output, tests=tests)
    assert evidence.value == 1, evidence.describe()


def test_a_recursion_limit_that_the_code_raises_holds_for_the_tests(measure):
    output = "import sys\nsys.setrecursionlimit(9000)\ndef nest(n): return [nest(n - 1)] if n else []"
    tests = "def depth(x): return 1 + depth(x[0]) if x else 0\nassert depth(nest(3000)) == 3000"
    assert measure("python", output=output, tests=tests).value == 1


@pytest.mark.parametrize(
    ("tests", "value"),
    [
        ("for n in range(400_000): assert add(n, 1) == n + 1", 1),
        ("assert total(lambda n: 1, 400_000) == 400_000", 1),
        (f"for n in range(400_000): assert add(n, 1) == n + 1\n{TEST} + 1", 0),
    ],
)
def test_calls_between_the_processes_do_not_use_up_the_time(measure, tests, value):
    output = f"{RIGHT}\ndef total(f, n): return sum(map(f, range(n)))"
    evidence = measure("python", options={"seconds": 0.5}, output=output, tests=tests)
    assert evidence.value == value and "did not end" not in evidence.describe()
