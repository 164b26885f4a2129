"""Finds unquoted values that are valid YAML but would be misread, such as `order #12` or `[1,000 euros]`."""

import re
from itertools import pairwise

import yaml

IN_CURLY_QUOTES = re.compile("[“„‘][^“”]*[”“’]?")
_COLON = re.compile(r"\s*:")
# Fields that are sent to another program, so it is unknown which of their values are booleans.
_PASSED_THROUGH = {"params", "body"}
# Fields that a model reads, to which curly quotes do no harm.
_PROSE = {"definition", "task", "levels", "examples", "steps", "prompt", "plan", "data"}
# Fields that hold a name, a path or a choice, so that what follows the value can only be a comment.
_NAMES = {
    *("name", "judge", "model", "members", "panel", "base_url", "url", "api_key_env", "mode"),
    *("rubric", "data", "python", "tool", "tools", "check", "scale", "signal", "needs", "by"),
    *("better", "each", "method", "optional", "required", "people"),
}
# Fields whose values are searched for as text, even if they look like numbers.
_SEARCH_TERMS = {"equals", "contains", "contains_any", "contains_none"}


def find_typo(node: yaml.Node, place: tuple[str, ...], text: str) -> str | None:
    """Returns why an unquoted value would be misread, or None. It omits the value, which may be a secret."""
    field = next((key for key in reversed(place) if not key.isdecimal()), "")
    is_sent = bool(_PASSED_THROUGH.intersection(place))
    if isinstance(node, yaml.CollectionNode):
        if node.flow_style and _is_cut_at_a_comma(node, "" if is_sent else field, text):
            return (
                "inside brackets, a comma ends a text. Put the text in quotes, or write a comma and a space "
                "between entries."
            )
    elif _is_unquoted(node):
        if _is_cut_at_a_hash(node, "" if is_sent else field, text):
            return (
                "' #' starts a comment, so the rest of the line is lost. Put the text in quotes, or write a "
                "comment with two spaces before its # and one after."
            )
        if IN_CURLY_QUOTES.fullmatch(node.value) and not _PROSE.intersection(place):
            return "curly quotes would stay part of the text. Use straight ones around it."
        if node.value.lower() in ("yes", "no", "on", "off") and is_sent:
            return f"'{node.value}' could be a switch or a text. Write true or false, or put it in quotes."
    return None


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _is_number(node: yaml.Node) -> bool:
    return node.tag in ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")


def _is_cut_at_a_hash(node: yaml.Node, field: str, text: str) -> bool:
    """Whether what YAML takes for a comment reads as more of the text, as in `order #12` and `the # of`."""
    found = re.compile(r"([ \t]+)#+([ \t]*)(.*)").match(text, node.end_mark.index)
    is_text = node.tag in ("tag:yaml.org,2002:str", "tag:yaml.org,2002:null") or field in _SEARCH_TERMS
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
            _is_unquoted(earlier) and earlier.value and not _COLON.match(text, key.end_mark.index)
            for (_, earlier), (key, _) in pairwise(node.value)
        )
    pairs = [pair for pair in pairwise(node.value) if all(map(_is_unquoted, pair))]
    unspaced = [(left, right) for left, right in pairs if right.start_mark.index == left.end_mark.index + 1]
    for left, right in unspaced if field not in _NAMES else ():
        in_a_number = left.value[-1:].isdigit() and right.value[:1].isdigit()
        if in_a_number and not (_is_number(left) and _is_number(right)):
            return True
        # Where other commas have a space after them, one without is probably part of the text.
        if field in _SEARCH_TERMS and (
            len(unspaced) < len(pairs) or (in_a_number and re.match(r"\d{3}\b", right.value))
        ):
            return True
    return False
