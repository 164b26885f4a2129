"""Only a reply that the model finished, with its whole prompt in view, gives a score."""

import json

import pytest
from aiohttp import web
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from support.batch_server import BatchServer
from support.endpoint import Endpoint, call, counted, fail, say
from support.providers import KEY, Google, Ollama, Turn, sse

from amicus import Judge
from amicus.agent.models.faults import CANNOT_SEE_IMAGES, classify
from amicus.agent.models.provider import provider_at
from amicus.agent.panels.panel_file import Member
from amicus.agent.spec import Spec

ITEM = {"output": "It opens at nine."}
PLAIN = {"criteria": "quality: how good it is", "mode": "plain"}
INTERRUPTIONS = [
    "insufficient_system_resource",
    "abort",
    "error",
    "pause_turn",
    "OTHER",
    "a_new_one",
    "",
    None,
]


def started(kind, monkeypatch):
    server = kind().start()
    monkeypatch.setenv(server.variable, KEY)
    yield server
    server.stop()


@pytest.fixture
def google(monkeypatch):
    yield from started(Google, monkeypatch)


@pytest.fixture
def ollama(monkeypatch):
    yield from started(Ollama, monkeypatch)


def own_chat_openai(endpoint, **options):
    return ChatOpenAI(model="m", base_url=endpoint.url, api_key="none", **options)


def streamed(text, *reasons):
    chunks = [{"delta": {"role": "assistant", "content": text}, "finish_reason": None}]
    chunks += [{"delta": {}, "finish_reason": reason} for reason in reasons]
    about = {"model": "m-1", "service_tier": "flex"}
    response = sse(*({"choices": [{"index": 0, **chunk}], **about} for chunk in chunks))
    response.text += "data: [DONE]\n\n"
    return response


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("reason", INTERRUPTIONS)
def test_an_interrupted_reply_is_asked_for_again(endpoint, reason, is_own):
    endpoint.replies(say("Score: 1", finish=reason, usage=(50, 5)), say("Score: 4", usage=(50, 5)))
    judge = (
        Judge(own_chat_openai(endpoint), **PLAIN) if is_own else Judge("m", base_url=endpoint.url, **PLAIN)
    )
    verdict = judge.score(ITEM)
    assert (verdict.scores["quality"].value, verdict.usage.output_tokens) == (4, 10)


def test_an_interrupted_result_of_a_batch_job_goes_in_the_next(monkeypatch):
    monkeypatch.setattr("amicus.eval_runs.runners.batch_api.client._FIRST_PAUSE", 0.01)
    server = BatchServer().start()
    server.replies(say("Score: 1", finish="insufficient_system_resource"), say("Score: 4"))
    (verdict,) = Judge("m", base_url=server.url, batch_api=True, **PLAIN).batch([ITEM], out="run")
    server.stop()
    assert (verdict.scores["quality"].value, server.sizes) == (4, [1, 1])


def test_an_item_that_is_always_interrupted_is_unscored_with_the_reason(make_judge, endpoint):
    endpoint.replies(say("Score: 1", finish="insufficient_system_resource"))
    assert "insufficient_system_resource" in make_judge(mode="plain").score(ITEM).error


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "eos_token", "end_turn", "COMPLETE"])
def test_each_word_for_a_whole_reply(make_judge, endpoint, reason):
    endpoint.replies(say("Score: 4", finish=reason))
    assert make_judge(mode="plain").score(ITEM).scores["quality"].value == 4


@pytest.mark.parametrize("reason", ["content_filter", "refusal", "SAFETY", "sensitive"])
def test_no_score_is_read_from_a_filtered_reply(make_judge, endpoint, reason):
    endpoint.replies(say("Score: 1\nBut", finish=reason))
    assert "the judge refused" in make_judge(mode="plain").score(ITEM).error


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("reasons", [(), ("abort",), ("abort", "stop")])
def test_a_stream_needs_a_reason_and_a_later_one_does_not_hide_it(endpoint, reasons, is_own):
    endpoint.replies(streamed("Half", *reasons), streamed("Whole.", "stop", "stop"))
    judge = (
        Judge(own_chat_openai(endpoint), **PLAIN) if is_own else Judge("m", base_url=endpoint.url, **PLAIN)
    )
    events = []
    assert judge.session().ask("Say hello.", events.append).text == "Whole."
    (reply,) = [event.reply for event in events if event.kind == "reply"]
    assert (reply.served_model, reply.service_tier) == ("m-1", "flex")


def test_a_model_may_lack_reasons_only_if_it_never_gives_one():
    def said(score, **about):
        return AIMessage(f"Score: {score}", response_metadata=about)

    replies = [said(2), said(1, stop_reason="timeout"), said(1), said(4, stop_reason="end_turn")]
    judge = Judge(GenericFakeChatModel(messages=iter(replies)), **PLAIN)
    assert [judge.score({"output": text}).scores["quality"].value for text in "ab"] == [2, 4]


def test_a_call_that_was_cut_does_not_run(make_judge, endpoint):
    cut = call(("overlap", ""))
    cut["choices"][0]["finish_reason"] = "length"
    endpoint.replies(cut, say("Score: 4"))
    verdict = make_judge(plan="").score(ITEM | {"reference": "At nine."})
    assert verdict.status == "scored" and not verdict.evidence


@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
@pytest.mark.parametrize(
    ("reason", "cause"),
    [("OTHER", "'OTHER'"), ("MODEL_ARMOR", "filtered (model_armor)"), ("MALFORMED_FUNCTION_CALL", "a call")],
)
def test_geminis_reasons_are_named(google, reason, cause):
    google.script = lambda body: web.json_response({"candidates": [{"finishReason": reason}]})
    assert cause in Judge(google.judge, base_url=google.url, **PLAIN).score(ITEM).error


def test_after_malformed_calls_the_tools_are_offered_in_text(google):
    malformed = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    google.script = lambda body: web.json_response(malformed) if "tools" in body else Turn("Score: 4")
    judge = Judge(google.judge, base_url=google.url, criteria=PLAIN["criteria"], tools=["format"], plan="")
    assert judge.score(ITEM).scores["quality"].value == 4


@pytest.mark.parametrize("name", ["llama3.2-vision", "vision", "my/image_judge", "moderation:8b"])
def test_a_model_without_tools_is_asked_in_text_whatever_its_name(make_judge, endpoint, name):
    refusal = f"registry.ollama.ai/library/{name}:latest does not support tools"
    endpoint.script = lambda body: fail(400, refusal) if "tools" in body else say("Score: 4")
    assert make_judge(model=name, tools=["format"], plan="").score(ITEM).scores["quality"].value == 4


@pytest.mark.parametrize("name", ["phi-3-vision", "groq-8b-tool-use", "x-7b-context-length", "flagged-v2"])
@pytest.mark.parametrize(("status", "message"), [(404, "model '{}' not found"), (500, "{} has crashed")])
def test_the_name_behind_an_alias_does_not_change_what_an_error_means(name, status, message):
    named, plain = (classify(status, json.dumps({"error": message.format(n)}), {}) for n in (name, "m"))
    assert (named.kind, named.parameters, named.too_long) == (plain.kind, (), False)
    assert name in named.cause


def test_an_error_with_a_lone_surrogate_can_be_stored(make_judge, endpoint):
    endpoint.script = lambda body: fail(400, "x\ud83dy")
    (verdict,) = make_judge(mode="plain").batch([ITEM], out="run")
    assert "x?y" in verdict.error


def test_an_error_is_about_images_only_if_some_were_sent():
    body = "this vision model has crashed"
    assert [CANNOT_SEE_IMAGES in classify(500, body, {}, "m", sent).cause for sent in (True, False)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Input length 140000 exceeds the maximum allowed input length of 131072 tokens",
        "prompt token count of 140000 exceeds the limit of 131072",
        "The prompt (length 140000) is longer than the maximum model length of 131072.",
    ],
)
def test_more_wordings_of_an_overflow(message):
    fault = classify(400, json.dumps({"error": message}), {})
    assert (fault.too_long, fault.limit) == (True, 131072)


@pytest.mark.parametrize("is_own", [False, True])
def test_ollama_is_told_to_drop_nothing_and_an_old_one_that_cuts_is_noticed(ollama, is_own):
    from langchain_ollama import ChatOllama

    ollama.context = 1024
    own = ChatOllama(model="qwen3:8b", base_url=ollama.url)
    judge = Judge(own, **PLAIN) if is_own else Judge(ollama.judge, base_url=ollama.url, **PLAIN)
    assert judge.score(ITEM).status == "scored"
    assert (ollama.requests[0]["shift"], ollama.requests[0]["truncate"]) == (False, False)
    assert "too long" in judge.score({"output": "The shop opens at nine. " * 250}).error
    own.invoke("Hello.")
    assert "shift" not in ollama.requests[-1]


@pytest.mark.parametrize("route", ["native", "compatible", "ChatOpenAI"])
@pytest.mark.parametrize(("written", "status"), [(1000, "scored"), (4000, "unscored")])
def test_a_reply_that_pushed_the_prompt_out_of_ollamas_context(monkeypatch, route, written, status):
    async def loaded(request):
        sizes = {"other:latest": 128_000, "m:latest": 4096}
        return web.json_response({"models": [{"model": m, "context_length": n} for m, n in sizes.items()]})

    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    server = Ollama() if route == "native" else Endpoint()
    server.app.router.add_get("/api/ps", loaded)
    server.start()
    line = {"message": {"role": "assistant", "content": "Score: 4"}, "done": True, "done_reason": "stop"}
    line |= {"prompt_eval_count": 400, "eval_count": written}
    completion = say("Score: 4") | {"usage": counted(400, written), "system_fingerprint": "fp_ollama"}
    server.script = lambda body: web.json_response(line if route == "native" else completion)
    if route == "ChatOpenAI":
        judge = Judge(own_chat_openai(server), **PLAIN)
    else:
        judge = Judge("ollama:m" if route == "native" else "m", base_url=server.url, **PLAIN)
    verdict = judge.score(ITEM)
    server.stop()
    assert verdict.status == status
    assert status == "scored" or "4,400 of 4,096 tokens" in verdict.error


def test_openrouter_is_told_to_keep_the_prompt_whole(make_judge, endpoint, monkeypatch):
    def body(url, **params):
        monkeypatch.setattr("amicus.agent.models.openai_adapter.provider_at", lambda _: provider_at(url))
        make_judge(mode="plain", params=params).score(ITEM)
        return endpoint.requests[-1]

    url, off = "https://openrouter.ai/api/v1", {"id": "context-compression", "enabled": False}
    assert (body(url)["transforms"], body(url)["plugins"]) == ([], [off])
    assert body(url, plugins=[{"id": "web"}])["plugins"] == [{"id": "web"}, off]
    assert "plugins" not in body(url, transforms=["middle-out"])
    assert "plugins" not in body("http://localhost:1/v1")


@pytest.mark.parametrize("is_own", [False, True])
def test_cached_tokens_are_counted(endpoint, is_own):
    usage = counted(900, 5) | {"prompt_tokens_details": {"cached_tokens": 600}}
    endpoint.replies(say("Score: 4") | {"usage": usage, "service_tier": "flex"})
    judge = (
        Judge(own_chat_openai(endpoint), **PLAIN) if is_own else Judge("m", base_url=endpoint.url, **PLAIN)
    )
    counts = judge.score(ITEM).usage
    assert (counts.input_tokens, counts.cache_read_tokens) == (900, 600)


def test_common_parameters_reach_every_member_of_a_panel(caplog):
    base = Spec.resolve("m", criteria=PLAIN["criteria"], params={"temperature": 0.7, "seed": 1})
    assert Member(judge="ollama:m").spec(base).params == {"temperature": 0.7}
    assert "does not get seed" in caplog.text
