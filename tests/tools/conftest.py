import pytest

from amicus import Item
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.event_loop import run
from amicus.events import Call
from amicus.tools.registry import find_tool


@pytest.fixture
def measure():
    """Runs a tool on an item, and checks that every span points at its text."""

    def measure(spec, arguments=None, options=None, **fields):
        item, tool = Item(**fields), find_tool(spec, {spec.partition(":")[0]: options or {}})
        evidence = run(tool.measure(item, tool.arguments(**arguments or {})))
        for span in [*evidence.findings, *(finding.passage for finding in evidence.findings)]:
            if span and span.start is not None:
                assert item.texts(span.field)[span.index][span.start : span.end] == span.text
        return evidence

    return measure


@pytest.fixture
def ask():
    """Calls a tool as a judge does, and returns what the judge is told."""

    def ask(tool, arguments=None, **fields):
        toolbox = Toolbox([tool], Item(output="Hello there!", **fields), Trace("1"), cache=False)
        return run(toolbox.report(Call(id="1", name=tool.card.name, arguments=arguments or {}), False))

    return ask
