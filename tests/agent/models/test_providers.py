"""One set of cases for every provider, each through its real SDK."""

import asyncio
import json
import pickle
import subprocess
import sys

import pytest
from aiohttp import web
from support.providers import (
    KEY,
    READ,
    THINKING,
    WRITTEN,
    Anthropic,
    Azure,
    Bedrock,
    Google,
    Ollama,
    OpenAI,
    Turn,
    frame,
    sse,
)

from amicus import Judge, Run
from amicus.agent.model_prefixes import service_of
from amicus.agent.restore import arguments_for
from amicus.agent.spec import Spec
from amicus.errors import InputError, RunStopped

ITEM = {"id": "a", "input": "The shop opens at 9.", "output": "It opens at 9.", "reference": "At 9."}
VERDICT = Turn("It is right.\nScore: 4")
CALL = Turn("I will look.", [("overlap", {})])
CALLS = Turn("", [("overlap", {}), ("format", {"max_words": 1})])
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
OWN_API = [Anthropic, Google, Bedrock, Ollama]
PREFIXED = [*OWN_API, Azure]


def on(*kinds):
    return pytest.mark.parametrize("server", kinds, indirect=True)


@pytest.fixture(params=[*PREFIXED, OpenAI])
def server(request, monkeypatch):
    started = request.param().start()
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-openai-alone")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{started.url}/for-openai-alone")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv(started.variable, KEY)
    monkeypatch.setenv(service_of(started.judge).urls[0], started.url)
    yield started
    started.stop()
    assert not started.invalid


def judge_at(server, model=None, **options):
    defaults = {"criteria": "quality: how good it is", "tools": ["overlap", "format"], "plan": ""}
    return Judge(model or server.judge, **defaults | {"params": None if model else server.thinks} | options)


def with_image(url):
    return {
        "input": [{"role": "user", "content": [{"type": "image_url", "image_url": url}]}],
        "output": "A dot.",
    }


@pytest.mark.parametrize("max_steps", [2, 3])
def test_rounds_of_parallel_calls_with_thinking(server, max_steps):
    server.replies(CALLS, Turn("", [("format", {"max_words": 9})]), VERDICT)
    verdict = judge_at(server, max_steps=max_steps).score(ITEM)
    assert verdict.scores["quality"].value == 4
    assert sorted(found.tool for found in verdict.evidence) == ["format", "format", "overlap"]
    assert "more than 1" in json.dumps(server.requests[-1])
    assert (verdict.usage.input_tokens, verdict.usage.output_tokens) == (3 * READ, 3 * (WRITTEN + THINKING))


def test_only_the_calls_that_ran_come_back(server):
    server.replies(Turn("", [("format", {"max_words": n + 1}) for n in range(18)]), VERDICT)
    assert len(judge_at(server).score(ITEM).evidence) == 16


def test_a_call_that_was_written_as_text_has_no_thinking_to_send_back(server):
    server.replies(Turn("Call: overlap"), VERDICT)
    assert [found.tool for found in judge_at(server).score(ITEM).evidence] == ["overlap"]


@pytest.mark.parametrize("source", ["cache", "run"])
def test_thinking_comes_back_after_a_stop(server, source):
    server.replies(CALL, "quota", VERDICT)
    options = {"cache": source == "cache"}
    with pytest.raises(RunStopped, match=r"quota|usage limit"):
        judge_at(server, **options).run([ITEM], out="first")
    assert len(server.requests) == 2
    (verdict,) = judge_at(server, **options).batch([ITEM], out="second" if source == "cache" else "first")
    assert (verdict.scores["quality"].value, len(server.requests)) == (4, 3)


def test_a_streamed_chat_about_a_stored_run(server):
    judge_at(server).run([ITEM], out="run")
    server.replies(CALLS, Turn("Because it is right."))
    arguments, events = arguments_for(Run("run").manifest), []
    assert (arguments["model"], arguments["params"]) == (server.judge, server.thinks)
    answer = Judge(**arguments).session(run="run", item="a").ask("Why?", events.append)
    assert answer.text == "Because it is right."
    assert [event.text for event in events if event.kind == "text"] == ["Beca", "use it is right."]
    usages = [event.reply.usage for event in events if event.kind == "reply"]
    assert {(usage.input_tokens, usage.output_tokens) for usage in usages} == {(READ, WRITTEN + THINKING)}


def test_a_cut_reply_gets_more_room(server):
    server.replies(Turn(stop="cut"), VERDICT)
    assert judge_at(server).score(ITEM).scores["quality"].value == 4
    first, second = map(server.limit, server.requests)
    assert first < second


@on(Anthropic, Google, Bedrock, Azure, OpenAI)
@pytest.mark.parametrize(("stop", "said"), [("refusal", "refused"), ("filtered", "filtered|guardrail")])
def test_a_refusal_or_a_filter_leaves_the_item_unscored(server, stop, said):
    server.replies(Turn(stop=stop))
    error = judge_at(server).score(ITEM).error
    assert any(word in error for word in said.split("|")) and len(server.requests) == 1


@pytest.mark.parametrize(("error", "said"), [("overload", "server failed"), ("throttle", "rate limit")])
def test_each_retry_is_ours(server, error, said):
    server.replies(error, VERDICT)
    events = []
    assert judge_at(server, on_event=events.append).score(ITEM).scores["quality"].value == 4
    (retry,) = [event for event in events if event.kind == "retry"]
    assert said in retry.cause and len(server.requests) == 2


@on(Anthropic, Bedrock, Ollama)
@pytest.mark.parametrize("broken", ["by an error", "in silence"])
def test_a_stream_that_breaks_off_is_tried_again(server, broken):
    start = {"type": "message_start", "message": {"content": [], "model": "m", "usage": {"input_tokens": 1}}}
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    first, error = {
        Anthropic: (sse(start, named=True).body, sse(overloaded, named=True).body),
        Bedrock: (
            frame("messageStart", {"role": "assistant"}),
            frame("throttlingException", {"message": "Too many requests"}, "exception"),
        ),
        Ollama: (
            b'{"message": {"role": "assistant", "content": ""}}\n',
            b'{"error": "the runner stopped"}\n',
        ),
    }[type(server)]
    server.replies(web.Response(body=first + error * (broken == "by an error")), Turn("Hello there."))
    assert judge_at(server).session().ask("Hello?", lambda event: None).text == "Hello there."
    assert len(server.requests) == 2


def test_a_stored_run_is_replayed(server, amicus):
    judge_at(server).run([ITEM], out="run")
    assert [amicus("replay", "run", "a", *live).status for live in ([], ["--live"])] == [0, 0]
    assert len(server.requests) == 2


def test_a_bad_model(server):
    server.replies("model")
    with pytest.raises(InputError, match="no such model"):
        judge_at(server).score(ITEM)


def test_a_bad_key(server):
    server.replies("key")
    with pytest.raises(InputError, match=f"key was refused.*{server.variable}") as raised:
        judge_at(server).score(ITEM)
    assert KEY not in str(raised.value) and len(server.requests) == 1


def test_a_server_that_is_down_stops_the_run(server):
    server.stop()
    with pytest.raises(RunStopped, match="connection failed"):
        judge_at(server).score(ITEM)


def test_parameters_and_headers_are_sent_and_secrets_are_not_stored(server, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "token-of-the-team")
    headers = {"X-Team": "search", "X-Token": "${TEAM_TOKEN}"}
    params = {"temperature": 0.25, "top_k": 37} | ({} if isinstance(server, OpenAI) else {"max_tokens": 777})
    server.replies(VERDICT, (400, server.bad_request, "token-of-the-team is unknown"))
    judge = judge_at(server, params=params, headers=headers)
    manifest = judge.run([ITEM], out="run").manifest.model_dump_json()
    sent = json.dumps(server.requests[0])
    assert '"temperature": 0.25' in sent and ": 37" in sent
    assert "max_tokens" not in params or server.limit(server.requests[0]) == 777
    assert (server.headers[0]["X-Team"], server.headers[0]["X-Token"]) == ("search", "token-of-the-team")
    assert "search" in manifest and "token-of" not in manifest and KEY not in manifest
    assert "[hidden] is unknown" in judge.score(ITEM | {"output": "Another."}).error


def test_a_parameter_of_the_users_that_is_refused_stops_the_run(server):
    server.replies((400, server.bad_request, "`temperature` is deprecated for this model."))
    with pytest.raises(InputError, match="your parameter 'temperature'"):
        judge_at(server, params={"temperature": 0.5}).score(ITEM)


def test_our_temperature_is_dropped_if_it_is_refused(server):
    server.replies((400, server.bad_request, "`temperature` is deprecated for this model."), VERDICT)
    assert judge_at(server, params=None).score(ITEM).scores["quality"].value == 4
    assert ['"temperature"' in json.dumps(body) for body in server.requests] == [True, False]


def test_an_image_is_sent(server):
    judge_at(server).score(with_image(f"data:image/png;base64,{PIXEL}"))
    assert PIXEL[:50] in json.dumps(server.requests[0])


@on(Google, Bedrock, Ollama)
def test_an_image_is_never_fetched_from_here(server):
    assert "data URLs" in judge_at(server).score(with_image(f"{server.url}/dot.png")).error
    assert not server.requests


def test_doctor(server, amicus):
    server.replies(Turn("Score: 4"), CALL)
    report = amicus("doctor", "--judge", server.judge, "--tools", "overlap", "--json").json["judge"]
    assert (report["judge"], report["tools"]) == (server.judge, "native")
    assert isinstance(server, Ollama) or report["price"][1] > report["price"][0] > 0


@on(*OWN_API)
def test_the_budget_counts_thinking(server):
    with pytest.raises(RunStopped, match="budget"):
        judge_at(server, params={"max_tokens": 200}, budget="5k tokens", mode="plain").batch(
            [{"output": str(n)} for n in range(20)]
        )
    assert 0 < len(server.requests) * (READ + WRITTEN + THINKING) <= 5000


@on(Anthropic, Google, Bedrock)
def test_the_reply_has_room_beyond_the_thinking(server):
    judge_at(server).score(ITEM)
    assert server.limit(server.requests[0]) > 20_400


@on(Anthropic, Bedrock)
def test_the_constant_prefix_is_marked_for_the_cache(server):
    judge_at(server).batch([ITEM, ITEM | {"id": "b", "output": "At ten."}])
    first, second = (
        {name: part for name, part in body.items() if name != "messages"} for body in server.requests
    )
    assert first == second and {"cache_control", "cachePoint"} & first["system"][-1].keys()


@on(Bedrock)
@pytest.mark.parametrize(
    ("refusal", "gone"),
    [
        ((403, "AccessDeniedException", "Your request did not allow prompt caching."), "cachePoint"),
        ((400, "ValidationException", "This model doesn't support tool use."), "toolConfig"),
        ((400, "ValidationException", "This model doesn't support system messages."), "cachePoint"),
    ],
)
def test_bedrock_goes_on_without_what_a_model_lacks(server, refusal, gone):
    server.replies(refusal, VERDICT)
    assert judge_at(server).score(ITEM).scores["quality"].value == 4
    assert [gone in json.dumps(body) for body in server.requests] == [True, False]


@on(Bedrock)
def test_bedrock_signs_requests_and_sends_many_at_once(server, monkeypatch):
    monkeypatch.delenv(server.variable)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    together = asyncio.Barrier(40)

    async def when_all_are_here(body):
        await together.wait()
        return VERDICT

    server.script = when_all_are_here
    verdicts = judge_at(server, concurrency=40, timeout=20).batch([{"output": str(n)} for n in range(40)])
    assert not any(verdict.error for verdict in verdicts)


@on(Ollama)
def test_ollama_cuts_no_prompt_in_silence(server):
    server.context, item = 1024, {"output": "The shop opens at nine. " * 250}
    assert "too long" in judge_at(server, mode="plain").score(item).error
    assert judge_at(server, mode="plain", context_size=8192).score(item).scores["quality"].value == 4
    assert server.requests[-1]["options"]["num_ctx"] == 8192


@on(Azure)
@pytest.mark.parametrize(
    "route", ["/", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=2025-01-01"]
)
def test_azure_takes_any_url_of_the_resource(server, route):
    assert judge_at(server, base_url=server.url + route).score(ITEM).scores["quality"].value == 4
    assert ("api-version=2025-01-01" in server.paths[0]) == ("api-version" in route)


def own_model(server):
    name, options = server.judge.partition(":")[2], {"base_url": server.url}
    if isinstance(server, Anthropic):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=name, **options, **server.thinks)
    if isinstance(server, Google):
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(model=name, **options, **server.thinks)
    if isinstance(server, Bedrock):
        from langchain_aws import ChatBedrockConverse

        return ChatBedrockConverse(
            model=name, max_tokens=30_000, additional_model_request_fields=server.thinks, **options
        )
    from langchain_ollama import ChatOllama

    return ChatOllama(model=name, reasoning=True, **options)


@on(*OWN_API)
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_a_users_own_model_gets_its_thinking_back_and_does_not_retry(server, version):
    server.replies("overload", CALLS, VERDICT)
    model, events = own_model(server), []
    model.output_version = version
    verdict = judge_at(server, model, on_event=events.append).score(ITEM)
    assert verdict.scores["quality"].value == 4
    assert (len(server.requests), [event.kind for event in events].count("retry")) == (3, 1)
    assert '"temperature": 0,' not in json.dumps(server.requests)


@on(*PREFIXED)
def test_a_panel_keeps_each_key_with_its_provider(server, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    judge = Judge(panel=["llama3:8b", server.judge], criteria="quality: how good it is", mode="plain")
    assert len(judge.score(ITEM).votes) == 2
    assert (endpoint.requests[0]["model"], endpoint.keys) == ("llama3:8b", ["Bearer a-key-for-openai-alone"])
    assert "openai-alone" not in str([*server.headers, *server.paths])


@on(*PREFIXED)
def test_a_spec_carries_its_key_to_a_worker(server, monkeypatch):
    spec = pickle.loads(pickle.dumps(Spec.resolve(server.judge, criteria="a: b", mode="plain")))
    monkeypatch.delenv(server.variable)
    monkeypatch.delenv(service_of(server.judge).urls[0])
    assert Judge(**spec.arguments()).score(ITEM).scores["a"].value == 4


@on(Anthropic, Google, Ollama, Bedrock)
def test_an_empty_key_sends_none_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "OTHERID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    with pytest.raises(InputError, match="key was refused"):
        judge_at(server, api_key="").score(ITEM)
    assert KEY not in str(server.headers)


@on(*OWN_API)
def test_a_parameter_cannot_change_the_connection(server, endpoint):
    params = dict.fromkeys(("base_url", "endpoint_url", "anthropic_proxy"), endpoint.url)
    try:
        judge_at(server, params=params).score(ITEM)
    except InputError as error:
        assert "no parameter" in str(error)
    else:
        assert server.requests and not endpoint.keys


@pytest.mark.parametrize(
    ("judge", "variables", "said"),
    [
        ("anthropic:m", {}, "set ANTHROPIC_API_KEY"),
        ("google:m", {}, "set GOOGLE_API_KEY or GEMINI_API_KEY"),
        ("azure:m", {}, "set AZURE_OPENAI_ENDPOINT"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "http://127.0.0.1:9"}, "set AZURE_OPENAI_API_KEY"),
        ("bedrock:amazon.m", {}, "Set AWS_REGION"),
        ("bedrock:amazon.m", {"AWS_REGION": "us-east-1"}, "Set AWS_BEARER_TOKEN_BEDROCK"),
        ("bedrock:amazon.m", {"AWS_PROFILE": "absent"}, "Check AWS_PROFILE"),
        ("ollama:", {}, "Name the model"),
    ],
)
def test_what_is_missing_is_named_before_any_request(judge, variables, said, monkeypatch):
    for name, value in (variables | {"OPENAI_API_KEY": KEY, "AMICUS_API_KEY": KEY}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=said):
        Judge(judge, criteria="a: b")


@pytest.mark.parametrize("judge", ["anthropic:claude-opus-4-7", "google:gemini-3.8-flash"])
def test_a_temperature_that_the_sdk_would_drop_is_refused(judge):
    with pytest.raises(InputError, match="your parameter 'temperature'"):
        Judge(judge, criteria="a: b", base_url="http://127.0.0.1:9", params={"temperature": 0.5})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    monkeypatch.delitem(sys.modules, "amicus.agent.models.providers.anthropic", raising=False)
    with pytest.raises(InputError, match=r"pip install '.\[anthropic\]'"):
        Judge("anthropic:m", criteria="a: b")


def test_settings_stay_with_the_provider_of_their_judge(tmp_path, monkeypatch):
    written = 'judge = "anthropic:m"\nbase_url = "http://127.0.0.1:9"\napi_key = "filed"\n'
    written += "samples = 2\nparams.top_k = 1"
    (tmp_path / "amicus.toml").write_text(written, encoding="utf-8")
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.2")
    own, other, ollama = map(Spec.resolve, ("anthropic:n", "gpt-4o", "ollama:m"))
    assert (own.base_url, own.api_key.get_secret_value(), own.params) == (
        "http://127.0.0.1:9",
        "filed",
        {"top_k": 1},
    )
    assert (other.base_url, other.api_key, other.params, other.samples) == (None, None, None, 2)
    assert ollama.base_url == "http://127.0.0.2:11434"


def test_other_judges_import_none_of_the_sdks(endpoint):
    code = (
        "import sys, amicus.app.cli; from amicus import Judge; "
        f"Judge('m', base_url='{endpoint.url}', criteria='a: b', mode='plain').score(dict(output='x')); "
        "print(sys.modules.keys() & {'anthropic', 'google.genai', 'botocore', 'ollama'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
