"""Nested data that was flattened to dotted keys, as the attributes of a span are."""

from collections.abc import Mapping
from typing import Any


def unflatten(flat: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a.0.b": 1}` becomes `{"a": [{"b": 1}]}`. Where `a` is a value too, the value stands."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, dot, rest = key.partition(".")
        if dot and head not in flat:
            groups.setdefault(head, {})[rest] = value
    whole = {key: value for key, value in flat.items() if "." not in key}
    for head, group in groups.items():
        inner = unflatten(group)
        whole[head] = [inner[n] for n in sorted(inner, key=int)] if all(map(str.isdecimal, inner)) else inner
    return whole
