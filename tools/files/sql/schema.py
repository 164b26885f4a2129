"""The descriptions of tables and results that pass to and from the SQL workers."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from amicus.errors import AmicusError

Format = Literal["sqlite", "duckdb", "parquet"]

# The reserved words that are common as names.
_KEYWORDS = (
    "order",
    "group",
    "table",
    "index",
    "from",
    "to",
    "end",
    "case",
    "desc",
    "limit",
    "default",
    "select",
)


class SqlError(AmicusError):
    """A file cannot be read, or a query failed or went over a limit."""


@dataclass(frozen=True)
class Column:
    """A column, with a few of its values as SQL literals, and the `keys` that it is part of, in words."""

    name: str
    type: str
    examples: tuple[str, ...] = ()
    keys: str = ""


@dataclass(frozen=True)
class StoredTable:
    """A table in the file at `path`, which an engine reads as it is.

    `name` is its name in a database, or its sheet's title. A view has no count of `rows`. `notes` say what
    was left out of it or interpreted, and `error` why it cannot be read. `scratch` is a folder that lasts
    as long as the file is open.
    """

    path: Path
    format: Format
    name: str = ""
    schema: str = "main"
    columns: tuple[Column, ...] = ()
    rows: int | None = None
    notes: tuple[str, ...] = ()
    error: str = ""
    scratch: Path = Path()


@dataclass(frozen=True)
class NamedTable:
    """A table of the attached `file`, which the judge knows by its `label`. Queries may use its `names`."""

    file: str
    label: str
    names: tuple[str, ...]
    stored: StoredTable


@dataclass
class Catalog:
    """The tables that an item's queries can use.

    `databases` has the schema name of each database file. `ambiguous` has the qualified names for each bare
    name that several databases use. `unread` has a message for each file that cannot be read, and `unopened`
    the names of the files that are opened only when a query names them.
    """

    tables: list[NamedTable] = field(default_factory=list)
    databases: dict[Path, str] = field(default_factory=dict)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    unopened: list[str] = field(default_factory=list)

    @property
    def dialect(self) -> str:
        """The engine that runs the queries. DuckDB cannot read SQLite's files without an extension."""
        return "SQLite" if any(table.stored.format == "sqlite" for table in self.tables) else "DuckDB"


@dataclass(frozen=True)
class Result:
    """The first `rows` of a query's result, which has `total` rows."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    total: int


def sql_name(name: str) -> str:
    """Writes a name as a query would: in quotes only if it has to be."""
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) and name.lower() not in _KEYWORDS else identifier(name)


def identifier(name: str) -> str:
    """Quotes a name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """Quotes a text for SQL."""
    return "'" + str(text).replace("'", "''") + "'"
