"""A message names an option as an argument in Python, and as a flag on the command line."""

import ast
import re
from pathlib import Path

import pytest
from typer.main import get_command

from amicus import InputError
from amicus.app.cli import app
from amicus.options import named_as_flags, option

ROOT = Path(__file__).parents[3]
LIBRARY = ("core", "prompts", "tools", "analysis", "agent", "eval_runs")


def strings(path):
    """All but docstrings, and the declarations of the spec's own flags."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    exempt = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Flag", "usage"):
            exempt.update(ast.walk(node))
    return [n for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str) and n not in exempt]


def flags_of(command):
    yield from (flag for p in command.params for flag in [*p.opts, *p.secondary_opts])
    for inner in getattr(command, "commands", {}).values():
        yield from flags_of(inner)


def test_the_library_names_no_flag():
    # The flags of other programs, such as Ray, Docker and pytest, may be named. Git shares a few with Amicus.
    flags = set(flags_of(get_command(app)))
    paths = [path for layer in LIBRARY for path in (ROOT / layer).rglob("*.py")]
    paths = [path for path in paths if path.name not in ("git_export.py", "folders.py")]
    named = [
        f"{path}:{node.lineno}"
        for path in paths
        for node in strings(path)
        if flags.intersection(re.findall(r"(?<![\w-])--[a-z][a-z-]*", node.value))
    ]
    assert paths and "--judge" in flags and not named


@pytest.mark.parametrize(
    ("arguments", "python", "command"),
    [
        (["model"], "`model`", "--judge"),
        (["tool_timeout", 10], "`tool_timeout=10`", "--tool-timeout 10"),
        (["debias", "swap"], '`debias="swap"`', "--debias swap"),
        (["live", True], "`live=True`", "--live"),
    ],
)
def test_an_option_is_an_argument_or_a_flag(arguments, python, command):
    assert option(*arguments) == python
    with named_as_flags():
        assert option(*arguments) == command


def test_one_error_in_both_terms(make_judge, score):
    rows = [{"output": "Hi."}]
    make_judge().batch(rows, out="run")
    with pytest.raises(InputError, match="choose another `out`"):
        make_judge(mode="plain").batch(rows, out="run")
    assert "choose another --out." in score(rows, "--mode", "plain").err


def test_one_notice_in_both_terms(make_judge, score, caplog):
    rows = [{"answer": "Hi."}]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("amicus.agent.notices.log.handlers", [])
        make_judge().batch(rows)
    assert '`Mapped(items, {"FIELD": "COLUMN"})` changes this' in caplog.text
    assert "--map FIELD=COLUMN changes this" in score(rows).err


def test_the_files_of_a_gate_name_flags(score):
    assert score([{"output": "Hi."}], "--fail-under", "4", "--markdown", "gate.md").status == 2
    assert "--fail-under '4'" in Path("gate.md").read_text(encoding="utf-8")
