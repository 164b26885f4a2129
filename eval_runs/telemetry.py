"""Exports a run's events as OpenTelemetry spans and score events, following the GenAI conventions."""

import json
import os
from functools import cache
from typing import Any

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from amicus.agent.engine import Engine
from amicus.agent.models.reply_format import NOT_APPLICABLE
from amicus.agent.trace import Sink
from amicus.events import (
    Decided,
    Event,
    Prompted,
    Replied,
    Reply,
    Retried,
    TextMessage,
    ToolAnswered,
    ToolCalled,
)
from amicus.messages.model import json_or_text
from amicus.rubric import Rubric
from amicus.verdict import PartVerdict, Verdict

_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
# The values of that variable that allow content on spans, and on log events. Any other allows none.
_ON_SPANS = ("true", "span_and_event", "span_only")
_ON_EVENTS = ("true", "span_and_event", "event_only")

# The conventions' names for providers, where they differ from ours.
_WELL_KNOWN = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
}


@cache
def _providers() -> tuple[trace.TracerProvider, _logs.LoggerProvider]:
    """Returns the application's providers if it has set any, or else ones that OTEL_* variables configure."""
    resource = Resource.create({"service.name": "amicus", **OTELResourceDetector().detect().attributes})
    spans, logs = trace.get_tracer_provider(), _logs.get_logger_provider()
    if not isinstance(spans, TracerProvider):
        spans = TracerProvider(resource=resource)
        spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    if not isinstance(logs, LoggerProvider):
        logs = LoggerProvider(resource=resource)
        logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    return spans, logs


def _gen_ai(attributes: dict[str, Any]) -> dict[str, Any]:
    return {f"gen_ai.{name}": value for name, value in attributes.items() if value not in (None, "")}


def _input_message(message: TextMessage) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "parts": [{"type": "tool_call_response", "response": message.content}]}
    return {"role": message.role, "parts": [{"type": "text", "content": message.content}]}


def _output_message(reply: Reply) -> dict[str, Any]:
    texts = {"reasoning": reply.reasoning, "text": reply.text}
    parts: list[dict[str, Any]] = [{"type": kind, "content": text} for kind, text in texts.items() if text]
    for call in reply.calls:
        arguments = json_or_text(call.arguments)
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    return {"role": "assistant", "parts": parts, "finish_reason": _finish_reason(reply)}


def _finish_reason(reply: Reply) -> str:
    if reply.refusal:
        return "content_filter"
    return "length" if reply.cut_short else "tool_call" if reply.calls else "stop"


class Telemetry:
    """An event sink that makes a span for each item, reply and tool call, and passes events on to `then`.

    Reasons and the text of errors can quote the item, so they count as content, like prompts and replies.
    """

    def __init__(self, engine: Engine, then: Sink | None) -> None:
        spans, logs = _providers()
        self._tracer, self._logger, self._then = spans.get_tracer("amicus"), logs.get_logger("amicus"), then
        self._backends = {grader.client.backend.name: grader.client.backend for grader in engine.graders}
        self._rubric: Rubric = engine.spec.rubric
        capture = os.environ.get(_CONTENT, "").strip().lower()
        self._on_spans, self._on_events = capture in _ON_SPANS, capture in _ON_EVENTS
        self._agents: dict[str, trace.Span] = {}
        self._begun: dict[str | None, dict[str, Prompted | ToolCalled]] = {}

    def __call__(self, event: Event) -> None:
        if event.item is not None and event.item not in self._agents:
            attributes = _gen_ai({"operation.name": "invoke_agent", "agent.name": "amicus"})
            self._agents[event.item] = self._tracer.start_span(
                "invoke_agent amicus", attributes=attributes | {"amicus.item.id": event.item}
            )
        begun = self._begun.setdefault(event.item, {})
        match event:
            case Prompted():
                begun[event.thread] = event
            case ToolCalled():
                begun[event.key] = event
            case Replied():
                self._chat(event, begun.get(event.thread))
            case ToolAnswered():
                self._tool(event, begun.get(event.key))
            case Retried() if event.item is not None:
                self._agents[event.item].add_event("retry", {"cause": event.cause} if self._on_spans else {})
            case Decided() if event.item is not None:
                del self._begun[event.item]
                self._decide(self._agents.pop(event.item), event.verdict)
        if self._then:
            self._then(event)

    def _child(
        self, name: str, event: Replied | ToolAnswered, attributes: dict[str, Any], **options: Any
    ) -> trace.Span:
        parent = None if event.item is None else trace.set_span_in_context(self._agents[event.item])
        began = int((event.at - event.seconds) * 1e9)
        return self._tracer.start_span(
            name, parent, attributes=_gen_ai(attributes), start_time=began, **options
        )

    def _chat(self, event: Replied, prompt: Prompted | ToolCalled | None) -> None:
        paid, backend = event.source == "judge", self._backends.get(event.model)
        provider = backend and backend.traits.provider.name
        attributes = {
            "operation.name": "chat",
            "provider.name": provider and _WELL_KNOWN.get(provider, provider),
            "request.model": event.model,
            "usage.input_tokens": event.reply.usage.input_tokens if paid else 0,
            "usage.output_tokens": event.reply.usage.output_tokens if paid else 0,
            "response.finish_reasons": [_finish_reason(event.reply)],
        }
        span = self._child(f"chat {event.model}", event, attributes, kind=trace.SpanKind.CLIENT)
        if self._on_spans or self._on_events:
            content = {"output.messages": [_output_message(event.reply)]}
            if isinstance(prompt, Prompted):
                content["input.messages"] = list(map(_input_message, prompt.messages))
            if self._on_spans:
                # An attribute of a span cannot be nested, and one of an event must be.
                span.set_attributes(
                    _gen_ai({k: json.dumps(v, ensure_ascii=False) for k, v in content.items()})
                )
            if self._on_events:
                self._emit("gen_ai.client.inference.operation.details", _gen_ai(attributes | content), span)
        span.end()

    def _tool(self, event: ToolAnswered, called: Prompted | ToolCalled | None) -> None:
        call_id = called.call.id if isinstance(called, ToolCalled) else None
        attributes = {"operation.name": "execute_tool", "tool.name": event.tool, "tool.call.id": call_id}
        self._end(self._child(f"execute_tool {event.tool}", event, attributes), "tool_failed", event.error)

    def _decide(self, span: trace.Span, verdict: Verdict) -> None:
        results = self._results(verdict)
        if verdict.p_a is not None:
            results.append(_result("p_a", verdict.p_a, verdict.winner, verdict.reason))
        for result in results:
            self._emit(
                "gen_ai.evaluation.result", result if self._on_events else _without_reason(result), span
            )
            if self._on_spans and not self._on_events:
                span.add_event("score", result)
        # As results, the scores of turns and passages would be averaged in with those of whole items.
        for name, part in verdict.parts.items():
            for result in self._results(part):
                span.add_event(name, result if self._on_spans else _without_reason(result))
        if verdict.weighted is not None:
            span.set_attribute("amicus.weighted", verdict.weighted)
        if (wrong := verdict.first_wrong_step) and wrong.step:
            reason = {"reason": wrong.reason} if self._on_spans else {}
            span.add_event("first wrong step", {"step": wrong.step, **reason})
        self._end(span, "unscored", verdict.error)

    def _emit(self, name: str, attributes: dict[str, Any], span: trace.Span) -> None:
        self._logger.emit(event_name=name, attributes=attributes, context=trace.set_span_in_context(span))

    def _end(self, span: trace.Span, kind: str, error: str | None) -> None:
        if error:
            span.set_attribute("error.type", kind)
            span.set_status(trace.StatusCode.ERROR, error if self._on_spans else None)
        span.end()

    def _results(self, graded: Verdict | PartVerdict) -> list[dict[str, Any]]:
        results = {name: _result(name, s.value, s.label, s.reason) for name, s in graded.scores.items()}
        results |= {name: _result(name, None, NOT_APPLICABLE, "") for name in graded.not_applicable}
        results |= {name: _result(name, None, "unscored", cause) for name, cause in graded.unjudged.items()}
        fixed = self._rubric.by_name
        for name, result in results.items():
            if name in fixed and fixed[name].better == "lower":
                result["amicus.better"] = "lower"
            elif name not in fixed and self._rubric.criteria_from:
                result["amicus.own_criterion"] = True
        return list(results.values())


def _result(name: str, value: float | None, label: str | None, reason: str) -> dict[str, Any]:
    fields = {"name": name, "score.value": value, "score.label": label, "explanation": reason}
    return _gen_ai({f"evaluation.{field}": given for field, given in fields.items()})


def _without_reason(result: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in result.items() if name != "gen_ai.evaluation.explanation"}
