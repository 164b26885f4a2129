"""Claude, through Anthropic's Messages API."""

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.adapter import SOME_THINKING, Adapter, needed_key, rebuilt
from amicus.agent.models.provider import Cause, Provider
from amicus.agent.spec import Spec

# LangChain acts on these. Any other parameter goes into the body as it is.
_KEYWORDS = ("max_tokens", "thinking", "output_config", "effort", "reasoning_effort", "betas", "stop")

PROVIDER = Provider(
    "anthropic",
    ("api.anthropic.com",),
    errors={
        Cause.QUOTA: r"credit balance is too low",
        Cause.USAGE_LIMIT: r"reached your [\w ]{0,30}usage limit",
        Cause.RATE_LIMIT: r"rate_limit_error",
        Cause.OVER_CONTEXT: r"prompt is too long|exceed context limit",
        Cause.NO_MODEL: r"not_found_error.{0,80}model: |model: .{0,80}not_found_error",
    },
    refusals={
        "unsigned calls": r"expected .thinking. or|start with a thinking block",
        "prompt_caching": r"cache_control",
    },
)


class AnthropicAdapter(Adapter):
    """Drives `ChatAnthropic`."""

    provider = PROVIDER
    no_calls = {"type": "none"}  # noqa: RUF012
    fetches_images = True
    caches_prompts = True

    def __init__(self, model: Any) -> None:
        # The SDK's own retries would slip past the limiter.
        if model.async_client:
            model = model.model_copy(update={"async_client": model.async_client.with_options(max_retries=0)})
        super().__init__(rebuilt(model, max_retries=0) if model.max_retries else model)

    @classmethod
    def make_model(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        from langchain_anthropic import ChatAnthropic

        # The SDK adds the route itself.
        url = re.sub(r"(/v1(/messages)?)?/*$", "", spec.base_url or service_of(spec.judge).url)
        given = {"api_key": needed_key(spec), "default_headers": spec.sent_headers(), "max_retries": 0}
        return ChatAnthropic.model_validate({"model": name, "base_url": url, **given}), url

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        known = {name: settings.pop(name) for name in _KEYWORDS if name in settings}
        listed = {name: [known[name]] for name in ("betas", "stop") if isinstance(known.get(name), str)}
        return known | listed | {"extra_body": settings}

    def with_cache_mark(self, system: BaseMessage) -> BaseMessage:
        return SystemMessage([{"type": "text", "text": system.text, "cache_control": {"type": "ephemeral"}}])

    def thinking_tokens(self) -> int:
        # The models that take no temperature are those that may think unasked.
        unasked = self.profile.get("temperature") is False and "thinking" not in self.fixed
        return claude_thinking(self.fixed) or SOME_THINKING * unasked

    def takes_temperature(self) -> bool:
        return super().takes_temperature() and not self.thinking_tokens() and not self.fixed.get("top_p")


def claude_thinking(params: Mapping[str, Any]) -> int:
    """The tokens that Claude's `thinking` and effort parameters ask for, at Anthropic or on Bedrock."""
    thinking = params.get("thinking")
    if isinstance(thinking, Mapping):
        budget = thinking.get("budget_tokens")
        return budget if isinstance(budget, int) else SOME_THINKING * (thinking.get("type") != "disabled")
    return SOME_THINKING * any(params.get(name) for name in ("effort", "reasoning_effort", "output_config"))


ADAPTER = AnthropicAdapter
