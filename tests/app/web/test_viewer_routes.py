"""The viewer's access control and queries, over HTTP."""

import json
import re
from http.client import HTTPConnection
from importlib.resources import files
from urllib.parse import urlencode

import pytest
from support.endpoint import output_of


@pytest.fixture
def ask(viewer):
    def send(path, method="GET", headers=None):
        connection = HTTPConnection(viewer.url.removeprefix("http://"))
        connection.request(method, path, headers={"X-Amicus-Token": viewer.token} | (headers or {}))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    return send


def test_only_the_viewers_own_pages_are_answered(ask, viewer):
    assert "default-src 'none'" in ask("/").headers["Content-Security-Policy"]
    assert viewer.token.encode() not in ask("/").body
    assert ask("/api/runs", headers={"Origin": viewer.url}).status == 200
    for headers in ({"Host": "localhost.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}):
        assert ask("/api/runs", headers=headers).status == 403
    for token, status in (("", 403), ("wröng", 403), (viewer.token, 405)):
        assert ask("/api/runs", "POST", {"X-Amicus-Token": token}).status == status
    for path in ("/api/runs/..", "/api/runs/none/items", "/static/..%2Fserver.py"):
        assert ask(path).status == 404


def test_no_script_writes_markup():
    for file in files("amicus.app.web.static").iterdir():
        if file.name.endswith(".js"):
            assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML", file.read_text(encoding="utf-8"))


def test_items_are_filtered_sorted_searched_and_paged(score, endpoint, ask):
    endpoint.script = lambda body: f"So.\nScore: {output_of(body)[0]}"
    outputs = {"a": '3 "Élan"', "b": "1 at 50%", "c": "? none", "d": "5 at\n500"}
    score([{"id": id_, "output": text, "system": "xy"[id_ > "b"]} for id_, text in outputs.items()])

    def found(**query):
        page = json.loads(ask(f"/api/runs/run/items?{urlencode(query)}").body)
        return "".join(line["id"] for line in page["lines"]), page["total"]

    assert found(size=2, offset=1) == ("bc", 4)
    assert found(offset=9, system="y") == ("", 2)
    assert found(order="lowest") == ("badc", 4)
    assert found(order="highest", criterion="quality") == ("dabc", 4)
    assert found(criterion="quality", low=2, high=4) == ("a", 1)
    assert found(status="unscored") == ("c", 1)
    assert found(search='"élan') == ("a", 1)
    assert found(search="50%") == ("b", 1)
    assert found(search="output") == found(search="n500") == ("", 0)
    for bad in ("order=sideways", "offset=-1", "criterion=other"):
        assert ask(f"/api/runs/run/items?{bad}").status == 400


def test_a_broken_run_does_not_hide_the_others(score, ask, tmp_path):
    score([{"output": "Fine."}])
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "manifest.json").write_text("{", encoding="utf-8")
    listed = json.loads(ask("/api/runs").body)
    assert [run["name"] for run in listed["runs"]] == ["run"]
    assert "is not JSON" in listed["broken"][0]


def test_view_explains_a_missing_folder_and_a_taken_port(amicus, viewer):
    assert "is not a folder" in amicus("view", "nowhere").err
    assert "another --port" in amicus("view", "--no-open", "--port", viewer.url.rpartition(":")[2]).err
