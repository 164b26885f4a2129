"""Parses one span of a trace: OpenTelemetry's, OpenInference's, a LangSmith run or a Langfuse observation."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from typing import Any

from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.json_paths import ABSENT, look_up
from amicus.eval_runs.datasets.langfuse import unquoted
from amicus.eval_runs.datasets.span_dialects import standard_attributes
from amicus.field_types import plain_data
from amicus.messages.dotted_keys import unflatten
from amicus.messages.formats import SeveralAnswers
from amicus.messages.model import Message, Other, ToolCall, json_or_text
from amicus.messages.parser import read_messages

# The attributes that hold each field of an item. The first that a span has is read.
_ATTRIBUTES = {
    "input": ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "input.value"),
    "output": ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "output.value"),
    "system_prompt": ("gen_ai.system_instructions",),
    "context": ("retrieval.documents",),
    "tools": ("gen_ai.tool.definitions",),
}
_PREFIXES = (
    "attributes.",
    "gen_ai.",
    "llm.",
    "retrieval.",
    "input.value",
    "output.value",
    "openinference.",
    "ai.",
    "traceloop.",
)
_TRACE_IDS = ("trace_id", "traceId", "context.trace_id")
_SPAN_IDS = ("span_id", "spanId", "context.span_id", "id")
_OBSERVATION_PARENTS = ("parentObservationId", "parent_observation_id")
_PARENTS = ("parent_id", "parent_span_id", "parentSpanId", "parent_run_id", *_OBSERVATION_PARENTS)
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_OBSERVATIONS = (
    "GENERATION",
    "SPAN",
    "EVENT",
    "AGENT",
    "TOOL",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
)
# The namespaces of spans that a web server, an HTTP client or a database driver writes.
_INFRASTRUCTURE = {"http", "url", "db", "net", "next"}


class SpanKind(Enum):
    """The kind of work that a span records. Each value lists the names that exports use for it."""

    MODEL = ("llm", "chat", "generate_content", "text_completion", "completion", "generation")
    TOOL = ("tool", "execute_tool")
    RETRIEVER = ("retriever", "retrieval")
    AUXILIARY = (
        "embedding",
        "embeddings",
        "rerank",
        "reranker",
        "guardrail",
        "evaluator",
        "prompt",
        "parser",
    )
    APP = (
        "agent",
        "invoke_agent",
        "create_agent",
        "workflow",
        "invoke_workflow",
        "chain",
        "task",
        "span",
        "event",
    )
    UNKNOWN = ()

    @property
    def can_answer(self) -> bool:
        """Whether the output of such a span may be the app's answer."""
        return self in (SpanKind.MODEL, SpanKind.APP, SpanKind.UNKNOWN)


@dataclass
class TraceSpan:
    """A parsed span. `call` is set for a tool, `documents` for a retriever, and the messages for a model."""

    record: Mapping[str, Any]
    where: str
    id: str
    parent: str
    start: float
    kind: SpanKind
    has_attributes: bool
    asked: Any
    returned: Any
    error: str
    call: ToolCall | None = None
    documents: list[Any] = field(default_factory=list)
    input_messages: list[Message] = field(default_factory=list)
    output_messages: list[Message] = field(default_factory=list)

    @property
    def has_output(self) -> bool:
        """Whether the span recorded an output."""
        return not is_blank(self.returned)

    def as_unknown_part(self) -> Other:
        """Returns the span as a message part, which shows the judge and `calls` that it was not read."""
        details = _attributes(self.record) or {"input": self.asked, "output": self.returned}
        return Other({"span": self.record.get("name"), **details})


def split_span(record: Mapping[str, Any]) -> tuple[dict[str, Any], list[tuple[str, str, Any]]]:
    """Extracts the attributes that hold an item's fields. Returns the rest, and each (field, path, value)."""
    attributes = _attributes(record)
    if not attributes.keys() & {"gen_ai", "llm", "openinference"} and look_up(attributes, "output") is ABSENT:
        return dict(record), []
    attributes, found = deepcopy(attributes), []
    for name, paths in _ATTRIBUTES.items():
        values = {path: value for path in paths if (value := _take(attributes, path)) is not None}
        for path, value in list(values.items())[:1]:
            structure = parse_literal(value) if isinstance(value, str) else None
            found.append((name, path, value if structure is None else structure))
    rest = {key: value for key, value in record.items() if not key.startswith(_PREFIXES)}
    if look_up(rest, "context.trace_id") is not ABSENT and "context" in rest:
        # This holds the span's ids, and no passage.
        rest["span_context"] = rest.pop("context")
    return (
        (rest | {"attributes": attributes}, found) if found or "target_error" in rest else (dict(record), [])
    )


def spans_in(export: Mapping[str, Any]) -> Iterator[Any]:
    """Yields the spans of an OTLP file, except those that have neither a trace id nor an output."""
    for resource in export["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            for given in scope.get("spans", ()):
                span = given | {"attributes": _given_attributes(given)}
                if trace_id(span) or any(name == "output" for name, _, _ in split_span(span)[1]):
                    yield span


def trace_id(record: Mapping[str, Any]) -> str:
    """Returns a span's trace id, or "" for any other record, such as an item that only names its trace."""
    if not record.keys() & {*_TRACE_IDS, "context"} or not (trace := _first(record, *_TRACE_IDS)):
        return ""
    is_run = "run_type" in record or record.get("type") in _OBSERVATIONS
    is_run |= "type" in record and bool(_first(record, *_OBSERVATION_PARENTS))
    is_span = _has_attributes(record) and not record.keys() & {"output", "messages"}
    return str(trace) if (is_run or is_span) and "weighted" not in record else ""


def nested_spans(record: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Flattens a run with `child_runs`, or a trace with `observations`, into a list of spans."""
    for key, mark in ("child_runs", "run_type"), ("observations", "type"):
        inner = record.get(key)
        if isinstance(inner, list) and inner and all(isinstance(s, dict) and mark in s for s in inner):
            if mark == "type" and not any(span["type"] in _OBSERVATIONS for span in inner):
                break
            outer = {name: value for name, value in record.items() if name != key}
            children = [span | {"parent_id": _first(span, *_PARENTS) or outer.get("id")} for span in inner]
            return [outer, *(span for child in children for span in nested_spans(child))]
    return [record]


def read_span(record: Mapping[str, Any], where: str) -> TraceSpan:
    """Parses a span in any supported format. `where` is its location in the file."""
    attributes = _attributes(record)
    kind = _kind(record, attributes)
    asked = _first(attributes, "gen_ai.tool.call.arguments", "tool_arguments", *_ATTRIBUTES["input"])
    returned = _first(attributes, "gen_ai.tool.call.result", "tool_response", *_ATTRIBUTES["output"])
    span = TraceSpan(
        record,
        where,
        id=str(_first(record, *_SPAN_IDS) or ""),
        parent=str(_first(record, *_PARENTS) or ""),
        start=_seconds(_first(record, *_STARTS)),
        kind=kind,
        has_attributes=_has_attributes(record),
        asked=unquoted(_first(record, "inputs", "input") if asked is None else asked),
        returned=unquoted(_first(record, "outputs", "output") if returned is None else returned),
        error=failure(record) or str(_first(attributes, "error.type") or ""),
    )
    if kind is SpanKind.TOOL:
        tool = _first(attributes, "gen_ai.tool.name", "tool.name") or record.get("name")
        call_id = _first(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
        span.call = ToolCall.of(str(tool).removeprefix("execute_tool "), span.asked, call_id)
    elif kind is SpanKind.RETRIEVER:
        listed = _first(attributes, "retrieval.documents", "gen_ai.retrieval.documents") or span.returned
        span.documents = _documents(listed)
    elif kind is SpanKind.MODEL:
        # Several choices are refused later, if this span's answer is the one to grade.
        with suppress(SeveralAnswers):
            span.input_messages = read_messages(plain_data(span.asked), "user") or []
            span.output_messages = read_messages(plain_data(span.returned), "assistant") or []
    elif span.has_attributes and not attributes.keys() & {"gen_ai", "llm", "openinference", "input"}:
        # A failure of a web server or a database around the app says nothing of its answer.
        span.error = ""
    return span


def _kind(record: Mapping[str, Any], attributes: Mapping[str, Any]) -> SpanKind:
    """Returns the kind that a span declares or, if it declares none, the kind that its attributes imply."""
    declared = _first(attributes, "openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind")
    name = str(declared or _first(record, "run_type", "span_kind", "type")).lower()
    kind = next((kind for kind in SpanKind if name in kind.value), SpanKind.UNKNOWN)
    if declared or kind not in (SpanKind.APP, SpanKind.UNKNOWN):
        return kind
    if _first(attributes, "gen_ai.tool.name"):
        return SpanKind.TOOL
    if _first(attributes, *_ATTRIBUTES["output"][:-1]):
        return SpanKind.MODEL
    return SpanKind.APP if attributes.keys() & _INFRASTRUCTURE else kind


def failure(record: Mapping[str, Any]) -> str:
    """Returns the error with which a span or a run failed, or "" if it did not fail."""
    # Any table may have a `level` or a `status_code` of its own.
    is_observation = record.keys() & {"statusMessage", "status_message"} and record.get("level") == "ERROR"
    status = _has_attributes(record) and _first(record, "status.code", "status.status_code", "status_code")
    if is_observation or (status in (2, "ERROR", "STATUS_CODE_ERROR") and _first(record, *_TRACE_IDS)):
        cause = _first(record, "status.message", "status.description", "status_message", "statusMessage")
        return str(cause or "The span ended with an error.")
    error = _first(record, "error") if record.keys() & {"run_type", "outputs"} else None
    return "" if is_blank(error) or error is False else str(error)


def is_blank(value: object) -> bool:
    """Whether a value is empty: None, a cell's spelling of null, or a list or dict of only those."""
    match value:
        case dict():
            return all(is_blank(inner) for key, inner in value.items() if key != "type")
        case list():
            return all(map(is_blank, value))
    return value is None or (isinstance(value, str) and value in ("", "null", "{}"))


def _documents(listed: object) -> list[Any]:
    match (parse_literal(listed) or listed) if isinstance(listed, str) else plain_data(listed):
        case {"documents": list(documents)} | {"output": list(documents)} | list(documents):
            return documents
        case other:
            return [other] if other else []


def _first(record: Mapping[str, Any], *paths: str) -> Any:
    values = (look_up(record, path) for path in paths)
    return next(
        (v for v in values if v is not ABSENT and v is not None and not (isinstance(v, str) and not v)), None
    )


def _seconds(time: object) -> float:
    """Parses a timestamp. A missing or invalid one is 0, which leaves spans in the order of the file."""
    with suppress(ValueError):
        return float(str(time))
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0


def _has_attributes(record: Mapping[str, Any]) -> bool:
    return any(str(key).startswith(_PREFIXES) or key == "attributes" for key in record)


def _attributes(record: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a span's attributes as nested data, whether it has them in one field or in a column each."""
    flat = {key.removeprefix("attributes."): v for key, v in record.items() if str(key).startswith(_PREFIXES)}
    if not (flat or "attributes" in record or "name" in record):
        return {}
    given = {key: v for key, v in (_given_attributes(record) | flat).items() if v not in (None, "")}
    return unflatten(standard_attributes(given, str(record.get("name"))) | given)


def _given_attributes(record: Mapping[str, Any]) -> dict[str, Any]:
    given = json_or_text(record.get("attributes"))
    given = _otlp({"kvlistValue": {"values": given}}) if isinstance(given, list) else given
    return given if isinstance(given, dict) else {}


def _otlp(value: Any) -> Any:
    match value:
        case {"kvlistValue": {"values": list(pairs)}}:
            return {p["key"]: _otlp(p.get("value")) for p in pairs if isinstance(p, dict) and "key" in p}
        case {"arrayValue": {"values": list(entries)}}:
            return list(map(_otlp, entries))
        case dict() if len(value) == 1:
            return next(iter(value.values()))
    return value


def _take(attributes: dict[str, Any], path: str) -> Any:
    parent, _, name = path.rpartition(".")
    holder = look_up(attributes, parent)
    return holder.pop(name, None) if isinstance(holder, dict) else None
