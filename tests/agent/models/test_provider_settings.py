"""Names, URLs and parameters as people write them, and errors as providers word them."""

import json
from pathlib import Path

import pytest
from aiohttp import web
from support.providers import KEY, Anthropic, Azure, Bedrock, Google, Ollama, Turn

from amicus import Judge, Run
from amicus.agent.model_prefixes import SERVICES
from amicus.agent.models.connect import connect
from amicus.agent.models.faults import FaultKind, classify
from amicus.agent.restore import arguments_for
from amicus.agent.spec import Spec
from amicus.errors import InputError, RunStopped

ITEM = {"id": "a", "output": "It opens at 9."}
PREFIXES = [service.prefix for service in SERVICES]
SECRET = "hush-hush-42"
NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def region(isolated, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")


@pytest.fixture
def server(request):
    started = getattr(request, "param", Anthropic)().start()
    yield started
    started.stop()
    assert not started.invalid


def judge_at(server, route="", **options):
    defaults = {"criteria": "a: b", "mode": "plain", "base_url": server.url + route, "api_key": KEY}
    return Judge(server.judge, **defaults | options)


@pytest.mark.parametrize("prefix", [*PREFIXES, "local", "responses", "chat"])
def test_chat_reaches_a_gateways_model_of_any_name(make_judge, endpoint, prefix):
    run = make_judge(model=f"chat:{prefix}:m", mode="plain").run([ITEM], out="run")
    assert Judge(**arguments_for(run.manifest)).score({"output": "Another."}).error is None
    assert [body["model"] for body in endpoint.requests] == [f"{prefix}:m"] * 2
    assert run.manifest.judge.model == f"chat:{prefix}:m"


@pytest.mark.parametrize("key", [KEY, None])
@pytest.mark.parametrize("prefix", PREFIXES)
def test_the_error_at_a_gateway_names_the_way_out(make_judge, prefix, key):
    with pytest.raises(InputError, match=f"write chat:{prefix}:amazon.m"):
        make_judge(model=f"{prefix}:amazon.m", mode="plain", api_key=key).score(ITEM)


def test_the_way_out_is_named_for_a_gateway_in_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{NOWHERE}/v1")
    with pytest.raises(InputError, match=r"ANTHROPIC_API_KEY.*chat:anthropic:m"):
        Judge("anthropic:m", criteria="a: b")


@pytest.mark.parametrize(("server", "route"), [(Anthropic, ""), (Azure, "/openai/v1")], indirect=["server"])
def test_a_providers_own_api_gets_no_such_advice(server, route):
    server.replies("model")
    with pytest.raises(InputError) as raised:
        judge_at(server, route).score(ITEM)
    assert "chat:" not in str(raised.value)


def test_a_run_from_before_the_prefixes_keeps_its_gateway(make_judge, endpoint):
    make_judge(model="chat:anthropic:m", mode="plain").run([ITEM], out="run")
    manifest = Path("run/manifest.json")
    manifest.write_text(manifest.read_text("utf-8").replace("chat:", ""), "utf-8")
    arguments = arguments_for(Run("run").manifest)
    assert (arguments["model"], arguments["base_url"]) == ("chat:anthropic:m", endpoint.url)


@pytest.mark.parametrize(
    ("server", "route"),
    [(Anthropic, "/v1/messages"), (Google, "/v1beta/openai/"), (Ollama, "/api"), (Ollama, "/api/chat")],
    indirect=["server"],
)
def test_a_url_may_have_its_route(server, route):
    assert judge_at(server, route).score(ITEM).scores["a"].value == 4


@pytest.mark.parametrize(
    ("server", "params", "sent", "unsent"),
    [
        (Anthropic, "temperature=None", "max_tokens", "temperature"),
        (Anthropic, {"temperature": "null"}, "max_tokens", "temperature"),
        (Anthropic, "extra_body.top_k=3", '"top_k": 3', "extra_body"),
        (Anthropic, "stop=END", '"stop_sequences": ["END"]', '"stop"'),
        (Azure, "max_tokens=3000", '"max_completion_tokens": 3000', '"max_tokens"'),
        (Azure, "extra_body.google.a=1", '"extra_body": {"google"', "null"),
        (Google, "thinkingBudget=1024", 'udget": 1024', "4696"),
        (Google, "generationConfig.thinkingConfig.thinkingBudget=9000", 'udget": 9000', "4696"),
        (Google, "generation_config.maxOutputTokens=900", '"maxOutputTokens": 900', "4696"),
        (
            Google,
            'safetySettings=[{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]',
            '"threshold": "BLOCK_NONE"',
            "null",
        ),
        (Bedrock, "maxTokens=900", '"inferenceConfig": {"maxTokens": 900', '{"maxTokens": 900}'),
        (
            Bedrock,
            {"additionalModelRequestFields": Bedrock.thinks},
            '"additionalModelRequestFields": {"thinking"',
            "temperature",
        ),
        (Ollama, "options.num_predict=9000", '"num_predict": 9000', "4696"),
        (Ollama, "options.temperature=0.5", '"temperature": 0.5', '"temperature": 0,'),
    ],
    indirect=["server"],
)
def test_a_parameter_arrives_however_it_is_spelled(server, params, sent, unsent):
    assert judge_at(server, params=params).score(ITEM).scores["a"].value == 4
    body = json.dumps(server.requests[0])
    assert sent in body and unsent not in body


def test_one_beta_is_sent_whole(server):
    judge_at(server, params="betas=long-context").score(ITEM)
    assert server.headers[0]["anthropic-beta"] == "long-context"


@pytest.mark.parametrize(
    ("kind", "params", "said"),
    [
        (Anthropic, "max_tokens=4k", "whole number"),
        (Anthropic, "metadata.user_id=${USER}", "only a header"),
        (Anthropic, "extra_headers.X-Team=search", "`headers`"),
        (Anthropic, "extra_body.model=other", "the request itself"),
        (Bedrock, "reasoning_effort=high", "does not take your parameter 'reasoning_effort'"),
        (Bedrock, "additional_model_request_fields=x", "takes fields"),
        (Ollama, "num_ctx=8k", "whole number"),
        (Ollama, "options=3", "takes fields"),
    ],
)
def test_a_parameter_that_cannot_work_is_refused_at_once(kind, params, said):
    with pytest.raises(InputError, match=said):
        Judge(kind.judge, criteria="a: b", base_url=NOWHERE, api_key=KEY, params=params)


@pytest.mark.parametrize(
    "given",
    [
        {"params": {"data_sources": [{"authentication": {"key": SECRET}}]}},
        {"params": {"credentials": [SECRET]}},
        {"headers": {"X-Config": json.dumps({"retries": 2, "api_key": SECRET})}},
        {"headers": {"Cookie": f"theme=dark; session={SECRET}; a=b"}},
        {"headers": {"X-Team": "search/${TEAM}"}},
    ],
)
def test_a_secret_inside_a_value_is_neither_stored_nor_quoted(server, given, monkeypatch):
    monkeypatch.setenv("TEAM", SECRET)
    server.replies((400, server.bad_request, f"{SECRET} is unknown"))
    (verdict,) = judge_at(server, **given).batch([ITEM], out="run")
    assert SECRET in str([server.requests, server.headers]) and "[hidden] is unknown" in verdict.error
    assert not any(SECRET.encode() in file.read_bytes() for file in Path("run").iterdir() if file.is_file())


def writing_to_the_cache(server, tokens, lifetime):
    text = "It is fine.\nScore: 4"
    if isinstance(server, Bedrock):
        usage = {"inputTokens": 0, "outputTokens": 1, "cacheWriteInputTokens": tokens, "totalTokens": tokens}
        message = {"role": "assistant", "content": [{"text": text}]}
        body = {"output": {"message": message}, "stopReason": "end_turn", "metrics": {"latencyMs": 1}}
    elif isinstance(server, Azure):
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cache_write_tokens": tokens}}
        body = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
    else:
        usage = {"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": tokens}
        usage |= {"cache_creation": {f"ephemeral_{lifetime}_input_tokens": tokens}} if lifetime else {}
        body = {"role": "assistant", "model": "m", "content": [{"type": "text", "text": text}]}
        body["stop_reason"] = "end_turn"
    return web.json_response(body | {"usage": usage})


@pytest.mark.parametrize(
    ("server", "lifetime", "rate"),
    [
        (Anthropic, "", 1.25),
        (Anthropic, "5m", 1.25),
        (Anthropic, "1h", 2),
        (Bedrock, "", 1.25),
        (Azure, "", 1.25),
    ],
    indirect=["server"],
)
def test_writes_to_the_cache_stay_within_the_budget(server, lifetime, rate):
    server.script = lambda body: writing_to_the_cache(server, 1000, lifetime)
    for _ in range(2):
        with pytest.raises(RunStopped, match="budget"):
            judge = judge_at(server, budget=0.0101, price=(1, 0))
            judge.run([{"output": str(n)} for n in range(20)], out="run")
        assert 7000 < len(server.requests) * 1000 * rate <= 10_100


@pytest.mark.parametrize(
    ("judge", "price"),
    [
        ("anthropic:claude-haiku-4-5", (1, 5)),
        ("google:models/gemini-2.5-flash", (0.3, 2.5)),
        ("bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", (3.3, 16.5)),
        ("azure:gpt-4o", (2.5, 10)),
        ("chat:gpt-4o", (2.5, 10)),
        ("ollama:qwen3:8b", (0, 0)),
    ],
)
def test_a_well_known_model_has_its_price(judge, price):
    spec = Spec.resolve(judge, base_url=NOWHERE, api_key=KEY)
    assert connect(spec).pricing.price == pytest.approx(price)


@pytest.mark.parametrize(
    ("status", "message", "kind", "said"),
    [
        (400, "Your credit balance is too low to access the Anthropic API.", FaultKind.SPENT, "quota"),
        (429, "Your prepayment credits are depleted.", FaultKind.SPENT, "quota"),
        (429, "Your project has exceeded its monthly spending cap.", FaultKind.SPENT, "quota"),
        (429, "Resource has been exhausted (e.g. check quota).", FaultKind.THROTTLED, "rate limit"),
        (429, "Too many tokens, please wait before trying again.", FaultKind.THROTTLED, "rate limit"),
        (400, "User location is not supported for the API use.", FaultKind.SETUP, "region"),
        (404, "This model version has reached the end of its life.", FaultKind.SETUP, "no such model"),
        (404, "Access denied. This Model is marked by provider as Legacy", FaultKind.SETUP, "no such model"),
        (404, "This model is no longer available to new users.", FaultKind.SETUP, "no such model"),
        (404, "Model use case details have not been submitted.", FaultKind.SETUP, "no access"),
        (400, "prompt is too long: 202609 tokens > 200000 maximum", FaultKind.ITEM, "too long"),
        (
            400,
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            FaultKind.ITEM,
            "too long",
        ),
    ],
)
def test_errors_as_they_are_worded(status, message, kind, said):
    fault = classify(status, json.dumps({"error": {"message": message}}), {})
    assert fault.kind is kind and said in fault.cause.partition("(")[0]


@pytest.mark.parametrize("server", [Bedrock], indirect=True)
def test_bedrocks_limit_on_replies_is_learned(server):
    refusal = "The maximum tokens you requested exceeds the model limit of 4096"
    server.replies((400, server.bad_request, refusal), Turn("Score: 4"))
    assert judge_at(server, params="thinking.budget_tokens=3900").score(ITEM).scores["a"].value == 4
    assert server.limit(server.requests[1]) == 4096
