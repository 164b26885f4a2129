"""Runs of agent frameworks and of providers' built-in tools, and where thinking ends."""

import json

import pytest
from pydantic_ai import messages as pai

from amicus import InputError, Item, Mapped
from amicus.eval_runs.datasets.loader import read_rows
from amicus.messages.model import Other, every_part, exchanges

ASKED, SAID, PORT, TIDE = "When is high tide?", "At noon.", {"port": "Hull"}, "12:04"
USER = {"role": "user", "content": ASKED}
STEP, LOOKING, ANSWER = {"type": "step-start"}, *({"type": "text", "text": t} for t in ("I will look.", SAID))
CALL = {"toolCallId": "a", "toolName": "tides"}
INVOCATION = CALL | {"state": "result", "args": PORT, "result": TIDE}
SHOWN = {"toolCallId": "a", "state": "output-available", "input": PORT, "output": TIDE}


def says(*parts, key="content", role="assistant"):
    return {"role": role, key: list(parts)}


def event(role, part, **fields):
    return {"author": "guide", "invocationId": "e", "content": {"role": role, "parts": [part]}, **fields}


PYDANTIC_AI = [
    pai.ModelRequest([pai.SystemPromptPart("Be brief."), pai.UserPromptPart(ASKED)]),
    pai.ModelResponse([pai.ThinkingPart("Hm."), pai.ToolCallPart("tides", json.dumps(PORT), "a")]),
    pai.ModelRequest([pai.ToolReturnPart("tides", TIDE, "a")]),
    pai.ModelResponse([pai.TextPart(SAID)]),
]
EVENTS = [
    event("user", {"text": ASKED}),
    event("model", {"functionCall": {"id": "a", "name": "tides", "args": PORT}}),
    event("user", {"functionResponse": {"id": "a", "name": "tides", "response": TIDE}}),
    event("model", {"text": "At"}, partial=True),
    event("model", {"text": SAID, "function_call": None}),
    {"author": "guide", "invocationId": "e", "actions": {"stateDelta": {"port": "Hull"}}},
]
RUNS = {
    "vercel 4": [
        USER,
        says(CALL | {"type": "tool-call", "args": PORT}),
        says(CALL | {"type": "tool-result", "result": TIDE}, role="tool"),
        says(ANSWER),
    ],
    "vercel 5": [
        USER,
        says(LOOKING, CALL | {"type": "tool-call", "input": PORT}),
        says(CALL | {"type": "tool-result", "output": {"type": "text", "value": TIDE}}, role="tool"),
        says(ANSWER),
    ],
    "vercel 4 ui": [USER, {"role": "assistant", "content": SAID, "toolInvocations": [INVOCATION]}],
    "vercel 4 ui parts": [
        USER,
        says(STEP, {"type": "tool-invocation", "toolInvocation": INVOCATION}, STEP, ANSWER, key="parts")
        | {"content": SAID, "toolInvocations": [INVOCATION]},
    ],
    "vercel 5 ui": [
        USER,
        says(
            *(STEP, LOOKING, SHOWN | {"type": "tool-tides"}, STEP, ANSWER),
            {"type": "source-url", "sourceId": "s", "url": "https://example.com"},
            key="parts",
        ),
    ],
    "vercel dynamic tool": [USER, says(SHOWN | CALL | {"type": "dynamic-tool"}, ANSWER, key="parts")],
    "pydantic-ai objects": PYDANTIC_AI,
    "pydantic-ai json": json.loads(pai.ModelMessagesTypeAdapter.dump_json(PYDANTIC_AI)),
    "adk events": EVENTS,
    "adk session": {"id": "s", "appName": "guide", "events": EVENTS},
}


def read(record):
    ((_, item),) = read_rows(record if isinstance(record, Mapped) else [record], Item)
    return Item.model_validate_json(item.model_dump_json())


def calls(item):
    return [(e.call.name, e.call.arguments, e.result and e.result.text) for e in exchanges(item.messages)]


@pytest.mark.parametrize("field", ["output", "messages"])
@pytest.mark.parametrize("dialect", RUNS)
def test_a_run_has_its_call_and_its_answer(dialect, field):
    item = read({field: RUNS[dialect]})
    assert (calls(item), item.output_text) == ([("tides", PORT, TIDE)], SAID)
    assert item.input_text.count(ASKED) == 1
    assert all(part.is_field for part in every_part(item.messages) if isinstance(part, Other))


def test_a_ui_message_is_stored_as_it_came():
    run = RUNS["vercel 5 ui"][1:]
    item = Item(output=run)
    assert (item.output, item.output_text, calls(item)) == (run, SAID, [("tides", PORT, TIDE)])


def test_a_failed_ui_call_is_an_error():
    failed = {
        "type": "tool-tides",
        "toolCallId": "a",
        "state": "output-error",
        "input": PORT,
        "errorText": "Down",
    }
    (exchange,) = exchanges(read({"output": [says(failed, key="parts")]}).messages)
    assert (exchange.result.text, exchange.result.error) == ("Down", True)


def test_the_output_tool_of_pydantic_ai_is_the_answer():
    run = [
        pai.ModelResponse([pai.ToolCallPart("final_result", PORT, "a")]),
        pai.ModelRequest([pai.ToolReturnPart("final_result", "Done.", "a")]),
    ]
    item = read({"output": run})
    assert (json.loads(item.output_text), calls(item)) == (PORT, [])


@pytest.mark.parametrize(
    ("items", "call"),
    [
        (
            [{"type": "web_search_call", "action": {"type": "search", "query": "tide", "sources": [TIDE]}}],
            ("web_search", {"type": "search", "query": "tide"}, TIDE),
        ),
        (
            [{"type": "file_search_call", "queries": ["tide"], "results": None}],
            ("file_search", {"queries": ["tide"]}, None),
        ),
        (
            [
                {"type": "shell_call", "id": "x", "call_id": "a", "action": {"commands": ["date"]}},
                {"type": "shell_call_output", "call_id": "a", "output": TIDE},
            ],
            ("shell", {"commands": ["date"]}, TIDE),
        ),
        (
            [
                says(
                    {"executableCode": {"code": "f()"}},
                    {"codeExecutionResult": {"output": TIDE}},
                    role="model",
                )
            ],
            ("code_execution", {"code": "f()"}, TIDE),
        ),
    ],
)
def test_a_built_in_tool_is_a_call(items, call):
    cited = {"type": "output_text", "text": SAID, "annotations": [{"url": "https://example.com"}]}
    item = read({"output": {"object": "response", "output": [*items, says(cited)]}})
    assert (calls(item), item.output_text) == ([call], SAID)


def test_a_field_that_may_hold_calls_stays_visible_and_out_of_the_answer():
    item = read({"output": {"role": "assistant", "content": SAID, "agentActions": [{"did": "tides"}]}})
    assert item.output_text == SAID and "tides" in item.shown().output


def test_each_output_message_of_opentelemetry_is_one_choice():
    choices = [
        says({"type": "text", "content": t}, key="parts") | {"finish_reason": "stop"} for t in (SAID, "No.")
    ]
    span = {"attributes": {"gen_ai.output.messages": json.dumps(choices)}}
    with pytest.raises(InputError, match="several choices"):
        read(span)
    assert read(Mapped([span], {"output": "attributes.gen_ai.output.messages.0"})).output == SAID
    assert Item(output=choices).output == choices


@pytest.mark.parametrize(
    "thought",
    [
        "At one? No.</think>",
        "At one? no </think> ",
        "<think>Hm.</think>At one?</think>\n",
        "<think>a</think><think>b</think>",
    ],
)
def test_thinking_ends_at_its_last_tag(thought):
    assert Item(output=thought + SAID).output_text == SAID


@pytest.mark.parametrize(
    "answer",
    [
        "End it with `</think>`.",
        "The </think> tag ends it.",
        'Split at "</think>" first.',
        "Write <think>a plan</think> and go on.",
        "Like so:\n```\nHm.</think>\nYes.\n```",
        '{"reply": "Hm.</think>Yes."}',
    ],
)
def test_an_answer_may_speak_of_the_tag(answer):
    assert Item(output=answer).output_text == answer


@pytest.mark.parametrize(
    "dump",
    [
        lambda fields: {"type": "ai", **fields},
        lambda fields: {"type": "ai", "content": "", "tool_calls": [], **fields},
        lambda fields: {"type": "ai", "data": {"content": "", **fields}},
        lambda fields: {"role": "assistant", **fields},
        lambda fields: {"role": "assistant", "content": "", "tool_calls": [], **fields},
        lambda fields: {"role": "ai", "tool_calls": [{"id": "a", "name": "tides", "args": PORT}], **fields},
        lambda fields: {
            "lc": 1,
            "type": "constructor",
            "id": ["AIMessage"],
            "kwargs": {"content": "", **fields},
        },
    ],
)
def test_langchain_may_keep_calls_in_additional_kwargs(dump):
    call = {"id": "a", "type": "function", "function": {"name": "tides", "arguments": json.dumps(PORT)}}
    result = {"type": "tool", "tool_call_id": "a", "content": TIDE}
    run = [dump({"additional_kwargs": {"tool_calls": [call]}}), result, {"type": "ai", "content": SAID}]
    ((_, item),) = read_rows([{"input": ASKED, "output": run}], Item)
    found = [(e.call.name, e.call.arguments, e.result.text) for e in exchanges(item.messages)]
    assert found == [("tides", PORT, TIDE)]
    assert not any(isinstance(part, Other) for part in every_part(item.messages))
