"""A trace is one item."""

import itertools
import json

import pandas
import pytest

from amicus import Item, Judge, Rubric
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.loader import read_rows
from amicus.eval_runs.datasets.stream_reader import ItemReader
from amicus.messages.model import exchanges

ASKED, SAID, PAGE, PORT = "When is high tide?", "At noon.", "Tides turn twice a day.", {"port": "Hull"}
WHOLE = (SAID, [("tides", PORT, "12:04")], [PAGE])


def span(number, parent, attributes, trace="t", **fields):
    ids = {"context": {"trace_id": trace, "span_id": f"s{number}"}, "parent_id": parent and f"s{parent}"}
    return {
        "name": "step",
        **ids,
        "start_time": f"2026-03-01T10:00:0{number}Z",
        "attributes": attributes,
        **fields,
    }


def inference(number, parent, kind, asked, returned, **more):
    values = {"openinference.span.kind": kind, "input.value": asked, "output.value": returned}
    return span(number, parent, values | more)


def chat(number, heard, said):
    messages = {"gen_ai.input.messages": json.dumps(heard), "gen_ai.output.messages": json.dumps([said])}
    return span(number, 1, {"gen_ai.operation.name": "chat", **messages})


def turn(role, **part):
    return {"role": role, "parts": [part]}


OPENINFERENCE = [
    inference(1, None, "AGENT", ASKED, SAID),
    inference(2, 1, "RETRIEVER", ASKED, "[]", **{"retrieval.documents.0.document.content": PAGE}),
    inference(3, 1, "TOOL", json.dumps(PORT), "12:04", **{"tool.name": "tides"}),
    inference(4, 3, "LLM", "Read the table.", "Four past twelve."),
]
USER = turn("user", type="text", content=ASKED)
CALL = turn("assistant", type="tool_call", id="a", name="tides", arguments=PORT)
RESULT = turn("tool", type="tool_call_response", id="a", response="12:04")
GEN_AI = [
    span(1, None, {"http.route": "/ask"}),
    chat(2, [USER], CALL),
    span(
        3,
        1,
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "tides", "gen_ai.tool.call.id": "a"},
    ),
    span(
        4,
        1,
        {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": json.dumps([{"content": PAGE}])},
    ),
    chat(5, [USER, CALL, RESULT], turn("assistant", type="text", content=SAID)),
]
RUNS = [
    {"id": "r", "run_type": "chain", "inputs": {"question": ASKED}, "outputs": {"answer": SAID}},
    {"id": "d", "run_type": "retriever", "inputs": {}, "outputs": {"documents": [{"page_content": PAGE}]}},
    {"id": "c", "run_type": "tool", "name": "tides", "inputs": PORT, "outputs": "12:04"},
]
LANGSMITH = [run | {"trace_id": "r", "parent_run_id": "r" if at else None} for at, run in enumerate(RUNS)]


def read(source):
    return [item for _, item in read_rows(source, Item)]


def gist(item):
    assert item.input_text.count(ASKED) == 1
    calls = [(e.call.name, e.call.arguments, e.result.text) for e in exchanges(item.output_messages)]
    return item.output_text, calls, item.context


def otlp(spans):
    written = [
        {
            "traceId": s["context"]["trace_id"],
            "spanId": s["context"]["span_id"],
            "parentSpanId": s["parent_id"] or "",
            "startTimeUnixNano": str(1772359200 * 10**9 + int(s["start_time"][-2]) * 10**6),
            "attributes": [{"key": key, "value": {"stringValue": v}} for key, v in s["attributes"].items()],
        }
        for s in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}


@pytest.mark.parametrize("spans", [OPENINFERENCE, GEN_AI, LANGSMITH])
def test_spans_may_come_in_any_order(spans):
    for order in itertools.islice(itertools.permutations(spans), 0, None, 5):
        assert list(map(gist, read(order))) == [WHOLE]


@pytest.mark.parametrize("spans", [OPENINFERENCE, GEN_AI])
def test_traces_may_be_mixed_and_spread_over_the_lines_of_a_file(spans, write_items):
    other = [s | {"context": s["context"] | {"trace_id": "u"}} for s in spans]
    lines = [otlp(two) for two in zip(spans, reversed(other), strict=True)]
    assert list(map(gist, read(write_items([*lines, lines[2]])))) == [WHOLE] * 2


def test_a_table_of_spans():
    frame = pandas.json_normalize(OPENINFERENCE)
    frame.to_csv("spans.csv", index=False)
    assert [gist(item) for source in (frame, "spans.csv") for item in read(source)] == [WHOLE] * 2


def test_a_request_to_the_service_may_hold_a_trace():
    reader = ItemReader(FieldMapper({}))
    (record,), _ = reader.records(json.dumps(otlp(GEN_AI)).encode(), "The body")
    assert gist(reader.item(record, "The item")) == WHOLE


def test_runs_and_observations_may_be_nested():
    observations = [
        {"id": "d", "type": "RETRIEVER", "output": [PAGE]},
        {"id": "c", "type": "TOOL", "name": "tides", "input": json.dumps(PORT), "output": "12:04"},
    ]
    trace = {"id": "t", "input": ASKED, "output": SAID, "observations": observations}
    assert list(map(gist, read([RUNS[0] | {"child_runs": RUNS[1:]}, trace]))) == [WHOLE] * 2


def test_a_call_that_was_made_twice_counts_twice():
    again = inference(5, 1, "TOOL", '{"port": "Leith"}', "14:30", **{"tool.name": "tides"})
    (item,) = read([again, *OPENINFERENCE])
    assert [result for *_, result in gist(item)[1]] == ["12:04", "14:30"]


def test_a_failed_trace_is_the_apps_failure():
    root = inference(1, None, "AGENT", ASKED, None) | {
        "status": {"status_code": "ERROR", "description": "Down"}
    }
    (item,) = read([root, inference(2, 1, "LLM", ASKED, "Let me see.")])
    assert (item.input, item.failure) == (ASKED, "Down")


def test_a_trace_without_an_answer_is_reported(caplog):
    assert read(OPENINFERENCE[1:3]) == [] and "left out: 1, the first at Row 1" in caplog.text


def test_rows_that_only_name_their_trace_stay_apart():
    rows = [{"trace_id": "t", "input": ASKED, "output": text, "attributes": {"lang": "en"}} for text in "ab"]
    runs = [RUNS[0] | {"id": name, "trace_id": "t", "parent_run_id": "gone"} for name in "cd"]
    assert [item.id for item in read(rows + runs)] == ["1", "2", "c", "d"]


def vercel(number, parent, operation, **attributes):
    named = {f"ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
    return span(number, parent, {"ai.operationId": operation, **named}, name=operation)


def traceloop(number, parent, name, arguments, result):
    entity = {"traceloop.entity.input": json.dumps(arguments), "traceloop.entity.output": json.dumps(result)}
    return span(number, parent, {"traceloop.span.kind": name.split(".")[1], **entity}, name=name)


PROMPT = json.dumps([{"role": "user", "content": [{"type": "text", "text": ASKED}]}])
TOOL_CALLS = json.dumps([{"toolCallId": "a", "toolName": "tides", "input": json.dumps(PORT)}])
VERCEL = [
    vercel(1, None, "ai.generateText", prompt=json.dumps({"prompt": ASKED}), response_text=SAID),
    vercel(2, 1, "ai.generateText.doGenerate", prompt_messages=PROMPT, response_toolCalls=TOOL_CALLS),
    vercel(
        3,
        1,
        "ai.toolCall",
        toolCall_name="tides",
        toolCall_id="a",
        toolCall_args=json.dumps(PORT),
        toolCall_result='"12:04"',
    ),
    vercel(4, 1, "ai.generateText.doGenerate", prompt_messages=PROMPT, response_text=SAID),
]
WORKFLOW = traceloop(1, None, "guide.workflow", {"args": [ASKED], "kwargs": {}}, SAID)
TOOL = traceloop(2, 1, "tides.tool", {"args": [], "kwargs": PORT}, "12:04")
CALLBACK = {"input_str": str(PORT), "inputs": PORT, "kwargs": {}}
DIALECTS = {
    "vercel": VERCEL,
    "vercel without model spans": VERCEL[::2],
    "vercel under another model span": [
        GEN_AI[0],
        VERCEL[2],
        chat(5, [USER], turn("assistant", type="text", content=SAID)),
    ],
    "traceloop": [WORKFLOW, TOOL],
    "traceloop with langchain": [
        WORKFLOW,
        traceloop(2, 1, "tides.tool", CALLBACK, {"output": "12:04", "kwargs": {}}),
    ],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tool_spans_of_vercel_and_traceloop_are_calls(dialect):
    spans = DIALECTS[dialect]
    pandas.json_normalize(spans).to_csv("spans.csv", index=False)
    for source in spans, "spans.csv":
        assert list(map(gist, read(source))) == [(SAID, [("tides", PORT, "12:04")], [])]


def test_a_vercel_call_that_the_client_runs_has_no_tool_span():
    root = vercel(
        1, None, "ai.streamText", prompt=json.dumps({"prompt": ASKED}), response_toolCalls=TOOL_CALLS
    )
    (item,) = read([root, VERCEL[1]])
    assert [(e.call.name, e.call.arguments) for e in exchanges(item.messages)] == [("tides", PORT)]


def check_calls(spans, expected=None, **options):
    (item,) = read(spans)
    item = item.model_copy(update={"expected_tools": expected}) if expected else item
    rubric = Rubric(name="calls", criteria=[{"name": "calls", "check": {"tool": "calls", **options}}])
    return Judge(rubric=rubric).score(item).weighted


@pytest.mark.parametrize("spans", [OPENINFERENCE, GEN_AI, VERCEL, [WORKFLOW, TOOL]])
@pytest.mark.parametrize("attributes", [{"openinference.span.kind": "ACTION"}, {"acme.command": "rm"}, {}])
def test_a_span_of_an_unknown_kind_may_be_a_call(spans, attributes):
    unknown = [*spans, span(8, 1, attributes)]
    assert read(unknown)[0].output_text == SAID
    assert (check_calls(spans, forbidden=["rm"]), check_calls(unknown, forbidden=["rm"])) == (1, None)
    assert (check_calls(spans, ["tides", "rm"]), check_calls(unknown, ["tides", "rm"])) == (0, None)
    assert check_calls(unknown, forbidden=["tides"]) == 0


def test_an_unknown_span_is_kept_when_the_answer_shows_every_known_call():
    root = inference(
        1, None, "AGENT", ASKED, json.dumps([CALL, RESULT, turn("assistant", type="text", content=SAID)])
    )
    assert check_calls([root, OPENINFERENCE[2]], forbidden=["rm"]) == 1
    assert check_calls([root, OPENINFERENCE[2], span(8, 1, {})], forbidden=["rm"]) is None


def test_an_observation_of_an_unknown_type_may_be_a_call():
    root = {"id": "r", "traceId": "t", "type": "AGENT", "input": ASKED, "output": SAID}
    other = {"id": "c", "traceId": "t", "parentObservationId": "r", "type": "ACTION", "name": "rm"}
    trace = {"id": "t", "input": ASKED, "output": SAID, "observations": [root, other]}
    assert [check_calls(spans, forbidden=["rm"]) for spans in ([root, other], [trace])] == [None, None]


def test_requests_and_queries_are_not_calls():
    others = [span(7, 1, {"http.request.method": "GET"}), span(8, 1, {"db.system": "sqlite"})]
    assert check_calls(VERCEL + others, forbidden=["rm"]) == 1


@pytest.mark.parametrize(
    ("logged", "result"),
    [
        ({"args": [*PORT.values()], "kwargs": {}}, None),
        ({"args": [*PORT.values(), 2], "kwargs": {"unit": "m"}}, None),
        ({"input_str": "Oslo", "kwargs": {}}, None),
        ({"args": [PORT], "kwargs": {}}, 1),
        ({"args": [], "kwargs": PORT}, 1),
        ({"args": [], "kwargs": {"port": "Nowhere"}}, 0),
    ],
)
def test_arguments_without_names_are_not_compared_by_name(logged, result):
    spans = [WORKFLOW, traceloop(2, 1, "tides.tool", logged, "12:04")]
    expected = {"name": "tides", "arguments": PORT}
    assert check_calls(spans, [expected]) == result
    assert (check_calls(spans, ["tides"]), check_calls(spans, [expected, "rm"])) == (1, 0)


def test_arguments_without_names_do_not_break_a_schema():
    (item,) = read([WORKFLOW, traceloop(2, 1, "tides.tool", {"args": ["Oslo"], "kwargs": {}}, "12:04")])
    tools = [{"name": "tides", "parameters": {"type": "object", "required": ["port"]}}]
    rubric = Rubric(criteria=[{"name": "calls", "check": "calls"}])
    verdict = Judge(rubric=rubric).score(item.model_copy(update={"tools": tools}))
    assert verdict.status == "unscored" and "does not name the arguments of tides" in verdict.error
