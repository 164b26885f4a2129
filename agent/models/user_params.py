"""The parameters that the user set. Amicus sends them as they are, and stops if one is refused."""

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from amicus.agent.models.faults import Fault

OPENAI_LENGTH_NAMES = frozenset({"max_tokens", "max_completion_tokens"})
LENGTH_NAMES = OPENAI_LENGTH_NAMES | {"max_output_tokens", "num_predict"}
# Amicus computes with these, so they must be numbers.
_COUNTS = LENGTH_NAMES | {"num_ctx"}
# What Amicus can do without. If one of these clashes with a setting of the user's, it gives way.
_DISPENSABLE = ("top_logprobs", "logprobs", "temperature", "unsigned calls", "turns without reasoning")
_SHORTEST_TERM = 8


def to_send(fixed: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters without those that are None, which means that they are not sent."""
    return {name: value for name, value in fixed.items() if value is not None}


def respelled(params: Mapping[str, Any], length: str, known: Container[str], group: str) -> dict[str, Any]:
    """Normalises names: `known` ones to snake case, the reply's limit to `length`, and `group` unnested."""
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


def length_limit(fixed: Mapping[str, Any]) -> int | None:
    """The user's limit on replies, under any of its names."""
    limits = (fixed.get(name) for name in LENGTH_NAMES)
    return max((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def refused_user_param(fault: Fault, fixed: Mapping[str, Any]) -> str | None:
    """The user's parameter that this fault refuses, if it refuses one."""
    sent = to_send(fixed)
    length = min(LENGTH_NAMES & sent.keys(), default=None)
    if fault.too_long:
        return length if fault.limit and (length_limit(sent) or 0) >= fault.limit else None
    if any(name in fault.parameters and name in fault.sent and name not in fixed for name in _DISPENSABLE):
        return None
    named = (name for name, value in sent.items() if any(_is_named(t, fault) for t in _terms(name, value)))
    return next(named, length if "length" in fault.parameters else None)


def _terms(name: str, value: object) -> Iterator[str]:
    """A provider may name only the field of a parameter, such as `budget_tokens`."""
    yield name
    if isinstance(value, Mapping):
        for field, inner in value.items():
            yield from (term for term in _terms(field, inner) if "_" in term or term == "effort")


def _is_named(name: str, fault: Fault) -> bool:
    # Some APIs write `topK` for `top_k`.
    word = "_?".join(map(re.escape, name.split("_")))
    if "_" not in name and len(name) < _SHORTEST_TERM:
        # An ordinary word, such as `stop` or `user`, counts only where it is marked as a name.
        marked = r"(?<!role )(?<!role\": )['\"`]|(?:parameter|argument|field|supplied|support)s?\W{1,3}"
        word = rf"(?:{marked}){word}|(?<!\w){word}(?=:| (?:parameter|must|is not|is unsupported))"
    else:
        word = rf"(?<!\w){word}"
    return bool(re.search(rf"(?:{word})(?!\w)", fault.objection, re.IGNORECASE))
