"""The description of a provider: its hosts, quirks and errors. Each is a file in `providers/`."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatch
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

# How `max_tokens` counts against a token limit, beside the prompt.
MaxTokensRule = Literal["unused is free", "larger of the two", "added"]

OPENAI_URL = "https://api.openai.com/v1"


class Cause(Enum):
    """Why a request failed, as the user is told. `faults.py` decides what follows from each."""

    MALFORMED_CALL = "the judge wrote a call that the server could not read"
    REPLY_LIMIT = "the reply hit the length limit"
    QUOTA = "the quota is spent"
    USAGE_LIMIT = "the usage limit is reached"
    KEY_BUDGET = "the key's budget is spent"
    OVER_TOKEN_RATE = "the request is larger than the whole token limit"
    DAILY_QUOTA = "the daily quota is spent"
    RATE_LIMIT = "the rate limit was reached"
    CREDIT = "the credit is spent"
    OVER_CONTEXT = "the item is too long for the judge's context"
    OVER_BYTES = "the item is too long for the server"
    FILTERED = "the item was filtered"
    NO_IMAGES = "the judge cannot see the item's images"
    BAD_KEY = "the key was refused; check {keys}"
    NO_MODEL = "the endpoint has no such model; check its name"
    RESPONSES_ONLY = "the chat API does not serve this model; put 'responses:' before its name"
    REGION = "the provider does not serve this region"
    NO_ACCESS = "the account has no access to this model yet"
    FORBIDDEN = "access was refused; check the key and the model's name"
    NO_ROUTE = (
        "nothing is served there; check the base URL (most end in /v1, if they are OpenAI-compatible) "
        "and the model's name"
    )
    BUSY = "the server is busy"
    SERVER_ERROR = "the server failed"
    ERROR_AS_REPLY = "the server sent an error in place of a reply"
    OTHER = "the request was refused"


class ErrorResponse(NamedTuple):
    """The HTTP response behind an error. An error in the middle of a stream has the status 200."""

    status: int
    body: str
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Provider:
    """One provider's quirks. Its error patterns are tried on every error, since gateways pass errors on.

    Attributes:
        hosts: Patterns of its host names. Software that users host themselves has none.
        reply_key: A field that only its replies have, by which it is known at any host.
        fingerprint: The `system_fingerprint` by which it is known at any host.
        length_parameter: What its OpenAI-compatible API calls the limit on a reply.
        room_rule: How that limit counts against a limit on tokens a minute.
        may_drop_tools: It may ignore a request's tools without an error.
        takes_grammar: It can hold a reply to a GBNF grammar.
        needs_key: It answers no request without an API key.
        user_after_tool: It takes a user message straight after a tool's result.
        wants_reasoning: With tools, each turn of the model must come back with its `reasoning_content`.
        counts_a_day: Its rate-limit headers count the requests of a day, not of a minute.
        shifts_context: When a reply outgrows the context, it drops the start of the prompt and goes on.
        context_route: A route of its own that tells the context size, relative to the base URL.
        extra_body: Gives the fields to add to each request, from the user's parameters.
        errors: A pattern for its wording of each cause.
        refusals: A pattern for its refusal of each optional parameter or shape of request.
        read_error: Finds the HTTP response in an exception of its SDK.
    """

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
    wants_reasoning: bool = False
    counts_a_day: bool = False
    shifts_context: bool = False
    context_route: str = ""
    extra_body: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None
    errors: Mapping[Cause, str] = field(default_factory=dict)
    refusals: Mapping[str, str] = field(default_factory=dict)
    read_error: Callable[[BaseException], ErrorResponse | None] | None = None


@cache
def known_providers() -> tuple[Provider, ...]:
    """The provider of each module in `providers/`."""
    package = import_module("amicus.agent.models.providers")
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return tuple(import_module(module.name).PROVIDER for module in modules)


def provider_at(url: str) -> Provider:
    """The provider that owns the URL's host, or else one with no quirks."""
    host = urlsplit(url).hostname or ""
    owners = (one for one in known_providers() if any(fnmatch(host, pattern) for pattern in one.hosts))
    return next(owners, Provider())


def public_url(url: str) -> str:
    """The URL without the parts that can hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
