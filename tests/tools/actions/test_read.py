import re

import pytest
from support.documents import SCAN, consult, page_of, write_pdf

from amicus.tools.actions.read import Read

CODE = "def add(a, b):\n\n    return a + b\n"


@pytest.fixture
def repo(tmp_path):
    for name in ("app.py", "src/app.py", "src/util.py", "src/io.py", "tests/io.py", ".env"):
        (path := tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(CODE)
    (tmp_path / "secret.txt").write_text(CODE)
    return tmp_path / "repo"


def read_through(path):
    """Follows each result's advice to the end."""
    arguments, excerpts = {}, []
    while True:
        evidence = consult(Read(), path, **arguments)
        excerpts += evidence.excerpts
        if "This is the end" in evidence.note:
            return excerpts
        arguments = dict(re.findall(r"(\w+)=(\d+)", evidence.note))
        assert arguments


def test_lines_keep_their_indentation_and_numbers(repo):
    evidence = consult(Read(), repo / "app.py", first_line=2, last_line=99)
    assert [(e.file, e.first_line, e.last_line, e.text) for e in evidence.excerpts] == [
        ("app.py", 2, 3, "\n    return a + b")
    ]
    assert evidence.note == "app.py has 3 lines. This is the end."


@pytest.mark.parametrize(
    "lines",
    [[f"line {n}" for n in range(1000)], ["a", "", "b" * 30_000, "c" * 12_000, "", "d" * 11_999, "e"], ["a"]],
    ids=["many", "long", "one"],
)
def test_reading_on_gives_every_line_once(tmp_path, lines):
    (path := tmp_path / "a.txt").write_text("\n".join(lines))
    found = [""] * len(lines)
    for excerpt in read_through(path):
        for number, line in enumerate(excerpt.text.split("\n"), excerpt.first_line):
            found[number - 1] += line
    assert found == lines


def test_pages(tmp_path):
    lines = [f"Page {page} line {line} " + "word " * 20 + "end" for page in range(8) for line in range(50)]
    pdf = write_pdf(tmp_path / "a.pdf", [*(page_of(*lines[at : at + 50]) for at in range(0, 400, 50)), SCAN])
    assert "\n".join(excerpt.text for excerpt in read_through(pdf)).split("\n") == lines
    second = consult(Read(), pdf, page=2)
    assert ([e.page for e in second.excerpts], second.note) == ([2], "a.pdf has 9 pages. Next: page=3.")
    assert "scanned or damaged: page 9" in consult(Read(), pdf, page=9).note
    assert consult(Read(), pdf, page=10).failed


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("repo/app.py", "repo/app.py"),
        ("app.py", "repo/app.py"),
        ("./src/app.py", "repo/src/app.py"),
        ("src\\io.py", "repo/src/io.py"),
        ("util.py", "repo/src/util.py"),
    ],
)
def test_ways_to_name_a_file(repo, path, name):
    assert consult(Read(), repo, path=path).excerpts[0].file == name


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"path": "io.py"}, "may be repo/src/io.py, repo/tests/io.py"),
        ({"path": "utils.py"}, "Similar names: repo/src/util.py"),
        ({"path": "repo/.env"}, "There is no file"),
        ({"path": "repo/../secret.txt"}, "There is no file"),
        ({"path": "app.py", "first_line": 4}, "has 3 lines"),
        ({"path": "app.py", "page": 2}, "has no pages"),
    ],
)
def test_mistakes_are_explained_and_are_no_evidence(repo, arguments, told):
    evidence = consult(Read(), repo, **arguments)
    assert (evidence.failed, told in evidence.note, list(evidence.excerpts)) == (True, True, [])


def test_a_folder_is_listed(repo):
    assert consult(Read(), repo, path="repo/").note == "The folder repo has: app.py, src/, tests/"


def test_an_empty_file(tmp_path):
    (path := tmp_path / "a.txt").touch()
    assert consult(Read(), path).note == "a.txt has 0 lines. This is the end."
