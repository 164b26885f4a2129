import asyncio
from itertools import pairwise

import pytest
from support.endpoint import output_of

from amicus import InputError, Item, Judge, Run
from amicus.testing import assert_scores

ITEMS = [Item(id=f"i{n}", output=str(n)) for n in range(1, 6)]


@pytest.fixture
def echo(endpoint):
    """Scores an output with its own number. Earlier items take longer."""

    async def script(body):
        await asyncio.sleep(0.1 - 0.02 * int(output_of(body)))
        return f"Score: {output_of(body)}"

    endpoint.script = script


def test_a_batch_keeps_input_order(make_judge, echo):
    assert [verdict.scores["quality"].value for verdict in make_judge().batch(ITEMS)] == [1, 2, 3, 4, 5]


async def test_a_stream_stores_as_it_goes_and_resumes(make_judge, endpoint, echo):
    stream = make_judge(concurrency=1).astream(ITEMS, out="run")
    first = await anext(stream)
    assert Run("run")[first.id][1] == first
    await stream.aclose()
    assert len([verdict async for verdict in make_judge().astream(ITEMS, out="run")]) == 5
    assert [output_of(body) for body in endpoint.requests].count("1") == 1


async def test_sync_calls_work_inside_a_running_loop(make_judge):
    judge = make_judge()
    assert judge.score(ITEMS[0]).status == (await judge.ascore(ITEMS[1])).status == "scored"
    assert judge.batch(ITEMS)[4].status == "scored"


def test_one_judge_serves_several_event_loops(make_judge):
    judge = make_judge()
    assert [asyncio.run(judge.ascore(item)).status for item in ITEMS[:2]] == ["scored"] * 2


def test_concurrency_is_used_and_held(make_judge, endpoint, echo):
    make_judge(concurrency=2).batch(ITEMS)
    assert endpoint.most_open == 2


def test_requests_are_spread_by_rpm(make_judge, endpoint):
    make_judge(rpm=300, mode="plain").batch(ITEMS)
    assert sum(later - earlier for earlier, later in pairwise(endpoint.times)) > 0.6


def test_settings_come_from_the_argument_then_the_environment_then_the_file(endpoint, tmp_path, monkeypatch):
    (tmp_path / "amicus.toml").write_text(f'judge = "file"\nbase-url = "{endpoint.url}"', encoding="utf-8")
    Judge(criteria="a: b", mode="plain").score(ITEMS[0])
    monkeypatch.setenv("AMICUS_JUDGE", "environment")
    Judge(criteria="a: b", mode="plain").score(ITEMS[0])
    Judge("argument", criteria="a: b", mode="plain").score(ITEMS[0])
    assert [body["model"] for body in endpoint.requests] == ["file", "environment", "argument"]


def test_a_key_in_the_environment_starts_no_paid_calls(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-something")
    assert "'local'" in repr(Judge(rubric="faithfulness"))


def test_the_base_install_runs_with_the_tools_that_need_no_model(endpoint, monkeypatch, caplog):
    monkeypatch.setattr("amicus.tools.base.find_spec", lambda name: None)
    Judge("scripted", base_url=endpoint.url, rubric="faithfulness").score({"input": "a", "output": "b"})
    offered = [tool["function"]["name"] for tool in endpoint.requests[0]["tools"]]
    assert "facts" in offered and "nli" not in offered and "[local]" in caplog.text
    with pytest.raises(InputError, match=r"\[local\]"):
        Judge(rubric="faithfulness")


def test_one_item_takes_the_usual_names_too(make_judge, endpoint):
    assert make_judge().score({"question": "Why?", "answer": "Because."}).status == "scored"
    assert "<output>\nBecause." in endpoint.requests[0]["messages"][1]["content"]


def test_an_assertion_takes_a_label(make_judge, endpoint):
    endpoint.replies("Rude.\nScore: fail")
    verdict = make_judge(scale="pass/fail").score({"output": "No."})
    assert_scores(verdict, quality="fail")
    with pytest.raises(AssertionError, match="quality is fail, not pass"):
        assert_scores(verdict, quality="pass")
