"""Ollama. Its own API can set the size of the context, which its OpenAI-compatible one cannot."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.adapter import Adapter, key_of, rebuilt
from amicus.agent.models.provider import Provider, public_url
from amicus.agent.spec import Spec

if TYPE_CHECKING:
    import httpx

# These are fields of the request. Any other parameter is one of its `options`.
_KEYWORDS = {"think": "reasoning"} | {
    n: n for n in ("reasoning", "format", "keep_alive", "logprobs", "top_logprobs")
}

PROVIDER = Provider("ollama", fingerprint="fp_ollama", shifts_context=True, context_route="/../api/ps")


class OllamaAdapter(Adapter):
    """Drives `ChatOllama`."""

    provider = PROVIDER
    length_parameter = "num_predict"
    gives_logprobs = gives_finish_reasons = True
    group = "options"

    def __init__(self, model: Any) -> None:
        import ollama

        options = (model.client_kwargs or {}) | (model.async_client_kwargs or {})
        hooks = dict(options.get("event_hooks") or {})
        hooks["request"] = [_keep_prompt_whole, *hooks.get("request", ())]
        hooked = (model.async_client_kwargs or {}) | {"event_hooks": hooks}
        super().__init__(rebuilt(model, async_client_kwargs=hooked, validate_model_on_init=False))
        service = service_of("ollama:")
        host = model.base_url or service.usual()["base_url"] or service.url
        self.url = public_url(host if "://" in host else f"http://{host}")
        self._api = ollama.AsyncClient(host, **options)

    @classmethod
    def make_model(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        import httpx
        from langchain_ollama import ChatOllama

        # The SDK adds /api itself, and /v1 is the OpenAI-compatible route.
        url = re.sub(r"(/v1|/api(/chat)?)?/*$", "", spec.base_url or service_of(spec.judge).url)
        # Without a placeholder the SDK would read the variable, whichever host it is meant for.
        key = key_of(spec) or (os.environ.get("OLLAMA_API_KEY") and "none")
        headers = ({"authorization": f"Bearer {key}"} if key else {}) | spec.sent_headers()
        options = {"headers": headers, "limits": httpx.Limits(max_connections=4096)}
        return ChatOllama(model=name, base_url=url, num_ctx=spec.context_size, client_kwargs=options), url

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        known = {keyword: settings.pop(name) for name, keyword in _KEYWORDS.items() if name in settings}
        context = {"num_ctx": self.model.num_ctx} if self.model.num_ctx else {}
        return known | {"options": context | settings}

    async def context_size(self) -> int | None:
        import httpx
        import ollama

        if size := self.fixed.get("num_ctx") or self.model.num_ctx:
            return int(size)
        # What the model is served with, which is often far less than it was trained for.
        with contextlib.suppress(ollama.ResponseError, httpx.HTTPError, OSError, ValueError):
            running = (await self.on_its_loop(self._api.ps())).models
            names = (self.name, f"{self.name}:latest")
            return next((model.context_length for model in running if model.model in names), None)
        return None


async def _keep_prompt_whole(request: "httpx.Request") -> None:
    """An HTTP hook that tells Ollama to drop no part of a prompt. The SDK has no argument for that."""
    import httpx

    if request.url.path.endswith("/api/chat"):
        body = json.dumps(json.loads(await request.aread()) | {"truncate": False, "shift": False}).encode()
        request.stream, request.headers["content-length"] = httpx.ByteStream(body), str(len(body))


ADAPTER = OllamaAdapter
