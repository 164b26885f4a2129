"""Turns a failed request into a `Fault`, which says whether to retry, to skip the item or to stop."""

import contextlib
import json
import re
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from amicus.agent.models.provider import Cause, ErrorResponse, known_providers
from amicus.errors import AmicusError, Unscorable
from amicus.usage import Usage


class FaultKind(Enum):
    """What is to be done about a fault."""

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
    """A request that failed.

    Attributes:
        parameters: The optional parameters that the error names, the mildest to give up first.
        sent: The optional parameters that the request had.
        too_long: Whether the prompt was too long. The error may state the `limit`, in tokens.
        objection: The provider's own text, if it refused the request as invalid.
        room: The tokens that the request allowed for the reply.
        needs_room: Whether the reply hit that limit.
        garbled: Whether the model wrote a tool call that the server could not parse.
        usage: That of a reply that cannot be used, and is billed all the same.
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
    response: ErrorResponse | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.cause


class TooLong(Unscorable):
    """The model cannot read so long a prompt. `sent` is the estimate of one that it refused, in tokens."""

    def __init__(self, cause: str, limit: int | None = None, sent: int = 0) -> None:
        super().__init__(cause)
        self.limit, self.sent = limit, sent


class _Rule(NamedTuple):
    """A cause holds at any of `statuses`, and at any of `if_worded` where a provider's pattern matches."""

    kind: FaultKind
    statuses: Container[int] = ()
    if_worded: Container[int] = ()


CANNOT_SEE_IMAGES = Cause.NO_IMAGES.value
OPENAI_KEYS = "AMICUS_API_KEY or OPENAI_API_KEY"
# Ways to write a request that a server may refuse, and that can be given up at no loss.
SHAPES = ("turns without reasoning", "unsigned calls", "user after tool", "encrypted_content")
# The mildest remedy comes first: an error about `top_logprobs` need not cost us logprobs.
_OPTIONAL = (
    *SHAPES,
    *("reasoning_effort", "top_logprobs", "logprobs", "temperature", "length", "grammar"),
    *("prompt_caching", "tool_choice", "tools", "system"),
)
_ANY = range(1000)
# The first that holds decides.
_RULES = {
    Cause.MALFORMED_CALL: _Rule(FaultKind.TRANSIENT, if_worded=(200, 400)),
    Cause.REPLY_LIMIT: _Rule(FaultKind.ITEM, if_worded=(200, 400)),
    Cause.QUOTA: _Rule(FaultKind.SPENT, if_worded=_ANY),
    Cause.USAGE_LIMIT: _Rule(FaultKind.SPENT, if_worded=_ANY),
    Cause.KEY_BUDGET: _Rule(FaultKind.SPENT, if_worded=_ANY),
    Cause.OVER_TOKEN_RATE: _Rule(FaultKind.ITEM, if_worded=(413, 429)),
    Cause.DAILY_QUOTA: _Rule(FaultKind.SPENT, if_worded=(429,)),
    Cause.RATE_LIMIT: _Rule(FaultKind.THROTTLED, (429,), if_worded=(200, 400)),
    Cause.CREDIT: _Rule(FaultKind.SPENT, (402,)),
    Cause.OVER_CONTEXT: _Rule(FaultKind.ITEM, if_worded=_ANY),
    Cause.OVER_BYTES: _Rule(FaultKind.ITEM, (413,)),
    Cause.FILTERED: _Rule(FaultKind.ITEM, if_worded=(400, 403)),
    Cause.NO_IMAGES: _Rule(FaultKind.ITEM, if_worded=(400, 404, 415, 422, 500, 501)),
    Cause.BAD_KEY: _Rule(FaultKind.SETUP, (401,), if_worded=(400, 403)),
    Cause.NO_MODEL: _Rule(FaultKind.SETUP, if_worded=(400, 403, 404, 422)),
    Cause.RESPONSES_ONLY: _Rule(FaultKind.SETUP, if_worded=(400, 404)),
    Cause.REGION: _Rule(FaultKind.SETUP, if_worded=(400,)),
    Cause.NO_ACCESS: _Rule(FaultKind.SETUP, if_worded=(404,)),
    Cause.FORBIDDEN: _Rule(FaultKind.SETUP, (403,)),
    Cause.NO_ROUTE: _Rule(FaultKind.SETUP, (404, 405)),
    Cause.BUSY: _Rule(FaultKind.TRANSIENT, (408, 409, 425)),
    Cause.SERVER_ERROR: _Rule(FaultKind.TRANSIENT, range(500, 600), if_worded=(424,)),
    Cause.ERROR_AS_REPLY: _Rule(FaultKind.TRANSIENT, (200,)),
    Cause.OTHER: _Rule(FaultKind.UNKNOWN, _ANY),
}
_REFUSED = (400, 403, 404, 422, 500, 501)
_LIMIT = re.compile(
    r"(?:(?:context|maximum prompt|maximum model|allowed input) (?:length|size|window)(?: is| of)?(?: only)?|"
    r"n_ctx|tokens allowed|(?:configured|exceeds the) limit of|model token limit|"
    r": Limit)\W{1,3}(\d[\d,]{0,10})|\b(\d[\d,]{0,10}) maximum",
    re.IGNORECASE,
)
_PARAM = r'"param": ?("[^"]*")'
_NO_CONNECTION = r"APIConnectionError|\bConnect(ion)?Error|ClientConnectorError"
_BROKE_OFF = r"Connect|Timeout|ProtocolError|ReadError|ClientPayloadError|IncompleteRead"


def classify(
    status: int,
    body: str,
    headers: Mapping[str, str],
    model: str = "",
    has_images: bool = True,
    keys: str = OPENAI_KEYS,
    secrets: Sequence[str] = (),
) -> Fault:
    """The fault that an HTTP error stands for, with any parameters that the server refused.

    `model` and `has_images` describe the request, and `keys` names the variables that hold its key.
    `secrets` are hidden before the server's message is shortened, which could cut one in two.
    """
    response = ErrorResponse(status, body, headers)
    message, inner_status = _unwrap(body)
    if status == 200 and inner_status:
        status = inner_status
    retry_after = _retry_after(body, headers)
    body, wording = _without_model_names(body, model), _without_model_names(message, model)
    cause = next(c for c in _causes(status, body) if has_images or c is not Cause.NO_IMAGES)
    kind = FaultKind.THROTTLED if status == 402 and retry_after is not None else _RULES[cause].kind
    text = f"{cause.value.format(keys=keys)} (HTTP {status}: {hidden(message, secrets)[:600]})"
    fault = Fault(kind, text, retry_after=retry_after, response=response)
    if cause is Cause.MALFORMED_CALL:
        # The body quotes what the model wrote, which may hold any word.
        fault.parameters, fault.garbled = ("tools",), True
        return fault
    if status in _REFUSED and kind not in (FaultKind.ITEM, FaultKind.SPENT):
        refusals = [provider.refusals for provider in known_providers()]
        fault.parameters = tuple(name for name in _OPTIONAL if _is_worded(name, refusals, body))
    if (status in (400, 422) and kind is FaultKind.UNKNOWN) or fault.parameters:
        fault.objection = f"{wording} {' '.join(re.findall(_PARAM, body))}"
    fault.needs_room = cause is Cause.REPLY_LIMIT
    fault.too_long = cause in (Cause.OVER_TOKEN_RATE, Cause.OVER_CONTEXT, Cause.OVER_BYTES)
    if fault.too_long and (stated := _LIMIT.search(f"{wording} {body}")):
        fault.limit = int((stated[1] or stated[2]).replace(",", ""))
    return fault


def _causes(status: int, body: str) -> Iterator[Cause]:
    errors = [provider.errors for provider in known_providers()]
    for cause, rule in _RULES.items():
        if status in rule.statuses or (status in rule.if_worded and _is_worded(cause, errors, body)):
            yield cause


def _is_worded(key: object, patterns: Sequence[Mapping[Any, str]], body: str) -> bool:
    return any(re.search(one[key], body, re.IGNORECASE) for one in patterns if key in one)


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
    if response := _response_behind(error):
        return classify(*response)
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if re.search(_NO_CONNECTION, names):
        cause = error.__cause__ or error
        return Fault(FaultKind.UNREACHABLE, f"the connection failed ({str(cause) or type(cause).__name__})")
    kind = FaultKind.TRANSIENT if re.search(_BROKE_OFF, names) else FaultKind.UNKNOWN
    return Fault(kind, f"{type(error).__name__}: {error}")


def _response_behind(error: BaseException | None) -> ErrorResponse | None:
    """LangChain may raise an exception of its own from the SDK's, so its causes are read too."""
    readers = [*filter(None, (provider.read_error for provider in known_providers())), _http_response]
    for _ in range(4):
        if error is not None:
            if response := next(filter(None, (read(error) for read in readers)), None):
                return response
            error = error.__cause__
    return None


def _http_response(error: BaseException) -> ErrorResponse | None:
    """Reads an exception of an SDK that is built on httpx. One in a stream has no status, or -1."""
    response, text = getattr(error, "response", None), None
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if not isinstance(status, int):
        return None
    with contextlib.suppress(RuntimeError):  # A stream has no text.
        text = getattr(response, "text", None) or getattr(error, "error", None)
    if not isinstance(text, str):
        body = getattr(error, "body", None)
        text = json.dumps(body) if isinstance(body, dict) else str(error)
    return ErrorResponse(max(status, 200), text, getattr(response, "headers", None) or {})


@contextlib.contextmanager
def as_faults(
    secrets: Sequence[str] = (), model: str = "", has_images: bool = True, keys: str = OPENAI_KEYS
) -> Iterator[None]:
    """Raises what goes wrong as a `Fault`, without the secrets: some servers quote the key they refuse."""
    try:
        yield
    except AmicusError:
        raise
    except Exception as error:
        fault = error if isinstance(error, Fault) else fault_of(error)
        if model and fault.response:
            fault = classify(*fault.response, model, has_images, keys, secrets)
        # A lone surrogate cannot be stored.
        fault.cause = hidden(fault.cause, secrets).encode(errors="replace").decode()
        raise fault from None


def hidden(text: str, secrets: Sequence[str]) -> str:
    """The text without the secrets. The longest go first, since one may contain another."""
    for secret in sorted(secrets, key=len, reverse=True):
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
