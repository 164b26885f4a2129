"""Tables, excerpts and printed text in the terminal and in exports."""

import csv
import io
import json
import re
from pathlib import Path

from rich.console import Console
from support.endpoint import call
from support.file_evidence import HOSTILE, QUERY, make_run

from amicus.app.cli.evidence_view import evidence_view
from amicus.evidence import Evidence, Printed, Table


def drawn(evidence, **options):
    console = Console(width=80, **options)
    with console.capture() as captured:
        console.print(evidence_view(evidence))
    return captured.get()


def test_the_trace_has_the_files_and_each_query_with_its_result(amicus, make_judge, endpoint):
    make_run(make_judge, endpoint)
    shown = amicus("trace", "run", "a").out
    assert "files: notes.txt" in shown and "\x1b" not in shown
    result = shown[shown.index("tool call look") :].partition("prompt to")[0]
    assert re.search(r"SELECT town, total\n.* FROM sales\n.*tool result look", result)
    assert re.search(r"Bergen +224\.5", result) and "the first 2 of 1,200 rows" in result
    assert result.count("<img src=x onerror=alert(1)>[red]") == 3
    for words in ("report.pdf, page 3", "Tea          410     455", "9|if empty:", "Exit code 1"):
        assert words in result


def test_only_a_diff_is_coloured():
    def has_red_line(text):
        shown = drawn(Evidence(printed=Printed(text=text)), force_terminal=True, color_system="standard")
        return "\x1b[31m-old" in shown

    assert has_red_line("@@ -1 +1 @@\n-old\n+new") and not has_red_line("A list:\n-old")


def test_a_wide_table_loses_no_cell():
    cells = [f"cell{number}" for number in range(50)]
    shown = drawn(Evidence(table=Table(columns=["c"] * 50, rows=[cells], total_rows=1)))
    assert re.findall(r"cell\d+", shown) == cells


def test_exports_have_the_query_with_its_result(amicus, make_judge, endpoint):
    make_run(make_judge, endpoint)
    for name in ("out.csv", "out.jsonl"):
        assert amicus("export", "run", "--out", name).status == 0
    record = json.loads(Path("out.jsonl").read_text(encoding="utf-8"))
    assert record["files"] == ["notes.txt"] and record["evidence"][0]["table"]["rows"][1] == [HOSTILE, None]
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        [row] = csv.DictReader(file)
    assert row["evidence.results"].startswith(f"look query: {QUERY}\n")
    assert "Bergen | 224.5" in row["evidence.results"]


def test_a_chat_shows_a_query_with_its_table(amicus, score, endpoint, monkeypatch):
    Path("sales.csv").write_text("town,total\nBergen,224.5\n", encoding="utf-8")
    score([{"id": "a", "output": "Oslo.", "files": "sales.csv"}])
    endpoint.replies(call(("sql", json.dumps({"query": QUERY}))), "It was Bergen.")
    monkeypatch.setattr("sys.stdin", io.StringIO("Why?\n"))
    shown = amicus("chat", "run", "--item", "a", "--base-url", endpoint.url).err
    assert f"→ sql\n{QUERY}\n" in shown and re.search(r"Bergen +224\.5", shown)


def test_evidence_names_its_check_and_speaks_in_sentences():
    note = "1 of 3 claims is not supported by the source."
    nli = Evidence(tool="nli", value=0.9, details={"weakest_log_odds": 2.4}, note=note, legend={})
    assert drawn(nli) == f"nli: {note}\n"
    own = Evidence(tool="mine", value=0.5, details={"long_words": 3})
    assert drawn(own) == "mine: Its value is 0.5, long words is 3.\n"
    checked = Evidence(tool="match", value=1, check="names_it", passed=True)
    assert drawn(checked) == "Check names_it passed, by match: It found no fault.\n"
