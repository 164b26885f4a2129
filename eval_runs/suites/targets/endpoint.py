"""An HTTP endpoint as a target."""

import logging
import re
import string
from contextvars import ContextVar
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2

from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.agent.request_options import read_headers, secrets_in, storable_headers
from amicus.errors import InputError
from amicus.eval_runs.datasets.json_paths import ABSENT, dotted, look_up
from amicus.eval_runs.suites.schema import Http, Target
from amicus.eval_runs.suites.targets.base import AppFailure, AppReply, CallLimiter
from amicus.eval_runs.suites.targets.replies import check_reply, holds_an_answer
from amicus.eval_runs.suites.targets.streams import StreamEvent, answer_in, check_stream, events_in, values_at
from amicus.eval_runs.suites.templates import FIELD, Values, expand, fill, fill_json
from amicus.event_loop import close_at_exit
from amicus.messages.model import json_or_text
from amicus.process_state import per_process

_SAFE_IN_HEADERS = string.punctuation.replace("%", "") + " "
_WHOLE = "."
_WEB_PAGE = re.compile(r"\s*(<!--.*?-->\s*)*<(!doctype|\?xml|html|head|body)\b", re.IGNORECASE | re.DOTALL)
_PAGE_TAG = re.compile(r"<(html|head|body|title|meta|script|form|input|iframe|h1)\b", re.IGNORECASE)
_is_calling = ContextVar("is_calling", default=False)


@per_process
def _client() -> httpx2.AsyncClient:
    """Returns the shared HTTP client. It follows no redirects, which could send headers to another host."""
    client = httpx2.AsyncClient(timeout=None, limits=httpx2.Limits(max_connections=None))
    close_at_exit(client.aclose)
    # It logs each URL, with any key in it, if the user's app has turned logging on.
    logging.getLogger("httpx2").addFilter(lambda _: not _is_calling.get())
    return client


def check_url(template: str) -> None:
    """Raises `InputError` unless the template is an HTTP URL whose host no field of a row can change."""
    start, *rest = FIELD.split(template)
    if rest and not re.match(r"[^:/?#]+://[^/?#]+[/?]", expand(start)):
        raise InputError("a field can stand only in the path or the query, after the host and a slash.")
    try:
        url = httpx2.URL(expand(start))
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("must be a URL such as http://localhost:8000/ask.")


class EndpointApp:
    """Sends an HTTP request for each row. `secrets` are the values of the variables that the target names."""

    def __init__(self, target: Target, http: Http, secrets: list[str]) -> None:
        self._http, self._limiter = http, CallLimiter(target)
        self._method = http.method or ("GET" if http.body is None else "POST")
        self.identity: object = http.model_dump() | {"headers": storable_headers(http.headers)}
        fixed = {name: value for name, value in http.headers.items() if not FIELD.search(value)}
        try:
            read_headers({name: expand(value) for name, value in http.headers.items()})
        except ValueError as error:
            raise InputError(f"{error}.") from None
        written = {name: value for name, value in fixed.items() if name not in storable_headers(fixed)}
        self.secrets = secrets + secrets_in({}, written)

    async def answer(self, values: Values) -> AppReply:
        """Sends the request for one row, and extracts the output from the response."""
        return await self._limiter.call(partial(self._send, values))

    def _request(self, values: Values) -> httpx2.Request:
        path, mark, query = self._http.url.partition("?")
        url = (
            fill(path, values, _quote_for_url)
            + mark
            + fill(query, values, _quote_for_url, variable=_quote_for_url)
        )
        headers = {name: fill(value, values, _quote_for_header) for name, value in self._http.headers.items()}
        return httpx2.Request(self._method, url, headers=headers, json=fill_json(self._http.body, values))

    async def _send(self, values: Values) -> dict[str, Any]:
        _is_calling.set(True)
        try:
            response = await _client().send(self._request(values))
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise AppFailure(f"the request failed ({type(error).__name__}: {error})") from None
        if response.is_success:
            return self._read(response)
        message = response.text.strip() or response.reason_phrase
        if response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
            raise Fault(
                FaultKind.THROTTLED, message, retry_after=classify(429, "", response.headers).retry_after
            )
        raise AppFailure(f"HTTP {response.status_code}", message)

    def _read(self, response: httpx2.Response) -> dict[str, Any]:
        text, kind = (
            response.text.lstrip("\ufeff"),
            response.headers.get("content-type", "text/plain").lower(),
        )
        reply, path = json_or_text(text), self._http.output
        if path == _WHOLE:
            found = {"output": reply if "json" in kind else text}
        elif (events := events_in(text, kind)) is not None:
            return self._read_stream(events)
        elif path:
            _check_path_for_errors(reply, dotted(path))
            found = {"output": _required_value(reply, path, text)}
        else:
            found = _whole_reply(reply, text, kind)
        return found | {
            name: _required_value(reply, path, text) for name, path in self._other_paths().items()
        }

    def _read_stream(self, events: list[StreamEvent]) -> dict[str, Any]:
        check_stream(events)
        found = {"output": answer_in(events, self._http.output)}
        for name, path in self._other_paths().items():
            if not (values := values_at(events, path)):
                raise AppFailure(f"no event of its stream has '{path}'")
            found[name] = values[-1]
        return found

    def _other_paths(self) -> dict[str, str]:
        return {name: path for name in ("context", "cost") if (path := getattr(self._http, name))}


def _whole_reply(reply: object, text: str, content_type: str) -> dict[str, Any]:
    """Reads the reply of a target with no `output` path. Raises `AppFailure` if it shows no answer."""
    check_reply(reply)
    is_json = "json" in content_type
    if _WEB_PAGE.match(text) or (_PAGE_TAG.search if "html" in content_type else _PAGE_TAG.match)(
        text.lstrip()
    ):
        raise AppFailure("its reply is a web page. If that is the answer, give 'output: .'", text)
    if not text.strip():
        raise AppFailure("its reply is empty")
    if not (is_json or content_type.startswith("text/")) or "xml" in content_type:
        raise AppFailure(f"its reply is {content_type}, and neither text nor JSON")
    if is_json and reply == text and text.lstrip().startswith(("{", "[")):
        raise AppFailure("its reply is not whole JSON", text)
    if isinstance(reply, dict) and is_json and reply.get("output") is not None:
        return dict(reply)
    if not holds_an_answer(reply):
        raise AppFailure("its reply shows no answer. If it has one, name its path with 'output'", text)
    return {"output": reply if is_json else text}


def _check_path_for_errors(reply: object, path: str) -> None:
    """Raises `AppFailure` if any object along the output's path reports an error beside the output."""
    names, found = path.split("."), look_up(reply, path)
    for depth, name in enumerate(names):
        level = look_up(reply, ".".join(names[:depth])) if depth else reply
        if isinstance(level, dict):
            check_reply(level if found in (ABSENT, None, "") else level | {name: None, "output": "given"})
    if isinstance(found, dict):
        check_reply(found)


def _required_value(reply: object, path: str, text: str) -> object:
    if (found := look_up(reply, dotted(path))) is ABSENT:
        raise AppFailure(f"its reply has no '{path}'", text)
    return found


def _quote_for_url(text: str) -> str:
    # As a segment, ".." would climb the path.
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)


def _quote_for_header(text: str) -> str:
    return re.sub(r"^ | $", "%20", quote(text, safe=_SAFE_IN_HEADERS))
