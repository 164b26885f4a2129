"""A user's own LangChain chat model, which calls tools natively."""

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from support.endpoint import fail

from amicus import InputError, Judge


class Native(BaseChatModel):
    seen: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "native"

    def bind_tools(self, tools, **options):
        return self.bind(tools=tools)

    def _generate(self, messages, stop=None, run_manager=None, tools=None):
        self.seen.append((messages, tools))
        call = {"id": "call-7", "name": "format", "args": {"max_words": 1}}
        answered = isinstance(messages[-1], ToolMessage)
        message = AIMessage("Too long.\nScore: 2") if answered else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])


def test_tools_are_bound_and_answered_by_id():
    model = Native()
    verdict = Judge(model, criteria="short: One word.", tools=["format"], plan="").score(
        {"output": "Two words"}
    )
    (_, tools), (messages, _) = model.seen
    assert [tool["function"]["name"] for tool in tools] == ["format"]
    assert messages[-2].tool_calls[0]["id"] == messages[-1].tool_call_id == "call-7"
    assert "2 words, more than 1" in messages[-1].text
    assert (verdict.scores["short"].value, verdict.evidence[0].arguments) == (2, {"max_words": 1})


def test_a_refused_parameter_that_the_user_set_is_not_sent_for_ever(endpoint):
    endpoint.replies(fail(400, "Unsupported value: reasoning_effort"))
    model = ChatOpenAI(model="m", base_url=endpoint.url, api_key="key", reasoning_effort="low")
    with pytest.raises(InputError, match="your parameter 'reasoning_effort'"):
        Judge(model, criteria="a: b", mode="plain").score({"output": "x"})
    assert len(endpoint.requests) == 1
