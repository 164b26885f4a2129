"""Any LangChain chat model as a judge."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message
from langsmith import tracing_context

from amicus.agent.models.backend import Backend, Capabilities, Completion, ModelTraits
from amicus.agent.models.faults import as_faults
from amicus.agent.models.finish_reasons import apply_finish_reason
from amicus.agent.models.logprobs import tokens_in
from amicus.agent.models.request import Request
from amicus.agent.models.stored_turns import echo_of, restored
from amicus.event_loop import on_callers_loop
from amicus.events import Call, Reply
from amicus.usage import Usage

_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")


def untraced() -> AbstractContextManager[None]:
    """LANGSMITH_TRACING in a user's shell would upload every prompt."""
    return tracing_context(enabled=False)


class LangChainBackend(Backend):
    """Uses only what every chat model has: `ainvoke`, `astream` and, if it is implemented, `bind_tools`."""

    def __init__(self, model: BaseChatModel) -> None:
        named = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
        self.name = next((name for name in named if isinstance(name, str)), type(model).__name__)
        self.quirks, self.capabilities, self._model = ModelTraits(), capabilities_in_profile(model), model

    async def complete(self, request: Request) -> Completion:
        model: Any = self._model
        messages: Sequence[BaseMessage] = request.in_text
        with as_faults(model=self.name, has_images=bool(request.images)):
            if "tools" in self.parameters(request):
                try:
                    model, messages = model.bind_tools(list(request.tools)), request.messages
                except NotImplementedError:
                    self.quirks.refused.add("tools")
            completion = await complete_with(model, messages, request.on_text)
            return apply_finish_reason(completion, self.quirks, streamed=bool(request.on_text))


def capabilities_in_profile(model: BaseChatModel) -> Capabilities:
    """A model sees images unless its profile says otherwise. A server that cannot says so with an error."""
    return Capabilities(images=(getattr(model, "profile", None) or {}).get("image_inputs") is not False)


async def complete_with(
    model: Any, messages: Sequence[BaseMessage], on_text: Callable[[str], None] | None, **options: Any
) -> Completion:
    """On the caller's loop, where the model's own clients live."""
    asking = message_from(model, list(map(restored, messages)), on_text, **options)
    return completion_of(await on_callers_loop(asking))


async def message_from(
    model: Any, messages: Sequence[BaseMessage], on_text: Callable[[str], None] | None, **options: Any
) -> Any:
    """The model's whole reply. It is streamed on the way if someone listens."""
    with untraced():
        if on_text is None:
            return await model.ainvoke(messages, **options)
        joined = None
        async for chunk in model.astream(messages, **options):
            on_text(str(chunk.text))
            joined = chunk if joined is None else joined + chunk
        return AIMessage("") if joined is None else message_chunk_to_message(joined)


def _finish_reason(message: AIMessage) -> str | None:
    about = message.additional_kwargs | message.response_metadata
    if (about.get("prompt_feedback") or {}).get("block_reason"):
        return "prompt_blocked"
    given = [about[key] for key in _FINISH_KEYS if key in about]
    reason = next(filter(None, given), "")
    # Some models give a member of their SDK's enum.
    return str(getattr(reason, "name", reason)) if given else None


def completion_of(message: AIMessage) -> Completion:
    """LangChain counts cached tokens among the input, and thinking among the output."""
    about = message.response_metadata
    counts: Mapping[str, Any] = message.usage_metadata or {}
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    thoughts = (
        block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"
    )
    reply = Reply(
        text=str(message.text),
        calls=[Call(id=c["id"] or "", name=c["name"] or "", arguments=c["args"] or {}) for c in calls],
        refusal=str(message.additional_kwargs.get("refusal") or ""),
        reasoning="".join(thoughts),
        thinking_tokens=(counts.get("output_token_details") or {}).get("reasoning") or 0,
        echo=echo_of(message) if calls else {},
        usage=_usage(counts),
        served_model=_once(about.get("model_name") or about.get("model") or ""),
        service_tier=_service_tier(about),
    )
    logprobs = about.get("logprobs")
    tokens = tokens_in({"content": logprobs} if isinstance(logprobs, list) else logprobs)
    return Completion(reply, tokens, about.get("headers", {}), _finish_reason(message))


def _usage(counts: Mapping[str, Any]) -> Usage:
    details = counts.get("input_token_details") or {}

    def tokens(name: str) -> int:
        # ChatOpenAI puts the service tier before the name, as in `flex_cache_read`.
        return max((count or 0 for key, count in details.items() if key.endswith(name)), default=0)

    # Writes to the cache come as a total, by how long they are kept, or both.
    for_an_hour = tokens("ephemeral_1h_input_tokens")
    return Usage(
        requests=1,
        input_tokens=counts.get("input_tokens", 0),
        output_tokens=counts.get("output_tokens", 0),
        cache_read_tokens=tokens("cache_read"),
        cache_write_tokens=max(tokens("cache_creation"), tokens("ephemeral_5m_input_tokens") + for_an_hour),
        cache_write_1h_tokens=for_an_hour,
    )


def _service_tier(about: Mapping[str, Any]) -> str:
    """OpenAI, Anthropic and Bedrock each put it in another place."""
    tier = (
        about.get("service_tier")
        or (about.get("usage") or {}).get("service_tier")
        or about.get("serviceTier")
    )
    return _once((tier.get("type") if isinstance(tier, Mapping) else tier) or "")


def _once(name: object) -> str:
    """LangChain joins a name that several chunks of a stream repeat, as in "flexflex"."""
    return re.sub(r"^(.{3,}?)\1+$", r"\1", str(name))
