"""Runs that are killed, interrupted, changed or started twice."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
from support.endpoint import call, has_results, output_of

from amicus import Judge, Run
from amicus.eval_runs.store.database import RunDatabase

ROWS = [{"id": f"i{n}", "input": "Source.", "output": str(n)} for n in range(4)]


@pytest.fixture
def stuck(endpoint, write_items):
    """A process whose third item has had its tools, and waits for ever for its verdict."""
    reached = threading.Event()

    async def script(body):
        if output_of(body) == "2" and has_results(body) and not reached.is_set():
            reached.set()
            await asyncio.sleep(120)
        return "Score: 3" if has_results(body) else call("overlap")

    endpoint.script = script
    flags = [
        "--judge",
        "scripted",
        "--base-url",
        endpoint.url,
        "--tools",
        "overlap",
        "--out",
        "run",
        "--no-cache",
    ]
    flags += ["--criterion", "quality: how good it is", "--concurrency", "1"]
    # A shell that runs the tests in the background hands down an ignored SIGINT.
    code = (
        "import signal; signal.signal(2, signal.default_int_handler); from amicus.app.cli import main; main()"
    )
    command = [sys.executable, "-c", code, "score", write_items(ROWS), *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(120)
        yield process
        process.kill()


def test_after_a_kill_only_the_request_in_flight_is_repeated(stuck, score, endpoint, amicus):
    assert "in use by another run" in score(ROWS).err
    stuck.kill()
    stuck.wait()
    assert [line["status"] for line in amicus("export", "run").lines] == ["scored"] * 2 + ["unscored"] * 2
    assert score(ROWS, "--no-cache").status == 0
    assert Counter(map(output_of, endpoint.requests)) == {"0": 2, "1": 2, "2": 3, "3": 2}
    assert len(endpoint.plans) == 1
    assert [(line["usage"]["requests"], len(line["evidence"])) for line in amicus("export", "run").lines] == [
        (2, 1)
    ] * 4


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_keeps_what_is_done_and_says_how_to_resume(stuck, amicus):
    stuck.send_signal(signal.SIGINT)
    said = stuck.communicate()[1]
    assert stuck.returncode == 130 and "--out run" in said and "Traceback" not in said
    assert sum(line["status"] == "scored" for line in amicus("export", "run").lines) == 2


@pytest.mark.parametrize(
    ("flags", "named"),
    [(["--judge", "other"], "judge"), (["--scale", "1-7"], "rubric"), (["--mode", "plain"], "mode")],
)
def test_other_settings_are_never_mixed_in(score, flags, named):
    score(ROWS)
    result = score(ROWS, *flags)
    assert result.status == 2 and f"different {named}" in result.err


def test_changed_rows_are_noticed_while_new_rows_and_labels_are_welcome(score, amicus, endpoint):
    score(ROWS, "--limit", "2")
    result = score([ROWS[0], ROWS[1] | {"output": "edited"}])
    assert result.status == 2 and "'i1' has changed" in result.err
    assert score([row | {"human": {"quality": 2}} for row in reversed(ROWS)]).status == 0
    assert [(line["id"], line["human"]) for line in amicus("export", "run").lines] == [
        (f"i{n}", {"quality": 2}) for n in (3, 2, 1, 0)
    ]
    assert len(endpoint.requests) == 4
    assert "are not in the input" in score(ROWS[:1]).err


def test_a_full_disk_stops_the_run_and_it_resumes(score, monkeypatch):
    rows, end_listing = [{"output": str(n)} for n in range(100)], RunDatabase.end_listing

    def cramped(store):
        left = end_listing(store)
        store.db.execute(
            f"PRAGMA max_page_count = {store.db.execute('PRAGMA page_count').fetchone()[0] + 10}"
        )
        return left

    with monkeypatch.context() as patch:
        patch.setattr(RunDatabase, "end_listing", cramped)
        result = score(rows)
    assert result.status == 3 and "disk is full" in result.err
    assert score(rows, "--json").json["scored"] == 100
    assert score(rows).status == 0


def test_a_dry_run_refuses_what_resuming_would(score):
    rows = [{"id": "a", "output": "One."}]
    score(rows)
    assert score(rows, "--dry-run", "--json").json["requests"] == 0
    assert "different mode" in score(rows, "--dry-run", "--mode", "fusion").err
    assert "has changed" in score([{"id": "a", "output": "Two."}], "--dry-run").err


def test_resuming_without_the_map_keeps_the_systems(score, amicus):
    rows = [{"id": "a", "output": "One.", "bot": "old"}]
    score(rows, "--map", "system=bot")
    assert list(score(rows, "--json").json["systems"]) == ["old"]
    assert list(score([rows[0] | {"system": "new"}], "--json").json["systems"]) == ["new"]


def test_verdicts_that_share_a_commit_are_reported_only_after_it(tmp_path):
    stored = []

    def read_back(event):
        if event.kind == "verdict":
            # Another connection sees only what would survive a kill.
            stored.append(Run(tmp_path / "run")[event.item][1] == event.verdict)

    rubric = {"criteria": [{"name": "polite", "check": {"tool": "match", "contains": "thé"}}]}
    items = [{"output": f'{number / 7} "\0{"thé" * (number % 2)}'} for number in range(40)]
    Judge(rubric=rubric, on_event=read_back).run(items, out=tmp_path / "run")
    assert stored == [True] * 40
