"""Finds rubrics (built in, in a YAML file, or written on the command line) and saves them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar
from uuid import uuid4

import yaml
from pydantic import ValidationError

from amicus.errors import InputError, invalid, too_new, unknown
from amicus.rubric import FORMAT_VERSION, Criterion, Rubric

_FOLDER = Path(__file__).parent / "rubrics"


class _Loader(yaml.SafeLoader):
    """Keeps `yes`, `no`, `on` and `off` as text: in a rubric they are labels."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in rules if first in "tTfF" or not tag.endswith(":bool")]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def built_in_rubrics() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def shipped_fit(name: str) -> Path:
    """Where the embedded judge's weights for a built-in rubric are, if it has any."""
    return _FOLDER / f"{name}.fit.json"


def load_rubric(name: str | Path) -> Rubric:
    """A built-in rubric by its name, or the rubric in a YAML file."""
    path = _FOLDER / f"{name}.yaml" if name in built_in_rubrics() else Path(name)
    if not path.is_file():
        raise unknown("rubric or file", str(name), built_in_rubrics())
    try:
        data = yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, OSError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as YAML: {error}") from error
    if not isinstance(data, dict):
        raise InputError(f"{path}: a rubric is a YAML mapping with a 'criteria' list.")
    if isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
        raise too_new(path, version, FORMAT_VERSION)
    try:
        return Rubric.model_validate({"name": path.stem, **data})
    except ValidationError as error:
        raise invalid(str(path), error) from error


def rubric_yaml(rubric: Rubric) -> str:
    """The rubric as a file holds it, without the fields that are at their defaults."""
    data = {"version": rubric.version, "name": rubric.name}
    data |= rubric.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)


def save_rubric(rubric: Rubric, path: str | Path) -> None:
    """Replaces the file in one step, so that a failure leaves the old one whole."""
    target = Path(path).resolve()
    draft = target.parent / f"{target.name}.{uuid4().hex}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(rubric_yaml(rubric), encoding="utf-8")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def inline_rubric(criteria: Sequence[str | Criterion], scale: str | None = None) -> Rubric:
    """A rubric from criteria written as `name: what it means`."""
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
