"""Looks up dotted paths, such as `outputs.documents.0.text`, in nested records."""

import re
from collections.abc import Mapping

from amicus.eval_runs.datasets.cells import parse_literal

ABSENT = object()


def dotted(path: str) -> str:
    """Rewrites a path's brackets as dots: `choices[0].text` becomes `choices.0.text`."""
    return re.sub(r"\[(-?\d+|\*)\]", r".\1", path)


def look_up(value: object, path: str) -> object:
    """Returns the value at a path, or `ABSENT`. A `*` takes every entry of a list.

    A key may itself contain dots, as in `scores.gpt-3.5.fluency`. A string on the way is parsed as JSON.
    """
    value = parse_literal(value) if isinstance(value, str) else value
    if isinstance(value, list):
        head, _, rest = path.partition(".")
        if head == "*":
            found = [look_up(entry, rest) for entry in value] if rest else value
            return [entry for entry in found if entry is not ABSENT]
        if re.fullmatch(r"-?\d{1,9}", head) and -len(value) <= int(head) < len(value):
            return look_up(value[int(head)], rest) if rest else value[int(head)]
    if not isinstance(value, Mapping):
        return ABSENT
    if path in value:
        return value[path]
    for dot in (match.start() for match in re.finditer(r"\.", path)):
        if path[:dot] in value and (inner := look_up(value[path[:dot]], path[dot + 1 :])) is not ABSENT:
            return inner
    return ABSENT
