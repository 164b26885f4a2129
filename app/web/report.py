"""Renders a run as one HTML file, which embeds the viewer's scripts and styles and the run's data."""

import re
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files
from typing import Literal
from urllib.parse import urlsplit

from pydantic_core import to_json, to_jsonable_python

from amicus.app.web.page_data.agreement_plots import agreement
from amicus.app.web.page_data.item_detail import item_view, trace_of
from amicus.app.web.page_data.item_list import ItemQuery, matching
from amicus.app.web.page_data.overview import overview, sliced
from amicus.app.web.page_data.run_header import read_header
from amicus.eval_runs.store.run import StoredRun
from amicus.file_writer import FileKind, read_start

_IMPORT = re.compile(r'(?<=from ")\./([\w-]+\.js)(?=";)')
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Amicus</title>
<style>{style}</style>
<script type="importmap">{imports}</script>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</head>
<body><main><noscript>This report needs JavaScript.</noscript></main></body>
</html>
"""
_REPORT_START = re.compile(
    rb"<!doctype html>\s.*Content-Security-Policy.*<title>Amicus</title>\s+<style>", re.DOTALL
)
_ERROR_KEYS = {"error", "cause", "causes", "failure", "tool_errors", "missing", "unjudged", "notes"}

REPORT_FILE = FileKind("an earlier report", lambda path: _REPORT_START.match(read_start(path)))


def render_report(run: StoredRun, items: int, by: Iterable[str] = ()) -> str:
    """Returns the report's HTML.

    The figures cover the whole run. At most `items` scored items are shown in full, and as many others.
    """
    order: Literal["worst", "input"] = "worst" if run.manifest.task.scores_criteria else "input"
    queries = (
        ItemQuery(status="unscored"),
        ItemQuery(status="waiting"),
        ItemQuery(status="scored", order=order),
    )
    unscored, waiting, scored = (matching(run, query) for query in queries)
    scored += matching(run, ItemQuery(status="not_applicable"))
    # A report is meant to be shared, so it leaves out the endpoint's address and local paths.
    public = run.manifest.model_dump(
        include={"kind": True, "created": True, "mode": True, "judge": {"model"}, "rubric": {"name"}}
    )
    header = read_header(run).model_dump(include={"name", "points", "criteria", "has_overall", "removed"})
    data = {
        "heading": header | {"manifest": public},
        "overview": overview(run).model_dump(exclude={"summary": {"run"}, "fields": True}),
        "slices": [sliced(run, field) for field in by],
        "agreement": agreement(run).model_copy(update={"note": ""}),
        "unscored": [_entry(run, id_) for id_ in (unscored + waiting)[:items]],
        "scored": [_entry(run, id_) for id_ in scored[:items]],
    }
    embedded = _script_safe_json(
        _without_addresses(to_jsonable_python(data, inf_nan_mode="null"), _addresses(run))
    )
    modules: dict[str, str] = {}
    script, style = _inline_module("report.js", modules), _static("style.css") + _static("texts.css")
    imports = _script_safe_json({"imports": modules})
    policy = (
        f"default-src 'none'; script-src data: {_hash(imports)} {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return _PAGE.format(policy=policy, style=style, imports=imports, data=embedded, script=script)


def _without_addresses(value: object, addresses: re.Pattern[str], in_error: bool = False) -> object:
    """Replaces endpoint addresses in error messages. The graded texts are not changed."""
    if isinstance(value, list):
        return [_without_addresses(entry, addresses, in_error) for entry in value]
    if isinstance(value, dict):
        return {
            _without_addresses(key, addresses, in_error): _without_addresses(
                inner, addresses, in_error or key in _ERROR_KEYS
            )
            for key, inner in value.items()
        }
    return addresses.sub("[address]", value) if in_error and isinstance(value, str) else value


def _addresses(run: StoredRun) -> re.Pattern[str]:
    """Returns a pattern for any URL, and for the judges' bare host names, which connection errors have."""
    judges = [run.manifest.judge, *(run.manifest.panel.members if run.manifest.panel else ())]
    hosts = {urlsplit(judge.base_url or "").hostname for judge in judges}
    alone = [rf"(?<![\w.-]){re.escape(host)}(:\d+)?(?![\w-])" for host in hosts if host]
    return re.compile("|".join([r"\b(https?|wss?|ray)://[^\s'\"<>]*[\w/\]]", *alone]), re.IGNORECASE)


def _entry(run: StoredRun, id_: str) -> dict[str, object]:
    """Returns an item's data. Fields that the page does not show are left out of the file."""
    row, verdict = run[id_]
    labels = row.model_dump(include={"human"})
    return {**dict(item_view(run, row, verdict)), "item": labels, "events": trace_of(run, id_)}


def _static(name: str) -> str:
    return files("amicus.app.web.static").joinpath(name).read_text(encoding="utf-8")


def _inline_module(name: str, modules: dict[str, str]) -> str:
    """Returns a module's source with bare import names, and adds its imports to the import map `modules`."""
    source = _static(name)
    for imported in _IMPORT.findall(source):
        if imported not in modules:
            linked = _inline_module(imported, modules).encode()
            modules[imported] = f"data:text/javascript;base64,{b64encode(linked).decode()}"
    return _IMPORT.sub(r"\1", source)


def _script_safe_json(value: object) -> str:
    """Returns JSON with `<` escaped, so that no text can close the script element."""
    return to_json(value, inf_nan_mode="null").decode().replace("<", r"\u003c")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
