"""Requests go through `ChatOpenAI`, and nothing that it would drop or reroute is lost."""

import asyncio

import httpx
import httpx2
import openai
import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from support.endpoint import call, fail, say
from support.providers import KEY, Azure, sse

from amicus import InputError, RunStopped


def test_each_request_has_the_query_and_the_headers(make_judge, endpoint):
    options = {
        "base_url": f"{endpoint.url}?api-version=1",
        "api_key": "a-long-key",
        "headers": {"X-Team": "a"},
    }
    judge, seen = make_judge(mode="plain", **options), []
    for text in ("Short.", "Zürich, 東京 and a longer text."):
        assert judge.score({"output": text}).status == "scored"
        headers = {name.lower(): value for name, value in endpoint.request.headers.items()}
        seen.append((str(endpoint.request.url), headers | {"content-length": None}))
    assert seen[0][0].endswith("?api-version=1") and seen[0][1]["x-team"] == "a"
    assert seen[0] == seen[1] and "東京" in str(endpoint.requests[1])


def test_faults_after_a_reply(make_judge, endpoint):
    endpoint.replies("Score: 4", fail(500), "Score: 2", fail(401, "a-long-key is wrong"))
    judge = make_judge(mode="plain", api_key="a-long-key")
    assert [judge.score({"output": text}).scores["quality"].value for text in "ab"] == [4, 2]
    with pytest.raises(InputError, match=r"\[hidden\] is wrong"):
        judge.score({"output": "c"})
    endpoint.stop()
    with pytest.raises(RunStopped, match="the connection failed"):
        judge.score({"output": "d"})


@pytest.fixture(params=["name", "ChatOpenAI"])
def judge(request, make_judge, endpoint):
    own = {"model": ChatOpenAI(model="m", base_url=endpoint.url, api_key="key"), "base_url": None}
    return make_judge(**own if request.param == "ChatOpenAI" else {})


def stream(*deltas, finish):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": finish}]
    usages = ({"prompt_tokens": 50, "completion_tokens": n + 1} for n in range(len(choices)))
    return sse(*({"choices": [c], "usage": usage} for c, usage in zip(choices, usages, strict=True)))


def test_streamed_thinking_and_signatures_go_back(judge, endpoint):
    signed = {"id": "c1", "function": {"name": "overlap", "arguments": "{}"}, "extra_content": {"sign": "s"}}
    thoughts = [{"reasoning_content": word, "reasoning_details": [{"text": word}]} for word in ("H", "m.")]
    endpoint.replies(
        stream(*thoughts, {"tool_calls": [signed]}, finish="tool_calls"),
        stream({"content": "Score: 4"}, finish="stop"),
    )
    events = []
    assert judge.session().ask("Source: The cat sat.\nAnswer: A dog sat.", events.append).verdict.evidence
    (turn,) = [message for message in endpoint.requests[-1]["messages"] if "tool_calls" in message]
    assert (turn["reasoning_content"], turn["tool_calls"][0]["extra_content"]) == ("Hm.", {"sign": "s"})
    assert turn["reasoning_details"] == [{"text": "H"}, {"text": "m."}]
    usages = [event.reply.usage for event in events if event.kind == "reply"]
    assert [(usage.input_tokens, usage.output_tokens) for usage in usages[-2:]] == [(50, 4), (50, 2)]


@pytest.mark.parametrize("arguments", ["[1]", '{"a": ', "7"])
def test_arguments_that_are_no_object_get_an_answer(judge, endpoint, arguments):
    endpoint.replies(call(("overlap", arguments)), "Score: 4")
    assert judge.score({"input": "The cat sat.", "output": "The cat."}).status == "scored"
    assert [message["role"] for message in endpoint.requests[1]["messages"]][2:4] == ["assistant", "tool"]


def test_a_second_event_loop(make_judge):
    judge = make_judge(mode="plain")
    assert [asyncio.run(judge.ascore({"output": text})).status for text in "ab"] == ["scored"] * 2


def test_langchains_global_settings_do_not_reach_a_named_judge(make_judge, endpoint, monkeypatch):
    monkeypatch.setattr("langchain_core.globals._llm_cache", InMemoryCache())
    for name in ("OPENAI_API_BASE", "OPENAI_PROXY", "LANGSMITH_GATEWAY"):
        monkeypatch.setenv(name, f"{endpoint.url}/elsewhere")
    monkeypatch.setenv("LC_OUTPUT_VERSION", "responses/v1")
    endpoint.replies("Score: 2", "Score: 4")
    assert make_judge(mode="plain", samples=2).score({"output": "a"}).scores["quality"].value == 3


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_users_http_client_and_callbacks_stay_in_force(make_judge, endpoint, library):
    seen = []

    async def hook(request):
        seen.append(request.headers.get_list("authorization"))

    class Handler(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            seen.append(response.generations[0][0].text)

    client = library.AsyncClient(event_hooks={"request": [hook]})
    api = openai.AsyncOpenAI(base_url=endpoint.url, api_key="key", http_client=client)
    clients = {"root_async_client": api, "async_client": api.chat.completions}
    model = ChatOpenAI(model="m", api_key="key", callbacks=[Handler()], **clients)
    endpoint.replies(fail(500), say("Score: 4"), stream({"content": "Hello."}, finish="stop"))
    judge = make_judge(model=model, base_url=None, mode="plain")
    assert judge.score({"output": "a"}).status == "scored"
    assert judge.session().ask("Hello?", lambda event: None).text == "Hello."
    assert seen == [["Bearer key"], ["Bearer key"], "Score: 4", ["Bearer key"], "Hello."]


def test_a_users_own_azure_model(make_judge):
    server = Azure().start()
    deployment = server.judge.partition(":")[2]
    model = AzureChatOpenAI(
        azure_endpoint=server.url, azure_deployment=deployment, api_key=KEY, api_version="2025-01-01"
    )
    verdict = make_judge(model=model, base_url=None, mode="plain").score({"output": "a"})
    server.stop()
    assert (verdict.error, server.invalid) == (None, [])
    assert server.paths[0].endswith(f"/deployments/{deployment}/chat/completions?api-version=2025-01-01")
