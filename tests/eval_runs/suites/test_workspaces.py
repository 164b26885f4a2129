"""Targets that work on a copy of their row's files."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from amicus import Run
from amicus.event_loop import run as wait
from amicus.tools.files.folders import describe_folders
from amicus.tools.registry import find_tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox is tested on Linux.")

APP = """
import os
from pathlib import Path

def agent(text, folder):
    if text == "last" and Path("stop").exists():
        os._exit(9)
    with open("calls.txt", "a") as calls:
        print(text, file=calls)
    seen = sorted(os.listdir(folder))
    with open(folder / "notes.txt", "a") as notes:
        print(text, file=notes)
    (folder / ".env").write_text("KEY=SECRET")
    return " ".join(seen)

def plain(text):
    return text
"""
RUN = ("run", "suite.yaml", "--out", "run", "--json")


def write_suite(command, files="repo", inputs=("first", "last"), target="agent", **fields):
    Path("repo").mkdir(exist_ok=True)
    for name, text in {"repo/notes.txt": "start\n", "repo/.env": "KEY=SECRET", "app.py": APP}.items():
        if not Path(name).exists():
            Path(name).write_text(text, encoding="utf-8")
    rows = "".join(json.dumps({"input": text, "files": files}) + "\n" for text in inputs)
    Path("rows.jsonl").write_text(rows, encoding="utf-8")
    suite = {
        "data": "rows.jsonl",
        "targets": {"agent": {"python": f"app.py:{target}", "workspace": True, "concurrency": 1}},
        "rubric": {"criteria": [{"name": "ok", "check": {"tool": "shell", "command": command}}]},
    }
    Path("suite.yaml").write_text(yaml.safe_dump(suite | fields), encoding="utf-8")


def notes(folder="run"):
    return [verdict.evidence[0].printed.text.split() for _, verdict in Run(folder)]


def calls():
    return Path("calls.txt").read_text("utf-8").split()


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))


def test_each_call_has_its_own_copy_and_the_judge_sees_what_it_left(amicus):
    write_suite("cat notes.txt", repeats=2)
    assert amicus(*RUN).status == 0
    assert notes() == [["start", "first"]] * 2 + [["start", "last"]] * 2
    assert Path("repo/notes.txt").read_text("utf-8") == "start\n" and not list(Path("run").rglob(".env"))
    item, _ = next(iter(Run("run")))
    assert item.output == "notes.txt" and "_workspace" not in item.model_dump_json()
    assert "The system changed: repo/notes.txt" in wait(describe_folders(item))
    shell = find_tool("shell")
    diff = wait(shell.measure(item, shell.arguments(command="diff -ruN -x .git ../.original/repo .")))
    assert " start\n+first\n" in diff.printed.text


def test_a_regrade_sees_what_was_left_even_if_the_original_has_changed(amicus):
    write_suite("true")
    amicus(*RUN)
    Path("repo/notes.txt").write_text("edited\n", encoding="utf-8")
    write_suite("cat notes.txt")
    assert amicus(*RUN, "--regrade").status == 0
    assert notes() == [["start", "first"], ["start", "last"]] and calls() == ["first", "last"]


@pytest.mark.parametrize(("start", "called"), [("start", "first last"), ("edited", "first first last")])
def test_a_resume_calls_again_only_if_the_files_changed(amicus, start, called):
    write_suite("cat notes.txt")
    Path("stop").touch()
    assert (
        subprocess.run([Path(sys.executable).with_name("amicus"), *RUN], capture_output=True).returncode == 9
    )
    Path("stop").unlink()
    if start != "start":
        Path("repo/notes.txt").write_text(f"{start}\n", encoding="utf-8")
    assert amicus(*RUN).status == 0
    assert notes() == [[start, "first"], [start, "last"]] and calls() == called.split()


@pytest.mark.parametrize(("files", "left"), [("repo/notes.txt", ["start", "first"]), (None, ["first"])])
def test_a_row_may_have_one_file_or_none(amicus, files, left):
    write_suite("cat notes.txt", files, ["first"])
    assert amicus(*RUN).status == 0 and notes() == [left]


def test_an_endpoint_can_commit_in_its_copy(amicus):
    def commit(folder, message):
        git = "git -c user.name=dev -c user.email=dev@example.com"
        subprocess.run(
            f"git init -q && git add -A && {git} commit -qm {message}", shell=True, cwd=folder, check=True
        )

    class Agent(BaseHTTPRequestHandler):
        def do_POST(self):
            folder = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["path"]
            Path(folder, "new.txt").touch()
            commit(folder, "Second")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Done.")

    with HTTPServer(("127.0.0.1", 0), Agent) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        http = {"url": f"http://127.0.0.1:{server.server_port}/", "body": {"path": "{{ workspace }}"}}
        command = "git log --format=%s; git diff --name-status HEAD~; git log -p | grep SECRET; git status -s"
        write_suite(command, inputs=["first"], targets={"agent": {"http": http, "workspace": True}})
        commit("repo", "First")
        assert amicus(*RUN).status == 0
    assert notes() == [["Second", "First", "A", "new.txt"]]


def test_the_function_must_take_the_folder(amicus):
    write_suite("true", target="plain")
    result = amicus(*RUN)
    assert result.status == 2 and "the input and the workspace" in result.err
