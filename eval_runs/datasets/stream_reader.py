"""Reads items that arrive in HTTP requests or line by line, with the same field mapping as a file."""

from collections.abc import Iterator, Mapping
from typing import IO

from amicus.errors import InputError
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.files import json_values
from amicus.eval_runs.datasets.loader import validated
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS
from amicus.eval_runs.datasets.traces import with_traces_joined
from amicus.item import Item, digest
from amicus.item_files import Origin


class ItemReader:
    """Parses JSON into items. Its methods raise `InputError`, after which it can still be used.

    Without an `origin`, the items are requests, which can name files only in the attacher's root.
    """

    def __init__(
        self, fields: FieldMapper, attacher: Attacher | None = None, origin: Origin | None = None
    ) -> None:
        self._fields, self._attacher, self._origin = fields, attacher or Attacher(), origin or Origin()

    def records(self, data: bytes, name: str, line: int = 1) -> tuple[list[object], bool]:
        """Returns the unvalidated records in some JSON, and whether it was one record and not a list."""
        self._attacher = self._attacher.fresh()
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            at = line + data.count(b"\n", 0, error.start)
            raise InputError(f"{name}, line {at}: this is not UTF-8.") from None
        values = [value for _, value in json_values(text, name, line, self._fields.recognise)]
        if not values:
            raise InputError(f"{name} is empty.")
        records = [record for value in values for record in (value if isinstance(value, list) else [value])]
        records = [record for _, record in with_traces_joined((name, record) for record in records)]
        return records, len(records) == len(values) == 1 and not isinstance(values[0], list)

    def item(self, record: object, where: str) -> Item:
        """Validates a record as an item, which has an id only if the record has one."""
        named = self._fields.convert(record, where) if isinstance(record, Mapping) else record
        item = validated(named, Item, where)
        try:
            item.model_dump_json(fallback=str)
        except ValueError as error:
            raise InputError(f"{where}: cannot be stored ({error})") from error
        return self._attacher.attach(item.with_origin(self._origin), where)


def lines_of(file: IO[bytes]) -> Iterator[bytes | None]:
    """Yields each line as soon as it is complete. A line that is too long is discarded, and yields None."""
    while line := file.readline(MAX_ROW_CHARACTERS + 1):
        is_long = len(line) > MAX_ROW_CHARACTERS
        while is_long and line and not line.endswith(b"\n"):
            line = file.readline(2**16)
        yield None if is_long else line


def is_sampled(item: Item, rate: float) -> bool:
    """Whether an item is in the sample at this rate.

    A hash of its `group`, or else of its id or its texts, decides. So the same items are drawn each time, and
    a higher rate includes them.
    """
    key = item.group or item.id or item.fingerprint()
    return int(digest("sample", key)[:12], 16) < rate * 16**12
