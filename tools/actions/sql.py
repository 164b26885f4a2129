"""Queries an item's databases and tables, and compares the output's query with the reference's."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, ClassVar, TypeVar

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Table
from amicus.item import Item
from amicus.tools.base import Card
from amicus.tools.files.sql.catalog import copy_named_tables, open_catalog, table_files
from amicus.tools.files.sql.comparison import MAX_ROWS, difference
from amicus.tools.files.sql.engines import Engine
from amicus.tools.files.sql.schema import Catalog, SqlError, literal
from amicus.tools.files.sql.worker import in_worker
from amicus.tools.files.tables import notes_on
from amicus.tools.text.json_values import brief
from amicus.tools.text.sql_queries import find_query, mentions, with_strict_names
from amicus.tools.truncation import truncate_text

T = TypeVar("T")

_MAX_UNREAD = 3
_REFERENCE_ROWS = 3
_QUOTED_CHARACTERS = 1500


class Arguments(BaseModel):
    query: str = ""


@dataclass(frozen=True)
class Sql:
    """Runs read-only SQL, with `seconds` and `megabytes` for each query, and shows the first `rows`."""

    seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    megabytes: Annotated[int, Field(ge=256, le=65536)] = 2048
    rows: Annotated[int, Field(ge=1, le=200)] = 50

    card: ClassVar = Card(
        name="sql",
        measures="Runs one read-only SQL query on the item's tables. Returns its first rows and row count.",
        reading="It is exact. With a reference query, 1 means that the output's query gives the same result.",
        blind_spots="a wrong query can give the right rows on this data.",
        cost="none",
        needs=("files",),
        reads=("files",),
        exact=True,
        poor=0,
        good=1,
        topics=(r"sql\b", r"quer(y|ies)\b", "database"),
    )
    arguments: ClassVar = Arguments

    def suits(self, item: Item) -> bool:
        """Whether the item has a database or a table."""
        return bool(table_files(item))

    def runs_alone(self, item: Item) -> bool:
        """Whether the output has a query of its own."""
        return bool(find_query(item.output_text))

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        own = find_query(item.output_text)
        asked = arguments.query.strip()
        references = [] if asked else list(filter(None, map(find_query, item.reference)))
        query = asked or own
        queries = "\n".join([query, *references])
        catalog = await open_catalog(item, queries)
        if not catalog.tables:
            return _failure("The item has no database or table that can be read.", catalog)
        try:
            await copy_named_tables(catalog, queries)
        except SqlError as error:
            return _failure(f"A table could not be copied to SQLite: {error}.", catalog)
        named = "" if asked else _named(own, item.output_text)
        if references:
            return await self._compare(catalog, own, named, references)
        if not query:
            return _failure("Neither the output nor the reference holds a SQL query.", catalog)
        try:
            table = await self._preview(catalog, query, self.rows)
        except SqlError as error:
            failure = _failure(f"{named} The query failed in {catalog.dialect}: {error}.", catalog)
            # The output is not to blame for a file that could not be read.
            is_own = query.rstrip("; \n") == own.rstrip("; \n")
            is_evidence = is_own and not (catalog.unread or _opens_by_path(query, error, catalog))
            return failure.model_copy(update={"failed": not is_evidence})
        return Evidence(table=table, note=f"{named} {await self._notes(catalog, query)}".strip())

    async def _notes(self, catalog: Catalog, query: str) -> str:
        """What a reader of a query's result should know: how its tables and its names were read."""
        used = (table for table in catalog.tables if any(mentions(query, name) for name in table.names))
        notes = [f"{table.label}: {notes_on(table)}" for table in used if table.stored.notes]
        return " ".join([*notes, await self._unknown_column(catalog, query)]).strip()

    async def _unknown_column(self, catalog: Catalog, query: str) -> str:
        """Says which double-quoted name of a working query SQLite took for a string. Empty if none."""
        if catalog.dialect == "SQLite" and (strict := with_strict_names(query)) != query:
            try:
                await self._preview(catalog, f"EXPLAIN {strict}", 0)
            except SqlError as error:
                if name := str(error).partition("no such column: ")[2]:
                    return f'There is no column "{name}", so SQLite reads it as the text {literal(name)}.'
        return ""

    async def _run(self, catalog: Catalog, job: Callable[[Engine], T]) -> T:
        with tempfile.TemporaryDirectory(prefix="amicus-sql-", ignore_cleanup_errors=True) as scratch:
            engine = Engine(catalog, Path(scratch), self.megabytes)
            return await in_worker(partial(job, engine), self.seconds, self.megabytes)

    async def _preview(self, catalog: Catalog, query: str, rows: int) -> Table:
        return await self._run(catalog, partial(Engine.preview, query=query, rows=rows))

    async def _compare(self, catalog: Catalog, query: str, named: str, references: list[str]) -> Evidence:
        """Passes a query whose result is that of any reference."""
        try:
            expected = [await self._preview(catalog, reference, _REFERENCE_ROWS) for reference in references]
        except SqlError as error:
            return _failure(f"The reference query failed in {catalog.dialect}: {error}.", catalog)
        for reference in references:
            if unknown := await self._unknown_column(catalog, reference):
                advice = "Correct the name, or put a text in single quotes."
                return _failure(f"The reference query is unclear. {unknown} {advice}", catalog)
        if not query:
            return Evidence(value=0, findings=[Finding(note="the output holds no SQL query")])
        try:
            table = await self._preview(catalog, query, self.rows)
        except SqlError as error:
            if _opens_by_path(query, error, catalog):
                return _failure("The output's query opens a file itself, so it cannot be run.", catalog)
            fault = Finding(note=f"it failed in {catalog.dialect}: {error}")
            return Evidence(value=0, findings=[fault], note=named)
        note, faults = f"{named} {await self._notes(catalog, query)}".strip(), []
        for reference, wanted in zip(references, expected, strict=True):
            try:
                how = await self._mismatch(catalog, query, table, reference, wanted)
            except SqlError as error:
                return _failure(f"The results could not be compared: {error}.", catalog)
            if not how:
                return Evidence(value=1, table=table, note=f"{note} It gives the reference's result.")
            start = f", which begins {brief(str(wanted.rows))}" * bool(wanted.rows)
            faults.append(Finding(note=f"it gives {how} the reference's result{start}"))
        return Evidence(value=0, table=table, findings=faults, note=note)

    async def _mismatch(self, catalog: Catalog, query: str, got: Table, reference: str, wanted: Table) -> str:
        """Says how the results differ, in words that "the reference's result" can follow."""
        if got.total_rows != wanted.total_rows:
            return f"a row count of {got.total_rows:,}, against {wanted.total_rows:,} in"
        if len(got.columns) != len(wanted.columns):
            return f"a column count of {len(got.columns)}, against {len(wanted.columns)} in"
        if got.total_rows > MAX_ROWS:
            raise SqlError(f"they have {got.total_rows:,} rows, and the limit is {MAX_ROWS:,}")
        return await self._run(catalog, partial(difference, query=query, reference=reference))


def _named(query: str, output: str) -> str:
    """Says which query was run. The reader has the output, so it is quoted only if that has several."""
    if query and find_query(output.replace(query, "")) not in ("", query):
        return f"Ran the output's query “{truncate_text(query, _QUOTED_CHARACTERS)}”."
    return "Ran the output's query."


def _failure(note: str, catalog: Catalog) -> Evidence:
    return Evidence(note=" ".join([note, *catalog.unread[:_MAX_UNREAD]]).strip(), failed=True)


def _opens_by_path(query: str, error: SqlError, catalog: Catalog) -> bool:
    """Whether a query failed only because it opens one of the item's files itself, as with `read_csv`."""
    names = (PurePosixPath(table.file).name for table in catalog.tables)
    return str(error).startswith("Permission Error") and any(mentions(query, name) for name in names)
