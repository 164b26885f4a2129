"""What `ChatOpenAI` lacks for OpenAI's Responses API: logprobs, error codes, and reasoning from the cache.

Nothing is kept at the provider, so each request holds the whole conversation, with its reasoning items.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from langchain_core.messages import AIMessage, BaseMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import classify
from amicus.agent.models.logprobs import Token, tokens_in
from amicus.agent.models.openai_chat import echo_in
from amicus.agent.models.openai_http import Exchange
from amicus.agent.models.user_params import LENGTH_NAMES

_SHORTEST_LIMIT = 16
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def responses_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Translates the chat API's parameters, so that a user's settings serve for both APIs."""
    body = {"store": False, **parameters}
    for name in sorted(LENGTH_NAMES & body.keys()):
        limit = body.pop(name)
        body["max_output_tokens"] = _SHORTEST_LIMIT if limit == 1 else limit
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort} | (body.get("reasoning") or {})
    if verbosity := body.pop("verbosity", None):
        body["text"] = {"verbosity": verbosity} | (body.get("text") or {})
    wanted = {
        "reasoning.encrypted_content": body.pop("encrypted_content", False),
        "message.output_text.logprobs": body.pop("logprobs", False),
    }
    if included := [name for name, is_wanted in wanted.items() if is_wanted]:
        body.setdefault("include", included)
    return body


def with_reasoning_items(message: BaseMessage, is_stored: bool) -> BaseMessage:
    """A turn with its output items. An item with an id needs its reasoning, so all go back or none."""
    output = echo_in(message).get("output")
    if not (isinstance(message, AIMessage) and output):
        return message
    calls = {call["id"]: call for call in message.tool_calls}
    thoughts = (item for item in output if item["type"] == "reasoning")
    is_readable = is_stored or all(item.get("encrypted_content") or item.get("content") for item in thoughts)
    if not (is_readable and any(item.get("call_id") in calls for item in output)):
        return message
    # The text and arguments are the message's, since a long turn may have been shortened.
    blocks, text = [], str(message.text)
    for item in output:
        if item["type"] == "reasoning":
            blocks.append(item)
        elif item["type"] == "message" and text:
            blocks.append({"type": "text", "text": text, "id": item.get("id"), "phase": item.get("phase")})
            text = ""
        elif call := calls.get(item.get("call_id")):
            blocks.append(item | {"arguments": json.dumps(call["args"], ensure_ascii=False)})
    return message.model_copy(update={"content": blocks})


class ResponsesExchange(Exchange):
    """Reads the whole response, which is also the last event of a stream."""

    _output: Sequence[dict[str, Any]] = ()

    def read_reply(self, body: bytes, as_event: bool) -> bytes:
        response = self._read(msgspec.json.decode(body))
        if as_event:
            raise classify(400, "the server sent a whole response in place of a stream", self.headers)
        return msgspec.json.encode(response)

    def read_event(self, data: bytes) -> bytes:
        event = msgspec.json.decode(data)
        if event.get("type") in _ENDINGS:
            self._read(event["response"])
        elif event.get("type") == "error" or event.get("error"):
            self._fail(event.get("error") or event)
        return msgspec.json.encode(event)

    def _read(self, response: dict[str, Any]) -> dict[str, Any]:
        """Takes the logprobs out of a response. Raises a `Fault` if it holds an error."""
        if response.get("error"):
            self._fail(response["error"])
        self._output, self.has_ended = response["output"], True
        self.keys |= response.keys()
        self.finish_reason = (response.get("incomplete_details") or {}).get("reason") or response.get(
            "status"
        )
        for message in self._items("message"):
            self.tokens += [Token("\n")] * bool(self.tokens)
            for part in message["content"]:
                self.tokens += tokens_in({"content": part.pop("logprobs", None)})
        return response

    def _fail(self, error: Mapping[str, Any]) -> None:
        """An error inside a response has a code, and no status."""
        code = str(error.get("code") or "server_error")
        status = 429 if code == "rate_limit_exceeded" else 200 if code.startswith(("server", "5")) else 400
        raise classify(status, json.dumps({"error": error}), self.headers)

    def _items(self, kind: str) -> list[dict[str, Any]]:
        return [item for item in self._output if item["type"] == kind]

    def restore_dropped_fields(self, completion: Completion) -> None:
        reply, messages = completion.reply, [item["content"] for item in self._items("message")]
        # LangChain joins messages with nothing between them, which would hide a score line.
        texts = ("".join(part.get("text") or "" for part in parts) for parts in messages)
        reply.text = "\n".join(filter(None, texts))
        reply.refusal = "".join(part.get("refusal") or "" for parts in messages for part in parts)
        thoughts = (item.get("content") or item.get("summary") or () for item in self._items("reasoning"))
        reply.reasoning = "\n".join(part.get("text", "") for parts in thoughts for part in parts)
        reply.echo = {"output": self._output} if reply.calls else {}
