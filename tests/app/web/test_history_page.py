"""The viewer's history of runs."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from amicus import Judge, Rubric

RUBRIC = Rubric(criteria=[{"name": "right", "check": {"tool": "match", "equals": "P"}}])
RUNS = {"mon": "PPPPPF", "tue": "PFPPPF", "wed": "PPPPPP", "thu": "PPPPPPFP", "fri": "FPPPPPFP"}


def test_the_chart_joins_only_comparable_runs_and_links_to_the_items(page, viewer):
    with ThreadPoolExecutor(1) as pool:
        for name, outputs in RUNS.items():
            rows = [{"id": f"<b>{n}", "input": f"Question {n}?", "output": o} for n, o in enumerate(outputs)]
            pool.submit(Judge(rubric=RUBRIC).run, rows, out=name).result()
    page.goto(viewer.at())
    page.get_by_role("link", name="History").click()
    chart = page.get_by_role("img", name="right")
    expect(chart.locator("circle")).to_have_count(5)
    expect(chart.locator(".join")).to_have_count(3)
    expect(chart.locator(".mark")).to_have_text(["data"])
    expect(page.get_by_text("<b>1 PFPPP")).to_be_visible()
    page.get_by_role("link", name="<b>0").click()
    expect(page.get_by_text("Question 0?").first).to_be_visible()

    page.goto(viewer.at())
    for name in "mon", "wed":
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("link", name="History").click()
    expect(chart.locator("circle")).to_have_count(2)
