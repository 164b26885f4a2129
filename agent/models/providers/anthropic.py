"""Claude, through Anthropic's Messages API."""

import re
from collections.abc import Mapping
from typing import Any

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import BaseMessage, SystemMessage

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.native_backend import SOME_THINKING, NativeBackend, claude_thinking
from amicus.agent.models.providers import Provider
from amicus.agent.models.providers.access import needed_key
from amicus.agent.spec import Spec

# LangChain acts on these. Any other parameter goes into the body as it is.
_KEYWORDS = ("max_tokens", "thinking", "output_config", "effort", "reasoning_effort", "betas", "stop")


class AnthropicBackend(NativeBackend):
    provider = Provider("anthropic", ("api.anthropic.com",))
    no_calls = {"type": "none"}  # noqa: RUF012
    fetches_images = True
    marks_prefix = True

    def __init__(self, model: ChatAnthropic) -> None:
        # The SDK's own retries would slip past the limiter. The user's model stays as it is.
        once = model._async_client.with_options(max_retries=0)
        super().__init__(model.model_copy(update={"_async_client": once}))

    @classmethod
    def make(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        # The SDK adds the route itself.
        url = re.sub(r"(/v1(/messages)?)?/*$", "", spec.base_url or service_of(spec.judge).url)
        given = {"api_key": needed_key(spec), "default_headers": spec.sent_headers()}
        return ChatAnthropic.model_validate({"model": name, "base_url": url, **given}), url

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        known = {name: settings.pop(name) for name in _KEYWORDS if name in settings}
        listed = {name: [known[name]] for name in ("betas", "stop") if isinstance(known.get(name), str)}
        return known | listed | {"extra_body": settings}

    def marked(self, system: BaseMessage) -> BaseMessage:
        return SystemMessage([{"type": "text", "text": system.text, "cache_control": {"type": "ephemeral"}}])

    def thinking(self) -> int:
        # The models that take no temperature are those that may think unasked.
        unasked = self.profile.get("temperature") is False and "thinking" not in self.fixed
        return claude_thinking(self.fixed) or SOME_THINKING * unasked

    def takes_temperature(self) -> bool:
        return super().takes_temperature() and not self.thinking() and not self.fixed.get("top_p")


BACKEND = AnthropicBackend
