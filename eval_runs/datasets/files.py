"""Reads records from a file or standard input: JSON, JSON Lines, CSV, xlsx, Parquet or an Inspect log."""

import gzip
import itertools
import json
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.datasets.inspect_logs import archived_samples, is_archive, sample_record
from amicus.eval_runs.datasets.spans import spans_in
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS, Recognise, text_table, workbook
from amicus.text_encoding import UNICODE, open_text
from amicus.user_files import DuplicateKey, dict_of_unique_keys, json_fault

# The keys under which a JSON document may hold its rows.
_WRAPPERS = (
    "data",
    "items",
    "rows",
    "records",
    "examples",
    "samples",
    "results",
    "runs",
    "traces",
    "spans",
    "test_cases",
    "testCases",
)
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=dict_of_unique_keys)
_NOT_SPACE = re.compile(r"\S")


def _peek(file: IO[bytes], size: int) -> bytes:
    """Returns the first bytes of a file, and rewinds it."""
    start = file.read(size)
    file.seek(0)
    return start


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens a path, or standard input for `-`, as a seekable file. Gzip is decompressed."""
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        if str(path) == "-" or not file.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            file = copy
        if _peek(file, 2) == b"\x1f\x8b":
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
        yield file


def file_records(path: Path, recognise: Recognise) -> Generator[tuple[str, object]]:
    """Yields each record of a file with its location. The format is recognised from the content."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with _open_bytes(path) as file:
            magic = _peek(file, 4)
            if magic == b"PK\x03\x04":
                yield from (
                    archived_samples(file, name) if is_archive(file) else workbook(file, name, recognise)
                )
            elif magic == b"PAR1":
                yield from _parquet(file, name)
            elif magic == b"\xd0\xcf\x11\xe0":
                raise InputError(f"{name} is an old or encrypted Excel file. Save it as xlsx or CSV.")
            else:
                text = open_text(file, name, (*UNICODE, "cp1252"))
                if text.encoding == "cp1252":
                    log.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
                is_json = (
                    re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', text.read(4096)) or ".json" in path.name.lower()
                )
                text.seek(0)
                yield from _json(text, name, recognise) if is_json else text_table(text, name, recognise)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _parquet(file: IO[bytes], name: str) -> Iterator[tuple[str, object]]:
    import pyarrow.parquet

    batches = pyarrow.parquet.ParquetFile(file).iter_batches(256)
    rows = itertools.chain.from_iterable(batch.to_pylist(maps_as_pydicts="strict") for batch in batches)
    return ((f"{name}, row {number}", row) for number, row in enumerate(rows, 1))


def _json(file: IO[str], name: str, recognise: Recognise) -> Iterator[tuple[str, object]]:
    """Yields the records of a JSON file. JSON Lines are streamed, and other JSON is read whole."""
    read = iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), "")
    lines = ((number, line) for number, line in enumerate(read, 1) if line.strip())
    first = next(lines, None)
    if first and re.match(r"\s*\{.*\}\s*$", first[1]):
        for number, line in itertools.chain([first], lines):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{name}, line {number}: a row may have {MAX_ROW_CHARACTERS:,} characters.")
            yield from _documents(line.lstrip("\ufeff"), name, number, recognise)
    elif first:
        file.seek(0)
        yield from _documents(file.read(), name, 1, recognise)


def _documents(text: str, name: str, line: int, recognise: Recognise) -> Iterator[tuple[str, object]]:
    for start_line, value in json_values(text, name, line, recognise):
        if isinstance(value, list):
            yield from ((f"{name}, row {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{name}, line {start_line}", value


def json_values(text: str, name: str, line: int, recognise: Recognise) -> Iterator[tuple[int, object]]:
    """Yields each JSON document in a text, as a row or a list of rows, with the line on which it starts.

    `line` is the number of the text's first line.
    """
    end = 0
    while found := _NOT_SPACE.search(text, end):
        start_line = line + text.count("\n", end, found.start())
        try:
            value, end = _DECODER.raw_decode(text, found.start())
        except DuplicateKey as error:
            where = start_line + text.count(
                "\n", found.start(), _duplicate_position(text, found.start(), str(error))
            )
            raise InputError(
                f"{name}, line {where}: the key '{error}' appears twice in one object. Remove or rename one."
            ) from None
        except (ValueError, RecursionError) as error:
            at = min(getattr(error, "pos", found.start()), len(text.rstrip()))
            where = start_line + text.count("\n", found.start(), at)
            raise InputError(f"{name}, line {where}: not valid JSON ({json_fault(error)}).") from None
        line = start_line + text.count("\n", found.start(), end)
        place = f"{name}, line {start_line}"
        yield start_line, _unwrapped(value, place, recognise) if isinstance(value, dict) else value


def _duplicate_position(text: str, start: int, key: str) -> int:
    """Returns the position at which an object first repeats this key, which the decoder does not report."""
    has_key: list[bool] = []
    for token in re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]').finditer(text, start):
        if token[0] == "{":
            has_key.append(False)
        elif token[0] == "}":
            has_key.pop()
        elif token[2] and json.loads(token[1], strict=False) == key:
            if has_key[-1]:
                return token.start()
            has_key[-1] = True
    return start


def _unwrapped(document: dict[str, Any], where: str, recognise: Recognise) -> object:
    """Returns the rows that a document wraps, as in `{"data": [...]}`, or the document if it is a row."""
    if "resourceSpans" in document:
        return list(spans_in(document))
    match document:
        case {"eval": {"task": _}, "samples": list(samples)} if all(isinstance(s, dict) for s in samples):
            return [sample_record(sample, document) for sample in samples]
    if document.keys() & {"output", "messages"} or recognise([key for key in document if key != "id"]) > 1:
        return document
    lists = {key: rows for key in _WRAPPERS if isinstance(rows := document.get(key), list) and rows}
    lists = {key: rows for key, rows in lists.items() if isinstance(rows[0], dict)}
    item_lists = [key for key, rows in lists.items() if recognise([name for name in rows[0] if name != "id"])]
    if len(item_lists) > 1:
        raise InputError(
            f"{where}: the items could be in {' or '.join(map(repr, item_lists))}. Keep one of these lists."
        )
    return next((lists[key] for key in item_lists or lists), document)
