"""Any LangChain chat model as a judge."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message
from langsmith import tracing_context

from amicus._loop import on_callers_loop
from amicus.agent.models.backend import Backend, Capabilities, Completion, Quirks
from amicus.agent.models.echoes import echo_of, restored
from amicus.agent.models.faults import CUT_SHORT, STOPPED_BY_PROVIDER, as_faults, refusal_in
from amicus.agent.models.logprobs import tokens_in
from amicus.agent.models.request import Request
from amicus.agent.models.tokens import with_cache_writes
from amicus.events import Call, Reply
from amicus.usage import Usage

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


def untraced() -> AbstractContextManager[None]:
    """LANGSMITH_TRACING in a user's shell would upload every prompt."""
    return tracing_context(enabled=False)


class LangChainBackend(Backend):
    """Uses only what every chat model has: `ainvoke`, `astream` and, if it is implemented, `bind_tools`."""

    def __init__(self, model: BaseChatModel) -> None:
        named = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
        self.name = next((name for name in named if isinstance(name, str)), type(model).__name__)
        self.quirks, self.capabilities, self._model = Quirks(), capabilities_in_profile(model), model

    async def complete(self, request: Request) -> Completion:
        with as_faults():
            if "tools" in self.parameters(request):
                try:
                    model = self._model.bind_tools(list(request.tools))
                except NotImplementedError:
                    self.quirks.refused.add("tools")
                else:
                    return await complete_with(model, request.messages, request.on_text)
            return await complete_with(self._model, request.in_text, request.on_text)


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


def finish_of(message: AIMessage) -> str:
    """Why the model stopped, in lower case. Empty if that was not said."""
    about = message.response_metadata
    if (about.get("prompt_feedback") or {}).get("block_reason"):
        return "prompt_blocked"
    return str(next(filter(None, map(about.get, _FINISH_KEYS)), "")).lower()


def completion_of(message: AIMessage) -> Completion:
    """LangChain counts cached tokens among the input, and thinking among the output."""
    about, finish = message.response_metadata, finish_of(message)
    counts: Mapping[str, Any] = message.usage_metadata or {}
    refusal = refusal_in(message.additional_kwargs, finish) or STOPPED_BY_PROVIDER.get(finish, "")
    # A call that was broken off would run with a part of its arguments.
    is_whole = not (refusal or finish in CUT_SHORT)
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls] if is_whole else []
    thoughts = (
        block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"
    )
    reply = Reply(
        text=str(message.text),
        calls=[Call(id=c["id"] or "", name=c["name"] or "", arguments=c["args"] or {}) for c in calls],
        cut_short=finish in CUT_SHORT,
        refusal=refusal,
        reasoning="".join(thoughts),
        thinking_tokens=(counts.get("output_token_details") or {}).get("reasoning") or 0,
        echo=echo_of(message) if calls else {},
        usage=Usage(
            requests=1,
            input_tokens=counts.get("input_tokens", 0),
            output_tokens=counts.get("output_tokens", 0),
        ),
    )
    reply = with_cache_writes(reply, *_cache_writes(counts.get("input_token_details") or {}))
    logprobs = about.get("logprobs")
    tokens = tokens_in({"content": logprobs} if isinstance(logprobs, list) else logprobs)
    return Completion(reply, tokens, about.get("headers", {}))


def _cache_writes(details: Mapping[str, int | None]) -> tuple[int, int]:
    """The tokens that are kept for minutes, and for an hour. They come as a total, apart, or both."""
    names = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    total, brief, long = (details.get(name) or 0 for name in names)
    return max(total - long, brief), long
