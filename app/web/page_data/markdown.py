"""Markdown as a tree whose leaves are stretches of the text, so that findings keep their places.

A page builds elements from the tree, and no markup ever reaches it. Whatever a rendering would hide or
change stays as it was written, since the reader is there to judge the text.
"""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import BaseModel

from amicus.messages.model import json_or_text
from amicus.verdict import optional_field

MOST_CHARACTERS = 100_000

_WORD = re.compile(r"[^\W_]")
# What emphasis may follow. Scripts without spaces have it in mid-word.
_OPENS = re.compile(r"""[\s(\[{"'*_~>|:-]|[^\x00-\x7f]""")
_SIGNED = re.compile(r"\s*[->*]\s+[\d$€£]")
_INDENTED = re.compile(r"[ \t]{2}|\t")


class Node(BaseModel):
    """An element. A child that is two numbers is the text between those offsets.

    `number` is that of an entry in a numbered list, as it was written.
    """

    tag: str
    children: "list[Node | tuple[int, int]]" = optional_field([])
    href: str = optional_field("")
    number: str = optional_field("")


Nodes = list[Node | tuple[int, int]]


class _Unfaithful(Exception):
    """The rendering would not show what was written."""


def markdown_of(text: str) -> Nodes | None:
    """None for a text that has no Markdown, is code or data, or is too long."""
    if len(text) > MOST_CHARACTERS or isinstance(json_or_text(text), dict | list):
        return None
    # A carriage return would shift the offsets, as the parser drops it.
    text = text.replace("\r", " ")
    try:
        nodes = _Reader(text).whole(SyntaxTreeNode(_parser().parse(text)))
    except (_Unfaithful, RecursionError):
        return None
    return nodes if any(map(_has_markup, nodes)) else None


@cache
def _parser() -> MarkdownIt:
    off = ["code", "lheading", "reference", "image", "escape", "entity"]
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(off)
    # An address is kept as written, so that it can be found in the text.
    vars(parser).update(normalizeLink=str, normalizeLinkText=str)
    return parser


def _has_markup(node: Node | tuple[int, int]) -> bool:
    return isinstance(node, Node) and (node.tag not in ("p", "br") or any(map(_has_markup, node.children)))


class _Reader:
    """The parser gives no offsets within a line, so each leaf is looked for where the last one ended."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._lines = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]

    def whole(self, root: SyntaxTreeNode) -> Nodes:
        nodes = self._children(root)
        self._skip_to(len(self._text))
        return nodes

    def _children(self, node: SyntaxTreeNode) -> Nodes:
        return [found for child in node.children for found in self._read(child)]

    def _read(self, node: SyntaxTreeNode) -> Nodes:
        match node.type:
            case "text":
                return self._find(node.content)
            case "inline":
                return self._children(node)
            case "paragraph" if node.hidden:
                return self._children(node)
            case "paragraph" if node.level == 0 and self._is_indented(node):
                raise _Unfaithful
            case "bullet_list" | "ordered_list" | "blockquote" if node.level == 0 and self._is_a_sign(node):
                raise _Unfaithful
            case "code_inline":
                return [Node(tag="code", children=self._find(node.content))]
            case "fence":
                self._at = self._lines[node.map[0] + 1] if node.map else self._at
                return [Node(tag="pre", children=self._code(node.content))]
            case "em" | "strong" if self._is_literal(node):
                return [*self._find(node.markup), *self._children(node), *self._find(node.markup)]
            case "link":
                children, href = self._children(node), str(node.attrs["href"])
                if node.markup != "autolink":
                    self._find(href)
                return [Node(tag="a", children=children, href=href)]
            case "list_item":
                self._find(node.info + node.markup)
                return [Node(tag="li", children=self._children(node), number=node.info)]
        return [Node(tag=node.tag, children=self._children(node))]

    def _code(self, code: str) -> Nodes:
        """Line by line, since a fence in a list loses its indentation."""
        return [leaf for line in code.splitlines(keepends=True) for leaf in self._find(line)]

    def _find(self, piece: str) -> Nodes:
        if not piece:
            return []
        if (start := self._text.find(piece, self._at)) < 0:
            raise _Unfaithful
        self._skip_to(start)
        self._at = start + len(piece)
        return [(start, self._at)]

    def _skip_to(self, offset: int) -> None:
        """Only marks may be left out, and not the surplus cells of a table's row, say."""
        if _WORD.search(self._text, self._at, offset):
            raise _Unfaithful

    def _is_indented(self, paragraph: SyntaxTreeNode) -> bool:
        """As code without a fence is."""
        return any(_INDENTED.match(self._text, self._lines[line]) for line in range(*paragraph.map or (0, 0)))

    def _is_a_sign(self, block: SyntaxTreeNode) -> bool:
        """As in a diff, a sum, `> 90%` and the answer `1989.`."""
        if block.markup == "+":
            return True
        start = self._lines[block.map[0]] if block.map else 0
        is_alone = len(block.children) == 1
        return is_alone and bool(_SIGNED.match(self._text, start) or not block.children[0].children)

    def _is_literal(self, emphasis: SyntaxTreeNode) -> bool:
        """As in `2*3*4`, `src/**/*.py` and `__init__`."""
        mark, at = emphasis.markup, self._at
        is_attached = at > 0 and self._text.startswith(mark, at) and not _OPENS.match(self._text, at - 1)
        first = next((node.content for node in emphasis.walk() if node.type == "text" and node.content), "")
        return mark == "__" or is_attached or first.startswith(("/", "."))
