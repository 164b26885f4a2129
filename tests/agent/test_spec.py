"""One field is all that a setting needs."""

from pathlib import Path

import pytest

from amicus import InputError, Judge
from amicus.agent.build import load
from amicus.agent.spec import Spec, flags


def test_every_flag_is_on_the_command_line(amicus):
    shown = amicus("score", "--help").out
    names = [flag.name or f"--{name.replace('_', '-')}" for name, flag in flags().items()]
    assert [name for name in names if name.replace("/", " / ") not in shown] == []


def test_a_judge_takes_any_field_and_names_an_unknown_one(endpoint):
    options = {"base_url": endpoint.url, "criteria": "a: b"}
    assert Judge("m", **options, thinking=True).run([{"output": "x"}], out="run").manifest.thinking
    with pytest.raises(InputError, match="thinkng"):
        Judge("m", **options, thinkng=True)


def test_a_loaded_spec_needs_no_file():
    Path("mine.yaml").write_text("criteria: [{name: a, definition: b}]", encoding="utf-8")
    loaded = load(Spec.resolve("m", rubric="mine.yaml", tools="overlap", budget="1k tokens"))
    Path("mine.yaml").unlink()
    assert load(loaded) == loaded
