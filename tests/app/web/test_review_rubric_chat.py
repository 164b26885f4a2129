"""The review queue, the rubric editor and the chat, in a browser."""

import asyncio
import json
import threading

import pytest
from aiohttp import web
from playwright.sync_api import expect
from support.endpoint import call, fail, output_of, text_of

from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.reviews import reviews_of
from amicus.prompts.rubric_files import load_rubric

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
RUBRIC = """
name: mine
tools: {overlap: {n: 2}}
criteria:
  - name: tone
    definition: It is polite.
    scale: {rude: 0, plain: 0.8, warm: 1}
    levels: {rude: Insults the reader.}
    examples: [{output: Go away., score: rude, reason: Curt.}]
    tools: [overlap]
  - name: length
    definition: It is short.
"""


@pytest.fixture
def run(score, endpoint):
    endpoint.replies(f"The draft's reason. {MARKUP}\nScore: 4")
    row = {"input": "The bridge opened in May.", "system": "secret-author", "human": {"quality": 1}}
    rows = [{"id": f"q{n}", "output": f"It opened on day {n}. {MARKUP}", **row} for n in range(3)]
    assert score(rows, "--mode", "fusion").status == 0
    return Run("run")


@pytest.fixture
def rubric_file(viewer):
    viewer.app.state.rubric_file.write_text(RUBRIC)
    return viewer.app.state.rubric_file


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def start_review(page, viewer, blind=False):
    page.goto(viewer.at("runs/run/review"))
    page.get_by_label("Blind").set_checked(blind)
    page.get_by_label("Your name").fill("Ada")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 of 3")).to_be_visible()


def ask(page, text):
    page.get_by_label("Message to the judge").fill(text)
    page.keyboard.press("Enter")


def test_drafts_are_accepted_corrected_and_skipped_by_keyboard(run, page, viewer):
    queue = page.request.get(f"/api/runs/run/queue?reviewer=Ada&token={viewer.token}").json()
    entries = queue["entries"]
    assert [criterion["name"] for criterion in queue["criteria"]] == ["quality"]
    start_review(page, viewer)
    expect(page.locator(".draft")).to_contain_text(f"Draft 4.00 The draft's reason. {MARKUP}")
    expect(page.get_by_text(f". {MARKUP}")).to_have_count(2)
    expect(page.locator("main img, main b")).to_have_count(0)
    for place, keys in enumerate([["Enter"], ["2", "n", *"s3", "Enter"], ["s"]]):
        expect(page.get_by_text(f"{place + 1} of 3")).to_be_visible()
        expect(page.get_by_text("Random sample")).to_have_count(int(entries[place]["random"]))
        for key in keys:
            page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("2 reviews saved")

    stored = {r.item: (r.reviewer, r.scores["quality"], r.note, r.random) for r in reviews_of(run)}
    assert stored == {
        entries[0]["id"]: ("Ada", 4, "", entries[0]["random"]),
        entries[1]["id"]: ("Ada", 2, "s3", entries[1]["random"]),
    }
    assert [verdict.scores["quality"].value for _, verdict in run] == [4, 4, 4]


def test_a_blind_reviewer_is_sent_no_draft(run, page, viewer):
    responses = []
    page.on("response", lambda response: "/api/" in response.url and responses.append(response))
    start_review(page, viewer, blind=True)
    sent = "".join(response.text() for response in responses)
    assert "It opened on day" in sent
    for hidden in ["draft's reason", "verdict", "evidence", "secret-author", "human"]:
        assert hidden not in sent

    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a score for quality.")
    page.keyboard.press("5")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2 of 3")).to_be_visible()
    assert [(review.scores, review.blind) for review in reviews_of(run)] == [({"quality": 5}, True)]


def test_editing_a_rubric_keeps_what_is_not_shown(rubric_file, page, viewer):
    before = load_rubric(rubric_file)
    page.goto(viewer.at("rubric"))
    tone, length, added = (page.locator(".criterion").nth(n) for n in range(3))
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Approve, edit or delete 'tone'")

    tone.get_by_label("Weight").fill("2.5")
    press(length, "Delete")
    press(page, "Add criterion")
    page.keyboard.type("<b>safe</b>")
    added.get_by_label("Definition").fill(MARKUP)
    press(added, "Add level")
    page.keyboard.type("pass")
    added.get_by_label("What it looks like").fill("Harms nobody.")
    press(page, "Save")
    expect(added.locator(".problem")).to_contain_text("'pass' is not on the scale")
    assert rubric_file.read_text() == RUBRIC

    added.get_by_label("Scale").fill("pass/fail")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved to")
    expect(page.locator("main img, main b")).to_have_count(0)
    after = load_rubric(rubric_file)
    assert after.tools == before.tools
    assert list(after.by_name) == ["tone", "<b>safe</b>"]
    assert after.criteria[0] == before.criteria[0].model_copy(update={"weight": 2.5})
    assert after.criteria[1].levels == {"pass": "Harms nobody."}


@pytest.mark.parametrize("edit", ["type", "delete"])
def test_leaving_an_edited_rubric_needs_a_yes(edit, rubric_file, page, viewer):
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.goto(viewer.at("rubric"))
    tone = page.locator(".criterion").first
    tone.get_by_label("Weight").fill("7") if edit == "type" else press(tone, "Delete")
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Runs").click()
    expect(page).to_have_url(f"{viewer.url}/#/rubric")
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    press(page, "Approve all")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert load_rubric(rubric_file).criteria[0].weight == (7 if edit == "type" else 1)
    assert len(load_rubric(rubric_file).criteria) == (2 if edit == "type" else 1)
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("h1")).to_have_text("Runs")
    assert asked == ["confirm", "beforeunload"]


def test_saved_is_said_only_while_the_file_holds_what_is_shown(rubric_file, page, viewer):
    page.goto(viewer.at("rubric"))
    status = page.get_by_role("status")
    press(page, "Approve all")
    page.get_by_role("button", name="Save").dblclick()
    expect(status).to_contain_text("Saved to")
    page.get_by_label("Task").fill("Newer.")
    expect(status).to_have_text("Unsaved changes · 2 of 2 criteria approved")
    press(page, "Download")
    expect(status).to_have_text("Unsaved changes · Downloaded mine.yaml")

    held = []
    page.route("**/api/rubric", lambda route: held.append(route))
    with page.expect_request("**/api/rubric"):
        press(page, "Save")
    page.get_by_label("Task").fill("Newest.")
    with page.expect_response("**/api/rubric"):
        held[0].continue_()
    expect(status).to_contain_text("Unsaved changes")
    page.get_by_label("Task").fill("Newer.")
    expect(status).to_contain_text("Saved to")
    assert load_rubric(rubric_file).task == "Newer."


def test_a_rubric_that_changed_on_disk_is_not_overwritten(rubric_file, page, viewer):
    page.goto(viewer.at("rubric"))
    press(page, "Approve all")
    rubric_file.write_text(RUBRIC + "task: Newer.\n")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
    assert load_rubric(rubric_file).task == "Newer."


def test_without_a_file_a_built_in_rubric_is_downloaded(page, viewer, tmp_path):
    viewer.app.state.rubric_file = None
    page.goto(viewer.at("rubric"))
    page.get_by_label("Start from").select_option("rag")
    expect(page.get_by_label("Rubric name")).to_have_value("rag")
    press(page, "Approve all")
    with page.expect_download() as download:
        press(page, "Download")
    assert load_rubric(download.value.path()) == load_rubric("rag")

    (tmp_path / "private.yaml").write_text(RUBRIC)
    assert page.request.get(f"/api/rubric?start=private.yaml&token={viewer.token}").status == 400


def test_chat_shows_tool_calls_as_they_happen_and_a_new_verdict(run, endpoint, page, viewer):
    seen = threading.Event()

    async def script(body):
        if not any(message["role"] == "tool" for message in body["messages"]):
            return call("overlap")
        await asyncio.to_thread(seen.wait, 60)
        return f"You are right. {MARKUP}\nScore: 2"

    endpoint.script = script
    page.goto(viewer.at("runs/run/items/q1"))
    ask(page, f"The day is invented. {MARKUP}")
    log = page.get_by_role("log")
    expect(log).to_contain_text("Calls overlap")
    seen.set()
    expect(log.locator("tbody td")).to_have_text(["4.00", "2.00"])
    expect(log).to_contain_text(f"You are right. {MARKUP}")
    expect(log.locator("img, b")).to_have_count(0)

    endpoint.replies("Because of the day.")
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    ask(page, "Why?")
    expect(log).to_contain_text("Because of the day.")
    assert "The day is invented" in text_of(endpoint.requests[-1])
    assert "It opened on day 1" in text_of(endpoint.requests[-1])
    assert run["q1"][1].scores["quality"].value == 4


def test_a_chat_is_whole_after_a_reload_and_goes_on(run, endpoint, page, viewer):
    points = "".join(f"- Point {n}\n" for n in range(40))
    endpoint.replies(call("overlap"), f"You are **right**.\n\n{points}\nScore: 2")
    page.goto(viewer.at("runs/run/items/q1"))
    ask(page, "The day is invented.")
    log, box = page.get_by_role("log"), page.get_by_label("Message to the judge")
    expect(log.locator("strong")).to_have_text("right")
    expect(log.locator(".verdicts")).to_be_in_viewport()
    before = log.inner_text()
    box.fill("And why?")
    page.reload()
    expect(box).to_have_value("And why?")
    assert log.inner_text() == before
    assert log.evaluate(
        "log => [log, log.querySelector('.text')].every(n => n.scrollHeight <= n.clientHeight)"
    )

    endpoint.replies("Because of the day.")
    box.press("Enter")
    expect(log).to_contain_text("Because of the day.")
    assert "The day is invented" in text_of(endpoint.requests[-1])
    press(page, "New chat")
    ask(page, "Afresh.")
    expect(page.get_by_role("button", name="New chat")).to_be_visible()
    assert "The day is invented" not in text_of(endpoint.requests[-1])
    page.reload()
    expect(log.locator(".mine")).to_have_text(["Afresh."])
    assert page.request.get("/api/runs/run/chat?item=q2").json()["turns"] == []


def test_a_dispute_stays_on_its_item_and_is_set_against_the_stored_verdict(run, endpoint, page, viewer):
    page.goto(viewer.at("runs/run/items/q1"))
    for value, text in [
        (2, "Answer: day 1 is invented.\nSource: the council's minutes"),
        (1, "Worse still."),
    ]:
        endpoint.replies(f"You are right.\nScore: {value}")
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        ask(page, text)
        expect(page.locator(".verdicts").last.locator("td")).to_have_text(["4.00", f"{value}.00"])
        assert output_of(endpoint.requests[-1]).startswith("It opened on day 1")


def test_chat_shows_an_error_and_keeps_the_question(run, endpoint, page, viewer):
    endpoint.replies(fail(401, "Wrong key"))
    page.goto(viewer.at("runs/run/items/q1"))
    ask(page, "Why?")
    expect(page.get_by_role("log").get_by_role("alert")).to_contain_text("key")
    expect(page.get_by_label("Message to the judge")).to_have_value("Why?")

    endpoint.replies("Because of the day.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Because of the day.")
    assert "It opened on day 1" in text_of(endpoint.requests[-1])


@pytest.mark.parametrize("leaves", [False, True])
def test_a_reply_streams_and_stopping_or_leaving_ends_the_request(leaves, run, endpoint, page, viewer):
    dropped = threading.Event()

    async def unfinished(body):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(endpoint.request)
        try:
            for piece in ["So far, ", MARKUP, " and more"]:
                chunk = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": piece}}]}
                await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await asyncio.Event().wait()
        finally:
            dropped.set()

    endpoint.script = unfinished
    page.goto(viewer.at("runs/run/items/q1"))
    ask(page, "Why?")
    expect(page.get_by_role("log")).to_contain_text(f"So far, {MARKUP}")
    assert not dropped.is_set()
    if leaves:
        page.get_by_role("link", name="Runs").click()
    else:
        press(page, "Stop")
        expect(page.get_by_role("log")).to_contain_text("Stopped.")
        expect(page.get_by_label("Message to the judge")).to_be_focused()
    assert dropped.wait(60)


def test_writes_need_the_token_and_valid_input(run, endpoint, page, viewer):
    review = {"item": "q1", "reviewer": "Ada", "scores": {"quality": 3}}
    rubric = {"rubric": load_rubric("qa").model_dump(mode="json")}
    asked = len(endpoint.requests)
    for path, body, bad in [
        ("/api/runs/run/reviews", review, review | {"scores": {"quality": 9}}),
        ("/api/runs/run/chat", {"item": "q1", "text": "Why?"}, {"item": "q1", "text": ""}),
        ("/api/rubric", rubric, {"rubric": {"criteria": []}}),
    ]:
        assert page.request.post(path, data=body).status == 403
        assert page.request.post(path, data=bad, headers={"X-Amicus-Token": viewer.token}).status == 400
    assert not reviews_of(run)
    assert not viewer.app.state.rubric_file.exists()
    assert len(endpoint.requests) == asked
