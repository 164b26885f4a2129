"""A gate passes only if its checks ran, and status 1 means nothing but a failed gate."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROWS = [{"input": "Give an age.", "output": '{"age": "three"}'}]
GATE = ("--fail-under", "valid=4", "--junit", "gate.xml", "--markdown", "gate.md")
SCHEMA = {"properties": {"age": {"type": "integer"}}}


@pytest.fixture
def gate(score, endpoint):
    endpoint.script = lambda body: f"Score[valid]: {1 if 'breaks the schema' in json.dumps(body) else 5}"

    def run(*flags, schema=SCHEMA):
        criteria = [{"name": "valid", "definition": "It has the right form."}]
        rubric = {"criteria": criteria, "tools": {"format": {"schema": schema}}}
        Path("rubric.yaml").write_text(json.dumps(rubric), encoding="utf-8")
        return score(ROWS, "--rubric", "rubric.yaml", "--tools", "format,overlap", *GATE, *flags)

    return run


def files_say(words):
    texts = [Path(name).read_text(encoding="utf-8") for name in ("gate.xml", "gate.md")]
    return all(words in text for text in texts) and "<failure" in texts[0] and "**failed**" in texts[1]


@pytest.mark.parametrize("mode", ["agent", "fusion"])
def test_a_schema_is_checked_though_nobody_asks(gate, mode):
    Path("plan").write_text("Tools[valid]: none", encoding="utf-8")
    assert gate("--mode", mode, "--plan", "plan").status == 1
    assert files_say("ran on 1 of 1, and found faults in 1")


@pytest.mark.parametrize("flags", [("--mode", "plain"), ("--tools", "overlap")])
def test_a_gate_without_its_check_is_refused(gate, endpoint, flags):
    assert (gate(*flags).status, endpoint.requests) == (2, [])
    assert files_say("would not run")


def test_a_broken_schema_is_refused_before_any_request(gate, endpoint):
    assert (gate(schema={"$ref": "#/$defs/nowhere"}).status, endpoint.requests) == (2, [])
    assert files_say("/$defs/nowhere")


def test_a_check_that_cannot_run_leaves_the_item_unscored(gate, monkeypatch):
    async def broken(*_):
        raise ValueError("it broke")

    monkeypatch.setattr("amicus.tools.measures.format.Format.measure", broken)
    assert gate().status == 1
    assert files_say("a check did not run")


def test_verdicts_stored_without_the_check_do_not_pass(gate, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("amicus.agent.grader.mandatory_tools", lambda tools: [])
        gate()
    assert gate().status == 1
    assert files_say("ran on 0 of 1")


@pytest.mark.parametrize("text", ["{% if", "{{ 1 / 0 }}", "{{ nothing }}", "{% include 'item.j2' %}"])
def test_a_broken_template_is_bad_input(gate, text):
    assert gate(schema={}).status == 0
    Path("prompts").mkdir()
    Path("prompts/item.j2").write_text(text, encoding="utf-8")
    result = gate("--prompts", "prompts", "--out", "other")
    assert (result.status, "item.j2 is broken" in result.err) == (2, True)
    assert files_say("item.j2 is broken")


@pytest.mark.parametrize("error", [KeyError, EOFError, SystemExit, asyncio.CancelledError])
def test_a_crash_has_its_own_status(gate, monkeypatch, error):
    def crash(*_):
        raise error(0)

    monkeypatch.setattr("amicus.eval_runs.results.summaries.scores.summarise", crash)
    result = gate()
    assert (result.status, "Amicus crashed" in result.err) == (4, True)
    assert files_say(error.__name__)


@pytest.mark.skipif(os.name == "nt", reason="a closed pipe is another error there")
def test_a_closed_pipe_is_neither_a_pass_nor_a_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from amicus.app.cli import main; main(['tools'])"]
    assert subprocess.run(command, stdout=writer).returncode == 141
    os.close(writer)
