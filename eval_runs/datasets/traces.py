"""Joins the spans of each trace into one record."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from amicus.agent.notices import log
from amicus.eval_runs.datasets.spans import SpanKind, TraceSpan, nested_spans, read_span, trace_id
from amicus.eval_runs.datasets.tables import Cells
from amicus.messages.model import Message, Other, ToolCall, ToolResult, as_json, exchanges
from amicus.messages.parser import read_parts

Placed = tuple[str, object]


def with_traces_joined(records: Iterable[Placed]) -> Iterator[Placed]:
    """Yields each record that is not a span, and then one record for each trace, in the order of the file.

    A trace's last span may be the last row of a file, so spans wait in a temporary database on disk.
    """
    with closing(sqlite3.connect("", check_same_thread=False)) as waiting:
        waiting.execute("CREATE TABLE spans (trace BLOB, record BLOB)")
        for where, record in records:
            if not isinstance(record, Mapping):
                yield where, record
            elif len(spans := nested_spans(record)) > 1:
                yield from _joined([(where, span) for span in spans])
            elif trace := trace_id(record):
                waiting.execute(
                    "INSERT INTO spans VALUES (?, ?)", (ascii(trace), pickle.dumps((where, record)))
                )
            else:
                yield where, record
        waiting.execute("CREATE INDEX by_trace ON spans (trace)")
        traces, left_out = waiting.execute("SELECT trace FROM spans GROUP BY trace ORDER BY min(rowid)"), []
        for (trace,) in traces:
            rows = waiting.execute("SELECT record FROM spans WHERE trace = ? ORDER BY rowid", [trace])
            placed = [pickle.loads(row) for (row,) in rows]
            found = _joined(placed)
            left_out += [placed[0][0]] * (not found)
            yield from found
    if left_out:
        log.warning(
            "Traces in which no model or app wrote an answer are left out: %d, the first at %s.",
            len(left_out),
            left_out[0],
        )


def _joined(placed: list[tuple[str, Mapping[str, Any]]]) -> list[Placed]:
    """Returns the record of the span that has the answer, with the trace's calls and documents added."""
    read = [read_span(record, where) for where, record in placed]
    roots = [span for span in read if not span.parent]
    is_tree = len(read) > 1 and len(roots) == 1 and roots[0].kind.can_answer
    if not is_tree and not any(span.has_attributes for span in read):
        # Runs that were exported without their root were picked to be graded one by one.
        return list(placed)
    # An exporter that retries sends a span twice.
    spans = sorted(
        {span.id or at: span for at, span in enumerate(read)}.values(), key=lambda span: span.start
    )
    by_id = {span.id: span for span in spans}
    above = {id(span): _ancestors(span, by_id) for span in spans}
    spans = [
        span for span in spans if all(s.kind is not SpanKind.AUXILIARY for s in (span, *above[id(span)]))
    ]
    # A model that a tool or a retriever calls does not write the app's answer.
    own = [span for span in spans if all(s.kind.can_answer for s in (span, *above[id(span)]))]
    answers = [span for span in own if span.has_output or span.error]
    if is_tree and not roots[0].has_attributes:
        # A root run holds the app's answer, or has not ended.
        answers = roots if "run_type" in roots[0].record else answers or roots
    if not answers:
        return []
    main = min(reversed(answers), key=lambda span: len(above[id(span)]))
    record = dict(main.record)
    if main.error and not main.has_output:
        record["target_error"] = main.error
    if not main.asked and (asked := next((span.asked for span in own if span.asked), None)):
        record["input"] = asked
    if documents := {as_json(entry): entry for span in spans for entry in span.documents}:
        record["retrieval_context"] = list(documents.values())
    callers = {id(parent) for span in own if span.output_messages for parent in above[id(span)]}
    models = [span for span in own if span.kind is SpanKind.MODEL and id(span) not in callers]
    tools = [span for span in spans if span.call]
    # A span around the answer, or one that groups tool spans, is not itself a call.
    wrappers = {id(span) for span in (main, *above[id(main)], *(by_id.get(tool.parent) for tool in tools))}
    unknown = [span for span in spans if span.kind is SpanKind.UNKNOWN and id(span) not in wrappers]
    if len(spans) > 1 and (steps := _steps(models, tools, unknown)):
        record["trace_steps"] = [message.written() for message in steps]
    return [(main.where, Cells(record) if isinstance(main.record, Cells) else record)]


def _ancestors(span: TraceSpan, by_id: Mapping[str, TraceSpan]) -> list[TraceSpan]:
    found: dict[str, TraceSpan] = {}
    while span.parent and span.parent in by_id and span.parent not in found:
        span = found[span.parent] = by_id[span.parent]
    return list(found.values())


def _steps(models: list[TraceSpan], tools: list[TraceSpan], unknown: list[TraceSpan]) -> list[Message]:
    """Returns a trace's calls, their results and its unknown spans as messages, in order of time.

    A call is listed once, whether a model's span shows it, a tool's span or both.
    """
    steps = [(span.start, Message("assistant", [span.as_unknown_part()])) for span in unknown]
    # The result of a tool that has no span is in the next request to the model.
    shown = {
        each.call.id: each.result
        for span in models
        for each in exchanges(span.input_messages)
        if each.call.id
    }
    left: dict[str, list[TraceSpan]] = defaultdict(list)
    for span in tools:
        left[span.call.name if span.call else ""].append(span)
    for span in models:
        for message in span.output_messages:
            calls = [part for part in message.parts if isinstance(part, ToolCall)]
            if calls or any(isinstance(part, Other) for part in message.parts):
                steps.append((span.start, message))
            for call in calls:
                ran = _take_run(call, span, left[call.name])
                result = shown.get(call.id)
                if ran and (ran.returned is not None or ran.error or not result):
                    result = _result(ran, call)
                if result:
                    steps.append((span.start, Message("tool", [result])))
    for span in (span for spans in left.values() for span in spans):
        if span.call:
            steps.append((span.start, Message("assistant", [span.call])))
            steps.append((span.start, Message("tool", [_result(span, span.call)])))
    return [message for _, message in sorted(steps, key=lambda step: step[0])]


def _take_run(call: ToolCall, model: TraceSpan, spans: list[TraceSpan]) -> TraceSpan | None:
    """Removes and returns the tool span that ran a call, matched by id, else by arguments, else by order."""
    ranks = [
        (
            not (call.id and span.call.id == call.id),
            call.arguments not in (span.call.arguments, *span.call.positional),
            at,
        )
        for at, span in enumerate(spans)
        if span.call and (span.start >= model.start or (call.id and span.call.id == call.id))
    ]
    return spans.pop(min(ranks)[-1]) if ranks else None


def _result(span: TraceSpan, call: ToolCall) -> ToolResult:
    content = read_parts(span.error if span.returned is None else span.returned)
    return ToolResult(content, call.id, call.name, bool(span.error))
