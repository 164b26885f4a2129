"""A chat about a whole run, in which the judge's queries really run."""

import io
import json
import shutil
from pathlib import Path

import pytest
import yaml
from support.endpoint import call, has_results, output_of, text_of

ROWS = [
    {"id": "a", "system": "old", "topic": "billing", "input": "Fee?", "output": "5 euros"},
    {
        "id": "b",
        "system": "new",
        "topic": ["billing", "vip"],
        "input": "Fee?",
        "output": "1\r\n\0euro\u2028!",
    },
    {"id": "c", "system": "new", "topic": "hours", "input": "When?", "output": "2 pm", "context": "At noon."},
    {"id": "d", "system": "new", "topic": "billing", "input": "VAT?", "output": "? none"},
]


@pytest.fixture
def graded(score, endpoint):
    endpoint.script = lambda body: f"As I see it.\nScore: {output_of(body)[0]}"
    return lambda rows=ROWS, *flags: score(rows, *flags)


@pytest.fixture
def consult(endpoint):
    """Has the judge of a session call one tool, and returns what the tool gave."""

    def ask(session, tool, **arguments):
        found = []

        def script(body):
            return "Score: 2 is the lowest." if has_results(body) else call((tool, json.dumps(arguments)))

        endpoint.script = script
        answer = session.ask(
            "Why?", lambda event: event.kind == "tool_result" and found.append(event.evidence)
        )
        assert (answer.text, answer.verdict) == ("Score: 2 is the lowest.", None)
        return found[0]

    return ask


def test_the_judge_counts_verdicts_and_opens_items(graded, make_judge, consult, endpoint):
    graded()
    session = make_judge(mode="plain", tools="none").session(run="run")
    query = (
        "SELECT system, count(*), sum(failed), avg(score) FROM items JOIN fields USING (id) "
        "LEFT JOIN scores USING (id) WHERE field = 'topic' AND value = 'billing' GROUP BY system"
    )
    assert consult(session, "sql", query=query).table.rows == [["new", 2, 1, 1], ["old", 1, 0, 5]]
    assert [tool["function"]["name"] for tool in endpoint.requests[-1]["tools"]] == ["sql", "find", "read"]
    assert "how good it is" in text_of(endpoint.requests[-1]) and "\ntopic\n" in text_of(
        endpoint.requests[-1]
    )

    place = "SELECT file, first_line, last_line FROM items WHERE id = 'c'"
    [[file, first, last]] = consult(session, "sql", query=place).table.rows
    [excerpt] = consult(session, "read", path=file, first_line=first, last_line=last).excerpts
    assert excerpt.text.strip().split("\n") == [
        "=== Item c: quality 2.00",
        "Input: When?",
        "Context: At noon.",
        "Output: 2 pm",
        "Reason for quality: As I see it.",
    ]
    assert "At noon." in consult(session, "find", query="noon").excerpts[0].text


def test_the_tables_follow_the_run(graded, make_judge, consult, endpoint, amicus):
    graded(ROWS[:3])
    session = make_judge().session(run="run")
    query = "SELECT failure_kind, definition FROM items LEFT JOIN kinds ON name = failure_kind WHERE failed"
    assert consult(session, "sql", query=query).table.rows == [[None, None]] * 2
    assert "There is no earlier run" in text_of(endpoint.requests[-1])

    assigned = [{"failure": number, "kind": "curt"} for number in (1, 2)]
    endpoint.replies(
        json.dumps({"kinds": [{"name": "curt", "definition": "Short."}], "assignments": assigned})
    )
    amicus("failures", "run")
    shutil.copytree("run", "copy")
    shutil.copytree("copy", "run/earlier/1")
    assert consult(session, "sql", query=query).table.rows == [["curt", "Short."]] * 2
    assert consult(session, "sql", query="SELECT count(*) FROM previous_scores").table.rows == [[3]]
    assert "the run before this one" in text_of(endpoint.requests[-1])


def test_a_run_of_checks_needs_a_named_judge(amicus, write_items, endpoint, monkeypatch):
    rubric = {"criteria": [{"name": "priced", "check": {"tool": "match", "contains": "euro"}}]}
    Path("checks.yaml").write_text(yaml.safe_dump(rubric), encoding="utf-8")
    amicus("score", write_items(ROWS), "--rubric", "checks.yaml", "--out", "run")
    monkeypatch.setattr("sys.stdin", io.StringIO("What failed?\n"))
    assert "Name one with --judge" in amicus("chat", "run").out

    query = json.dumps({"query": "SELECT count(*) AS failed FROM scores WHERE NOT passed"})
    endpoint.replies(call(("sql", query)), "Two failed.")
    monkeypatch.setattr("sys.stdin", io.StringIO("What failed?\n"))
    result = amicus("chat", "run", "--judge", "scripted", "--base-url", endpoint.url)
    assert (result.status, result.out.strip()) == (0, "Two failed.")
    assert "failed\n2" in text_of(endpoint.requests[-1])
