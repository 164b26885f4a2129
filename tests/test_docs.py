"""The manual's Python examples run, its commands use flags that exist, and its links lead somewhere."""

import ast
import asyncio
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from aiohttp import web
from support.endpoint import text_of

from amicus import Verdict
from amicus.app.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def fill_in(body):
    """Gives every score that the prompt asks for its lowest value."""
    asked = re.findall(r"^(\S.*?:) <(?:a whole number from )?(\w+)", text_of(body), re.MULTILINE)
    text = "\n".join(f"{lead} {value}" for lead, value in asked)
    if not body.get("stream"):
        return text
    chunk = json.dumps({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, endpoint, monkeypatch):
    endpoint.script = fill_in
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("AMICUS_JUDGE", "scripted")
    monkeypatch.setattr("amicus.tools.custom.registered", {})
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        result = eval(compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    assert not [value.error for value in names.values() if isinstance(value, Verdict) and value.error]


@each_page
def test_commands_and_flags_exist(page):
    for line in re.findall(r"^amicus .*", "".join(blocks(page, "sh")).replace("\\\n", " "), re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, line


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
