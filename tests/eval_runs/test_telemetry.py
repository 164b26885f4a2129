"""A real OTLP exporter, and a receiver on loopback."""

import json
import subprocess
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GenAiProviderNameValues
from support.endpoint import Endpoint, call, fail, has_results, output_of
from support.kinds import CITES, RUDE, by_stars, row

from amicus import Rubric
from amicus.agent.models.provider import known_providers
from amicus.eval_runs.telemetry import _CONTENT, _WELL_KNOWN, _providers


def attributes(record):
    return {entry.key: getattr(entry.value, entry.value.WhichOneof("value")) for entry in record.attributes}


def test_spans_and_scores_follow_the_conventions(write_items, monkeypatch):
    received = {"traces": b"", "logs": b""}

    async def receive(request):
        received[request.match_info["signal"]] += await request.read()
        return web.Response()

    def script(body):
        return (
            "Hm."
            if output_of(body) == "junk"
            else "Fine.\nScore: 4"
            if has_results(body)
            else call("overlap")
        )

    server = Endpoint()
    server.script = script
    server.app.router.add_post("/v1/{signal:traces|logs}", receive)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.start().url.removesuffix("/v1"))
    file = write_items([{"id": "good", "output": "private text"}, {"id": "bad", "output": "junk"}])
    flags = [
        "--criterion",
        "quality: good",
        "--judge",
        "m",
        "--base-url",
        server.url,
        "--tools",
        "overlap",
        "--otel",
    ]
    done = subprocess.run(
        [sys.executable, "-c", "from amicus.app.cli import main; main()", "score", file, *flags]
    )
    server.stop()

    assert done.returncode == 3 and b"private text" not in received["traces"]
    traces = ExportTraceServiceRequest.FromString(received["traces"]).resource_spans
    spans = [span for resource in traces for scope in resource.scope_spans for span in scope.spans]
    agents = {
        attributes(span)["amicus.item.id"]: span for span in spans if span.name == "invoke_agent amicus"
    }
    children = [span for span in spans if span.parent_span_id == agents["good"].span_id]
    assert [span.name for span in children] == ["chat m", "execute_tool overlap", "chat m"]
    assert attributes(children[0])["gen_ai.usage.output_tokens"] == 10
    assert attributes(children[1])["gen_ai.tool.call.id"] == "call_0"
    assert attributes(agents["bad"])["error.type"] == "unscored"
    (event,) = (
        ExportLogsServiceRequest.FromString(received["logs"]).resource_logs[0].scope_logs[0].log_records
    )
    assert (event.event_name, event.span_id) == ("gen_ai.evaluation.result", agents["good"].span_id)
    assert attributes(event) == {
        "gen_ai.evaluation.name": "quality",
        "gen_ai.evaluation.score.value": 4,
    }


@pytest.fixture
def exported(monkeypatch):
    spans, logs, providers = (
        InMemorySpanExporter(),
        InMemoryLogRecordExporter(),
        (TracerProvider(), LoggerProvider()),
    )
    providers[0].add_span_processor(SimpleSpanProcessor(spans))
    providers[1].add_log_record_processor(SimpleLogRecordProcessor(logs))
    monkeypatch.setattr("amicus.eval_runs.telemetry._providers", lambda: providers)
    return spans, logs


def test_results_say_which_way_is_better_and_turns_are_not_results(make_judge, endpoint, exported):
    spans, logs = exported
    endpoint.script = by_stars
    make_judge(rubric=Rubric(criteria=[RUDE, CITES]), tools="none", turns=True, otel=True).score(
        row(0, "turns")
    )
    rude, cites = (dict(log.log_record.attributes) for log in logs.get_finished_logs())
    assert (rude["gen_ai.evaluation.score.value"], rude["amicus.better"]) == (4, "lower")
    assert cites == {"gen_ai.evaluation.name": "cites", "gen_ai.evaluation.score.label": "N/A"}
    agent = spans.get_finished_spans()[-1]
    assert agent.attributes["amicus.weighted"] == 0.25
    assert [event.name for event in agent.events] == ["turn 1", "turn 1", "turn 2", "turn 2"]


@pytest.mark.parametrize(
    ("mode", "on_spans", "on_events"),
    [
        ("", False, False),
        ("NO_CONTENT", False, False),
        ("off", False, False),
        ("SPAN_ONLY", True, False),
        ("EVENT_ONLY", False, True),
        ("SPAN_AND_EVENT", True, True),
        ("true", True, True),
    ],
)
def test_content_goes_only_where_it_is_allowed(
    make_judge, endpoint, exported, monkeypatch, mode, on_spans, on_events
):
    monkeypatch.setenv(_CONTENT, mode)
    endpoint.replies(fail(500, "private retry"), "private reason\nScore: 4", fail(400, "private error"))
    judge = make_judge(mode="plain", otel=True)
    assert [judge.score({"output": f"private item {n}"}).status for n in (1, 2)] == ["scored", "unscored"]
    spans = "".join(span.to_json() for span in exported[0].get_finished_spans())
    logs = str([dict(log.log_record.attributes) for log in exported[1].get_finished_logs()])
    assert ("private" in spans, "private" in logs) == (on_spans, on_events)
    for text in ("private item", "private reason"):
        assert (text in spans, text in logs) == (on_spans, on_events)


def test_output_messages_have_their_calls_and_a_finish_reason(make_judge, endpoint, exported, monkeypatch):
    monkeypatch.setenv(_CONTENT, "true")
    endpoint.replies(call("overlap"), "Score: 4")
    make_judge(plan="", otel=True).score({"output": "a", "reference": "a"})
    chats = [span.attributes for span in exported[0].get_finished_spans() if span.name.startswith("chat")]
    (first,), (second,) = (json.loads(chat["gen_ai.output.messages"]) for chat in chats)
    assert first["parts"] == [{"type": "tool_call", "id": "call_0", "name": "overlap", "arguments": {}}]
    assert (first["finish_reason"], second["finish_reason"]) == ("tool_call", "stop")
    details = exported[1].get_finished_logs()[0].log_record
    assert details.event_name == "gen_ai.client.inference.operation.details"
    assert details.attributes["gen_ai.output.messages"][0]["parts"][0]["name"] == "overlap"


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({}, "amicus"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.name=shop"}, "shop"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.name=shop", "OTEL_SERVICE_NAME": "till"}, "till"),
    ],
)
def test_the_service_has_the_name_that_the_environment_gives(monkeypatch, variables, name):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    providers = _providers.__wrapped__()
    for provider in providers:
        provider.shutdown()
    assert [provider.resource.attributes["service.name"] for provider in providers] == [name, name]


def test_providers_go_by_the_conventions_names():
    known = {name.value for name in GenAiProviderNameValues}
    names = {_WELL_KNOWN.get(p.name, p.name) for p in known_providers() if p.hosts} | set(
        _WELL_KNOWN.values()
    )
    assert names - known == {"openrouter"}
