"""Each request costs what its provider bills, and a budget holds under every price."""

import asyncio
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.endpoint import counted, fail, say

from amicus import Judge, Run
from amicus.agent.panels.panel_file import Member, Panel
from amicus.errors import RunStopped

ROWS = [{"id": str(n), "output": f"Text {n}."} for n in range(40)]
PEAK, OFF_PEAK = datetime(2026, 11, 3, 12, tzinfo=UTC), datetime(2026, 11, 3, 20, tzinfo=UTC)


def used(read, written, details=None, **fields):
    return say("Score: 3") | {"usage": counted(read, written) | {"prompt_tokens_details": details}} | fields


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [PEAK]
    monkeypatch.setattr("amicus.agent.models.limits.prices._now", lambda: now[0])
    return now


@pytest.fixture
def run(make_judge):
    def graded(rows=ROWS[:1], **options):
        return make_judge(mode="plain", **options).run(rows, out="run").summary()

    return graded


@pytest.mark.parametrize(
    ("model", "reply", "microdollars"),
    [
        ("gpt-4o-mini", used(2000, 100), 2000 * 0.15 + 100 * 0.6),
        ("gpt-4o-mini", used(2000, 100, {"cached_tokens": 1500}), 500 * 0.15 + 1500 * 0.075 + 100 * 0.6),
        ("gpt-4o-mini", used(2000, 100, {"cached_tokens": 3000}), 3000 * 0.075 + 100 * 0.6),
        ("gpt-4o-mini", used(2000, 100, service_tier="priority"), 2000 * 0.25 + 100 * 1),
        ("claude-sonnet-4-5", used(2000, 100, {"cache_write_tokens": 1500}), 500 * 3 + 1500 * 3.75 + 1500),
        ("claude-sonnet-4-5", used(200_001, 100), 200_001 * 6 + 100 * 22.5),
        ("our-deployment", used(2000, 100, model="gpt-4o-2024-08-06"), 2000 * 2.5 + 100 * 10),
    ],
)
def test_a_request_costs_what_its_provider_bills(run, endpoint, model, reply, microdollars):
    endpoint.replies(reply)
    assert run(model=model).cost == pytest.approx(microdollars / 1e6)


def test_the_size_of_each_request_sets_its_tier_and_not_their_sum(run, endpoint):
    endpoint.replies(used(150_000, 0))
    assert run(ROWS[:3], model="claude-sonnet-4-5").cost == pytest.approx(3 * 0.15 * 3)


@pytest.mark.parametrize(("reported", "price"), [({}, 0.25), ({"service_tier": "default"}, 0.15)])
def test_the_tier_is_the_one_asked_for_unless_the_reply_names_another(run, endpoint, reported, price):
    endpoint.replies(used(1000, 0, **reported))
    assert run(model="gpt-4o-mini", params={"service_tier": "priority"}).cost == pytest.approx(price / 1000)


def test_a_request_keeps_the_price_of_its_hour_when_the_run_is_resumed(run, endpoint, clock):
    endpoint.replies(used(1000, 0))
    run(model="deepseek-chat")
    clock[0] = OFF_PEAK
    assert run(ROWS[:2], model="deepseek-chat").cost == pytest.approx((0.27 + 0.135) / 1000)


@pytest.mark.parametrize(
    ("model", "fields", "each"),
    [
        ("gpt-4o-mini", {"service_tier": "priority"}, 500e-6 + 75e-6),
        ("gpt-4o-mini", {"model": "gpt-4o"}, 5000e-6 + 750e-6),
        ("deepseek-chat", {}, 550e-6 + 81e-6),
    ],
)
def test_a_budget_holds_when_the_price_rises_under_it(run, endpoint, clock, model, fields, each):
    clock[0] = OFF_PEAK

    def script(body):
        if len(endpoint.requests) > 1:
            clock[0] = PEAK
        return asyncio.sleep(0.01, used(300, 500, **fields))

    endpoint.script = script
    for _ in range(2):
        with pytest.raises(RunStopped, match="budget"):
            run(ROWS, model=model, budget=10 * each)
    assert 6 <= len(endpoint.requests) <= 10
    assert Run("run").summary().cost <= 10 * each


def test_a_timeout_counts_in_later_attempts_and_a_refusal_does_not(run, endpoint, monkeypatch):
    monkeypatch.setattr("amicus.agent.models.retries._FIRST_DELAY", 0)
    options = {"price": (0, 1000), "budget": 2, "params": {"max_tokens": 600}, "timeout": 0.2}
    endpoint.replies(fail(500, "Broken"))
    assert not run(**options).unconfirmed_cost
    endpoint.script = lambda body: asyncio.sleep(60)
    summary = run(**options)
    assert (summary.cost, summary.unconfirmed_cost) == (None, pytest.approx(3 * 0.6))
    endpoint.requests.clear()
    with pytest.raises(RunStopped, match=r"\$1.8000 spent"):
        run(**options)
    assert not endpoint.requests


def test_a_request_in_flight_at_a_kill_counts(run, endpoint, write_items):
    def script(body):
        process.send_signal(signal.SIGKILL)
        return asyncio.sleep(60)

    endpoint.script = script
    flags = ["--judge", "scripted", "--base-url", endpoint.url, "--mode", "plain", "--price", "0,1000"]
    flags += ["--criterion", "quality: how good it is", "--out", "run"]
    process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            "from amicus.app.cli import main; main()",
            "score",
            write_items(ROWS[:1]),
            *flags,
        ]
    )
    assert process.wait() == -signal.SIGKILL
    with pytest.raises(RunStopped, match=r"\$0.6000 spent"):
        run(price=(0, 1000), budget=1)


def test_members_on_one_model_are_counted_once_on_resuming(endpoint, tmp_path):
    endpoint.replies(used(1000, 0))
    Panel(members=[Member(judge="own", name=name, price=(1000, 0)) for name in "ab"]).save(
        tmp_path / "p.yaml"
    )
    options = {"panel": "p.yaml", "base_url": endpoint.url, "criteria": "quality: good", "mode": "plain"}
    Judge(**options).run(ROWS[:3], out="run")
    assert Judge(**options, budget=9).run(ROWS[:4], out="run").summary().cost == pytest.approx(8)


def test_a_run_with_no_table_of_charges_keeps_its_cost_and_its_budget(run, endpoint):
    endpoint.replies(used(1000, 0))
    run(ROWS[:2], price=(1000, 0))
    with closing(sqlite3.connect("run/run.db")) as db:
        db.execute("DROP TABLE charges")
    assert Run("run").summary().cost == pytest.approx(2)
    with pytest.raises(RunStopped, match=r"\$2.0000 spent"):
        run(ROWS[:3], price=(3000, 0), budget=2.1)
    assert run(ROWS[:3], price=(3000, 0)).cost == pytest.approx(5)


def test_replies_with_no_usage_are_not_shown_as_free(run, endpoint):
    endpoint.replies(say("Score: 3") | {"usage": None})
    summary = run(model="gpt-4o-mini")
    assert summary.cost is None and summary.unconfirmed_cost > 0


@pytest.mark.parametrize("hour", [PEAK, OFF_PEAK])
@pytest.mark.parametrize("written", [20, 600])
def test_a_dry_runs_range_holds_the_cost(make_judge, run, endpoint, clock, hour, written):
    estimate = make_judge(mode="plain", model="deepseek-chat").estimate(ROWS[:5])
    clock[0] = hour
    endpoint.replies(used(estimate.input_tokens // 5, written))
    least, most = estimate.cost_range
    assert least < estimate.cost < most
    assert least <= run(ROWS[:5], model="deepseek-chat").cost <= most


def test_a_dry_run_does_not_count_an_item_that_is_too_long_as_sent_whole(make_judge):
    rows, options = [{"output": "word " * 200_000}], {"context_size": 8000, "price": (1, 1)}
    assert make_judge(mode="plain", **options).estimate(rows).requests == 0
    outlined = make_judge(**options).estimate(rows)
    assert 0 < outlined.input_tokens <= 8000 * outlined.requests < 100_000
