"""`amicus history`. A run is written as a string, with a letter for each item's output."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from amicus import Judge, Rubric
from amicus.testing import ScriptedJudge

RIGHT = {"name": "right", "check": {"tool": "match", "equals": "P"}}
QUALITY = {"name": "quality", "definition": "It is good."}


def rows(outputs, **fields):
    prefix = fields.get("system", "q")
    return [
        {"id": f"{prefix}{n}", "input": f"Question {n}?", "output": o, **fields}
        for n, o in enumerate(outputs)
    ]


def check(name, items):
    return Judge(rubric=Rubric(criteria=[RIGHT])).run(items, out=f"runs/{name}")


def grade(name, items, criteria=(QUALITY,), **options):
    model = ScriptedJudge(scores=lambda output: 5 if output == "P" else 1)
    return Judge(model, rubric=Rubric(criteria=criteria), tools="none", **options).run(
        items, out=f"runs/{name}"
    )


@pytest.fixture
def series(amicus):
    def read(*runs):
        found = amicus("history", *(runs or ["runs"]), "--json").json["series"]
        return {" ".join(filter(None, [one["criterion"], one["system"]])): one for one in found}

    return read


def column(series, name):
    return [point[name] for point in series["points"]]


def test_runs_come_once_in_time_order_with_the_figures_of_summary_and_diff(series, amicus):
    runs = [check(name, rows(outputs)) for name, outputs in {"c": "PPPF", "a": "PFPF", "b": "FPPP"}.items()]
    right = series("runs/b", "runs/a", "runs", Path("runs/c").resolve())["right"]
    assert [Path(name).name for name in column(right, "run")] == ["c", "a", "b"]
    assert column(right, "mean") == [0.75, 0.5, 0.75]
    assert column(right, "interval") == [list(run.summary().criteria["right"].interval) for run in runs]
    assert column(right, "change")[1] == runs[0].diff(runs[1]).criteria["right"].model_dump(mode="json")
    assert column(right, "newly_failing") == [[], ["q1"], ["q0"]]
    assert right["flipping"] == {"q1": "PFP"}
    shown = amicus("history", "runs").out
    assert "Newly failing in runs/b: q0." in shown and "fail (F): q1 (PFP)." in shown


def test_an_old_flip_is_forgotten(series):
    for number, output in enumerate("PF" + "P" * 9):
        check(number, rows(output))
    assert series()["right"]["flipping"] == {}
    assert series("runs/0", "runs/1", "runs/2")["right"]["flipping"] == {"q0": "PFP"}


def test_a_new_judge_or_rubric_breaks_the_trend_of_what_it_can_move(series, make_judge, amicus):
    reworded = QUALITY | {"definition": "It is fine."}
    for name, (model, quality) in enumerate([("old", QUALITY), ("new", QUALITY), ("new", reworded)]):
        make_judge(model=model, rubric=Rubric(criteria=[quality, RIGHT])).run(rows("PP"), out=f"runs/{name}")
    found = series()
    expected = [{}, {"judge": "old to new"}, {"rubric": "quality"}]
    assert column(found["quality"], "breaks") == column(found["weighted"], "breaks") == expected
    assert column(found["quality"], "change") == [None] * 3
    assert column(found["right"], "breaks") == [{}] * 3
    assert re.search("-- judge changed +old to new", amicus("history", "runs").out)


def test_no_item_newly_fails_across_a_change_of_the_grading(series):
    grade("a", rows("PP"))
    grade("b", rows("FP"), mode="plain")
    quality = series()["quality"]
    assert "mode" in quality["points"][1]["breaks"]["judge"]
    assert column(quality, "newly_failing") == [[], []]


def test_new_data_breaks_the_trend_but_the_same_items_are_still_followed(series):
    check("a", rows("PP"))
    check("b", rows("FPF"))
    edited = rows("FFF")
    edited[1]["reference"] = "Another answer."
    check("c", edited)
    right = series()["right"]
    assert column(right, "breaks") == [{}, {"data": "1 new or edited"}, {"data": "1 replaced or edited"}]
    assert column(right, "change") == [None] * 3
    assert column(right, "newly_failing") == [[], ["q0"], []]


def test_a_new_system_prompt_or_order_is_not_new_data(series):
    def asked(prompt, outputs):
        system = {"role": "system", "content": prompt}
        return [row | {"input": [system, {"role": "user", "content": row["input"]}]} for row in rows(outputs)]

    check("a", asked("Be brief.", "PP"))
    check("b", asked("Be kind.", "PF")[::-1])
    last = series()["right"]["points"][-1]
    assert (last["breaks"], last["newly_failing"], last["change"]["difference"]) == ({}, ["q1"], -0.5)


def test_the_context_is_data_only_where_rows_share_an_input(series):
    for name in "a", "b":
        items = [row | {"context": f"Article {name}{row['id']}."} for row in rows("PP")]
        check(f"retrieved-{name}", items)
        check(f"given-{name}", [item | {"input": "Summarise this."} for item in items])
    assert column(series("runs/retrieved-a", "runs/retrieved-b")["right"], "breaks") == [{}, {}]
    assert column(series("runs/given-a", "runs/given-b")["right"], "breaks")[1] == {
        "data": "2 replaced or edited"
    }


def test_systems_side_by_side_have_a_series_each_and_versions_share_one(series):
    for name, outputs in {"v1": "PP", "v2": "PF"}.items():
        check(name, rows(outputs, system=name))
    assert column(series()["right"], "newly_failing") == [[], ["v21"]]
    check("both", rows("FP", system="v1") + rows("PF", system="v2"))
    assert {name: column(one, "newly_failing") for name, one in series().items()} == {
        "right v1": [[], ["v10"]],
        "right v2": [[], []],
    }


@pytest.mark.parametrize("cause", ["unscored", "pending"])
def test_an_item_with_no_score_is_counted_and_is_no_failure(series, amicus, monkeypatch, cause):
    for name, outputs in {"a": "PPP", "b": "PFP", "c": "PFP"}.items():
        check(name, rows(outputs))
    with closing(sqlite3.connect("runs/b/run.db")) as db, db:
        db.execute("DELETE FROM verdicts WHERE id = 'q1'")
    monkeypatch.setattr("amicus.eval_runs.store.run.is_running", lambda folder: cause == "pending")
    right = series()["right"]
    assert (column(right, "scored"), column(right, "left_out")) == ([3, 2, 3], [{}, {cause: 1}, {}])
    assert column(right, "newly_failing") == [[], [], ["q1"]]
    assert f"1 {cause}" in amicus("history", "runs").out


def test_where_lower_is_better_a_rise_fails(series, amicus):
    for name, outputs in {"a": "FFF", "b": "PPP"}.items():
        grade(name, rows(outputs), [QUALITY | {"better": "lower"}])
    assert column(series()["quality"], "newly_failing") == [[], ["q0", "q1", "q2"]]
    shown = amicus("history", "runs").out
    assert "quality (lower is better)" in shown and "+4.00 [4.00, 4.00] worse" in shown


def test_a_suites_earlier_copies_are_included(series, amicus, write_items):
    Path("rubric.yaml").write_text(yaml.safe_dump({"criteria": [RIGHT]}), encoding="utf-8")
    Path("suite.yaml").write_text("data: items.jsonl\nrubric: rubric.yaml\n", encoding="utf-8")
    for outputs in "PP", "PF", "PP":
        write_items(rows(outputs))
        assert amicus("run", "suite.yaml", "--out", "nightly").status == 0
    right = series("nightly/earlier/2", "nightly")["right"]
    assert column(right, "run") == ["nightly/earlier/1", "nightly/earlier/2", "nightly"]
    assert right["flipping"] == {"q1": "PFP"}


def test_an_outage_of_the_app_is_named(series, amicus):
    check("up", rows("PP"))
    check("down", rows(["", ""], target_error="HTTP 500"))
    assert column(series()["right"], "app_failed") == [0, 2]
    assert "app failed" in amicus("history", "runs").out


def test_what_is_not_a_run_is_refused(amicus):
    result = amicus("history", "absent")
    assert (result.status, "absent is not a run" in result.err) == (2, True)
