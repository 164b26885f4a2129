"""How tables, excerpts and printed text are worded, stored and shown in a notebook."""

import pytest

from amicus.evidence import Evidence, Excerpt, Printed, Table, format_cell
from amicus.verdict import Verdict

TOWNS = Table(columns=["town", "total"], rows=[["Bergen", 224.5], ["Oslo", None]], total_rows=1200)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (
            {"table": TOWNS},
            "t:\nResult, the first 2 of 1,200 rows:\ntown | total\nBergen | 224.5\nOslo | NULL",
        ),
        ({"table": Table(columns=["n"], rows=[], total_rows=0)}, "t:\nResult, 0 rows:\nn"),
        ({"excerpts": [Excerpt(file="a.pdf", page=3, text="a   1")]}, "t:\n[a.pdf, page 3]\na   1"),
        (
            {"excerpts": [Excerpt(file="a.py", first_line=9, last_line=10, text="if a:\n    b\f\n")]},
            "t:\n[a.py, lines 9-10]\n9|if a:\n10|    b\f",
        ),
        ({"printed": Printed(text="1 failed\n", exit_code=1)}, "t:\nExit code 1:\n1 failed"),
        ({"printed": Printed(text="", exit_code=0)}, "t:\nExit code 0, and nothing was printed."),
        ({"note": "It is there."}, "t: It is there."),
    ],
)
def test_a_result_without_a_value_does_not_read_as_a_failure(result, words):
    evidence = Evidence(tool="t", **result)
    assert evidence.describe() == evidence.headline == words


def test_no_two_cells_are_written_alike_and_none_makes_a_row_or_a_column():
    cells = [None, "NULL", '"NULL"', "", " ", "a", "a ", "a\xa0", "a | b", "a\nb", "a\\nb", 0.1 + 0.2, 0.3]
    written = [format_cell(cell) for cell in cells]
    assert len(set(written)) == len(cells)
    assert {'"a | b"', '"a\\nb"'} < set(written)


def test_a_reader_who_did_not_make_the_call_gets_the_query():
    evidence = Evidence(tool="sql", arguments={"query": "SELECT 1"}, table=TOWNS)
    assert "SELECT" not in evidence.describe()
    assert evidence.describe_call() == f"sql query: SELECT 1\n{evidence.describe()}"


def test_cells_are_stored_exactly_and_empty_fields_not_at_all():
    row = [float("inf"), 2**63 - 1, True, 1, "1", 1.0, None]
    evidence = Evidence(table=Table(columns=list("abcdefg"), rows=[row], total_rows=1))
    [stored] = Evidence.model_validate_json(evidence.model_dump_json()).table.rows
    assert repr(stored) == "['inf', '9223372036854775807', True, 1, '1', 1.0, None]"
    assert not Evidence(note="x").model_dump().keys() & {"table", "excerpts", "printed"}


def test_a_notebook_shows_a_table_and_every_text_as_text():
    evidence = Evidence(
        tool="sql",
        arguments={"query": "<b>"},
        table=Table(columns=["<b>"], rows=[["<b>"], [0.12345]], total_rows=2),
        excerpts=[Excerpt(file="<b>", text="<b>")],
        printed=Printed(text="<b>"),
    )
    html = Verdict(id="a", status="scored", evidence=[evidence])._repr_html_()
    assert html.count("&lt;b&gt;") == 6 and "<b>" not in html
    assert ">0.12345</td>" in html
