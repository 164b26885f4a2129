"""Tells from a file's name whether it is a database, a table or a document."""

from pathlib import Path, PurePosixPath
from typing import Literal

Kind = Literal["database", "table", "document", "other"]

_SUFFIXES: dict[Kind, str] = {
    "database": "db db3 s3db sqlite sqlite3 duckdb ddb",
    "table": "csv tsv parquet xlsx xlsm",
    "other": "png jpg jpeg gif webp bmp ico tif tiff heic mp3 wav flac ogg mp4 mov avi mkv webm "
    "ttf otf woff woff2 zip gz tgz bz2 xz zst 7z rar tar jar whl exe dll so dylib o a class pyc wasm bin "
    "pkl pickle npy npz pt pth onnx safetensors h5 feather arrow doc xls ppt pptx odt ods "
    "wal db-wal db-shm sqlite-wal sqlite-shm sqlite3-wal sqlite3-shm",
}
_KIND_OF = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# Where SQLite and DuckDB keep the changes that are not yet in the database's own file.
LOG_SUFFIXES = ("-wal", ".wal")


def suffix_of(name: str) -> str:
    """A file name's suffix, in lower case."""
    return PurePosixPath(name).suffix.lower()


def kind_of(name: str) -> Kind:
    """What a file is, by its suffix. Text and code have too many to list, so an unknown one is a document."""
    return _KIND_OF.get(suffix_of(name), "document")


def change_logs(path: Path) -> list[Path]:
    """The write-ahead logs beside a database, which hold its latest changes."""
    logs = (path.with_name(path.name + suffix) for suffix in LOG_SUFFIXES)
    return [log for log in logs if log.is_file() and not log.is_symlink() and log.stat().st_size]
