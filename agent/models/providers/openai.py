"""OpenAI's own service. The API that it shares with others is in `openai_adapter.py`."""

from amicus.agent.models.openai_adapter import OpenAIAdapter
from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    "openai",
    ("api.openai.com", "*.api.openai.com"),
    length_parameter="max_completion_tokens",
    room_rule="larger of the two",
    needs_key=True,
    errors={
        Cause.REPLY_LIMIT: r"could not finish the message because max_tokens",
        Cause.QUOTA: r"insufficient_quota|credit_balance_exhausted|(usage|spend)_limit_exceeded",
        Cause.OVER_TOKEN_RATE: r"request too large",
        Cause.DAILY_QUOTA: r"per[ -]day \([RT]PD\)",
        Cause.OVER_CONTEXT: r"string_above_max_length|reduce the length of the (messages|prompt)",
        Cause.FILTERED: r"invalid_prompt",
        Cause.NO_MODEL: r"model_not_found",
        Cause.RESPONSES_ONLY: r"only supported in v1/responses|not supported in the v1/chat/completions",
    },
    refusals={"encrypted_content": r"encrypted.content", "reasoning_effort": r"reasoning_effort"},
)

ADAPTER = OpenAIAdapter
