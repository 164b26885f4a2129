"""The size limits of tables, excerpts and printed text."""

from amicus.evidence import Evidence, Excerpt, Printed, Table
from amicus.tools.truncation import truncate_evidence


def test_a_long_table_keeps_its_first_rows_and_its_true_size():
    rows = [[number, "x" * 200] for number in range(500)]
    cut = truncate_evidence(Evidence(table=Table(columns=["n", "text"], rows=rows, total_rows=9000)))
    kept = len(cut.table.rows)
    assert 50 < kept < 100 and cut.table.rows == rows[:kept]
    assert f"the first {kept} of 9,000 rows" in cut.describe()


def test_one_huge_row_is_cut_and_says_so():
    table = Table(columns=["c"] * 80, rows=[["\ud800" + "x" * 5000] * 80], total_rows=1)
    cut = truncate_evidence(Evidence(table=table))
    assert len(cut.model_dump_json()) < 20_000
    assert "cut to 50 of 80 columns" in cut.note and cut.table.rows[0][0].endswith("of 5,001 characters]")


def test_excerpts_are_kept_whole_or_counted():
    pages = [Excerpt(file="a.pdf", page=page, text="x" * 7000) for page in (1, 2, 3)]
    cut = truncate_evidence(Evidence(excerpts=pages))
    assert cut.excerpts == pages[:2] and "cut to 2 of 3 excerpts" in cut.note


def test_an_excerpt_that_is_cut_names_only_the_lines_that_it_has():
    whole = Excerpt(file="a.py", first_line=11, last_line=1010, text=("x" * 98 + "\n") * 1000)
    [cut] = truncate_evidence(Evidence(excerpts=[whole])).excerpts
    assert cut.place == "a.py, lines 11-172" and cut.numbered.splitlines()[-1].startswith("172|")


def test_printed_text_keeps_its_start_and_its_end():
    printed = Printed(text=f"collected 9\n{'.' * 100_000}\n1 failed", exit_code=1)
    cut = truncate_evidence(Evidence(printed=printed)).printed
    assert cut.text.startswith("collected 9") and cut.text.endswith("1 failed") and cut.exit_code == 1
    assert len(cut.text) < 17_000 and "[84,021 characters are left out here]" in cut.text
