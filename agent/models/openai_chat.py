"""ChatOpenAI, with the reply read from raw bytes.

The stock class builds an object for every alternative of every token, drops the fields that some
providers need back, and raises assorted errors on a 200 that holds no reply.
"""

import json
from collections.abc import Callable
from typing import Any

import httpx2
import msgspec
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

from amicus.agent.models.chat_stream import read_stream
from amicus.agent.models.faults import Fault, Kind, classify
from amicus.agent.replies.text_calls import parse_arguments

_ECHOED = ("reasoning_content", "reasoning_details", "extra_content")


class _Choice(msgspec.Struct):
    message: dict[str, Any]
    finish_reason: str | None = None
    logprobs: msgspec.Raw = msgspec.Raw(b"null")
    error: Any = None


class RawChatOpenAI(ChatOpenAI):
    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload: dict[str, Any] = super()._get_request_payload(input_, stop=stop, **kwargs)
        for sent, message in zip(payload["messages"], self._convert_input(input_).to_messages(), strict=True):
            echo = message.additional_kwargs.get("echo", {})
            sent.update({key: echo[key] for key in _ECHOED if key in echo})
            for call, extra in zip(sent.get("tool_calls", []), echo.get("calls", []), strict=False):
                if extra:
                    call["extra_content"] = extra
        return payload

    def body(self, messages: list[BaseMessage], **options: Any) -> dict[str, Any]:
        payload = self._get_request_payload(messages, **options)
        extra = payload.pop("extra_body", {})
        return payload | dict(extra)

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        if on_text := kwargs.pop("on_text", None):
            return await self._streamed(self.body(messages, stop=stop, **kwargs), on_text)
        response = await self.root_async_client.post(
            "/chat/completions", body=self.body(messages, stop=stop, **kwargs), cast_to=httpx2.Response
        )
        return self.result(response.content, dict(response.headers))

    async def _streamed(self, body: dict[str, Any], on_text: Callable[[str], None]) -> ChatResult:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        response = await self.root_async_client.post(
            "/chat/completions", body=body, cast_to=httpx2.Response, stream=True
        )
        try:
            return self.result(await read_stream(response, on_text), dict(response.headers))
        finally:
            await response.aclose()

    def result(self, body: bytes, headers: dict[str, str]) -> ChatResult:
        try:
            parts = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
            choice = msgspec.json.decode(parts["choices"], type=list[_Choice])[0]
            usage = msgspec.json.decode(parts.get("usage", b"null"), type=dict[str, Any] | None)
        except (msgspec.MsgspecError, LookupError, UnicodeError):
            raise classify(200, body.decode(errors="replace"), headers) from None
        if choice.error:
            raise classify(200, json.dumps({"error": choice.error}), headers)
        if choice.finish_reason == "error":
            raise Fault(Kind.TRANSIENT, "the server failed in the middle of a reply")
        said = choice.message
        calls = said.get("tool_calls") or []
        for call in calls:
            function = call.setdefault("function", {})
            function.setdefault("name", "")
            arguments = parse_arguments(function.get("arguments"))
            # What is not an object is made invalid JSON, which LangChain reports in place of raising.
            function["arguments"] = json.dumps(arguments) if isinstance(arguments, dict) else f"({arguments})"
        result = self._create_chat_result(
            {"choices": [{"message": {**said, "role": "assistant"}}], "usage": usage}
        )
        message = result.generations[0].message
        message.additional_kwargs["refusal"] = said.get("refusal")
        if calls:
            echo = {key: said[key] for key in _ECHOED if said.get(key)}
            message.additional_kwargs["echo"] = echo | {
                "calls": [call.get("extra_content") for call in calls]
            }
        result.generations[0].generation_info = {
            "finish_reason": choice.finish_reason,
            "logprobs": choice.logprobs,
            "reasoning": str(said.get("reasoning_content") or said.get("reasoning") or ""),
            "headers": headers,
            "reply_keys": list(parts),
        }
        return result
