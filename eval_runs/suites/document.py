"""A YAML file that knows its lines, and gathers the mistakes in it so that all are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amicus.errors import InputError, problem_in
from amicus.yaml_files import read_entries

Place = tuple[str | int, ...]


class SuiteDocument:
    """`fields` is what the file holds. A place is the keys and indices that lead to a value."""

    def __init__(self, path: Path) -> None:
        self.path = path
        fields, entries = read_entries(path)
        if not isinstance(fields, dict):
            raise InputError(f"{path}, line 1: a suite is a YAML mapping, with 'data' and 'rubric'.")
        self.fields: dict[str, Any] = fields
        self._lines = {entry.place: entry.line for entry in entries}
        self._mistakes = [
            (line, f"{'.'.join(place)}: appears twice, first on line {first}")
            for place, line, first, _ in entries
            if first
        ]

    def note(self, place: Place, problem: object) -> None:
        """A mistake, at the line of its place or else of the nearest one around it."""
        names = tuple(map(str, place))
        around = (self._lines.get(names[:depth]) for depth in range(len(names), 0, -1))
        self._mistakes.append((next(filter(None, around), 1), f"{'.'.join(names)}: {problem}"))

    def note_all(self, place: Place, error: ValidationError) -> None:
        """What a model found wrong with the value at `place`."""
        for detail in error.errors():
            is_flat = detail["type"] == "model_type"
            problem = "must be a mapping of names to values" if is_flat else problem_in(detail)
            self.note((*place, *detail["loc"]), problem)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Bad input ends the block, and is noted as a mistake at this place."""
        try:
            yield
        except ValidationError as error:
            self.note_all(place, error)
        except InputError as error:
            self.note(place, error)

    def check(self) -> None:
        """Raises `InputError` with every mistake that was noted."""
        if found := sorted(set(self._mistakes)):
            raise InputError("\n".join(f"{self.path}, line {line}: {problem}" for line, problem in found))
