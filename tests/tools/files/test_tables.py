import contextlib
import datetime
import sqlite3
from pathlib import Path

import duckdb
import openpyxl
import pytest

from amicus import Item
from amicus.item_files import ItemFile
from amicus.tools.actions.sql import Arguments, Sql
from amicus.tools.files.tables import describe_tables

CLEAN = "town,zip,amount\nTromsø,0901,1234.5\nOslo,0150,2.25\n"
ROWS = [["Tromsø", "0901", 1234.5], ["Oslo", "0150", 2.25]]


def item_with(*paths, **fields):
    return Item(output="", **fields).with_attached([ItemFile.of(path) for path in paths])


async def ask(path, query):
    return await Sql().measure(item_with(path), Arguments(query=query))


async def rows(path, query):
    found = await ask(path, query)
    assert found.table, found.note
    return [list(row) for row in found.table.rows]


@pytest.fixture
def sales(tmp_path):
    def write(content):
        (tmp_path / "sales.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "sales.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace(",", "\t").replace("\n", "\r\n", 2),
        CLEAN.replace(",", ", "),
        "sep=;\ntown;zip;amount\nTromsø;0901;1.234,5\nOslo;0150;2,25",
        'Sales in May,,\n,,\ntown,zip,amount\nTromsø,0901,"$1,234.50"\n,,\n'
        'Oslo,0150,$2.25\nTotal,,"$1,236.75"\n',
        "town,zip,amount,\nTromsø,0901,1234.5,\ntown,zip,amount,\nOslo,0150,2.25,\n\nMade by the shop\n",
    ],
)
async def test_a_table_gives_the_same_values_however_it_is_saved(sales, content):
    assert await rows(sales(content), "SELECT town, zip, amount FROM sales") == ROWS


@pytest.mark.parametrize(
    ("content", "values", "note"),
    [
        ("a\n1,5\n2,25\n", [1.5, 2.25], ""),
        ("a,b\n1,x\nNA,y\n", [1, None], ""),
        ("a,b\n1.5,x\nNaN,y\n-,z\n", [1.5, None, None], ""),
        ("a,b\ntrue,x\nNone,y\n", [True, None], ""),
        ("a,b\n2/13/2025,x\nNULL,y\n", ["2025-02-13", None], ""),
        ("a,b\nNO,1\nNA,2\n", ["NO", "NA"], ""),
        ("a,b\n12345678901234567890,x\n1,y\n", ["12345678901234567890", "1"], "is text"),
        ("a,b\n+4722334455,x\n", ["+4722334455"], ""),
        ("a,b\n$5,x\n€6,y\n", ["$5", "€6"], "is text"),
        ("a,b\n(5.50),x\n−2,y\n", [-5.5, -2], ""),
        ("a;b\n1.234;x\n", ["1.234"], "two ways"),
        ("a;b\n1.234;0,5\n", [1234], ""),
        ("a,b\n01/02/2024,x\n", ["01/02/2024"], "two ways"),
        ("a,b\n01/02/2024,x\n13/02/2024,y\n", ["2024-02-01", "2024-02-13"], ""),
        ("a,b\n5/14/2025 1:30 PM,x\n", ["2025-05-14 13:30:00"], ""),
        ("a,b\n2 May 2025,x\n", ["2025-05-02"], ""),
        ("a,b\nx,5\ny,7\nTotal,12\nAverage,6\n", ["x", "y"], "Average | 6"),
        ("a,b\n1,2\n3\n4,5\n", [1, 3, 4], "Line 3"),
        ('a\tb\n"Hi" she said\t1\nno\t2\n', ['"Hi" she said', "no"], ""),
        ('a,b\n"two\n\nlines",1\n', ["two\n\nlines"], ""),
        ("a,b\nShell,5\nEni,7\nTotal,9\n", ["Shell", "Eni", "Total"], ""),
        ("a,b\nShell,5\nEni,7\nTotal,12\n", ["Shell", "Eni"], "Total | 12"),
        ("Place,,Sales,\ntown,land,n,sum\nOslo,NO,1,5\n", ["Oslo"], "above the header: “Place | Sales”"),
        (",,n,sum\nOslo,NO,1,5\nRome,IT,2,6\n", ["Oslo", "Rome"], ""),
        ("1,Oslo\n2,Bergen\n", [1, 2], "no header"),
        ("a,2023,2024\nx,1,2\n", ["x"], ""),
        ("a,b\n", [], ""),
        ("version,b\n3.10,x\n3.1,y\n", ["3.10", "3.1"], "'3.10' would lose its zero"),
        ("pythonVersion,b\n3.9,x\n3.10,y\n", ["3.9", "3.10"], "is text"),
        ("price,b\n3.10,x\n2.25,y\n", [3.1, 2.25], ""),
        ("conversion,b\n3.10,x\n2.25,y\n", [3.1, 2.25], ""),
        ("release_price,b\n3.10,x\n3.1,y\n", [3.1, 3.1], "3.1 and 3.10, which are read as one"),
        ("name\nSmith, John\nDoe, Jane\n", ["Smith, John", "Doe, Jane"], ""),
        (
            "place\n1 High St, Leeds\nYork\n3 Mid St, Flat 2, Hull\n",
            ["1 High St, Leeds", "York", "3 Mid St, Flat 2, Hull"],
            "",
        ),
        ("tags\na,b\nc\nd,e,f\n", ["a,b", "c", "d,e,f"], ""),
        ("Staff\nname,town\nAnn,Oslo\nBob,Rome\n", ["Ann", "Bob"], "above the header"),
        ("Sales\ntown, sum\nOslo, 5\nRome, 6\n", ["Oslo", "Rome"], "above the header"),
        ("a,b\n2024-01-31T23:30:00Z,x\n", ["2024-01-31 23:30:00+00:00"], ""),
    ],
)
async def test_values_are_read_right_or_left_as_text(sales, content, values, note):
    found = await ask(sales(content), "FROM sales")
    assert [row[0] for row in found.table.rows] == values
    assert note in found.note if note else not found.note


async def test_every_row_decides_a_columns_type(sales):
    path = sales("a,b,c\n" + "1,1,\n" * 50_000 + "soon,0.5,7\n")
    found = await ask(path, "SELECT count(*), max(a), sum(b), sum(c) FROM sales")
    assert list(found.table.rows[0]) == [50_001, "soon", 50_000.5, 7]
    assert "is text, because it has 'soon'" in found.note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has 3 cells"),
        ('a,b\n1,2\n3,"open\n5,6\n', "line 3 is broken"),
        ("a,b\nx,1,5\ny,2,5\n", "line 2 has 3 cells"),
        ("", "empty"),
    ],
)
async def test_a_broken_table_is_named_and_not_read_in_part(sales, content, cause):
    path = sales(content)
    assert cause in (await ask(path, "FROM sales")).note
    assert cause in await describe_tables(item_with(path))


async def test_odd_and_repeated_names(tmp_path):
    (tmp_path / "My sales [1].csv").write_text(',a,A,a_2,"it\'s ""x"""\n1,2,3,4,5\n')
    for table in ('"My sales [1]"', "my_sales_1"):
        found = await ask(tmp_path, f"FROM {table}")
        assert list(found.table.columns) == ["column1", "a", "A_3", "a_2", 'it\'s "x"']


async def test_a_folders_tables_are_told_apart(tmp_path):
    for number, name in enumerate(["old/sales.csv", "new/sales.csv", ".hidden/secret.csv"]):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(f"n\n{number}\n")
    for number, name in enumerate(["p[1]", "p1"]):
        duckdb.execute(f"COPY (SELECT {number} AS n) TO '{tmp_path}/{name}.parquet'")
    assert await rows(tmp_path, 'FROM old_sales, new_sales, "p[1]", p1') == [[0, 1, 0, 1]]
    assert (await ask(tmp_path, "FROM secret")).failed


async def test_each_sheet_is_a_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "May"
    for row in [["Sales"], [], ["town", "zip", "amount"], *ROWS, ["Total", None, "=SUM(C4:C5)"]]:
        book.active.append(row)
    days = book.create_sheet("Open days")
    days.append(["day"])
    days.append([datetime.date(2025, 5, 2)])
    book.create_sheet("Empty")
    book.save(path := tmp_path / "book.xlsx")
    assert await rows(path, "FROM book_May") == await rows(path, "FROM book") == ROWS
    assert await rows(path, "SELECT month(day) FROM book_Open_days") == [[5]]


async def test_a_changed_file_is_read_again(sales):
    assert await rows(sales("n\n1\n"), "FROM sales") == [[1]]
    assert await rows(sales("n\n22\n"), "FROM sales") == [[22]]


async def test_the_overview_has_the_dialect_keys_counts_and_values():
    overview = await describe_tables(item_with(Path(__file__).parents[3] / "examples" / "shop.sqlite"))
    for part in ("SQLite", "orders (shop.sqlite, 16 rows)", "references customers.id", "'cancelled'"):
        assert part in overview
    assert await describe_tables(Item(output="")) == ""


async def test_the_overview_of_many_tables_is_bounded_and_has_the_one_asked_about(tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "big.db")) as connection:
        tables = (f"CREATE TABLE table_{n} (id INT, column_{n} TEXT);" for n in range(600))
        connection.executescript(f"BEGIN; {''.join(tables)} COMMIT")
    overview = await describe_tables(item_with(path, input="What is in table_599?"))
    assert len(overview) < 11_000
    assert "column_599 TEXT" in overview
    assert overview.endswith("more.")


async def test_a_time_with_an_offset_stays_local_and_is_also_there_in_utc(sales):
    path = sales("n,at\n1,2024-01-31T23:30:00-05:00\n2,2024-02-01T01:00:00+0100\n3,\n")
    found = await ask(path, 'SELECT n, month("at"), hour(at_utc) FROM sales ORDER BY at_utc')
    assert [list(row) for row in found.table.rows] == [[2, 2, 0], [1, 1, 4], [3, None, None]]
    assert "local time" in found.note


async def test_merged_labels_are_repeated_and_merged_amounts_are_not(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["year", "region", "n", "fee", "twice"],
        [2024, "N", 1, 5, "=C2*2"],
        [None, None, 2, None, "=C3*2"],
        [2025, None, 3, 7, "=C4*2"],
    ]:
        book.active.append(row)
    for merged in ("A2:A3", "B2:B3", "D2:D3"):
        book.active.merge_cells(merged)
    book.save(path := tmp_path / "book.xlsx")
    found = await ask(path, "SELECT year, region, sum(n), sum(fee) FROM book GROUP BY ALL ORDER BY 1")
    assert [list(row) for row in found.table.rows] == [[2024, "N", 3, 5], [2025, None, 3, 7]]
    for note in ("A2:A3 have their value in each", "D2:D3 have their value only", "E2 have no stored result"):
        assert note in found.note
