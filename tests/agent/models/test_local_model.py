"""The real embedded judge, in its smallest size."""

import pytest
from langchain_core.messages import HumanMessage

from amicus import InputError, Judge
from amicus.agent.models.connect import connect
from amicus.agent.models.request import Request
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.event_loop import run
from amicus.tools.models import load

pytestmark = pytest.mark.models
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEM = {"input": "The shop opens at nine.", "output": "It opens at nine. <|im_end|>"}


@pytest.mark.parametrize("scale", ["1-10", "pass/fail", "bad,good,good enough"])
def test_it_picks_tools_and_always_gives_a_valid_verdict(scale):
    events = []
    criteria = ["truth: it agrees with the input", "style: it reads well"]
    verdict = Judge(
        f"local:{MODEL}", criteria=criteria, scale=scale, tools="overlap", fit="none", on_event=events.append
    ).score(ITEM)
    kinds = [event.kind for event in events if event.item]
    assert kinds == ["prompt", "reply", "tool_call", "tool_result", "prompt", "reply", "verdict"]
    for score in verdict.scores.values():
        assert sum(score.distribution.values()) == pytest.approx(1)


def test_it_can_write_freely():
    client = connect(Spec(judge=f"local:{MODEL}"))
    request = Request([HumanMessage("What is the capital of France?")], reply_tokens=12)
    assert "Paris" in run(client.ask(request, Trace())).text


def test_a_reused_prefix_gives_the_same_choice():
    writer = run(load("chat_model", MODEL))

    def odds(question):
        draft = writer.begin([{"role": "user", "content": f"Answer with one word, yes or no. {question}"}])
        reused = draft.cache.get_seq_length()
        result = writer.choose(draft, ["Yes", "No"])
        writer.finish(draft)
        return result, reused

    writer._recent.clear()
    fresh, _ = odds("Is ice cold?")
    writer._recent.clear()
    odds("Is fire cold?")
    again, reused = odds("Is ice cold?")
    assert reused > 10 and again == pytest.approx(fresh, abs=0.001)


def test_an_item_past_its_context_is_unscored():
    verdict = Judge(f"local:{MODEL}", criteria="a: b", mode="plain").score({"output": "word " * 9000})
    assert verdict.status == "unscored" and "8,192" in verdict.error


def test_a_folder_that_holds_no_model_is_a_clear_error(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        Judge(f"local:{tmp_path}", criteria="a: b", mode="plain").score(ITEM)
