"""A model served by Ollama, through its own API, which alone can set the size of the context."""

import contextlib
import os
import re
from collections.abc import Mapping
from typing import Any

import httpx
import ollama
from langchain_ollama import ChatOllama

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.backend import Completion
from amicus.agent.models.native_backend import NativeBackend
from amicus.agent.models.providers import Provider, public_url
from amicus.agent.models.providers.access import key_of
from amicus.agent.models.request import Request
from amicus.agent.models.truncation import ContextShiftCheck
from amicus.agent.spec import Spec
from amicus.event_loop import on_callers_loop

# These are fields of the request. Any other parameter is one of its `options`.
_KEYWORDS = {"think": "reasoning"} | {
    n: n for n in ("reasoning", "format", "keep_alive", "logprobs", "top_logprobs")
}


class _WholePromptClient(ollama.AsyncClient):
    """Tells Ollama to drop no part of a prompt. The SDK has no argument for these two fields."""

    def __init__(self, client: ollama.AsyncClient) -> None:
        self._client = client._client

    async def _request(self, *args: Any, **options: Any) -> Any:
        if "json" in options:
            options["json"] |= {"truncate": False, "shift": False}
        return await super()._request(*args, **options)


class OllamaBackend(NativeBackend):
    """Older servers cut a prompt whatever they are told, so each reply's token counts are checked too."""

    provider = Provider("ollama", length_parameter="num_predict", shifts_context=True)
    group = "options"

    def __init__(self, model: ChatOllama) -> None:
        # The user's model stays as it is.
        model = model.model_copy()
        model._async_client = _WholePromptClient(model._async_client)
        super().__init__(model)
        self.url = public_url(str(model._async_client._client.base_url))
        self._shifts = ContextShiftCheck(self)

    @classmethod
    def make(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        # The SDK adds /api itself, and /v1 is the OpenAI-compatible route.
        url = re.sub(r"(/v1|/api(/chat)?)?/*$", "", spec.base_url or service_of(spec.judge).url)
        # Without a stand-in the SDK would read the variable, whichever host it is meant for.
        key = key_of(spec) or (os.environ.get("OLLAMA_API_KEY") and "none")
        headers = ({"authorization": f"Bearer {key}"} if key else {}) | spec.sent_headers()
        options = {"headers": headers, "limits": httpx.Limits(max_connections=4096)}
        return ChatOllama(model=name, base_url=url, num_ctx=spec.context_size, client_kwargs=options), url

    async def complete(self, request: Request) -> Completion:
        completion = await super().complete(request)
        await self._shifts.check(completion.reply.usage)
        return completion

    def choices(self, request: Request) -> dict[str, Any]:
        odds: dict[str, Any] = {}
        if (
            request.form
            and request.logprobs
            and self.fixed.get("logprobs", "logprobs" not in self.quirks.refused)
        ):
            points = max(len(slot.scale.points) for slot in request.form.slots)
            odds = {"logprobs": True, "top_logprobs": min(max(points, 5), 20)}
        return super().choices(request) | {name: v for name, v in odds.items() if name not in self.fixed}

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        known = {keyword: settings.pop(name) for name, keyword in _KEYWORDS.items() if name in settings}
        context = {"num_ctx": self.model.num_ctx} if self.model.num_ctx else {}
        return known | {"options": context | settings}

    async def context_size(self) -> int | None:
        if size := self.fixed.get("num_ctx") or self.model.num_ctx:
            return int(size)
        # What the model is served with, which is often far less than it was trained for.
        with contextlib.suppress(ollama.ResponseError, httpx.HTTPError, OSError, ValueError):
            asking = self.model._async_client.ps()
            running = (await (asking if self._is_ours else on_callers_loop(asking))).models
            names = (self.listed_name, f"{self.listed_name}:latest")
            return next((model.context_length for model in running if model.model in names), None)
        return None


BACKEND = OllamaBackend
