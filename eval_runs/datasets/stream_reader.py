"""Reads items that arrive a few at a time, in a request or on a line, as the rows of a file are read."""

from collections.abc import Iterator, Mapping
from typing import IO

from amicus.errors import InputError
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.files import json_values
from amicus.eval_runs.datasets.loader import validated
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS
from amicus.eval_runs.datasets.traces import with_traces_joined
from amicus.item import Item, digest


class ItemReader:
    """Its methods raise `InputError`, and it can be used again after one."""

    def __init__(self, fields: FieldMapper) -> None:
        self._fields = fields

    def records(self, data: bytes, name: str, line: int = 1) -> tuple[list[object], bool]:
        """The records in some JSON, unchecked, and whether it was one record rather than a list."""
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
        """It has an id only if the record has one."""
        named = self._fields.convert(record, where) if isinstance(record, Mapping) else record
        item = validated(named, Item, where)
        try:
            item.model_dump_json(fallback=str)
        except ValueError as error:
            raise InputError(f"{where}: cannot be stored ({error})") from error
        return item


def lines_of(file: IO[bytes]) -> Iterator[bytes | None]:
    """Each line as soon as it is whole. One that is too long is never held, and comes as None."""
    while line := file.readline(MAX_ROW_CHARACTERS + 1):
        is_long = len(line) > MAX_ROW_CHARACTERS
        while is_long and line and not line.endswith(b"\n"):
            line = file.readline(2**16)
        yield None if is_long else line


def is_sampled(item: Item, rate: float) -> bool:
    """By a hash of its group, so the same items are drawn each time, and a higher rate draws them too."""
    group = item.model_copy(update={"id": item.id or item.fingerprint()}).group_key
    return int(digest("sample", group)[:12], 16) < rate * 16**12
