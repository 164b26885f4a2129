"""Converts the return value of a user's tool to evidence."""

import contextlib
import json
from numbers import Real

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from amicus.evidence import Evidence


def as_evidence(result: object) -> Evidence:
    match result:
        case Evidence():
            return result
        case Real() | None:
            return Evidence(value=None if result is None else float(result))
        case tuple((Real() as value, str(note))) | [float(value), str(note)]:
            return Evidence(value=float(value), note=note)
        case str():
            with contextlib.suppress(ValueError):
                # A value is shown rounded, which would spoil a long number or a code such as 007.
                is_whole = f"{round(float(result), 4):.10g}" == result.strip().removesuffix(".0")
                return Evidence(value=float(result), note="" if is_whole else result)
            return Evidence(note=result)
        case dict():
            return _from_dict(result)
    try:
        return Evidence(note=json.dumps(to_jsonable_python(result), ensure_ascii=False))
    except PydanticSerializationError:
        raise TypeError(
            f"it returned {type(result).__name__}; return a number, (number, note), text, JSON or Evidence"
        ) from None


def _from_dict(result: dict[object, object]) -> Evidence:
    if result.keys() <= Evidence.model_fields.keys():
        with contextlib.suppress(ValidationError):
            return Evidence.model_validate(result)
    numbers = {str(name): float(value) for name, value in result.items() if isinstance(value, Real)}
    note = "; ".join(f"{name}: {value}" for name, value in result.items() if name not in numbers)
    return Evidence(value=numbers.get("value", numbers.get("score")), details=numbers, note=note)
