"""A suite's YAML file, which collects errors with their lines so that all are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amicus.errors import InputError, problem_in
from amicus.yaml_files import read_entries

Place = tuple[str | int, ...]


class SuiteDocument:
    """A parsed suite file, whose content is in `fields`. A place is the keys and indices of a value."""

    def __init__(self, path: Path) -> None:
        self.path = path
        fields, entries = read_entries(path)
        if not isinstance(fields, dict):
            raise InputError(f"{path}, line 1: a suite is a YAML mapping, with 'data' and 'rubric'.")
        self.fields: dict[str, Any] = fields
        self._lines = {entry.place: entry.line for entry in entries}
        self._errors = [
            (line, f"{'.'.join(place)}: appears twice, first on line {first}")
            for place, line, first, _ in entries
            if first
        ]

    def add_error(self, place: Place, problem: object) -> None:
        """Records an error at the line of its place, or else of the nearest enclosing place."""
        names = tuple(map(str, place))
        enclosing = (self._lines.get(names[:depth]) for depth in range(len(names), 0, -1))
        self._errors.append((next(filter(None, enclosing), 1), f"{'.'.join(names)}: {problem}"))

    def add_validation_errors(self, place: Place, error: ValidationError) -> None:
        """Records each problem that pydantic found in the value at `place`."""
        for detail in error.errors():
            is_flat = detail["type"] == "model_type"
            problem = "must be a mapping of names to values" if is_flat else problem_in(detail)
            self.add_error((*place, *detail["loc"]), problem)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Catches a validation error or an `InputError` in the block, and records it at this place."""
        try:
            yield
        except ValidationError as error:
            self.add_validation_errors(place, error)
        except InputError as error:
            self.add_error(place, error)

    def raise_errors(self) -> None:
        """Raises an `InputError` that lists every recorded error, if there are any."""
        if found := sorted(set(self._errors)):
            raise InputError("\n".join(f"{self.path}, line {line}: {problem}" for line, problem in found))
