"""Parses the criteria that come with an item: texts, objects with points, or a weighted tree.

HealthBench has the second form, and PaperBench the third.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from amicus.criterion import Criterion
from amicus.errors import Unscorable, invalid
from amicus.item import Row
from amicus.messages.model import json_or_text

MAX_CRITERIA = 200

_TEXT_KEYS = ("definition", "criterion", "requirements", "requirement", "text", "description", "question")
_BRANCH_KEYS = ("sub_tasks", "criteria")
_WEIGHT_KEYS = ("points", "weight", "score", "max_score", "max_points")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


def own_criteria(row: Row, path: str) -> list[Criterion]:
    """Returns the criteria at a dotted path of the row. Those without a name are called c1, c2 and so on.

    Raises `Unscorable` if they cannot be used.
    """
    try:
        entries = list(_leaves(_value_at(row.model_extra or {}, path), None))
        if len(entries) > MAX_CRITERIA:
            raise ValueError(f"there are {len(entries):,}, and one item takes at most {MAX_CRITERIA}")
        return [_criterion(entry, number) for number, entry in enumerate(entries, 1)]
    except (ValueError, RecursionError) as error:
        raise Unscorable(f"the criteria in '{path}' cannot be used: {error}") from None


def _value_at(value: object, path: str) -> object:
    """Returns the value at a dotted path. A string is parsed as JSON, a Python list, or one entry a line."""
    if isinstance(value, Mapping) and path in value:
        value = value[path]
    else:
        for key in path.split("."):
            value = json_or_text(value) if isinstance(value, str) else value
            lowered = _in_lower_case(value)
            value = value.get(key, lowered.get(key.lower())) if isinstance(value, Mapping) else None
    if not isinstance(value, str):
        return value
    if isinstance(structure := json_or_text(value), list | dict):
        return structure
    if re.match(r"""\s*(?:\[\s*["'{]|\{\s*["'])""", value):
        # pandas writes a list as its repr. Only an exact repr is accepted, since a missing comma would join
        # two strings.
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            if repr(structure := ast.literal_eval(value.strip())) == value.strip():
                return structure
        raise ValueError("they look like a list, but are not valid JSON")
    return [_BULLET.sub("", line) for line in value.splitlines()]


def _leaves(node: object, share: float | None) -> Iterator[dict[str, Any]]:
    """Yields each criterion. In a tree, a node's `share` of the weight is divided among its children."""
    node = _in_lower_case(node)
    if isinstance(node, list):
        node = list(map(_in_lower_case, node))
        total = sum(map(_weight, node)) if share is not None else 0
        for child in node:
            yield from _leaves(child, None if share is None else share * _weight(child) / (total or 1))
    elif isinstance(node, Mapping) and (branch := next(filter(node.get, _BRANCH_KEYS), None)):
        is_tree = branch == "sub_tasks" and share is None
        yield from _leaves(node[branch], 1 if is_tree else share)
    elif isinstance(node, Mapping):
        yield {**node} | ({} if share is None else {"weight": share})
    elif isinstance(node, str):
        yield from [{"definition": node.strip(), "weight": 1 if share is None else share}] * bool(
            node.strip()
        )
    elif node is not None:
        raise ValueError(f"{node!r} is neither a text nor an object")


def _in_lower_case(node: object) -> Any:
    return {str(key).strip().lower(): v for key, v in node.items()} if isinstance(node, Mapping) else node


def _weight(node: object) -> float:
    return float(node.get("weight", 1) or 0) if isinstance(node, Mapping) else 1


def _criterion(entry: dict[str, Any], number: int) -> Criterion:
    if not (key := next(filter(entry.get, _TEXT_KEYS), None)):
        raise ValueError(f"criterion {number} has no text under any of {', '.join(_TEXT_KEYS)}")
    if entry.get("check"):
        raise ValueError(f"criterion {number} has a check, which only a rubric may have")
    # Other keys, such as tags and ids, describe the dataset and are ignored.
    fields = {name: v for name, v in entry.items() if name in Criterion.model_fields and v is not None}
    numbers = [name for name, value in entry.items() if isinstance(value, int | float)]
    unread = [name for name in numbers if get_close_matches(name, _WEIGHT_KEYS, 1, 0.8)]
    if unread and not fields.keys() & {"points", "weight"}:
        raise ValueError(f"criterion {number} has '{unread[0]}'; call what it is worth 'points' or 'weight'")
    if isinstance(points := fields.get("points"), str):
        fields["points"] = float(points)
    elif points is None and isinstance(weight := fields.get("weight"), int | float) and weight < 0:
        fields["points"] = fields.pop("weight")
    try:
        return Criterion(**{"name": f"c{number}", "scale": "pass/fail", **fields, "definition": entry[key]})
    except ValidationError as error:
        raise ValueError(invalid(f"criterion {number}", error)) from None
