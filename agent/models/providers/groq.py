"""Groq, which answers a malformed tool call with an error."""

from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    "groq",
    ("api.groq.com",),
    counts_a_day=True,
    errors={Cause.MALFORMED_CALL: r"tool_use_failed", Cause.USAGE_LIMIT: r"spend_limit_reached"},
)
