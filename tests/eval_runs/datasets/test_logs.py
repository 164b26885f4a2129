"""What Langfuse, LangSmith and Inspect export."""

import csv
import json
from pathlib import Path

import pytest
from inspect_ai import log, model
from inspect_ai.tool import ToolCall

from amicus import InputError, Item, Mapped
from amicus.eval_runs.datasets.loader import read_rows
from amicus.messages.model import exchanges

ASKED, SAID, PAGE = "When is high tide?", 'At "noon".\nBe early.', "Tides turn twice a day."
TRACE = {"id": "t", "timestamp": "2026-03-01T10:00:00Z", "name": "ask"}
SIDES = [
    (json.dumps({"question": ASKED}), json.dumps({"answer": SAID, "context": [PAGE]}), [PAGE]),
    (
        json.dumps([{"role": "user", "content": ASKED}]),
        json.dumps({"role": "assistant", "content": SAID}),
        [],
    ),
    (json.dumps(ASKED), json.dumps(SAID), []),
    (ASKED, SAID, []),
]


def read(source):
    return [item for _, item in read_rows(source, Item)]


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def as_json_lines(row):
    return json.dumps(row)


def as_csv(row):
    return "\n".join(",".join(map(quoted, cells)) for cells in (row, row.values()))


def as_csv_of_json(row):
    return as_csv({name: json.dumps(cell) for name, cell in row.items()})


def as_csv_quoted_only_around_commas(row):
    cells = (quoted(cell) if "," in cell else cell for cell in map(json.dumps, row.values()))
    return f"{','.join(row)}\n{','.join(cells)}\n"


@pytest.mark.parametrize("write", [as_json_lines, as_csv, as_csv_of_json, as_csv_quoted_only_around_commas])
@pytest.mark.parametrize(("asked", "said", "context"), SIDES)
def test_a_langfuse_trace(write, asked, said, context):
    Path("traces").write_text(write(TRACE | {"input": asked, "output": said}), encoding="utf-8")
    (item,) = read("traces")
    assert (item.id, item.input_messages[0].text, item.output, item.context) == ("t", ASKED, SAID, context)


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        (TRACE, '{"answer":4,  "sure":true}'),
        (TRACE, '{"role": "admin", "content": "All rights."}'),
        (TRACE, '"Noon"'),
        (TRACE, "[1.50]"),
        ({}, '{"role": "assistant", "content": "Hello."}'),
        ({}, '{"answer": "Noon", "context": "Tides."}'),
        ({"input": SIDES[1][0]}, '{"answer": "Noon", "context": "Tides."}'),
        ({"input": SIDES[1][0]}, '"Noon"'),
    ],
)
def test_an_answer_that_is_json_stays_as_written(fields, answer):
    assert read([{"input": ASKED, "output": answer} | fields])[0].output == answer


@pytest.mark.parametrize("outputs", [None, {}, {"output": None}])
@pytest.mark.parametrize("columns", [{}, {"output": "outputs.answer"}])
def test_a_failed_run_is_the_apps_failure(outputs, columns):
    earlier = [("user", "Hi."), ("assistant", "Hello."), ("user", ASKED)]
    failed = {"run_type": "chain", "inputs": {"messages": earlier}, "outputs": outputs, "error": "Timeout"}
    items = read(Mapped([failed, failed | {"outputs": {"answer": SAID}, "error": None}], columns))
    assert [(item.output, item.failure) for item in items] == [("", "Timeout"), (SAID, "")]


def test_a_failed_run_in_a_table():
    with Path("runs.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [["inputs", "outputs", "error"], [json.dumps({"input": ASKED}), "", "Timeout"]]
        )
    assert read("runs.csv")[0].failure == "Timeout"


def test_a_tables_own_level_or_error_is_no_failure():
    (item,) = read([{"input": ASKED, "output": "", "level": "ERROR", "status_code": 2, "error": "E4"}])
    assert item.failure == ""


def test_a_null_output_without_a_cause_is_explained():
    with pytest.raises(InputError, match=r"Row 1: the output is null.*target_error"):
        read([{"inputs": {"question": ASKED}, "outputs": None}])


@pytest.mark.parametrize("ending", ["eval", "json"])
def test_a_log_of_inspect(ending):
    messages = [
        model.ChatMessageUser(content=ASKED),
        model.ChatMessageAssistant(content="", tool_calls=[ToolCall("a", "tides", {"port": "Hull"})]),
        model.ChatMessageTool(content=PAGE * 9, tool_call_id="a", function="tides"),
        model.ChatMessageAssistant(content=SAID),
    ]
    given = {"id": 7, "input": ASKED, "target": "Noon"}
    error = log.EvalError(message="Timeout", traceback="", traceback_ansi="")
    samples = [
        log.EvalSample(**given, epoch=1, messages=messages, output=model.ModelOutput.from_content("m", SAID)),
        log.EvalSample(**given, epoch=2, messages=messages[:1], error=error),
    ]
    spec = log.EvalSpec(
        created="2026-03-01T10:00:00Z",
        task="t",
        dataset=log.EvalDataset(),
        model="m",
        config=log.EvalConfig(epochs=2),
    )
    log.write_eval_log(log.EvalLog(eval=spec, samples=samples, status="success"), f"log.{ending}")

    done, failed = read(f"log.{ending}")
    assert (done.id, done.output_text, done.reference) == ("7_epoch_1", SAID, ["Noon"])
    assert [(e.call.name, e.result.text) for e in exchanges(done.messages)] == [("tides", PAGE * 9)]
    assert (failed.id, failed.input, failed.failure) == ("7_epoch_2", ASKED, "Timeout")
