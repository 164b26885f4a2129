import asyncio
import io
import json
import re
from pathlib import Path

import pytest
import yaml
from support.endpoint import output_of, say, text_of

from amicus.eval_runs.store.reviews import Review, save_review
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.rubrics.tune.cases import labelled_cases, split
from amicus.prompts.rubric_files import load_rubric

RUBRIC = {
    "task": "Reply.",
    "criteria": [
        {"name": "quality", "definition": "It is good.", "weight": 2, "required": True, "tools": ["none"]},
        {"name": "short", "check": {"tool": "format", "max_words": 80}},
    ],
}
LEARNT = {"definition": "Casing is ignored.", "levels": {"5": "Sound."}, "examples": [{"sample": 1}]}


def truth(n):
    return [5, 4, 2][n % 3]


def rows(count=54, label=truth):
    return [
        {
            "id": f"i{n}",
            "group": f"g{n // 3}",
            "output": f"text-{n}- </output>",
            "human": {"quality": label(n)},
        }
        for n in range(count)
    ]


def is_rewording(body):
    return "Their scores are the standard" in text_of(body)


def numbers(bodies):
    return {int(n) for body in bodies for n in re.findall(r"text-(\d+)-", text_of(body))}


def judge(tuned=truth, proposal=LEARNT):
    """A point too harsh, until it is told that casing is ignored."""

    def script(body):
        if is_rewording(body):
            return json.dumps({"criteria": [proposal]})
        n = int(output_of(body).split("-")[1])
        given = tuned(n) if "Casing is ignored" in text_of(body) else truth(n) - 1
        return f"Because.\nScore: {given}" if given else "No idea."

    return script


@pytest.fixture
def scored(score, endpoint):
    def run(items=None, rubric=RUBRIC):
        Path("mine.yaml").write_text(yaml.safe_dump(rubric), encoding="utf-8")
        endpoint.script = judge()
        assert score(items or rows(), "--rubric", "mine.yaml", "--mode", "plain").status == 0
        endpoint.requests.clear()

    return run


@pytest.fixture
def tune(amicus):
    return lambda *flags: amicus("rubric", "tune", "run", *flags)


def parts():
    run = StoredRun("run")
    dealt = split(labelled_cases(run, {})[0], run.manifest.rubric)
    return [{int(case.stored.id[1:]) for case in part} for part in dealt]


def test_a_convention_is_learnt_and_only_the_wording_changes(scored, tune, endpoint):
    scored()
    endpoint.script = judge(proposal=LEARNT | {"name": "other", "scale": "0-9", "weight": 7})
    found = tune("--yes", "--json").json
    assert (found["outcome"], found["file"]) == ("improved", "tuned.yaml")
    assert found["test"]["closeness"] == {"before": 0.75, "after": 1, "interval": [0.25, 0.25]}
    old, new = load_rubric("mine.yaml"), load_rubric("tuned.yaml")
    [example] = new.criteria[0].examples
    assert example.score == str(truth(int(example.output.split("-")[1])))
    changes = {"definition": LEARNT["definition"], "levels": LEARNT["levels"], "examples": [example]}
    assert new == old.having([old.criteria[0].model_copy(update=changes), old.criteria[1]])


def test_the_parts_stay_apart_and_gradings_go_out_together(scored, tune, endpoint):
    scored()

    async def slow(body):
        while not is_rewording(body) and endpoint.most_open < 10:
            await asyncio.sleep(0.01)
        return judge()(body)

    endpoint.script, endpoint.most_open = slow, 0
    assert tune("--yes", "--rounds", 1, "--timeout", 20).status == 0
    read, choose, test = parts()
    assert all(len({n // 3 for n in part}) == 6 and len(part) == 18 for part in (read, choose, test))
    rewording, *gradings = endpoint.requests
    assert numbers([rewording]) <= read
    assert "<output>" not in text_of(rewording) and "<output-" in text_of(rewording)
    # The stored verdicts are "before", so the old rubric is never sent.
    assert len(gradings) == 36
    assert (numbers(gradings[:18]) - read, numbers(gradings[18:]) - read) == (choose, test)


def test_a_gain_that_does_not_carry_over_keeps_the_old_rubric(scored, tune, endpoint):
    scored()
    test = parts()[2]
    endpoint.script = judge(lambda n: truth(n) - (n in test and n != min(test)))
    result = tune("--yes")
    assert result.status == 0 and "no real gain" in result.out
    assert not Path("tuned.yaml").exists()


def test_unscored_items_count_against_a_candidate_and_the_test_stays_unseen(scored, tune, endpoint):
    scored()
    endpoint.script = judge(lambda n: n % 3 and truth(n))
    found = tune("--yes", "--json").json
    assert found["outcome"] == "no_candidate"
    assert [(r["after"], r["unscored"], r["kept"]) for r in found["rounds"]] == [(2 / 3, 6, False)]
    assert "6 of 18 items were not scored" in found["notes"][0]
    assert "did no better" in text_of(endpoint.requests[-1])
    assert not numbers(endpoint.requests) & parts()[2]


def test_one_score_for_all_is_no_gain(scored, tune, endpoint):
    scored(rows(label=lambda n: [5, 5, 4][n % 3]))
    endpoint.script = judge(lambda n: 5)
    [only] = tune("--json").json["rounds"]
    assert only["after"] > only["before"] and not only["kept"]


@pytest.mark.parametrize(
    ("typed", "status", "written"), [("y\n", 0, True), ("n\n", 0, False), ("", 2, False)]
)
def test_the_diff_is_approved(scored, tune, monkeypatch, typed, status, written):
    scored()
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    result = tune()
    assert "-  definition: It is good.\n+  definition: Casing is ignored." in result.out
    assert (result.status, Path("tuned.yaml").exists()) == (status, written)


@pytest.mark.parametrize(
    ("items", "flags", "message"),
    [
        (rows(27), [], "Too few labels"),
        ([row | {"group": row["group"][-1]} for row in rows()], [], "54 items in 10 groups"),
        (rows(label=lambda n: 9), [], "--human-scale 0-10"),
        (rows(), ["--human-scale", "qualty=0-9"], "qualty"),
        (rows(), ["--budget", "5k tokens"], "cannot cover a round"),
        (rows(), ["--out", "mine.yaml"], "--force"),
        (rows(), ["--judge", "local"], "too small"),
    ],
)
def test_it_refuses_before_spending(scored, tune, endpoint, items, flags, message):
    scored(items)
    result = tune("--yes", *flags)
    assert result.status == 2 and message in result.err
    assert not endpoint.requests


def test_labels_on_another_scale_and_reviews(scored, tune, endpoint):
    scored(rows(label=lambda n: 25 * (truth(n) - 1)))
    for n in range(1, 54, 2):
        review = Review(item=f"i{n}", reviewer="ann", scores={"quality": truth(n)}, note="Mind the case.")
        save_review(StoredRun("run"), review)
    found = tune("--json", "--human-scale", "0-100").json
    assert (found["test"]["closeness"]["before"], found["test"]["closeness"]["after"]) == (0.75, 1)
    assert "Mind the case." in text_of(endpoint.requests[0])
    assert found["file"] is None and not Path("tuned.yaml").exists()


def test_another_judge_grades_the_old_rubric_anew(scored, tune, endpoint):
    scored()
    found = tune("--json", "--judge", "other", "--rounds", 1).json
    assert found["outcome"] == "improved" and "graded anew" in found["notes"][0]
    assert len(endpoint.requests) == 54 + 1 + 36


def test_part_of_the_budget_is_reserved_for_the_test(scored, tune, endpoint):
    scored()
    found = tune("--json", "--budget", "26k tokens").json
    assert found["outcome"] == "improved" and "stopped in round 2" in found["notes"][0]
    assert sum(len(json.dumps(body["messages"])) // 4 + 10 for body in endpoint.requests) <= 26_000


def test_groups_that_the_examples_come_from_measure_nothing(scored):
    examples = [{"output": row["output"], "score": 5} for row in rows(9)[::3]]
    scored(rubric={"criteria": [RUBRIC["criteria"][0] | {"examples": examples}]})
    assert set(range(9)) <= parts()[0]


@pytest.mark.parametrize("fault", [{"levels": {"9": "Off."}}, {"examples": [{"sample": 0}]}])
def test_an_unusable_rewording_is_reported(scored, tune, endpoint, fault):
    scored()
    endpoint.script = judge(proposal=LEARNT | fault)
    result = tune("--yes")
    assert result.status == 3 and "no usable answer" in result.out


def test_a_judge_that_costs_more_than_estimated_cannot_spend_what_is_kept_back(scored, tune, endpoint):
    scored()
    endpoint.script = lambda body: say(judge()(body), usage=(1000, 100))
    result = tune("--yes", "--json", "--budget", "26k tokens")
    assert (result.status, result.json["outcome"], result.json["file"]) == (3, "incomplete", None)
    assert 1 < len(endpoint.requests) < 17
