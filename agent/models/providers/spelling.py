"""A provider's docs and SDKs write one parameter in several ways. The backends know it by one."""

from collections.abc import Container, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from amicus.agent.models.user_params import LENGTH_NAMES

# Amicus reckons with these itself.
_COUNTS = LENGTH_NAMES | {"num_ctx"}


def respelled(params: Mapping[str, Any], length: str, known: Container[str], group: str) -> dict[str, Any]:
    """With `known` names in snake case, the reply's limit as `length`, and the fields of `group` on top."""
    spelled: dict[str, Any] = {}
    for name, value in params.items():
        snake = to_snake(name)
        if snake == group:
            spelled |= respelled(fields_of(name, value), length, known, group)
        elif snake in _COUNTS and not isinstance(value, int | None):
            raise ValueError(f"your parameter '{name}' must be a whole number, such as 8192.")
        else:
            spelled[length if snake in LENGTH_NAMES else snake if snake in known else name] = value
    return spelled


def fields_of(name: str, value: object) -> dict[str, Any]:
    """The value of a parameter that holds others."""
    if not isinstance(value, Mapping):
        raise ValueError(f"your parameter '{name}' takes fields, as in {name}.NAME=VALUE.")
    return dict(value)
