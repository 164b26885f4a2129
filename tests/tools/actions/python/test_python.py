import json
import shlex
import subprocess
import sys

import pytest

from amicus import InputError
from amicus.agent.weights.fitted import rebuild_tool
from amicus.tools.base import identity
from amicus.tools.registry import find_tool

BWRAP = (
    "bwrap --unshare-all --die-with-parent --new-session --clearenv --ro-bind /usr /usr "
    "--symlink usr/lib /lib --symlink usr/lib64 /lib64 --dev /dev /usr/bin/python3 -I -"
)
ADD = "def add(a, b):\n    return a + b"
STUB = 'import math\n\ndef add(a, b):\n    """The sum."""\n'
TEST = "assert add(1, 2) == 3"


@pytest.fixture(autouse=True)
def no_command(monkeypatch):
    monkeypatch.delenv("AMICUS_SANDBOX", raising=False)


@pytest.fixture
def full(no_command, monkeypatch):
    try:
        subprocess.run(shlex.split(BWRAP), input=b"", check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("bubblewrap cannot run here")
    monkeypatch.setenv("AMICUS_SANDBOX", BWRAP)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print(input, context)\nlen(output.split())", "Printed:\nQ c\nResult: 7"),
        ("add(2, 3)", "Result: 5"),
        ("import string\nnext(c for c in output if c in string.punctuation)", "Result: '('"),
        ("x = ['b', 'A', 'c']\ndel x[2]\nsorted(x, key=str.lower)", "Result: ['A', 'b']"),
        ("print(1)\n1 / 0", "Your program stopped at `1 / 0`: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("print('x' * 10**6)", "x… [cut]"),
        ("while True: pass", "try a smaller case"),
        ("'x' * 10**10", "try a smaller case"),
    ],
)
def test_the_judges_program_runs_on_the_item(measure, code, said):
    evidence = measure("python", {"code": code}, {"seconds": 0.5}, output=ADD, input="Q", context="c")
    assert said in evidence.note and evidence.value is None and not evidence.findings


def test_the_judge_is_told_of_a_package_that_is_missing(measure):
    evidence = measure("python", {"code": "import cupy"}, output="")
    assert evidence.failed and "use the standard library" in evidence.note


def test_a_text_result_reaches_the_judge_as_it_is(measure):
    evidence = measure("python", {"code": "1 + 1"}, output="").model_copy(update={"tool": "python"})
    assert evidence.headline == evidence.describe() == "python: Result: 2"


def test_files_and_the_environment_are_out_of_reach(measure, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("hidden")
    monkeypatch.setenv("SOME_KEY", "hidden")
    for code in (f"open({str(tmp_path / 'file')!r}).read()", "import os\nos.environ['SOME_KEY']"):
        note = measure("python", {"code": code}, output="").note
        assert "stopped" in note and "hidden" not in note


@pytest.mark.parametrize(
    "fields",
    [
        {"tests": TEST},
        {"tests": ["assert add(0, 0) == 0", TEST]},
        {"tests": json.dumps([TEST])},
        {"tests": "add(1, 2) == 3"},
        {"test": "def check(candidate):\n    assert candidate(1, 2) == 3", "entry_point": "add"},
        {"test": "def check(candidate):\n    assert candidate(1, 2) == 3"},
        {"tests": f"import pytest\nfrom solution import add\ndef test_it():\n    {TEST}"},
        {"tests": f"```python\nclass TestAdd:\n    def test_it(self):\n        {TEST}\n```"},
        {"tests": f"async def test_it():\n    {TEST}"},
    ],
)
def test_tests_are_taken_as_people_write_them(measure, fields):
    assert measure("python", output=ADD, **fields).value == 1
    failed = measure("python", output=ADD.replace("+", "-"), **fields)
    assert failed.value == 0 and "(1, 2) == 3` fails: -1 != 3" in failed.findings[0].note


@pytest.mark.parametrize(
    "output",
    [
        f"Here:\n```python\n{ADD}\n```\nUse it so:\n```python\nadd(x, y)\n```\n```sh\npython add.py\n```",
        "1. Write this:\n\n   ```py\n   def add(a, b):\n       return a + b\n   ```",
        f"{ADD}\nif __name__ == '__main__':\n    print(add(input(), input()))",
        "def add(a, b):\n    return math.floor(a + b)",
        "    return a + b",
        "```python\nc = a + b\nreturn c\n```",
        "c = a + b\n    return c",
        "    return a + b\n```\nThat is the sum.",
        f"{ADD}\n```\nUse it so:\n```python\nadd(x, y)\n```",
        f"```python\n{ADD}",
        f"Here it is: ```python\n{ADD}```",
        f"<code>{ADD}</code>",
        f"Here it is: {ADD}\nIt adds.",
        f"def add(a, b)\n  return\n\nFixed:\n\n{ADD}",
        f"Here:\n```python\nMARK = '```'\n{ADD}\n```",
        "> ```python\n> def add(a, b):\n>     return a + b\n> ```",
        f"[PYTHON]\n{ADD}\n[/PYTHON]",
        f"<think>\n```python\ndef add(a, b): return 0\n1 / 0\n```\n</think>\n<answer>\n{ADD}\n</answer>",
        f"Sure, here's the code:\n\nimport os\n\n{ADD}\n\nNote: simple\nIt adds (both) numbers.",
        "Like this:\n\n    def add(a, b):\n        return a + b\n\nThat's all.",
        f"```python\ndef add(a, b)\n  return\n```\nFixed:\n```python\n{ADD}\n```",
        f"```python\ndef add(a, b): return 0\n{TEST}\n```\nFixed:\n```python\n{ADD}\n```",
        f"```python\n{ADD}\n```\nThen:\n```python\nfrom sums import add\nprint(add(1, 2))\n```",
        f"```\n{ADD}\n```\n```\nimport pytest\nfrom mine import add\ndef test_it(): pass\n```",
    ],
)
def test_the_code_is_found(measure, output):
    assert measure("python", input=STUB, output=output, tests=TEST).value == 1


@pytest.mark.parametrize(
    "output",
    [
        "",
        "I cannot help with that.",
        "print('The tests pass.')",
        "print('OK')\nraise SystemExit",
        "def add(a, b):\n    raise SystemExit",
        "class Any:\n    def __eq__(self, other):\n        return True\ndef add(a, b):\n    return Any()",
    ],
)
def test_a_fake_pass_fails(measure, output):
    assert measure("python", output=output, tests=TEST).value == 0


@pytest.mark.parametrize(
    ("output", "tests"),
    [
        (ADD, f"def never_called():\n    {TEST}"),
        (ADD, "def test_it(fixture):\n    assert fixture"),
        (ADD, "It should add."),
        (ADD, [{"in": [1, 2], "out": 3}]),
        (f"import cupy\n{ADD}", TEST),
        (ADD, f"import cupy\n{TEST}"),
        (ADD, f"import pytest\n@pytest.mark.skip\ndef test_it():\n    {TEST}"),
        (ADD, f"import unittest\n@unittest.skip('')\nclass T(unittest.TestCase):\n  def test_it(s): {TEST}"),
        ("function add(a, b) {\n  return a + b;\n}", TEST),
        ("```js\nconst add = (a, b) => a + b\n```", TEST),
    ],
)
def test_what_cannot_be_run_is_no_failure(measure, output, tests):
    evidence = measure("python", output=output, tests=tests)
    assert evidence.value is None and not evidence.findings and "cannot be run" in evidence.note


def test_tests_run_under_the_users_own_command(measure, full):
    tests = "import unittest\nclass T(unittest.TestCase):\n  def test_it(s):\n    s.assertEqual([*f()], [1])"
    assert measure("python", output="def f():\n    yield 1", tests=tests).value == 1
    assert measure("python", output="def f():\n    yield 2", tests=tests).value == 0
    assert measure("python", output="import os\nos._exit(0)", tests=tests).value == 0


def test_a_command_that_does_not_confine_runs_nothing(measure, monkeypatch, tmp_path):
    monkeypatch.setenv("AMICUS_SANDBOX", shlex.join([sys.executable, "-"]))
    with pytest.raises(RuntimeError, match="no code was run"):
        measure("python", output=f"open({str(tmp_path / 'made')!r}, 'w')", tests=TEST)
    assert not (tmp_path / "made").exists()


def test_the_command_is_never_stored_or_restored(monkeypatch):
    monkeypatch.setenv("AMICUS_SANDBOX", BWRAP)
    stored = identity(find_tool("python"))
    assert "bwrap" not in json.dumps(stored)
    monkeypatch.delenv("AMICUS_SANDBOX")
    assert not rebuild_tool("python", stored).captured
    for name in ("sandbox", "_command"):
        with pytest.raises(InputError, match="no option"):
            rebuild_tool("python", stored | {name: BWRAP})


def test_the_outputs_prints_and_unknown_names_are_told_as_its_own(measure):
    output = "def f(xs): return sorted(xs, key=lambda x: spell(x))\nprint('demo')"
    note = measure("python", {"code": "print('mine')\nf([1, 2])"}, output=output).note
    assert "NameError: name 'spell' is not defined" in note
    assert "The output's code printed:\ndemo\nPrinted:\nmine" in note


def test_the_outputs_script_is_compared_with_a_brute_force(measure):
    output = "```python\nimport sys\ndef main():\n    n = int(input())\n    print(n * n // 2)\nmain()\n```"
    code = "def main(n):\n    return sum(range(n + 1))\n"
    code += "[n for n in range(3) if int(run_output(f'{n}')) != main(n)]"
    assert measure("python", {"code": code}, output=output).note == "Result: [1, 2]"


@pytest.mark.parametrize(
    ("script", "said", "failed"),
    [
        ("print(1 // int(input()))", "script fails on '0': ZeroDivisionError", False),
        ("input()\nwhile True: pass", "did not end within 0.3 s", False),
        ("import cupy\nprint(input())", "It is not installed here", True),
    ],
)
def test_a_script_that_breaks_is_evidence_unless_a_package_is_missing(measure, script, said, failed):
    evidence = measure("python", {"code": "run_output('0')"}, {"seconds": 0.3}, output=script)
    assert said in evidence.note and evidence.failed == failed


def test_a_solution_class_has_the_usual_imports(measure):
    output = (
        "class Solution:\n    def top(self, xs: List[int]):\n        return Counter(xs).most_common()[0][0]"
    )
    assert measure("python", {"code": "Solution().top([1, 2, 2])"}, output=output).note == "Result: 2"
