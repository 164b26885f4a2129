"""Each server here refuses what its provider refuses."""

import json
from itertools import pairwise
from typing import Literal

import pytest
from aiohttp import web
from pydantic import BaseModel
from support.endpoint import call, fail, has_results, output_of, say

from amicus import InputError, RunStopped
from amicus.agent.models.limits.learned_limits import LearnedLimits
from amicus.agent.models.provider import provider_at
from amicus.agent.toolbox import definition
from amicus.tools.argument_schemas import arguments_from, parameters_of
from amicus.tools.registry import find_tool

ITEMS = [{"input": "The cat sat.", "output": f"cat {n}"} for n in range(5)]


@pytest.fixture
def pose_as(monkeypatch):
    """The loopback server gets the row of this host."""
    return lambda host: monkeypatch.setattr(
        "amicus.agent.models.openai_adapter.provider_at", lambda url: provider_at(f"https://{host}/v1")
    )


def consults(body, **message):
    return "Score: 4" if has_results(body) else call("overlap", **message)


def all_consulted(verdicts):
    return all(verdict.status == "scored" and verdict.evidence for verdict in verdicts)


def turns(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def test_no_enum_has_an_empty_string():
    class Arguments(BaseModel):
        sides: list[Literal["", "left"]]

    written = arguments_from({"properties": {"enum": {"anyOf": [{"enum": ["", "left"]}]}}})
    for schema in map(parameters_of, (Arguments, written)):
        assert '"enum": [' not in json.dumps(schema) and r"One of: \"\", \"left\"." in json.dumps(schema)
    assert written(enum="")
    with pytest.raises(ValueError, match="not"):
        written(enum="right")
    assert all(definition(find_tool("nli"))["function"]["parameters"]["properties"]["against"]["enum"])


@pytest.mark.parametrize(
    ("finish", "cause"),
    [("content_filter: PROHIBITED_CONTENT", "PROHIBITED_CONTENT"), ("refusal", "declined")],
)
def test_a_blocked_reply_is_not_asked_for_again(make_judge, endpoint, finish, cause):
    endpoint.replies({"choices": [{"index": 0, "finish_reason": finish}]})
    assert cause in make_judge().score(ITEMS[0]).error and len(endpoint.requests) == 1


def test_with_reasoning_off_what_was_refused_is_asked_for_again(make_judge, endpoint):
    def gpt(body):
        if body.get("reasoning_effort") == "none":
            return consults(body)
        if name := next((name for name in ("temperature", "logprobs") if name in body), None):
            return fail(400, f"Unsupported parameter: '{name}'")
        return fail(400, "Function tools are not supported. Set reasoning_effort to 'none'.")

    endpoint.script = gpt
    assert all_consulted(make_judge().batch(ITEMS))
    assert {"temperature", "logprobs", "tools"} <= endpoint.requests[-1].keys()


@pytest.mark.parametrize("thought", [{"reasoning_content": "Hm."}, {}])
def test_deepseek_gets_reasoning_on_every_turn(make_judge, endpoint, thought):
    def deepseek(body):
        if "tools" in body and not all("reasoning_content" in turn for turn in turns(body)):
            return fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return [call("overlap", **thought), say("Good.", reasoning_content="So."), "Score: 4"][
            len(turns(body))
        ]

    endpoint.script = deepseek
    assert all_consulted([make_judge(params={"thinking": {"type": "enabled"}}).score(ITEMS[0])])
    last = endpoint.requests[-1]
    assert [turn["reasoning_content"] for turn in turns(last)] == [
        thought.get("reasoning_content", ""),
        "So.",
    ]
    assert "tools" in last and len(endpoint.requests) == 3 + (not thought)


@pytest.mark.parametrize("given", [{"thinking_blocks": [{"type": "thinking", "signature": "s"}]}, {}])
def test_claude_gets_its_thinking_back_or_the_call_as_text(make_judge, endpoint, given):
    def claude(body):
        if any("tool_calls" in turn and "thinking_blocks" not in turn for turn in turns(body)):
            return fail(400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        return consults(body, **given)

    endpoint.script = claude
    judge = make_judge(params={"thinking": {"type": "enabled", "budget_tokens": 2000}})
    assert all_consulted([judge.score(item) for item in ITEMS])
    assert all("tools" in body and body["max_tokens"] > 2000 for body in endpoint.requests)
    assert len(endpoint.requests) == 10 + (not given)


@pytest.mark.parametrize("is_known", [True, False])
def test_mistral_gets_no_user_message_after_a_result(make_judge, endpoint, pose_as, is_known):
    def mistral(body):
        if ("tool", "user") in pairwise(message["role"] for message in body["messages"]):
            return fail(400, "Unexpected role 'user' after role 'tool'")
        return consults(body)

    endpoint.script = mistral
    pose_as("api.mistral.ai" if is_known else "gateway.test")
    assert all_consulted([make_judge(max_steps=1).score(ITEMS[0])])
    last = endpoint.requests[-1]
    assert "tools" in last and "Score" in last["messages"][-1]["content"]
    assert len(endpoint.requests) == 2 + (not is_known)


@pytest.mark.parametrize(
    "error",
    [
        fail(400, "Failed to call a function.", code="tool_use_failed", failed_generation="temperature"),
        fail(400, "tool call validation failed"),
    ],
)
def test_an_error_about_tools_costs_only_that_request_its_functions(make_judge, endpoint, error):
    def script(body):
        if output_of(body) != "cat 0" or has_results(body):
            return consults(body)
        return error if "tools" in body else "Call: overlap"

    endpoint.script = script
    judge = make_judge()
    assert all_consulted([judge.score(item) for item in ITEMS])
    assert all({"tools", "temperature"} <= body.keys() for body in endpoint.requests[-8:])


def test_a_server_that_never_takes_tools_is_soon_spared_them(make_judge, endpoint):
    refusal = fail(400, '"auto" tool choice requires --enable-auto-tool-choice')
    endpoint.script = lambda body: refusal if "tools" in body else "Score: 4"
    judge = make_judge()
    assert {judge.score(item).status for item in ITEMS} == {"scored"}
    assert sum("tools" in body for body in endpoint.requests) == 3


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (fail(400, "You have reached your specified API usage limits."), RunStopped, "usage limit"),
        (
            fail(400, "Budget has been exceeded! Max budget: 5", type="budget_exceeded"),
            RunStopped,
            "budget is",
        ),
        (fail(429, "ExceededBudget: over budget"), RunStopped, "budget is spent"),
        (fail(403, "Key limit exceeded"), RunStopped, "usage limit"),
        (fail(400, "Invalid model: m", type="invalid_model"), InputError, "no such model"),
        (fail(400, "Model Not Exist"), InputError, "no such model"),
        (fail(404, "model: m", type="not_found_error"), InputError, "no such model"),
        (fail(404, "This model is only supported in v1/responses"), InputError, "'responses:'"),
        (
            fail(400, "Provider returned error", metadata={"raw": '{"error": {"message": "Bad API key"}}'}),
            InputError,
            "Provider returned error: Bad API key",
        ),
    ],
)
def test_an_error_of_the_run_is_known_and_has_no_note_of_langgraphs(
    make_judge, endpoint, fault, error, cause
):
    endpoint.replies(fault)
    with pytest.raises(error, match=cause) as raised:
        make_judge().score(ITEMS[0])
    assert len(endpoint.requests) == 1 and not getattr(raised.value, "__notes__", None)


def test_groqs_requests_a_day_are_not_taken_for_a_minutes(make_judge, endpoint, pose_as, monkeypatch):
    seen = []
    monkeypatch.setattr(LearnedLimits, "record_success", lambda self, headers: seen.append(headers))
    pose_as("api.groq.com")
    headers = {"x-ratelimit-limit-requests": "14400", "x-ratelimit-limit-tokens": "18000"}
    endpoint.replies(web.json_response(say("Score: 4", usage=(9, 9)), headers=headers))
    make_judge(mode="plain").score(ITEMS[0])
    assert seen == [{"x-ratelimit-limit-tokens": "18000"}]
