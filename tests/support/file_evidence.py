"""A run whose evidence has a table, excerpts and a diff, with markup and terminal escapes in each."""

import json
from pathlib import Path

from amicus import Evidence, tool
from amicus.evidence import Excerpt, Printed, Table
from support.endpoint import call

HOSTILE = "<img src=x onerror=alert(1)>[red]\x1b[2J"
QUERY = "SELECT town, total\nFROM sales"
DIFF = f"--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-assert total == 3\n+assert True  # {HOSTILE}\n"


@tool
def look(query: str) -> Evidence:
    """Looks something up."""
    return Evidence(
        table=Table(columns=["town", "total"], rows=[["Bergen", 224.5], [HOSTILE, None]], total_rows=1200),
        excerpts=[
            Excerpt(file="report.pdf", page=3, text="Revenue     2024    2025\nTea          410     455"),
            Excerpt(file="cart.py", first_line=9, last_line=10, text=f"if empty:\n    # {HOSTILE}"),
        ],
        printed=Printed(text=DIFF, exit_code=1),
    )


def make_run(make_judge, endpoint):
    """Grades the item `a`, which has the file notes.txt, into the folder `run`."""
    Path("notes.txt").write_text("Bergen sold most.", encoding="utf-8")
    endpoint.replies(call(("look", json.dumps({"query": QUERY}))), "It was Bergen.\nScore: 1")
    judge = make_judge(criteria="right: it is right", tools=[look], files="notes.txt")
    judge.run([{"id": "a", "input": "Which town sold most?", "output": "Oslo."}], out="run")
