"""Detects an app's reply that reports an error or was cut short, so that it is not graded as an answer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from amicus.eval_runs.suites.targets.base import AppFailure
from amicus.messages.model import as_json, json_or_text
from amicus.messages.parser import read_messages

# Names are compared in lower case, without "_" and "-".
_ANSWER_KEYS = {
    "output",
    "answer",
    "response",
    "reply",
    "result",
    "completion",
    "text",
    "content",
    "data",
    "body",
}
_ERROR = re.compile(r"(has|is)?(err|error|exception|fault)(code|msg|message|type|description|details?)?")
_SUCCESS = {"success", "succeeded", "successful", "ok"}
_STATUS = {"status", "statuscode", "httpstatus", "state", "type", "event", "object", "result"}
_MESSAGE_KEYS = {"message", "msg", "detail"}
_METADATA_KEYS = {
    *(_SUCCESS | _STATUS | _MESSAGE_KEYS),
    *("code", "title", "reason", "details", "description", "errors", "extensions", "meta", "metadata"),
    *("id", "requestid", "traceid", "instance", "path", "url", "timestamp", "model", "usage", "cost"),
    *("traceback", "stack", "stacktrace", "retryafter"),
}
_FAILED = {"fail", "failed", "failure", "timeout", "cancelled", "canceled", "incomplete", "unauthorized"}
_NO_ERROR = {"0", "none", "null", "false", "ok", "success"}
_FINISH = {"finishreason", "stopreason", "donereason"}
_COMPLETE = {"stop", "endturn", "stopsequence", "eos", "eostoken", "complete", "completed", "finalanswer"}
_COMPLETE |= {"toolcalls", "toolcall", "tooluse", "functioncall"}


def check_reply(reply: object) -> None:
    """Raises `AppFailure` if the reply, or what it wraps, reports an error or an early end."""
    if isinstance(reply, str) and reply.lstrip().startswith("Traceback (most recent call last):"):
        raise AppFailure("its reply is a traceback", reply)
    for record in _records(reply):
        if _reports_an_error(record):
            raise AppFailure("its reply is an error", as_json(reply) if not isinstance(reply, str) else reply)
    for reason in finish_reasons(reply):
        if _normalise(reason) not in _COMPLETE:
            raise AppFailure(f"its reply ended early, for the reason '{reason}'")


def holds_an_answer(reply: object) -> bool:
    """Whether JSON holds messages, an answer under a usual key, or data other than status fields.

    `{"message": "Forbidden"}` cannot be told from a chat's answer, so it does not count.
    """
    if not isinstance(reply, dict):
        return reply is not None
    with suppress(ValueError):
        if read_messages(reply, "assistant"):
            return True
    fields = _non_empty_fields(reply)
    if answers := fields.keys() & _ANSWER_KEYS:
        return any(holds_an_answer(fields[name]) for name in answers)
    has_empty_answer = any(_normalise(name) in {*_ANSWER_KEYS, "choices", "candidates"} for name in reply)
    return bool(_data_keys(fields)) and not (fields.keys() & _MESSAGE_KEYS or has_empty_answer)


def finish_reasons(reply: object) -> list[str]:
    """Returns the finish reasons in a reply, wherever a provider or LangChain puts them."""
    if not isinstance(reply, dict):
        return []
    fields = _non_empty_fields(reply)
    inner = [fields.get(name) for name in ("choices", "candidates", "delta", "responsemetadata", "details")]
    firsts = [value[0] if isinstance(value, list) else value for value in inner]
    own = [fields[name] for name in sorted(fields.keys() & _FINISH) if isinstance(fields[name], str)]
    # vLLM names the stop string in `stop_reason`, beside its `finish_reason`.
    return own[:1] + [reason for value in firsts for reason in finish_reasons(value)]


def _records(reply: object) -> Iterator[dict[str, Any]]:
    """Yields the objects that may report an error. A list counts only if all its objects report one."""
    reply = json_or_text(reply)
    if isinstance(reply, dict):
        yield reply
        for name, value in _non_empty_fields(reply).items():
            # A text that the app calls its output is an answer, whatever it says. A `body` is a proxy's.
            if name in _ANSWER_KEYS and (isinstance(value, dict) or name == "body"):
                yield from _records(value)
    elif isinstance(reply, list):
        records = [entry for entry in reply if isinstance(entry, dict)]
        yield from records[:1] if all(map(_reports_an_error, records)) else ()


def _reports_an_error(record: dict[str, Any]) -> bool:
    fields = _non_empty_fields(record)
    statuses = {str(fields[name]).lower() for name in fields.keys() & _STATUS - {"result"}}
    if (
        any(_ERROR.fullmatch(name) and v and str(v).lower() not in _NO_ERROR for name, v in fields.items())
        or any(fields[name] in (False, "false") for name in fields.keys() & _SUCCESS)
        or any(re.fullmatch(r"error|[45]\d\d", status) for status in statuses)
    ):
        return True
    # These can also be part of an answer: an order may have failed, and a validator lists errors.
    if fields.get("errors") and ("data" in record or not fields.keys() & _ANSWER_KEYS - {"result"}):
        return "data" in record or not _data_keys(fields)
    has_failed = statuses & _FAILED or str(fields.get("result")).lower() == "error"
    return bool(has_failed) and (record.get("object") == "response" or not _data_keys(fields) - _ANSWER_KEYS)


def _data_keys(fields: dict[str, Any]) -> set[str]:
    return {name for name in fields.keys() - _METADATA_KEYS if not _ERROR.fullmatch(name)}


def _non_empty_fields(record: dict[str, Any]) -> dict[str, Any]:
    return {_normalise(name): value for name, value in record.items() if value not in (None, "", [], {})}


def _normalise(name: str) -> str:
    return re.sub(r"[_-]", "", name.lower())
