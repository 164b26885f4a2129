"""Opens an item's databases and tables, each once, and gives the tables the names that queries use."""

import asyncio
import re
import shutil
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

from amicus.item import Item
from amicus.process_state import per_process
from amicus.tools.files.file_list import FileEntry, list_files
from amicus.tools.files.kinds import kind_of, suffix_of
from amicus.tools.files.shared_results import SharedResults
from amicus.tools.files.sql.engines import Engine, sqlite_copy
from amicus.tools.files.sql.schema import Catalog, NamedTable, SqlError, StoredTable, sql_name
from amicus.tools.files.sql.sources import open_file
from amicus.tools.files.sql.worker import in_worker, run_job
from amicus.tools.isolation import DaemonExecutor
from amicus.tools.text.sql_queries import mentions
from amicus.tools.timeout import timeout_paused

# Text and sheets have to be converted. Databases and Parquet are read in place, at any size.
_MAX_MEGABYTES = {".csv": 5000, ".tsv": 5000, ".xlsx": 100, ".xlsm": 100}
_OPEN_SECONDS, _OPEN_MEGABYTES = 1200, 4096
# Of more files than this, the others are opened when a query names them.
_MAX_OPENED = 30
_CACHED_FILES = 1024
_RESERVED_SCHEMAS = ("main", "temp", "memory", "system", "information_schema", "pg_catalog")

_copies = SharedResults[Path](_CACHED_FILES, lambda path: 1)


class _OpenedFile:
    """A file's tables, which are being read in a worker, and the folder that holds what was converted."""

    def __init__(self, entry: FileEntry) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="amicus-tables-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)
        self.tables: Future[list[StoredTable] | SqlError] = DaemonExecutor().submit(self._open, entry)

    def _open(self, entry: FileEntry) -> list[StoredTable] | SqlError:
        limit = _MAX_MEGABYTES.get(suffix_of(entry.name))
        if limit and entry.size > limit * 10**6:
            return SqlError(f"it is over the limit of {limit:,} MB. Save it as Parquet or as a database")
        try:
            job = partial(open_file, entry.path, entry.name, self.scratch, _OPEN_MEGABYTES)
            return run_job(job, _OPEN_SECONDS, _OPEN_MEGABYTES) or SqlError("it has no tables")
        except SqlError as error:
            return SqlError(str(error).replace(str(entry.path), entry.name).partition("\n")[0].rstrip("."))


@per_process
def _cache() -> tuple[threading.Lock, Callable[[FileEntry], _OpenedFile]]:
    return threading.Lock(), lru_cache(_CACHED_FILES)(_OpenedFile)


def table_files(item: Item) -> list[FileEntry]:
    """The item's databases, and then its tables."""
    entries = list_files(item.attached)
    return [entry for kind in ("database", "table") for entry in entries if kind_of(entry.name) == kind]


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_") or name


def _stems(entries: Sequence[FileEntry]) -> list[str]:
    """Names each file by its stem. Files that share one get their folders or suffixes added."""
    paths = [PurePosixPath(entry.name) for entry in entries]
    names = [path.stem for path in paths]
    kinds = [kind_of(entry.name) for entry in entries]
    longer: list[Callable[[PurePosixPath], str]] = [
        lambda path: _plain(f"{path.parent.name}_{path.stem}"),
        lambda path: _plain(path.name),
        lambda path: _plain(str(path)),
        str,
    ]
    for rename in longer:
        keys = list(zip(kinds, map(str.casefold, names), strict=True))
        options = [(kind, rename(path).casefold()) for kind, path in zip(kinds, paths, strict=True)]
        counts, new_counts = Counter(keys), Counter(options)
        names = [
            rename(path) if counts[key] > 1 and new_counts[option] == 1 and not counts[option] else name
            for name, path, key, option in zip(names, paths, keys, options, strict=True)
        ]
    return names


async def open_catalog(item: Item, queries: str = "") -> Catalog:
    """Returns the item's tables. Of many files, it opens the first and those that the `queries` name."""
    entries, catalog = await asyncio.to_thread(table_files, item), Catalog()
    lock, opened = _cache()
    files = []
    for at, (entry, stem) in enumerate(zip(entries, _stems(entries), strict=True)):
        is_named = mentions(queries, stem) or mentions(queries, _plain(stem))
        if at < _MAX_OPENED or is_named or f"{_plain(stem)}_".casefold() in queries.casefold():
            with lock:
                files.append((entry.name, stem, opened(entry)))
        else:
            catalog.unopened.append(stem)
    found = []
    for name, stem, file in files:
        with timeout_paused():
            tables = await asyncio.wrap_future(file.tables)
        if isinstance(tables, SqlError):
            catalog.unread.append(f"{name} could not be read: {tables}.")
            continue
        catalog.unread += [
            f"{table.name} in {name} could not be read: {table.error}." for table in tables if table.error
        ]
        found.append((name, stem, tables))
    _add_databases(catalog, [each for each in found if each[2][0].format != "parquet"])
    _add_tables(catalog, [each for each in found if each[2][0].format == "parquet"])
    return catalog


async def copy_named_tables(catalog: Catalog, queries: str) -> None:
    """In SQLite's dialect, copies the other tables that the queries name. Raises `SqlError` if that fails."""
    for table in catalog.tables if catalog.dialect == "SQLite" else ():
        if table.stored.format != "sqlite" and any(mentions(queries, name) for name in table.names):
            with timeout_paused():
                await _copies.get(sqlite_copy(table.stored), partial(_copy, catalog, table.stored))


async def _copy(catalog: Catalog, table: StoredTable) -> Path:
    with tempfile.TemporaryDirectory(dir=table.scratch, ignore_cleanup_errors=True) as scratch:
        job = partial(Engine(catalog, Path(scratch), _OPEN_MEGABYTES).copy_to_sqlite, table)
        return await in_worker(job, _OPEN_SECONDS, _OPEN_MEGABYTES, is_query=False)


def _free(name: str, taken: set[str]) -> str:
    """Returns the name, made longer if it is taken, and takes it."""
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name


def _add_databases(catalog: Catalog, files: list[tuple[str, str, list[StoredTable]]]) -> None:
    every = [table for _, _, tables in files for table in tables]
    counts = Counter(table.name.casefold() for table in every)
    schemas = {*_RESERVED_SCHEMAS, *(table.schema.casefold() for table in every)}
    for file, stem, tables in files:
        database = catalog.databases.setdefault(tables[0].path, _free(_plain(stem), schemas))
        for table in tables:
            if table.error:
                continue
            parts = [database] * (len(files) > 1) + [table.schema] * (table.schema != "main") + [table.name]
            if table.format != "sqlite" and any(other.format == "sqlite" for other in every):
                # It is copied to SQLite, where it has no database of its own.
                name = table.name if counts[table.name.casefold()] == 1 else "_".join(parts)
                catalog.tables.append(NamedTable(file, sql_name(name), (name,), table))
                continue
            label = ".".join(map(sql_name, parts))
            is_plain = counts[table.name.casefold()] == 1 or len(parts) == 1
            catalog.tables.append(NamedTable(file, label, (table.name,) * is_plain, table))
            if not is_plain and len(files) > 1:
                catalog.ambiguous.setdefault(table.name.casefold(), []).append(label)


def _add_tables(catalog: Catalog, files: list[tuple[str, str, list[StoredTable]]]) -> None:
    """Adds each file by its stem, and each of several sheets by the stem and its title.

    The file's name is an alias, for queries that say `FROM 'sales.csv'`.
    """
    taken = {table.stored.name.casefold() for table in catalog.tables}
    named = []
    for file, stem, tables in sorted(files, key=lambda each: len(each[2]) > 1):
        for table in tables:
            name = _plain(f"{stem}_{table.name}") if len(tables) > 1 else stem
            if name.casefold() in taken:
                name += f"_{PurePosixPath(file).suffix[1:]}"
            of_file = (stem, PurePosixPath(file).name) if table is tables[0] else ()
            others = {_plain(name), table.name, *of_file} - {"", name}
            named.append((file, _free(name, taken), others, table))
    counts = Counter(other.casefold() for _, _, others, _ in named for other in others)
    for file, name, others, table in named:
        aliases = [
            other for other in others if counts[other.casefold()] == 1 and other.casefold() not in taken
        ]
        if not table.error:
            catalog.tables.append(NamedTable(file, sql_name(name), (name, *sorted(aliases)), table))
