import asyncio
import contextlib
import shutil
import sqlite3
from pathlib import Path

import duckdb
import psutil
import pytest
from support.documents import item_with

from amicus import Item
from amicus.item_files import ItemFile
from amicus.tools.actions.sql import Arguments, Sql
from amicus.tools.files.sql.catalog import open_catalog
from amicus.tools.files.sql.engines import sqlite_copy

SHOP = Path(__file__).parents[3] / "examples" / "shop.sqlite"
TABLE = "CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, 'x'), (2, 'y'), (2, 'y'), (3, NULL);"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


def make(path, script=TABLE):
    if path.suffix == ".duckdb":
        with duckdb.connect(str(path)) as connection:
            connection.execute(script)
    else:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    return path


async def run(query, *paths, output="", reference=(), **options):
    item = Item(output=output, reference=list(reference)).with_attached([ItemFile.of(p) for p in paths])
    return await Sql(**options).measure(item, Arguments(query=query))


async def rows(query, *paths):
    found = await run(query, *paths)
    assert found.table, found.note
    return [list(row) for row in found.table.rows]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def database(request, tmp_path_factory):
    return make(tmp_path_factory.mktemp("database") / f"it's a #1 db?.{request.param}")


async def test_a_result_has_names_and_its_true_size(database):
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30) "
    found = await run(f"{many} SELECT a.i AS one, b.i AS two FROM n a, n b, n c; -- all", database, rows=2)
    assert found.table.columns == ["one", "two"]
    assert found.table.caption == "the first 2 of 27,000 rows"
    assert len(await rows("PRAGMA table_info(t)", database)) == 2


async def test_nothing_but_reading_is_possible(database, tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    before = contents(database.parent)
    for query in [
        "DELETE FROM t",
        "WITH x AS (SELECT 1) INSERT INTO t (a) SELECT * FROM x",
        "SELECT 1; DROP TABLE t",
        "CREATE TEMP TABLE u AS SELECT 1",
        f"ATTACH '{tmp_path}/new.db' AS new",
        f"VACUUM INTO '{tmp_path}/new.db'",
        f"COPY t TO '{tmp_path}/new.csv'",
        f"SELECT * FROM '{other}'",
        f"SELECT * FROM glob('{tmp_path}/*')",
        "SELECT load_extension('none')",
        "LOAD json",
        "PRAGMA journal_mode = WAL",
        "SET enable_external_access = true",
    ]:
        assert (await run(query, database)).failed, query
    assert contents(database.parent) == before
    assert list(tmp_path.iterdir()) == [other]


async def test_a_database_in_wal_mode_is_read_whole_and_left_alone(tmp_path):
    path = make(tmp_path / "live.db", f"PRAGMA journal_mode = WAL; {TABLE}")
    assert await rows("SELECT count(*) FROM t", path) == [[4]]
    assert list(tmp_path.iterdir()) == [path]
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("DELETE FROM t WHERE a = 2")
        before = contents(tmp_path)
        assert await rows("SELECT count(*) FROM t", path) == [[2]]
        assert contents(tmp_path) == before


async def test_a_duckdb_file_that_is_open_for_writing_is_read(tmp_path):
    with duckdb.connect(str(path := tmp_path / "main.duckdb")) as writer:
        writer.execute(f"{TABLE} CREATE SCHEMA raw; CREATE TABLE raw.u AS SELECT 7 AS c")
        assert await rows("SELECT sum(a), max(c) FROM t, raw.u", path) == [[8, 7]]


async def test_a_timeout_and_a_cancellation_end_the_process():
    def busy():
        workers = [p for p in psutil.Process().children() if "sql.worker" in " ".join(p.cmdline())]
        return [worker for worker in workers if worker.cpu_percent(0.05) > 10]

    assert "did not end within 0.2 s" in (await run(ENDLESS, SHOP, seconds=0.2)).note
    assert await rows("SELECT 1", SHOP) == [[1]]
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run(ENDLESS, SHOP), 0.2)
    await asyncio.sleep(0.2)
    assert not busy()


async def test_memory_and_cells_are_bounded():
    large = "SELECT length(hex(zeroblob(150000000)) || 'x')"
    assert "more than 256 MB" in (await run(large, SHOP, megabytes=256)).note
    [[text, blob]] = await rows("SELECT hex(zeroblob(50000)), zeroblob(99)", SHOP)
    assert len(text) < 1100
    assert blob == "(99 bytes)"


async def test_files_of_several_kinds_join(database, tmp_path):
    (names := tmp_path / "names.csv").write_text("a,name,share\n1,one,0.5\n3,three,1.5\n")
    assert await rows("SELECT name, share FROM t JOIN names USING (a) ORDER BY a", database, names) == [
        ["one", 0.5],
        ["three", 1.5],
    ]
    assert await rows("SELECT count(*) FROM t JOIN products ON a = id", database, SHOP) == [[4]]


async def test_a_name_in_two_databases_has_to_be_qualified(database, tmp_path):
    copies = [shutil.copy(database, tmp_path / f"{name}{database.suffix}") for name in ("old", "new")]
    assert (await run("SELECT * FROM t", *copies)).failed
    assert await rows("SELECT count(*) FROM old.t AS x, new.t AS y", *copies) == [[16]]


@pytest.mark.parametrize(
    ("output", "reference", "value"),
    [
        ("SELECT b AS other, a FROM t ORDER BY a DESC", "SELECT a, b FROM t", 1),
        ("SELECT DISTINCT a FROM t", "SELECT a FROM t", 0),
        ("VALUES (1), (1), (2), (3)", "SELECT a FROM t", 0),
        ("SELECT a, b FROM t", "SELECT a FROM t", 0),
        ("VALUES (1, 1), (2, 2)", "VALUES (1, 2), (2, 1)", 0),
        ("VALUES (2, 1), (3, 2), (1, 3)", "VALUES (1, 2), (2, 3), (3, 1)", 1),
        ("SELECT a FROM t ORDER BY a DESC", "SELECT a FROM t ORDER BY a", 0),
        ("SELECT a FROM t ORDER BY a > 2, a DESC", "SELECT a FROM t ORDER BY a > 2 LIMIT 9;", 1),
        ("SELECT CAST(0.1 AS DOUBLE) + 0.2, 1.0", "SELECT 0.3, 1", 1),
        ("SELECT 2", "SELECT a FROM t ORDER BY a > 1 DESC LIMIT 1", 1),
        ("SELECT 3", "SELECT a FROM t ORDER BY a > 1 DESC LIMIT 1", 1),
        ("SELECT 1", "SELECT a FROM t ORDER BY a > 1 DESC LIMIT 1", 0),
        ("VALUES ('x', 1), (NULL, 3)", "SELECT a, b FROM t ORDER BY a > 1 LIMIT 2", 1),
        ("VALUES (3), (1)", "SELECT a FROM t ORDER BY a > 1 LIMIT 2", 0),
        ("VALUES (3), (3)", "SELECT a FROM t ORDER BY a > 1 LIMIT 2 OFFSET 1", 0),
        ("VALUES (3), (2)", "SELECT a FROM t ORDER BY a > 1 LIMIT 2 OFFSET 1;", 1),
        ("SELECT 1", "SELECT a FROM t ORDER BY a > 1 LIMIT 1 OFFSET 1", 0),
        ("SELECT a, b FROM t WHERE a > 9", "SELECT a FROM t WHERE a > 9", 0),
        ("SELECT b FROM t WHERE a > 8", "SELECT a FROM t WHERE a > 9", 1),
        ("SELECT 0.33", "SELECT 1 / 3.0", 0),
        ("SELECT 9007199254740993", "SELECT 9007199254740992", 0),
        ("SELECT '1'", "SELECT 1", 0),
        ("SELECT nothing_there FROM t", "SELECT a FROM t WHERE a > 9", 0),
        ("I cannot say.", "SELECT a FROM t", 0),
        ("SELECT a FROM t", "SELECT a FROM gone", None),
        ("SELECT a FROM gone", "Three rows.", None),
    ],
)
async def test_results_are_compared_by_execution(database, output, reference, value):
    assert (await run("", database, output=output, reference=[reference])).value == value


async def test_rows_that_are_not_shown_are_compared(database):
    output, reference = "SELECT a + CAST(a = 3 AS INT) FROM t", "SELECT a FROM t"
    assert (await run("", database, output=output, reference=[reference], rows=1)).value == 0
    assert (await run("", database, output=output, reference=[reference, output], rows=1)).value == 1


async def test_only_the_outputs_own_failure_is_evidence():
    assert (await run("SELECT x FROM orders", SHOP, output="Three.")).failed
    own = await run("", SHOP, output="SELECT x FROM orders")
    assert not own.failed
    assert "no such column: x" in own.note


async def test_a_broken_database_decides_nothing(tmp_path):
    (path := tmp_path / "broken.sqlite").write_bytes(SHOP.read_bytes()[:150])
    found = await run("", path, output="SELECT 1", reference=["SELECT 1"])
    assert (found.failed, found.value) == (True, None)
    assert "broken.sqlite could not be read" in found.note


def test_the_example_database_is_what_its_sql_makes(tmp_path):
    made = make(tmp_path / "shop.sqlite", SHOP.with_suffix(".sql").read_text(encoding="utf-8"))
    with contextlib.closing(sqlite3.connect(made)) as one, contextlib.closing(sqlite3.connect(SHOP)) as other:
        assert list(one.iterdump()) == list(other.iterdump())


async def test_the_outputs_query_is_quoted_only_if_it_has_several():
    assert (await run("", SHOP, output="```sql\nSELECT 1\n```")).note == "Ran the output's query."
    assert "“SELECT 2”" in (await run("", SHOP, output="```sql\nSELECT 1\n```\n```sql\nSELECT 2\n```")).note


async def test_a_table_is_copied_to_sqlite_outside_the_querys_time(tmp_path):
    (names := tmp_path / "names.csv").write_text("a,name\n1,one\n")
    found = await run(f"{ENDLESS}, names", SHOP, names, seconds=1e-6)
    assert "did not end" in found.note
    [table] = [
        each.stored for each in (await open_catalog(item_with(SHOP, names))).tables if each.label == "names"
    ]
    assert sqlite_copy(table).exists()


async def test_a_misspelt_name_in_double_quotes_does_not_pass_for_a_column(tmp_path):
    path, misspelt = make(tmp_path / "t.sqlite"), 'SELECT sum("aa") FROM t'
    assert 'There is no column "aa"' in (await run(misspelt, path)).note
    as_reference = await run("", path, output="SELECT 0", reference=[misspelt])
    assert (as_reference.failed, as_reference.value) == (True, None)
    assert 'no column "aa"' in as_reference.note
    reference = 'SELECT sum("a") AS "all" FROM "t" WHERE "b" = "y" ORDER BY "all"'
    assert (await run("", path, output='SELECT 4 WHERE "text" != 1', reference=[reference])).value == 1
    assert not (await run(reference, path)).note


async def test_a_query_that_names_its_file_is_not_failed_for_that(tmp_path):
    (path := tmp_path / "sales.csv").write_text("n\n1\n2\n")
    for source, value in [("'sales.csv'", 1), ("read_csv('sales.csv')", None), ("'other.csv'", 0)]:
        output = f"SELECT sum(n) FROM {source}"
        assert (await run("", path, output=output, reference=["SELECT 3"])).value == value, source
        assert (await run("", path, output=output)).failed == (value is None), source
