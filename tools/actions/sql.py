"""Queries an item's databases and tables, and compares the output's query with the reference's."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Table
from amicus.item import Item
from amicus.tools.base import Card
from amicus.tools.files.sql.catalog import open_catalog, table_files
from amicus.tools.files.sql.comparison import MAX_ROWS, difference
from amicus.tools.files.sql.engines import Engine
from amicus.tools.files.sql.schema import Catalog, Preview, SqlError
from amicus.tools.files.sql.worker import in_worker
from amicus.tools.files.tables import notes_on
from amicus.tools.text.json_values import brief
from amicus.tools.text.sql_queries import find_query, mentions
from amicus.tools.truncation import truncate_text

T = TypeVar("T")

_MAX_UNREAD = 3
_QUOTED_CHARACTERS = 400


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
        measures="Runs one read-only SQL query on the item's databases and tables. Returns the first rows "
        "and the number of rows. Without a query, it runs the output's own.",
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
        asked = arguments.query.strip()
        query = asked or find_query(item.output_text)
        references = [] if asked else list(filter(None, map(find_query, item.reference)))
        catalog = await open_catalog(item, "\n".join([query, *references]))
        unread = " ".join(catalog.unread[:_MAX_UNREAD])
        if not catalog.tables:
            return Evidence(note=unread or "The item's files have no database or table.", failed=True)
        if references:
            return await self._compare(catalog, query, references)
        if not query:
            return Evidence(
                note="Neither the output nor the reference is a query. Give a `query`.", failed=True
            )
        try:
            shown = await self._run(catalog, partial(Engine.preview, query=query, rows=self.rows))
        except SqlError as error:
            whose = "The query" if asked else f"The output's query {_quoted(query)}"
            note = f"{whose} failed in {catalog.dialect}: {error}. {unread}".strip()
            # The output is not to blame for a file that could not be read.
            is_own = query.rstrip("; \n") == find_query(item.output_text).rstrip("; \n") and not unread
            return Evidence(note=note, failed=not is_own)
        return _evidence(catalog, query, shown, "" if asked else f"The output's query is {_quoted(query)}.")

    async def _run(self, catalog: Catalog, job: Callable[[Engine], T]) -> T:
        with tempfile.TemporaryDirectory(prefix="amicus-sql-", ignore_cleanup_errors=True) as scratch:
            engine = Engine(catalog, Path(scratch), self.megabytes)
            return await in_worker(partial(job, engine), self.seconds, self.megabytes)

    async def _compare(self, catalog: Catalog, query: str, references: list[str]) -> Evidence:
        """Passes a query whose result is that of any reference. Each step has its own limits."""
        try:
            expected = [
                await self._run(catalog, partial(Engine.preview, query=each, rows=3)) for each in references
            ]
        except SqlError as error:
            unread = " ".join(catalog.unread[:_MAX_UNREAD])
            return Evidence(note=f"The reference query failed: {error}. {unread}".strip(), failed=True)
        which = f"The output's query is {_quoted(query)}."
        if not query:
            return Evidence(value=0, findings=[Finding(note="the output has no SQL query")])
        try:
            shown = await self._run(catalog, partial(Engine.preview, query=query, rows=self.rows))
        except SqlError as error:
            fault = Finding(note=f"the output's query failed in {catalog.dialect}: {error}")
            return Evidence(value=0, findings=[fault], note=which)
        faults = []
        for reference, wanted in zip(references, expected, strict=True):
            try:
                fault_text = await self._difference(catalog, query, shown, reference, wanted)
            except SqlError as error:
                return Evidence(note=f"The results could not be compared: {error}.", failed=True)
            if not fault_text:
                same = _evidence(catalog, query, shown, f"{which} It gives the reference's result.")
                return same.model_copy(update={"value": 1})
            first = f", which begins with {brief(str(wanted.rows))}" * bool(wanted.rows)
            faults.append(
                Finding(note=f"the output's query gives {fault_text} the reference's result{first}")
            )
        return _evidence(catalog, query, shown, which).model_copy(update={"value": 0, "findings": faults})

    async def _difference(
        self, catalog: Catalog, query: str, got: Preview, reference: str, wanted: Preview
    ) -> str:
        if got.total != wanted.total:
            return f"{got.total:,} rows, against {wanted.total:,} in"
        if got.total and got.width != wanted.width:
            return f"{got.width} columns, against {wanted.width} in"
        if got.total > MAX_ROWS:
            raise SqlError(f"they have {got.total:,} rows, and the limit is {MAX_ROWS:,}")
        return await self._run(catalog, partial(difference, query=query, reference=reference))


def _quoted(query: str) -> str:
    return f"“{truncate_text(' '.join(query.split()), _QUOTED_CHARACTERS)}”"


def _evidence(catalog: Catalog, query: str, shown: Preview, note: str) -> Evidence:
    used = (table for table in catalog.tables if any(mentions(query, name) for name in table.names))
    notes = [note, *(f"{table.label}: {notes_on(table)}" for table in used if table.stored.notes)]
    notes += [f"Only {len(shown.columns)} of {shown.width:,} columns are shown."] * (
        shown.width > len(shown.columns)
    )
    table = Table(columns=shown.columns, rows=shown.rows, total_rows=shown.total)
    return Evidence(note=" ".join(filter(None, notes)), table=table)
