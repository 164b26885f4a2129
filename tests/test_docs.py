"""The manual's examples run, against a scripted endpoint, and its links lead somewhere."""

import ast
import asyncio
import csv
import inspect
import io
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from support.batch_server import BatchServer
from support.obliging import obliging

from amicus import Judge
from amicus.events import Decided
from amicus.prompts.rubric_files import load_rubric

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# What the reader types. Enter accepts a draft.
TYPED = {"draft": "\n" * 9, "review": "2\nToo kind.\n" + "\n" * 200, "chat": "Why?\n"}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name)


@pytest.fixture
def endpoint(monkeypatch):
    """Replaces OpenAI, in an install without local models."""
    server = BatchServer().start()
    server.script = obliging
    for name, value in ("BASE_URL", server.url), ("API_KEY", "key"):
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv("AMICUS_JUDGE", "gpt-4o-mini")
    monkeypatch.setattr("amicus.tools.actions.custom.registered", {})
    monkeypatch.setattr("amicus.tools.base.find_spec", lambda name: None)
    shutil.copytree(ROOT / "examples", "examples")
    yield server
    server.stop()


@pytest.fixture
def readers_files(endpoint, write_items):
    """The files that the manual assumes its reader has. The labels are made up."""
    rows = list(csv.DictReader(Path("examples/support.csv").read_text(encoding="utf-8").splitlines()))
    marks = [len(row["answer"]) // 25 + 1 for row in rows]
    write_items(
        [r | {"human": {"faithfulness": m}} for r, m in zip(rows, marks, strict=True)], "labelled.jsonl"
    )
    scores = [{"judge": {"coherence": m % 3}, "human": {"coherence": m}} for m in marks]
    write_items([row | {"article": n // 2, "model": n % 2} for n, row in enumerate(scores)], "scores.jsonl")
    answers = zip(rows[::2], rows[1::2], strict=True)
    write_items(
        [{"context": a["context"], "chosen": b["answer"], "rejected": a["answer"]} for a, b in answers],
        "pairs.jsonl",
    )
    Path("plan.txt").write_text("Trust no tool.", encoding="utf-8")


@pytest.fixture
def unscored(monkeypatch):
    """The causes of the rows that came out unscored, wherever an example left their verdicts."""
    causes, create = [], Decided.__init__

    def watched(event, **fields):
        create(event, **fields)
        if event.verdict.error:
            causes.append(event.verdict.error)

    monkeypatch.setattr(Decided, "__init__", watched)
    return causes


@pages_with("sh")
def test_commands_run(page, amicus, endpoint, readers_files, monkeypatch, unscored):
    served = []
    monkeypatch.setattr("amicus.app.cli.commands.view.serve_viewer", lambda root, **_: served.append(root))
    monkeypatch.setattr("amicus.eval_runs.runners.selection.find_spec", lambda name: None)
    script = "".join(blocks(page, "sh")).replace("http://localhost:8080/v1", endpoint.url)
    if "runs/support" in script and page.name != "quickstart.md":
        Judge(rubric="rag").run("examples/support.csv", out="runs/support")
    for line in re.findall(r"^amicus .*", script, re.MULTILINE):
        command, _, target = line.partition(" > ")
        words = shlex.split(command, comments=True)[1:]
        monkeypatch.setattr("sys.stdin", io.StringIO(next((TYPED[w] for w in words if w in TYPED), "")))
        result = amicus(*words)
        if "--ray" in words:
            assert "[ray] extra" in result.err
        else:
            assert result.status == 0, f"{line}\n{result.out}\n{result.err}"
        if target:
            Path(target).write_text(result.out, encoding="utf-8")
    assert all(root.is_dir() for root in served)
    assert not unscored


@pages_with("python")
def test_python_examples_run(page, endpoint, unscored):
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        result = eval(compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    assert not unscored


RUBRICS = [
    pytest.param(block, id=page.name)
    for page in PAGES
    for block in blocks(page, "yaml")
    if re.search(r"^criteria:", block, re.MULTILINE)
]


@pytest.mark.parametrize("block", RUBRICS)
def test_rubrics_load(block):
    Path("shown.yaml").write_text(block, encoding="utf-8")
    assert len(load_rubric("shown.yaml").criteria) == len(yaml.safe_load(block)["criteria"])


def test_an_unscored_example_is_noticed(endpoint, unscored):
    endpoint.replies("No verdict.")
    Judge(rubric="rag").batch("examples/support.csv", limit=2)
    assert len(unscored) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
