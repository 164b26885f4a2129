"""Scores, gates, pending items and comparisons, for runs that are finished, live, stopped or retrying."""

import asyncio
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect
from support.endpoint import fail, output_of

from amicus import Judge, Run
from amicus.app.web.page_data.item_list import ItemQuery, matching
from amicus.app.web.page_data.run_header import read_header
from amicus.app.web.page_data.run_results import run_result
from amicus.errors import InputError
from amicus.eval_runs.suites.loader import load_suite
from amicus.eval_runs.suites.runner import run_suite
from amicus.testing import ScriptedJudge


def rows(stars):
    return [
        {"id": f"q{n}", "input": f"Question {n}", "output": f"{s} stars, {n}"} for n, s in enumerate(stars)
    ]


def store(folder, stars):
    model = ScriptedJudge(scores=lambda output: int(output[0]))
    Judge(model, criteria=["quality: how good it is"], mode="plain").batch(rows(stars), out=folder)


@contextmanager
def held(endpoint, work, waits, reply=lambda body: f"So.\nScore: {output_of(body)[0]}"):
    """Runs `work` on a thread. The requests that `waits` picks get no reply until the block ends."""
    reached, release = threading.Event(), threading.Event()

    async def script(body):
        if waits(body):
            reached.set()
            await asyncio.to_thread(release.wait)
        return reply(body)

    endpoint.script = script
    running = threading.Thread(target=work)
    running.start()
    try:
        assert reached.wait(60)
        yield
    finally:
        release.set()
        running.join()


def counts(run):
    """Returns the numbers of pending and unscored items, after checking them against the filters."""
    summary, header = run.summary(), read_header(run)
    pending, unscored = (len(matching(run, ItemQuery(status=status))) for status in ("waiting", "unscored"))
    assert (pending, unscored) == (summary.pending, summary.unscored - summary.pending)
    assert run_result(run).unscored == unscored
    assert not header.live or header.items - header.decided == pending
    return pending, unscored


def test_a_retry_is_pending_and_keeps_its_cause_if_it_stops(make_judge, amicus, endpoint):
    store("before", [4, 4, 4])
    endpoint.script = lambda body: "So.\nScore: 4" if "0" in output_of(body) else fail(400, "Too spicy")
    judge = make_judge(mode="plain")
    judge.batch(rows([4, 4, 4]), out="run")
    assert counts(Run("run")) == (0, 2)

    def retry():
        with pytest.raises(InputError, match="key was refused"):
            judge.batch(rows([4, 4, 4]), out="run")

    with held(endpoint, retry, waits=lambda body: True, reply=lambda body: fail(401, "No key")):
        assert counts(Run("run")) == (2, 0)
        result = amicus("diff", "before", "run", "--fail-on-regression")
        assert result.status == 1 and "2 pending in B" in result.out
        assert "Regression" not in result.out and "unscored" not in result.out
        assert amicus("diff", "run", "before", "--fail-on-regression").status == 0
    assert counts(Run("run")) == (0, 2)
    assert "Too spicy" in Run("run")["q1"][1].error


def test_items_that_a_stopped_run_did_not_reach_are_unscored(score, endpoint):
    endpoint.script = lambda body: fail(401, "No key")
    score(rows([4, 4, 4]), "--mode", "plain", "--gate", "quality >= 3")
    assert counts(Run("run")) == (0, 3)
    assert {gate.result for gate in run_result(Run("run")).gates.results} == {"failed"}


def test_every_item_that_got_worse_is_listed(amicus, viewer, page):
    store("before", [4] * 14 + [1] * 10)
    store("after", [3] * 13 + [2] + [5] * 10)
    assert [move["id_b"] for move in amicus("diff", "before", "after", "--json").json["worse"]] == [
        f"q{n}" for n in (13, *range(13))
    ]
    assert all(f"q{n} " in amicus("diff", "before", "after").out for n in (0, 12, 23))
    assert "2 of the 14 that got worse" in amicus("diff", "before", "after", "--items", 2).out
    page.goto(viewer.at("runs/before/against/after"))
    listed = page.locator(".card", has_text="items got").locator("td:first-child")
    expect(listed).to_have_count(14)
    expect(listed.first).to_have_text("q13")
    page.get_by_role("button", name="In A").click()
    expect(listed).to_have_text([f"q{n}" for n in range(14)])
    page.get_by_role("button", name="10", exact=True).click()
    page.reload()
    expect(page.get_by_role("heading", name="10 items got better on quality")).to_be_visible()

    page.goto(viewer.at())
    page.get_by_role("button", name="Score", exact=True).click()
    expect(page.locator("tbody strong")).to_have_text(["2.75", "3.79"])
    page.get_by_role("link", name="after").click()
    ids = page.locator("tbody a")
    page.get_by_role("button", name="Id", exact=True).click()
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Id")
    page.get_by_role("button", name="Id", exact=True).click()
    expect(ids.first).to_have_text("q23")
    page.get_by_role("button", name="quality", exact=True).click()
    expect(ids.first).to_have_text("q13")
    page.get_by_label("Search").fill("Question 2")
    expect(ids).to_have_count(5)
    page.get_by_role("button", name="1 failed").click()
    expect(ids).to_have_text(["q13"])
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.get_by_role("button", name="1: 0")).to_have_count(0)
    expect(page.get_by_role("link", name="Side by side")).to_have_count(0)


def test_a_suite_is_shown_from_its_first_call_to_its_gates(write_items, endpoint, viewer, page):
    suite = {
        "data": write_items({"id": name, "input": name} for name in ("fine", "broken", "slow")),
        "targets": {"bot": {"model": "bot", "base_url": endpoint.url, "prompt": "{{input}}"}},
        "rubric": {"criteria": [{"name": "short", "check": {"tool": "format", "max_words": 5}}]},
        "gates": ["pass_rate(short) >= 50%"],
    }
    Path("suite.yaml").write_text(yaml.safe_dump(suite), encoding="utf-8")

    def asked(body):
        return body["messages"][-1]["content"]

    page.goto(viewer.at())
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    with held(
        endpoint,
        lambda: run_suite(load_suite(Path("suite.yaml")), Path("nightly")),
        waits=lambda body: asked(body) == "slow",
        reply=lambda body: fail(400, "Out of tea") if asked(body) == "broken" else "Tea.",
    ):
        line = page.get_by_role("row", name="nightly")
        expect(line).to_contain_text("2 of 3 calls of the applive")
        expect(line).to_contain_text("pending")
        run = page.context.new_page()
        run.goto(viewer.at("runs/nightly"))
        expect(run.get_by_role("row", name="Out of tea")).to_contain_text("bot1")
        expect(run.get_by_role("row", name="pass rate of short")).to_contain_text("pending")
        expect(run.get_by_role("link", name="Review")).to_have_count(0)
    expect(run.get_by_role("row", name="pass rate of short")).to_contain_text("passed")
    expect(run.get_by_role("row", name="the app answers every input")).to_contain_text("failed")
    run.locator(".figures > div", has_text="The app failed").get_by_role("button").click()
    expect(run.locator("tbody a")).to_contain_text(["broken"])
    expect(run.get_by_role("status")).to_have_text("1 to 1 of 1")
    expect(line).to_contain_text("0.67 short1 of 3 failed0app failed on 1")
