"""Mistral, which refuses a user message after a tool's result."""

from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    "mistral",
    ("api.mistral.ai",),
    user_after_tool=False,
    errors={Cause.NO_MODEL: r"invalid[_ ]model\b"},
    refusals={"user after tool": r"role .user. after role .tool."},
)
