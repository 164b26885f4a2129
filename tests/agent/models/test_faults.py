"""The provider and fault rows: what is retried, what costs one item, and what stops the run."""

import asyncio
import email.utils
import json
import socket
import time

import pytest
from aiohttp import web
from support.endpoint import fail, output_of, say

from amicus import InputError, RunStopped
from amicus.agent.models.faults import classify

ITEMS = [{"output": str(n)} for n in range(8)]


def gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]
    body = [{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}]
    return web.json_response(body, status=429)


@pytest.mark.parametrize(
    "fault",
    [
        fail(500),
        fail(529, "Overloaded"),
        fail(429, "Slow down", {"retry-after-ms": "10"}),
        fail(402, "Too much in flight", {"Retry-After": "0"}),
        gemini("GenerateRequestsPerMinute"),
        fail(200, "Upstream failed", code=502),
        web.Response(text="<html>Bad gateway</html>", content_type="text/html"),
        {"choices": []},
        {"choices": None},
        say("Score: 1", finish="error"),
    ],
)
def test_a_transient_fault_is_retried(make_judge, endpoint, fault):
    endpoint.replies(fault, "Score: 4")
    assert make_judge(mode="plain").score(ITEMS[0]).scores["quality"].value == 4


def test_a_dropped_connection_is_retried(make_judge, endpoint):
    endpoint.script = lambda body: "Score: 4" if endpoint.requests[1:] else endpoint.request.transport.abort()
    assert make_judge(mode="plain").score(ITEMS[0]).status == "scored"


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (fail(400, "This model's maximum context length is 10 tokens; lower max_tokens"), "too long", 1),
        (fail(400, type="exceed_context_size_error"), "too long", 1),
        (fail(400, code="content_filter"), "filtered", 1),
        (fail(403, "Your input was flagged by moderation"), "filtered", 1),
        (fail(429, "Request too large for the model"), "larger than the whole token limit", 1),
        (say("", finish="content_filter"), "filtered", 1),
        (say(None, refusal="I cannot grade this."), "refused", 1),
        (fail(500, "Poison"), "Poison", 6),
    ],
)
def test_a_fault_of_one_item_leaves_only_it_unscored(make_judge, endpoint, fault, cause, tries):
    endpoint.script = lambda body: fault if output_of(body) == "0" else "Score: 4"
    bad, *rest = make_judge(mode="plain").batch(ITEMS)
    assert cause in bad.error and all(verdict.status == "scored" for verdict in rest)
    assert len(endpoint.requests) == len(rest) + tries


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (fail(401, "Incorrect API key"), InputError, "key was refused"),
        (fail(404, code="model_not_found"), InputError, "no such model"),
        (fail(429, type="insufficient_quota"), RunStopped, "quota is spent"),
        (fail(429, code="project_spend_limit_exceeded"), RunStopped, "quota is spent"),
        (gemini("GenerateRequestsPerDayPerProject"), RunStopped, "daily quota"),
        (fail(402), RunStopped, "credit is spent"),
        (fail(429, headers={"Retry-After": "7200"}), RunStopped, "7,200 s"),
        (fail(503, "Down"), RunStopped, "Down"),
    ],
)
def test_a_fault_of_the_run_stops_it(make_judge, endpoint, fault, error, cause):
    endpoint.replies(fault)
    with pytest.raises(error, match=cause):
        make_judge(mode="plain", concurrency=2).batch(ITEMS * 100)
    assert len(endpoint.requests) < 50


def test_a_server_that_is_down_stops_the_run(make_judge):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RunStopped, match="connection failed"):
            make_judge(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1").batch(ITEMS)


def test_the_timeout_covers_a_reply_that_trickles(make_judge, endpoint):
    async def trickle(body):
        response = web.StreamResponse()
        await response.prepare(endpoint.request)
        for _ in range(500):
            await response.write(b" ")
            await asyncio.sleep(0.02)

    endpoint.script = trickle
    assert "timed out" in make_judge(mode="plain", timeout=0.2).score(ITEMS[0]).error


def test_retry_after_in_every_form():
    later = email.utils.formatdate(time.time() + 100, usegmt=True)
    assert classify(429, "", {"retry-after": later}).retry_after == pytest.approx(100, abs=30)
    assert classify(429, json.dumps({"error": "Please try again in 6m0s."}), {}).retry_after == 360


def test_langsmith_settings_send_nothing(score, endpoint, monkeypatch):
    """In a process of its own, since LangSmith reads its settings once."""
    import subprocess
    import sys

    with socket.create_server(("127.0.0.1", 0)) as spy:
        place = f"http://127.0.0.1:{spy.getsockname()[1]}"
        for name, value in {"TRACING": "true", "API_KEY": "key", "ENDPOINT": place, "GATEWAY": place}.items():
            monkeypatch.setenv(f"LANGSMITH_{name}", value)
        judge = f"amicus.Judge('m', base_url='{endpoint.url}', rubric='math')"
        code = f"import amicus; {judge}.score({{'output': 'x'}})"
        subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
        spy.setblocking(False)
        with pytest.raises(BlockingIOError):
            spy.accept()
    assert endpoint.plans and endpoint.requests


@pytest.mark.parametrize("before", [0, 580])
def test_no_part_of_a_quoted_key_is_shown(make_judge, endpoint, before):
    key = "sk-made-up-0123456789-0123456789-0123456789"
    endpoint.script = lambda body: fail(401, f"{'.' * before}{key} is wrong")
    with pytest.raises(InputError, match=r"\[hidden\]") as raised:
        make_judge(api_key=key, tools="none").score(ITEMS[0])
    assert "sk-made" not in str(raised.value)
