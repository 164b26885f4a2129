"""Reads and writes the YAML of rubrics, suites and panels, with PyYAML."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from amicus.errors import InputError
from amicus.field_types import FloatLiteral
from amicus.user_files import read_text
from amicus.yaml_typos import IN_CURLY_QUOTES, find_typo

_TAG = "tag:yaml.org,2002:"
# The only plain scalars that are not strings. YAML 1.1 would also read `no` as False, `010` as 8, `10:30` as
# 630 and `2024-01-02` as a date.
_NOT_TEXT = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9][0-9_]*\.[0-9_]*|\.[0-9]+)([eE][-+][0-9]+)?|[0-9]+[eE][-+][0-9]+|\.inf)|\.nan",
    "merge": "<<",
}
# Expanding aliases may add this many characters to a file. Each value counts as ten more than its length.
_MAX_ALIAS_GROWTH = 1_000_000
_ADVICE = {
    "'\\t'": "it has a tab; use spaces",
    "unhashable": "put a text that begins with {{ in quotes",
    "mapping values are not allowed": "check the indentation, and put a text that holds ': ' in quotes",
    "another document": "--- begins a second document",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012 (PyYAML's own table)


class _Dumper(yaml.SafeDumper):
    """Quotes any string that this reader, or a YAML 1.1 reader, would parse as another type."""


def _construct_float(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = loader.construct_yaml_float(node)
    return number if str(number) == node.value else FloatLiteral.of(number, node.value)


def _represent_str(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar(f"{_TAG}str", text, "'" if IN_CURLY_QUOTES.fullmatch(text) else None)


for _kind, _pattern in _NOT_TEXT.items():
    for _class in _Loader, _Dumper:
        _class.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(f"{_TAG}float", _construct_float)
_Dumper.add_representer(str, _represent_str)


class YamlEntry(NamedTuple):
    """One value in a YAML file, with its line.

    `place` is the keys and indices that lead to it. If its key is a duplicate, `first` is the line of the
    first one.
    """

    place: tuple[str, ...]
    line: int
    first: int | None
    node: yaml.Node


def read_yaml(path: Path) -> Any:
    """Reads a YAML file. A duplicate key is an error, since PyYAML would silently keep the last value."""
    value, entries = read_entries(path)
    for place, line, first, _ in entries:
        if first:
            raise InputError(f"{path}, line {line}: {'.'.join(place)}: appears twice, first on line {first}")
    return value


def read_entries(path: Path) -> tuple[Any, list[YamlEntry]]:
    """Returns a YAML file's content and the position of each value. Raises `InputError` for a typo."""
    text = read_text(path)
    value, entries = parse_yaml(text, path)
    for place, line, _, node in entries:
        if place[-1].startswith("\xa0"):
            raise InputError(f"{path}, line {line}: it is indented with no-break spaces. Use plain ones.")
        if (typo := find_typo(node, place, text)) and not _was_saved(value, text):
            raise InputError(f"{path}, line {line}: {'.'.join(place)}: {typo}")
    return value, entries


def _was_saved(value: object, text: str) -> bool:
    """Whether Amicus wrote the file. Early releases did not quote a string that has curly quotes."""
    saved = yaml.dump(value, sort_keys=False, allow_unicode=True, width=100)
    return text.startswith("version: ") and text == saved


def parse_yaml(text: str, path: Path) -> tuple[Any, list[YamlEntry]]:
    """Returns a YAML text's content and the position of each value. `path` is used in errors."""
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None, []
        _expanded_size(root, {}, _MAX_ALIAS_GROWTH + 20 * len(text))
        # This comes first, because constructing the value merges `<<` keys into the nodes.
        entries = list(_entries(root, (), set()))
        return loader.construct_document(root), entries
    except yaml.MarkedYAMLError as error:
        line, cause = error.problem_mark.line + 1 if error.problem_mark else 1, _cause(error, text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line, cause = text.count("\n", 0, getattr(error, "position", 0)) + 1, str(error).split("\n")[0]
    raise InputError(f"{path}, line {line}: this cannot be read as YAML: {cause}.")


def _expanded_size(node: yaml.Node, sizes: dict[yaml.Node, int | None], most: int) -> int:
    """Returns a node's size with aliases expanded. Raises a YAML error above `most`, or for a cycle."""
    if node not in sizes:
        sizes[node] = None
        if isinstance(node, yaml.ScalarNode):
            sizes[node] = 10 + len(node.value)
        else:
            inner = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            sizes[node] = 10 + sum(_expanded_size(one, sizes, most) for one in inner)
    size = sizes[node]
    if size is None or size > most:
        fault = "an alias stands inside its own anchor" if size is None else "its aliases expand to too much"
        raise yaml.MarkedYAMLError(problem=f"{fault}; write the values out", problem_mark=node.start_mark)
    return size


def as_yaml(value: object) -> str:
    """Returns the value as YAML that reads back unchanged."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def with_comments(text: str, earlier: Path) -> str:
    """Copies the comments of the file `earlier` into YAML from `as_yaml`, each above its field.

    If a comment's field is gone, the comment goes above the nearest parent that remains.
    """
    old, lines = read_text(earlier), text.split("\n")
    was, now = _lines_by_name(old, earlier), _lines_by_name(text, earlier)
    above: dict[int, list[str]] = {}
    for line, comment in _comments(old):
        starts_line = old.split("\n")[line - 1].lstrip().startswith("#")
        here = [place for place, start in was.items() if (start > line if starts_line else start <= line)]
        place = here[0 if starts_line else -1] if here else ()
        while place and place not in now:
            place = place[:-1]
        is_last = starts_line and not here
        is_first = line < min(was.values(), default=0)
        above.setdefault(len(lines) if is_last else 1 if is_first else now.get(place, 1), []).append(comment)
    for line in sorted(above, reverse=True):
        indent = " " * (len(lines[line - 1]) - len(lines[line - 1].lstrip()))
        lines[line - 1 : line - 1] = [indent + comment for comment in above[line]]
    return "\n".join(lines)


def _lines_by_name(text: str, path: Path) -> dict[tuple[str, ...], int]:
    """Returns the line of each value. A list entry is keyed by its `name`, since its index may change."""
    places: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
    lines = {}
    for place, line, _, node in parse_yaml(text, path)[1]:
        fields = node.value if isinstance(node, yaml.MappingNode) and place[-1].isdecimal() else ()
        name = next((str(value.value) for key, value in fields if key.value == "name"), place[-1])
        places[place] = (*places[place[:-1]], name)
        lines[places[place]] = line
    return lines


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Yields each comment with its line. Comments lie between tokens, or after a block's `|` or `>`."""
    for token, following in pairwise(yaml.scan(text)):
        spans = [(token.end_mark.index, following.start_mark.index)]
        if getattr(token, "style", None) in ("|", ">"):
            spans.insert(0, (token.start_mark.index, f"{text}\n".index("\n", token.start_mark.index)))
        for start, end in spans:
            for found in re.compile("#.*").finditer(text, start, end):
                yield text.count("\n", 0, found.start()) + 1, found[0]


def _cause(error: yaml.MarkedYAMLError, text: str) -> str:
    """Describes a YAML error without quoting the line, which may hold an API key."""
    cause = str(error.problem)
    if advice := next((advice for sign, advice in _ADVICE.items() if sign in cause), None):
        cause = advice
    elif error.context and error.context_mark:
        cause += f", {error.context} from line {error.context_mark.line + 1}"
    if found := re.search(r"^[ -]*\xa0|:\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        cause += f". Line {line} has a no-break space, which is no space to YAML"
    return cause


def _entries(node: yaml.Node, place: tuple[str, ...], seen: set[yaml.Node]) -> Iterator[YamlEntry]:
    if node in seen or isinstance(node, yaml.ScalarNode):
        return
    seen.add(node)
    if isinstance(node, yaml.MappingNode):
        named = [(str(key.value), key, value) for key, value in node.value]
    else:
        named = [(str(number), value, value) for number, value in enumerate(node.value)]
    first: dict[str, int] = {}
    for name, start, value in named:
        yield YamlEntry((*place, name), line := start.start_mark.line + 1, first.get(name), value)
        if name != "<<":
            first.setdefault(name, line)
        yield from _entries(value, (*place, name), seen)
