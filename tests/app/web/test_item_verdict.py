"""What an item's page and the report say of its checks, its stages and its system."""

from pathlib import Path

from playwright.sync_api import expect

from amicus import Judge
from amicus.agent.panels.panel_file import Member, Panel

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_check_that_passed_shows_no_fault_and_scores_stay_in_view(viewer, page):
    Judge(rubric=EXAMPLES / "agent_checks.yaml").run(EXAMPLES / "agent_runs.jsonl", out="run")
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto(viewer.at("runs/run/items/cancel"))
    evidence = page.locator(".card", has=page.get_by_role("heading", name="Evidence"))
    expect(evidence.locator("strong")).to_have_text(["right_calls", "within_bounds", "no_repeats", "fast"])
    expect(evidence.locator(".badge")).to_have_text(["passed"] * 4)
    expect(page.locator("mark, .bad")).to_have_count(0)
    expect(page.get_by_text("it has no judge to ask")).to_be_visible()
    expect(page.get_by_label("Message to the judge")).to_have_count(0)
    assert page.evaluate("scrollTo(0, 300), scrollY") == 300
    expect(page.get_by_role("heading", name="Overall")).to_be_in_viewport()

    listed = page.request.get("/api/runs/run/items?status=faults").json()["lines"]
    assert [line["id"] for line in listed] == ["wrong-amount", "claims-success", "closes-account"]


def test_the_filter_for_faults_is_offered_only_if_there_are_some(viewer, page):
    for name, limit, offered in ("sound", 3, 0), ("faulty", 4, 1):
        Judge(rubric=EXAMPLES / "agent_checks.yaml").run(EXAMPLES / "agent_runs.jsonl", out=name, limit=limit)
        page.goto(viewer.at(f"runs/{name}"))
        expect(page.get_by_role("status")).to_have_text(f"1 to {limit} of {limit}")
        expect(page.locator("option[value=scored]")).to_have_count(1)
        expect(page.locator("option", has_text="With faults found")).to_have_count(offered)


def test_a_cascade_shows_its_stages_and_the_report_names_the_system(amicus, endpoint, viewer, page):
    endpoint.script = lambda body: f"So.\nScore: {1 if body['model'] == 'stern' else 5}"
    stages = {"kind": 1, "stern": 1, "dear": 2, "dearer": 2, "last": 3}
    Panel(members=[Member(judge=name, stage=stage) for name, stage in stages.items()]).save(Path("p.yaml"))
    judge = Judge(panel="p.yaml", base_url=endpoint.url, criteria="quality: how good", mode="plain")
    judge.run([{"id": "a", "output": "Yes.", "system": "new-bot"}], out="run")
    page.goto(viewer.at("runs/run/items/a"))
    said = ["passed the item on", "It gave the verdict", "not asked"]
    expect(page.locator(".stage")).to_contain_text(said)
    expect(page.get_by_text("A panel cannot chat")).to_be_visible()

    amicus("report", "run")
    page.goto(Path("run/report.html").resolve().as_uri())
    page.locator(".entry > summary").get_by_text("new-bot").click()
    expect(page.locator(".stage")).to_contain_text(said)
    expect(page.locator(".beside .row .badge")).to_have_text(["several replies"])
