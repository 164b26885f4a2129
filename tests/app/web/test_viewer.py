"""The viewer's flows, in a real browser."""

import asyncio
import threading

from playwright.sync_api import expect
from support.endpoint import call, fail, has_results, output_of, say, spell

from amicus import Judge
from amicus.agent.panels.panel_file import Member, Panel

MARKUP = "</script><img src=x onerror=\"document.title='owned'\">"
SOURCE = "🎉🎉 The fair opened in May. 🚲 The town hired 12 bicycles."
ROWS = [
    {"id": f"n{n}", "input": f"Question {n}", "output": f"{n % 5 + 1} stars", "system": "xy"[n % 2]}
    | {"human": {"quality": n % 5 + 1}}
    for n in range(30)
]


def stars(body):
    return f"As it says.\nScore: {output_of(body)[0]}"


def test_from_the_list_of_runs_to_an_item(score, endpoint, viewer, page):
    endpoint.script = stars
    score(ROWS)
    page.goto(viewer.at())
    page.get_by_role("link", name="run", exact=True).click()
    assert "token" not in page.url
    status = page.get_by_role("status")
    expect(status).to_have_text("1 to 25 of 30")
    expect(page.get_by_role("row", name="Spearman")).to_contain_text("1.00")
    page.get_by_role("button", name="Next").click()
    expect(status).to_have_text("26 to 30 of 30")
    page.get_by_role("button", name="5: 6").click()
    expect(status).to_have_text("1 to 6 of 6")
    page.get_by_label("System", exact=True).select_option("y")
    expect(status).to_have_text("1 to 3 of 3")
    page.reload()
    expect(status).to_have_text("1 to 3 of 3")
    page.keyboard.press("/")
    page.keyboard.type("question 19")
    expect(status).to_have_text("1 to 1 of 1")
    page.get_by_label("Search").blur()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("run / n19")


def test_an_item_shows_its_findings_and_trace_and_markup_stays_text(score, endpoint, viewer, page):
    answer = spell(f"{MARKUP}\nScore:", (" 2", {" 2": 0.75, " 3": 0.25}))
    endpoint.replies(fail(500, "busy"), call("facts"), answer)
    row = {"id": "a/b?#", "input": SOURCE, "output": f"😀😀 The town hired 47 bicycles. {MARKUP}"}
    score([row], "--tools", "facts")
    page.goto(viewer.at("runs/run"))
    page.get_by_role("link", name="a/b?#").click()
    page.locator("mark.fault", has_text="47").click()
    expect(page.locator("mark.fault.chosen")).to_have_text("47")
    expect(page.locator("mark.passage.chosen")).to_contain_text("The town hired 12 bicycles.")
    expect(page.locator(".finding.chosen")).to_contain_text("47")
    expect(page.get_by_role("img", name="2: 75%")).to_be_visible()
    steps = ["tool call", "result", "prompt", "retry", "reply", "prompt", "reply", "verdict"]
    expect(page.locator(".timeline .badge")).to_contain_text(steps)
    expect(page.locator(".texts")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_a_run_is_followed_while_it_goes(make_judge, endpoint, viewer, page, tmp_path):
    reached, release = threading.Event(), threading.Event()

    async def script(body):
        if output_of(body) == "2 stars":
            reached.set()
            await asyncio.to_thread(release.wait)
        return stars(body)

    endpoint.script = script
    running = threading.Thread(target=lambda: make_judge().batch(ROWS[:2], out=tmp_path / "run"))
    running.start()
    try:
        assert reached.wait(60)
        page.goto(viewer.at("runs/run"))
        expect(page.locator(".title")).to_contain_text("1 of 2")
        expect(page.get_by_role("row", name="n1")).to_contain_text("pending")
        expect(page.locator(".figures").first).to_contain_text("Scored1Pending1Unscored0")
        expect(page.locator("main")).not_to_contain_text("stopped")
        item = page.context.new_page()
        item.goto(viewer.at("runs/run/items/n1"))
        expect(item.locator(".notice")).to_contain_text("Pending")
    finally:
        release.set()
        running.join()
    expect(page.get_by_role("row", name="n1")).to_contain_text("2.00")
    expect(page.locator(".figures").first).to_contain_text("Scored2Unscored0")
    expect(page.get_by_role("button", name="2: 1")).to_be_visible()
    expect(item.locator(".big")).to_have_text("2.00")


def test_of_two_runs_the_older_is_the_baseline(score, endpoint, viewer, page):
    score(ROWS[:5])
    endpoint.script = stars
    score(ROWS[:5], "--out", "next", "--no-cache")
    page.goto(viewer.at())
    page.get_by_label("Compare next").check()
    page.get_by_label("Compare run").check()
    page.get_by_role("button", name="Compare two runs").click()
    expect(page.get_by_role("row", name="quality").first).to_contain_text("4.003.00-1.00")
    expect(page.get_by_role("row", name="n0")).to_contain_text("-3.00")
    expect(page.get_by_role("row", name="n0").locator(".worse")).to_be_visible()


def test_pairs(amicus, write_items, endpoint, viewer, page):
    endpoint.script = lambda body: say(
        f"Kinder.\nWinner: {'A' if output_of(body, 'output_A') == 'Yes' else 'B'}"
    )
    rows = [
        {"id": "p", "input": "Tea?", "output_a": "Yes", "output_b": "No", "system_a": "x", "system_b": "y"}
    ]
    judge = ["--judge", "scripted", "--base-url", endpoint.url, "--mode", "plain"]
    amicus("compare", write_items(rows), "--criterion", "quality: how good", *judge, "--out", "run")
    page.goto(viewer.at("runs/run"))
    expect(page.get_by_role("button", name="a: 1")).to_be_visible()
    expect(page.get_by_role("row", name="Tea?")).to_contain_text("a (x) wins")
    page.get_by_role("link", name="p", exact=True).click()
    expect(page.locator(".texts h3")).to_have_text(["Input", "Output a (x)", "Output b (y)"])
    expect(page.locator(".big")).to_have_text("a (x)")


def test_a_panels_votes(endpoint, viewer, page, tmp_path):
    endpoint.script = lambda body: {"kind": "Good.\nScore: 5", "stern": "Bad.\nScore: 1"}[body["model"]]
    Panel(members=[Member(judge="kind"), Member(judge="stern")]).save(tmp_path / "panel.yaml")
    judge = Judge(panel="panel.yaml", base_url=endpoint.url, criteria="quality: how good", mode="plain")
    judge.batch(ROWS[:1], out="run")
    page.goto(viewer.at("runs/run/items/n0"))
    expect(page.get_by_role("row", name="kind")).to_contain_text("quality 5.00")
    expect(page.get_by_role("row", name="stern")).to_contain_text("quality 1.00")


def test_a_rank_gives_its_order_with_ids_and_systems(amicus, write_items, endpoint, viewer, page):
    first = {True: "Rank[A]: 1\nRank[B]: 2", False: "Rank[A]: 2\nRank[B]: 1"}
    endpoint.script = lambda body: first[output_of(body, "output_A") == "Yes"]
    # A browser would put these ids in the order of their numbers.
    rows = [
        {"id": id_, "input": "Tea?", "group": "tea", "output": text, "system": system}
        for id_, text, system in [("1", "No", "curt"), ("2", "Yes", "kind")]
    ]
    judge = ["--judge", "scripted", "--base-url", endpoint.url, "--mode", "plain"]
    amicus("rank", write_items(rows), "--criterion", "quality: how good", *judge, "--out", "run")
    page.goto(viewer.at("runs/run"))
    expect(page.get_by_role("columnheader", name="Strength")).to_be_visible()
    assert page.request.get("/api/runs/run/items?system=other").json()["total"] == 0
    page.get_by_label("System", exact=True).select_option("kind")
    expect(page.get_by_role("row", name="Tea?")).to_contain_text("2 (kind) > 1 (curt)")
    page.get_by_role("link", name="tea").click()
    expect(page.locator(".spread:has(.big)")).to_have_text(["2 (kind)1.00", "1 (curt)2.00"])


def test_rows_that_left_the_input_are_in_no_figure(score, amicus, endpoint, viewer, page, tmp_path):
    endpoint.script = stars
    score(ROWS[:5])
    score(ROWS[3:5])
    amicus("report", "run")
    for address in (viewer.at("runs/run"), (tmp_path / "run/report.html").as_uri()):
        page.goto(address)
        expect(page.locator(".big")).to_have_text("4.50")
        expect(page.locator("main")).to_contain_text("Left out: 3 rows")
        expect(page.get_by_text("n0", exact=True)).to_have_count(0)
    page.goto(viewer.at("runs/run?status=removed"))
    expect(page.locator("tbody a")).to_have_text(["n0", "n1", "n2"])


def test_the_report_lists_unscored_items_with_their_cause(amicus, score, endpoint, page, tmp_path):
    endpoint.script = lambda body: fail(400, "Too spicy") if output_of(body) == "5 stars" else stars(body)
    score(ROWS[:5])
    amicus("report", "run", "--items", "1")
    page.goto((tmp_path / "run/report.html").as_uri())
    expect(page.locator(".entry > summary .name")).to_have_text(["n4", "x", "n0", "x"])
    expect(page.locator(".entry").first).to_contain_text("Too spicy")


def test_the_report_needs_no_server(amicus, score, endpoint, page, tmp_path):
    endpoint.script = lambda body: stars(body) if has_results(body) else call("overlap")
    score([{"id": "worst", "output": f"1 {MARKUP}", "email": "private"}, *ROWS[1:5]])
    assert amicus("report", "run", "--items", "2", "--out", "sent.html").status == 0
    written = (tmp_path / "sent.html").read_text(encoding="utf-8")
    assert endpoint.url not in written and "private" not in written
    page.goto((tmp_path / "sent.html").as_uri())
    expect(page.locator("main")).to_contain_text("The 2 lowest-scoring of 5.")
    expect(page.get_by_role("img", name="5: 1")).to_be_visible()
    page.get_by_text("worst", exact=True).click()
    expect(page.locator(".texts")).to_contain_text(MARKUP)
    expect(page.locator(".timeline")).to_contain_text("overlap")
    assert page.locator("img").count() == 0
