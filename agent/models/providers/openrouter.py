"""OpenRouter, which drops the middle of a long prompt unless it is told not to."""

from collections.abc import Mapping
from typing import Any

from amicus.agent.models.provider import Cause, Provider

_COMPRESSION = "context-compression"


def _without_compression(params: Mapping[str, Any]) -> dict[str, Any]:
    """Both of its switches for keeping a prompt whole, unless the user has set either."""
    plugins = params.get("plugins") or []
    if params.get("transforms") or not isinstance(plugins, list) or _COMPRESSION in str(plugins):
        return {}
    return {"transforms": [], "plugins": [*plugins, {"id": _COMPRESSION, "enabled": False}]}


PROVIDER = Provider(
    "openrouter",
    ("openrouter.ai", "*.openrouter.ai"),
    extra_body=_without_compression,
    errors={
        Cause.USAGE_LIMIT: r"key limit exceeded",
        Cause.DAILY_QUOTA: r"models-per-day",
        Cause.NO_MODEL: r"not a valid model",
    },
)
