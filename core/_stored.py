"""Reads a JSON file that has a format version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from amicus.errors import InputError, invalid, too_new

M = TypeVar("M", bound=BaseModel)


def read_stored(model: type[M], path: Path, what: str) -> M:
    """The newest version that can be read is the default of the model's `version` field."""
    newest = model.model_fields["version"].default
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > newest:
            raise too_new(path, data["version"], newest)
        return model.model_validate(data)
    except ValidationError as error:
        raise invalid(f"{path} is not a valid {what}", error) from error
    except (OSError, json.JSONDecodeError, UnicodeError, LookupError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a {what}: {error}") from error
