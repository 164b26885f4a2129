"""A review stores what the reviewer meant, or nothing."""

import pytest
from playwright.sync_api import expect
from support.endpoint import output_of

from amicus import Rubric
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.studies.review.queue import queue
from amicus.eval_runs.studies.review.shown_pair import ShownPair


@pytest.fixture
def review(make_judge, endpoint, viewer, page):
    """Opens the queue of a run with a criterion for each scale, whose drafts are the lowest points."""

    def start(*scales, size=1, blind=False):
        criteria = [{"name": f"c{n}", "definition": "Good.", "scale": s} for n, s in enumerate(scales)]
        rubric = Rubric(criteria=criteria)
        lows = {c.name: c.scale.nearest(c.scale.low) for c in rubric.criteria}
        endpoint.replies("\n".join(f"A draft.\nScore[{name}]: {low}" for name, low in lows.items()))
        rows = [{"id": f"q{n}", "output": f"Text {n}."} for n in range(size)]
        make_judge(rubric=rubric, mode="plain").run(rows, out="run")
        page.goto(viewer.at("runs/run/review"))
        page.get_by_label("Blind").set_checked(blind)
        page.get_by_label("Your name").fill("Ada")
        page.keyboard.press("Enter")
        at(page, f"1 of {size}")

    return start


def at(page, place):
    expect(page.locator(".heading")).to_contain_text(place)


def stored():
    return {review.item: list(review.scores.values()) for review in reviews_of(Run("run"))}


@pytest.mark.parametrize(
    ("scales", "typed", "meant"),
    [
        (["0-100", "0-100", "1-10", "1-10", "1-10"], "85\t100\t10\t1\t7,5", [85, 100, 10, 1, 7.5]),
        (["pass/fail", "pass/fail", "yes/no", "1-5", "poor, fair, good"], "1\t0\t1\t4\t3", [1, 0, 1, 4, 2]),
        (["1-5", "1-5", "1-5", "1 star, 2 stars, 3 stars"], "5\t4.5\t\t3", [5, 4.5, 1, 2]),
        (["pass/fail", "pass/fail", "bad, so-so, best", "-2-2"], "pass\ty\tbest\t-1", [1, 1, 2, -1]),
    ],
)
def test_what_is_typed_is_what_is_stored(scales, typed, meant, review, page):
    review(*scales)
    for key in typed:
        page.keyboard.press("Tab" if key == "\t" else key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("End of the queue. 1 review saved.")
    assert stored() == {"q0": meant}


@pytest.mark.parametrize(
    ("scale", "typed"), [("1-10", "85"), ("1-5", "7"), ("1-5", "10"), ("1-5", "45"), ("pass/fail", "2")]
)
def test_an_answer_off_the_scale_saves_neither_a_part_of_it_nor_the_draft(scale, typed, review, page):
    review(scale, scale)
    page.keyboard.type(typed)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"'{typed}' is not on the scale of c0")
    assert stored() == {}


def test_a_reload_stays_blind_and_on_the_item(review, page):
    review("1-5", size=2, blind=True)
    page.keyboard.press("s")
    at(page, "2 of 2")
    page.reload()
    at(page, "Blind2 of 2")
    expect(page.locator("main")).not_to_contain_text("A draft")
    expect(page.get_by_label("Score for c0")).to_have_value("")


def test_keys_work_after_a_click_and_an_earlier_review_can_be_corrected(review, page, viewer):
    review("1-5", size=2)
    first = page.locator(".heading h2").inner_text()
    page.locator(".texts").click()
    page.keyboard.press("2")
    page.keyboard.press("Enter")
    at(page, "2 of 2")
    page.get_by_label("5", exact=True).click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("2 reviews saved")

    page.reload()
    page.get_by_text("Correct an earlier review").click()
    page.get_by_role("button", name=first).click()
    expect(page.get_by_label("Score for c0")).to_have_value("2")
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    at(page, "2 of 2")
    assert stored().pop(first) == [3]
    assert sorted(stored().values()) == [[3], [5]]


def test_a_double_click_saves_one_item(review, page):
    review("1-5", size=3)
    page.get_by_role("button", name="Save and next").hover()
    for place in (1, 2):
        at(page, f"{place} of 3")
        page.mouse.down(click_count=place)
        page.mouse.up(click_count=place)
    page.keyboard.press("s")
    at(page, "3 of 3")
    assert len(stored()) == 1


def test_the_queue_ends_only_when_nothing_is_left(review, page):
    review("1-5", size=3)
    for place in range(1, 4):
        at(page, f"{place} of 3")
        page.keyboard.press("s" if place == 2 else "Enter")
    expect(page.get_by_role("status")).to_have_text("1 skipped item left. 2 reviews saved.")
    page.keyboard.press("Enter")
    at(page, "2 of 3")


def test_a_second_enter_does_not_accept_the_next_item(review, page):
    review("1-5", size=3)
    page.keyboard.press("4")
    page.evaluate(
        """() => {
            const enter = () => document.activeElement.dispatchEvent(
                new KeyboardEvent("keydown", { key: "Enter", bubbles: true, cancelable: true }));
            enter();
            setTimeout(enter, 150);
        }"""
    )
    at(page, "2 of 3")
    page.keyboard.press("s")
    at(page, "3 of 3")
    assert list(stored().values()) == [[4]]


def test_typing_while_an_item_loads_does_not_store_its_draft(review, page):
    review("1-5", size=2)
    held = []
    page.route("**/review?*", lambda route: held.append(route))
    with page.expect_request("**/review?*"):
        page.keyboard.press("Enter")
    page.keyboard.type("3\n")
    held[0].continue_()
    at(page, "2 of 2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a score for c0.")
    assert list(stored().values()) == [[1]]


def test_a_click_on_the_focused_box_and_the_down_arrow_change_no_other_score(review, page):
    review(*["1-5"] * 8)
    page.get_by_label("Score for c0").click()
    page.keyboard.press("5")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("scrollY") > 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("1 review saved")
    assert stored() == {"q0": [5] + [1] * 7}


def test_a_review_can_be_withdrawn(review, page):
    review("1-5")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Back").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator(".heading")).not_to_contain_text("Reviewed")
    assert stored() == {}
    assert [entry.id for entry in queue(Run("run"), "Ada")] == ["q0"]


def test_a_stale_tab_does_not_overwrite_a_review_under_the_same_name(review, page):
    review("1-5")
    save_review(Run("run"), Review(item="q0", reviewer=" ada", scores={"c0": 4}))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    assert stored() == {"q0": [4]}
    page.reload()
    expect(page.get_by_label("Score for c0")).to_have_value("4")


@pytest.mark.parametrize("where", ["queue", "item page"])
def test_a_review_is_not_blind_once_the_draft_was_seen(where, review, page, viewer):
    review("1-5", blind=where != "queue")
    if where == "item page":
        page.goto(viewer.at("runs/run/items/q0"))
        expect(page.locator("main")).to_contain_text("A draft.")
    page.goto("about:blank")
    page.goto(viewer.at("runs/run/review?reviewer=ADA&blind=1"))
    at(page, "Not blind")
    page.keyboard.type("3\n")
    expect(page.get_by_role("status")).to_contain_text("1 review saved")
    assert [review.blind for review in reviews_of(Run("run"))] == [False]


def test_no_criterion_lies_under_the_buttons(review, page):
    review(*["1-5"] * 8)
    for _ in range(7):
        page.keyboard.press("Tab")
    expect(page.locator("fieldset").last).to_be_in_viewport(ratio=1)
    last, save = page.locator("fieldset").last, page.get_by_role("button", name="Save and next")
    assert last.bounding_box()["y"] + last.bounding_box()["height"] <= save.bounding_box()["y"]


def test_a_pair_is_reviewed_corrected_and_withdrawn(make_judge, endpoint, viewer, page):
    endpoint.script = lambda body: f"Kinder.\nWinner: {'A' if output_of(body, 'output_A') == 'Yes' else 'B'}"
    row = {
        "id": "secret",
        "output_a": "Yes",
        "output_b": "No",
        "system_a": "secret-x",
        "system_b": "secret-y",
    }
    make_judge(mode="plain").compare([row], out="run")
    reviewer = next(name for name in "abcdefgh" if ShownPair.of(Run("run"), "secret", name).swapped)

    def winners():
        return [review.winner for review in reviews_of(Run("run"))]

    page.goto(viewer.at("runs/run"))
    page.get_by_role("link", name="Review").click()
    page.get_by_label("Your name").fill(reviewer)
    page.keyboard.press("Enter")
    at(page, "Pair 1")
    expect(page.locator(".texts .block")).to_have_text(["Output aNo", "Output bYes"])
    expect(page.get_by_label("Score for winner")).to_have_value("B")
    expect(page.locator("main")).not_to_contain_text("secret")
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("End of the queue. 1 review saved.")
    assert winners() == ["b"]

    page.get_by_role("link", name="Back to the run").click()
    expect(page.get_by_role("row", name="Same choice")).to_contain_text("0.00")
    page.goto(viewer.at(f"runs/run/review?reviewer={reviewer}&item=secret"))
    expect(page.get_by_label("Score for winner")).to_have_value("A")
    page.keyboard.press("b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_be_visible()
    assert winners() == ["a"]

    page.get_by_role("button", name="Back").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator(".heading")).not_to_contain_text("Reviewed")
    assert winners() == []


def test_the_first_wrong_step_is_corrected_beside_a_long_run(make_judge, endpoint, viewer, page):
    endpoint.replies("It guessed.\nStep[first wrong]: 2\nBad.\nScore[quality]: 1")
    rubric = Rubric(criteria=[{"name": "quality", "definition": "Good."}], first_wrong_step=True)
    steps = [{"role": "assistant", "content": f"Try {n}.\n" * 8} for n in range(12)]
    make_judge(rubric=rubric, mode="plain").run([{"id": "a", "input": "Go.", "output": steps}], out="run")
    page.goto(viewer.at("runs/run/review?reviewer=Ada"))
    step = page.get_by_label("Score for First wrong step")
    expect(step).to_have_value("2")
    for _ in range(10):
        page.keyboard.press("ArrowDown")
    assert page.evaluate("scrollY") == 400
    page.keyboard.press("Tab")
    page.keyboard.type("13\n")
    expect(page.locator("fieldset").get_by_role("alert")).to_contain_text("(1 to 12, or none)")
    page.keyboard.type("11")
    expect(page.locator(".named h3")).to_have_text("Step 11 · Assistant")
    expect(page.locator(".named")).to_be_in_viewport()
    expect(step).to_be_in_viewport()

    page.on("dialog", lambda dialog: dialog.dismiss())
    for leave in page.get_by_role("button", name="Skip"), page.get_by_role("link", name="Runs"):
        with page.expect_event("dialog"):
            leave.click()
    page.route("**/reviews?*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Save and next").click()
    expect(page.get_by_role("alert")).to_contain_text("The viewer has stopped.")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_role("button", name="Save and next").click()
    expect(page.get_by_role("status")).to_contain_text("1 review saved")
    assert reviews_of(Run("run"))[0].first_wrong_step.step == 11

    page.route("**/review?*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Back").click()
    expect(page.get_by_role("alert")).to_contain_text("The viewer has stopped.")
    page.get_by_role("link", name="Back to the run").click()
    expect(page.get_by_role("row", name="Same step, or none")).to_contain_text("0.00")
