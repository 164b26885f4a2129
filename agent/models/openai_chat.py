"""What `ChatOpenAI` drops from the chat completions API: thinking, signatures, refusals and some usage."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import classify
from amicus.agent.models.finish_reasons import is_complete
from amicus.agent.models.logprobs import tokens_in
from amicus.agent.models.openai_http import Exchange, Send

# The fields of a model's turn that must go back with it.
_ECHOED = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
_SIGNED = ("thinking_blocks", "reasoning_details", "extra_content", "output")
# LangChain fails on arguments that are no JSON object, so they pass through it under this key.
_UNPARSED = "$unparsed"


class _Choice(msgspec.Struct):
    """`logprobs` stays undecoded JSON."""

    message: dict[str, Any] | None = None
    delta: dict[str, Any] | None = None
    finish_reason: str | msgspec.UnsetType | None = msgspec.UNSET
    logprobs: msgspec.Raw = msgspec.Raw(b"null")
    error: Any = None


class ChatExchange(Exchange):
    """With `hides_logprobs`, `ChatOpenAI` is spared them. A user's callbacks and cache may need them."""

    def __init__(self, send: Send, messages: Sequence[BaseMessage], hides_logprobs: bool) -> None:
        super().__init__(send)
        self._echoes = [echo_in(message) for message in messages if isinstance(message, AIMessage)]
        self._hides_logprobs = hides_logprobs
        self._said: dict[str, Any] = {}
        self._call_extras: dict[object, Any] = {}
        self._about: dict[str, Any] = {}

    def edit_request(self, body: bytes) -> bytes:
        if not any(echo.keys() & _ECHOED or any(echo.get("calls", ())) for echo in self._echoes):
            return body
        request = json.loads(body)
        turns = [message for message in request["messages"] if message["role"] == "assistant"]
        for turn, echo in zip(turns, self._echoes, strict=False):
            turn |= {key: echo[key] for key in _ECHOED if key in echo}
            for call, extra in zip(turn.get("tool_calls", ()), echo.get("calls", ()), strict=False):
                call |= {"extra_content": extra} if extra else {}
        return json.dumps(request).encode()

    def read_reply(self, body: bytes, as_event: bool) -> bytes:
        fields, (choice, *_) = self._read(body)
        if choice.message is None and is_complete(choice.finish_reason or "stop"):
            raise ValueError("no message")
        message: dict[str, Any] = (choice.message or {}) | {"role": "assistant"}
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            arguments = json.dumps(_as_object(function.get("arguments") or {}))
            call["id"] = str(call.get("id") or "")
            call["function"] = {"name": function.get("name") or "", "arguments": arguments}
        return self._passed_on(fields, choice, "delta" if as_event else "message", message)

    def read_event(self, data: bytes) -> bytes:
        fields, choices = self._read(data)
        choice = choices[0] if choices else _Choice()
        delta: dict[str, Any] = (choice.delta or {}) | {"role": "assistant"}
        for call in delta.get("tool_calls") or ():
            call["function"] = function = call.get("function") or {}
            if not isinstance(function.get("arguments") or "", str):
                function["arguments"] = json.dumps(function["arguments"])
        return self._passed_on(fields, choice, "delta", delta)

    def _read(self, data: bytes) -> tuple[dict[str, Any], list[_Choice]]:
        """The fields and the choices of a reply or a chunk. Raises a `Fault` if it holds an error."""
        raw = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        choices = msgspec.json.decode(raw.pop("choices", b"null"), type=list[_Choice] | None) or []
        fields = {key: msgspec.json.decode(value) for key, value in raw.items()}
        if error := fields.get("error") or (choices and choices[0].error):
            raise classify(200, json.dumps({"error": error}), self.headers)
        self._about |= {key: value for key, value in fields.items() if value}
        self.keys |= fields.keys()
        self.fingerprint = self._about.get("system_fingerprint", "")
        return fields, choices

    def _passed_on(self, fields: dict[str, Any], choice: _Choice, key: str, said: dict[str, Any]) -> bytes:
        """Keeps what `ChatOpenAI` would drop from a message or a piece of one, and encodes it again."""
        for name in (*_ECHOED, "reasoning", "refusal"):
            if piece := said.get(name):
                is_continued = name in self._said and isinstance(piece, str | list)
                self._said[name] = self._said[name] + piece if is_continued else piece
        for call in said.get("tool_calls") or ():
            # Some servers stream each call whole, with no index.
            if key == "message" or call.get("index") is None:
                call["index"] = len(self._call_extras)
            self._call_extras[call["index"]] = call.get("extra_content") or self._call_extras.get(
                call["index"]
            )
        if isinstance(said.get("content"), list):
            said["content"] = str(AIMessage(said["content"]).text)
        self.tokens += tokens_in(choice.logprobs)
        # A gateway may close an interrupted reply with a "stop" of its own, which must not hide the cause.
        if choice.finish_reason is not msgspec.UNSET and is_complete(self.finish_reason or "stop"):
            self.finish_reason = choice.finish_reason or self.finish_reason or ""
        logprobs = None if self._hides_logprobs else choice.logprobs
        passed = {"index": 0, key: said, "finish_reason": choice.finish_reason or None, "logprobs": logprobs}
        return msgspec.json.encode(fields | {"choices": [passed]})

    def restore_dropped_fields(self, completion: Completion) -> None:
        reply, said, usage = completion.reply, self._said, self._about.get("usage", {})
        reply.calls = [
            call.model_copy(update={"arguments": call.arguments[_UNPARSED]})
            if isinstance(call.arguments, dict) and _UNPARSED in call.arguments
            else call
            for call in reply.calls
        ]
        reply.refusal = str(said.get("refusal", ""))
        reply.reasoning = str(said.get("reasoning_content") or said.get("reasoning", ""))
        echo = {key: said[key] for key in _ECHOED if key in said}
        reply.echo = echo | {"calls": list(self._call_extras.values())} if reply.calls else {}
        reply.served_model = str(self._about.get("model", ""))
        reply.service_tier = str(self._about.get("service_tier") or usage.get("service_tier") or "")
        # The last counts are the whole reply's. LangChain adds up those that a server sends with each chunk.
        read, listed = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        # Gemini counts thinking only in the total.
        unlisted = max((usage.get("total_tokens") or 0) - read - listed, 0) if read else 0
        thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        cached = usage.get("prompt_tokens_details") or {}
        counts = {
            "input_tokens": read,
            "output_tokens": listed + unlisted,
            "cache_read_tokens": cached.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
            "cache_write_tokens": cached.get("cache_write_tokens")
            or usage.get("cache_creation_input_tokens"),
        }
        reply.thinking_tokens = max(thought, unlisted)
        reply.usage = reply.usage.model_copy(update={name: count or 0 for name, count in counts.items()})


def _as_object(arguments: object) -> object:
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        if isinstance(parsed, dict):
            return parsed
    return {_UNPARSED: arguments if isinstance(arguments, str) else json.dumps(arguments)}


def echo_in(message: BaseMessage) -> Mapping[str, Any]:
    """The fields that the server gave with this turn, and wants back."""
    return dict(message.additional_kwargs.get("echo", {}))


def lacks_thinking(messages: Sequence[BaseMessage]) -> bool:
    """Whether a turn with calls has no signed thinking to go back with it."""
    echoes = (echo_in(m) for m in messages if isinstance(m, AIMessage) and m.tool_calls)
    return any(not (any(map(echo.get, _SIGNED)) or any(echo.get("calls", ()))) for echo in echoes)


def with_reasoning(message: BaseMessage) -> BaseMessage:
    """Gives a turn of the model a `reasoning_content`, which may be empty."""
    if not isinstance(message, AIMessage):
        return message
    echo = {"reasoning_content": echo_in(message).get("reasoning", ""), **echo_in(message)}
    return message.model_copy(update={"additional_kwargs": {"echo": echo}})


def without_user_after_tool(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Moves what the user says after a tool's result to the end of that result."""
    folded: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, HumanMessage) and folded and isinstance(folded[-1], ToolMessage):
            folded[-1] = folded[-1].model_copy(update={"content": f"{folded[-1].text}\n{message.text}"})
        else:
            folded.append(message)
    return folded
