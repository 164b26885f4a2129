"""An item's files reach its tools by every way in, and a resume notices when they change."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mcp import Client
from support.endpoint import call, has_results, text_of

from amicus import Evidence, InputError, Item, Judge, Run
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.app.adapters.langchain import as_runnable
from amicus.app.adapters.mcp_server import create_server
from amicus.eval_runs.judge import row_reader
from amicus.eval_runs.store import row_files
from amicus.events import Call
from amicus.item_files import ItemFile
from amicus.tools.base import Card, NoArguments
from amicus.tools.files.file_list import list_files

ROWS = [{"id": "a", "input": "q", "output": "x", "files": "notes.bin"}]
ROWS += [{"id": "b", "input": "r", "output": "y"}]
PEEK = '''
from amicus import Item, tool
from amicus.tools.files.file_list import list_files

@tool
def peek(item: Item) -> str:
    """Reads the files."""
    return "holds " + ",".join(entry.path.read_text() for entry in list_files(item.attached))
'''


@pytest.fixture
def data(endpoint, write_items):
    """A data file in the folder `set`, and a judge that calls `peek` before each verdict."""
    Path("set").mkdir()
    Path("set/notes.bin").write_text("Oslo", encoding="utf-8")
    Path("peek.py").write_text(PEEK, encoding="utf-8")

    def script(body):
        if not has_results(body):
            return call("peek")
        return "Winner: A" if "<output_A" in text_of(body) else "It is fine.\nScore: 4"

    endpoint.script = script
    return write_items(ROWS, "set/items.jsonl")


@pytest.fixture
def peeking(make_judge, data):
    return lambda **options: make_judge(tools=["peek.py"], plan="Peek.", **options)


@pytest.fixture
def flags(endpoint, data):
    judge = ["--judge", "scripted", "--base-url", endpoint.url]
    return [*judge, "--criterion", "quality: how good it is", "--tools", "peek.py", "--out", "run"]


def seen(verdict):
    return verdict.evidence[0].note.removeprefix("holds").strip()


def test_each_item_gets_its_own_files_and_the_shared_ones(amicus, data, flags, endpoint, tmp_path):
    Path("all.bin").write_text("Rome", encoding="utf-8")
    assert amicus("score", data, *flags, "--files", "all.bin").status == 0
    assert [seen(verdict) for _, verdict in Run("run")] == ["Oslo,Rome", "Rome"]
    exported = amicus("export", "run")
    assert exported.lines[0]["files"] == "notes.bin"
    assert str(tmp_path) not in json.dumps(endpoint.requests) + exported.out
    forgotten = amicus("score", data, *flags)
    assert forgotten.status == 2
    assert "item 'b' was scored with files" in " ".join(forgotten.err.split())


def test_a_missing_path_stops_the_run_before_any_request(amicus, flags, endpoint, write_items):
    data = write_items([*ROWS, {"output": "z", "files": "3 changed"}], "set/items.jsonl")
    for more in ([], ["--dry-run"]):
        refused = amicus("score", data, *flags, *more)
        assert refused.status == 2
        assert "--files none" in " ".join(refused.err.split())
    assert not endpoint.requests + endpoint.plans
    assert amicus("score", data, *flags, "--files", "none").status == 0
    assert [(item.model_extra.get("files"), seen(v)) for item, v in Run("run")][2] == ("3 changed", "")


def test_one_item_a_pair_and_each_turn_have_the_files(peeking):
    assert seen(peeking().score(Item(output="x", files="set/notes.bin"))) == "Oslo"
    (verdict,) = peeking(files="set/notes.bin").compare([{"output_a": "x", "output_b": "y"}])
    assert seen(verdict) == "Oslo"
    turns = [{"role": role, "content": "hi"} for role in ("user", "assistant") * 2]
    verdict = peeking(turns=True).score({"messages": turns, "files": "set/notes.bin"})
    assert [seen(part) for part in verdict.parts.values()] == ["Oslo", "Oslo"]


def test_a_resume_grades_again_only_what_has_other_content(peeking, data, endpoint, monkeypatch):
    judge, notes, hashed = peeking(), Path("set/notes.bin"), []
    content_hash = row_files.content_hash
    monkeypatch.setattr(row_files, "content_hash", lambda file: hashed.append(file) or content_hash(file))
    rows = [{"output": output, "files": notes} for output in "xy"] + [{"output": "z"}]
    judge.batch(rows, out="run")
    judge.batch(rows, out="run")
    assert (len(hashed), len(endpoint.requests)) == (1, 6)
    notes.write_text("Oslo", encoding="utf-8")
    judge.batch(rows, out="run")
    assert len(endpoint.requests) == 6
    before = notes.stat()
    notes.write_text("Bern", encoding="utf-8")
    os.utime(notes, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert judge.estimate(rows, out="run").items == 2
    assert list(map(seen, judge.batch(rows, out="run"))) == ["Bern", "Bern", ""]
    assert len(endpoint.requests) == 10


def test_a_run_inside_the_attached_folder_is_no_change(peeking, data, endpoint):
    peeking(files="set").batch(data, out="set/run")
    endpoint.requests.clear()
    verdicts = peeking(files="set").batch(data, out="set/run")
    assert (seen(verdicts[1]), endpoint.requests) == ("Oslo", [])


def test_a_change_that_is_only_in_a_databases_log_counts(make_judge, endpoint):
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE sales (town)")
        make_judge(files="shop.db").batch([{"output": "x"}], out="run")
        db.execute("INSERT INTO sales VALUES ('Oslo')")
        make_judge(files="shop.db").batch([{"output": "x"}], out="run")
    assert len(endpoint.requests) == 2


async def test_the_tool_cache_never_answers_for_older_content():
    class Reader:
        card, arguments = Card(name="reader", measures="Reads.", uses_model=True, reads=()), NoArguments

        async def measure(self, item, arguments):
            return Evidence(note=list_files(item.attached)[0].path.read_text())

    for text in ("Oslo", "Bergen"):
        Path("notes.txt").write_text(text, encoding="utf-8")
        item = Item(output="x").with_attached([ItemFile.of("notes.txt")])
        answer = await Toolbox([Reader()], item, Trace("1"), cache=True).consult(Call(name="reader"))
        assert answer.evidence.note == text


def test_a_run_of_an_earlier_release_keeps_its_column(peeking, write_items, caplog):
    data = write_items([{"output": output, "files": "3 changed"} for output in "xy"])
    peeking(files="none").batch(data, out="run", limit=1)
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"revision": 2}), encoding="utf-8")
    with closing(sqlite3.connect("run/run.db")) as db:
        db.execute("DROP TABLE files")
    assert peeking().session(run="run", item="1").item.files == "3 changed"
    assert [verdict.status for verdict in peeking().batch(data, out="run")] == ["scored"] * 2
    assert "plain data" in caplog.text


def test_a_chat_opens_the_files_of_ones_own_run_only(peeking, data, monkeypatch, tmp_path, caplog):
    peeking().batch(data, out="run")
    session = peeking().session(run="run", item="a")
    assert seen(peeking().session(session.id, run="run", item="a").ask("/grade").verdict) == "Oslo"
    assert seen(peeking().session(session.id).ask("/grade").verdict) == "Oslo"
    monkeypatch.setenv("AMICUS_DATA_DIR", str(tmp_path / "another user"))
    assert seen(peeking().session(run="run", item="a").ask("/grade").verdict) == ""
    assert "files_root" in caplog.text
    assert seen(peeking(files_root="set").session(run="run", item="a").ask("/grade").verdict) == "Oslo"


def test_a_chat_on_a_run_cannot_reach_its_data_file(peeking, data):
    peeking().batch(data, out="run")
    assert seen(peeking(files="set").session(run="run", item="b").ask("/grade").verdict) == "Oslo"


def test_an_edited_run_names_no_other_file(peeking, data):
    peeking().batch(data, out="run")
    shutil.copy("set/notes.bin", "set/other.bin")
    with closing(sqlite3.connect("run/run.db")) as db, db:
        db.execute("UPDATE files SET attached = replace(attached, 'notes', 'other')")
        db.execute("UPDATE rows SET body = replace(body, 'notes.bin', 'set/other.bin')")
    assert Run("run")["a"][0].attached == ()
    with pytest.raises(InputError, match="no path is taken"):
        peeking().score(Run("run")["a"][0])


def test_a_chat_takes_files_from_a_paste_or_a_command(peeking):
    session = peeking().session()
    assert seen(session.ask('{"output": "x", "files": "set/notes.bin"}').verdict) == "Oslo"
    with pytest.raises(InputError, match="leads out of"):
        session.ask('{"output": "x", "files": ".."}')
    assert seen(session.ask("Question: q\nAnswer: y").verdict) == ""
    with pytest.raises(InputError, match=r"^/files: there is no 'nope.csv'\.$"):
        session.ask("/files nope.csv")
    session.ask("/files set/notes.bin")
    assert seen(session.ask("/grade").verdict) == "Oslo"
    session.pinned = True
    with pytest.raises(InputError, match="takes no path"):
        session.ask("/files set")


def test_a_live_replay_opens_the_files(amicus, data, flags):
    amicus("score", data, *flags)
    Path("set/notes.bin").write_text("Bergen", encoding="utf-8")
    replayed = amicus("replay", "run", "a", "--live", "--tools", "peek.py", "--json").json
    assert replayed["after"]["evidence"][0]["note"] == "holds Bergen"


def test_followed_lines_have_their_files_and_a_change_is_noticed(amicus, data, flags):
    for text in ("Oslo", "Bergen"):
        Path("set/notes.bin").write_text(text, encoding="utf-8")
        assert amicus("score", data, "--follow", *flags).status == 0
        assert seen(Run("run")["a"][1]) == text


def test_a_suites_rows_are_relative_to_its_data(amicus, data, endpoint):
    Path("app.py").write_text("def answer(question):\n    return 'x'\n", encoding="utf-8")
    judge = {"model": "scripted", "base_url": endpoint.url, "tools": ["peek.py"]}
    suite = {"data": data, "judge": judge, "rubric": {"criteria": [{"name": "good", "definition": "Good."}]}}
    for out, targets in {"plain": {}, "app": {"targets": {"one": {"python": "app:answer"}}}}.items():
        Path("suite.yaml").write_text(json.dumps(suite | targets), encoding="utf-8")
        result = amicus("run", "suite.yaml", "--out", out)
        assert result.status == 0, result.err
        assert [seen(verdict) for _, verdict in Run(out)] == ["Oslo", ""]


def test_a_request_names_files_only_in_the_root(peeking, tmp_path):
    request = {"output": "x", "files": "notes.bin"}
    with pytest.raises(InputError, match="no path is taken"):
        row_reader(peeking(), {}).item(request | {"files": "set/notes.bin"}, "The item")
    reader = row_reader(peeking(files_root="set"), {})
    assert reader.item(request, "The item").attached[0].path == tmp_path / "set/notes.bin"
    with pytest.raises(InputError, match="leads out of") as refusal:
        reader.item(request | {"files": "../peek.py"}, "The item")
    assert str(tmp_path) not in str(refusal.value)


@pytest.mark.parametrize("tool", ["score", "compare", "measure_peek"])
async def test_an_mcp_client_names_files_only_in_the_root(peeking, tool):
    outputs = {"output_a": "x", "output_b": "y"} if tool == "compare" else {"output": "x"}
    for root, expected in [(None, "no path is taken"), (".", "holds Oslo")]:
        async with Client(create_server(peeking(files_root=root))) as client:
            result = await client.call_tool(tool, outputs | {"files": "set/notes.bin"})
        assert expected in result.content[0].text


def test_an_adapters_rows_stay_in_the_working_folder(peeking):
    runnable = as_runnable(peeking())
    assert seen(runnable.invoke({"output": "x", "files": "set/notes.bin"})) == "Oslo"
    with pytest.raises(InputError, match="leads out of"):
        runnable.invoke({"output": "x", "files": ".."})


def test_a_wrong_option_is_refused_when_the_judge_is_made():
    for options in ({"files": "absent.csv"}, {"files_root": "absent"}):
        with pytest.raises(InputError, match="absent"):
            Judge("scripted", base_url="http://127.0.0.1:1/v1", rubric="summary", **options)
