"""The overview of an item's databases and tables, for the judge's prompt."""

from collections.abc import Callable, Iterable

from amicus.item import Item
from amicus.tools.files.sql.catalog import open_catalog
from amicus.tools.files.sql.schema import Column, NamedTable, sql_name
from amicus.tools.text.sql_queries import mentions

_MAX_CHARACTERS = 8000
_MAX_TABLE_CHARACTERS = 4000
_MAX_LIST_CHARACTERS = 1500


def _joined(parts: Iterable[str], separator: str, limit: int) -> str:
    """Joins as many parts as fit in `limit` characters, and counts the rest."""
    parts, size = list(parts), 0
    for at, part in enumerate(parts):
        size += len(part) + len(separator)
        if size > limit:
            return separator.join([*parts[:at], f"and {len(parts) - at:,} more"])
    return separator.join(parts)


def notes_on(table: NamedTable) -> str:
    """What was left out of a table, or interpreted, when its file was read."""
    return _joined(table.stored.notes, " ", _MAX_LIST_CHARACTERS)


def _heading(table: NamedTable) -> str:
    rows = table.stored.rows
    size = "a view" if rows is None else f"{rows:,} row{'s' * (rows != 1)}"
    return f"{table.label} ({table.file}, {size})"


def _column(column: Column) -> str:
    described = " ".join(filter(None, [sql_name(column.name), column.type, column.keys]))
    return f"  {described}: {', '.join(column.examples)}" if column.examples else f"  {described}"


def _in_full(table: NamedTable) -> str:
    text = "\n".join(filter(None, [_heading(table), *map(_column, table.stored.columns), notes_on(table)]))
    return text if len(text) <= _MAX_TABLE_CHARACTERS else _in_brief(table)


def _in_brief(table: NamedTable) -> str:
    columns = (f"{sql_name(column.name)} {column.keys}".strip() for column in table.stored.columns)
    return f"{_heading(table)}: {_joined(columns, ', ', _MAX_LIST_CHARACTERS)}. {notes_on(table)}".strip()


def _fitted(tables: list[NamedTable], text: str) -> tuple[list[str], list[NamedTable]]:
    """Describes the tables that fit, with first place to those that `text` names, and returns the rest."""
    lines = list(map(_in_full, tables))
    if sum(map(len, lines)) <= _MAX_CHARACTERS:
        return lines, []
    lines, size = [], 0
    named = {table.label for table in tables if mentions(text, table.stored.name or table.names[0])}
    tables = sorted(tables, key=lambda table: table.label not in named)
    for at, table in enumerate(tables):
        describe: Callable[[NamedTable], str] = (
            _in_full if table.label in named and size < _MAX_CHARACTERS / 2 else _in_brief
        )
        lines.append(describe(table))
        size += len(lines[-1])
        if size > _MAX_CHARACTERS:
            return lines[:-1], tables[at:]
    return lines, []


async def describe_tables(item: Item) -> str:
    """Lists the item's tables with their columns, keys, row counts and a few values, within a fixed size."""
    catalog = await open_catalog(item)
    lines, rest = _fitted(catalog.tables, f"{item.input_text}\n{item.output_text}")
    if lines:
        lines.insert(0, f"Tables, in {catalog.dialect}'s dialect of SQL, with each column's sample values:")
    if others := [*(table.label for table in rest), *map(sql_name, catalog.unopened)]:
        lines.append(f"Also: {_joined(others, ', ', _MAX_LIST_CHARACTERS)}.")
    return "\n".join(filter(None, [*lines, _joined(catalog.unread, "\n", _MAX_LIST_CHARACTERS)]))
