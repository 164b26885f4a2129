"""An MCP server that offers the judge and the tools."""

import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from amicus import event_loop
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.app.adapters.cases import own_fields
from amicus.errors import AmicusError, Unscorable, invalid, unknown
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.loader import to_row
from amicus.eval_runs.judge import Judge, attacher_of, item_from
from amicus.eval_runs.store.criteria import traits
from amicus.eval_runs.studies.judge_options import criteria_fields
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.item_files import Origin
from amicus.pair import Pair
from amicus.prompts.rubric_files import GENERAL
from amicus.tools.argument_schemas import SchemaArguments
from amicus.tools.base import Tool, fields_named
from amicus.tools.timeout import DEFAULT_TOOL_TIMEOUT
from amicus.verdict import Verdict

Structured = str | list[Any] | dict[str, Any]


class _SharedFields(BaseModel):
    # A misspelt `context` would otherwise be graded as no context at all.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    input: Structured = Field(default="", description="The question, or the messages before the output.")
    context: Structured = Field(default=[], description="The texts that an output should rest on.")
    reference: Structured = Field(default=[], description="Outputs known to be good.")
    files: str | list[str] = Field(
        default=[], description="Paths in the server's root folder, if it has one."
    )


class ItemFields(_SharedFields):
    output: Structured = Field(description="The text to grade, or the messages of an agent's run.")


class PairFields(_SharedFields):
    output_a: Structured
    output_b: Structured


@dataclass(frozen=True)
class _ServerTool:
    description: str
    fields: type[BaseModel]
    run: Callable[[dict[str, Any]], Awaitable[BaseModel]]


def create_server(judge: Judge, cache: bool = True, seconds: float = DEFAULT_TOOL_TIMEOUT) -> Server[Any]:
    """Returns a server with `compare`, `measure_NAME` for each tool, and `score` if there is a rubric."""
    tools = {} if judge.rubric is GENERAL else {"score": _score_tool(judge)}
    tools["compare"], attacher = _compare_tool(judge), attacher_of(judge)
    tools |= {
        f"measure_{tool.card.name}": _measure_tool(tool, attacher, cache, seconds) for tool in judge.tools
    }

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        listed = [
            types.Tool(name=name, description=tool.description, input_schema=tool.fields.model_json_schema())
            for name, tool in tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await _call(tools, params.name, params.arguments or {})
        except AmicusError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(
            content=[types.TextContent(text=result.model_dump_json())],
            structured_content=result.model_dump(mode="json"),
            is_error=isinstance(result, Verdict) and result.status == "unscored",
        )

    return Server("amicus", version=version("amicus-eval"), on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(server: Server[Any]) -> None:
    """Serves over stdin and stdout until the client closes stdin."""
    async with stdio_server() as (read, write):
        # The SDK diverts the descriptor, but what `print` has buffered would reach the client at exit.
        with redirect_stdout(sys.stderr):
            await server.run(read, write, server.create_initialization_options())


async def _call(tools: dict[str, _ServerTool], name: str, given: dict[str, Any]) -> BaseModel:
    if name not in tools:
        raise unknown("tool", name, tools)
    try:
        # Models often send null for a field that they mean to leave out.
        fields = tools[name].fields.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        raise invalid(f"The call of {name}", error) from error
    return await tools[name].run(fields.model_dump(exclude_unset=True, by_alias=True))


def _with_fields(base: type[BaseModel], names: Iterable[str]) -> type[BaseModel]:
    """Extends `base` with the user's fields. They are aliases, since they may have any name."""
    more: dict[str, Any] = {
        f"field_{number}": (Any, Field(None, alias=name, title=name))
        for number, name in enumerate(sorted(set(names) - base.model_fields.keys()))
    }
    return create_model(base.__name__, __base__=base, **more) if more else base


def _score_tool(judge: Judge) -> _ServerTool:
    rubric = judge.rubric
    lines = [f"- {c.name} ({'; '.join([str(c.scale), *traits(c)])}): {c.definition}" for c in rubric.criteria]
    if rubric.criteria_from:
        lines.append(f"- the criteria that you list in `{rubric.criteria_from}`")
    description = "\n".join(["Grade an output, with reasons and evidence, on:", *lines])

    async def score(fields: dict[str, Any]) -> Verdict:
        return await judge.ascore(item_from(judge, fields, Origin()))

    return _ServerTool(description, _with_fields(ItemFields, own_fields(judge)), score)


def _compare_tool(judge: Judge) -> _ServerTool:
    mapper = FieldMapper({}, criteria_fields(judge.rubric))

    async def compare(fields: dict[str, Any]) -> Verdict:
        pair = to_row(mapper.convert(fields, "The pair"), Pair, "The pair")
        return (await judge.acompare([pair.with_origin(Origin())]))[0]

    fields = _with_fields(PairFields, criteria_fields(judge.rubric))
    return _ServerTool(
        "Pick the better of two outputs. p_a is the probability that it is a.", fields, compare
    )


def _measure_tool(tool: Tool, attacher: Attacher, cache: bool, seconds: float) -> _ServerTool:
    card = tool.card

    async def measure(fields: dict[str, Any]) -> Evidence:
        call = Call(name=card.name, arguments=fields.pop("arguments", {}))
        item = to_row(FieldMapper({}, fields_named([tool])).convert(fields, "The item"), Item, "The item")
        item = await attacher.attach_in_thread(item.with_origin(Origin()), "The item")
        answer = await event_loop.arun(Toolbox([tool], item, Trace(item.id), cache, seconds).consult(call))
        if not answer.evidence:
            raise Unscorable(f"The tool {card.name} failed: {answer.error}")
        return answer.evidence

    fields = _with_fields(ItemFields, fields_named([tool]))
    if tool.arguments.model_fields or issubclass(tool.arguments, SchemaArguments):
        optional: Any = tool.arguments | None
        fields = create_model("ItemFields", __base__=fields, arguments=(optional, None))
    needs = " or ".join(card.needs) or "only the output"
    return _ServerTool(
        f"{card.measures} {card.reading} Blind spots: {card.blind_spots} Needs {needs}.", fields, measure
    )
