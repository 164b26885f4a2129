"""Tools add little to a prompt until the judge calls them."""

import json

import pytest
from support.endpoint import call, fail, text_of

from amicus import Item
from amicus.prompts.rubric_files import built_in_rubrics

PASSAGE = "The ferry to the island leaves every hour from six in the morning, and takes forty minutes. " * 4
ITEM = Item(input="When does the ferry go?", context=[PASSAGE] * 3, output=PASSAGE, reference="Every hour.")


def size(body):
    return len(json.dumps([body["messages"], body.get("tools")]))


@pytest.mark.parametrize("rubric", built_in_rubrics())
def test_with_no_call_an_agent_costs_little_more_than_a_plain_judge(rubric, make_judge, endpoint):
    endpoint.plan, sizes = "Distrust every tool. " * 20, {}
    for mode in ("plain", "agent"):
        endpoint.requests.clear()
        make_judge(rubric=rubric, tools=None, mode=mode).score(ITEM)
        sizes[mode] = size(endpoint.requests[0])
    assert 1 <= sizes["agent"] / sizes["plain"] <= 1.3


def test_how_to_read_a_result_comes_with_it_and_so_does_the_judges_plan(make_judge, endpoint):
    endpoint.replies(call("overlap"), "Score: 4")
    judge = make_judge()
    judge.score(ITEM)
    first, second = map(text_of, endpoint.requests)
    for advice in (judge.tools[0].card.blind_spots, endpoint.plan):
        assert advice not in first and second.count(advice) == 1


def test_the_users_plan_comes_first(make_judge, endpoint):
    make_judge(plan="Always call overlap.").score(ITEM)
    assert "Always call overlap." in endpoint.requests[0]["messages"][0]["content"]


def test_a_judge_without_functions_reads_the_tools_in_its_prompt(make_judge, endpoint):
    endpoint.replies(fail(400, "tools are not supported"), 'Call: format {"max_words": 2}', "Score: 2")
    verdict = make_judge(tools=["format"]).score(ITEM)
    assert "max_words" in endpoint.requests[1]["messages"][0]["content"]
    assert verdict.evidence[0].arguments == {"max_words": 2}


@pytest.mark.parametrize(("output", "told"), [("So 6 * 7 = 43.", True), ("So 6 * 7 = 42.", False)])
def test_an_exact_tools_fault_is_shown_unasked(output, told, make_judge, endpoint):
    verdict = make_judge(tools=["arithmetic"]).score({"output": output})
    assert ("<evidence>" in text_of(endpoint.requests[0])) == told
    assert (verdict.usage.requests, verdict.evidence[0].tool) == (1, "arithmetic")


def test_a_tool_that_needs_the_judges_arguments_is_left_out_of_fusion(make_judge):
    verdict = make_judge(tools=["python", "overlap"], mode="fusion").score(ITEM)
    assert ([found.tool for found in verdict.evidence], verdict.tool_errors) == (["overlap"], {})


def test_the_judge_is_told_pythons_time_limit_and_that_it_may_write_unknown(make_judge, endpoint, tmp_path):
    (table := tmp_path / "sales.csv").write_text("n\n1\n")
    for files, limit in (([], "Limit: 5 s"), ([table], "Limit: 40 s")):
        make_judge(tools=["python"], files=files).score(ITEM)
        assert limit in json.dumps(endpoint.requests[-1]["tools"])
    assert "unknown as its value, which every line allows" in text_of(endpoint.requests[-1])
