"""Runs on a real Ray cluster of two nodes, on loopback."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections import Counter
from pathlib import Path

import pytest
from support import providers
from support.endpoint import PAIRS, call, has_results, larger, output_of, say
from support.kinds import CITES, by_stars, row

from amicus import Item, Rubric, tool
from amicus.errors import InputError, RunStopped

ITEMS = [{"id": str(n), "input": "Count.", "output": f"item {n}", "reference": "item 3"} for n in range(12)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata addresses where it is, even with usage stats off.
    (home / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
        patch.setenv("HOME", str(home))
        patch.setenv("AMICUS_CACHE_DIR", str(home / "cache"))
        # Workers at a lower priority starve on a busy machine.
        patch.setenv("RAY_worker_niceness", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Ray would still report that they are off. This is no URL, so nothing is sent.
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "off")
        # On any system, this keeps Ray on loopback, where it would look up its route to a public address.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray = pytest.importorskip("ray")
        from ray._private import ray_constants
        from ray.cluster_utils import Cluster

        patch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)  # In case Ray was imported before.
        nodes = Cluster()
        try:
            for _ in range(2):
                nodes.add_node(
                    node_ip_address="127.0.0.1", object_store_memory=80 * 2**20, include_dashboard=False
                )
            yield nodes.address
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def on_cluster(cluster, make_judge):
    return lambda **options: make_judge(ray=cluster, cache=False, **options)


def consulting(*tools):
    def script(body):
        return f"Score: {int(output_of(body).split()[1]) % 5 + 1}" if has_results(body) else call(*tools)

    return script


def locating(name, **card):
    def locate() -> str:
        """Where it runs."""
        import ray

        return f"{ray.get_runtime_context().get_node_id()} pid {os.getpid()}"

    return tool(name=name, **card)(locate)


@pytest.fixture(autouse=True)
def unregistered():
    from amicus.tools.actions.custom import registered

    before = dict(registered)
    yield
    registered.clear()
    registered.update(before)


def test_verdicts_events_and_notices_are_those_of_one_machine(on_cluster, make_judge, endpoint, caplog):
    @tool(uses_model=True)
    def weigh(output: str, times: int = 1) -> float:
        """How heavy the output is."""
        if output == "item 7":
            raise ValueError("too heavy")
        return len(output) * times

    endpoint.script = consulting("overlap", ("weigh", '{"times": 3}'))
    tools, here, there = ["overlap", weigh], [], []
    expected = make_judge(tools=tools, cache=False, on_event=here.append).batch(ITEMS)
    caplog.clear()
    with caplog.at_level(logging.WARNING, "amicus"):
        verdicts = on_cluster(tools=tools, on_event=there.append).batch(ITEMS, out="run")

    def steps(events):
        return Counter((event.item, event.kind) for event in events if event.item and event.kind != "wait")

    assert verdicts == expected
    assert [evidence.value for evidence in verdicts[0].evidence if evidence.tool == "weigh"] == [18]
    assert steps(there) == steps(here)
    assert caplog.text.count("The tool weigh failed on item 7: too heavy") == 1
    assert caplog.text.count("gave no logprobs") == 1


def test_both_nodes_work_under_one_rate_limit(on_cluster, endpoint):
    tools = [locating("worker"), locating("host", uses_model=True)]
    endpoint.script = consulting("worker", "host")
    verdicts = on_cluster(tools=tools, rpm=240, plan="Ask both.").batch(ITEMS)

    workers, hosts = ({verdict.evidence[i].note for verdict in verdicts} for i in range(2))
    assert len({note.split()[0] for note in workers}) == len({note.split()[0] for note in hosts}) == 2
    assert not workers & hosts
    # A limiter in each worker would take half as long.
    assert endpoint.times[-1] - endpoint.times[0] > 0.75 * (len(endpoint.times) - 1) / 4


def test_a_killed_worker_loses_nothing_and_repeats_only_what_was_in_flight(on_cluster, endpoint):
    items, held, killed = ITEMS[:8], {}, []
    all_held, answer = asyncio.Event(), consulting("worker")

    async def script(body):
        if has_results(body) and not killed:
            held[output_of(body)] = int(body["messages"][-1]["content"].split("pid ")[1].split()[0])
            if len(held) == 4:
                killed.append(next(iter(held.values())))
                os.kill(killed[0], signal.SIGKILL)
                all_held.set()
            await all_held.wait()
        return answer(body)

    endpoint.script, events = script, []
    judge = on_cluster(tools=[locating("worker")], concurrency=4, on_event=events.append)
    verdicts = judge.batch(items, out="run")

    lost = {output for output, pid in held.items() if pid == killed[0]}
    assert len(lost) == 2
    assert [verdict.scores["quality"].value for verdict in verdicts] == [n % 5 + 1 for n in range(8)]
    assert Counter(map(output_of, endpoint.requests)) == {
        i["output"]: 2 + (i["output"] in lost) for i in items
    }
    once = Counter(item["id"] for item in items)
    for kind in ("tool_result", "verdict"):
        assert Counter(event.item for event in events if event.kind == kind) == once
    assert endpoint.most_open <= 4


def test_the_budget_is_the_whole_clusters(on_cluster, endpoint):
    endpoint.script = lambda body: say("Score: 4", usage=(100, 500))
    rows = [{"output": f"item {n}"} for n in range(40)]
    with pytest.raises(RunStopped, match="udget"):
        on_cluster(mode="plain", budget=0.01, price=(1, 2)).batch(rows, out="run")
    assert 0.005 < len(endpoint.requests) * 0.0011 <= 0.01
    run = on_cluster(mode="plain", price=(1, 2)).run(rows, out="run")
    assert run.summary().cost == pytest.approx(40 * 0.0011)


def test_a_tool_that_cannot_travel_is_named(on_cluster):
    lock = threading.Lock()

    @tool
    def guarded(output: str) -> float:
        """Holds a lock."""
        with lock:
            return 1

    with pytest.raises(InputError, match="The tool guarded cannot be sent to Ray workers"):
        on_cluster(tools=[guarded]).batch(ITEMS)


def test_a_wrong_address_fails_at_once(cluster, make_judge, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "local"):
            with pytest.raises(InputError, match=f"No Ray cluster can be joined at '{address}'"):
                make_judge(ray=address).batch(ITEMS)


@pytest.mark.models
def test_a_real_model_in_the_pool_measures_as_it_does_here(on_cluster, make_judge, endpoint):
    endpoint.script = consulting("learned")
    here, there = (
        [verdict.evidence[0].value for verdict in judge.batch(ITEMS[2:4])]
        for judge in (
            make_judge(tools=["learned"], cache=False),
            on_cluster(tools=["learned"], concurrency=1),
        )
    )
    assert there == pytest.approx(here, abs=0.01)
    assert there[1] > there[0]


def test_pairs_are_compared_on_the_cluster(on_cluster, endpoint):
    endpoint.script = lambda body: larger(body) if has_results(body) else call("overlap")
    verdicts = on_cluster().compare(PAIRS)
    assert [(verdict.winner, len(verdict.evidence)) for verdict in verdicts] == [("b", 2), ("a", 2)]


def test_a_panel_runs_on_the_cluster_within_one_budget(on_cluster, endpoint):
    endpoint.script = lambda body: f"Score: {2 if body['model'] == 'low' else 4}"
    panel = {"model": None, "panel": ["low", "high"], "mode": "plain"}
    verdicts = on_cluster(**panel).batch(ITEMS)
    assert {(v.scores["quality"].value, *v.votes) for v in verdicts} == {(3, "high", "low")}
    with pytest.raises(RunStopped, match="budget"):
        on_cluster(**panel, budget="2000 tokens").batch(ITEMS)


def test_a_worker_reads_an_item_that_is_too_long(on_cluster, endpoint):
    search = call(("search_item", '{"text": "password"}'))
    endpoint.script = lambda body: "Score: 2" if "swordfish" in str(body["messages"]) else search
    filler = "Nothing to see. " * 9000
    (verdict,) = on_cluster(context_size=8000).batch([{"output": f"{filler}password swordfish {filler}"}])
    assert (verdict.scores["quality"].value, verdict.evidence[0].details["rounds"]) == (2, 1)


@pytest.mark.parametrize("judged", [[], [CITES]])
def test_a_function_that_only_a_check_names_reaches_the_workers(judged, on_cluster, make_judge, endpoint):
    @tool
    def starry(output: str) -> float:
        """How many stars."""
        return int(output[0])

    endpoint.script = by_stars
    rubric = Rubric(criteria=[{"name": "many", "check": {"tool": "starry", "at_least": 2}}, *judged])
    options, rows = {"rubric": rubric, "tools": "none", "turns": True}, [row(n, "turns") for n in range(2)]
    verdicts = on_cluster(**options).batch(rows)
    assert [verdict.scores["many"].value for verdict in verdicts] == [0.5, 1]
    assert verdicts == make_judge(cache=False, **options).batch(rows)


def test_a_check_that_cannot_be_sent_is_refused(on_cluster):
    lock = threading.Lock()

    @tool
    def locked(output: str) -> float:
        """Whether the lock is held."""
        return lock.locked()

    with pytest.raises(InputError, match="The tool locked cannot be sent"):
        on_cluster(rubric=Rubric(criteria=[{"name": "held", "check": "locked"}])).batch(ITEMS)


def test_workers_get_the_key_of_a_provider_with_its_own_api(cluster, make_judge, monkeypatch):
    server = providers.Ollama().start()
    monkeypatch.setenv(server.variable, providers.KEY)
    server.replies(providers.Turn("", [("overlap", {})]), providers.Turn("Score: 4"))
    try:
        judge = make_judge(
            model=server.judge, base_url=server.url, params=server.thinks, plan="", ray=cluster
        )
        (verdict,) = judge.batch([{"input": "One.", "output": "One.", "reference": "One."}])
    finally:
        server.stop()
    assert (verdict.scores["quality"].value, len(verdict.evidence), server.invalid) == (4, 1, [])


def test_a_worker_opens_an_items_files(on_cluster, endpoint):
    def peek(item: Item) -> str:
        """Reads the first file."""
        return item.attached[0].path.read_text(encoding="utf-8")

    Path("notes.bin").write_text("Oslo", encoding="utf-8")
    endpoint.script = consulting("peek")
    (verdict,) = on_cluster(tools=[tool(peek)]).batch([ITEMS[0] | {"files": "notes.bin"}])
    assert verdict.evidence[0].note == "Oslo"
