"""Tools that hang, exit or say too much."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import pytest
from langchain_core.tools import tool as langchain_tool
from support.endpoint import call

from amicus import Evidence, Finding
from amicus.tools.actions.custom import from_function
from amicus.tools.models.batcher import Batcher, on_worker

ITEM = {"output": "Hello."}


def made(function, **card):
    return from_function(function, name="mine", measures="Mine.", **card)


async def exits(output):
    sys.exit(4)


async def cancels(output):
    raise asyncio.CancelledError


async def blocks(output):
    time.sleep(1.5)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda output: sys.exit(4), "it raised SystemExit(4)"),
        (lambda output: next(iter([])), "it raised StopIteration()"),
        (lambda output: time.sleep(5), "it gave no result within 0.3 s"),
        (exits, "it raised SystemExit(4)"),
        (cancels, "it raised CancelledError"),
        (blocks, "it gave no result within 0.3 s"),
    ],
)
def test_a_failed_tool_shows_in_the_verdict(make_judge, endpoint, function, cause):
    endpoint.replies(call("mine", "unheard_of"), "Score: 3")
    verdict = make_judge(tools=[made(function)], tool_timeout=0.3).score(ITEM)
    assert (verdict.scores["quality"].value, list(verdict.tool_errors)) == (3, ["mine"])
    assert verdict.tool_errors["mine"].startswith(cause)


async def test_a_langchain_tool_that_exits(make_judge):
    @langchain_tool
    def leaves(text: str) -> int:
        """Leaves."""
        sys.exit(4)

    verdict = await make_judge(tools=[leaves], mode="fusion").ascore(ITEM)
    assert verdict.tool_errors == {"leaves": "it raised SystemExit(4)"}


def test_a_hung_tool_does_not_hold_up_the_exit(write_items):
    code = 'import amicus, time\n@amicus.tool\ndef hangs(output):\n    "Hangs."\n    time.sleep(600)\n'
    Path("mine.py").write_text(code, encoding="utf-8")
    flags = ["measure", write_items([ITEM]), "--tools", "mine.py", "--tool-timeout", "0.2"]
    command = [sys.executable, "-c", "from amicus.app.cli import main; main()", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 3 and "no result within 0.2 s" in done.stdout


def test_waiting_for_a_thread_or_a_model_is_not_counted(make_judge):
    class Shared:
        card = made(lambda output: 1, timeout=0.3).card.model_copy(update={"name": "shared"})
        arguments = made(lambda output: 1).arguments
        batcher = Batcher(lambda jobs: time.sleep(0.4) or [1] * len(jobs), len, 1000)

        async def measure(self, item, arguments):
            await on_worker(lambda: time.sleep(0.02))
            return Evidence(value=(await self.batcher([item.output]))[0])

    tools = [made(lambda output: time.sleep(0.2) or 2, timeout=0.7), Shared()]
    verdicts = make_judge(tools=tools, mode="fusion", concurrency=40).batch(
        {"output": str(n)} for n in range(40)
    )
    assert {tuple(sorted(e.value for e in verdict.evidence)) for verdict in verdicts} == {(1, 2)}


def test_a_failure_is_exported_and_not_cached(make_judge, amicus):
    answers = iter([None, 1])
    judge = make_judge(tools=[made(lambda output: 1 / next(answers), uses_model=True)], mode="fusion")
    cause = judge.batch([ITEM], out="run")[0].tool_errors["mine"]
    assert amicus("export", "run").lines[0]["tool_errors"] == {"mine": cause}
    assert "tool_errors.mine" in amicus("export", "run", "--format", "csv").out
    assert "failed tools: mine" in amicus("trace", "run").out
    again = judge.score(ITEM)
    assert (again.evidence[0].value, again.tool_errors) == (1, {})


def test_a_long_result_is_cut_and_says_so(make_judge):
    found = Evidence(value=1, note="x" * 10**6, findings=[Finding(fault=n == 300) for n in range(301)])
    (evidence,) = make_judge(tools=[made(lambda output: found)], mode="fusion").score(ITEM).evidence
    assert (
        evidence.note == "x" * 4000 + "… [cut to 4,000 of 1,000,000 characters] [cut to 200 of 301 findings]"
    )
    assert (len(evidence.findings), evidence.findings[0].fault) == (200, True)
