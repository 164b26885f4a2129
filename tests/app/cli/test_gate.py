from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.endpoint import fail, output_of, spell

from amicus.eval_runs.results.gates.files import to_junit, to_markdown
from amicus.eval_runs.results.gates.result import GateResult

FILES = ("--junit", "out/gate.xml", "--markdown", "out/gate.md")


@pytest.fixture(autouse=True)
def outputs_are_their_scores(endpoint):
    endpoint.script = lambda body: f"Because.\nScore: {output_of(body)}"


def rows(*outputs):
    return [{"id": n, "input": f"question {n}", "output": output} for n, output in enumerate(outputs)]


def failed():
    return [case.get("name") for case in ElementTree.parse("out/gate.xml").findall(".//testcase[failure]")]


@pytest.mark.parametrize(
    ("outputs", "status", "failures"),
    [("35", 0, []), ("34", 1, ["quality is at least 4"]), ("5?", 1, ["every item is scored"])],
)
def test_the_gate_takes_the_mean_and_every_item(score, outputs, status, failures):
    result = score(rows(*outputs), "--fail-under", "quality=4", "--json", *FILES)
    assert (result.status, failed(), result.json["items"]) == (status, failures, 2)
    assert ("failed" in Path("out/gate.md").read_text(encoding="utf-8")) == bool(failures)


@pytest.mark.parametrize(
    "flag", [*(f"--fail-under={f}" for f in ("4", "qualty=4", "quality=6", "quality=nan")), "--junit=."]
)
def test_a_bad_gate_is_refused_before_any_request(score, endpoint, flag):
    assert score(rows(4), flag).status == 2
    assert not endpoint.times


def test_a_pass_rate_is_a_floor(score):
    flags = ("--scale", "pass/fail", "--fail-under")
    assert [score(rows("pass", "fail"), *flags, f"quality={f}").status for f in (0.5, "pass")] == [0, 1]


def test_a_stopped_run_is_written_as_a_failure(score):
    assert score(rows(5, 5), "--fail-under", "quality=4", "--budget", "1 tokens", *FILES).status == 3
    assert failed() == ["every item is scored"]


@pytest.mark.parametrize(
    ("a", "b", "failures"),
    [
        ("545454", "545454", []),
        ("545454", "112211", ["no regression in quality"]),
        ("545", "54?", ["B scores what A scored"]),
        ("??", "??", ["items are compared"]),
    ],
)
def test_the_diff_gate(amicus, make_judge, a, b, failures):
    make_judge().run(rows(*a), out="a")
    make_judge().run(rows(*b), out="b")
    assert amicus("diff", "a", "b", "--fail-on-regression", *FILES).status == bool(failures)
    assert failed() == failures


def test_text_stays_text():
    text = "`` <b>&</b> [a](b) | \x1b\n# title `"
    checks = [GateResult.that(text, False, text)]
    page = MarkdownIt().render(to_markdown("gate", checks, [text]))
    assert page.count("<code>") == 3
    assert not any(tag in page for tag in ("<b>", "<a ", "<h1"))
    failure = ElementTree.fromstring(to_junit("gate", checks, [text])).find(".//failure")
    assert failure.get("message") == "`` <b>&</b> [a](b) | \\x1b # title `"


def test_a_pass_rate_counts_labels_and_not_their_probabilities(score, endpoint):
    endpoint.replies(spell("Score:", (" pass", {" pass": 0.9, " fail": 0.1})))
    result = score(rows("a", "b"), "--scale", "pass/fail", "--fail-under", "quality=pass", "--json")
    assert (result.status, result.json["criteria"]["quality"]["mean"]) == (0, pytest.approx(0.9))


def test_rows_of_an_earlier_input_do_not_carry_the_gate(score, amicus):
    assert score(rows(3, 5, 5), "--fail-under", "quality=4").status == 0
    assert score(rows(3), "--fail-under", "quality=4").status == 1
    assert len(amicus("export", "run").lines) == 3


def test_a_judge_that_cast_no_vote_is_named(amicus, endpoint, write_items):
    endpoint.script = lambda body: "Score: 4" if body["model"] == "good" else fail(404, "model_not_found")
    flags = ["--panel", "good,gone", "--base-url", endpoint.url, "--criterion", "quality: good", *FILES]
    result = amicus("score", write_items(rows(4, 5)), "--mode", "plain", *flags)
    assert "gone cast no vote on 2" in result.out
    assert "gone votes" in Path("out/gate.md").read_text(encoding="utf-8")
