"""A check that raises on the bad outputs leaves a mean of 1, which must say how much it leaves out."""

import json
from pathlib import Path

import pytest

from amicus import Judge, Rubric, Run
from amicus.eval_runs.results.summaries.means import percent


def has_total(output: str) -> bool:
    """Whether the output gives a total."""
    return "total" in json.loads(output)


@pytest.fixture
def run():
    outputs = {"a": '{"total": 1}', "b": '{"total": 2}', "c": '{"total": 3}', "d": "no JSON"}
    items = [{"input": q, "output": text, "system": "one", "topic": q < "c"} for q, text in outputs.items()]
    Judge(rubric=Rubric(criteria=[{"name": "c", "check": "has_total"}]), tools=[has_total]).batch(
        items, out="r"
    )
    return Run("r")


def test_in_python_and_notebooks(run):
    summary = run.summary("topic").model_dump()
    assert (summary["criteria"]["c"]["mean"], summary["criteria"]["c"]["left_out"]) == (1, 0.25)
    assert sorted(part["criteria"]["c"]["left_out"] for part in summary["slices"]["topic"]) == [0, 0.5]
    assert run.diff(run).criteria["c"].left_out == 0.25
    assert ">25%<" in run._repr_html_()


def test_in_tables_and_a_gates_files(run, amicus):
    shown = amicus(
        "summary", "r", "--by", "topic", "--gate", "c >= 1", "--junit", "j.xml", "--markdown", "m.md"
    ).out
    assert all(text in shown for text in (" 25%", "1.00 (25% left out)", "1.00 (50% left out)"))
    assert all("(25% left out)" in Path(name).read_text(encoding="utf-8") for name in ("j.xml", "m.md"))
    assert "(25% left out)" in amicus("diff", "r", "r").out


def test_a_share_is_never_rounded_to_none_or_all():
    assert list(map(percent, [0, 0.001, 0.999, 1])) == ["0%", "<1%", ">99%", "100%"]
