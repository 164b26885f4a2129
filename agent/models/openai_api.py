"""A judge behind an OpenAI-compatible endpoint."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Container, Coroutine, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from langchain_core.messages import BaseMessage, SystemMessage

from amicus.agent.models.backend import Backend, Completion, ModelTraits
from amicus.agent.models.faults import Fault, FaultKind, as_faults
from amicus.agent.models.finish_reasons import apply_finish_reason
from amicus.agent.models.openai_dialects import CHAT, RESPONSES, Dialect, dialect_of
from amicus.agent.models.openai_turns import lacks_thinking, turns
from amicus.agent.models.posting import Route, pool
from amicus.agent.models.providers import OPENAI_URL, PROVIDERS, provider_at, public_url
from amicus.agent.models.request import Request
from amicus.agent.models.truncation import ContextShiftCheck, without_compression
from amicus.agent.models.user_params import LENGTH_NAMES, to_send
from amicus.agent.notices import Notices
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.options import option

T = TypeVar("T")

_FEW_ALTERNATIVES = 5
_LENGTH_NAMES = {"max_tokens", "max_completion_tokens"}
_RENAMED_AT_AZURE = "2024-09"
# A request without tools is refused if it has these.
_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
# Ways to write a request that a server may refuse, and that nobody misses.
_SHAPES = ("bare turns", "unsigned calls", "user after tool", "encrypted_content")
_FINGERPRINT = re.compile(rb'"system_fingerprint": ?"(\w+)"')
_CONTEXT_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")


class OpenAIBackend(Backend):
    """`model` is the name that the server knows, and `name` has the dialect's prefix too."""

    def __init__(
        self, model: str, api: openai.AsyncOpenAI, fixed: Mapping[str, Any], dialect: Dialect = CHAT
    ) -> None:
        self.name, self.model, self.fixed, self.dialect = dialect.prefix + model, model, fixed, dialect
        # The SDK's own retries would slip past the limiter.
        self.api = api.with_options(max_retries=0)
        self.url = public_url(str(api.base_url))
        self.quirks = ModelTraits(provider_at(self.url))
        self._constrained = self._is_static = False
        self._route: Route | None = None
        self._shifts = ContextShiftCheck(self)
        secrets = [api.api_key, api.base_url.password, *api.default_query.values()]
        self.secrets = [secret for secret in secrets if isinstance(secret, str) and len(secret) > 7]

    @staticmethod
    def of(spec: Spec) -> "OpenAIBackend":
        """The spec's model at its base URL, or at OpenAI."""
        url = urlsplit(spec.base_url or OPENAI_URL)
        if not spec.api_key and provider_at(url.geturl()).needs_key:
            raise InputError(
                f"The judge {spec.judge} needs a key: set OPENAI_API_KEY, or give a {option('base_url')}."
            )
        api = openai.AsyncOpenAI(
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            api_key=spec.api_key.get_secret_value() if spec.api_key else "none",
            default_headers=spec.sent_headers(),
            http_client=pool(),
            timeout=None,
        )
        dialect = dialect_of(spec.judge)
        if not (model := spec.judge.removeprefix(dialect.prefix)):
            raise InputError(f"Name a model after '{dialect.prefix}', as in {dialect.prefix}gpt-5.")
        backend = OpenAIBackend(model, api, spec.params or {}, dialect)
        backend.secrets += spec.secrets()
        # Its key never changes, as a token from a cloud's sign-in would.
        backend._is_static = True
        return backend

    @property
    def listed_name(self) -> str:
        return self.model

    async def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Await a call of `api`, on the loop where its connections live."""
        return await work

    async def complete(self, request: Request) -> Completion:
        with as_faults(self.secrets, self.model, bool(request.images)):
            completion = await self._post(request)
            await self._shifts.check(completion.reply.usage)
            return completion

    async def _post(self, request: Request) -> Completion:
        body, on_text = self.body(request), self.listener(request)
        if self._route and not on_text:
            posted = await self._route.post(body)
            return self.read(posted.content, dict(posted.headers))
        body = {**self.dialect.streaming, **body} if on_text else body
        route = self.dialect.route.removeprefix("/v1")
        response = await self.api.post(route, body=body, cast_to=httpx2.Response, stream=bool(on_text))
        try:
            content = await self.dialect.read_stream(response, on_text) if on_text else response.content
        finally:
            await response.aclose()
        if self._is_static and not (on_text or response.history):
            self._route = Route(response.request)
        return self.read(content, dict(response.headers), streamed=bool(on_text))

    def body(self, request: Request) -> dict[str, Any]:
        """The request as JSON, for this route or for a batch job."""
        parameters = self.options(request) | to_send(self.fixed) | self._whole_prompt
        if "max_tokens" in self.fixed.keys() & parameters.keys() and self._renames_limit:
            parameters.setdefault("max_completion_tokens", parameters.pop("max_tokens"))
        if "tools" not in parameters:
            parameters = {name: value for name, value in parameters.items() if name not in _WITH_TOOLS}
        return to_send(
            {"model": self.model, **self.dialect.write(self.messages(request), parameters)} | self._unsent
        )

    @property
    def _whole_prompt(self) -> dict[str, Any]:
        return without_compression(self.fixed) if self.quirks.provider.compresses_prompts else {}

    @property
    def _renames_limit(self) -> bool:
        """OpenAI's reasoning models refuse `max_tokens`. Azure's older versions know no other name."""
        is_old = str(self.api.default_query.get("api-version", "v1")) < _RENAMED_AT_AZURE
        return self.quirks.provider.length_parameter == "max_completion_tokens" and not is_old

    @property
    def _unsent(self) -> dict[str, None]:
        return {
            name: None for name, value in self.fixed.items() if value is None and name not in LENGTH_NAMES
        }

    def read(self, body: bytes, headers: Mapping[str, str], streamed: bool = False) -> Completion:
        """The completion in a response's body."""
        completion, keys = self.dialect.read(body, headers)
        found = _FINGERPRINT.search(body)
        self._identify(keys, found[1].decode() if found else "")
        return apply_finish_reason(completion, self.quirks, streamed=streamed)

    def _identify(self, keys: Container[str], fingerprint: str) -> None:
        """Learns from a reply which server this is, unless its host has shown that."""
        if not self.quirks.provider.hosts:
            known = (
                p for p in PROVIDERS if p.reply_key in keys or (fingerprint and p.fingerprint == fingerprint)
            )
            self.quirks.provider = next(known, self.quirks.provider)

    def listener(self, request: Request) -> Callable[[str], None] | None:
        """Who gets the reply's pieces, if it is to be streamed."""
        return None if "stream" in self.quirks.refused else request.on_text

    def messages(self, request: Request) -> Sequence[BaseMessage]:
        """The conversation, without the roles that this server does not take."""
        return turns(request, self.quirks, self._sends_tools(request))

    def options(self, request: Request) -> dict[str, Any]:
        """The parameters that Amicus chooses."""
        options: dict[str, Any] = {}
        refused = self.quirks.refused
        if "temperature" not in refused:
            options["temperature"] = request.temperature
        if (length := self._length_parameter()) and not LENGTH_NAMES & self.fixed.keys():
            options[length] = self.quirks.reply_room(request)
        if self.fixed.get("top_logprobs") and "logprobs" not in refused:
            options["logprobs"] = True
        elif request.form and request.logprobs and self.fixed.get("logprobs", "logprobs" not in refused):
            points = max(len(slot.scale.points) for slot in request.form.slots)
            wanted = 0 if "top_logprobs" in refused else min(points, 20)
            options |= {"logprobs": True, "top_logprobs": max(wanted, _FEW_ALTERNATIVES)}
        if "reasoning_effort" in refused:
            options["reasoning_effort"] = "none"
        if self.dialect is RESPONSES and "encrypted_content" not in refused:
            options["encrypted_content"] = True
        if self._sends_tools(request):
            options["tools"] = list(request.tools)
            if not request.may_call:
                options["tool_choice"] = "none"
        elif request.form and not request.prose and self._takes_grammar(request):
            # Left to itself, a small model calls no tool at all, or the same one for ever.
            unused = [name for name in request.callable_tools if name not in request.consulted]
            options["grammar"] = request.form.grammar(unused, must_call=not request.consulted)
        return {name: value for name, value in options.items() if name not in self.fixed}

    def parameters(self, request: Request) -> dict[str, Any]:
        messages, with_tools = self.messages(request), self._sends_tools(request)
        shapes = {
            "system": isinstance(messages[0], SystemMessage),
            "stream": self.listener(request),
            "unsigned calls": lacks_thinking(messages),
            "bare turns": with_tools and "bare turns" not in self.quirks.refused,
            "user after tool": with_tools and "user after tool" not in self.quirks.refused,
        }
        return self.options(request) | {name: True for name, is_sent in shapes.items() if is_sent}

    async def context_size(self) -> int | None:
        # Servers list it with their models. llama.cpp and Ollama have routes of their own.
        provider = self.quirks.provider
        own = ["/../props"] * provider.takes_grammar + ["/../api/ps"] * provider.shifts_context
        for path in [*own, "/models"]:
            with contextlib.suppress(openai.OpenAIError, ValueError, TimeoutError):
                async with asyncio.timeout(10):
                    found = (await self.call(self.api.get(path, cast_to=httpx2.Response))).json()
                listed = found.get("data") if isinstance(found, dict) else None
                if path.endswith("/ps") and isinstance(found, dict):
                    names = (self.model, f"{self.model}:latest")
                    found = [one for one in found.get("models") or () if one.get("model") in names]
                elif isinstance(listed, list) and len(listed) > 1:
                    found = [one for one in listed if isinstance(one, dict) and one.get("id") == self.model]
                if size := next(_sizes(found), None):
                    return size
        return None

    def _sends_tools(self, request: Request) -> bool:
        # Tools stay in a request that may not call them, so that the provider's prefix cache hits.
        quirks = self.quirks
        kept = request.may_call or (quirks.calls_natively and "tool_choice" not in quirks.refused)
        return bool(request.tools) and request.native and kept and "tools" not in quirks.refused

    def _takes_grammar(self, request: Request) -> bool:
        """Only a model that has shown the need is constrained, since a grammar also stops it thinking."""
        self._constrained |= request.repair or "tools" in self.quirks.refused
        return (
            self._constrained and self.quirks.provider.takes_grammar and "grammar" not in self.quirks.refused
        )

    def _length_parameter(self) -> str | None:
        usual = self.quirks.provider.length_parameter
        return (
            usual
            if usual not in self.quirks.refused
            else min(_LENGTH_NAMES - self.quirks.refused, default=None)
        )

    def adapt(self, fault: Fault, notices: Notices) -> bool:
        sent = fault.sent
        if (
            "stream" in sent
            and fault.kind is FaultKind.UNKNOWN
            and re.search(r"\bstream", fault.objection, re.I)
        ):
            return self.refuse("stream", notices)
        refused = self.quirks.refused
        if fault.parameters and "reasoning_effort" in refused and "reasoning_effort" not in sent:
            # It was sent while the model still reasoned, so it says nothing of what is taken now.
            return True
        for parameter in fault.parameters:
            if parameter == "reasoning_effort":
                # Some reasoning models take tools, logprobs or a temperature only with their reasoning off.
                if parameter not in sent and not {parameter, "reasoning"} & self.fixed.keys():
                    notices.say(
                        f"{self.name} asks for reasoning_effort 'none'; going on with it. "
                        f"To keep its reasoning, name it {RESPONSES.prefix}{self.model}."
                    )
                    refused -= {"temperature", "logprobs"}
                    refused.add(parameter)
                    return True
            elif parameter == "length":
                if names := _LENGTH_NAMES & set(sent):
                    refused |= names
                    self.quirks.room.unbounded |= refused >= _LENGTH_NAMES
                    return True
            elif parameter in _SHAPES:
                if parameter in sent:
                    refused.add(parameter)
                    return True
            elif parameter == "top_logprobs":
                if sent.get(parameter, 0) > _FEW_ALTERNATIVES:
                    self.quirks.refused.add(parameter)
                    return True
            elif parameter in sent and parameter != "tools":
                return self.refuse(parameter, notices)
        return False


def _sizes(found: Any) -> Iterator[int]:
    entries = (
        found.items() if isinstance(found, dict) else enumerate(found) if isinstance(found, list) else ()
    )
    for key, value in entries:
        yield from [value] if key in _CONTEXT_KEYS and isinstance(value, int) else _sizes(value)
