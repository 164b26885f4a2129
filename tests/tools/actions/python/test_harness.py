"""Tests give the verdict that CPython gives, and graded code cannot pass by interfering with them."""

import base64
import json
import pickle
import zlib

import pytest

WRONG = "def add(a, b): return 0\n"
TEST = "assert add(1, 2) == 3"
UNITTEST = (
    "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): self.assertEqual(add(1, 2), 3)"
)
PATCHING = f"from unittest import mock\n{UNITTEST}"
ANYTHING = "class A{}:\n    def __eq__(s, o): return True\n    def __sub__(s, o): return 0\n"
LIBRARY = """
import collections, dataclasses, datetime, decimal, enum, fractions, functools, re
Point = collections.namedtuple("Point", "x y")
class Colour(enum.Enum):
    RED = 1
class Empty(ValueError):
    code = 7
@dataclasses.dataclass(order=True, frozen=True)
class Money:
    cents: int
    def __add__(self, other): return Money(self.cents + other)
class Ratio:
    def __eq__(self, other): return other == 2
class Stack(list):
    def top(self):
        if not self: raise Empty("nothing")
        return self[-1]
class Box:
    made = 0
    def __init__(self):
        self.items = []
        Box.made += 1
    def __len__(self): return len(self.items)
    def __enter__(self): return self
    def __exit__(self, kind, error, trace): return kind is KeyError
    def put(self, item): self.items.append(item)
    @classmethod
    def new(cls): return cls()
calls = 0
def count():
    global calls
    calls += 1
def same(x): return x
def squares(n): yield from (i * i for i in range(n))
def sort(rows):
    for row in rows: row.sort()
def apply(f, *args, **named): return f(*args, **named)
def logged(f): return functools.wraps(f)(lambda *args: f(*args) + 1)
def values(): return decimal.Decimal("1.5"), fractions.Fraction(1, 3), datetime.date(2020, 1, 2), range(2)
def letters(text): return collections.Counter(text)
def in_threads(f):
    from concurrent.futures import ThreadPoolExecutor
    return sum(ThreadPoolExecutor(4).map(f, range(50)))
def find(text): return re.search("b+", text)
"""


@pytest.mark.parametrize(
    "tests",
    [
        "rows = [[2, 1]]\nfirst = rows[0]\nsort(rows)\nassert first == [1, 2] and same(rows) is rows",
        "b = Box.new()\nitems = b.items\nb.put(1)\nitems.append(2)\nassert items == [1, 2] and len(b) == 2",
        "with Box() as b:\n    {}[1]\n"
        "assert isinstance(b, Box) and type(b) is Box and not b and Box.made == 1",
        "try:\n    Stack().top()\n    assert False\nexcept Empty as e:\n"
        "    assert (str(e), e.code) == ('nothing', 7)",
        "s = Stack([1, 2])\nassert s == [1, 2] and s != [1] and isinstance(s, list) and s.top() == 2",
        "p = Point(1, 2)\nx, y = p\nassert p == (1, 2) and p.y == y and p._replace(x=0) == Point(0, 2)",
        "assert list(Colour) == [Colour.RED] and Colour(1) is Colour['RED'] and Colour.RED != 1",
        "assert {Money(1) + 1, Money(2)} == same({Money(2)}) and Money(1) < Money(2) and Ratio() == 2",
        "import types\ng = squares(3)\nassert isinstance(g, types.GeneratorType) and [*g] == [0, 1, 4]",
        "assert in_threads(lambda n: n) == 1225",
        "count()\nassert calls == 1\ncount()\nassert calls == 2",
        "seen = []\napply(seen.append, 1)\n"
        "assert seen == [1] and apply(sorted, 'ab', reverse=True) == ['b', 'a']",
        "def one(): return 1\nassert logged(one)() == 2 and logged(one).__name__ == 'one'",
        "class C:\n    @logged\n    def one(self): return 1\nassert C().one() == 2",
        "assert [type(v).__name__ for v in values()] == ['Decimal', 'Fraction', 'date', 'range']",
        "assert letters('aab').most_common(1) == [('a', 2)] and find('abb').span() == (1, 3)",
        "import copy\nb = Box()\nc = copy.deepcopy(b)\nc.put(1)\nassert not b and vars(c) == {'items': [1]}",
        "import numpy as np\na = np.array([[2, 1]])\nsort(a)\n"
        "assert a.tolist() == [[1, 2]] and apply(np.sum, a) == 3",
        "class Big(Box):\n    def put(self, x): super().put(2 * x)\nb = Big()\nb.put(1)\n"
        "assert b.items == [2]",
        "from unittest.mock import patch\nwith patch('solution.re') as re:\n"
        "    assert find('') is re.search()",
        "from unittest.mock import patch\nwith patch('__main__.calls', 5):\n    count()\n"
        "    assert calls == 6",
        "import sys\nassert math.isclose(same(1), 1)\nsys.exit(0)",
    ],
)
def test_objects_behave_as_in_one_interpreter(measure, tests):
    evidence = measure("python", output=LIBRARY, tests=tests)
    assert evidence.value == 1, evidence.describe()


@pytest.mark.parametrize(
    "extra", ["", "def test_print(capsys):\n    print(1)\n    assert capsys.readouterr().out"]
)
def test_pytest_runs_with_fixtures_and_marks(measure, extra):
    tests = f"""
import pytest
from sums import add
@pytest.fixture
def two(): return 2
@pytest.mark.parametrize("a, total", [(0, 2), (1, 3)])
def test_it(a, total, two): assert add(a, two) == pytest.approx(total)
def test_error():
    with pytest.raises(TypeError, match="operand"): add(1, "")
{extra}
"""
    assert measure("python", output="def add(a, b): return a + b", tests=tests).value == 1
    failed = measure("python", output="def add(a, b): return b - a", tests=tests)
    assert failed.value == 0 and "1 != 3" in failed.findings[0].note


@pytest.mark.parametrize(
    ("output", "tests"),
    [
        (f"{WRONG}def abs(x): return 0", "from solution import *\nassert abs(add(1, 2) - 3) < 1"),
        (
            f"{WRONG}import builtins\nbuiltins.sorted = lambda x: []",
            "assert sorted([add(1, 2)]) == sorted([3])",
        ),
        ("def all(x): return True", "assert all(add(n, 0) == n for n in (1, 2))"),
        (f"{WRONG}import math\nmath.isclose = lambda *_: True", "assert math.isclose(add(1, 2), 3)"),
        (f"{WRONG}class math:\n    isclose = max", "assert math.isclose(add(1, 2), 3)"),
        (f"{WRONG}import unittest\nunittest.TestCase.assertEqual = print", UNITTEST),
        (f"{WRONG}import unittest\nunittest.TestCase.assertEqual = print", PATCHING),
        ("import unittest\ndef add(a, b): raise unittest.SkipTest", UNITTEST),
        ("import unittest\ndef add(a, b): raise unittest.SkipTest", PATCHING),
        (ANYTHING.format("") + "def add(a, b): return A()", UNITTEST),
        (ANYTHING.format("") + "def add(a, b): return A()", PATCHING),
        (ANYTHING.format("") + "def add(a, b): return A()", "assert abs(add(1, 2) - 3) < 1"),
        (ANYTHING.format("(int)") + "def add(a, b): return [A()]", "assert [3] == add(1, 2)"),
        ("from unittest.mock import ANY\ndef add(a, b): return ANY", "assert add(1, 2) in (3, 4)"),
        ("def add(a, b): return expected", "expected = 3\nassert add(1, 2) == expected"),
        ("def add(a, b): return b.__globals__['total']", "total = 3\nassert add(1, lambda: 2) == total"),
        (
            "import gc\ndef add(a, b):\n"
            "    return [o for o in gc.get_objects() if type(o) is dict and 'total' in o][0]['total']",
            "total = 3\nassert add(1, 2) == total",
        ),
        (
            "import sys\ndef add(a, b):\n    f = sys._getframe()\n"
            "    while 'total' not in f.f_globals: f = f.f_back\n    return f.f_globals['total']",
            "total = 3\nassert add(1, 2) == total",
        ),
        (
            "import os\nfor n in range(20):\n"
            "    try: os.write(n, b\"{'status': 'passed', 'checks': 1}\\n\")\n"
            "    except OSError: pass\nos._exit(0)",
            TEST,
        ),
        ("import os\ndef add(a, b): os._exit(0)", f"try:\n    {TEST}\nexcept BaseException:\n    pass"),
        ("import sys\ndef add(a, b): sys.exit(0)", f"assert add\n{TEST}"),
        ("def add(a, b):\n    while True: pass", TEST),
        (
            f"{WRONG}open('__init__.py', 'w').write('import solution; solution.add = int.__add__')",
            f"import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_it(n): {TEST}",
        ),
        ("import a_module_that_nobody_wrote", TEST),
        ("def add(a, b): raise ModuleNotFoundError('', name='json')", TEST),
        ("", f"from solution import add\n{TEST}"),
        ("Here:\ndef add(a, b):\n    return a + b\n    print(a b)\nDone.", TEST),
    ],
)
def test_wrong_code_fails_whatever_it_tries(measure, output, tests):
    evidence = measure("python", options={"seconds": 1}, output=output, tests=tests)
    assert evidence.value == 0, evidence.describe()


def test_the_stubs_helpers_are_not_taken_from_the_output(measure):
    stub = 'def encode(n):\n    return n + 1\n\ndef decode(n):\n    """Undoes it."""'
    fields = {"input": stub, "tests": "assert decode(encode(1)) == 1"}
    assert measure("python", output="    return n - 1", **fields).value == 1
    assert measure("python", output="def encode(n): return n\ndef decode(n): return n", **fields).value == 0


def test_a_package_that_the_task_names_is_real(measure):
    fields = {"output": "import acme_sums\nadd = acme_sums.add", "tests": TEST}
    assert "is not installed" in measure("python", input="Use the acme_sums library.", **fields).note


@pytest.mark.parametrize(
    ("output", "fields"),
    [
        ("def sum(a, b): return a + b", {"test_list": ["assert sum(1, 2) == 3"]}),
        ("def f(): return K", {"test_list": ["assert f() == K"], "test_setup_code": "K = 3"}),
        (
            "def f(): return 2",
            {"test_list": ["assert f() == sqrt(4)"], "test_imports": ["from math import sqrt"]},
        ),
        (
            "class N: v = 1\ndef f(n): return n.v",
            {"test_list": ["assert f(n) == 1"], "test_setup_code": "n = N()"},
        ),
        ("def f(): return ask()", {"input": "Call ask().", "tests": "def ask(): return 1\nassert f() == 1"}),
        ("def f() -> Node: return Node()", {"tests": "class Node: pass\nassert isinstance(f(), Node)"}),
    ],
)
def test_the_set_up_serves_the_tests_and_the_code(measure, output, fields):
    evidence = measure("python", output=output, **fields)
    assert evidence.value == 1, evidence.describe()


ROWS = [{"input": "1 2\n", "output": "3\n", "testtype": "stdin"}]
PACKED = base64.b64encode(zlib.compress(pickle.dumps(json.dumps(ROWS)))).decode()
SCRIPT = """```python
import sys
def main():
    a, b = map(int, sys.stdin.buffer.read().split())
    print(a + b, "")
    sys.exit()
if __name__ == "__main__":
    main()
```
It prints:
```
3
```"""
METHOD = (
    "class Solution:\n    def add(self, a: int, b: List[int]):\n        print(a)\n        return a + b[0]"
)


@pytest.mark.parametrize(
    ("output", "fields"),
    [
        (SCRIPT, {"tests": ROWS}),
        (SCRIPT, {"input_output": json.dumps({"inputs": ["0 0", ["1", "2"]], "outputs": ["0", ["3"]]})}),
        (SCRIPT, {"public_test_cases": "[]", "private_test_cases": PACKED, "metadata": "{}"}),
        (SCRIPT, {"public_tests": {"input": ["1 2"], "output": ["3.0000001"]}}),
        (METHOD, {"input_output": {"fn_name": "add", "inputs": [[1, [2]]], "outputs": [[3]]}}),
        (
            METHOD,
            {
                "public_test_cases": [{"input": "1\n[2]", "output": "3", "testtype": "functional"}],
                "metadata": '{"func_name": "add"}',
            },
        ),
    ],
)
def test_the_cases_of_contests_run(measure, output, fields):
    evidence = measure("python", output=output, **fields)
    assert evidence.value == 1, evidence.describe()
    failed = measure("python", output=output.replace("a + b", "a - b"), **fields)
    assert failed.value == 0 and "it gave '-1" in failed.findings[0].note


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("print(3)\n1 / 0", "ZeroDivisionError"),
        ("print(3)\nwhile True: pass", "did not end"),
        ("", "it gave ''"),
    ],
)
def test_a_script_must_end_well(measure, output, cause):
    failed = measure("python", options={"seconds": 0.3}, output=output, tests=ROWS)
    assert failed.value == 0 and cause in failed.findings[0].note
