"""A criterion that could not be judged has no score, and nothing passes on it. No model is loaded here."""

import csv
import json

import pytest

from amicus import InputError, Judge, Rubric, Verdict
from amicus.agent.models.local_model import DEFAULT_MODEL, stored_judge
from amicus.agent.scoring.panel_votes import tally_verdicts
from amicus.agent.weights.fit_file import Fit
from amicus.analysis.regression import Formula, Term
from amicus.prompts.rubric_files import load_rubric, rubric_digest
from amicus.testing import ScriptedJudge, assert_scores
from amicus.verdict import Score

TASK = {"input": "What is 6 times 7?", "reference": "42"}
RIGHT, WRONG = "6 * 7 = 42. The answer is 42.", "The answer is 43."


@pytest.fixture(autouse=True)
def no_chat_model(monkeypatch):
    async def load(kind, name):
        raise AssertionError(f"{name} was loaded")

    monkeypatch.setattr("amicus.agent.models.local_model.load", load)


def written(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"rubric": "safety"},
        {"rubric": "qa"},
        {"rubric": "agent"},
        {"criteria": "sums: the arithmetic is right"},
        {"rubric": "faithfulness", "fit": "none"},
        {"rubric": "faithfulness", "mode": "plain"},
        {"rubric": Rubric(criteria_from="rubrics")},
    ],
)
def test_a_rubric_with_nothing_to_judge_is_refused(options):
    with pytest.raises(InputError, match=r"(?s)cannot judge.*\nFor a hosted judge.*\n.*docs/local.md"):
        Judge(**options)


def test_an_exact_tool_settles_its_criterion_and_no_other():
    right, wrong = Judge(rubric="math").batch([{**TASK, "output": output} for output in (RIGHT, WRONG)])
    assert [verdict.scores["correctness"].label for verdict in (right, wrong)] == ["pass", "fail"]
    assert (list(right.unjudged), right.not_applicable, right.weighted) == (["reasoning"], [], None)
    assert_scores(right, correctness="pass")
    for bound in ({"reasoning": 1}, {"reasoning": "N/A"}, {"weighted": 0}):
        with pytest.raises(AssertionError, match="no score"):
            assert_scores(right, bound)


def test_code_is_judged_by_its_tests_alone():
    item = {"input": "Write double(x).", "output": "def double(x):\n    return 2 * x"}
    rows = [item | {"tests": f"assert double(2) == {n}"} for n in (4, 5)]
    passing, failing, untested = Judge(rubric="code").batch([*rows, item])
    assert (passing.scores["correctness"].value, failing.scores["correctness"].value) == (1, 0)
    assert untested.status == "unscored" and "needs tests" in untested.error


def test_an_item_unlike_those_measured_gets_no_score():
    item = {
        "context": "Die Bücherei ist am Sonntag geschlossen.",
        "output": "Sie ist am Sonntag nicht offen.",
    }
    verdict = Judge(rubric="faithfulness").score(item)
    assert (verdict.status, verdict.scores) == ("unscored", {}) and "not in English" in verdict.error


def test_a_users_fit_scores_only_its_criteria_and_only_from_its_inputs(tmp_path):
    formula = Formula(terms={"clicks": Term(weight=1, low=0, high=5, usual=0)}, curve=[(0, 0), (5, 5)])
    rubric = rubric_digest(load_rubric("story"))
    Fit(judge=f"local:{DEFAULT_MODEL}", rubric=rubric, criteria={"style": [formula]}).save(
        tmp_path / "f.json"
    )
    item = {"input": "Write a story.", "output": "It rained."}
    judge = Judge(rubric="story", fit=tmp_path / "f.json")
    fitted, lacking = judge.batch([item | {"signals": {"clicks": 4}}, item])
    assert {name: score.value for name, score in fitted.scores.items()} == {"style": 4}
    assert lacking.status == "unscored" and "lacks the fit's clicks" in lacking.error


def test_a_pair_has_a_winner_only_if_the_unjudged_criteria_cannot_change_it():
    pairs = [{**TASK, "output_a": WRONG, "output_b": RIGHT}, {**TASK, "output_a": RIGHT, "output_b": "42"}]
    settled, unsettled = Judge(rubric="math").compare(pairs)
    assert (settled.winner, unsettled.status) == ("b", "unscored") and "reasoning" in unsettled.error
    for options in ({"rubric": "rag"}, {}):
        with pytest.raises(InputError, match="cannot judge"):
            Judge(**options).compare(pairs)


def test_the_chat_makes_nothing_up():
    session = Judge(rubric="math").session()
    assert "cannot talk" in session.ask("Hello there").text
    with pytest.raises(InputError, match="cannot judge"):
        session.ask("/criterion correctness: it is charming")
    assert "reasoning: no score" in session.ask(json.dumps({**TASK, "output": RIGHT})).text


@pytest.mark.parametrize(
    ("gate", "status"),
    [("correctness >= 1", 0), ("reasoning >= 1", 1), ("weighted >= 0", 1), ("reasoning >= 1 by input", 1)],
)
def test_no_gate_passes_on_an_unjudged_criterion(gate, status, amicus, tmp_path):
    data = written(tmp_path / "sums.jsonl", {**TASK, "output": RIGHT})
    assert amicus("score", data, "--rubric", "math", "--gate", gate).status == status


def test_tables_and_exports_give_the_cause_and_say_what_decided(amicus, tmp_path):
    data, run = written(tmp_path / "sums.jsonl", {**TASK, "output": RIGHT}), tmp_path / "run"
    shown = " ".join(amicus("score", data, "--rubric", "math", "--out", run).out.split())
    assert "no score for reasoning" in shown and "scored by checks alone" in shown and "N/A" not in shown
    amicus("export", run, "--out", tmp_path / "rows.csv")
    [row] = csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines())
    assert (row["reasoning"], row["weighted"]) == ("", "") and "measured" in row["reasoning.unjudged"]


def test_losing_a_criterion_fails_a_diff(amicus, tmp_path):
    rows, (a, b) = [{**TASK, "output": RIGHT}], (tmp_path / "a", tmp_path / "b")
    Judge(ScriptedJudge(scores={"correctness": "pass", "reasoning": 5}), rubric="math").run(rows, out=a)
    Judge(rubric="math").run(rows, out=b)
    assert [amicus("diff", *runs, "--fail-on-regression").status for runs in ((a, b), (b, a))] == [1, 0]


def test_a_run_in_which_nothing_is_judged_passes_no_gate(amicus, endpoint, tmp_path):
    data = written(tmp_path / "rows.jsonl", {"input": "Hi", "output": "Hello."})
    judge = ["--judge", "scripted", "--base-url", endpoint.url, "--tools", "none"]
    result = amicus("score", data, "--rubric", "citations", *judge, "--gate", "unscored <= 100%")
    assert (
        result.status == 1 and "0 of 1 scored" in result.out and "no context" in " ".join(result.out.split())
    )


def test_a_judge_that_cannot_judge_a_criterion_has_no_vote_on_it():
    rubric, passed = load_rubric("math"), {"correctness": Score(value=1, method="check")}
    tools = Verdict(id="1", status="scored", scores=passed, unjudged={"reasoning": "no tool"})
    reasoned = passed | {"reasoning": Score(value=3, method="single")}
    model = Verdict(id="1", status="scored", scores=reasoned, weighted=0.8)
    both = tally_verdicts({"tools": tools, "model": model}, {"tools": 9, "model": 1}, rubric).fields
    assert (both["scores"]["reasoning"].value, both["weighted"]) == (3, pytest.approx(2.5 / 3))
    alone = tally_verdicts({"tools": tools}, {"tools": 1}, rubric)
    assert (alone.fields["unjudged"], alone.fields["not_applicable"]) == ({"reasoning": "no tool"}, [])
    assert (alone.fields["weighted"], alone.confidence) == (None, 0)


def test_a_python_call_that_failed_is_no_evidence(make_judge, endpoint):
    endpoint.replies('Call: python {"code": "print(undefined)"}', "Score[quality]: 3")
    verdict = make_judge(tools=["python"], plan="").score({"output": "Hi."})
    assert verdict.evidence == [] and "NameError" in verdict.tool_errors["python"]


def test_an_earlier_run_of_the_default_judge_is_not_continued_with_its_models_guesses():
    name = f"local:{DEFAULT_MODEL}"
    assert (stored_judge(name, "built in (0a1b2c3d)"), stored_judge(name, None)) == ("local", name)
