"""Parses Markdown into a tree whose leaves are offsets in the text, so that findings can be highlighted.

The page builds elements from the tree, and never receives HTML. If rendering would hide or change any of the
text, it is shown raw, since the reader is there to judge it.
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
    """An HTML element. A child that is a pair of numbers is the text between those offsets.

    `number` is the number of an entry in an ordered list, as it was written.
    """

    tag: str
    children: "list[Node | tuple[int, int]]" = optional_field([])
    href: str = optional_field("")
    number: str = optional_field("")


Nodes = list[Node | tuple[int, int]]


class _LossyRendering(Exception):
    """Raised if rendering the Markdown would hide or change some of the text."""


def markdown_of(text: str) -> Nodes | None:
    """Parses a text as Markdown. Returns None if it has no markup, is code or data, or is too long."""
    if len(text) > MOST_CHARACTERS or isinstance(json_or_text(text), dict | list):
        return None
    # A carriage return would shift the offsets, as the parser drops it.
    text = text.replace("\r", " ")
    try:
        nodes = _TreeBuilder(text).build(SyntaxTreeNode(_parser().parse(text)))
    except (_LossyRendering, RecursionError):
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


class _TreeBuilder:
    """Converts markdown-it's syntax tree to `Node`s.

    The parser gives no offsets within a line, so each leaf is searched for from the end of the previous one.
    """

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._lines = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]

    def build(self, root: SyntaxTreeNode) -> Nodes:
        """Converts the whole document."""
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
                raise _LossyRendering
            case "bullet_list" | "ordered_list" | "blockquote" if node.level == 0 and self._is_plain_symbol(
                node
            ):
                raise _LossyRendering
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
        """Finds a code block line by line, since the parser strips its indentation inside a list."""
        return [leaf for line in code.splitlines(keepends=True) for leaf in self._find(line)]

    def _find(self, piece: str) -> Nodes:
        if not piece:
            return []
        if (start := self._text.find(piece, self._at)) < 0:
            raise _LossyRendering
        self._skip_to(start)
        self._at = start + len(piece)
        return [(start, self._at)]

    def _skip_to(self, offset: int) -> None:
        """Checks that only punctuation is skipped, and no words, such as a table row's surplus cells."""
        if _WORD.search(self._text, self._at, offset):
            raise _LossyRendering

    def _is_indented(self, paragraph: SyntaxTreeNode) -> bool:
        """Whether a paragraph has indented lines, as unfenced code does."""
        return any(_INDENTED.match(self._text, self._lines[line]) for line in range(*paragraph.map or (0, 0)))

    def _is_plain_symbol(self, block: SyntaxTreeNode) -> bool:
        """Whether a list or quote marker is really content, as in a diff, `> 90%` or `1989.`."""
        if block.markup == "+":
            return True
        start = self._lines[block.map[0]] if block.map else 0
        is_alone = len(block.children) == 1
        return is_alone and bool(_SIGNED.match(self._text, start) or not block.children[0].children)

    def _is_literal(self, emphasis: SyntaxTreeNode) -> bool:
        """Whether emphasis markers are really content, as in `2*3*4`, `src/**/*.py` and `__init__`."""
        mark, at = emphasis.markup, self._at
        is_attached = at > 0 and self._text.startswith(mark, at) and not _OPENS.match(self._text, at - 1)
        first = next((node.content for node in emphasis.walk() if node.type == "text" and node.content), "")
        return mark == "__" or is_attached or first.startswith(("/", "."))
