import asyncio
import json
import shutil
import signal
from contextlib import aclosing
from pathlib import Path

import pytest
from support.live import flags, hold, started

from amicus import Item, Run, event_loop
from amicus.eval_runs.datasets.stream_reader import is_sampled
from amicus.eval_runs.judge import live_run, row_reader
from amicus.eval_runs.runners.live.follower import Follower


@pytest.fixture(autouse=True)
def released(endpoint):
    return hold(endpoint)


@pytest.fixture
def follow(amicus, endpoint):
    def run(rows, *more):
        Path("lines").write_bytes(
            b"\n".join(r if isinstance(r, bytes) else json.dumps(r).encode() for r in rows)
        )
        return amicus("score", "lines", "--follow", *flags(endpoint), *more)

    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_verdict_comes_while_the_input_is_open(endpoint, released, number):
    with started("score", "-", "--follow", *flags(endpoint)) as process:
        print('{"id": "a", "output": "slow 1"}\n{"id": "b", "output": "2"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline()).items() >= {"id": "b", "line": 2}.items()
        process.send_signal(number)
        released.set()
        assert json.loads(process.stdout.readline())["id"] == "a"
        assert process.wait() == 130
        assert "2 scored" in (said := process.stderr.read()) and "Traceback" not in said


def test_it_ends_when_its_reader_has_gone(endpoint):
    with started("score", "-", "--follow", *flags(endpoint)) as process:
        process.stdout.close()
        print('{"output": "2"}', file=process.stdin, flush=True)
        assert process.wait() == 141


def test_a_broken_line_is_reported_and_the_rest_are_graded(follow, monkeypatch):
    monkeypatch.setattr("amicus.eval_runs.datasets.stream_reader.MAX_ROW_CHARACTERS", 100)
    broken = [b'{"output": ', b"\xff", {"input": "q"}, {"id": "a", "output": "2"}, {"output": "x" * 300}]
    result = follow([{"id": "a", "answer": "1"}, *broken, b" ", {"output": "3"}])
    assert {v["line"]: v["scores"]["quality"]["value"] for v in result.lines} == {1: 1, 8: 3}
    assert all(f"lines, line {number}:" in result.err for number in range(2, 7))
    assert result.status == 2 and "2 scored, 0 unscored, 0 skipped by sampling, 5 broken" in result.err


def test_the_status_shows_an_unscored_item(follow):
    assert follow([{"output": "1"}]).status == 0
    assert follow([{"output": "no digit"}]).status == 3
    assert len(list(Run("run"))) == 2


def test_each_line_is_answered_when_an_unscored_id_keeps_coming(follow):
    result = follow([{"id": "a", "output": "no digit"}] * 30, "--concurrency", 1)
    assert sorted(verdict["line"] for verdict in result.lines) == list(range(1, 31))


def test_a_spent_budget_ends_it_and_the_next_start_finishes(follow, endpoint):
    stopped = follow([{"id": "a", "output": "1"}], "--budget", "10 tokens")
    assert stopped.status == 3 and "budget" in stopped.err and not stopped.lines
    assert follow([]).status == 0
    assert [verdict.status for _, verdict in Run("run")] == ["scored"]
    assert follow([{"id": "a", "output": "1"}, {"output": "2"}], "--limit", 1).lines[0]["id"] == "a"
    assert len(endpoint.requests) == 1


def test_sampling_repeats_keeps_groups_together_and_counts_the_rest(follow):
    rows = [{"id": f"{group}-{n}", "group": group, "output": "3"} for n in range(2) for group in range(20)]
    first = follow(rows, "--sample-rate", 0.3)
    drawn = {verdict["id"] for verdict in first.lines}
    assert drawn == {f"{id_.split('-')[0]}-{n}" for id_ in drawn for n in range(2)} and 0 < len(drawn) < 40
    assert f"{40 - len(drawn)} skipped" in first.err and first.status == 0
    shutil.rmtree("run")
    assert {verdict["id"] for verdict in follow(rows[::-1], "--sample-rate", 0.3).lines} == drawn


@pytest.mark.parametrize("shared", [{}, {"input": "Tell a joke."}, {"context": "The manual."}])
def test_a_sample_has_its_size_and_holds_a_smaller_one(shared):
    items = [Item(output=str(number), **shared) for number in range(2000)]
    none, few, more, every = ({i.output for i in items if is_sampled(i, rate)} for rate in (0, 0.1, 0.5, 1))
    assert not none and few < more and len(every) == 2000
    assert len(few) == pytest.approx(200, abs=40)


def test_no_more_is_read_than_can_be_answered(make_judge):
    judge = make_judge(mode="plain", concurrency=2)
    follower = Follower(row_reader(judge, {}), "lines")

    async def endless():
        while True:
            yield b'{"output": "1"}'

    async def take_one():
        async with aclosing(follower.answers(live_run(judge, Path("run")), endless())) as answers:
            await anext(answers)
            await asyncio.sleep(0.2)

    event_loop.run(take_one())
    assert len(list(Run("run"))) == 5


@pytest.mark.parametrize(
    "given",
    [
        ["--sample-rate", 0.5],
        ["--follow", "--sample-rate", "nan"],
        ["--follow", "--gate", "quality >= 4"],
        ["--follow", "--dry-run"],
        ["--follow", "--batch-api"],
    ],
)
def test_an_option_that_cannot_work_is_refused(score, given):
    result = score([{"output": "1"}], *given)
    assert result.status == 2 and "--" in result.err and not Path("run").exists()
