"""Reads the samples of an Inspect log, from a `.eval` archive or from JSON."""

import json
import re
import struct
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

from amicus.errors import InputError
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS
from amicus.item import Item

# A log that is still being written has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_ZSTANDARD = 93
# A sample's events repeat its messages, so its file is many times the size of its row.
_MAX_SAMPLE_BYTES = 25 * MAX_ROW_CHARACTERS
_TRANSCRIPT = ("events", "events_data", "timelines", "attachments", "error_retries")


def is_archive(file: IO[bytes]) -> bool:
    """Whether a zip file is a log of Inspect's, and not a workbook."""
    with zipfile.ZipFile(file) as archive:
        return bool(set(_HEADERS) & set(archive.namelist()))


def archived_samples(file: IO[bytes], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each sample as a record, with its location. Only one is in memory at a time."""
    with zipfile.ZipFile(file) as archive:
        # A sample that was run again is in the archive twice, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        header = _read_member(
            archive, file, next(members[path] for path in _HEADERS if path in members), name
        )
        paths = [path for path in members if path.startswith("samples/") and path.endswith(".json")]
        for path in sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path)):
            yield f"{name}, {path}", sample_record(_read_member(archive, file, members[path], name), header)


def sample_record(sample: dict[str, Any], log: Mapping[str, Any]) -> dict[str, Any]:
    """Converts a sample to a record with messages. If the log has several epochs, the id names the epoch."""
    attachments = sample.get("attachments") or {}
    record = {key: _resolved(value, attachments) for key, value in sample.items() if key not in _TRANSCRIPT}
    if (((log.get("eval") or {}).get("config") or {}).get("epochs") or 1) > 1:
        record["id"] = f"{record.get('id')}_epoch_{record.get('epoch')}"
    if error := record.pop("error", None):
        cause = error.get("message") if isinstance(error, dict) else error
        return record | {"messages": None, "output": "", "target_error": str(cause)}
    if messages := record.get("messages"):
        # An agent may submit its answer through a tool, and then no message says it.
        answer = (record.get("output") or {}).get("completion")
        is_missing = answer and answer.strip() != Item(output=messages).output_text.strip()
        record["messages"] = [*messages, {"role": "assistant", "content": answer}] if is_missing else messages
        record |= {"input": None, "output": None}
    return record


def _resolved(value: Any, attachments: Mapping[str, str]) -> Any:
    """Replaces `attachment://` references with the images and long texts that Inspect stores separately."""
    match value:
        case dict():
            return {key: _resolved(inner, attachments) for key, inner in value.items()}
        case list():
            return [_resolved(inner, attachments) for inner in value]
        case str() if value.startswith("attachment://"):
            return attachments.get(value.removeprefix("attachment://"), value)
    return value


def _read_member(
    archive: zipfile.ZipFile, file: IO[bytes], member: zipfile.ZipInfo, name: str
) -> dict[str, Any]:
    import zstandard

    if member.file_size > _MAX_SAMPLE_BYTES:
        raise InputError(f"{name}, {member.filename}: a sample may have {_MAX_SAMPLE_BYTES:,} bytes.")
    try:
        if member.compress_type == _ZSTANDARD:
            # `zipfile` reads this method only from Python 3.14 on. The data follows the member's own header.
            file.seek(member.header_offset)
            file.seek(sum(struct.unpack("<26xHH", file.read(30))), 1)
            packed = file.read(member.compress_size)
            stream = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            value = json.loads(stream.read(member.file_size))
        else:
            value = json.loads(archive.read(member))
    except (ValueError, RecursionError, NotImplementedError, struct.error, zstandard.ZstdError) as error:
        raise InputError(f"{name}, {member.filename} cannot be read: {error}") from error
    if not isinstance(value, dict):
        raise InputError(f"{name}, {member.filename} cannot be read: it holds no JSON object.")
    return value
