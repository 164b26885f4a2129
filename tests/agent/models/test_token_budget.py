"""A model's thinking gets room, and is counted."""

from pathlib import Path

import pytest
from aiohttp import web
from langchain_openai import ChatOpenAI
from support.batch_server import BatchServer
from support.endpoint import counted, fail, say, text_of

from amicus import RunStopped
from amicus.agent.models.token_budget import ReplyBudget
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list, writing_client
from amicus.event_loop import run

ITEMS = [{"output": str(n)} for n in range(6)]


def room_of(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


def thinker(text="Score: 4", needs=1500):
    """It says nothing until it has thought, and Gemini's count leaves the thinking out of the reply's."""

    def script(body):
        read, fits = len(text_of(body)) // 4, room_of(body) >= needs + 10
        usage = counted(read, 10 * fits) | {"total_tokens": read + min(needs + 10, room_of(body))}
        return say(text if fits else "", finish="stop" if fits else "length") | {"usage": usage}

    return script


def plans_with(endpoint, script):
    answer = endpoint.answer

    async def planning(body):
        endpoint.plan = script(body)
        return await answer(body)

    endpoint.answer = planning


@pytest.mark.parametrize(
    ("model", "params", "thinking"),
    [
        ("gpt-4o-mini", {}, 0),
        ("gpt-5-chat-latest", {}, 0),
        ("Qwen/Qwen3-4B-Instruct-2507", {}, 0),
        ("o3-mini", {}, 4096),
        ("responses:gpt-5", {}, 4096),
        ("gpt-5.1", {"reasoning_effort": "none"}, 0),
        ("mine", {"reasoning": {"effort": "high", "summary": "auto"}}, 16_384),
        ("mine", {"thinking": {"type": "enabled", "budget_tokens": 9000}}, 9000),
        ("qwen3:8b", {"chat_template_kwargs": {"enable_thinking": False}}, 0),
    ],
)
def test_what_is_known_beforehand(model, params, thinking):
    room = ReplyBudget()
    room.expect(model, params)
    assert room.thinking == thinking


def test_the_plan_finds_the_room_for_every_item(make_judge, endpoint):
    plans_with(endpoint, thinker("Use overlap."))
    endpoint.script = thinker()
    verdicts = make_judge(mode="fusion", cache=True).batch(ITEMS)
    assert [verdict.usage.requests for verdict in verdicts] == [1] * 6 and len(endpoint.plans) == 2
    assert all("Use overlap." in text_of(body) for body in endpoint.requests)
    assert make_judge(mode="fusion", cache=True).score({"output": "new"}).usage.requests == 1
    assert len(endpoint.plans) == 2


@pytest.mark.parametrize("bad", [say(""), say("Use over", finish="length"), say("<think>Hm.</think>")])
def test_an_empty_or_cut_plan_is_not_kept(make_judge, endpoint, bad, caplog):
    endpoint.plan = bad
    endpoint.replies(fail(402))
    with pytest.raises(RunStopped):
        make_judge(mode="fusion").batch(ITEMS, out="run")
    assert "wrote no plan" in caplog.text and "Use over" not in Path("run/manifest.json").read_text("utf-8")
    endpoint.plan = "A whole plan."
    endpoint.replies("Score: 4")
    make_judge(mode="fusion").batch(ITEMS, out="run")
    assert "A whole plan." in text_of(endpoint.requests[-1])


@pytest.mark.parametrize("own", [False, True])
def test_thinking_is_counted_and_a_budget_holds(make_judge, endpoint, own):
    billed = []

    def script(body):
        reply = thinker()(body)
        billed.append(reply["usage"]["total_tokens"])
        return reply

    endpoint.script = script
    model = {"model": ChatOpenAI(model="m", base_url=endpoint.url, api_key="key"), "base_url": None}
    judge = make_judge(mode="plain", budget="10000 tokens", **(model if own else {}))
    with pytest.raises(RunStopped, match="budget"):
        judge.batch([{"output": str(n)} for n in range(40)])
    assert 3000 < sum(billed) <= 10_000


def test_a_rubrics_draft_has_room(endpoint):
    endpoint.script = thinker('{"criteria": [1]}', needs=3000)
    client = writing_client("o3", base_url=endpoint.url)
    assert run(ask_for_list(client, "Draft.", "criteria", list)) == [1] and len(endpoint.requests) == 1


def test_the_users_limit_is_the_only_one(make_judge, endpoint):
    endpoint.script = thinker()
    verdict = make_judge(model="o3", mode="plain", params={"max_tokens": 700}).score(ITEMS[0])
    assert "your length limit of 700" in verdict.error and list(map(room_of, endpoint.requests)) == [700]


def test_an_error_that_asks_for_room_gets_it(make_judge, endpoint):
    short = fail(400, "Could not finish the message because max_tokens or model output limit was reached.")
    endpoint.script = lambda body: "Score: 4" if room_of(body) > 2000 else short
    verdicts = make_judge(mode="plain", concurrency=1).batch(ITEMS)
    assert {verdict.status for verdict in verdicts} == {"scored"} and len(endpoint.requests) == 7
    assert all("max_tokens" in body for body in endpoint.requests)


@pytest.mark.parametrize("known", ["listed", "given", "refused"])
def test_room_fits_the_context(make_judge, known):
    server, refused = BatchServer(), []

    async def models(request):
        return web.json_response({"data": [{"id": "qwen3", "max_model_len": 4096}] * (known == "listed")})

    def vllm(body):
        if len(text_of(body)) // 4 + room_of(body) <= 4096:
            return thinker()(body)
        refused.append(body)
        return fail(
            400, f"This model's maximum context length is 4096 tokens. You requested {room_of(body)}."
        )

    server.app.router.add_get("/v1/models", models)
    server.script = vllm
    options = {"context_size": 4096} if known == "given" else {}
    try:
        judge = make_judge(model="qwen3", base_url=server.start().url, mode="plain", concurrency=1, **options)
        assert {verdict.status for verdict in judge.batch(ITEMS)} == {"scored"}
    finally:
        server.stop()
    assert len(refused) == (known == "refused")


def test_room_fits_what_the_model_can_write(make_judge, endpoint):
    much = fail(400, "max_tokens is too large: 4696. This model supports at most 2048 completion tokens.")
    endpoint.script = lambda body: much if room_of(body) > 2048 else "Score: 4"
    make_judge(model="o3", mode="plain", concurrency=1).batch(ITEMS[:2])
    assert list(map(room_of, endpoint.requests)) == [4696, 2048, 2048]


@pytest.mark.parametrize(("model", "mode"), [("o3", "plain"), ("unheard-of", "fusion")])
def test_a_reasoning_model_takes_one_batch_job(make_judge, monkeypatch, model, mode):
    monkeypatch.setattr("amicus.eval_runs.runners.batch_api.client._FIRST_PAUSE", 0.01)

    def strict(body):
        for name in ("max_tokens", "temperature", "logprobs"):
            if name in body:
                return fail(400, f"Unsupported parameter: '{name}'", param=name)
        return thinker()(body)

    server = BatchServer().start()
    server.script = strict
    plans_with(server, thinker("Use overlap."))
    try:
        verdicts = make_judge(model=model, base_url=server.url, mode=mode, batch_api=True).batch(ITEMS)
        assert {verdict.status for verdict in verdicts} == {"scored"} and server.sizes == [6]
    finally:
        server.stop()
