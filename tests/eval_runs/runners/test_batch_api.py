import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from support.batch_server import BatchServer
from support.endpoint import PAIRS, call, fail, has_results, larger, output_of, say
from support.kinds import RUBRICS, by_stars, row

from amicus import Judge, Rubric
from amicus.errors import InputError, RunStopped

ROWS = [{"id": f"i{n}", "output": f"text {n}", "reference": "text"} for n in range(1, 6)]
VALUES = {f"i{n}": n for n in range(1, 6)}


def by_number(body):
    return f"It is\u2028fine.\nScore: {output_of(body)[-1]}"


def with_a_tool(body):
    return by_number(body) if has_results(body) else call("overlap")


def values(verdicts):
    return {v.id: v.scores["quality"].value if v.scores else v.error for v in verdicts}


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr("amicus.eval_runs.runners.batch_api.client._FIRST_PAUSE", 0.01)
    server = BatchServer().start()
    server.script = by_number
    yield server
    server.stop()


@pytest.fixture
def grade(make_judge):
    def run(rows=ROWS, **options):
        return values(make_judge(batch_api=True, cache=False, **options).batch(rows, out="run"))

    return run


def test_each_round_is_one_job(endpoint, grade):
    endpoint.script = with_a_tool
    assert grade() == VALUES
    assert endpoint.sizes == [5, 5]
    assert len(endpoint.times) == len(endpoint.plans) == 1


def test_identical_requests_are_independent_samples(endpoint, grade):
    assert grade([ROWS[0], ROWS[0] | {"id": "twin"}], samples=3) == {"i1": 1, "twin": 1}
    assert endpoint.sizes == [2, 4]


def test_files_are_deleted_at_the_provider_once_their_results_are_stored(endpoint, grade):
    endpoint.endings = [("expired", 3, None)]
    assert grade() == VALUES
    assert len(endpoint.files) == 5 and endpoint.deleted == set(endpoint.files)


def test_files_that_were_not_deleted_are_named_and_deleted_later(endpoint, grade, caplog):
    endpoint.keeps_files = True
    assert grade() == VALUES
    assert "file-0, file-1" in caplog.text
    endpoint.keeps_files = False
    assert grade() == VALUES
    assert endpoint.deleted == {"file-0", "file-1"} and endpoint.sizes == [5]


def test_azures_dated_api_has_files_and_jobs_outside_the_deployment(make_judge):
    with ExitStack() as stack:
        server = BatchServer("/openai").start()
        stack.callback(server.stop)
        server.script = by_number
        url = server.url.replace("/v1", "/openai/deployments/ours?api-version=2024-10-21")
        judge = make_judge(
            model="azure:ours", base_url=url, api_key="key-of-ours", batch_api=True, mode="plain"
        )
        assert values(judge.batch(ROWS, out="run")) == VALUES
        assert server.jobs[0][0]["url"] == "/chat/completions"
        assert server.deleted == set(server.files)


@pytest.mark.parametrize("options", [{"model": "gpt-4o-mini"}, {"price": (0.15, 0.6)}])
def test_a_jobs_replies_stay_at_half_price_when_the_run_goes_on_without_jobs(endpoint, make_judge, options):
    endpoint.script = lambda body: say("Score: 3", usage=(1_000_000, 0))
    make_judge(batch_api=True, mode="plain", **options).run(ROWS[:4], out="run")
    run = make_judge(mode="plain", budget=0.35, **options).run(ROWS, out="run")
    assert run.summary().cost == pytest.approx(4 * 0.075 + 0.15)


def test_a_round_is_split_at_the_limits(endpoint, grade, monkeypatch):
    monkeypatch.setattr("amicus.eval_runs.runners.batch_api.job_queue.MOST_REQUESTS", 2)
    assert grade() == VALUES
    assert sorted(endpoint.sizes) == [1, 2, 2]
    most = len(json.dumps(endpoint.jobs[0][0])) + 10_000
    monkeypatch.setattr("amicus.eval_runs.runners.batch_api.job_queue.MOST_BYTES", most)
    found = grade([{"id": f"long{n}", "output": "a" * n * 4000 + "1"} for n in (1, 2, 4)])
    assert found == {"long1": 1, "long2": 1, "long4": "the item is too long for a batch job"}
    assert endpoint.sizes[3:] == [1, 1]


def test_jobs_shrink_to_fit_the_accounts_queue(endpoint, grade):
    endpoint.most_lines = 2
    assert grade() == VALUES
    assert endpoint.sizes == [5, 2, 2, 1]


def test_faults_of_lines_are_handled_as_usual(endpoint, grade):
    flaky = {"text 1", "text 2"}

    def script(body):
        if "logprobs" in body:
            return fail(400, "logprobs is not supported")
        if output_of(body) in flaky:
            flaky.remove(output_of(body))
            return fail(500, "oops")
        return fail(400, code="context_length_exceeded") if output_of(body) == "text 5" else by_number(body)

    endpoint.script = script
    found = grade()
    assert "too long" in found["i5"]
    assert found | {"i5": 5} == VALUES
    assert endpoint.sizes == [5, 5, 2]


@pytest.mark.parametrize("status", ["expired", "completed"])
def test_what_a_job_left_undone_goes_in_the_next(endpoint, grade, status):
    endpoint.endings = [(status, 3, None)]
    assert grade() == VALUES
    assert endpoint.sizes == [5, 2]


@pytest.mark.parametrize(("status", "said"), [("cancelled", "was cancelled"), ("failed", "failed: Broken")])
def test_a_stopped_job_stops_the_run_and_its_results_are_kept(endpoint, grade, status, said):
    endpoint.endings = [(status, 3, {"code": "other", "message": "Broken"})]
    with pytest.raises(RunStopped, match=f"batch_0 {said}"):
        grade()
    assert grade() == VALUES
    assert endpoint.sizes == [5, 2]


def test_a_spent_quota_stops_only_this_attempt(endpoint, grade):
    rows = [ROWS[0], ROWS[0] | {"id": "twin"}]
    endpoint.replies({"error": {"code": "insufficient_quota"}}, "Score: 2")
    with pytest.raises(RunStopped, match="quota"):
        grade(rows)
    assert grade(rows) == {"i1": 2, "twin": 2}


def test_passing_faults_make_no_second_job(endpoint, grade):
    endpoint.faults = {"upload": [503], "create": [502], "poll": [500, 429, 200], "download": [500, "cut"]}
    assert grade() == VALUES
    assert endpoint.sizes == [5]


def test_a_budget_stops_the_run_without_a_deadlock(endpoint, grade):
    rows = [{"id": str(n), "output": f"text {n} 3"} for n in range(40)]
    with pytest.raises(RunStopped, match="budget"):
        grade(rows, budget="8000 tokens")
    assert 0 < sum(endpoint.sizes) < 40
    assert len(grade(rows)) == sum(endpoint.sizes) == 40


def test_a_kill_before_the_jobs_id_arrives_pays_for_nothing_twice(endpoint, grade, write_items):
    endpoint.script = with_a_tool
    endpoint.after_create = lambda: len(endpoint.jobs) == 2 and process.send_signal(signal.SIGKILL)
    flags = ["--judge", "scripted", "--base-url", endpoint.url, "--tools", "overlap", "--out", "run"]
    command = [sys.executable, "-c", "from amicus.app.cli import main; main()", "score", write_items(ROWS)]
    process = subprocess.Popen([*command, "--criterion", "quality: how good it is", "--batch-api", *flags])
    assert process.wait() == -signal.SIGKILL
    assert grade() == VALUES
    assert endpoint.sizes == [5, 5]


@pytest.mark.parametrize("out", ["run", None])
def test_an_interrupted_job_is_resumed_or_else_cancelled(endpoint, make_judge, grade, out):
    endpoint.held = True

    async def interrupt():
        task = asyncio.create_task(make_judge(batch_api=True).abatch(ROWS, out=out))
        while not task.done() and endpoint.batches.get("batch_0", {}).get("status") != "in_progress":
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(interrupt())
    endpoint.held = False
    if out:
        assert grade() == VALUES
    assert [batch["status"] for batch in endpoint.batches.values()] == ["completed" if out else "cancelled"]


def test_a_users_own_chat_openai(endpoint, grade):
    model = ChatOpenAI(model="mine", base_url=endpoint.url, api_key="key", seed=7)
    assert grade(model=model, base_url=None) == VALUES
    assert endpoint.jobs[0][0]["body"]["seed"] == 7


@pytest.mark.parametrize("route", ["upload", "create"])
def test_an_endpoint_without_batch_routes(endpoint, grade, route):
    endpoint.faults = {route: [404]}
    with pytest.raises(InputError, match="has no Batch API"):
        grade()


def test_a_judge_that_is_no_endpoint():
    judge = Judge(
        FakeListChatModel(responses=["Score: 3"]), criteria=["quality: q"], tools=[], batch_api=True
    )
    with pytest.raises(InputError, match="OpenAI-compatible endpoint"):
        judge.batch(ROWS)


def test_a_newer_ledger_is_refused(grade):
    grade(ROWS[:1])
    with closing(sqlite3.connect("run/batch_jobs.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        grade()


def test_pairs_go_in_one_job_with_both_orders(endpoint, make_judge):
    endpoint.script = larger
    verdicts = make_judge(batch_api=True, mode="plain").compare(PAIRS, out="run")
    assert ([verdict.winner for verdict in verdicts], endpoint.sizes) == (["b", "a"], [4])


def test_a_panel_has_a_job_for_each_judge(endpoint, make_judge):
    endpoint.script = lambda body: f"Score: {2 if body['model'] == 'low' else 4}"
    verdicts = make_judge(model=None, panel=["low", "high"], mode="plain", batch_api=True).batch(
        ROWS, out="run"
    )
    assert set(values(verdicts).values()) == {3}
    assert (endpoint.sizes, endpoint.times) == ([5, 5], [])


@pytest.mark.parametrize("kind", RUBRICS)
def test_every_kind_of_rubric_takes_one_job_and_checks_alone_take_none(kind, make_judge, endpoint):
    endpoint.script = by_stars
    rows = [row(n, kind) for n in range(4)]
    options = {"rubric": Rubric(**RUBRICS[kind]), "tools": "none", "turns": kind == "turns", "cache": False}
    through_jobs = make_judge(batch_api=True, **options).batch(rows, out="run")
    assert len(endpoint.batches) == (kind != "checks")
    assert through_jobs == make_judge(**options).batch(rows)
    assert {verdict.status for verdict in through_jobs} == {"scored"}


def test_a_job_waits_until_its_file_is_processed(endpoint, grade):
    endpoint.checks = ["error"]
    with pytest.raises(RunStopped, match="has not accepted the batch file"):
        grade()
    endpoint.checks = ["pending", "running"]
    assert grade() == VALUES


def test_the_judge_reads_an_items_files_between_jobs(endpoint, grade, tmp_path):
    (sales := tmp_path / "sales.csv").write_text("n\n1200\n34\n", encoding="utf-8")
    query = call(("sql", json.dumps({"query": "SELECT sum(n) + 1 FROM sales"})))
    endpoint.script = lambda body: by_number(body) if "1235" in json.dumps(body["messages"][2:]) else query
    assert grade(files=sales) == VALUES
    assert endpoint.sizes == [5, 5]
