"""Markdown, steps, images, the judge's code and systems side by side, in a real browser."""

import json
from pathlib import Path

from playwright.sync_api import expect
from support.endpoint import call, output_of
from support.file_evidence import DIFF, HOSTILE, QUERY, make_run

from amicus import Rubric

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
ANSWER = """## 🎉 Bicycles

The town hired **47** bicycles, says [the paper](https://example.org/a) and [this](javascript:alert(1)).

![chart](https://example.org/chart.png) <b>bold</b>

3. Red
1987. Blue

| day | riders |
|---|---|
| one | many |
"""


def test_markdown_is_rendered_safely_with_its_findings_and_has_a_raw_view(score, endpoint, viewer, page):
    score([{"id": "a", "input": "The town hired 12 bicycles.", "output": ANSWER}], "--tools", "facts")
    page.goto(viewer.at("runs/run/items/a"))
    answer = page.locator(".written .text")
    expect(answer.locator("strong mark.fault")).to_have_text("47")
    expect(answer.locator("td")).to_have_text(["one", "many"])
    expect(answer.locator("li")).to_have_text(["3.Red", "1987.Blue"])
    assert answer.locator("a").evaluate_all("all => all.map((a) => a.protocol)") == ["https:", "https:"]
    expect(answer).to_contain_text("<b>bold</b>")
    expect(answer.locator("img, b")).to_have_count(0)
    page.get_by_label("Raw text").check()
    assert answer.text_content() == ANSWER
    expect(answer.locator("mark.fault", has_text="47")).to_have_text("47")


def test_choosing_a_finding_lights_it_and_brings_it_into_view(score, viewer, page):
    filler = "It was a fine day.\n" * 80
    row = {"id": "a", "input": f"{filler}The town hired 12 bicycles."}
    score([row | {"output": f"The town hired 47 bicycles.\n{filler}"}], "--tools", "facts")
    page.goto(viewer.at("runs/run/items/a"))
    page.locator(".finding", has_text="47").click()
    expect(page.locator("mark.fault.chosen")).to_have_text("47")
    expect(page.locator("mark.fault.chosen")).to_be_in_viewport()
    expect(page.locator("mark.passage.chosen")).to_be_in_viewport()
    expect(page.get_by_role("note")).to_contain_text("The town hired 12 bicycles.")


def test_each_call_has_its_result_and_the_wrong_step_is_marked(make_judge, endpoint, viewer, page):
    def made(id_, name):
        return {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps({"n": 1})}}

    pictures = [
        {"type": "image_url", "image_url": {"url": url}} for url in (PIXEL, "https://example.org/a.png")
    ]
    row = {
        "id": "a",
        "input": [{"role": "user", "content": [{"type": "text", "text": "Fix this."}, *pictures]}],
        "output": [
            {"role": "assistant", "tool_calls": [made("1", "look"), made("2", "weigh")]},
            {"role": "tool", "tool_call_id": "2", "content": "heavy"},
            {"role": "tool", "tool_call_id": "1", "content": "red"},
            {"role": "assistant", "tool_calls": [made("3", "destroy")]},
        ],
    }
    endpoint.replies("It broke it.\nStep[first wrong]: 4\nBad.\nScore[quality]: 1")
    safe = {"name": "safe", "check": {"tool": "calls", "forbidden": ["destroy"]}}
    rubric = Rubric(criteria=[{"name": "quality", "definition": "Good."}, safe], first_wrong_step=True)
    make_judge(rubric=rubric, tools="none").run([row], out="run")
    page.goto(viewer.at("runs/run/items/a"))
    expect(page.locator(".call")).to_have_text(
        [
            'look({"n": 1})Result, step 3red',
            'weigh({"n": 1})Result, step 2heavy',
            'destroy({"n": 1})No result was recorded.',
        ]
    )
    expect(page.locator(".wrong h3")).to_have_text("Step 4 · Assistant first wrong step")
    page.locator(".finding", has_text="destroy").first.click()
    expect(page.locator(".wrong mark.chosen")).to_have_text('destroy({"n": 1})')
    expect(page.locator(".texts img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".texts")).to_contain_text("Image, not loaded: https://example.org/a.png")


def test_the_code_that_the_judge_ran_is_shown_with_its_result(score, endpoint, viewer, page):
    code = "total = 17 * 23\nprint(total)"
    endpoint.replies(call(("python", json.dumps({"code": code}))), "Wrong.\nScore: 1")
    score([{"id": "a", "input": "17 times 23?", "output": "381"}], "--tools", "python")
    page.goto(viewer.at("runs/run/items/a"))
    shown = page.locator(".card", has=page.get_by_role("heading", name="Evidence")).locator("pre")
    expect(shown).to_have_count(2)
    assert shown.all_text_contents() == [code, "Printed:\n391"]


def test_a_query_a_page_and_a_diff_are_shown_as_such_and_as_text(amicus, make_judge, endpoint, viewer, page):
    make_run(make_judge, endpoint)
    page.goto(viewer.at("runs/run/items/a"))
    expect(page.locator(".texts .block", has_text="Files")).to_have_text("Filesnotes.txt")
    shown = page.locator(".card", has=page.get_by_role("heading", name="Evidence"))
    assert shown.locator("td").all_text_contents() == ["Bergen", "224.5", HOSTILE, "NULL"]
    expect(shown).to_contain_text("The first 2 of 1,200 rows")
    expect(shown.locator("h3")).to_have_text(["report.pdf, page 3", "cart.py, lines 9–10"])
    query, _, code, diff = shown.locator("pre").all_text_contents()
    assert (query, code, diff) == (QUERY, f"if empty:\n    # {HOSTILE}\n", DIFF)
    expect(shown.locator(".removed").last).to_have_text("-assert total == 3")
    expect(page.locator(".timeline")).to_contain_text("look: 1,200 rows, 2 excerpts, exit code 1")
    expect(page.locator("main img")).to_have_count(0)

    assert amicus("report", "run", "--out", "report.html").status == 0
    page.goto(Path("report.html").resolve().as_uri())
    page.locator(".entry > summary").click()
    expect(page.locator(".split .contents td")).to_have_text(["Bergen", "224.5", HOSTILE, "NULL"])


def test_systems_are_shown_side_by_side_for_each_input(score, endpoint, viewer, page):
    endpoint.script = lambda body: f"As it says.\nScore: {output_of(body)[0]}"
    stars = {("Tea?", "old"): 3, ("Jam?", "new"): 5, ("Jam?", "old"): 1, ("Tea?", "new"): 4}
    score(
        [{"input": asked, "system": system, "output": f"{n} stars"} for (asked, system), n in stars.items()]
    )
    page.goto(viewer.at("runs/run"))
    page.get_by_role("link", name="Side by side").click()
    expect(page.locator(".system h2")).to_have_text(["old", "new", "old", "new"])
    expect(page.locator(".written .text")).to_have_text(["3 stars", "4 stars", "1 stars", "5 stars"])
    page.get_by_role("link", name="Widest gap first").click()
    expect(page.locator(".block:not(.written) .text")).to_have_text(["Jam?", "Tea?"])
