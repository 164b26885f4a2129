import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from support.endpoint import output_of
from support.kinds import FAST, OWN, RUDE, by_stars

from amicus import Judge, Rubric, tool
from amicus.app.adapters.mcp_server import create_server

NOISY = '''
from amicus import tool

print("noise at import", flush=True)

@tool
def length(output: str) -> float:
    """Counts characters."""
    print("noise in a call")
    return len(output)
'''


async def test_a_client_scores_and_measures_over_stdio(endpoint, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY, encoding="utf-8")
    endpoint.script = lambda body: "Hm." if output_of(body) == "odd" else "It is fine.\nScore: 4"
    flags = ["--judge", "scripted", "--base-url", endpoint.url, "--criterion", "quality: how good it is"]
    command = StdioServerParameters(
        command=sys.executable,
        args=["-c", "from amicus.app.cli import main; main()", "mcp", *flags, "--tools", "noisy.py"],
        env=dict(os.environ),
    )
    with (tmp_path / "stderr").open("w", encoding="utf-8") as stderr:
        async with Client(stdio_client(command, errlog=stderr)) as client:
            offered = (await client.list_tools()).tools
            scored = await client.call_tool("score", {"output": "Köln", "context": None})
            unscored = await client.call_tool("score", {"output": "odd"})
            measured = await client.call_tool("measure_length", {"output": "Köln"})
    assert [entry.name for entry in offered] == ["score", "compare", "measure_length"]
    assert not scored.is_error and scored.structured_content["scores"]["quality"]["value"] == 4
    assert unscored.is_error and unscored.structured_content["scores"] == {}
    assert measured.structured_content["value"] == 4
    noise = (tmp_path / "stderr").read_text(encoding="utf-8")
    assert "noise at import" in noise and "noise in a call" in noise


async def test_without_a_rubric_it_compares(endpoint):
    endpoint.script = lambda body: f"Winner: {'A' if output_of(body) == 'good' else 'B'}"
    async with Client(create_server(Judge("scripted", base_url=endpoint.url, tools="none"))) as client:
        assert [entry.name for entry in (await client.list_tools()).tools] == ["compare"]
        result = await client.call_tool("compare", {"output_a": "poor", "output_b": "good"})
    assert result.structured_content["winner"] == "b"


async def test_a_tool_takes_arguments_and_bad_calls_say_what_is_wrong(make_judge):
    @tool
    def broken(output: str) -> float:
        """Never works."""
        raise OSError("the disk is full")

    async with Client(create_server(make_judge(tools=[broken, "arithmetic"]))) as client:
        sum_ = {"output": "x", "arguments": {"expression": "6 * 7"}}
        assert "42" in (await client.call_tool("measure_arithmetic", sum_)).content[0].text
        for name, fields, problem in [
            ("scor", {}, "Did you mean 'score'?"),
            ("score", {}, "'output': is missing"),
            ("score", {"output": "x", "contexts": "y"}, "'contexts': is not known"),
            ("measure_broken", {"output": "x"}, "broken failed: the disk is full"),
        ]:
            result = await client.call_tool(name, fields)
            assert result.is_error and problem in result.content[0].text


def test_without_the_extra_it_says_what_to_install(amicus, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = amicus("mcp")
    assert result.status == 2 and "[mcp]" in result.err and not result.out


async def test_a_call_may_hold_the_fields_that_the_rubric_reads_and_no_others(make_judge, endpoint):
    endpoint.script = by_stars
    judge = make_judge(rubric=Rubric(criteria=[RUDE, FAST], criteria_from="json"), tools="none")
    async with Client(create_server(judge)) as client:
        offer = (await client.list_tools()).tools[0]
        result = await client.call_tool("score", {"output": "4 stars", "latency": 3, "json": OWN})
        misspelt = await client.call_tool("score", {"output": "4 stars", "latncy": 3})
    assert (
        "lower is better" in offer.description
        and {"latency", "json"} < offer.input_schema["properties"].keys()
    )
    scores = {name: score["value"] for name, score in result.structured_content["scores"].items()}
    assert scores == {"rude": 2, "fast": 0, "c1": 1, "c2": 0} and misspelt.is_error
