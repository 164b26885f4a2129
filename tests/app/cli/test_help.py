"""`amicus --help`."""

import re
import subprocess
import sys

from typer.main import get_command

from amicus.app.cli import app


def test_each_command_is_listed_once_in_a_section_with_its_whole_description(amicus):
    shown = amicus("--help").out
    sections = dict(re.findall(r"^(\w[^\n]*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    del sections["Options"]
    lines = [line.split(maxsplit=1) for section in sections.values() for line in section.splitlines()]
    assert sorted(name for name, _ in lines) == sorted(get_command(app).commands)
    assert "..." not in "".join(sections.values())
    assert sections["Test an app, in CI too"].split()[0] == "init"


IMPORTS = """
import contextlib, sys
from amicus.app.cli import main

for arguments in (["--help"], ["scor"], ["score", "--help"]):
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(sys.stderr):
        main(arguments)
    commands = [name.rpartition(".")[2] for name in sys.modules if ".cli.commands." in name]
    print(commands, sorted({"numpy", "langchain_core", "openai"} & set(sys.modules)))
"""


def test_help_imports_only_the_command_that_is_named_and_no_heavy_library():
    result = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["[] []", "[] []", "['score'] []"]
    assert "Did you mean 'score'" in result.stderr


def test_every_command_has_help_under_its_own_name(amicus):
    for name in get_command(app).commands:
        result = amicus(name, "--help")
        assert result.status == 0 and result.out.startswith(f"Usage: amicus {name} ")
        assert "completion" not in result.out
