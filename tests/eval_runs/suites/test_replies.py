"""Which replies of an HTTP target are answers, and what a stream spells out."""

import json

import httpx2
import pytest

from amicus.eval_runs.suites.schema import Target
from amicus.eval_runs.suites.targets.base import AppFailure
from amicus.eval_runs.suites.targets.endpoint import EndpointApp

JSON, SSE, LINES, HTML = "application/json", "text/event-stream", "application/x-ndjson", "text/html"


def read(body, kind=JSON, **paths):
    target = Target.model_validate({"http": {"url": "http://localhost/", **paths}})
    text = body if isinstance(body, str) else json.dumps(body)
    return EndpointApp(target, target.http, [])._read(
        httpx2.Response(200, headers={"content-type": kind}, text=text)
    )


def sse(*events):
    return "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)


def lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events)


def chunk(text=None, finish=None, **delta):
    return {"choices": [{"index": 0, "delta": {"content": text, **delta}, "finish_reason": finish}]}


def block(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def completion(finish):
    return {"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": finish}]}


ANTHROPIC = [
    {"type": "message_start"},
    block(thinking="Hm."),
    block(text="Hi"),
    {"type": "ping"},
    block(text=" 42"),
]


def test_a_data_stream_of_the_ai_sdk_is_read():
    body = 'f:{"messageId":"m"}\n0:"We "\n0:"open."\nd:{"finishReason":"stop"}\n'
    assert read(body, "text/plain") == {"output": "We open."}


@pytest.mark.parametrize("kind", [JSON, "text/plain"])
@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "overloaded"}},
        {"output": None, "error": "no"},
        {"output": "", "error": "no"},
        {"output": "Sorry.", "Error": True},
        {"data": None, "errors": [{"message": "no"}]},
        {"data": {"ask": None}, "errors": [{"message": "no"}]},
        {"errors": ["no"]},
        {"success": False, "result": "Try later."},
        {"ok": False},
        {"status": "error", "reply": "Try later."},
        {"status": "failed", "output": "Try later."},
        {"statusCode": 500, "body": "no"},
        {"statusCode": 200, "body": '{"error": "no"}'},
        {"errorMessage": "no", "errorType": "KeyError"},
        {"errcode": 40001, "errmsg": "no"},
        {"result": {"error": "no"}},
        [{"error": {"code": 429}}],
        {"detail": "Not authenticated"},
        {"message": "Please sign in", "login": "/login"},
        {"code": 50001, "msg": "no", "data": None},
        {"type": "about:blank", "title": "Forbidden", "status": 403},
        {"answer": None, "took": 3},
        {"status": "queued", "id": "7"},
        {},
        "null",
        "",
        completion("length"),
        completion("something new"),
    ],
)
def test_an_error_is_no_answer(body, kind):
    with pytest.raises(AppFailure):
        read(body, kind)


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ("<!DOCTYPE html><html>Sign in</html>", "text/plain", "web page"),
        ("<div><form><input type=password></form></div>", HTML, "web page"),
        ("<form><input type=password></form>", "text/plain", "web page"),
        ("Traceback (most recent call last):\nKeyError: 1", "text/plain", "traceback"),
        ('0:"We "\n3:"no"\n', "text/plain", "an error"),
        ('0:"We "\nd:{"finishReason":"length"}\n', "text/plain", "ended early"),
        ("<Error>no</Error>", "application/xml", "neither text nor JSON"),
        ('{"answer": "Hi', JSON, "not whole"),
        (sse(chunk("Hi")), SSE, "cut short"),
        (sse(chunk("Hi"), chunk(finish="length"), "[DONE]"), SSE, "ended early"),
        (sse(chunk("Hi"), {"error": {"message": "no"}}, "[DONE]"), SSE, "an error"),
        (sse(*ANTHROPIC), SSE, "cut short"),
        (
            sse(*ANTHROPIC, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
            SSE,
            "ended early",
        ),
        (sse("Hi") + "event: error\ndata: no\n\n", SSE, "an error"),
        (sse({"token": "Hi"}) + 'data: {"tok', SSE, "cut short"),
        (
            sse({"type": "response.output_text.delta", "delta": "Hi"}, {"type": "response.failed"}),
            SSE,
            "an error",
        ),
        (sse({"odd": "Hi"}), SSE, "name its path"),
        (": ping\n\n", SSE, "no text"),
        (lines({"response": "Hi", "done": False}), LINES, "cut short"),
    ],
)
def test_a_page_or_a_broken_stream_is_no_answer(body, kind, cause):
    with pytest.raises(AppFailure, match=cause):
        read(body, kind)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({"answer": "Hi", "error": None, "errors": [], "success": True, "status": 200}, JSON),
        ({"label": "spam", "reason": "It sells."}, JSON),
        ({"valid": False, "errors": ["too long"]}, JSON),
        ({"order": 7, "status": "failed", "error_rate": 0.5}, JSON),
        ({"data": {"ask": "Hi"}}, JSON),
        (completion("stop"), JSON),
        ([{"name": "a"}, {"name": "b", "error": "no"}], JSON),
        ("Error 404 means that the page is gone.", HTML),
        ("<b>Use</b> a <p> tag.", HTML),
        ("data: the plural of datum", "text/plain"),
        ('{"a": 1} is an object.\nSo is {}.', "text/plain"),
    ],
)
def test_an_answer_is_kept_as_it_is(body, kind):
    assert read(body, kind) == {"output": body}


@pytest.mark.parametrize("is_labelled", [True, False])
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (sse(chunk(role="assistant"), chunk("Hi"), chunk(" 42"), chunk(finish="stop"), {"choices": []}), SSE),
        (": open\n\n" + sse(chunk("Hi"), chunk(" 42"), "[DONE]").replace("\n", "\r\n"), SSE),
        (sse(*ANTHROPIC, {"type": "message_stop"}), SSE),
        (sse({"type": "response.output_text.delta", "delta": "Hi 42"}, {"type": "response.completed"}), SSE),
        (sse({"candidates": [{"content": {"parts": [{"text": "Hi 42"}]}, "finishReason": "STOP"}]}), SSE),
        (sse("Hi", " ", "42") + "event: done\ndata: bye\n\n", SSE),
        (sse('"Hi"', '" 42"'), SSE),
        (
            sse(
                {"type": "status", "text": "Looking."}, {"token": "Hi"}, {"token": " 42"}, {"answer": "Hi 42"}
            ),
            SSE,
        ),
        (sse({"text": "H"}, {"text": "Hi"}, {"text": "Hi 42"}), SSE),
        (
            lines(
                {"message": {"content": "Hi"}, "done": False}, {"message": {"content": " 42"}, "done": True}
            ),
            LINES,
        ),
    ],
)
def test_a_stream_is_read_whatever_its_content_type(body, kind, is_labelled):
    assert read(body, kind if is_labelled else "text/plain") == {"output": "Hi 42"}


def test_paths_apply_to_each_event():
    body = sse({"found": ["c"]}, {"d": {"t": "Hi"}}, {"d": {"t": " 42"}}, {"usd": 0.5})
    found = read(body, SSE, output="d.t", context="found", cost="usd")
    assert found == {"output": "Hi 42", "context": ["c"], "cost": 0.5}


def test_a_streamed_tool_call_is_put_together():
    first = {"index": 0, "id": "c", "function": {"name": "find", "arguments": '{"q"'}}
    rest = {"index": 0, "function": {"arguments": ": 1}"}}
    (message,) = read(sse(chunk(tool_calls=[first]), chunk(tool_calls=[rest]), "[DONE]"), SSE)["output"]
    assert message["tool_calls"] == [{"id": "c", "name": "find", "arguments": '{"q": 1}'}]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"reply": {"text": "", "error": "no"}}, "reply.text"),
        ({"text": "Sorry.", "success": False}, "text"),
        ({"data": {"ask": ""}, "errors": ["no"]}, "data.ask"),
        ({"reply": {"error": "no"}}, "reply"),
        (completion("length"), "choices.0.message.content"),
    ],
)
def test_a_path_does_not_hide_an_error(body, path):
    with pytest.raises(AppFailure):
        read(body, output=path)


def test_a_path_names_an_answer_that_looks_like_none():
    assert read({"message": "Hi"}, output="message") == {"output": "Hi"}
    assert read({"error": "a typo"}, output="error") == {"output": "a typo"}
    assert read("<html></html>", HTML, output=".") == {"output": "<html></html>"}
