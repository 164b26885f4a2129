"""Judges at providers that have their own API. Each module imports its SDK, so import them lazily."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

# How `max_tokens` counts against a token limit, beside the prompt.
MaxTokensRule = Literal["unused is free", "larger of the two", "added"]

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Provider:
    """A provider is known by its host or, if it runs anywhere, by a key or fingerprint in its replies."""

    name: str = "openai-compatible"
    hosts: tuple[str, ...] = ()
    reply_key: str = ""
    fingerprint: str = ""
    length_parameter: str = "max_tokens"
    room_rule: MaxTokensRule = "unused is free"
    may_drop_tools: bool = False
    takes_grammar: bool = False
    needs_key: bool = False
    user_after_tool: bool = True
    # With tools, every turn of the model must come back with its `reasoning_content`.
    wants_reasoning: bool = False
    # Its headers count the requests of a day, under the names that others use for a minute.
    counts_a_day: bool = False
    # Unless it is told not to, it drops the middle of a prompt that is too long.
    compresses_prompts: bool = False
    # When a reply outgrows the context, it drops the start of the prompt and goes on.
    shifts_context: bool = False


PROVIDERS = (
    Provider(
        "openai",
        ("api.openai.com",),
        length_parameter="max_completion_tokens",
        room_rule="larger of the two",
        needs_key=True,
    ),
    Provider(
        "azure",
        (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
        reply_key="prompt_filter_results",
        length_parameter="max_completion_tokens",
        room_rule="added",
    ),
    Provider("anthropic", ("api.anthropic.com",)),
    Provider("gemini", ("generativelanguage.googleapis.com",)),
    Provider("deepseek", ("api.deepseek.com",), wants_reasoning=True),
    Provider("groq", ("api.groq.com",), counts_a_day=True),
    Provider("mistral", ("api.mistral.ai",), user_after_tool=False),
    Provider("openrouter", ("openrouter.ai",), compresses_prompts=True),
    Provider("ollama", fingerprint="fp_ollama", shifts_context=True),
    Provider("llama.cpp", reply_key="timings", may_drop_tools=True, takes_grammar=True),
)


def provider_at(url: str) -> Provider:
    host = urlsplit(url).hostname or ""
    return next((provider for provider in PROVIDERS if host.endswith(provider.hosts)), Provider())


def public_url(url: str) -> str:
    """The URL without the parts that can hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
