"""Rebuilds nested data from dotted keys, which is how a span's attributes are stored."""

from collections.abc import Mapping
from typing import Any


def unflatten(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turns `{"a.0.b": 1}` into `{"a": [{"b": 1}]}`. If `a` is itself a key, its value is kept instead."""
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
