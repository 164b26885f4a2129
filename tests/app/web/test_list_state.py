"""The list's filter, order and place, through every way of leaving it and coming back."""

import pytest
from playwright.sync_api import expect
from support.kinds import flags_for, row


@pytest.fixture
def listed(amicus, endpoint, write_items, viewer, page):
    rows = [row(n) | {"system": "xy"[n % 2], "topic": "tea" if n < 10 else "jam"} for n in range(60)]
    rows[0]["id"] = "x" * 400
    assert amicus("score", write_items(rows), *flags_for("mixed", endpoint), "--out", "run").status == 0
    page.goto(viewer.at("runs/run"))
    expect(page.get_by_role("status")).to_have_text("1 to 25 of 60")


def link(page, id_):
    return page.get_by_role("link", name=id_, exact=True)


def test_back_reload_and_u_return_to_the_same_line(listed, page):
    page.get_by_label("System", exact=True).select_option("y")
    page.get_by_label("Score", exact=True).select_option("quality")
    page.get_by_label("Order").select_option("best")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(page.get_by_role("status")).to_have_text("1 to 25 of 30")
    # The last line of the first page. Of system y, i5 and i15 are the next with one star.
    link(page, "i5").click()
    expect(page.locator(".title")).to_contain_text("25 of 30")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(link(page, "i5")).to_be_focused()
        expect(link(page, "i5")).to_be_in_viewport()
        expect(page.get_by_label("Order")).to_have_value("best")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("run / i5")
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("run / i15")
    page.reload()
    expect(page.locator("h1")).to_have_text("run / i15")
    page.keyboard.press("u")
    expect(page.get_by_role("status")).to_have_text("26 to 30 of 30")
    expect(link(page, "i15")).to_be_focused()
    expect(link(page, "i15")).to_be_in_viewport()


def test_a_bars_filter_goes_with_its_bar(listed, page):
    status, bar = page.get_by_role("status"), page.get_by_role("button", name="5: 12").first
    for undo in (bar.click, lambda: page.get_by_label("Score", exact=True).select_option("rude")):
        bar.click()
        expect(status).to_have_text("1 to 12 of 12")
        expect(bar).to_have_attribute("aria-pressed", "true")
        undo()
        expect(status).to_have_text("1 to 25 of 60")
        expect(page.locator(".bars [aria-pressed=true]")).to_have_count(0)


def test_a_slice_has_its_means_and_leads_to_its_items(listed, page):
    page.get_by_role("button", name="topic", exact=True).first.click()
    tea = page.get_by_role("row", name="tea")
    expect(tea.locator("td").nth(1)).to_have_text("10")
    expect(tea.locator("strong").nth(1)).to_have_text("3.00")
    tea.get_by_role("button").click()
    expect(page.get_by_role("status")).to_have_text("1 to 10 of 10")
    page.get_by_label("Slice by").fill("topc")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("topc")
    expect(page.get_by_role("status")).to_have_text("1 to 25 of 60")


def test_a_long_id_leaves_room_for_the_scores(listed, page):
    table = page.locator(".scroll", has=link(page, "i1"))
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
