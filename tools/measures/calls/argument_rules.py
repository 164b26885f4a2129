"""Which of a tool's arguments are compared with the expected ones, and how."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict

from amicus.tools.text.json_values import JsonPath

Mode = Literal["exact", "partial", "ignored"]

_MODES = "exact, partial or ignored"


class ArgumentRule(BaseModel):
    """Which of a tool's arguments to compare.

    A key is a dotted path, such as `passenger.name`. Within a list it applies to every entry, unless it has
    an index.
    """

    model_config = ConfigDict(frozen=True)

    mode: Mode = "exact"
    only: list[str] = []
    ignore: list[str] = []

    def kept(self, values: dict[JsonPath, Any]) -> dict[JsonPath, Any]:
        """The argument values that this rule compares."""
        if not (self.only or self.ignore):
            return values
        return {
            path: value
            for path, value in values.items()
            if (not self.only or any(is_within(path, key) for key in self.only))
            and not any(is_within(path, key) for key in self.ignore)
        }


def key_names(key: str) -> list[str]:
    """The steps of a dotted key. `rows[0].id` is `rows.0.id`."""
    return re.findall(r"[^.\[\]]+", key)


def is_within(path: JsonPath, key: str) -> bool:
    """Whether the value at `path` is the one that `key` names, or a part of it."""
    names = key_names(key)
    for step in path:
        for piece in key_names(step) if isinstance(step, str) else [str(step)]:
            if names and names[0] in (piece, "*"):
                del names[0]
            elif names and isinstance(step, str):
                return False
    return not names


def _rule(tool: str, written: object) -> dict[str, Any]:
    match written:
        case str():
            written = {"mode": written}
        case list():
            written = {"only": written}
    if not isinstance(written, dict) or not written or written.keys() - ArgumentRule.model_fields.keys():
        raise ValueError(f"for {tool}, give {_MODES}, {{only: [KEYS]}} or {{ignore: [KEYS]}}")
    rule = dict(written)
    if rule.get("mode", "exact") not in get_args(Mode):
        raise ValueError(
            f"for {tool}, the mode is {_MODES}. To pick keys, write {{TOOL: {{only: [KEYS]}}}} or "
            "{TOOL: {ignore: [KEYS]}}"
        )
    for option in rule.keys() - {"mode"}:
        keys = rule[option] = rule[option] if isinstance(rule[option], list) else [rule[option]]
        if not keys or not all(isinstance(key, str) and key_names(key) for key in keys):
            raise ValueError(f"for {tool}, `{option}` must list keys, such as [city, passenger.name]")
        if rule.get("mode") == "ignored":
            raise ValueError(f"for {tool}, `ignored` compares no key, so `{option}` would do nothing")
    for key in rule.get("only", ()):
        if any(is_within(tuple(key_names(key)), other) for other in rule.get("ignore", ())):
            raise ValueError(f"for {tool}, '{key}' is in `only`, and `ignore` leaves it out")
    return rule


def _checked(written: object) -> object:
    if written is None or written in get_args(Mode):
        return written
    if not isinstance(written, dict) or not written:
        raise ValueError(f"give {_MODES}, or a rule for each tool, as in {{search: {{only: [city]}}}}")
    if option := min(written.keys() & ArgumentRule.model_fields.keys(), default=""):
        raise ValueError(f"put `{option}` under a tool's name, or under '*' for all tools")
    return {tool: _rule(tool, rule) for tool, rule in written.items()}


# Rules stay plain data, since a tool's options are stored with a run.
ArgumentRules = Annotated[Mode | dict[str, dict[str, Any]] | None, BeforeValidator(_checked)]


def rule_for(tool: str, arguments: str | Mapping[str, Mapping[str, Any]] | None) -> ArgumentRule:
    """The rule under the tool's own name, else under the longest pattern that fits it, else `exact`."""
    if not isinstance(arguments, Mapping):
        return ArgumentRule(mode=arguments or "exact")
    fitting = [name for name in arguments if name == tool or fnmatchcase(tool, name)]
    best = max(fitting, key=lambda name: (name == tool, len(name), name), default=None)
    return ArgumentRule() if best is None else ArgumentRule(**arguments[best])
