"""An output file is written atomically, and replaces only a file of the same kind."""

import os
from pathlib import Path

import pytest
from support.endpoint import output_of

from amicus import InputError
from amicus.eval_runs.results.exports.files import WRITERS
from amicus.prompts.rubric_files import load_rubric, save_rubric

ROWS = [{"input": f"q{n}", "output": str(n % 5 + 1), "human": {"quality": n % 4 + 1}} for n in range(60)]
COMMANDS = {
    "report": ["report", "run", "--out"],
    "export": ["export", "run", "--out"],
    "fit": ["fit", "run", "--out"],
    "plan": ["fit", "run", "--plan"],
    "junit": ["diff", "run", "run", "--junit"],
    "markdown": ["diff", "run", "run", "--markdown"],
}


@pytest.fixture(autouse=True)
def run(score, endpoint):
    endpoint.script = lambda body: f"Score: {output_of(body)}"
    score(ROWS)


def test_each_command_replaces_its_own_kind_and_no_other(amicus, write_items):
    log = write_items([{"id": 1, "status": 200, "error": None, "usage": {}}], "log.jsonl")
    for kind, command in COMMANDS.items():
        Path(kind).touch()
        assert [amicus(*command, kind).status for _ in range(2)] == [0, 0], kind
    files = {name: Path(name).read_bytes() for name in [*COMMANDS, log, "run/run.db", "run/manifest.json"]}
    for kind, command in COMMANDS.items():
        for name in files.keys() - {kind}:
            assert (amicus(*command, name).status, Path(name).read_bytes()) == (2, files[name]), (kind, name)


@pytest.mark.parametrize("format", WRITERS)
def test_an_export_in_any_format_is_replaced(amicus, format):
    assert [amicus("export", "run", "--out", f"out.{format}").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["items.jsonl", "run/manifest.json", "panel.yaml"])
def test_a_rubric_replaces_no_other_data(name):
    Path("panel.yaml").write_text("members: [a, b]", encoding="utf-8")
    with pytest.raises(InputError, match="not a rubric"):
        save_rubric(load_rubric("qa"), name)


def test_a_failed_export_leaves_the_earlier_one(amicus, monkeypatch):
    def full(run, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    amicus("export", "run", "--out", "to/out.jsonl")
    earlier = Path("to/out.jsonl").read_bytes()
    monkeypatch.setitem(WRITERS, "jsonl", full)
    assert "No space" in amicus("export", "run", "--out", "to/out.jsonl").err
    assert [path.read_bytes() for path in Path("to").iterdir()] == [earlier]


def test_a_plot_replaces_only_a_plot(amicus):
    assert [amicus("agree", "run", "--plot", "plots").status for _ in range(2)] == [0, 0]
    (plot,) = Path("plots").iterdir()
    plot.write_bytes(b"\x89PNG of my own")
    assert (amicus("agree", "run", "--plot", "plots").status, plot.read_bytes()) == (2, b"\x89PNG of my own")


@pytest.mark.parametrize("name", ["manifest.json", "run.db"])
def test_a_run_spares_the_files_of_a_folder_that_is_none(score, name):
    Path("site").mkdir()
    Path("site", name).write_bytes(b'{"name": "my app"}')
    assert score(ROWS, "--out", "site").status == 2
    assert Path("site", name).read_bytes() == b'{"name": "my app"}'


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_streams_are_added_to(amicus, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    with Path("summary").open("wb", buffering=0) as summary, Path("log").open("wb", buffering=0) as log:
        for file, name in (summary, "summary"), (log, f"/dev/fd/{log.fileno()}"):
            file.write(b"Earlier.\n")
            assert amicus(*COMMANDS["markdown"], name).status == 0
            assert Path(file.name).read_bytes().startswith(b"Earlier.\n### amicus diff")
