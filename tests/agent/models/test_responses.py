"""OpenAI's Responses API, by name and through a user's own ChatOpenAI."""

import json
import math
from pathlib import Path

import pytest
from langchain_openai import ChatOpenAI
from support.endpoint import fail
from support.responses_server import THOUGHT, ResponsesServer, function_call, message, response

from amicus import InputError
from amicus.agent.models.connect import connect
from amicus.agent.spec import Spec

ITEM = {"input": "The cat sat.", "output": "The cat."}


def consults(body):
    if body["input"][-1].get("type") == "function_call_output":
        return response(THOUGHT | {"id": "rs_2"}, message("Fine.\nScore: 4"))
    return response(THOUGHT, message("Let me look."), function_call("overlap"), function_call("overlap", 2))


@pytest.fixture
def endpoint():
    server = ResponsesServer().start()
    server.script = consults
    yield server
    server.stop()
    assert not server.flaws


@pytest.fixture(params=["name", "ChatOpenAI"])
def judge(request, make_judge, endpoint):
    own = ChatOpenAI(model="m", base_url=endpoint.url, api_key="key", use_responses_api=True)
    model = {"model": "responses:m"} if request.param == "name" else {"model": own, "base_url": None}
    return lambda **options: make_judge(**model, **options)


@pytest.mark.parametrize("batch_api", [False, True])
def test_a_round_of_tools_with_its_reasoning(judge, endpoint, batch_api):
    (verdict,) = judge(batch_api=batch_api, params={"reasoning_effort": "low"}).batch([ITEM])
    assert (verdict.scores["quality"].value, len(verdict.evidence)) == (4, 1)
    sent = len(endpoint.requests)
    assert (sent, verdict.usage.input_tokens, verdict.usage.output_tokens) == (
        2 + batch_api,
        300 * sent,
        110 * sent,
    )
    last = endpoint.requests[-1]
    assert [item.get("id") for item in last["input"][2:6]] == ["rs_1", "msg_1", "fc_1", "fc_2"]
    assert (last["model"], last["store"], last["reasoning"]) == ("m", False, {"effort": "low"})
    assert "reasoning.encrypted_content" in last["include"] and last["max_output_tokens"] > 4096
    assert [job[0]["url"] for job in endpoint.jobs] == ["/v1/responses"] * 2 * batch_api


def test_a_stream(judge, endpoint):
    events = []
    verdict = judge().session().ask("Source: The cat sat.\nAnswer: A dog sat.", events.append).verdict
    assert (verdict.scores["quality"].value, len(verdict.evidence)) == (4, 1)
    assert [event.text for event in events if event.kind == "text"] == list("Let me look.Fine.\nScore: 4")
    assert endpoint.requests[-1]["stream"] and THOUGHT in endpoint.requests[-1]["input"]


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (response(message("No.", "refusal")), "refused: No.", 1),
        (response(cut="content_filter"), "filtered", 1),
        (response(THOUGHT, cut="max_output_tokens"), "length limit", 2),
    ],
)
def test_a_reply_without_a_verdict(judge, endpoint, reply, cause, requests):
    endpoint.replies(reply)
    assert cause in judge().score(ITEM).error and len(endpoint.requests) == requests


def test_a_failed_response_is_retried(judge, endpoint):
    failed = response(status="failed", error={"code": "server_error", "message": "Oops."})
    endpoint.replies(failed, response(message("Score: 4")))
    assert judge().score(ITEM).status == "scored"


def test_logprobs_and_images(make_judge, endpoint):
    others = [{"token": token, "logprob": math.log(0.5)} for token in (" 4", " 5")]
    tokens = [{"token": "Score:", "logprob": 0}, others[0] | {"top_logprobs": others}]
    endpoint.replies(response(message("Score: 4", logprobs=tokens)))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    verdict = make_judge(model="responses:m").score(ITEM | {"input": [{"role": "user", "content": [image]}]})
    assert verdict.scores["quality"].value == 4.5 and "input_image" in json.dumps(endpoint.requests)


def test_what_a_model_does_not_take_is_dropped(judge, endpoint):
    def script(body):
        if "reasoning.encrypted_content" in body.get("include", ()):
            return fail(400, "Encrypted content is not supported with this model.", param="include")
        return fail(400, "logprobs are not supported") if "include" in body else response(message("Score: 4"))

    endpoint.script = script
    assert judge().score(ITEM).status == "scored" and "top_logprobs" not in endpoint.requests[-1]


def test_the_name_is_stored_whole_and_priced_bare(amicus, endpoint, write_items):
    flags = [
        "--judge",
        "responses:gpt-5",
        "--base-url",
        endpoint.url,
        "--criterion",
        "q: good",
        "--out",
        "run",
    ]
    endpoint.replies(response(message("Score: 4")))
    assert amicus("score", write_items([ITEM]), *flags).status == 0
    assert json.loads(Path("run/manifest.json").read_text("utf-8"))["judge"]["model"] == "responses:gpt-5"
    specs = [Spec.resolve(name, base_url=endpoint.url) for name in ("responses:gpt-5", "gpt-5")]
    prefixed, bare = (connect(spec).pricing.price for spec in specs)
    assert bare and prefixed == bare
    with pytest.raises(InputError, match="Name a model"):
        connect(Spec.resolve("responses:", base_url=endpoint.url))
