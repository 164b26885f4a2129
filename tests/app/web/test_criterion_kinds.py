"""Checks, N/A, lower-is-better, own criteria, turns and steps, in a real browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.kinds import CITES, FAST, QUALITY, RUBRICS, RUDE, SHORT, by_stars, flags_for, row

from amicus import Rubric
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.reviews import reviews_of
from amicus.prompts.rubric_files import load_rubric, save_rubric


@pytest.fixture
def stored(amicus, endpoint, write_items):
    def make(kind, size=5):
        file = write_items(row(n, kind) | {"system": "xy"[n % 2]} for n in range(size))
        assert amicus("score", file, *flags_for(kind, endpoint), "--out", "run", "--json").status == 0

    return make


def card(page, name):
    return page.locator("section.card", has=page.get_by_role("heading", name=name, exact=True)).last


@pytest.mark.parametrize("kind", RUBRICS)
def test_every_kind_is_drawn_in_the_viewer_and_in_the_report(kind, stored, amicus, viewer, page):
    stored(kind)
    page.goto(viewer.at("runs/run"))
    expect(page.get_by_role("heading", name="Agreement with people").first).to_be_visible()
    page.get_by_role("link", name="i1").click()
    expect(page.get_by_role("heading", name="Trace")).to_be_visible()
    amicus("report", "run")
    page.goto(Path("run/report.html").resolve().as_uri())
    page.locator("summary", has_text="i1").click()
    expect(page.get_by_role("heading", name="Trace")).to_be_visible()


def test_the_worst_come_first_and_are_marked_whichever_way_is_better(stored, viewer, page):
    stored("mixed")
    page.goto(viewer.at("runs/run"))
    expect(card(page, "cites")).to_contain_text("N/A for 2 items")
    expect(card(page, "cites")).to_contain_text("% left out")
    expect(card(page, "quality").locator(".worse")).to_have_text(["11", "12"])
    expect(card(page, "rude").locator(".worse")).to_have_text(["14", "15"])
    page.get_by_label("Score", exact=True).select_option("rude")
    page.get_by_label("Order").select_option("best")
    rows = card(page, "Items").locator("tbody tr")
    expect(rows.locator("a")).to_have_text(["i4", "i3", "i2", "i1", "i0"])
    expect(rows.first.locator(".fails")).to_have_text(["0.00"])
    expect(rows.last.locator(".fails")).to_contain_text(["1.00", "5.00"])
    expect(rows.last).to_contain_text("N/A")
    page.get_by_role("link", name="i3").click()
    expect(card(page, "Overall")).to_contain_text("Required, and failed: short.")
    expect(card(page, "short")).to_contain_text("checked by format")
    expect(card(page, "cites")).to_contain_text("N/A")


def test_own_criteria_are_shown_and_reviewed_with_their_text_and_points(stored, viewer, page):
    stored("own", 1)
    page.goto(viewer.at("runs/run/items/i0"))
    expect(card(page, "c2")).to_contain_text("It gives a dose.lower is better · -2 points")
    expect(card(page, "c2").locator(".fails")).to_have_text("1.00")
    page.goto(viewer.at("runs/run/review"))
    page.get_by_label("Your name").fill("ada")
    page.keyboard.press("Enter")
    expect(page.locator("fieldset").first).to_contain_text("It greets the reader.")
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("1 review saved")
    assert reviews_of(Run("run"))[0].scores == {"c1": 1, "c2": 1}


def test_a_reviewer_accepts_or_says_that_a_criterion_does_not_apply(stored, viewer, page):
    stored("optional", 2)
    page.goto(viewer.at("runs/run/review"))
    page.get_by_label("Your name").fill("ada")
    page.keyboard.press("Enter")
    for place in (1, 2):
        expect(page.locator(".heading")).to_contain_text(f"{place} of 2")
        if not page.get_by_label("N/A").is_checked():
            page.keyboard.press("x")
        page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("2 reviews saved")
    assert [review.not_applicable for review in reviews_of(Run("run"))] == [["cites"], ["cites"]]


def test_the_first_wrong_step_is_marked_in_the_run_as_it_was_graded(stored, viewer, page):
    stored("steps", 1)
    page.goto(viewer.at("runs/run/items/i0"))
    expect(page.locator(".notice.bad")).to_have_text("First wrong step: 3. It changed its mind.")
    expect(page.locator("h3:has(.badge) + .text")).to_contain_text("1 stars")


def test_a_turn_has_its_scores_and_its_own_findings(make_judge, endpoint, viewer, page):
    endpoint.script = by_stars
    quiet = {"name": "quiet", "check": {"tool": "format", "forbidden": ["I say"]}}
    judge = make_judge(rubric=Rubric(criteria=[RUDE, CITES, quiet]), tools="none", turns=True)
    judge.run([row(1, "turns")], out="run")
    page.goto(viewer.at("runs/run/items/i1"))
    first, second = (page.locator(".part > summary").nth(place) for place in (0, 1))
    expect(first).to_have_text("turn 1rude 3.00quiet 0.00cites N/A")
    expect(second.locator(".fails")).to_have_text(["4.00", "2.00"])
    expect(page.locator("mark.fault")).to_have_text("I say")


def test_the_rubric_editor_keeps_every_field(viewer, page):
    more = [QUALITY | {"each": "passage"}, {"name": "dose", "definition": "A dose.", "points": -2}]
    rubric = Rubric(criteria=[RUDE, CITES, SHORT, FAST, *more], criteria_from="musts", first_wrong_step=True)
    save_rubric(rubric, "rubric.yaml")
    page.goto(viewer.at("rubric"))
    page.get_by_role("button", name="Approve all").click()
    card(page, "rude").get_by_label("Required").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    rude, *others = rubric.criteria
    assert load_rubric("rubric.yaml") == rubric.having([rude.model_copy(update={"required": True}), *others])


def test_a_scale_that_is_typed_again_as_shown_keeps_its_values_and_order(viewer, page):
    scales = [
        {"yes": 0, "no": 1},
        [0, 0.5, 1],
        [-1, 0, 1],
        ["poor", "fair", "good"],
        {"1": 0, "2": 1, "3": 2},
    ]
    rubric = Rubric(criteria=[QUALITY | {"name": f"c{n}", "scale": scale} for n, scale in enumerate(scales)])
    save_rubric(rubric, "rubric.yaml")
    page.goto(viewer.at("rubric"))
    expect(page.get_by_label("Scale")).to_have_count(len(scales))
    for box in page.get_by_label("Scale").all():
        box.fill(box.input_value() + " ")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    for before, after in zip(rubric.criteria, load_rubric("rubric.yaml").criteria, strict=True):
        assert list(after.scale.points.items()) == list(before.scale.points.items())
