import asyncio
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from langchain_core.tools import tool as langchain_tool
from support.endpoint import call, text_of

import amicus
from amicus import Evidence, InputError
from amicus.tools import registry
from amicus.tools.actions import custom
from amicus.tools.registry import tool_names

ITEM = {"input": "Say it.", "output": "Hello there!", "context": ["a", "b"], "budget": 3}


@pytest.fixture(autouse=True)
def forget_registered_tools(monkeypatch):
    monkeypatch.setattr(custom, "registered", {})


@pytest.fixture
def consult(make_judge, endpoint):
    def consult(tool, name, arguments="{}"):
        endpoint.replies(call((name, arguments)), "Score: 3")
        (evidence,) = make_judge(tools=[tool], cache=False).score(ITEM).evidence
        return evidence

    return consult


def test_a_function_gets_the_items_fields_and_the_judges_arguments(consult, endpoint):
    @amicus.tool(reading="More is louder.")
    def marks(output: str, context: list[str], budget: int, mark: str = "!") -> tuple[float, str]:
        """Counts a mark."""
        return output.count(mark), f"{context} {budget}"

    assert (marks("!!", [], 0)[0], consult("marks", "marks").value) == (2, 1)
    evidence = consult(marks, "marks", '{"mark": "e"}')
    assert (evidence.value, evidence.note) == (3, "['a', 'b'] 3")
    assert list(endpoint.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["mark"]
    assert "Counts a mark." in endpoint.requests[0]["tools"][0]["function"]["description"]
    assert "More is louder." in str(endpoint.requests[-1])


async def test_an_async_function_runs_on_the_callers_loop(make_judge):
    mine = asyncio.get_running_loop()

    @amicus.tool
    async def same_loop(output: str) -> Evidence:
        """Where am I?"""
        return Evidence(value=asyncio.get_running_loop() is mine)

    assert (await make_judge(tools=[same_loop], mode="fusion").ascore(ITEM)).evidence[0].value == 1


def test_a_langchain_tool(consult):
    @langchain_tool
    def length(text: str) -> int:
        """Counts characters."""
        return len(text)

    assert consult(length, "length").value == 12


def test_an_entry_point(consult, monkeypatch):
    plugin = EntryPoint("plugin", "amicus.tools.measures.format:Format", "amicus.tools")
    monkeypatch.setattr(registry, "_entry_points", lambda: {"plugin": plugin})
    assert consult("plugin", "format").details == {"words": 2}


def test_signals_are_shown_and_kept_as_evidence(make_judge, endpoint):
    verdict = make_judge().score(ITEM | {"signals": {"bleurt": 0.4242}})
    assert "bleurt: 0.4242" in text_of(endpoint.requests[0])
    assert (verdict.evidence[0].tool, verdict.evidence[0].value) == ("bleurt", 0.4242)


def test_a_tool_cannot_ask_for_the_labels():
    with pytest.raises(InputError, match="no tool may see"):
        amicus.tool(lambda human: 1, name="cheat", measures="Cheats.")


def test_measure_runs_a_users_file_beside_built_in_tools(amicus, write_items):
    code = 'import amicus\n@amicus.tool\ndef size(output: str):\n    "Size."\n    return 6 / len(output)\n'
    Path("tools.py").write_text(code, encoding="utf-8")
    result = amicus("measure", write_items([{"output": "abc"}, {"output": ""}]), "--tools", "tools.py,facts")
    first, second = result.lines
    assert (first["id"], first["evidence"][0]["value"], first["skipped"]) == ("1", 2, ["facts"])
    assert (result.status, second["errors"]) == (3, {"size": "division by zero"})


def test_every_card_is_listed(amicus):
    cards = amicus("tools", "--json").json
    assert [card["name"] for card in cards] == tool_names() and all(card["reading"] for card in cards)
    assert "Blind spots" in amicus("tools").out


def test_a_models_results_are_cached_by_content(amicus, write_items):
    seen = []
    custom.tool(lambda output: seen.append(output) or 1, name="dear", measures="Costly.", uses_model=True)
    for rows in [{"id": "a", "output": "x"}], [{"id": "b", "output": "x"}, {"id": "a", "output": "y"}]:
        amicus("measure", write_items(rows), "--tools", "dear")
    amicus("measure", write_items([{"output": "x"}]), "--tools", "dear", "--no-cache")
    assert seen == ["x", "y", "x"]


def test_a_tool_replaces_a_built_in_only_for_the_judge_that_is_given_it(make_judge):
    @amicus.tool(name="overlap")
    def mine(output: str) -> float:
        """My own overlap."""
        return 1

    assert make_judge(tools=[mine]).tools == [mine]
    assert make_judge(tools=["overlap"]).tools != [mine]
