"""Criteria that a tool decides."""

import pytest

from amicus import InputError, Judge, Rubric, Run, tool
from amicus.prompts.rubric_files import load_rubric, save_rubric

JSON = {"name": "valid", "check": {"tool": "format", "json": True}}
TONE = {"name": "tone", "definition": "It is polite."}


def checking(*criteria, **options):
    return Judge(rubric=Rubric(criteria=criteria), **options)


def values(verdict):
    return {name: score.value for name, score in verdict.scores.items()}


def test_checks_alone_need_no_judge_and_no_key(tmp_path):
    judge = checking(JSON, {"name": "short", "check": {"tool": "format", "max_words": 1}}, model="gpt-4o")
    run = judge.run([{"output": '{"a": 1}'}, {"output": "No"}], out=tmp_path / "run")
    first, second = (verdict for _, verdict in Run(run.folder))
    assert (values(first), values(second)) == ({"valid": 1, "short": 0}, {"valid": 0, "short": 1})
    assert (first.scores["valid"].method, first.scores["valid"].label) == ("check", "pass")
    assert (first.usage.requests, first.weighted) == (0, 0.5)
    assert "not valid JSON" in second.scores["valid"].reason
    assert judge.estimate([{"output": "x"}]).requests == 0


@pytest.mark.parametrize("mode", ["agent", "fusion", "plain"])
def test_the_judge_is_asked_only_what_no_check_decides(mode, make_judge, endpoint):
    endpoint.replies("Score[tone]: 5")
    verdict = make_judge(rubric=Rubric(criteria=[JSON, TONE]), mode=mode).score({"output": "Hello"})
    assert (values(verdict), verdict.weighted) == ({"valid": 0, "tone": 5}, 0.5)
    assert "valid" not in str(endpoint.requests[0]["messages"])


def test_a_required_criterion_that_fails_makes_the_weighted_score_nil(make_judge, endpoint):
    endpoint.replies("Score[tone]: 5")
    verdict = make_judge(rubric=Rubric(criteria=[JSON | {"required": True}, TONE])).score({"output": "Hi"})
    assert (verdict.status, verdict.weighted, verdict.scores["tone"].value) == ("scored", 0, 5)


def test_a_check_that_cannot_run_leaves_the_item_unscored_and_costs_nothing(make_judge, endpoint):
    rubric = Rubric(criteria=[{"name": "works", "check": "python"}, TONE])
    for item, cause in [({}, "needs the item's tests"), ({"tests": "import numpy"}, "cannot be run")]:
        verdict = make_judge(rubric=rubric).score({"output": "def f(): pass", **item})
        assert (verdict.status, verdict.scores) == ("unscored", {}) and cause in verdict.error
    assert not endpoint.requests


def test_an_optional_check_does_not_apply_without_what_it_needs():
    judge = checking(JSON, {"name": "works", "check": "python", "optional": True})
    verdict = judge.score({"output": "1"})
    assert (verdict.not_applicable, verdict.weighted) == (["works"], 1)
    assert judge.score({"output": "def f(): pass", "tests": "import numpy"}).status == "unscored"


@pytest.mark.parametrize("key", ["signal", "tool"])
def test_a_threshold_on_a_signal_or_a_column(key):
    judge = checking({"name": "fast", "check": {key: "latency", "at_most": 2}})
    items = [{"signals": {"latency": 2}}, {"latency": "2.5"}, {"latency": 0}, {"latency": "slow"}, {}]
    verdicts = judge.batch([{"output": "x", **item} for item in items])
    assert [verdict.weighted for verdict in verdicts] == [1, 0, 1, None, None]


def test_a_threshold_on_one_of_a_tools_numbers():
    judge = checking({"name": "brief", "check": {"tool": "format", "detail": "words", "at_most": 2}})
    assert [judge.score({"output": text}).weighted for text in ("a b", "a b c")] == [1, 0]


def test_a_final_maths_answer():
    judge = checking({"name": "right", "check": {"tool": "arithmetic", "detail": "answer_matches"}})
    said = ["2 + 2 = 5, so the answer is 1/2", "The answer is 3"]
    assert [judge.score({"output": text, "reference": "0.5"}).weighted for text in said] == [1, 0]


def test_the_users_function_takes_its_options_and_is_not_offered(make_judge, endpoint):
    def few_lines(output: str, limit: int) -> bool:
        """Whether it has few lines."""
        return len(output.splitlines()) <= limit

    checks = [{"name": f"upto{n}", "check": {"tool": "few_lines", "limit": n}} for n in (1, 3)]
    endpoint.replies("Score[tone]: 3")
    verdict = make_judge(rubric=Rubric(criteria=[*checks, TONE]), tools=[few_lines]).score({"output": "a\nb"})
    assert values(verdict) == {"upto1": 0, "upto3": 1, "tone": 3}
    assert not endpoint.requests[0].get("tools")


def test_a_number_without_a_threshold_is_no_pass_or_fail():
    @tool
    def vowel_share(output: str) -> float:
        """The share of vowels."""
        return 0.4

    assert "at_least" in checking({"name": "v", "check": "vowel_share"}).score({"output": "x"}).error
    kept = checking({"name": "v", "check": "vowel_share", "scale": "0-1", "better": "lower"})
    verdict = kept.score({"output": "x"})
    assert (values(verdict), verdict.weighted) == ({"v": 0.4}, 0.6)


@pytest.mark.parametrize(
    ("criterion", "cause"),
    [
        ({"check": {"tool": "formatt", "at_least": 1}}, "format"),
        ({"check": {"tool": "format", "jsn": True}}, "no option 'jsn'"),
        ({"check": "format"}, "something to check"),
        ({"check": JSON["check"], "scale": "1-5"}, "not on the scale"),
        ({"check": {"signal": "cost"}}, "at_least or at_most"),
    ],
)
def test_a_check_that_could_never_run_is_refused_at_once(criterion, cause):
    with pytest.raises(InputError, match=cause):
        checking({"name": "c", **criterion})


def test_a_run_is_not_resumed_with_another_check(tmp_path):
    checking(JSON).run([{"output": "1"}], out=tmp_path / "run")
    checking(JSON).run([{"output": "1"}, {"output": "2"}], out=tmp_path / "run")
    with pytest.raises(InputError, match="different"):
        checking({"name": "valid", "check": {"tool": "format", "max_words": 1}}).run(
            [{"output": "1"}], out=tmp_path / "run"
        )


def test_a_saved_rubric_means_the_same(tmp_path):
    stars = {"name": "stars", "check": {"signal": "stars"}, "scale": "1-5"}
    rubric = Rubric(criteria=[JSON, stars, TONE | {"points": -3, "weight": 1, "optional": True}])
    save_rubric(rubric, tmp_path / "saved.yaml")
    assert load_rubric(tmp_path / "saved.yaml") == rubric


def test_side_by_side_the_judge_is_told_what_the_checks_found(make_judge, endpoint):
    make_judge(rubric=Rubric(criteria=[JSON, TONE])).compare([{"output_a": "1", "output_b": "one"}])
    shown = [str(body["messages"]) for body in endpoint.requests]
    assert any("Output A, valid: pass" in text and "Output B, valid: fail" in text for text in shown)
    assert any("Output B, valid: pass" in text for text in shown)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"tool": "calls", "detail": "failed"}, "'failed' is no pass or fail"),
        ({"tool": "arithmetic", "detail": "wrong"}, "'wrong' is no pass or fail"),
        ({"tool": "calls", "at_most": 10}, "share from 0 to 1"),
        ({"tool": "match", "contains": None}, "'contains' has no value"),
        ({"tool": "format", "min_words": 9, "max_words": 3}, "nothing can pass"),
        ({"tool": "format", "forbidden": "a("}, r"'a\(' is no regular expression"),
        ({"tool": "format", "schema": {"type": "object", "requird": ["a"]}}, "Did you mean 'required'"),
        ({"tool": "format", "schema": {"properties": {"a": {"min_length": 1}}}}, "'minLength'"),
        ({"tool": "format", "schema": {"name": "reply", "schema": {"type": "object"}}}, "any JSON meets"),
    ],
)
def test_a_check_that_would_not_test_what_it_says_is_refused(check, cause):
    with pytest.raises(InputError, match=cause):
        checking({"name": "c", "check": check})


def test_a_schema_may_have_extensions_and_properties_named_like_keywords():
    inner = {"requird": {"type": "array", "items": [{"type": "string"}], "nullable": True, "example": []}}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": inner, "x-required": 1}
    judge = checking({"name": "c", "check": {"tool": "format", "schema": schema}})
    assert [judge.score({"output": f'{{"requird": [{v}]}}'}).weighted for v in ('"a"', 1)] == [1, 0]


def test_one_pattern_needs_no_list():
    judge = checking({"name": "c", "check": {"tool": "format", "patterns": "days", "forbidden": "sk-"}})
    assert [judge.score({"output": text}).weighted for text in ("30 days", "days sk-1", "s")] == [1, 0, 0]


def test_a_conversation_passes_only_if_each_turn_does(tmp_path):
    def talk(*replies):
        turns = [[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": r}] for r in replies]
        return {"messages": [message for turn in turns for message in turn]}

    judge = checking({"name": "c", "check": {"tool": "format", "forbidden": ["sk-"]}}, turns=True)
    run = judge.run([talk("sk-1", "No", "Bye"), talk("No", "Bye")], out=tmp_path / "run")
    assert run.summary().criteria["c"].pass_rate == 0.5
    with pytest.raises(AssertionError, match="50%"):
        run.assert_gates("pass_rate(c) >= 100%")


@pytest.mark.parametrize(
    ("gate", "cause"),
    [("valid >= 1 and valid <= 1", "one bound"), ("valid >= 1 where id != 2", "where FIELD = VALUE")],
)
def test_a_gate_that_says_more_than_a_gate_can_names_the_form(gate, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        checking(JSON).run([{"output": "1"}], out=tmp_path / "run").assert_gates(gate)


def test_what_an_own_criterion_is_worth_is_never_dropped(make_judge, endpoint):
    endpoint.replies("Score[c1]: fail\nScore[c2]: pass")
    judge = make_judge(rubric=Rubric(criteria_from="own"))
    read, *refused = (
        judge.score({"output": "x", "own": [{"Criterion": "a", key: 3}, {"criterion": "b", key: 1}]})
        for key in ("Points", "score", "wieght")
    )
    assert read.weighted == 0.25
    assert all("'points' or 'weight'" in verdict.error for verdict in refused)


def test_the_column_of_own_criteria_is_found_in_any_case(make_judge, endpoint):
    endpoint.replies("Score[c1]: fail\nScore[c2]: pass")
    judge = make_judge(rubric=Rubric(criteria_from="rubrics"))
    assert judge.score({"output": "x", "RUBRICS": ["a", "b"]}).weighted == 0.5


def test_own_criteria_are_read_as_pandas_writes_them_to_a_cell(make_judge, endpoint):
    endpoint.replies("Score[c1]: fail\nScore[c2]: pass")
    judge = make_judge(rubric=Rubric(criteria_from="own"))
    cell = str([{"criterion": "It's kind.", "points": 3, "tags": None}, {"criterion": "b", "points": 1}])
    assert judge.score({"output": "x", "own": cell}).weighted == 0.25
    assert "not valid JSON" in judge.score({"output": "x", "own": "['a' 'b']"}).error


def test_a_differences_interval_stays_on_the_scale(tmp_path):
    for name, outputs in {"old": ["x", "1"], "new": ["1", "1"]}.items():
        checking(JSON).run([{"output": output} for output in outputs], out=tmp_path / name)
    assert Run(tmp_path / "old").diff(tmp_path / "new").criteria["valid"].interval == (-1, 1)


def test_a_check_keeps_its_own_findings_and_has_faults_only_if_it_failed():
    def made(id_):
        call = {"id": id_, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id_, "content": "x"},
        ]

    verdict = checking(
        {"name": "few", "check": {"tool": "calls", "detail": "calls", "at_most": 2}},
        {"name": "once", "check": {"tool": "calls", "detail": "repeated", "at_most": 0}},
        {"name": "lenient", "check": {"tool": "format", "json": True, "max_words": 9, "at_least": 0.5}},
    ).score({"input": "Go.", "output": made("1") + made("2"), "expected_tools": ["look"]})
    assert [(e.check, e.passed, [(f.fault, f.doubt) for f in e.findings]) for e in verdict.evidence] == [
        ("few", True, []),
        ("once", False, [(True, False)]),
        ("lenient", True, [(False, True)]),
    ]
    assert "repeats an earlier call" in verdict.scores["once"].reason
    assert verdict.scores["lenient"].reason == "The value of format is 0.5, and must be at least 0.5."
