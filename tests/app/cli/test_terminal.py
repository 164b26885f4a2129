"""Users' text never becomes a command to the CI system that reads the log."""

import json
import re

import pytest

from amicus.app.cli.terminal import err, out, plain, say, show_json, show_table

COMMANDS = ["::error::x", " \t::stop-commands::x", "a\n::warning file=a::x", "a ##[error]x", "##vso[task.x]"]
COMMANDS += ["##teamcity[buildProblem]", ":::error::x", "###[group]", "\xa0::error::x"]


def has_a_command(printed):
    return any(line.lstrip().startswith("::") or re.search(r"##\w*\[", line) for line in printed.splitlines())


@pytest.mark.parametrize("text", COMMANDS)
def test_no_way_of_printing_passes_a_command_on(text, capsys):
    say(text)
    err.print(plain(text))
    show_table([text], [[text]])
    for width in range(4, 12):
        out.print(plain(f"some words {text}"), width=width)
    for letter in text:
        out.print(plain(letter), end="", soft_wrap=True)
    out.print()
    assert not any(map(has_a_command, capsys.readouterr()))
    show_json({"id": text})
    printed = capsys.readouterr().out
    assert json.loads(printed) == {"id": text} and not has_a_command(printed)


def test_other_text_is_printed_as_it_is(capsys):
    say(text := "## Notes [1]\nstd::vector at http://[::1]:80\n: one colon")
    assert capsys.readouterr().out == f"{text}\n"


def test_a_slice_an_id_and_a_reason(score, amicus, endpoint):
    endpoint.script = lambda body: "Fine.\n::error::reason ##[error]\nScore: 4"
    results = [score([{"id": "::error::id", "output": "Hi.", "topic": "::error::slice"}], "--by", "topic")]
    results += [amicus("trace", "run", *more) for more in ([], ["--json"], ["::error::id"])]
    assert "error::slice" in results[0].out and "error::reason" in results[-1].out
    assert not any(has_a_command(result.out + result.err) for result in results)
