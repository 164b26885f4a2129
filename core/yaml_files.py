"""YAML as people type it: one reading for rubrics, suites and panels."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from amicus.errors import InputError
from amicus.field_types import FloatLiteral
from amicus.user_files import read_text

_TAG = "tag:yaml.org,2002:"
_CURLY = re.compile("[“„‘][^“”]*[”“’]?")
_COLON = re.compile(r"\s*:")
# YAML 1.1 would also make False of `no`, 8 of `010`, 630 of `10:30`, and a date of `2024-01-02`.
_NOT_TEXT = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9][0-9_]*\.[0-9_]*|\.[0-9]+)([eE][-+][0-9]+)?|[0-9]+[eE][-+][0-9]+|\.inf)|\.nan",
    "merge": "<<",
}
# Fields that go to another program, so nothing here knows which of their values are switches.
_SENT_AS_READ = {"params", "body"}
# Fields that a model reads, to which curly quotes do no harm.
_PROSE = {"definition", "task", "levels", "examples", "steps", "prompt", "plan", "data"}
# Fields that hold a name, a path or a choice, so that what follows the value can only be a comment.
_NAMES = {
    *("name", "judge", "model", "members", "panel", "base_url", "url", "api_key_env", "mode"),
    *("rubric", "data", "python", "tool", "tools", "check", "scale", "signal", "needs", "by"),
    *("better", "each", "method", "optional", "required", "people"),
}
# Fields whose numbers are texts to look for.
_SOUGHT = {"equals", "contains", "contains_any", "contains_none"}
# With its aliases written out, a file may grow by this many characters, counting each value as ten more.
_MOST_GROWTH = 1_000_000
_ADVICE = {
    "'\\t'": "it has a tab; use spaces",
    "unhashable": "put a text that begins with {{ in quotes",
    "mapping values are not allowed": "check the indentation, and put a text that holds ': ' in quotes",
    "another document": "--- begins a second document",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012 (PyYAML's own table)


class _Dumper(yaml.SafeDumper):
    """Quotes a text that this reader, or one of YAML 1.1, would take for something else."""


def _float(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = loader.construct_yaml_float(node)
    return number if str(number) == node.value else FloatLiteral.of(number, node.value)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar(f"{_TAG}str", text, "'" if _CURLY.fullmatch(text) else None)


for _kind, _pattern in _NOT_TEXT.items():
    for _class in _Loader, _Dumper:
        _class.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(f"{_TAG}float", _float)
_Dumper.add_representer(str, _text)


class YamlEntry(NamedTuple):
    """`place` is the keys and indices that lead to a value. A key that repeats has its `first` line."""

    place: tuple[str, ...]
    line: int
    first: int | None
    node: yaml.Node


def read_yaml(path: Path) -> Any:
    """A key that appears twice is an error, since YAML would keep the last one in silence."""
    value, entries = read_entries(path)
    for place, line, first, _ in entries:
        if first:
            raise InputError(f"{path}, line {line}: {'.'.join(place)}: appears twice, first on line {first}")
    return value


def read_entries(path: Path) -> tuple[Any, list[YamlEntry]]:
    """What the file holds, and where each value in it stands."""
    text = read_text(path)
    value, entries = parse_yaml(text, path)
    for place, line, _, node in entries:
        if place[-1].startswith("\xa0"):
            raise InputError(f"{path}, line {line}: it is indented with no-break spaces. Use plain ones.")
        if (slip := _slip(node, place, text)) and not _was_saved(value, text):
            raise InputError(f"{path}, line {line}: {'.'.join(place)}: {slip}")
    return value, entries


def _was_saved(value: object, text: str) -> bool:
    """Whether Amicus wrote the file. Early releases put no straight quotes around curly ones."""
    saved = yaml.dump(value, sort_keys=False, allow_unicode=True, width=100)
    return text.startswith("version: ") and text == saved


def _slip(node: yaml.Node, place: tuple[str, ...], text: str) -> str | None:
    """Why a value without quotes would be misread. The message leaves the value out: it may be a key."""
    field = next((key for key in reversed(place) if not key.isdecimal()), "")
    is_sent = bool(_SENT_AS_READ.intersection(place))
    if isinstance(node, yaml.CollectionNode):
        if node.flow_style and _is_cut_at_a_comma(node, "" if is_sent else field, text):
            return (
                "inside brackets, a comma ends a text. Put the text in quotes, or write a comma and a space "
                "between entries."
            )
    elif _is_bare(node):
        if _is_cut_at_a_hash(node, "" if is_sent else field, text):
            return (
                "' #' starts a comment, so the rest of the line is lost. Put the text in quotes, or write a "
                "comment with two spaces before its # and one after."
            )
        if _CURLY.fullmatch(node.value) and not _PROSE.intersection(place):
            return "curly quotes would stay part of the text. Use straight ones around it."
        if node.value.lower() in ("yes", "no", "on", "off") and is_sent:
            return f"'{node.value}' could be a switch or a text. Write true or false, or put it in quotes."
    return None


def _is_bare(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _is_number(node: yaml.Node) -> bool:
    return node.tag in (f"{_TAG}int", f"{_TAG}float")


def _is_cut_at_a_hash(node: yaml.Node, field: str, text: str) -> bool:
    """Whether what YAML takes for a comment reads as more of the text, as in `order #12` and `the # of`."""
    found = re.compile(r"([ \t]+)#+([ \t]*)(.*)").match(text, node.end_mark.index)
    is_text = node.tag in (f"{_TAG}str", f"{_TAG}null") or field in _SOUGHT
    if not (found and is_text):
        return False
    before, after, rest = found.groups()
    if not after and rest[:1].isdigit():
        return True
    if field in _NAMES or len(before) > 1:
        return False
    if not after:
        return True
    means_number = re.match(r"\d|of\b", rest) and node.value[-1:].isalpha()
    return bool(means_number or re.search(r"\b(an?|the|with)$", node.value))


def _is_cut_at_a_comma(node: yaml.CollectionNode, field: str, text: str) -> bool:
    """Whether entries read as parts of one text, as in `[1,000 euros]` and `{definition: short, clear}`."""
    if isinstance(node, yaml.MappingNode):
        # What follows such a comma becomes a key with no colon.
        return any(
            _is_bare(earlier) and earlier.value and not _COLON.match(text, key.end_mark.index)
            for (_, earlier), (key, _) in pairwise(node.value)
        )
    pairs = [pair for pair in pairwise(node.value) if all(map(_is_bare, pair))]
    tight = [(left, right) for left, right in pairs if right.start_mark.index == left.end_mark.index + 1]
    for left, right in tight if field not in _NAMES else ():
        in_a_number = left.value[-1:].isdigit() and right.value[:1].isdigit()
        if in_a_number and not (_is_number(left) and _is_number(right)):
            return True
        # Where other commas have a space after them, one without is probably part of the text.
        if field in _SOUGHT and (
            len(tight) < len(pairs) or (in_a_number and re.match(r"\d{3}\b", right.value))
        ):
            return True
    return False


def parse_yaml(text: str, path: Path) -> tuple[Any, list[YamlEntry]]:
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None, []
        _expanded_size(root, {}, _MOST_GROWTH + 20 * len(text))
        # First, since building the value merges `<<` into the nodes.
        entries = list(_entries(root, (), set()))
        return loader.construct_document(root), entries
    except yaml.MarkedYAMLError as error:
        line, cause = error.problem_mark.line + 1 if error.problem_mark else 1, _cause(error, text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line, cause = text.count("\n", 0, getattr(error, "position", 0)) + 1, str(error).split("\n")[0]
    raise InputError(f"{path}, line {line}: this cannot be read as YAML: {cause}.")


def _expanded_size(node: yaml.Node, sizes: dict[yaml.Node, int | None], most: int) -> int:
    """The size with every alias written out. Raises a YAML error above `most`, and for a circle."""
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
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def with_comments(text: str, earlier: Path) -> str:
    """YAML from `as_yaml` with the comments of the file that it replaces, each above the field it was at.

    If that field is gone, the comment goes above the nearest one that held it.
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
    """The line of each value. An entry of a list goes by its `name`, if it has one, since it may move."""
    places: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
    lines = {}
    for place, line, _, node in parse_yaml(text, path)[1]:
        fields = node.value if isinstance(node, yaml.MappingNode) and place[-1].isdecimal() else ()
        name = next((str(value.value) for key, value in fields if key.value == "name"), place[-1])
        places[place] = (*places[place[:-1]], name)
        lines[places[place]] = line
    return lines


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line. They stand between the tokens, or after the sign that opens a block of text."""
    for token, following in pairwise(yaml.scan(text)):
        spans = [(token.end_mark.index, following.start_mark.index)]
        if getattr(token, "style", None) in ("|", ">"):
            spans.insert(0, (token.start_mark.index, f"{text}\n".index("\n", token.start_mark.index)))
        for start, end in spans:
            for found in re.compile("#.*").finditer(text, start, end):
                yield text.count("\n", 0, found.start()) + 1, found[0]


def _cause(error: yaml.MarkedYAMLError, text: str) -> str:
    """Not the error's own text, which quotes the line, and a line may hold a key."""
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
