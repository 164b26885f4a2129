"""What a provider's error means, as one table."""

import contextlib
import json
import re
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from amicus.agent.models.sdk_errors import Response, response_behind
from amicus.errors import AmicusError, Unscorable
from amicus.usage import Usage


class FaultKind(Enum):
    TRANSIENT = auto()  # Try again.
    TIMEOUT = auto()  # Try again, but less often, since each try is slow and may be billed.
    UNREACHABLE = auto()  # Try again, then stop the run.
    THROTTLED = auto()  # Everyone slows down, then try again.
    ITEM = auto()  # This item is unscored.
    UNKNOWN = auto()  # This item is unscored; if all fail alike, the run stops.
    SETUP = auto()  # The user must correct a setting.
    SPENT = auto()  # The run stops, and can resume later.


@dataclass
class Fault(Exception):
    """`parameters` are those that the error names, likeliest first. `sent` and `room` are the request's.

    One that is `too_long` may state the `limit`, in tokens. `objection` is the provider's own text, if
    it found fault with the request itself. With `needs_room` or `garbled`, it was the reply that failed.
    `usage` is that of a reply that cannot be used, and is billed all the same.
    """

    kind: FaultKind
    cause: str
    parameters: tuple[str, ...] = ()
    retry_after: float | None = None
    sent: dict[str, Any] = field(default_factory=dict)
    too_long: bool = False
    limit: int | None = None
    objection: str = field(default="", repr=False)
    room: int = 0
    needs_room: bool = False
    garbled: bool = False
    usage: Usage | None = None
    response: Response | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.cause


class TooLong(Unscorable):
    """The model cannot read so long a prompt. `sent` is the estimate of one that it refused, in tokens."""

    def __init__(self, cause: str, limit: int | None = None, sent: int = 0) -> None:
        super().__init__(cause)
        self.limit, self.sent = limit, sent


CANNOT_SEE_IMAGES = "the judge cannot see the item's images"

_ANY = range(1000)
_REFUSED = (400, 403, 404, 422, 500, 501)
_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|credit balance is too low|(usage|spend)_limit_exceeded|"
    r"credits are depleted|exceeded its [\w ]{0,20}spending cap"
)
_TOO_LONG = (
    r"context[_ ]length|exceed_context_size|context (size|window)|prompt is too long|"
    r"input token count.{0,200}exceeds|string_above_max_length|maximum (prompt|model) length|"
    r"maximum allowed input length|prompt token count.{0,40}exceeds|exceeded model token limit|"
    r"reduce the length of the (messages|prompt)|range of input length|`inputs` (tokens \+|must have less)"
)
_LIMIT = re.compile(
    r"(?:(?:context|maximum prompt|maximum model|allowed input) (?:length|size|window)(?: is| of)?(?: only)?|"
    r"n_ctx|tokens allowed|(?:configured|exceeds the) limit of|model token limit|"
    r": Limit)\W{1,3}(\d[\d,]{0,10})|\b(\d[\d,]{0,10}) maximum",
    re.IGNORECASE,
)
_PARAM = r'"param": ?("[^"]*")'
_OVER_ROOM = "the reply hit the length limit"
MALFORMED_CALL = "the judge wrote a call that the server could not read"
_OVER_RATE = "the request is larger than the whole token limit"
_OVER_CONTEXT = "the item is too long for the judge's context"
_OVER_BYTES = "the item is too long for the server"
_NO_IMAGES = r"\bimages?\b|image_url|multi.?modal|\bvision\b|mmproj|content.{0,40}(must be|valid) a? ?string"
_NO_MODEL = r"model_not_found|DeploymentNotFound|model.{0,80}(not found|does not exist)|not a valid model"
_NO_CONNECTION = r"APIConnectionError|\bConnect(ion)?Error|ClientConnectorError"
_BROKE_OFF = r"Connect|Timeout|ProtocolError|ReadError|ClientPayloadError|IncompleteRead"

# The first row that matches decides: statuses, a pattern for the body, the kind, and its plain name.
_RULES: tuple[tuple[Container[int], str, FaultKind, str], ...] = (
    ((200, 400), r"tool_use_failed", FaultKind.TRANSIENT, MALFORMED_CALL),
    ((200, 400), r"could not finish the message because max_tokens", FaultKind.ITEM, _OVER_ROOM),
    (_ANY, _QUOTA, FaultKind.SPENT, "the quota is spent"),
    # The own APIs of Anthropic and Bedrock.
    ((429,), r"too many tokens per day", FaultKind.SPENT, "the daily quota is spent"),
    ((400,), r"ServiceQuotaExceededException", FaultKind.THROTTLED, "the rate limit was reached"),
    ((200,), r"rate_limit_error", FaultKind.THROTTLED, "the rate limit was reached"),
    ((424,), r"Model(Stream)?ErrorException", FaultKind.TRANSIENT, "the server failed"),
    ((400,), r"input is too long|too many input tokens|exceed context limit", FaultKind.ITEM, _OVER_CONTEXT),
    (
        (400, 403),
        r"UnrecognizedClient|ExpiredToken|InvalidSignature|Authentication failed",
        FaultKind.SETUP,
        "the key was refused; check AMICUS_API_KEY or OPENAI_API_KEY",
    ),
    (
        (400, 404),
        r"model identifier is invalid|on-demand throughput|end of its life|marked by provider as legacy|"
        r"model.{0,80}no longer available",
        FaultKind.SETUP,
        "the endpoint has no such model; check its name",
    ),
    (
        _ANY,
        r"reached your [\w ]{0,30}usage limit|spend_limit_reached|key limit exceeded",
        FaultKind.SPENT,
        "the usage limit is reached",
    ),
    (
        _ANY,
        r"budget_exceeded|budget has been exceeded|ExceededBudget",
        FaultKind.SPENT,
        "the key's budget is spent",
    ),
    ((429, 413), r"request too large", FaultKind.ITEM, _OVER_RATE),
    (
        (429,),
        r"quotaId\W+\w*PerDay|per[ -]day \([RT]PD\)|models-per-day",
        FaultKind.SPENT,
        "the daily quota is spent",
    ),
    ((429,), "", FaultKind.THROTTLED, "the rate limit was reached"),
    ((402,), "", FaultKind.SPENT, "the credit is spent"),
    (_ANY, _TOO_LONG, FaultKind.ITEM, _OVER_CONTEXT),
    ((413,), "", FaultKind.ITEM, _OVER_BYTES),
    (
        (400, 403),
        r"content[_ ](filter|policy)|moderation|flagged|invalid_prompt",
        FaultKind.ITEM,
        "the item was filtered",
    ),
    ((400, 404, 415, 422, 500, 501), _NO_IMAGES, FaultKind.ITEM, CANNOT_SEE_IMAGES),
    ((401,), "", FaultKind.SETUP, "the key was refused; check AMICUS_API_KEY or OPENAI_API_KEY"),
    ((400,), r"api[_ ]key", FaultKind.SETUP, "the key was refused; check AMICUS_API_KEY or OPENAI_API_KEY"),
    ((400, 403, 404), _NO_MODEL, FaultKind.SETUP, "the endpoint has no such model; check its name"),
    (
        (400, 404, 422),
        r"invalid[_ ]model\b|model not exist|not_found_error.{0,80}model: |model: .{0,80}not_found_error",
        FaultKind.SETUP,
        "the endpoint has no such model; check its name",
    ),
    (
        (400, 404),
        r"only supported in v1/responses|not supported in the v1/chat/completions",
        FaultKind.SETUP,
        "the chat API does not serve this model; put 'responses:' before its name",
    ),
    ((400,), r"location is not supported", FaultKind.SETUP, "the provider does not serve this region"),
    ((404,), r"use case details", FaultKind.SETUP, "the account has no access to this model yet"),
    ((403,), "", FaultKind.SETUP, "access was refused; check the key and the model's name"),
    (
        (404, 405),
        "",
        FaultKind.SETUP,
        "nothing is served there; check the base URL (most end in /v1) and the model's name",
    ),
    ((408, 409, 425), "", FaultKind.TRANSIENT, "the server is busy"),
    (range(500, 600), "", FaultKind.TRANSIENT, "the server failed"),
    ((200,), "", FaultKind.TRANSIENT, "the server sent an error in place of a reply"),
    (_ANY, "", FaultKind.UNKNOWN, "the request was refused"),
)

# The mildest remedy comes first: an error about `top_logprobs` need not cost us logprobs.
_PARAMETERS = {
    "bare turns": r"reasoning_content.{0,40}must be passed|missing.{0,9}reasoning_content|"
    r"reasoning_content is missing",
    "unsigned calls": r"expected .thinking. or|start with a thinking block|missing a .?thought_signature",
    "user after tool": r"role .user. after role .tool.",
    "encrypted_content": r"encrypted.content",
    "reasoning_effort": r"reasoning_effort",
    "top_logprobs": r"top_logprobs",
    "logprobs": r"logprob",
    "temperature": r"temperature",
    "length": r"max_(completion_|output_)?tokens|maximum tokens you requested",
    "grammar": r"grammar",
    "prompt_caching": r"prompt caching|cache_?point|cache_control",
    "tool_choice": r"tool_choice\W+none|none\W+tool_choice",
    "tools": r"\btools?\b|tool[_-](choice|call|use)|function[ _]call",
    "system": r"system (role|message)|role.{0,40}'system'|developer instruction",
}


def classify(
    status: int, body: str, headers: Mapping[str, str], model: str = "", has_images: bool = True
) -> Fault:
    """The fault that an HTTP error stands for, with any parameters that the server refused.

    `model` and `has_images` describe the request, where it is known.
    """
    response = Response(status, body, headers)
    message, inner_status = _unwrap(body)
    if status == 200 and inner_status:
        status = inner_status
    retry_after = _retry_after(body, headers)
    body, wording = _without_model_names(body, model), _without_model_names(message, model)
    kind, name = next(
        (kind, name)
        for statuses, pattern, kind, name in _RULES
        if status in statuses
        and (has_images or name != CANNOT_SEE_IMAGES)
        and re.search(pattern, body, re.IGNORECASE)
    )
    if status == 402 and retry_after is not None:
        kind = FaultKind.THROTTLED
    named = tuple(p for p, pattern in _PARAMETERS.items() if re.search(pattern, body, re.IGNORECASE))
    parameters = named if status in _REFUSED and kind not in (FaultKind.ITEM, FaultKind.SPENT) else ()
    fault = Fault(
        kind, f"{name} (HTTP {status}: {message[:600]})", parameters, retry_after, response=response
    )
    if (status in (400, 422) and kind is FaultKind.UNKNOWN) or parameters:
        fault.objection = f"{wording} {' '.join(re.findall(_PARAM, body))}"
    fault.needs_room, fault.garbled = name == _OVER_ROOM, name == MALFORMED_CALL
    if fault.garbled:
        # The body quotes what the model wrote, which may hold any word.
        fault.parameters, fault.objection = ("tools",), ""
    fault.too_long = name in (_OVER_RATE, _OVER_CONTEXT, _OVER_BYTES)
    if fault.too_long and (stated := _LIMIT.search(f"{wording} {body}")):
        fault.limit = int((stated[1] or stated[2]).replace(",", ""))
    return fault


def _without_model_names(text: str, model: str) -> str:
    """A name such as `llama3.2-vision` or `groq-tool-use` says nothing about the error that quotes it."""

    def masked(found: re.Match[str]) -> str:
        word = found[0]
        # A gateway may name the model behind an alias, so any word with a hyphen and a version counts.
        is_versioned = "-" in word and re.search(r"[a-z]-?\d", word, re.IGNORECASE)
        # The server may add a registry's path and a tag.
        is_ours = model and re.search(rf"(^|/){re.escape(model)}(:|$)", word, re.IGNORECASE)
        # A name that is an ordinary word counts only in quotes.
        is_prose = word.isalpha() and text[found.start() - 1 : found.start()] not in ("'", '"', "`")
        return "MODEL" if is_ours and not is_prose else "NAME" if is_versioned else word

    return re.sub(r"\w+(?:[-./:@]\w+)*", masked, text)


def fault_of(error: Exception) -> Fault:
    """What an SDK's error means. SDKs share no base class, but they name their classes alike."""
    if response := response_behind(error):
        return classify(*response)
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if re.search(_NO_CONNECTION, names):
        cause = error.__cause__ or error
        return Fault(FaultKind.UNREACHABLE, f"the connection failed ({str(cause) or type(cause).__name__})")
    kind = FaultKind.TRANSIENT if re.search(_BROKE_OFF, names) else FaultKind.UNKNOWN
    return Fault(kind, f"{type(error).__name__}: {error}")


@contextlib.contextmanager
def as_faults(secrets: Sequence[str] = (), model: str = "", has_images: bool = True) -> Iterator[None]:
    """Raises what goes wrong as a `Fault`, without the secrets: some servers quote the key they refuse."""
    try:
        yield
    except AmicusError:
        raise
    except Exception as error:
        fault = error if isinstance(error, Fault) else fault_of(error)
        if model and fault.response:
            fault = classify(*fault.response, model, has_images)
        # A lone surrogate cannot be stored.
        fault.cause = hidden(fault.cause, secrets).encode(errors="replace").decode()
        raise fault from None


def hidden(text: str, secrets: Sequence[str]) -> str:
    """The text without the secrets."""
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


def _unwrap(body: str) -> tuple[str, int | None]:
    """The message in an error body, and the status that it names."""
    with contextlib.suppress(ValueError, LookupError, AttributeError, RecursionError):
        parsed = json.loads(body)
        parsed = parsed[0] if isinstance(parsed, list) else parsed
        error = parsed.get("error") or parsed
        if isinstance(error, str):
            return error, None
        code = str(error.get("code"))
        message, about = str(error.get("message") or body), error.get("metadata")
        if isinstance(about, dict) and (raw := about.get("raw")):
            # OpenRouter's own message says only that the provider failed.
            message += f": {_unwrap(raw if isinstance(raw, str) else json.dumps(raw))[0]}"
        return message, int(code) if re.fullmatch(r"[45]\d\d", code) else None
    return " ".join(re.sub(r"<[^>]*>", " ", body[:2000]).split()), None


def duration(written: str) -> float | None:
    """Seconds, from `20`, `1.5s`, `250ms` or `6m0s`."""
    units = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
    if not re.fullmatch(r"(\d+(\.\d+)?(ms|s|m|h|$))+", written.strip()):
        return None
    return sum(float(n) * units[unit] for n, unit in re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h|)", written))


def _retry_after(body: str, headers: Mapping[str, str]) -> float | None:
    if (seconds := duration(f"{headers.get('retry-after-ms')}ms")) is not None:
        return seconds
    if written := headers.get("retry-after"):
        if (seconds := duration(written)) is not None:
            return seconds
        with contextlib.suppress(ValueError):
            return max(parsedate_to_datetime(written).timestamp() - time.time(), 0)
    stated = re.search(r"(?:retryDelay\W+|try again in )((?:[\d.]+(?:ms|s|m|h))+)", body)
    return duration(stated[1]) if stated else None
