import pytest

from amicus.tools.actions.python.solution import code_of, script_of

RIGHT = "def add(a, b):\n    return a + b"
WRONG = "def add(a, b):\n    return a - b"


def answer(first, lead_in, second):
    return f"Here it is:\n```python\n{first}\n```\n{lead_in}\n```python\n{second}\n```"


def loaded(output, name="add"):
    names = {}
    for piece in code_of(output, "", [name]):
        exec(piece, names)
    return names[name]


@pytest.mark.parametrize(
    "lead_in",
    [
        "For reference, this is the original buggy code:",
        "That is all. A common mistake is to subtract. It looks like this:",
        "### Common pitfalls\n\nPeople often write:",
        "**Wrong:**",
        "Don't do this:",
        "Your original function, before the fix:",
        "An incorrect version would be:",
    ],
)
def test_a_counterexample_does_not_replace_the_answer(lead_in):
    assert loaded(answer(RIGHT, lead_in, WRONG))(1, 2) == 3
    assert script_of(answer("print(input())", lead_in, "print(input() * 2)")) == ["print(input())\n"]


@pytest.mark.parametrize(
    "lead_in",
    [
        "",
        "Here is a fix for the original buggy code:",
        "Oops, I made a mistake:",
        "This is a common mistake. Write:",
        "To avoid this common mistake:",
        "The original code, corrected:",
        "This returns them in their original order:",
        "Here is the original function with a plus sign:",
        "The original subtracts. The correct version is:",
    ],
)
def test_a_correction_replaces_the_draft(lead_in):
    assert loaded(answer(WRONG, lead_in, RIGHT))(1, 2) == 3


def test_a_counterexample_is_known_by_its_comment_and_in_bare_prose():
    assert loaded(answer(RIGHT, "", f"# Buggy version\n{WRONG}"))(1, 2) == 3
    assert loaded(f"Here it is:\n\n{RIGHT}\n\nA common mistake is:\n\n{WRONG}")(1, 2) == 3


def test_a_counterexample_supplies_only_what_the_answer_lacks():
    output = answer(RIGHT, "The original code:", f"{WRONG}\ndef double(n): return add(n, n)")
    assert loaded(output, "double")(2) == 4
