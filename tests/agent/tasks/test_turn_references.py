import json

import pytest
from support.endpoint import text_of

from amicus import Item, Judge, Rubric


def talk(*answers):
    """An answer that ends with () is a call."""
    messages = []
    for answer in answers:
        said = {"tool_calls": [{"name": answer[:-2]}]} if answer.endswith("()") else {"content": answer}
        messages += [{"role": "user", "content": "And?"}, {"role": "assistant", **said}]
    return {"messages": messages}


def by_turn(check):
    return Judge(rubric=Rubric(criteria=[{"name": "c", "check": check}]), turns=True)


@pytest.mark.parametrize(
    ("references", "value"),
    [
        (["Oslo", ["Roma", "Rome"], "Bern"], 1),
        (json.dumps(["Oslo", None, "Bonn"]), 0.5),
        (["Rome", "Oslo", None], 0),
    ],
)
def test_each_turn_is_matched_with_its_own_reference(references, value):
    item = talk("Oslo", "Rome", "Bern") | {"turn_references": references}
    assert by_turn("match").score(item).weighted == value


@pytest.mark.parametrize("references", [["Oslo"], "Oslo", ["Oslo", "Rome", "Bern"]])
def test_references_that_do_not_line_up_leave_the_item_unscored(references):
    verdict = by_turn("match").score(talk("Oslo", "Rome") | {"turn_references": references})
    assert "one entry for each of its 2 turns" in verdict.error


def test_the_judge_sees_only_the_turns_own_reference(make_judge, endpoint):
    make_judge(turns=True, tools=[]).score(talk("A", "B") | {"turn_references": ["Narvik", "Turin"]})
    shown = {("Narvik" in text, "Turin" in text) for text in map(text_of, endpoint.requests)}
    assert shown - {(False, False)} == {(True, False), (False, True)}


def test_each_turn_has_its_own_expected_calls():
    item = talk("look()", "Hello.", "pay()") | {"turn_expected_tools": [["look"], [], ["book"]]}
    verdict = by_turn({"tool": "calls", "order": "strict"}).score(item)
    assert [part.scores["c"].value for part in verdict.parts.values()] == [1, 1, 0]
    assert by_turn({"tool": "calls", "forbidden": "pay"}).score(item).weighted == 0


def test_other_references_make_another_item():
    assert len({Item(output="A", turn_references=[text]).fingerprint() for text in "AB"}) == 2
