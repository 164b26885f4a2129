import dataclasses
import enum
import json
from typing import Literal

import jsonschema_rs
import pytest
from langchain_core.tools import StructuredTool
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel
from support.endpoint import call, text_of

from amicus import Item
from amicus.agent.toolbox import definition
from amicus.tools.actions.custom import from_function
from amicus.tools.registry import as_tool

BARE = Item(output="x")
either = pytest.mark.parametrize("make", [as_tool, lambda function: as_tool(langchain_tool(function))])


def schema(tool, item=BARE):
    return definition(tool, item)["function"]["parameters"]


def names_order(output: str, order: str) -> str:
    """Names the order."""
    return f"got {order}"


def search(query: str) -> list[str]:
    """Searches.

    Args:
        query: What to look for.
    """
    return [query, "é"]


class Colour(enum.Enum):
    RED = "red"


class Tree(BaseModel):
    title: str
    children: list["Tree"] = []


@dataclasses.dataclass
class Box:
    colour: Colour


@either
def test_the_item_fills_what_it_has_and_the_judge_the_rest(make, ask):
    tool, having = make(names_order), Item(output="x", order="A1")
    assert (schema(tool)["required"], schema(tool, having)["properties"]) == (["order"], {})
    assert (tool.card.runs_alone(BARE), tool.card.runs_alone(having)) == (False, True)
    assert "got A1" in ask(tool, {"order": "B2"}, order="A1")
    assert "got B2" in ask(tool, {"order": "B2"}, order="")


@either
def test_a_query_is_required_and_never_the_output(make, ask):
    tool = make(search)
    assert schema(tool)["properties"] == {"query": {"type": "string", "description": "What to look for."}}
    assert (tool.card.measures, tool.card.runs_alone(BARE)) == ("Searches.", False)
    assert '["a", "é"]' in ask(tool, {"query": "a"})
    for arguments in {}, {"query": ""}, {"query": None}:
        assert "'query': is missing" in ask(tool, arguments)


def test_a_scorer_gets_the_output_only_where_no_judge_is_asked(make_judge, ask):
    def compiles(code: str) -> float:
        """Scores."""
        return len(code)

    assert make_judge(tools=[compiles], mode="fusion").score({"output": "abc"}).evidence[0].value == 3
    assert "is missing" in ask(as_tool(compiles))
    assert "12" in ask(from_function(lambda text: len(text), name="size", measures="Size."))
    assert not from_function(lambda code: 1, name="run", measures="Runs.").card.runs_alone(BARE)
    assert not from_function(compiles, alone=[]).card.runs_alone(BARE)


@either
def test_typed_parameters(make, ask):
    seen = []

    def typed(
        title: Colour, default: Literal["a", "b"], tree: Tree, boxes: list[Box], limit: int | None = None
    ) -> int:
        """Takes anything."""
        seen.extend([title, default, tree, boxes, limit])
        return 1

    tool, tree = make(typed), {"title": "a", "children": [{"title": "b"}]}
    arguments = {"title": "red", "default": "a", "tree": tree, "boxes": [{"colour": "red"}]}
    offered = schema(tool)
    assert jsonschema_rs.is_valid(offered, arguments)
    assert (offered["required"], offered["properties"]["limit"]) == (list(arguments), {"type": "integer"})
    assert offered["properties"]["title"] == {"enum": ["red"], "type": "string"}
    ask(tool, arguments)
    assert seen == [Colour.RED, "a", Tree(**tree), [Box(Colour.RED)], None]


@pytest.mark.filterwarnings("error")
def test_names_that_pydantic_keeps(ask):
    tool = from_function(lambda output, schema, _n=1: [schema, _n], name="odd", measures="Odd.")
    assert '["s", 2]' in ask(tool, {"schema": "s", "_n": 2})


def test_a_langchain_tool_with_a_json_schema(ask):
    written = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    tool = as_tool(
        StructuredTool(name="s", description="S.", args_schema=written, func=lambda query: [query])
    )
    assert schema(tool) == written and '["a"]' in ask(tool, {"query": "a"})


def test_a_tools_own_answer_is_not_taken_for_a_side(make_judge, endpoint):
    def check(output: str, answer: str) -> str:
        """Checks."""
        return f"{output} against {answer}"

    asking = call(("check", json.dumps({"answer": "four"})))
    endpoint.script = lambda body: "Winner: A" if "against four" in text_of(body) else asking
    (verdict,) = make_judge(tools=[check]).compare([{"output_a": "1", "output_b": "2"}])
    assert sorted(found.note for found in verdict.evidence) == ["1 against four", "2 against four"]
