import asyncio
import json
import signal
import socket
import urllib.error
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import jsonschema_rs
import pytest
from support.endpoint import fail, output_of
from support.live import PATIENCE, flags, hold, started, until

from amicus import Run, event_loop
from amicus.app.web.http_server import listen
from amicus.app.web.service.limits import ServiceLimits
from amicus.app.web.service.server import run_service
from amicus.eval_runs.store.run import LatestInput

AUTH = {"Authorization": "Bearer secret"}


@pytest.fixture(autouse=True)
def released(endpoint, monkeypatch):
    monkeypatch.setattr("amicus.eval_runs.runners.live.outage._FIRST_PAUSE", 0.02)
    monkeypatch.setattr("amicus.eval_runs.runners.live.outage._LONGEST_PAUSE", 0.1)
    return hold(endpoint)


def client_of(address, headers=AUTH):
    return httpx2.Client(base_url=address, headers=headers, timeout=PATIENCE, trust_env=False)


@pytest.fixture
def service(make_judge):
    """The service in this process, on the folder `run`."""

    @contextmanager
    def serve(body=10_000, queue=100, wait=PATIENCE, requests=100, columns=None, **options):
        judge, stop = make_judge(**{"mode": "plain", "cache": False} | options), Future()

        async def work():
            limits, stopped = ServiceLimits(body, queue, wait, requests), asyncio.wrap_future(stop)
            await run_service(
                judge, columns or {}, Path("run"), listener, "secret", limits, stopped, lambda: None
            )

        with listen("127.0.0.1", 0) as listener, ThreadPoolExecutor() as pool:
            address, running = (
                f"http://127.0.0.1:{listener.getsockname()[1]}",
                pool.submit(event_loop.run, work()),
            )
            try:
                with client_of(address) as client:
                    yield client
            finally:
                stop.set_result(None)
                running.result()

    return serve


def post(client, items, **query):
    return client.post("/v1/score", content=json.dumps(items), params=query)


def value(verdict):
    return verdict["scores"]["quality"]["value"]


def stored():
    return [(item.id, verdict.status) for item, verdict in LatestInput("run")]


@contextmanager
def opened(client, length, headers="Authorization: Bearer secret\r\n"):
    """A request whose head is sent, and none of its body."""
    with socket.create_connection((client.base_url.host, client.base_url.port), PATIENCE) as connection:
        connection.sendall(
            f"POST /v1/score HTTP/1.1\r\nHost: x\r\n{headers}Content-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def test_an_item_or_a_list_gets_verdicts_that_others_read_as_the_run_grows(service, amicus):
    with service() as client:
        one = post(client, {"id": "a", "output": "2"})
        assert (one.status_code, one.json()["id"], value(one.json())) == (200, "a", 2)
        several = post(client, [{"id": 7, "output": "5"}, {"id": "c/d", "output": "no digit"}]).json()
        assert [(v["id"], v["status"]) for v in several] == [("7", "scored"), ("c/d", "unscored")]
        assert client.get("/v1/verdicts/c%2Fd").json() == several[1]
        assert client.get("/v1/verdicts/other").status_code == 404
        assert post(client, []).json() == []
        assert [line["id"] for line in amicus("export", "run").lines] == ["a", "7", "c/d"]


def test_items_are_read_like_the_rows_of_a_file(service):
    talk = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "3"}]
    with service() as client:
        wrapped = post(client, {"items": [{"Question": "q", "answer": "1"}, {"messages": talk}]})
        assert list(map(value, wrapped.json())) == [1, 3]
        lines = client.post("/v1/score", content='\ufeff{"output": "4"}\n{"output": "5"}\n'.encode())
        assert list(map(value, lines.json())) == [4, 5]
    with service(columns={"output": "reply.text"}) as client:
        assert value(post(client, {"reply": {"text": "2"}}).json()) == 2


def test_the_token_is_checked_before_the_body_is_read(service):
    with service() as client, client_of(client.base_url, {}) as stranger:
        for given in (b"Bearer secre", b"Bearer", b"Basic secret", b"Bearer \xe9"):
            assert stranger.post("/v1/score", json={}, headers={"Authorization": given}).status_code == 401
        assert stranger.get("/v1/verdicts/a").status_code == 401
        assert stranger.get("/healthz").json() == {"status": "ok", "pending": 0}
        with opened(client, 100, headers="") as connection:
            assert b" 401 " in connection.recv(100)


def test_a_bad_request_is_told_why_and_nothing_of_it_is_taken(service, endpoint):
    with service() as client:
        for body, status, cause in [
            (b"", 400, "empty"),
            (b'{"output": ', 400, "not valid JSON"),
            (b"[" * 9000, 400, "nested too deeply"),
            (b'{"output": "\xff"}', 400, "UTF-8"),
            (b'"text"', 422, "must be an object"),
            (b'{"input": "q"}', 422, "'output': is missing"),
            (b'{"output": "1", "note": "\\ud800"}', 422, "cannot be stored"),
        ]:
            response = client.post("/v1/score", content=body)
            assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text
        mixed = post(client, [{"output": "1"}, {}, {"output": "2"}, 3])
        assert mixed.status_code == 422 and "No item of the list was accepted" in mixed.json()["error"]
        assert [problem["index"] for problem in mixed.json()["problems"]] == [1, 3]
        assert {post(client, {"output": "1"}, wait=wait).status_code for wait in ("-1", "nan", "x")} == {400}
    assert not stored() and not endpoint.requests


def test_bodies_and_lists_are_bounded(service, monkeypatch):
    monkeypatch.setattr("amicus.app.web.service.limits._BODY_SECONDS", 0.5)
    with service(queue=2) as client:
        assert post(client, [{"output": "1"}] * 3).status_code == 413
        assert client.post("/v1/score", content=(b" " * 4000 for _ in range(3))).status_code == 413
        with opened(client, 10**12) as connection:
            assert b" 413 " in connection.recv(100)
        with opened(client, 10) as connection:
            assert b" 408 " in connection.recv(100)
        # This client reads nothing until it has sent all.
        request = urllib.request.Request(str(client.base_url.join("/v1/score")), b" " * 8_000_000, AUTH)
        with pytest.raises(urllib.error.HTTPError, match="413"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_the_queue_and_the_wait_are_bounded(service, released):
    with service(queue=2, wait=0.05) as client:
        first = post(client, {"id": "a", "output": "slow 1"}, wait=1000)
        assert (first.status_code, first.json()) == (202, {"id": "a", "status": "pending"})
        full = post(client, [{"id": "b", "output": "2"}, {"id": "c", "output": "3"}])
        assert (full.status_code, full.headers["Retry-After"]) == (429, "1")
        assert post(client, {"id": "d", "output": "slow 4"}).status_code == 202
        assert post(client, {"id": "a", "output": "slow 1"}).status_code == 202
        released.set()
        until(lambda: client.get("/healthz").json()["pending"] == 0)
        assert value(client.get(first.headers["Location"]).json()) == 1
    assert stored() == [("a", "scored"), ("d", "scored")]


def test_open_requests_are_bounded(service):
    with service(requests=1) as client:
        with opened(client, 10):
            until(lambda: client.get("/v1/verdicts/a").status_code == 429)
        until(lambda: client.get("/v1/verdicts/a").status_code == 404)


def test_an_id_is_graded_once_in_flight_and_after_a_restart(service, endpoint, released):
    item = {"id": "a", "output": "slow 3"}
    with service() as client, ThreadPoolExecutor() as pool:
        waiting = [pool.submit(post, client, [item, item]) for _ in range(3)]
        until(lambda: endpoint.requests)
        assert post(client, item | {"output": "1"}).status_code == 409
        released.set()
        assert {value(verdict) for answer in waiting for verdict in answer.result().json()} == {3}
    with service() as client:
        assert value(post(client, item | {"sent": "later"}).json()) == 3
        clash = post(client, [{"id": "b", "output": "1"}, item | {"context": "more"}])
        assert clash.status_code == 409 and "index 1" in clash.json()["error"]
        assert post(client, [{"id": "c", "output": "1"}, {"id": "c", "output": "2"}]).status_code == 409
    assert len(endpoint.requests) == 1 and stored() == [("a", "scored")]


def test_an_unscored_item_is_tried_again_when_it_is_sent_again(service, endpoint):
    with service() as client:
        assert post(client, {"id": "a", "output": "x"}).json()["status"] == "unscored"
        endpoint.replies("Fine.\nScore: 4")
        assert value(post(client, {"id": "a", "output": "x"}).json()) == 4


def test_a_restart_keeps_the_rows_and_the_plan_and_gives_new_ids(service, make_judge, endpoint):
    make_judge().run([{"output": "1"}], out="run")
    for _ in range(2):
        with service(mode="agent") as client:
            assert post(client, {"output": "2"}).status_code == 200
    assert [item.output for item, _ in LatestInput("run")] == ["1", "2", "2"]
    assert len(endpoint.plans) == 1


def test_the_plan_is_written_once_for_the_first_items(service, endpoint):
    with service(mode="agent") as client:
        assert post(client, [{"output": "1"}, {"output": "2"}]).status_code == 200
    assert (len(endpoint.plans), Run("run").manifest.plan) == (1, endpoint.plan)


def test_the_work_goes_on_when_its_client_hangs_up(service, endpoint, released):
    body = b'{"id": "a", "output": "slow 5"}'
    with service() as client:
        with opened(client, len(body)) as connection:
            connection.sendall(body)
            until(lambda: endpoint.requests)
        released.set()
        assert value(client.get("/v1/verdicts/a", params={"wait": PATIENCE}).json()) == 5


def test_a_spent_budget_is_a_503_until_a_restart_raises_it(service):
    with service(budget="10 tokens") as client:
        spent = post(client, {"id": "a", "output": "1"})
        assert spent.status_code == 503 and "budget" in spent.json()["error"]
        assert spent.json()["accepted"] == [{"id": "a", "status": "pending"}]
        refused = post(client, {"id": "b", "output": "2"})
        assert refused.status_code == client.get("/healthz").status_code == 503
        assert "accepted" not in refused.json() and "Retry-After" not in refused.headers
    with service():
        until(lambda: stored() == [("a", "scored")])


def test_a_dead_judge_is_a_503_for_all_who_wait(service, endpoint):
    endpoint.stop()
    with service(concurrency=1) as client:
        dead = post(client, [{"output": "1"}] * 20)
        assert (dead.status_code, len(dead.json()["accepted"])) == (503, 20)
        assert endpoint.url in dead.json()["error"] and "Retry-After" in dead.headers


def test_the_service_recovers_with_the_judge(service, endpoint):
    with service(concurrency=2) as client:
        post(client, {"id": "done", "output": "1"})
        endpoint.replies(fail(401))
        assert post(client, [{"output": "2"}] * 5).status_code == 503
        assert post(client, {"id": "done", "output": "1"}).status_code == 200
        hold(endpoint)
        until(lambda: client.get("/healthz").json() == {"status": "ok", "pending": 0})
    assert [status for _, status in stored()] == ["scored"] * 6


def test_an_item_that_is_always_refused_does_not_keep_the_others_out(service, endpoint):
    endpoint.script = lambda body: fail(403) if output_of(body) == "blocked" else "Fine.\nScore: 4"
    with service(concurrency=1) as client:
        assert post(client, {"id": "a", "output": "blocked"}).status_code == 503
        until(lambda: post(client, {"id": "b", "output": "fine"}).status_code == 200)
        until(lambda: client.get("/healthz").json() == {"status": "ok", "pending": 0})
        assert "access was refused" in client.get("/v1/verdicts/a").json()["error"]


def test_a_crash_ends_only_its_item(service):
    def on_event(event):
        if (event.item, event.kind) == ("a", "reply"):
            raise ZeroDivisionError

    with service(on_event=on_event) as client:
        crashed, other = post(client, [{"id": "a", "output": "1"}, {"output": "2"}]).json()
    assert "ZeroDivisionError" in crashed["error"] and value(other) == 2


def test_the_description_fits_the_answers(service):
    with service() as client:
        described = client.get("/openapi.json").json()
        bodies = [{"id": "a", "output": "1"}, [{"output": "x"}], [{}], {"id": "a", "output": "2"}]
        answers = [*(post(client, body) for body in bodies), post(client, {"output": "slow"}, wait=0)]
    assert [answer.status_code for answer in answers] == [200, 200, 422, 409, 202]
    for answer in answers:
        response = described["paths"]["/v1/score"]["post"]["responses"][str(answer.status_code)]
        schema = response["content"]["application/json"]["schema"]
        jsonschema_rs.validate(schema | {"components": described["components"]}, answer.json())


def test_the_command_takes_its_token_from_the_environment(endpoint, monkeypatch):
    monkeypatch.setenv("AMICUS_TOKEN", "secret")
    with started("serve", "--port", "0", *flags(endpoint)) as process:
        with client_of(process.stdout.readline().strip()) as client:
            assert client.get("/v1/verdicts/a").status_code == 404
            assert client.get("/v1/verdicts/a", headers={"Authorization": "Bearer x"}).status_code == 401
        process.terminate()
        assert "secret" not in process.stdout.read()


def test_the_command_survives_a_kill_and_stops_cleanly(endpoint, released):
    @contextmanager
    def command():
        with started("serve", "--port", "0", *flags(endpoint)) as process:
            address, header = process.stdout.readline().strip(), process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with client_of(address, dict([header.split(": ")])) as client:
                yield process, client

    with command() as (process, client):
        assert post(client, {"id": "a", "output": "1"}).status_code == 200
        assert post(client, {"id": "b", "output": "slow 2"}, wait=0).status_code == 202
    assert process.returncode == -signal.SIGKILL
    with command() as (process, client), ThreadPoolExecutor() as pool:
        waiting = pool.submit(post, client, {"id": "c", "output": "slow 3"})
        until(lambda: client.get("/healthz").json()["pending"] == 2)
        process.terminate()
        assert (waiting.result().status_code, process.wait()) == (503, 0)
        assert "2 stored items will be graded" in (said := process.stderr.read()) and "Traceback" not in said
    released.set()
    with command() as (process, client):
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert stored() == [(name, "scored") for name in "abc"]
    assert [output_of(body) for body in endpoint.requests].count("1") == 1


def test_a_port_that_is_taken_is_reported(amicus, endpoint):
    with listen("127.0.0.1", 0) as taken:
        result = amicus("serve", "--port", taken.getsockname()[1], *flags(endpoint))
    assert result.status == 2 and "Choose another --port" in result.err and not Path("run").exists()


def test_a_request_has_the_files_that_it_names_in_the_root(service):
    Path("root").mkdir()
    rubric = {"criteria": [{"name": "quality", "check": "sql"}]}
    item = {"output": "SELECT 3", "reference": "SELECT sum(n) FROM sales", "files": "sales.csv"}
    with service(rubric=rubric, files_root="root") as client:
        for text, expected in (("n\n1\n2\n", 1), ("n\n1\n", 0)):
            Path("root/sales.csv").write_text(text, encoding="utf-8")
            assert value(post(client, item | {"id": "a"}).json()) == expected
        assert "leads out of" in post(client, item | {"files": "../run"}).text
