"""Parses Markdown. Markup is replaced by spaces, so positions in the result match the original text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt

# The parser gives no places within a line, so these few marks are found here.
_INLINE = re.compile(
    r"!\[[^\[\]\n]*\]\([^()\s]*\)|(?<=\])\((?:https?:|[/#])[^()\s]*\)|<?https?://[^\s<>()]*[^\s<>().,;]>?"
    r"|<cite\b[^<>\n]{0,80}>[\d, ]{0,20}|</cite>|(?<!\d)<sup>[\d, ]{1,12}</sup>"
    r"|</?(?:br|b|i|em|strong|u|p|li|ul|ol|sup|sub) ?/?>|\*{2,}+|~~|(?<!\w)__|__(?!\w)"
    r"|(?<![\w*])[*_](?=\w)|(?<=[\w.:!?)%])[*_](?![\w*])|`(?=\w)|(?<=\S)`"
)
_LINK = re.compile(r"(?<!!)\[(?!\^?\d+\])([^\[\]\n]++)\]\((?:https?:|[/#])[^()\s]*\)")
_OTHER_BULLET = re.compile(
    r"^[^\S\n]*+(?:[•◦▪·→\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f?|\d\ufe0f?\u20e3"
    r"|\(?(?:\d{1,2}|[a-z])\)|(?:\d{1,2}|[ivx]{1,4})\.(?= )|\[[ x]\]"
    r"|(?:#|(?:step|method|option|tip|part|reason|point|example|fact) #?)\d{1,2}(?:[:.)]| [-–—]|$))",
    re.IGNORECASE | re.MULTILINE,
)
_BOLD_LINE = re.compile(r"\*\*[^*\n.!]+\*\*:?")


class MarkdownBlock(NamedTuple):
    """A run of text. A table's row has its `cells`, each after its column's name."""

    kind: Literal["paragraph", "entry", "heading", "row"]
    start: int
    end: int
    cells: tuple[tuple[str, str], ...] = ()


@cache
def _parser() -> MarkdownIt:
    # Writers indent prose and underline nothing, so those are not taken for code and headings.
    off = ["code", "lheading", "html_block", "reference", "inline"]
    return MarkdownIt("commonmark").enable("table").disable(off)


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def without_marks(text: str) -> str:
    """Replaces emphasis marks, link addresses and non-standard bullets with spaces."""
    text = _LINK.sub(lambda link: f" {link[1]}".ljust(len(link[0])), text)
    return _OTHER_BULLET.sub(blank, _INLINE.sub(blank, text))


def blocks(text: str) -> Iterator[MarkdownBlock]:
    """The text's blocks, without code, horizontal rules, table headers and the markers that start a line."""
    text = text.replace("\r", " ").replace("\0", " ")
    lines, starts = text.split("\n"), [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    tokens, depth = _parser().parse(text), 0
    names: list[str] = []
    cells: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        depth += token.nesting if token.tag == "li" else 0
        if token.type == "tr_open" and token.map:
            cells, row = [], token.map[0]
        elif token.type == "thead_close":
            names = cells
        elif token.type == "tr_close" and before and before.tag == "td":
            yield MarkdownBlock(
                "row", starts[row], starts[row + 1] - 1, tuple(zip(names, cells, strict=False))
            )
        elif token.type == "inline" and before and before.tag in ("th", "td"):
            cells.append(token.content)
        elif token.type == "inline" and before and token.map and token.content:
            first, last = token.map
            start = starts[first] + max(lines[first].rfind(token.content.partition("\n")[0].strip()), 0)
            is_heading = before.tag != "p" or (not depth and _BOLD_LINE.fullmatch(token.content))
            yield MarkdownBlock(
                "heading" if is_heading else "entry" if depth else "paragraph", start, starts[last] - 1
            )
