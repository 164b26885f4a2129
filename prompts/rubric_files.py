"""Loads and saves rubrics: built-in ones, YAML files, and criteria written on the command line."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amicus.criterion import Criterion
from amicus.errors import InputError, invalid, unknown
from amicus.file_writer import FileKind
from amicus.item import digest
from amicus.rubric import Rubric
from amicus.user_files import from_stored, read_text
from amicus.yaml_files import as_yaml, parse_yaml, read_yaml

_FOLDER = Path(__file__).parent / "rubrics"

# Outputs can be compared, and talked about, without a rubric.
GENERAL = Rubric(
    name="general",
    criteria=[
        Criterion(
            name="quality",
            definition="The output does exactly what the input asks, and is correct, clear and useful.",
            tools=["python", "arithmetic"],
        )
    ],
)


def built_in_rubrics() -> list[str]:
    """Returns the names of the built-in rubrics."""
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def shipped_fit(name: str) -> Path:
    """Returns the path at which a built-in rubric's weights are, if it has any."""
    return _FOLDER / f"{name}.fit.json"


def load_rubric(name: str | Path | Mapping[str, Any]) -> Rubric:
    """Loads a built-in rubric by its name, or the rubric in a YAML file or a mapping."""
    if isinstance(name, Mapping):
        try:
            return Rubric.model_validate(dict(name))
        except ValidationError as error:
            raise invalid("The rubric", error) from error
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"A rubric is a name, a YAML file, a dict or a Rubric, not a {type(name).__name__}.")
    path = _FOLDER / f"{name}.yaml" if name in built_in_rubrics() else Path(name)
    if not path.is_file():
        raise unknown("rubric or file", str(name), built_in_rubrics())
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: a rubric is a YAML mapping with a 'criteria' list.")
    return from_stored(Rubric, {"name": path.stem, **data}, path)


def rubric_yaml(rubric: Rubric) -> str:
    """Returns the rubric as YAML, without the fields that are at their defaults."""
    data: dict[str, Any] = {"version": rubric.version, "name": rubric.name}
    data |= rubric.model_dump(mode="json", exclude_defaults=True)
    for written, criterion in zip(data.get("criteria", ()), rubric.criteria, strict=True):
        # A check or points change the defaults of these fields, so they are always written.
        if criterion.check or criterion.points is not None:
            written |= criterion.model_dump(mode="json", include={"scale", "weight"})
    return as_yaml(data)


def _is_rubric(path: Path) -> bool:
    """Whether a file may be overwritten as a rubric. An invalid rubric counts, and so does an empty file."""
    found, _ = parse_yaml(read_text(path), path)
    if isinstance(found, dict):
        return (
            bool({"criteria", "criteria_from"} & found.keys()) and found.keys() <= Rubric.model_fields.keys()
        )
    return not isinstance(found, list) and path.suffix in (".yaml", ".yml")


RUBRIC_FILE = FileKind("a rubric", _is_rubric)


def save_rubric(rubric: Rubric, path: str | Path) -> None:
    """Writes the rubric as YAML. It overwrites only another rubric."""
    RUBRIC_FILE.write(Path(path), rubric_yaml(rubric))


def inline_rubric(criteria: Sequence[str | Criterion], scale: str | None = None) -> Rubric:
    """Builds a rubric from criteria written as `name: what it means`."""
    entries: list[object] = []
    for criterion in criteria:
        if isinstance(criterion, Criterion):
            entries.append(criterion)
            continue
        parts = [part.strip() for part in re.split("[:：]", criterion, maxsplit=1)]
        if len(parts) < 2 or not all(parts):
            raise InputError(f"Write the criterion '{criterion}' as 'name: what it means'.")
        entries.append({"name": parts[0], "definition": parts[1], "scale": scale or "1-5"})
    try:
        return Rubric.model_validate({"criteria": entries})
    except ValidationError as error:
        raise invalid("The criteria", error) from error


def rubric_digest(rubric: Rubric) -> str:
    """Returns a hash of the rubric's task and criteria, which ignores its name and default values."""
    hashed: dict[str, Any] = {"task": True, "criteria": {"__all__": set(Criterion.model_fields) - {"needs"}}}
    return digest(rubric.model_dump(mode="json", include=hashed, exclude_defaults=True))


def is_earlier(digest: str, name: str) -> bool:
    """Whether this is the digest of a built-in rubric as an earlier release worded it."""
    return digest in json.loads(read_text(_FOLDER / "earlier.json")).get(name, ())
