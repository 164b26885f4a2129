"""Tool calls and their evidence for a terminal: queries as code, results as tables, and diffs in colour."""

import json
import re

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from amicus.app.cli.terminal import diff_style, plain
from amicus.events import Call
from amicus.evidence import CODE_ARGUMENTS, Evidence, Excerpt, Printed, Table, format_cell

# With more columns than this, a terminal leaves too little room for each.
_MAX_DRAWN_COLUMNS = 8
_HUNK_HEADER = re.compile(r"^@@ -\d", re.M)


def call_view(lead: str, call: Call) -> Text:
    """A call after the words `lead`. A query, a command or a program stands below it, as it was written."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    code = {name: text for name, text in given.items() if name in CODE_ARGUMENTS and isinstance(text, str)}
    others = {name: value for name, value in given.items() if name not in code} if given else call.arguments
    heading = f"{lead} {call.name} {json.dumps(others, ensure_ascii=False) if others else ''}".rstrip()
    return Text("\n").join([plain(heading, "cyan"), *(plain(text, "bold") for text in code.values())])


def evidence_view(evidence: Evidence, lead: str = "", most: int = 5) -> Group:
    """The summary of a result with its worst `most` findings, and then its contents."""
    summary = lead + evidence.check_lead + evidence.in_words().summary(most)
    return Group(plain(summary), *map(_content, evidence.contents))


def _content(content: Table | Excerpt | Printed) -> RenderableType:
    match content:
        case Table() if len(content.columns) <= _MAX_DRAWN_COLUMNS:
            return Group(_table(content), plain(content.caption, "dim"))
        case Excerpt():
            return Group(plain(content.place, "bold"), plain(content.numbered))
        case Printed():
            is_diff, lines = bool(_HUNK_HEADER.search(content.text)), content.text.replace("\r\n", "\n")
            styled = [plain(line, diff_style(line) if is_diff else "") for line in lines.rstrip().split("\n")]
            return Group(plain(content.caption, "bold"), *(styled if content.text else []))
    return plain(content)


def _table(table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(table.columns):
        has_text = any(isinstance(cell, str) for row in table.rows for cell in row[index : index + 1])
        drawn.add_column(plain(format_cell(name)), justify="left" if has_text else "right", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(plain(format_cell(cell), "dim" if cell is None else "") for cell in row))
    return drawn
