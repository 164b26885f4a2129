"""`amicus --help`."""

import re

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
