"""A user's own `ChatOpenAI`. It sends the requests, whose parameters are chosen as for any endpoint."""

from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_openai.chat_models.base import BaseChatOpenAI

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import as_faults
from amicus.agent.models.finish_reasons import apply_finish_reason
from amicus.agent.models.langchain_backend import capabilities_in_profile, complete_with
from amicus.agent.models.openai_api import OpenAIBackend
from amicus.agent.models.openai_dialects import CHAT, RESPONSES
from amicus.agent.models.openai_responses import completion_of
from amicus.agent.models.openai_wire import written
from amicus.agent.models.request import Request
from amicus.agent.models.user_params import to_send
from amicus.event_loop import on_callers_loop

T = TypeVar("T")

_SETTINGS = (
    *("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty", "logit_bias"),
    *("logprobs", "top_logprobs", "service_tier", "store", "verbosity"),
    *("reasoning_effort", "reasoning", "include", "truncation"),
)
# ChatOpenAI would rename `max_tokens`, and the SDK knows no `grammar`.
_VERBATIM = ("max_tokens", "max_completion_tokens", "grammar", "reasoning_effort")


class _Kept(AsyncCallbackHandler):
    """Keeps the whole message, streamed or not."""

    message: AIMessage

    async def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self.message = getattr(response.generations[0][0], "message")  # noqa: B009


class ChatOpenAIBackend(OpenAIBackend):
    """The model's callbacks, rate limiter and overrides all stay in force. `params` go over its own."""

    def __init__(self, model: BaseChatOpenAI, params: Mapping[str, Any] | None = None) -> None:
        own = {name: getattr(model, name) for name in _SETTINGS} | {"max_completion_tokens": model.max_tokens}
        self._params = dict(params or {})
        fixed = to_send(own) | model.model_kwargs | dict(model.extra_body or {}) | self._params
        # The model decides by its name, its settings and even the request, so it is asked, and held to it.
        responses = model._use_responses_api(model.model_kwargs | {"tools": [{"type": "function"}]})
        super().__init__(model.model_name, model.root_async_client, fixed, RESPONSES if responses else CHAT)
        self.capabilities = capabilities_in_profile(model)
        changes: dict[str, Any] = {name: None for name in _SETTINGS if name in self._params}
        changes |= {"root_async_client": self.api, "async_client": self.api.chat.completions}
        changes |= {"use_responses_api": responses, "use_previous_response_id": False}
        if responses:
            # These go in the body, under the names of that API.
            changes |= dict.fromkeys([*_SETTINGS, "max_tokens"]) | {"output_version": "responses/v1"}
        self._model = model.model_copy(update=changes)

    async def call(self, work: Coroutine[Any, Any, T]) -> T:
        return await on_callers_loop(work)

    async def complete(self, request: Request) -> Completion:
        kept, messages = _Kept(), self.messages(request)
        if self.dialect is RESPONSES:
            options: dict[str, Any] = {"extra_body": self.body(request)}
        else:
            options = self.options(request)
            verbatim = {name: options.pop(name) for name in _VERBATIM if name in options}
            if any("reasoning_content" in m.additional_kwargs.get("echo", ()) for m in messages):
                verbatim["messages"] = list(map(written, messages))
            options["extra_body"] = to_send(dict(self._model.extra_body or {}) | self._params) | verbatim
            options["extra_body"] |= self._whole_prompt
        with as_faults(self.secrets, self.model, bool(request.images)):
            completion = await complete_with(
                self._model, messages, self.listener(request), config={"callbacks": [kept]}, **options
            )
            counts: Mapping[str, Any] = kept.message.usage_metadata or {}
            if self.dialect is RESPONSES:
                billed = {
                    name: getattr(completion.reply, name)
                    for name in ("usage", "served_model", "service_tier")
                }
                completion = completion_of(_response(kept.message, counts), completion.headers)
                completion = completion._replace(reply=completion.reply.model_copy(update=billed))
        reply = completion.reply
        unlisted = max(
            counts.get("total_tokens", 0) - reply.usage.input_tokens - reply.usage.output_tokens, 0
        )
        reply.usage = reply.usage.model_copy(update={"output_tokens": reply.usage.output_tokens + unlisted})
        details = counts.get("output_token_details") or {}
        reply.thinking_tokens = max(unlisted, *(n or 0 for k, n in details.items() if "reasoning" in k), 0)
        self._identify((), kept.message.response_metadata.get("system_fingerprint") or "")
        await self._shifts.check(reply.usage)
        # The SDK ends a stream that broke off as it ends a whole one, so only the reason tells them apart.
        return apply_finish_reason(completion, self.quirks, required=True)


def _response(message: AIMessage, usage: Mapping[str, Any]) -> dict[str, Any]:
    """The response that LangChain made this message from."""
    output: list[dict[str, Any]] = []
    for block in (block for block in message.content if isinstance(block, dict)):
        item = _unnumbered(block)
        if item["type"] not in ("text", "refusal"):
            output.append(item)
        elif output and output[-1]["type"] == "message" and output[-1].get("id") == item.get("id"):
            output[-1]["content"].append(item)
        else:
            named = {key: item[key] for key in ("id", "phase") if key in item}
            output.append({"type": "message", "role": "assistant", "content": [item], **named})
    return {**message.response_metadata, "output": output, "usage": usage}


def _unnumbered(value: Any) -> Any:
    """A stream leaves the `index` by which its pieces were joined."""
    if isinstance(value, dict):
        return {key: _unnumbered(inner) for key, inner in value.items() if key != "index"}
    return list(map(_unnumbered, value)) if isinstance(value, list) else value
