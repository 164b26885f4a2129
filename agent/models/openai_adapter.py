"""Drives `ChatOpenAI` for any OpenAI-compatible endpoint, by chat completions or by the Responses API."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from langchain_core.messages import BaseMessage

from amicus.agent.model_prefixes import CHAT_PREFIX, RESPONSES_PREFIX
from amicus.agent.models import openai_chat, openai_http
from amicus.agent.models.adapter import Adapter, OnText, key_of, long_secrets
from amicus.agent.models.backend import Completion
from amicus.agent.models.messages import flatten
from amicus.agent.models.openai_http import Exchange, Send
from amicus.agent.models.provider import OPENAI_URL, known_providers, provider_at, public_url
from amicus.agent.models.request import Request
from amicus.agent.models.responses_api import ResponsesExchange, responses_parameters, with_reasoning_items
from amicus.agent.models.user_params import LENGTH_NAMES, OPENAI_LENGTH_NAMES, to_send
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.options import option

# The fields of `ChatOpenAI` that are parameters of a request.
_SETTINGS = (
    *("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty", "logit_bias"),
    *("logprobs", "top_logprobs", "service_tier", "store", "verbosity", "max_tokens"),
    *("reasoning_effort", "reasoning", "include", "truncation"),
)
# A request without tools is refused if it has these.
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
_RENAMED_AT_AZURE = "2024-09"
_CONTEXT_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")


class OpenAIAdapter(Adapter):
    """Drives `ChatOpenAI`. `params` replace its own settings. `api` is its SDK client, for other routes."""

    no_calls = "none"
    fetches_images = gives_logprobs = is_openai_style = True

    def __init__(self, model: Any, params: Mapping[str, Any] | None = None) -> None:
        super().__init__(model)
        # The SDK's own retries would slip past the limiter.
        self.api: openai.AsyncOpenAI = model.root_async_client.with_options(max_retries=0)
        self.url = public_url(str(self.api.base_url))
        self.traits.provider = self.provider if self.provider.hosts else provider_at(self.url)
        self.secrets += long_secrets(
            self.api.api_key, self.api.base_url.password, *self.api.default_query.values()
        )
        self.send: Send = partial(openai_http.send_by_sdk, self.api)
        self.uses_responses, self._needs_grammar = _uses_responses(model), False
        settings = to_send({name: getattr(model, name) for name in _SETTINGS})
        self._params = dict(model.extra_body or {}) | dict(params or {})
        if LENGTH_NAMES & self._params.keys():
            settings.pop("max_tokens", None)
        self.fixed = settings | model.model_kwargs | self._params
        if self.uses_responses:
            # `ChatOpenAI` would drop some of them, and not translate others.
            self._params = settings | self._params
        # The user's model stays as it is. Its copy keeps its callbacks, cache and rate limiter.
        watched = self.api.with_options(http_client=openai_http.exchange_client())
        changes: dict[str, Any] = {
            name: None for name in _SETTINGS if name in self._params or name not in settings
        }
        changes |= {"root_async_client": watched, "async_client": watched.chat.completions}
        changes |= {"use_responses_api": self.uses_responses, "use_previous_response_id": False}
        self.model = model.model_copy(
            update=changes | {"model_name": self.name, "require_finish_signal": False}
        )

    @classmethod
    def from_spec(cls, spec: Spec) -> "OpenAIAdapter":
        from langchain_openai import ChatOpenAI

        url = urlsplit(spec.base_url or OPENAI_URL)
        if not spec.api_key and provider_at(url.geturl()).needs_key:
            raise InputError(
                f"The model {spec.judge} needs a key: set OPENAI_API_KEY, or give a {option('base_url')}."
            )
        prefix = next((p for p in (RESPONSES_PREFIX, CHAT_PREFIX) if spec.judge.startswith(p)), "")
        if not (name := spec.judge.removeprefix(prefix)):
            raise InputError(f"Name a model after '{prefix}', as in {prefix}gpt-5.")
        api = openai.AsyncOpenAI(
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            api_key=key_of(spec) or "none",
            default_headers=spec.sent_headers(),
            http_client=openai_http.pool(),
            timeout=None,
        )
        # Each setting that LangChain would read from the user's shell, or from its global cache, is given.
        model = ChatOpenAI(
            model=name,
            base_url=str(api.base_url),
            api_key=_no_key,
            root_async_client=api,
            async_client=api.chat.completions,
            use_responses_api=prefix == RESPONSES_PREFIX,
            output_version="responses/v1" if prefix == RESPONSES_PREFIX else "v0",
            openai_proxy=None,
            temperature=None,
            stream_chunk_timeout=None,
            cache=False,
        )
        self = cls(model, spec.params)
        # A gateway may serve any model under one of OpenAI's names, so LangChain's profile does not count.
        self.is_users, self.profile, self.send = False, {}, openai_http.send_by_pool
        self.secrets += spec.secrets()
        return self

    def length_name(self) -> str | None:
        usual, refused = self.traits.provider.length_parameter, self.traits.refused
        return usual if usual not in refused else min(OPENAI_LENGTH_NAMES - refused, default=None)

    def takes_temperature(self) -> bool:
        """The server says so if it does not. It can depend on the reasoning effort."""
        return True

    def extra_options(self, request: Request, with_tools: bool) -> dict[str, Any]:
        options: dict[str, Any] = {}
        refused = self.traits.refused
        if "reasoning_effort" in refused:
            options["reasoning_effort"] = "none"
        if self.uses_responses and "encrypted_content" not in refused:
            options["encrypted_content"] = True
        if request.form and not (with_tools or request.prose):
            # Only a model that has shown the need gets a grammar, since that also stops it thinking.
            self._needs_grammar |= request.repair or "tools" in refused
            if self._needs_grammar and self.traits.provider.takes_grammar and "grammar" not in refused:
                # Left to itself, a small model calls no tool at all, or the same one for ever.
                unused = [name for name in request.callable_tools if name not in request.consulted]
                options["grammar"] = request.form.grammar(unused, must_call=not request.consulted)
        return options

    def shapes(self, request: Request) -> list[str]:
        unsigned = ["unsigned calls"] * openai_chat.lacks_thinking(request.messages)
        shapes = [*unsigned, "turns without reasoning", "user after tool"]
        return [shape for shape in shapes if shape not in self.traits.refused]

    def messages(self, request: Request, with_tools: bool) -> Sequence[BaseMessage]:
        if not with_tools:
            return request.in_text
        messages, refused, provider = request.messages, self.traits.refused, self.traits.provider
        if "unsigned calls" in refused and openai_chat.lacks_thinking(messages):
            # The thinking that must come with a call was never given out, so the call goes as text.
            messages = flatten(messages)
        if "user after tool" in refused or not provider.user_after_tool:
            messages = openai_chat.without_user_after_tool(messages)
        if self.uses_responses:
            return [with_reasoning_items(message, bool(self.fixed.get("store"))) for message in messages]
        has_reasoning = any("reasoning_content" in openai_chat.echo_in(message) for message in messages)
        if has_reasoning or provider.wants_reasoning or "turns without reasoning" in refused:
            return list(map(openai_chat.with_reasoning, messages))
        return messages

    async def complete(
        self, messages: Sequence[BaseMessage], options: dict[str, Any], on_text: OnText
    ) -> Completion:
        tools, diverted = options.pop("tools", None), openai_http.diverted_to.get()
        send = diverted or self.send
        keywords = to_send({"tools": tools, "extra_body": self._body(options, bool(tools), bool(on_text))})
        exchange: Exchange = (
            ResponsesExchange(send)
            if self.uses_responses
            else openai_chat.ChatExchange(send, messages, hides_logprobs=not self.is_users)
        )
        if diverted:
            completion = await exchange.run(self.model.ainvoke(messages, stream=False, **keywords))
        else:
            completion = await self.on_its_loop(
                exchange.run(self.invoke(self.model, messages, on_text, keywords))
            )
        self._identify(exchange)
        return completion

    def _body(self, options: Mapping[str, Any], with_tools: bool, is_streamed: bool) -> dict[str, Any]:
        """The parameters, for `extra_body`. As keywords, `ChatOpenAI` would rename some and refuse others."""
        provider, body = self.traits.provider, {**options, **self._params}
        if is_streamed and not self.uses_responses:
            body.setdefault("stream_options", {"include_usage": True})
        if provider.extra_body:
            body |= provider.extra_body(self.fixed)
        # OpenAI's reasoning models refuse `max_tokens`. Azure's older versions know no other name.
        is_old = str(self.api.default_query.get("api-version", "v1")) < _RENAMED_AT_AZURE
        if self._params.get("max_tokens") and provider.length_parameter != "max_tokens" and not is_old:
            body.setdefault(provider.length_parameter, body.pop("max_tokens"))
        if not with_tools:
            body |= dict.fromkeys(self.fixed.keys() & _ONLY_WITH_TOOLS)
        if self.uses_responses:
            body = responses_parameters(body)
        return {name: openai.omit if value is None else value for name, value in body.items()}

    def _identify(self, exchange: Exchange) -> None:
        """Learns from a reply which server this is, unless its host has shown that."""
        if not self.traits.provider.hosts:
            for provider in known_providers():
                has_its_fingerprint = provider.fingerprint and provider.fingerprint == exchange.fingerprint
                if has_its_fingerprint or (provider.reply_key and provider.reply_key in exchange.keys):
                    self.traits.provider = provider

    async def context_size(self) -> int | None:
        """Asks the provider's own route, and then the list of models."""
        for route in filter(None, (self.traits.provider.context_route, "/models")):
            with contextlib.suppress(openai.OpenAIError, ValueError, TimeoutError):
                async with asyncio.timeout(10):
                    found = (await self.on_its_loop(self.api.get(route, cast_to=httpx2.Response))).json()
                if size := next(_context_sizes(self._entry_in(found)), None):
                    return size
        return None

    def _entry_in(self, found: Any) -> Any:
        """The part of a list of models that is about this one. A lone model may be listed under any name."""
        match found:
            case {"data": [_, _, *_] as listed}:
                return [one for one in listed if isinstance(one, dict) and one.get("id") == self.name]
            case {"models": list() as loaded} if "data" not in found:
                names = (self.name, f"{self.name}:latest")
                return [one for one in loaded if isinstance(one, dict) and one.get("model") in names]
        return found


async def _no_key() -> str:
    """The key is in the SDK client. Given an async function, `ChatOpenAI` makes no sync client."""
    return "none"


def _uses_responses(model: Any) -> bool:
    """`ChatOpenAI` decides when it is made, except in these cases, which it decides for each request."""
    if model.use_responses_api is not None:
        return bool(model.use_responses_api)
    return (model.model_name or "").lower().startswith("gpt-6") or "text" in model.model_kwargs


def _context_sizes(found: Any) -> Iterator[int]:
    entries = (
        found.items() if isinstance(found, dict) else enumerate(found) if isinstance(found, list) else ()
    )
    for key, value in entries:
        yield from [value] if key in _CONTEXT_KEYS and isinstance(value, int) else _context_sizes(value)
