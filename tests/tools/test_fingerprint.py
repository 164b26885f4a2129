"""What a user's tool captures and reads decides whether its earlier results stand."""

import json
import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from langchain_core.tools import StructuredTool

from amicus import InputError, Mapped
from amicus.tools.actions.custom import from_function
from amicus.tools.base import identity
from amicus.tools.fingerprint import fingerprint
from amicus.tools.registry import as_tool

SETTINGS = {"factor": 1}


def scaled(output: str, factor: int):
    """Scales."""
    return len(output) * factor


def closure(factor):
    return lambda output: len(output) * factor


def default(factor):
    return lambda output, by=factor: len(output) * by


def helper(output):
    return len(output) * SETTINGS["factor"]


def through_a_global(factor):
    SETTINGS["factor"] = factor
    return lambda output: helper(output)


class Scaler:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __call__(self, output: str):
        self.calls += 1
        return len(output) * self.factor


def made(function, **card):
    return from_function(function, name="mine", measures="Mine.", **card)


@pytest.mark.parametrize(
    "make",
    [
        closure,
        default,
        through_a_global,
        Scaler,
        lambda n: Scaler(n).__call__,
        lambda n: partial(scaled, factor=n),
    ],
)
def test_other_values_make_another_tool(make_judge, make):
    def judge(factor):
        return make_judge(tools=[made(make(factor), uses_model=True)], mode="fusion")

    rows = [{"output": "abc"}]
    assert [judge(n).batch(rows, out=f"run{n}")[0].evidence[0].value for n in (2, 3, 2)] == [6, 9, 6]
    with pytest.raises(InputError, match="different tools"):
        judge(3).batch(rows, out="run2")


def test_a_langchain_tools_closure():
    one, same, other = (
        identity(as_tool(StructuredTool.from_function(closure(n), name="mine", description="Mine.")))
        for n in (1, 1, 2)
    )
    assert one == same != other


def test_a_tools_own_counter_does_not_change_it():
    scaler = Scaler(2)
    before = identity(made(scaler))
    scaler("abc")
    assert identity(made(scaler)) == before
    assert identity(made(closure(1), captures="v1")) == identity(made(closure(2), captures="v1"))


def test_objects_that_refer_to_each_other():
    def network(factor):
        nodes = [Scaler(factor) for _ in range(30)]
        for node in nodes:
            node.others = nodes[:]
        return identity(made(closure(nodes)))

    assert network(1) == network(1) != network(2)


def test_the_identity_is_the_same_in_every_process():
    code = """
import amicus, logging, re, threading
from amicus.tools.base import identity
@amicus.tool
def rude(output):
    "Rude."
    with LOCK:
        LOG.debug(MARK)
        return any(word in WORDS or word in {"x", "y", "z"} for word in SPLIT.split(output))
WORDS, LOCK, MARK = set("abcdefgh"), threading.Lock(), object()
LOG, SPLIT = logging.getLogger("mine"), re.compile(" ")
print(identity(rude))
"""

    def printed(seed, text):
        Path(f"{seed}.py").write_text(text, encoding="utf-8")
        return subprocess.check_output(
            [sys.executable, f"{seed}.py"], env=os.environ | {"PYTHONHASHSEED": seed}
        )

    assert printed("1", code) == printed("2", code) != printed("3", code.replace("abc", "ab"))


@pytest.mark.parametrize(
    "tool",
    [made(scaled), made(lambda item: item.factor), made(lambda item: item.factor, reads=["factor"])],
)
def test_a_changed_field_that_a_tool_reads_is_not_resumed(make_judge, endpoint, tool):
    judge, row = make_judge(tools=[tool], mode="fusion", cache=False), {"output": "a", "factor": 2}
    judge.batch([row], out="run")
    sent = len(endpoint.requests)
    same = [row | ({"remark": "new"} if tool.card.reads else {})]
    assert (judge.estimate(same, out="run").items, judge.batch(same, out="run")[0].evidence[0].value) == (
        0,
        2,
    )
    for resume in judge.estimate, judge.batch:
        with pytest.raises(InputError, match="item '1' has changed"):
            resume([row | {"factor": 3}], out="run")
    assert len(endpoint.requests) == sent


def test_an_unfinished_item_is_measured_again(make_judge):
    def stop(event):
        if getattr(event, "evidence", None):
            raise InputError("Stop.")

    options = {"tools": [made(scaled)], "mode": "fusion"}
    with pytest.raises(InputError, match="Stop"):
        make_judge(**options, on_event=stop).batch([{"output": "a", "factor": 2}], out="run")
    assert make_judge(**options).batch([{"output": "a", "factor": 3}], out="run")[0].evidence[0].value == 3


def test_a_file_edited_after_its_import_does_not_get_the_old_codes_results():
    path = Path("mine.py").resolve()

    def load(factor):
        path.write_text(f"def size(output):\n    return len(output) * {factor}\n", encoding="utf-8")
        return runpy.run_path(str(path))["size"]

    old, new = load(2), load(30)
    assert fingerprint(old) != fingerprint(new)


@pytest.mark.parametrize("stored", [{}, {"captured": "0123456789abcdef"}])
def test_a_run_stored_by_an_earlier_release_resumes(make_judge, stored):
    judge, rows = make_judge(tools=[made(closure(2))], mode="fusion"), [{"output": "a"}]
    first = judge.batch(rows, out="run")
    manifest = json.loads(Path("run/manifest.json").read_bytes())
    del manifest["tools"]["mine"]["captured"]
    manifest["tools"]["mine"] |= stored
    Path("run/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert judge.batch(rows, out="run") == first


def test_a_field_that_a_tool_reads_is_not_called_unused(make_judge, caplog):
    judge = make_judge(tools=[made(lambda output, policy: len(policy))], mode="fusion")
    row = {"output": "a", "policy": "many words " * 10, "aside": "many words " * 10}
    judge.batch([row])
    assert "'aside' holds" in caplog.text and "'policy' holds" not in caplog.text
    (verdict,) = judge.batch(Mapped([{"output": "a", "rules": "abc"}], {"policy": "rules"}))
    assert verdict.evidence[0].value == 3
