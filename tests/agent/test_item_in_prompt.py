import pytest
from langchain_core.language_models import FakeListChatModel
from support.endpoint import blocks_of, call, fail, has_results, output_of, text_of

from amicus import Judge

URL = "data:image/png;base64,AAAA"


def pictured(url=URL):
    return {
        "input": [{"role": "user", "content": [{"type": "image_url", "image_url": url}]}],
        "output": "A dot.",
    }


def images(body):
    return [block["image_url"]["url"] for block in blocks_of(body) if block["type"] == "image_url"]


def test_an_image_is_in_every_turn_and_in_the_cache_key(make_judge, endpoint):
    endpoint.script = lambda body: "Score: 4" if has_results(body) else "Call: overlap"
    for url in URL, URL + "BBBB":
        assert make_judge().score(pictured(url)).status == "scored"
    assert list(map(images, endpoint.requests)) == [[URL], [URL], [URL + "BBBB"], [URL + "BBBB"]]


@pytest.mark.parametrize(
    "refusal",
    [fail(400, "image_url is only supported by certain models."), fail(500, "image input is not supported")],
)
def test_a_server_that_cannot_see_leaves_only_that_item_unscored(make_judge, endpoint, refusal):
    endpoint.script = lambda body: refusal if images(body) else "Score: 4"
    *blind, plain = make_judge(mode="plain").batch(
        [*(pictured(URL + "B" * n) for n in range(8)), {"output": "Hi."}]
    )
    assert all("cannot see" in verdict.error for verdict in blind) and plain.scores
    assert len(endpoint.requests) == 9


def test_a_model_that_cannot_see_and_an_image_that_is_not_there(make_judge):
    model = FakeListChatModel(responses=["Score: 4"], profile={"image_inputs": False})
    assert "cannot see" in Judge(model, criteria="q: good", mode="plain").score(pictured()).error
    assert "'/etc/cat.png' is neither" in make_judge().score(pictured("/etc/cat.png")).error


def test_thinking_is_graded_only_on_request(make_judge, endpoint):
    for thinking in False, True:
        make_judge(thinking=thinking).score({"output": "<think>Or 6?</think> It is 5."})
    assert output_of(endpoint.requests[0]) == "It is 5." and "Or 6?" in output_of(endpoint.requests[1])


def test_tools_measure_the_answer_of_a_run(make_judge, endpoint):
    endpoint.script = lambda body: "Score: 4" if has_results(body) else call("format")
    run = [
        {"role": "assistant", "tool_calls": [{"name": "clock"}]},
        {"role": "tool", "content": "It is nine now."},
    ]
    tools = [{"name": "clock", "description": "Tells the time."}]
    verdict = make_judge(tools=["format"]).score({"output": [*run, ("assistant", "Nine.")], "tools": tools})
    assert verdict.evidence[0].details["words"] == 1 and "Tells the time." in text_of(endpoint.requests[0])


def test_a_criterion_is_not_scored_without_its_source(make_judge, endpoint):
    endpoint.replies("\n".join(f"Score[{name}]: 5" for name in ("faithfulness", "relevance", "completeness")))
    looked_up = [{"role": "tool", "content": "Nine."}]
    bare, with_results = make_judge(rubric="rag").batch(
        [{"input": "When?", "output": "At nine."}, {"input": looked_up, "output": "At nine."}]
    )
    own = make_judge(criteria="grounded: It is backed by the retrieved passages.").score(
        {"output": "At nine."}
    )

    assert "'faithfulness' needs the item's context" in bare.error and "needs" in own.error
    assert with_results.scores and len(endpoint.requests) == 1


def test_a_chat_reads_a_pasted_export(make_judge, endpoint):
    session = make_judge(mode="plain").session()
    assert session.ask(
        '[{"from": "human", "value": "Answer: when?"}, {"from": "gpt", "value": "Nine."}]'
    ).verdict
    assert (session.item.input_text, session.item.output) == ("user: Answer: when?", "Nine.")
