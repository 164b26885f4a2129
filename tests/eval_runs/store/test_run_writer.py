"""A write that fails costs no more than the rows that it was for."""

from contextlib import closing
from pathlib import Path

from amicus import Item, Judge, event_loop
from amicus.eval_runs.judge import live_run
from amicus.eval_runs.store.database import RunDatabase
from amicus.events import Prompted, TextMessage


def test_a_verdict_that_cannot_be_stored_does_not_fail_later_rows(monkeypatch):
    append = RunDatabase.append

    def refuse_one(self, event):
        if event.kind == "verdict" and event.item == "bad" and event.verdict.status == "scored":
            raise ValueError("cannot be encoded")
        append(self, event)

    monkeypatch.setattr(RunDatabase, "append", refuse_one)
    judge = Judge(rubric={"criteria": [{"name": "polite", "check": {"tool": "match", "contains": "please"}}]})

    async def statuses():
        async with live_run(judge, Path("run")) as live:
            for id_ in ("bad", "good"):
                await live.wait(live.accept([(id_, Item(id=id_, output="please"))]))
            return [live.verdict(id_).status for id_ in ("bad", "good")]

    assert event_loop.run(statuses()) == ["unscored", "scored"]


def test_a_rollback_leaves_later_prompts_readable():
    messages = [TextMessage(role="system", content="Grade the output.")]
    with closing(RunDatabase.for_writing(None)) as store:
        store.append(Prompted(item="a", model="m", messages=messages, tools=[]))
        store.db.rollback()
        store.append(Prompted(item="b", model="m", messages=messages, tools=[]))
        assert [event.messages for event in store.events("b")] == [messages]
