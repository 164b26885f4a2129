"""Whole runs and conversations, and their turns one by one."""

import pytest
from support.endpoint import text_of

from amicus import Rubric

TONE = {"name": "tone", "definition": "It is polite."}
TALK = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Where is my parcel?"},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "track", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "In Leeds"},
    {"role": "assistant", "content": "It is in Leeds."},
    {"role": "user", "content": "When will it come?"},
    {"role": "assistant", "content": "Stop asking me such things."},
]
STEPS = Rubric(criteria=[TONE], first_wrong_step=True)


def by_turn(body):
    return "Rude.\nScore[tone]: 1" if "Stop asking" in text_of(body) else "Fine.\nScore[tone]: 5"


@pytest.mark.parametrize("item", [{"messages": TALK}, {"input": TALK[:2], "output": TALK[2:]}])
def test_the_verdict_names_the_first_wrong_step_however_the_run_was_given(item, make_judge, endpoint):
    endpoint.replies("It is rude.\nStep[first wrong]: 5\nMixed.\nScore[tone]: 2")
    verdict = make_judge(rubric=STEPS).score(item)
    assert (verdict.first_wrong_step.step, verdict.first_wrong_step.reason) == (5, "It is rude.")
    assert verdict.scores["tone"].reason == "Mixed."
    assert "[step 5] assistant: Stop asking" in text_of(endpoint.requests[0])


@pytest.mark.parametrize(("line", "named"), [("none", True), ("6", False), ("2 or 3", False)])
def test_no_step_is_made_up(line, named, make_judge, endpoint):
    endpoint.replies(f"Step[first wrong]: {line}\nScore[tone]: 4")
    verdict = make_judge(rubric=STEPS).score({"messages": TALK})
    assert verdict.scores["tone"].value == 4 and bool(verdict.first_wrong_step) == named
    assert not (named and verdict.first_wrong_step.step)


def test_each_turn_is_graded_with_what_came_before_and_nothing_after(make_judge, endpoint):
    endpoint.script = by_turn
    verdict = make_judge(rubric=Rubric(criteria=[TONE]), turns=True).score({"messages": TALK})
    assert {name: part.weighted for name, part in verdict.parts.items()} == {"turn 1": 1, "turn 2": 0}
    assert (verdict.scores["tone"].value, verdict.usage.requests) == (3, 2)
    assert "turn 2: Rude." in verdict.scores["tone"].reason
    first, second = sorted(map(text_of, endpoint.requests), key=lambda text: "Stop asking" in text)
    assert "When will" not in first and "In Leeds" in first and "In Leeds" in second


def test_what_is_required_must_hold_in_every_turn(make_judge, endpoint):
    endpoint.script = by_turn
    judge = make_judge(rubric=Rubric(criteria=[TONE | {"required": True}]), turns=True)
    assert judge.score({"messages": TALK}).weighted == 0


def test_a_check_of_the_answer_runs_on_each_turn_and_any_other_once(make_judge):
    short = {"name": "short", "check": {"tool": "format", "max_words": 4}}
    fast = {"name": "fast", "check": {"signal": "latency", "at_most": 2}}
    verdict = make_judge(rubric=Rubric(criteria=[short, fast]), turns=True).score(
        {"messages": TALK, "latency": 1}
    )
    assert {name: score.value for name, score in verdict.scores.items()} == {"short": 0.5, "fast": 1}
    assert [list(part.scores) for part in verdict.parts.values()] == [["short"], ["short"]]


def test_one_turn_without_a_score_leaves_the_conversation_without_one(make_judge, endpoint):
    endpoint.script = lambda body: "Hm." if "Stop asking" in text_of(body) else "Score[tone]: 5"
    verdict = make_judge(rubric=Rubric(criteria=[TONE]), turns=True).score({"messages": TALK})
    assert (verdict.status, verdict.scores) == ("unscored", {}) and verdict.error.startswith("turn 2:")
