"""Time and memory of the file tools on large files, and on files a tenth of that size."""

import argparse
import asyncio
import ctypes
import random
import string
import subprocess
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

import psutil
from common import print_row

from amicus import Item
from amicus.item_files import ItemFile


async def measured(work: Awaitable[object]) -> tuple[float, int]:
    """Returns the seconds that the work takes, and the peak megabytes of this process and its children."""
    began, task, peak, own = time.monotonic(), asyncio.ensure_future(work), 0, psutil.Process()
    while not task.done():
        sizes = (p.as_dict(["memory_info"])["memory_info"] for p in [own, *own.children(recursive=True)])
        peak = max(peak, sum(size.rss for size in sizes if size))
        await asyncio.wait([task], timeout=0.1)
    task.result()
    return time.monotonic() - began, peak >> 20


def item_with(path: Path) -> Item:
    return Item(output="").with_attached([ItemFile.of(path)])


async def table(folder: Path, share: float) -> None:
    import duckdb

    from amicus.tools.actions.sql import Arguments, Sql
    from amicus.tools.files.tables import describe_tables

    path, rows = folder / "sales.csv", int(14_000_000 * share)
    with duckdb.connect() as connection:
        connection.execute(
            f"""COPY (SELECT i AS id, 'town ' || i % 500 AS town, DATE '2020-01-01' + (i % 1500)::INT AS day,
            hash(i) % 100000 / 100 AS amount, i % 9 AS units, md5(i::TEXT) AS code FROM range({rows}) t(i))
            TO '{path}'"""
        )
        began = time.monotonic()
        wanted = connection.execute(f"SELECT count(*), sum(units) FROM '{path}' WHERE amount > 5").fetchone()
        direct = time.monotonic() - began

    async def query() -> None:
        asked = Arguments(query="SELECT count(*), sum(units) FROM sales WHERE amount > 5")
        found = await Sql().measure(item_with(path), asked)
        assert tuple(found.table.rows[0]) == wanted

    opening, peak = await measured(describe_tables(item_with(path)))
    later, _ = await measured(query())
    print_row(
        f"a CSV file of {path.stat().st_size / 1e6:,.0f} MB",
        f"opened in {opening:.1f} s, {opening / direct:.1f} times one query by DuckDB on the file",
        f"then {later:.2f} s a query",
        f"{peak} MB",
    )


async def repository(folder: Path, share: float) -> None:
    from amicus.tools.actions.shell import Arguments, Shell
    from amicus.tools.files.file_list import with_version
    from amicus.tools.files.folders import describe_folders

    path, count = folder / "project", int(5000 * share)
    for number in range(count):
        module = path / f"src/part{number % 50}/module{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(
            "".join(f"def f{n}(x):\n    return x * {number + n}\n" for n in range(150)), "utf-8"
        )
    for command in ("init -q", "add -A", "commit -qm First", "gc -q"):
        who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *who, *command.split()], cwd=path, check=True)
    module.write_text("changed = True\n", "utf-8")
    began = time.monotonic()
    subprocess.run(
        "cp -r project copy && git -C copy status -s >/dev/null && rm -rf copy", shell=True, cwd=folder
    )
    direct = time.monotonic() - began
    item = Item(output="").with_attached([with_version(ItemFile.of(path))])

    async def status() -> None:
        found = await Shell().measure(item, Arguments(command="git status --short"))
        assert found.printed.text == f" M {module.relative_to(path)}\n"

    opening, peak = await measured(describe_folders(item))
    later, _ = await measured(status())
    print_row(
        f"a repository of {count:,} files",
        f"described in {opening:.1f} s",
        f"then {later:.2f} s a command, {later / direct:.1f} times `cp -r`, `git status` and `rm -r`",
        f"{peak} MB",
    )


def write_report(path: Path, pages: int) -> None:
    """Writes a PDF whose pages each have 30 lines of prose and a table of 25 rows, drawn column by column."""
    import pypdfium2 as pdfium

    draw, pdf = random.Random(0), pdfium.PdfDocument.new()
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9))) for _ in range(8000)]
    for number in range(1, pages + 1):
        cells = [(40, line, " ".join(draw.choices(words, k=18))) for line in range(30)]
        cells += [(40, 32 + row, f"Account {number}-{row}") for row in range(25)]
        cells += [(x, 32 + row, f"{x * number + row:,}") for x in (300, 400, 500) for row in range(25)]
        page = pdf.new_page(612, 792)
        for x, line, text in cells:
            shape = pdfium.raw.FPDFPageObj_NewTextObj(pdf, b"Helvetica", 9)
            pdfium.raw.FPDFText_SetText(shape, (ctypes.c_ushort * (len(text) + 1))(*map(ord, text)))
            pdfium.raw.FPDFPageObj_Transform(shape, 1, 0, 0, 1, x, 760 - 12 * line)
            pdfium.raw.FPDFPage_InsertObject(page, shape)
        page.gen_content()
    pdf.save(path)


async def document(folder: Path, share: float) -> None:
    import pypdfium2 as pdfium

    from amicus.tools.actions.find import Find, Query

    path, pages = folder / "report.pdf", int(300 * share)
    write_report(path, pages)
    began = time.monotonic()
    assert all(page.get_textpage().get_text_range() for page in pdfium.PdfDocument(path))
    direct = time.monotonic() - began

    async def query() -> None:
        best = (await Find().measure(item_with(path), Query(query=f"account {pages}-7"))).excerpts[0]
        row = f"Account {pages}-7 " + " ".join(f"{x * pages + 7:,}" for x in (300, 400, 500))
        assert best.page == pages and row in " ".join(best.text.split())

    opening, peak = await measured(asyncio.gather(*(query() for _ in range(20))))
    later, _ = await measured(query())
    print_row(
        f"a PDF of {pages} pages",
        f"opened by 20 items at once in {opening:.1f} s, {opening / direct:.1f} times PDFium's plain text",
        f"then {later:.3f} s a query",
        f"{peak} MB",
    )


async def code_search(folder: Path, share: float) -> None:
    from amicus.tools.actions.find import Find, Query
    from amicus.tools.files.file_list import with_version

    count = int(5000 * share)
    for number in range(count):
        (path := folder / f"part{number // 100}" / f"module{number}.py").parent.mkdir(exist_ok=True)
        code = (
            f"def load_{number}_{n}(rows):\n    return [row for row in rows if row > {n}]\n"
            for n in range(60)
        )
        path.write_text("\n\n".join(code), encoding="utf-8")
    item = Item(output="").with_attached([with_version(ItemFile.of(folder))])

    async def query() -> None:
        best = (await Find().measure(item, Query(query=f"load_{count - 1}_7"))).excerpts[0]
        assert f"def load_{count - 1}_7(" in best.text

    opening, peak = await measured(query())
    later, _ = await measured(query())
    print_row(
        f"`find` in {count:,} files",
        f"indexed in {opening:.1f} s",
        f"then {later:.3f} s a query",
        f"{peak} MB",
    )


SECTIONS = {"table": table, "document": document, "code_search": code_search, "repository": repository}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", choices=SECTIONS, help="the one section to run")
    arguments.add_argument("--shares", type=float, nargs="+", default=[0.1, 1], help="of the full size")
    given = arguments.parse_args()
    for name in [given.only] if given.only else SECTIONS:
        for share in given.shares:
            with tempfile.TemporaryDirectory() as folder:
                asyncio.run(SECTIONS[name](Path(folder), share))


if __name__ == "__main__":
    main()
