from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.dictated import CITES, SAFE, TONE, TOXIC, as_dictated, items, rubric

from amicus import Rubric, Run
from amicus.errors import InputError
from amicus.eval_runs.results.gates.parser import read_gates

MIXED = items(
    "tone=5 toxicity=1 cites=4",
    "tone=5 toxicity=1 cites=N/A",
    "tone=4 toxicity=1 cites=2",
    "tone=2 toxicity=4 cites=N/A",
    topic=["billing", "login", "billing", "refunds"],
)


@pytest.fixture(autouse=True)
def dictated(endpoint):
    endpoint.script = as_dictated


def results():
    cases = ElementTree.parse("gate.xml").iter("testcase")
    return {case.get("name"): case[0].tag.replace("system-out", "pass") for case in cases}


def test_each_kind_of_gate_on_a_stored_run(score, amicus, endpoint):
    assert score(MIXED, *rubric(TONE, TOXIC, CITES)).status == 0
    asked = len(endpoint.requests)
    passing = ["tone >= 4", "mean(tone)<=4", "toxicity <= 1.75", "cites >= 3", "weighted >= 70%"]
    passing += ["pass_rate(tone) >= 0.75", "pass_rate(toxicity) >= 75%", "worst(tone) >= 2"]
    passing += ["worst(toxicity) <= 4", "worst(weighted) >= 0.25", "tone >= 2 by topic"]
    passing += [
        "tone >= 4.5 where topic = billing",
        "tone >= 5 where topic == 'login'",
        "cites >= 3 by topic",
    ]
    failing = ["tone > 4", "tone < 4", "toxicity <= 1.5", "cites >= 3.1", "weighted >= 0.8"]
    failing += ["pass_rate(toxicity) >= 76%", "worst(tone) >= 3", "worst(toxicity) < 4", "tone >= 4 by topic"]
    failing += ["tone >= 1 where topic = sales", "cites >= 1 where topic = login", "toxicity <= 3 by topic"]
    statuses = {gate: amicus("summary", "run", "--gate", gate).status for gate in passing + failing}
    assert statuses == dict.fromkeys(passing, 0) | dict.fromkeys(failing, 1)
    assert len(endpoint.requests) == asked


def test_the_files_say_what_failed_and_what_was_not_tested(score):
    gates = ["--gate", "tone >= 4 by topic", "--gate", "cites >= 3 by topic", "--gate", "worst(tone) >= 3"]
    files = ["--junit", "gate.xml", "--markdown", "gate.md"]
    assert score(MIXED, *rubric(TONE, TOXIC, CITES), *gates, *files, "--fail-under", "toxicity=2").status == 1
    assert results() == {
        "toxicity is at most 2 (lower is better)": "pass",
        "tone is at least 4 for each topic": "failure",
        "cites is at least 3 for each topic": "pass",
        "cites is at least 3 for each topic, where it does not apply": "skipped",
        "the worst tone is at least 3": "failure",
        "every item is scored": "pass",
    }
    text = Path("gate.md").read_text(encoding="utf-8")
    assert "fails in 1 of 3 slices. topic = refunds" in text and "The worst, item i3, is 2" in text


def test_fail_under_is_a_ceiling_where_lower_is_better(score):
    assert score(items("toxicity=5"), *rubric(TOXIC), "--fail-under", "toxicity=2").status == 1


@pytest.mark.parametrize("gate", ["cites >= 1", "weighted <= 1", "worst(cites) >= 1", "cites >= 1 by id"])
def test_a_gate_over_nothing_fails(score, gate):
    result = score(items("cites=N/A", "cites=N/A"), *rubric(CITES), "--gate", gate)
    assert (result.status, "has a score" in result.err) == (1, True)


def test_a_gate_on_the_unscored_share_decides_the_status(score, amicus):
    rows = items("tone=5", "tone=5", "tone=5", "?", topic="aaab")
    assert score(rows, *rubric(TONE)).status == 3
    assert score(rows, *rubric(TONE), "--gate", "tone >= 4", "--gate", "unscored <= 25%").status == 0
    for gates in (
        ["tone >= 4"],
        ["unscored <= 0.2"],
        ["unscored <= 25% by topic"],
        ["unscored <= 0 where topic = a"],
        ["unscored <= 25%", "tone >= 4 by topic"],
    ):
        assert amicus("summary", "run", *(f"--gate={gate}" for gate in gates)).status == 1, gates


def test_a_failed_required_criterion_fails_any_gate(score, amicus):
    rows = items(*["tone=5 safe=pass"] * 3, "tone=5 safe=fail")
    result = score(rows, *rubric(TONE, SAFE), "--fail-under", "tone=4")
    assert (result.status, "1 of 4 failed a required criterion: i3 (safe)" in result.err) == (1, True)
    assert amicus("summary", "run", "--gate", "safe >= 0.5").status == 1
    assert amicus("summary", "run", "--gate", "failed_required <= 25%").status == 0
    assert amicus("summary", "run", "--gate", "failed_required < 25%").status == 1


def test_an_items_own_required_criterion_fails_a_gate(score):
    rows = items("c1=pass", "c1=fail", must=[["Greets"], [{"text": "Warns", "required": True}]])
    result = score(rows, *rubric(criteria_from="must"), "--gate", "weighted >= 0.5")
    assert (result.status, "i1 (c1)" in result.err) == (1, True)


def test_a_failed_turn_is_not_rounded_away(amicus, write_items):
    said = ["Yes.", "Fine.", "That is far too long."]
    talk = [{"role": role, "content": text} for text in said for role in ("user", "assistant")]
    flags = rubric({"name": "short", "check": {"tool": "format", "max_words": 2}})[:2]
    result = amicus("score", write_items([{"messages": talk}]), *flags, "--turns", "--gate", "short >= pass")
    assert (result.status, "is 0.666667" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("gate", "said"),
    [
        ("tone", "WHAT SIGN VALUE"),
        ("tone = 4", "WHAT SIGN VALUE"),
        ("ton >= 4", "Did you mean 'tone'"),
        ("average(tone) >= 4", "no measure 'average'"),
        ("tone >= 6", "from 1 to 5"),
        ("tone >= nan", "from 1 to 5"),
        ("tone >= 400%", "from 1 to 5"),
        ("tone > 5", "nothing can be above 5"),
        ("weighted >= 4", "from 0 to 1"),
        ("pass_rate(tone) >= 90", "give a share"),
        ("pass_rate(weighted) >= 90%", "no pass mark"),
        ("worst(toxicity) >= 2", "takes <="),
        ("unscored >= 5%", "from above"),
        ("unscored <= 1", "not a count"),
        ("tone >= 4 by", "by FIELD"),
        ("tone >= 4 where topic", "FIELD = VALUE"),
        ("tone >= 4 by topik", "Did you mean 'topic'"),
    ],
)
def test_a_mistake_is_reported_before_any_request(score, endpoint, gate, said):
    result = score(MIXED, *rubric(TONE, TOXIC), "--gate", gate)
    assert (result.status, endpoint.requests, Path("run").exists()) == (2, [], False)
    assert said in result.err


@pytest.mark.parametrize("name", ["length < 100", "tone (formal)", "weighted", "unscored", "sorted by date"])
def test_a_criterion_may_have_any_name(name):
    own = Rubric(criteria=[{"name": name, "definition": "x", "scale": ["off by one", "right"]}])
    gates = read_gates(own, [f"{name} >= right by a.b", f"worst({name}) >= off by one"])
    assert [(g.criterion, g.bound, g.field) for g in gates] == [
        (*own.criteria, 1, "a.b"),
        (*own.criteria, 0, ""),
    ]


def test_gates_in_python(score):
    score(MIXED, *rubric(TONE, TOXIC, CITES))
    Run("run").assert_gates("tone >= 4", "toxicity <= 2")
    with pytest.raises(AssertionError, match="topic = refunds: the mean is 2"):
        Run("run").assert_gates("tone >= 4 by topic")
    with pytest.raises(InputError, match="Give a gate"):
        Run("run").assert_gates()


def test_a_run_of_pairs_has_a_summary_and_no_gate(amicus, make_judge, endpoint):
    endpoint.replies("Winner: A")
    make_judge().compare([{"input": "q", "output_a": "x", "output_b": "y"}], out="pairs")
    assert amicus("summary", "pairs", "--json").json["items"] == 1
    assert "holds no scores" in amicus("summary", "pairs", "--gate", "quality >= 4").err
