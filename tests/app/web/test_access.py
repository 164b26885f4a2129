"""Who may read what the viewer and the report hold."""

import json
from pathlib import Path

from playwright.sync_api import expect
from starlette.testclient import TestClient
from support.endpoint import fail

from amicus.app.web.viewer.server import create_app


def test_reading_needs_the_token_and_each_port_has_its_own_cookie(tmp_path):
    first, second = (
        TestClient(create_app(tmp_path, token), base_url=f"http://127.0.0.1:{port}")
        for token, port in (("one", 8001), ("two", 8002))
    )
    for path in ("/", "/api/runs", "/api/rubric", "/static/app.js", "/?token=two", "/?token="):
        refused = first.get(path)
        assert refused.status_code == 403 and "Open the full address" in refused.text
    assert not first.cookies
    assert "HttpOnly" in first.get("/?token=one").headers["set-cookie"]
    second.cookies = first.cookies
    assert second.get("/api/runs").status_code == 403
    second.get("/?token=two")
    first.cookies = second.cookies
    assert [client.get("/api/runs").status_code for client in (first, second)] == [200, 200]
    # Another server on this machine is sent the cookie, and must not be able to write with it.
    stolen = {"X-Amicus-Token": first.cookies["amicus-8001"]}
    assert first.post("/api/rubric", headers=stolen).status_code == 403


def test_a_copied_link_works_once_the_printed_address_was_opened(score, viewer, page):
    score([{"id": "a", "output": "Private words."}])
    page.goto("/#/runs/run/items/a")
    expect(page.locator("body")).to_contain_text("Open the full address")
    page.goto(viewer.at("runs/run/items/a"))
    expect(page.locator("main")).to_contain_text("Private words.")
    page.reload()
    expect(page.locator("main")).to_contain_text("Private words.")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("main")).to_contain_text("Private words.")


def test_a_report_names_no_endpoint(score, amicus, endpoint):
    endpoint.script = lambda body: fail(500, f"Bad at {endpoint.url}, from 127.0.0.1.")
    score([{"id": "a", "output": "See https://shop.example/returns"}])
    assert "127.0.0.1" in amicus("export", "run").out
    assert amicus("report", "run").status == 0
    report = Path("run/report.html").read_text(encoding="utf-8")
    assert "127.0.0.1" not in report and "[address]" in report and "https://shop.example/returns" in report


def test_the_rubric_editor_keeps_comments(tmp_path):
    file = tmp_path / "rubric.yaml"
    file.write_text("criteria:\n  # Agreed with support.\n  - {name: a, definition: Old.}\n")
    client = TestClient(create_app(tmp_path, "t", file), "http://127.0.0.1", headers={"X-Amicus-Token": "t"})
    edited = json.loads(client.get("/api/rubric").text.replace("Old.", "New."))
    assert (
        client.post("/api/rubric", json={key: edited[key] for key in ("rubric", "stamp")}).status_code == 200
    )
    assert "# Agreed with support.\n- name: a\n  definition: New.\n" in file.read_text()
