import os
from pathlib import Path

import pandas as pd
import pytest

from amicus import InputError, Item, Mapped
from amicus.eval_runs.datasets import attachments
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.loader import read_rows
from amicus.eval_runs.datasets.pairs import read_lineups, read_pairs
from amicus.tools.files import file_list
from amicus.tools.files.file_list import list_files


def write(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path), encoding="utf-8")


def reachable(source, files=(), root=None):
    attacher = Attacher.of(files, root and Path(root))
    ((where, item),) = read_rows(source, Item)
    return [entry.name for entry in list_files(attacher.attach(item, where).blind().attached)]


@pytest.fixture
def naming(write_items):
    """Writes a data file in the folder `set`, whose one row has these `files`."""
    write("set/a.csv", "set/new/b.csv", "set/x, y.txt", "set/.env", "outside/secret.txt")
    return lambda files: write_items([{"output": "x", "files": files}], "set/items.jsonl")


@pytest.mark.parametrize(
    "cell",
    [
        '["a.csv", "new/b.csv"]',
        '["a.csv", "new\\b.csv"]',
        "['a.csv' 'new\\\\b.csv']",
        "[a.csv, new/b.csv]",
        "a.csv, new/b.csv",
        " a.csv; .\\new\\b.csv;",
        "a.csv|new/b.csv",
        "a.csv\r\nnew/b.csv",
    ],
)
def test_a_list_in_a_cell_is_read_as_people_write_it(naming, cell):
    pd.DataFrame([{"Output": "x", "Files": cell}]).to_csv("set/items.csv", index=False)
    assert reachable("set/items.csv") == ["a.csv", "b.csv"]


def test_a_name_with_a_comma_is_one_path_and_a_blank_is_none(naming):
    assert reachable(naming("x, y.txt")) == ["x, y.txt"]
    assert [reachable(naming(blank)) for blank in ("", " ", "[]", [], None, [None])] == [[]] * 6


def test_files_of_one_name_are_told_apart_and_a_repeat_is_dropped(naming):
    write("set/old/b.csv")
    paths = ["new/b.csv", "a.csv", "old/b.csv", "new/../a.csv"]
    assert reachable(naming(paths), ["set/a.csv"]) == ["new_b.csv", "a.csv", "old_b.csv"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("../outside/secret.txt", "leads out of"),
        ("../outside/absent.txt", "leads out of"),
        ("link_out", "leads out of"),
        (".env", "is hidden"),
        ("link_hidden", "is hidden"),
        ("items.jsonl", "is the data file"),
        ("link_data", "is the data file"),
        ("run/export.csv", "where Amicus stores results"),
        ("pipe", "neither a regular file"),
        ("a.csv, absent.csv", "there is no 'absent.csv'"),
        ("n" * 300, "there is no"),
        (3, "must be a path"),
        ([{"path": "a.csv"}], "must be a path"),
        ("a\0", "must be a path"),
    ],
)
def test_a_bad_path_is_refused_with_its_place_and_a_way_to_keep_the_column(naming, files, cause):
    write("set/run/run.lock", "set/run/export.csv")
    os.mkfifo("set/pipe")
    for name, target in {"out": "../outside/secret.txt", "hidden": ".env", "data": "items.jsonl"}.items():
        Path(f"set/link_{name}").symlink_to(target)
    with pytest.raises(InputError, match=f'line 1: field .files.: .*{cause}.*files="none"'):
        reachable(naming(files))
    assert reachable(naming(files), ["none", "set/a.csv"]) == ["a.csv"]


@pytest.mark.parametrize(("own", "shared"), [(".", []), (None, ["set"])])
def test_a_folder_is_listed_without_what_tools_must_not_reach(naming, own, shared):
    data = naming(own)
    write("set/.git/config", "set/amicus.toml", "set/run/run.db", "set/run/manifest.json")
    Path("set/copy.txt").hardlink_to(data)
    links = {"data": "items.jsonl", "env": ".env", "db": "run/run.db", "out": "../outside", "up": ".."}
    for name, target in (links | {"loop": "loop", "here": ".", "same.csv": "a.csv"}).items():
        Path("set", name).symlink_to(target)
    assert reachable(data, shared) == ["set/a.csv", "set/new/b.csv", "set/same.csv", "set/x, y.txt"]


def test_a_root_allows_paths_and_links_that_lead_into_it(naming, tmp_path):
    Path("set/new/linked").symlink_to("../../outside")
    for path in ("../outside/secret.txt", "secret.txt", str(tmp_path / "outside/secret.txt")):
        assert reachable(naming(path), root="outside") == ["secret.txt"]
    assert reachable(naming("new"), root="outside") == ["new/b.csv", "new/linked/secret.txt"]


def test_own_python_may_name_any_path_but_a_frame_may_not(naming, monkeypatch):
    monkeypatch.chdir("set")
    row = {"output": "x", "files": "../outside/secret.txt"}
    assert reachable([row]) == reachable([Item(output="x", files=Path(row["files"]))]) == ["secret.txt"]
    for source, root in [(pd.DataFrame([row]), None), ([row], "new")]:
        with pytest.raises(InputError, match="leads out of"):
            reachable(source, root=root)


def test_no_field_of_a_row_attaches_a_file(write_items):
    write("secret.txt")
    file = {"name": "secret.txt", "path": "secret.txt"}
    assert reachable(write_items([{"output": "x", "attached": [file], "_files": {"attached": [file]}}])) == []


def test_another_column_can_hold_the_paths(naming, write_items):
    data = write_items([{"output": "x", "files": 3, "db": "a.csv"}], "set/items.jsonl")
    assert reachable(Mapped(data, {"files": "db"})) == ["a.csv"]


@pytest.mark.parametrize(
    ("module", "limit", "value", "cause"),
    [
        (file_list, "MAX_FILES", 1, "more than 1 files"),
        (file_list, "MAX_BYTES", 15, "GB in its files"),
        (attachments, "MAX_PATHS", 1, "may name 1 paths"),
    ],
)
def test_an_items_files_are_limited_together(naming, monkeypatch, module, limit, value, cause):
    monkeypatch.setattr(module, limit, value)
    assert reachable(naming(["new"])) == ["new/b.csv"]
    with pytest.raises(InputError, match=cause):
        reachable(naming(["a.csv", "new"]))


def test_items_that_are_compared_share_their_files(naming, write_items):
    rows = [{"input": "q", "output": output, "files": "a.csv"} for output in "xy"]
    data = write_items(rows, "set/items.jsonl")
    for row in read_pairs(data) + read_lineups(data):
        assert row.files == "a.csv"
        assert [side.attached[0].name for side in row.sides().values()] == ["a.csv", "a.csv"]
    with pytest.raises(InputError, match="share a group but not their files"):
        read_pairs(write_items([rows[0], rows[1] | {"files": "new"}], "set/items.jsonl"))
